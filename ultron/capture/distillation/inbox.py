"""One project's candidates as a language model may read and revise them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ultron.base.errors import Conflict, InvalidInput, NotFound, PermissionDenied
from ultron.base.validation import check_options, check_type
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS
from ultron.history.masking import QuoteMask
from ultron.kernel.context import Context
from ultron.kernel.evidence import Occurrence, estimate_benefits, get_evidence
from ultron.kernel.memory import Draft, Memory
from ultron.kernel.writer import Change

REVISABLE_FIELDS = ("text", "kind", "triggers", "example_queries")
REVISION_EVENT = "revised"
ASSISTANT_ACTOR, ZONE_ACTOR = "mcp", "zone"
_MACHINE_ACTORS = ("capture", ASSISTANT_ACTOR, ZONE_ACTOR)

# A candidate that resembles a private memory probably states the same thing.
_VISIBLE = (
    "status = 'proposed' AND sensitivity = 'normal' AND project = :project AND NOT EXISTS"
    " (SELECT 1 FROM memories AS similar"
    " WHERE similar.id = memories.similar_to AND similar.sensitivity = 'private')"
)


@dataclass(frozen=True, slots=True)
class PendingLesson:
    """A candidate, with quotations of private and rejected memories masked in its evidence."""

    memory: Memory
    conversation_count: int
    excerpts: list[Occurrence]
    is_revisable: bool


class ProjectInbox:
    def __init__(self, context: Context, project_id: str) -> None:
        self._store, self._memories, self._project_id = context.store, context.memories, project_id

    @cached_property
    def mask(self) -> QuoteMask:
        return QuoteMask(self._store)

    def list_candidates(self) -> list[Memory]:
        """Return the pending candidates that quote nothing withheld, best first."""
        pending = self._memories.where(_VISIBLE, {"project": self._project_id})
        candidates = list(filter(self._is_unmasked, pending))
        benefits = estimate_benefits(self._store, candidates)
        return sorted(candidates, key=lambda memory: (-benefits[memory.id], memory.id))

    def load_lesson(self, candidate: Memory) -> PendingLesson:
        evidence = get_evidence(self._store, [candidate.id])[candidate.id]
        mask_text = self.mask.mask_text
        return PendingLesson(
            replace(candidate, evidence=candidate.evidence and mask_text(candidate.evidence)),
            evidence.conversation_count,
            [replace(each, excerpt=mask_text(each.excerpt)) for each in evidence.excerpts],
            self._is_revisable(candidate),
        )

    def revise_candidate(
        self, memory_id: str, changes: dict[str, Any], actor: str, assistant: str | None = None
    ) -> Change:
        """Apply `changes` in one event. The id, and so the evidence and lesson keys, are kept."""
        check_options(changes, REVISABLE_FIELDS)
        if not changes:
            raise InvalidInput(f"Give at least one of {', '.join(REVISABLE_FIELDS)}")
        if "text" in changes:
            check_lesson_text(changes["text"])
        memories = self._memories.acting_as(actor, assistant=assistant)
        with memories.decision() as writer:
            params = {"project": self._project_id, "id": memory_id}
            found = memories.where(f"id = :id AND {_VISIBLE}", params)
            if not found or not self._is_unmasked(candidate := found[0]):
                raise NotFound("No pending candidate of this project has that id.")
            if not self._is_revisable(candidate):
                raise PermissionDenied("The user wrote or changed this candidate, so it stays.")
            values = memories.admit(Draft(**candidate.as_dict() | changes))
            updates = candidate.find_differences({name: values[name] for name in changes})
            if not updates:
                return writer.change
            if "text" in updates:
                refusal = memories.obstacle(values | {"id": None})
                if refusal and refusal.memory.id != candidate.id:
                    raise Conflict("This is a duplicate of something that the user has seen.")
                updates["similar_to"] = memories.duplicates.find_nearest(
                    values["text"], candidate.project, exclude_id=candidate.id
                )
            # `untrusted` excludes it from automatic approval, which is for the user's own words.
            flags = candidate.find_differences({"untrusted": True, "redacted": values["redacted"]})
            writer.write(REVISION_EVENT, candidate, **updates, **flags)
            return writer.change

    def _is_unmasked(self, candidate: Memory) -> bool:
        texts = (candidate.text, *candidate.list_trigger_values(), *candidate.example_queries)
        return all(self.mask.mask_text(text) == text for text in texts)

    def _is_revisable(self, candidate: Memory) -> bool:
        """Any event by the user excludes it, including the undo of an earlier revision."""
        events = self._memories.events("memory_id = ?", [candidate.id])
        return all(event.actor in _MACHINE_ACTORS for event in events)


def check_lesson_text(text: str) -> None:
    check_type("text", text, str, "text")
    if len(text.strip().splitlines()) != 1 or len(text) > MAX_TEXT_CHARACTERS:
        raise InvalidInput(f"text must be one line of at most {MAX_TEXT_CHARACTERS} characters")
