"""The changes that a document may make to one memory. The user's own decisions take precedence."""

import os
from itertools import pairwise
from typing import Any

from ultron.exchange.importing import ImportResult
from ultron.kernel.memory import LIVE, Memory, Status
from ultron.kernel.service import MemoryService
from ultron.kernel.team_origin import find_original, get_team_key
from ultron.kernel.writer import Writer

ACTOR = "import"
DOCUMENT_FIELDS = (
    *("title", "kind", "tags", "expires_at", "sensitivity"),
    *("triggers", "enforcement", "example_queries"),
)
"""The fields that follow the document while the text is unchanged."""
_INHERITED_FIELDS = frozenset((*DOCUMENT_FIELDS, "project", "pinned"))
_BLOCK_FIELDS = ("triggers", "enforcement", "project", "expires_at")


def is_from_document(memory: Memory) -> bool:
    """A statement can also be linked to a memory of another source, which it never changes."""
    return memory.source == "import" and memory.origin is not None


def _needs_review(memory: Memory, changes: dict[str, Any]) -> bool:
    """A path scope follows the document. Other triggers and example queries are reviewed text."""
    if get_team_key(memory.origin):
        return bool(changes.keys() - {"origin", "project"})
    triggers = changes.get("triggers", memory.triggers)
    has_new_trigger = any(
        value not in memory.triggers.get(kind, ())
        for kind, values in triggers.items()
        if kind != "paths"
        for value in values
    )
    has_new_query = not set(changes.get("example_queries", ())) <= set(memory.example_queries)
    return has_new_trigger or has_new_query or "enforcement" in changes


class Lifecycle:
    def __init__(self, memories: MemoryService, writer: Writer, result: ImportResult) -> None:
        self._memories, self._writer, self._result = memories, writer, result

    def create_memory(
        self, values: dict[str, Any], predecessor: Memory | None, *, approve: bool
    ) -> Memory:
        inherited = self._get_inherited_values(predecessor) if predecessor else {}
        if predecessor and predecessor.sensitivity == "private":
            values = values | {"sensitivity": "private"}
        is_block = "block" in (values["enforcement"], inherited.get("enforcement"))
        approve = approve and not find_original(self._memories, values["origin"], values["project"])
        status = "active" if approve and not is_block else "proposed"
        # The caller has looked for duplicates. With an id, a global one does not refuse it.
        values = values | {"id": os.urandom(6).hex(), "status": status}
        outcome = self._memories.add_admitted(values)
        memory, result = outcome.memory, self._result
        if not outcome.added:
            return memory
        if changes := memory.find_differences(inherited):
            memory = self._writer.write("inherited", memory, **changes)
        result.added += 1
        result.candidates += status == "proposed"
        result.private += memory.sensitivity == "private"
        result.redacted += bool(memory.redacted)
        if memory.enforcement == "block":
            result.pending_blocks.append(memory.id)
        return memory

    def withdraw_memory(self, memory: Memory, successor_id: str | None) -> None:
        """Retire `memory` at once, so that it is not delivered while its successor is reviewed."""
        if memory.status not in LIVE or not is_from_document(memory):
            return
        if "text" in self.find_user_fields(memory):
            return
        status = "superseded" if successor_id else "deprecated"
        changes: dict[str, Any] = {"status": status, "superseded_by": successor_id}
        if successor_id and self._memories.get(successor_id).sensitivity == "private":
            changes["sensitivity"] = "private"
        self._writer.write("withdrawn", memory, **memory.find_differences(changes))
        self._result.superseded += bool(successor_id)
        self._result.retired += not successor_id

    def reinstate_memory(self, memory: Memory) -> Memory:
        """Give a withdrawn `memory` the status that it had before."""
        status = self.find_status_before_withdrawal(memory)
        if status is None or self._memories.duplicates.find_live(memory.text, memory.project):
            return memory
        self._result.restored += 1
        return self._writer.write("reinstated", memory, status=status, superseded_by=None)

    def approve_memory(self, memory: Memory) -> bool:
        if memory.status != "proposed" or memory.enforcement == "block":
            return False
        if memory.source != "import" or self._has_active_duplicate(memory, memory.project):
            return False
        if find_original(self._memories, memory.origin, memory.project):
            return False  # only the user replaces their own memory
        self._writer.write("approved", memory, status="active")
        self._result.approved += 1
        return True

    def update_fields(self, memory: Memory, values: dict[str, Any], *, approve: bool) -> None:
        """Apply those of `values` that the user has not set. A changed block returns to review."""
        changes = memory.find_differences(values)
        if changes.get("sensitivity") == "normal":
            del changes["sensitivity"]
        if not changes or memory.status not in LIVE or not is_from_document(memory):
            return
        user_fields = self.find_user_fields(memory)
        changes = {name: value for name, value in changes.items() if name not in user_fields}
        if "project" in changes and self._has_active_duplicate(memory, changes["project"]):
            del changes["project"]
        is_block = changes.get("enforcement", memory.enforcement) == "block"
        has_changed_block = is_block and not changes.keys().isdisjoint(_BLOCK_FIELDS)
        if has_changed_block and memory.id not in self._result.pending_blocks:
            self._result.pending_blocks.append(memory.id)
        if memory.status == "active" and (
            has_changed_block or (not approve and _needs_review(memory, changes))
        ):
            changes["status"] = "proposed"
            self._result.candidates += 1
        elif memory.status == "active" and not approve:
            changes.pop("title", None)  # it is delivered, so the reviewed one stays
        if changes:
            self._writer.write("edited", memory, **changes)
            self._result.updated += 1
            self._result.private += "sensitivity" in changes

    def is_overridden(self, memory: Memory) -> bool:
        """Return whether the user rejected, retired, forgot or reworded `memory`."""
        if memory.status not in LIVE:
            return self.find_status_before_withdrawal(memory) is None
        return "text" in self.find_user_fields(memory)

    def find_user_fields(self, memory: Memory) -> set[str]:
        """Return the fields of `memory` that something other than a document has changed."""
        fields: set[str] = set()
        for (_, before), (event, after) in pairwise(self._memories.history(memory.id)):
            if event.actor != ACTOR or event.type == "inherited":
                fields.update(before.find_differences(after.as_dict()))
        # These two are valid only as a pair.
        if fields & {"triggers", "enforcement"}:
            fields |= {"triggers", "enforcement"}
        return fields

    def find_status_before_withdrawal(self, memory: Memory) -> Status | None:
        """Return None unless a document made the latest change to the status of `memory`."""
        if memory.status not in ("superseded", "deprecated"):
            return None
        status = None
        for (_, before), (event, after) in pairwise(self._memories.history(memory.id)):
            if before.status != after.status:
                status = before.status if event.type == "withdrawn" else None
        return status

    def _get_inherited_values(self, predecessor: Memory) -> dict[str, Any]:
        if predecessor.status == "forgotten" or not is_from_document(predecessor):
            return {}
        names = self.find_user_fields(predecessor) & _INHERITED_FIELDS
        if predecessor.sensitivity == "normal":
            names.discard("sensitivity")
        return {name: getattr(predecessor, name) for name in names}

    def _has_active_duplicate(self, memory: Memory, project: str | None) -> bool:
        duplicates = self._memories.duplicates.find_live(memory.text, project)
        return any(other.status == "active" and other.id != memory.id for other in duplicates)
