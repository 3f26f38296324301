"""The occurrences of a memory in past conversations, which order the inbox and speed up review."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from ultron.base.times import DAY
from ultron.kernel.memory import Memory
from ultron.kernel.store import Store

MAX_EXCERPTS = 3
MAX_EXCERPT_CHARACTERS = 400
_ERROR_HALF_LIFE_SECONDS = 45 * DAY
# A rule that was said once and then obeyed has no reason to come up again.
_STATEMENT_HALF_LIFE_SECONDS = 180 * DAY
_DORMANT_HALF_LIFE_SECONDS = 730 * DAY


@dataclass(frozen=True, slots=True)
class Occurrence:
    conversation: str
    """The client's id, which `history.show` takes with `turn`."""
    turn: int
    """0 if unknown."""
    at: float
    failed_calls: int = 0
    tokens: int = 0
    """Estimated, of the failed calls and their output."""
    excerpt: str = ""
    """Redacted text."""


@dataclass(frozen=True, slots=True)
class Evidence:
    occurrences: tuple[Occurrence, ...] = ()
    """Latest first."""

    @property
    def conversation_count(self) -> int:
        return len({occurrence.conversation for occurrence in self.occurrences})

    @property
    def last_seen(self) -> float | None:
        return self.occurrences[0].at if self.occurrences else None

    @property
    def failed_calls(self) -> int:
        return sum(occurrence.failed_calls for occurrence in self.occurrences)

    @property
    def tokens(self) -> int:
        return sum(occurrence.tokens for occurrence in self.occurrences)

    @property
    def excerpts(self) -> list[Occurrence]:
        """The latest occurrence with an excerpt in each of the last few conversations."""
        latest: dict[str, Occurrence] = {}
        for occurrence in self.occurrences:
            if occurrence.excerpt and len(latest) < MAX_EXCERPTS:
                latest.setdefault(occurrence.conversation, occurrence)
        return list(latest.values())


def record_occurrences(store: Store, memory_id: str, occurrences: Iterable[Occurrence]) -> None:
    """Add `occurrences`. One of a known conversation and turn replaces the stored one."""
    with store.transaction() as db:
        db.executemany(
            "INSERT INTO occurrences VALUES (?, ?, ?, ?, ?, ?,"
            f" substr(?, 1, {MAX_EXCERPT_CHARACTERS})) ON CONFLICT DO UPDATE SET at = excluded.at,"
            " failed_calls = excluded.failed_calls, tokens = excluded.tokens",
            [(memory_id, *astuple(occurrence)) for occurrence in occurrences],
        )
        kept = get_evidence(store, [memory_id])[memory_id].excerpts
        db.execute(
            "UPDATE occurrences SET excerpt = '' WHERE memory_id = ? AND excerpt != ''"
            " AND json_array(conversation, turn) NOT IN (SELECT value FROM json_each(?))",
            [memory_id, json.dumps([[each.conversation, each.turn] for each in kept])],
        )


def get_evidence(store: Store, memory_ids: Iterable[str]) -> dict[str, Evidence]:
    """Return the evidence of each of `memory_ids`; it is empty for one with no occurrence."""
    occurrences: dict[str, list[Occurrence]] = {memory_id: [] for memory_id in memory_ids}
    rows = store.query(
        "SELECT occurrences.* FROM json_each(?) CROSS JOIN occurrences ON memory_id = value"
        " ORDER BY at DESC",
        [json.dumps(list(occurrences))],
    )
    for memory_id, *fields in rows:
        occurrences[memory_id].append(Occurrence(*fields))
    return {memory_id: Evidence(tuple(each)) for memory_id, each in occurrences.items()}


def estimate_benefits(store: Store, candidates: Sequence[Memory]) -> dict[str, float]:
    """Return the expected benefit of approving each of `candidates`, by id."""
    evidence = get_evidence(store, (candidate.id for candidate in candidates))
    latest = get_latest_times(store)
    return {
        memory.id: estimate_benefit(
            memory.confidence, evidence[memory.id].occurrences, latest.get(memory.project, 0.0)
        )
        for memory in candidates
    }


def get_latest_times(store: Store) -> dict[str | None, float]:
    """Return the time of each project's last occurrence of anything."""
    rows = store.query(
        "SELECT project, max(at) FROM occurrences CROSS JOIN memories ON id = memory_id GROUP BY 1"
    )
    return {row[0]: row[1] for row in rows}


def weigh_conversations(occurrences: Sequence[Occurrence], latest: float) -> float:
    """Count the conversations of `occurrences`, each discounted by its age at `latest`."""
    weights: dict[str, float] = defaultdict(float)
    for occurrence in occurrences:
        is_error = occurrence.failed_calls > 0
        half_life = _ERROR_HALF_LIFE_SECONDS if is_error else _STATEMENT_HALF_LIFE_SECONDS
        weight = 0.5 ** (max(0.0, latest - occurrence.at) / half_life)
        weights[occurrence.conversation] = max(weights[occurrence.conversation], weight)
    return sum(weights.values())


def estimate_benefit(confidence: float, occurrences: Sequence[Occurrence], latest: float) -> float:
    """Return `confidence`, raised by recent recurrence and lowered by age.

    Age counts back from `latest`, the project's last occurrence of anything: an error has stopped
    only if work went on without it.
    """
    if not occurrences:
        return confidence
    evidence = Evidence(tuple(occurrences))
    cost = 1 + 0.1 * math.log1p(evidence.failed_calls / evidence.conversation_count)
    dormancy: float = 0.5 ** (max(0.0, time.time() - latest) / _DORMANT_HALF_LIFE_SECONDS)
    return confidence * cost * dormancy * math.log2(1 + weigh_conversations(occurrences, latest))
