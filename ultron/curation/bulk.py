"""Selects candidates by filters, and decides many in one batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ultron.base.errors import Conflict, InvalidInput
from ultron.curation.ranking import list_inbox
from ultron.kernel.evidence import Evidence, get_evidence
from ultron.kernel.memory import Memory
from ultron.kernel.service import MemoryService
from ultron.kernel.writer import Change


@dataclass(frozen=True, slots=True)
class Selection:
    """A candidate must pass every filter that is set, with any one of that filter's values."""

    kinds: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """Matches `Memory.source` or a tag, since a lesson is tagged with the source that mined it."""
    tags: tuple[str, ...] = ()
    projects: tuple[str | None, ...] = ()
    """Project ids; None is global."""
    min_conversations: int | None = None
    since: float | None = None
    """Compared with the last occurrence, or with `created_at` if there is none."""
    text: str | None = None
    """A case-insensitive substring of the text or title."""
    top: int | None = None

    def matches(self, memory: Memory, evidence: Evidence) -> bool:
        tags = {tag.casefold() for tag in memory.tags}
        conversation_count = evidence.conversation_count or int(bool(memory.conversation))
        return (
            (not self.kinds or memory.kind in self.kinds)
            and _has_any(self.sources, tags | {memory.source})
            and _has_any(self.tags, tags)
            and (not self.projects or memory.project in self.projects)
            and conversation_count >= (self.min_conversations or 0)
            and (self.since is None or (evidence.last_seen or memory.created_at) >= self.since)
            and (self.text or "").casefold() in f"{memory.title or ''}\n{memory.text}".casefold()
        )


def _has_any(expected: Sequence[str], actual: set[str]) -> bool:
    return not expected or any(value.casefold() in actual for value in expected)


def select_candidates(memories: MemoryService, selection: Selection) -> list[Memory]:
    """Return the candidates that pass `selection`, best first."""
    ranked = list_inbox(memories)
    evidence = get_evidence(memories.store, (memory.id for memory in ranked))
    selected = [memory for memory in ranked if selection.matches(memory, evidence[memory.id])]
    return selected[: selection.top]


def decide_candidates(
    memories: MemoryService, candidates: Sequence[Memory], decide: Callable[[str], object]
) -> tuple[Change, dict[str, Conflict | InvalidInput]]:
    """Call `decide` with each id in one batch. Return the batch, and the refusals by id.

    A candidate is skipped if it changed since it was read, or if `decide` refuses it.
    """
    skipped: dict[str, Conflict | InvalidInput] = {}
    with memories.decision() as writer:
        for candidate in candidates:
            try:
                with memories.decision():
                    if memories.get(candidate.id) != candidate:
                        raise Conflict("It was edited or decided elsewhere after the preview")
                    decide(candidate.id)
            except (Conflict, InvalidInput) as error:
                skipped[candidate.id] = error
        return writer.change, skipped
