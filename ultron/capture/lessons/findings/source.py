"""Turns the accounts of causes and decisions that the user let stand into lessons."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from ultron.capture.lessons.findings import scoring
from ultron.capture.lessons.findings.accounts import Account, extract_accounts
from ultron.capture.lessons.findings.context import Surroundings, read_surroundings
from ultron.capture.lessons.findings.descriptions import extract_description_accounts
from ultron.capture.lessons.findings.grouping import SimilarityIndex
from ultron.capture.lessons.findings.sentences import extract_content_terms
from ultron.capture.lessons.source import Embed, Lesson, build_occurrence
from ultron.history.annotations import Annotation, Entry, ProjectHistory, hash_key
from ultron.history.messages import Role

MIN_CONFIDENCE = 0.3
RESPONSE_TIMEOUT_SECONDS = 3600
"""An account with no later prompt in its conversation stands after this long."""

_MIN_TEXT_SCORE = -3.0
_MIN_LEADING_SCORE = -2.0
_SAME_CONVERSATION_SIMILARITY = 0.25
_OTHER_CONVERSATION_SIMILARITY = 0.4
_MAX_EXAMPLE_QUERIES = 3
_MAX_COMPLETED_TELLINGS = 3
_MAX_SCORED_TELLINGS = 4
_PENDING_KEY = hash_key("pending")
"""Marks a recent message with accounts; the data is empty until the user could have responded."""


class _Record(msgspec.Struct, array_like=True):
    account: Account
    score: float
    terms: set[str]


class _Telling(NamedTuple):
    message: Entry
    key: int
    account: Account
    score: float
    terms: set[str]


_DECODER = msgspec.msgpack.Decoder(_Record)


class FindingSource:
    name = "finding"
    roles: tuple[Role, ...] = ("prompt", "reply", "command")

    def __init__(self, history: ProjectHistory, embed: Embed) -> None:
        self._history = history
        self._recent_after = time.time() - RESPONSE_TIMEOUT_SECONDS

    def annotate(self, messages: Sequence[Entry]) -> Iterable[Annotation]:
        for message in messages:
            if message.role != "prompt" and not message.agent:
                annotations = list(_annotate_message(message))
                yield from annotations
                if annotations and message.at > self._recent_after:
                    yield Annotation(message, _PENDING_KEY)
        # Annotating a pending message again makes the miner build its lessons.
        last_prompts = {each.number: each.id for each in messages if each.role == "prompt"}
        for message, _, data in self._history.list_annotations(self.name, [_PENDING_KEY]):
            is_answered = last_prompts.get(message.number, 0) > message.id
            if not data and (is_answered or message.at <= self._recent_after):
                yield Annotation(message, _PENDING_KEY, b"done")
                yield from _annotate_message(message)

    def build_lessons(self, keys: set[int] | None) -> Iterable[Lesson]:
        tellings = []
        for message, key, data in self._history.list_annotations(self.name):
            if key != _PENDING_KEY:
                record = _DECODER.decode(data)
                tellings.append(_Telling(message, key, record.account, record.score, record.terms))
        for group in _group_tellings(tellings, keys):
            if lesson := self._build_lesson(group):
                yield lesson

    def _iter_standing(self, group: Sequence[_Telling]) -> Iterator[tuple[_Telling, Surroundings]]:
        """Yield the tellings that the user could have disputed and did not."""
        for telling in group:
            surroundings = read_surroundings(self._history, telling.message)
            is_pending = not surroundings.response and telling.message.at > self._recent_after
            if not is_pending and not surroundings.is_overturned:
                yield telling, surroundings

    def _build_lesson(self, group: Sequence[_Telling]) -> Lesson | None:
        remaining = self._iter_standing(group)
        if not (standing := list(islice(remaining, _MAX_SCORED_TELLINGS))):
            return None
        contexts = [surroundings for _, surroundings in standing]
        scored = []
        for telling, surroundings in standing[:_MAX_COMPLETED_TELLINGS]:
            account = surroundings.complete_account(telling.account)
            evidence = scoring.score_evidence(
                account,
                telling_count=len({each.message.id for each, _ in standing}),
                is_committed=any(each.message.role == "command" for each, _ in standing),
                is_confirmed=any(each.is_confirmed for each in contexts),
                is_documented=any(each.is_documented for each in contexts),
                is_routine=all(each.is_routine for each in contexts),
                is_applied=surroundings.has_code_edits,
                effort=max(len(each.before) for each in contexts),
            )
            scored.append((telling.score + evidence, account, surroundings))
        score, account, surroundings = max(scored, key=lambda each: each[0])
        if (confidence := scoring.to_confidence(score)) < MIN_CONFIDENCE:
            return None
        standing += remaining
        occurrences = {
            (each.message.conversation, each.message.turn): build_occurrence(
                each.message, each.account.text
            )
            for each, _ in reversed(standing)
        }
        queries = dict.fromkeys(
            filter(None, (each.find_example_query(account) for each in contexts))
        )
        return Lesson(
            keys=tuple(dict.fromkeys(each.key for each in group)),
            text=account.text,
            kind="decision" if account.basis == "decision" else "fact",
            confidence=confidence,
            occurrences=tuple(occurrences.values()),
            triggers=surroundings.build_triggers(account),
            example_queries=tuple(queries)[:_MAX_EXAMPLE_QUERIES],
        )


def _annotate_message(message: Entry) -> Iterator[Annotation]:
    extract = extract_accounts if message.role == "reply" else extract_description_accounts
    for account in extract(message.text):
        if (score := scoring.score_text(account)) >= _MIN_TEXT_SCORE:
            data = msgspec.msgpack.encode(
                _Record(account, score, extract_content_terms(account.text))
            )
            yield Annotation(message, hash_key(account.explanation), data)


def _group_tellings(tellings: list[_Telling], keys: set[int] | None) -> Iterator[list[_Telling]]:
    """Group each best remaining telling with its retellings. Groups are sorted best first."""
    tellings = sorted(tellings, key=lambda telling: -telling.score)
    index = SimilarityIndex([telling.terms for telling in tellings])

    def find_retellings(position: int) -> set[int]:
        number = tellings[position].message.number
        return {position} | {
            other
            for other, similarity in index.find_similar(
                position, _SAME_CONVERSATION_SIMILARITY
            ).items()
            if similarity >= _OTHER_CONVERSATION_SIMILARITY
            or tellings[other].message.number == number
        }

    leaders = {
        position for position, each in enumerate(tellings) if keys is None or each.key in keys
    }
    for _ in range(0 if keys is None else 2):  # a retelling may belong to a better one's group
        leaders = leaders.union(*map(find_retellings, leaders))
    grouped: set[int] = set()
    for leader in sorted(leaders):
        if leader not in grouped and tellings[leader].score >= _MIN_LEADING_SCORE:
            members = find_retellings(leader) - grouped
            grouped |= members
            if keys is None or any(tellings[member].key in keys for member in members):
                yield [tellings[member] for member in sorted(members)]
