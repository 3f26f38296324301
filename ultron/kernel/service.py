"""The only writer of memories. Each method is one transaction, holding its checks and events."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

from ultron.base.errors import Conflict, InvalidInput, NotFound, PermissionDenied, Unavailable
from ultron.base.validation import check_type, to_strings
from ultron.kernel.admission import Outcome, find_refusal
from ultron.kernel.duplicates import DuplicateIndex
from ultron.kernel.memory import FIELDS, LIVE, UNASSIGNED, Draft, Memory, Status
from ultron.kernel.reader import MemoryReader
from ultron.kernel.sqlite_files import clear_prefilter
from ultron.kernel.store import Store
from ultron.kernel.team_origin import list_replaced
from ultron.kernel.triggers import check_enforcement, combine_delivery_fields
from ultron.kernel.undo import iter_reversals
from ultron.kernel.validation import Redactor, validate_fields
from ultron.kernel.writer import Change, Writer

Ids = str | Iterable[str]

EDITABLE = frozenset(
    ["text", "title", "kind", "project", "sensitivity", "confidence", "tags", "expires_at"]
) | {"triggers", "enforcement", "example_queries"}
_BLOCKING_ACTORS = ("user", "import", "sync")
"""The actors that may write a `block`. Import and sync store another person's as a candidate."""
_AUTOMATIC_SOURCES = ("capture", "mcp")
_RETIRED: tuple[Status, ...] = ("rejected", "superseded", "deprecated")
_DEFAULTS = Memory("").as_dict()


@dataclass(frozen=True, slots=True)
class Forgotten:
    ids: list[str]
    unreached: list[str]
    """The copies that ULTRON cannot or must not erase, such as an assistant's transcript."""


class MemoryService(MemoryReader):
    def __init__(
        self,
        store: Store,
        redact: Redactor,
        *,
        assistant: str | None = None,
        eraser: Callable[["MemoryService", list[str]], Forgotten] | None = None,
        on_made_private: Callable[[], object] = lambda: None,
    ) -> None:
        """`eraser` implements `forget`, which must also reach stores outside the kernel.

        `on_made_private` is called after a decision that made a stored memory private.
        """
        super().__init__(store)
        self.duplicates = DuplicateIndex(store)
        self.redact = redact
        self._actor = "user"
        self._assistant = assistant
        self._clock: Callable[[], float] = time.time
        self._eraser = eraser
        self._on_made_private = on_made_private

    def acting_as(
        self, actor: str, *, at: float | None = None, assistant: str | None = None
    ) -> Self:
        """Return a copy that attributes events to `actor`, with the timestamp `at` if given."""
        other = copy(self)
        other._actor = actor
        other._assistant = assistant or self._assistant
        if at is not None:
            other._clock = lambda: at
        return other

    @contextmanager
    def decision(self) -> Iterator[Writer]:
        """Make the calls inside the block one transaction and one batch, undone together."""
        if writer := getattr(self.store.thread_state, "writer", None):
            with self.store.transaction(), writer.track_savepoint():
                yield writer
            return
        with self.store.transaction(durable=True) as db:
            clear_prefilter(self.store.path)
            writer = Writer(db, self.duplicates, self._clock(), self._actor, self._assistant)
            self.store.thread_state.writer = writer
            try:
                yield writer
            finally:
                self.store.thread_state.writer = None
        if writer.made_private and self._actor != "sync":
            self._on_made_private()

    def add(self, drafts: Iterable[Draft], status: Status = "proposed") -> list[Outcome]:
        """Store the `drafts` that are not duplicates. Returns one outcome for each draft."""
        admitted = [self.admit(draft, status) for draft in drafts]
        with self.decision():
            return [self.add_admitted(values) for values in admitted]

    def add_admitted(self, values: dict[str, Any], *, requested: bool = False) -> Outcome:
        event_type = "proposed" if values["status"] == "proposed" else "imported"
        with self.decision() as writer:
            refused = self.obstacle(values, requested=requested)
            return refused or Outcome(self._create(writer, event_type, values))

    def propose(self, draft: Draft, *, requested: bool = False) -> Outcome:
        """Add a candidate to the inbox, ignoring `draft.status`.

        `requested` means that the user asked for it, which overrides an earlier reject or forget.
        """
        if draft.enforcement == "block" and draft.source in _AUTOMATIC_SOURCES:
            raise PermissionDenied(f"Only the user can set enforcement 'block', not {draft.source}")
        return self.add_admitted(self.admit(draft) | {"status": "proposed"}, requested=requested)

    def remember(self, draft: Draft) -> Memory:
        """Store an active memory, or approve an existing candidate with the same text."""
        values = self.admit(draft) | {"status": "active"}
        with self.decision() as writer:
            if values["id"] and self.find(values["id"]):
                raise Conflict(f"The id {values['id']!r} is taken")
            self._check_no_duplicate(values["text"], values["project"])
            if candidates := self.duplicates.find_live(values["text"], values["project"]):
                changes = {
                    name: values[name] for name in EDITABLE if values[name] != _DEFAULTS[name]
                }
                # The user has not reviewed the candidate, so its delivery fields are replaced.
                replaced = ("pinned", "title", "expires_at", "enforcement")
                changes |= {name: values[name] for name in replaced}
                self._check_block(candidates[0].as_dict() | changes)
                if candidates[0].kind == "rule":
                    changes["kind"] = values["kind"]
                return writer.write("approved", candidates[0], status="active", **changes)
            return self._create(writer, "remembered", values)

    def approve(self, ids: Ids) -> Change:
        return self._activate(ids, "approved", ("proposed",))

    def reject(self, ids: Ids, *, repeats: Ids = ()) -> Change:
        """Reject the candidates `ids` and their duplicates `repeats` in one batch."""
        with self.decision():
            self._update_all(ids, "rejected", ("proposed",), status="rejected")
            return self._update_all(
                repeats, "rejected as a repeat", ("proposed",), status="rejected"
            )

    def deprecate(self, ids: Ids) -> Change:
        return self._update_all(ids, "deprecated", ("active",), status="deprecated")

    def restore(self, ids: Ids) -> Change:
        """Make a rejected, superseded, deprecated or expired memory active again."""
        return self._activate(ids, "restored", (*_RETIRED, "active"))

    def pin(self, ids: Ids, pinned: bool = True) -> Change:
        check_type("pinned", pinned, bool, "True or False")
        return self._update_all(ids, "pinned" if pinned else "unpinned", LIVE, pinned=pinned)

    def move(self, ids: Ids, project: str | None) -> Change:
        """Move `ids` to the project with the id `project`; None makes them global."""
        with self.decision() as writer:
            for memory in self._iter_checked(ids, "moved", LIVE + _RETIRED):
                self._apply_changes(writer, "moved", memory, {"project": project})
            return writer.change

    def edit(self, memory_id: str, **changes: Any) -> Change:
        check_type("memory_id", memory_id, str, "a string")
        if unknown := changes.keys() - EDITABLE:
            raise InvalidInput(
                f"{', '.join(sorted(unknown))} cannot be edited; these can:"
                f" {', '.join(sorted(EDITABLE))}"
            )
        with self.decision() as writer:
            [memory] = self._iter_checked(memory_id, "edited", LIVE + _RETIRED)
            admitted = validate_fields(changes | {"redacted": memory.redacted}, self.redact)
            self._apply_changes(writer, "edited", memory, admitted)
            return writer.change

    def supersede(self, old: Ids, new: str) -> Change:
        """Retire `old` in favour of `new`, which is approved if it is still a candidate."""
        return self._replace(old, new, "superseded", ("active",))

    def merge(self, ids: Ids, into: str, *, text: str | None = None) -> Change:
        """Merge `ids` into the memory `into`, activate it, and set its `text` if given."""
        with self.decision() as writer:
            into = self.get(into).id
            others = [other for other in _to_id_list(ids) if other != into]
            self.copy_delivery_fields(into, others)
            self._update_all(others, "merged", LIVE, status="superseded", superseded_by=into)
            self.copy_flags(into, others)
            if text is not None:
                self.edit(into, text=text)
            self._replace([], into, "merged", LIVE)
            return writer.change

    def copy_flags(self, successor_id: str, replaced_ids: Ids) -> None:
        """Make the successor private, and pinned, if any memory that it replaces is."""
        with self.decision() as writer:
            replaced = self.many(_to_id_list(replaced_ids)).values()
            if any(memory.sensitivity == "private" for memory in replaced):
                self._apply_changes(
                    writer, "edited", self.get(successor_id), {"sensitivity": "private"}
                )
            if any(memory.pinned for memory in replaced):
                self._apply_changes(writer, "pinned", self.get(successor_id), {"pinned": True})

    def copy_delivery_fields(
        self, successor_id: str, replaced_ids: Ids, *, keep_triggers: bool = False
    ) -> None:
        """Add the triggers and example queries of memories that are about to be replaced.

        With `keep_triggers`, a successor that has triggers keeps them and its enforcement.
        """
        with self.decision() as writer:
            [successor] = self._iter_checked(successor_id, "a replacement", LIVE)
            values = combine_delivery_fields(successor, [*map(self.get, _to_id_list(replaced_ids))])
            if keep_triggers and successor.triggers:
                del values["triggers"], values["enforcement"]
            self._apply_changes(writer, "edited", successor, values)

    def adopt(self, draft: Draft) -> Memory:
        """Create or update the memory `draft.id` to match `draft`, which is from a replica."""
        values = self.admit(draft, "active")
        with self.decision() as writer:
            if (memory := self.find(values["id"])) is None:
                return self._create(writer, "imported", values)
            [memory] = self._iter_checked(memory.id, "synced", LIVE + _RETIRED)
            changes = memory.find_differences(values | {"created_at": memory.created_at})
            changes.pop("updated_at", None)
            return writer.write("synced", memory, **changes) if changes else memory

    def undo(self, batch: str) -> Change:
        """Revert `batch`. Events are permanent, so new memories are rejected or deprecated."""
        check_type("batch", batch, str, "a string")
        with self.decision() as writer:
            for memory, previous_values in iter_reversals(self, batch):
                self._apply_changes(writer, "undone", memory, previous_values)
            return writer.change

    def forget(self, ids: Ids) -> Forgotten:
        """Erase every copy of the content of `ids`. This cannot be undone."""
        memory_ids = _to_id_list(ids)
        with self.decision():  # raises for a caller without write access, before any file changes
            pass
        if self._eraser is None:
            raise Unavailable("This service has no `eraser`; use a brain from `ultron.open`")
        return self._eraser(self, memory_ids)

    def entomb(self, fingerprints: Mapping[str, Iterable[str]]) -> None:
        """Record `fingerprints`, by memory id, so that imports of those memories are refused."""
        with self.decision() as writer:
            for memory_id, memory_fingerprints in fingerprints.items():
                if not self.find(memory_id):
                    writer.write("forgotten", memory_id, status="forgotten")
                for fingerprint in memory_fingerprints:
                    self.duplicates.add_fingerprint(memory_id, fingerprint)

    def admit(self, draft: Draft, status: Status = "proposed") -> dict[str, Any]:
        """Return the validated and redacted fields of `draft`. Raises `InvalidInput`."""
        values = {name: getattr(draft, name) for name in FIELDS}
        values["status"] = draft.status or status
        if values["status"] == "forgotten":
            raise InvalidInput("A memory cannot be added as forgotten")
        values = validate_fields(values, self.redact)
        check_enforcement(values)
        return values

    def obstacle(self, values: dict[str, Any], *, requested: bool = False) -> Outcome | None:
        """Return the refusal for the `values` from `admit`, or None if they can be stored."""
        return find_refusal(self, self.duplicates, values, requested=requested)

    def _create(self, writer: Writer, event_type: str, values: dict[str, Any]) -> Memory:
        self._check_project(values["project"])
        _check_assigned(values)
        self._check_block(values)
        changes = {
            name: value
            for name, value in values.items()
            if value is not None and value != _DEFAULTS[name] and name != "id"
        }
        if event_type != "imported" and not values["similar_to"]:
            changes["similar_to"] = self.duplicates.find_nearest(values["text"], values["project"])
        if "created_at" in changes:
            changes.setdefault("updated_at", changes["created_at"])
        changes["status"] = values["status"]
        return writer.write(event_type, values["id"] or os.urandom(6).hex(), **changes)

    def _update_all(
        self, ids: Ids, event_type: str, allowed: tuple[Status, ...], **changes: Any
    ) -> Change:
        with self.decision() as writer:
            for memory in self._iter_checked(ids, event_type, allowed):
                self._apply_changes(writer, event_type, memory, changes)
            return writer.change

    def _activate(self, ids: Ids, event_type: str, allowed: tuple[Status, ...]) -> Change:
        with self.decision() as writer:
            for memory in self._iter_checked(ids, event_type, allowed):
                changes: dict[str, Any] = {"status": "active", "superseded_by": None}
                if event_type == "restored" and memory.has_expired(writer.at):
                    changes["expires_at"] = None
                elif memory.status == "active":
                    raise Conflict(f"{memory.id} is active already")
                self._apply_changes(writer, event_type, memory, changes)
            return writer.change

    def _replace(self, old: Ids, new: str, event_type: str, allowed: tuple[Status, ...]) -> Change:
        check_type("The id of the replacement", new, str, "a string")
        if new in (old := _to_id_list(old)):
            raise InvalidInput(f"{new} cannot replace itself")
        with self.decision() as writer:
            self.copy_delivery_fields(new, old, keep_triggers=True)
            self._update_all(old, event_type, allowed, status="superseded", superseded_by=new)
            self._apply_changes(writer, "approved", self.get(new), {"status": "active"})
            self.copy_flags(new, old)
            return writer.change

    def _apply_changes(
        self, writer: Writer, event_type: str, memory: Memory, values: dict[str, Any]
    ) -> None:
        if not (changes := memory.find_differences(values)):
            return
        self._check_project(changes.get("project"))
        after = memory.as_dict() | changes
        _check_assigned(after)
        if changes.keys() & {"enforcement", "triggers"} or changes.get("status") == "active":
            self._check_block(after)
        is_approval = memory.status == "proposed" and after["status"] == "active"
        for original in list_replaced(self, memory.origin, after["project"]) if is_approval else ():
            writer.write("superseded", original, status="superseded", superseded_by=memory.id)
            changes |= {"pinned": True} if original.pinned else {}
            changes |= {"sensitivity": "private"} if original.sensitivity == "private" else {}
        if after["status"] == "active" and changes.keys() & {"status", "text", "project"}:
            self._check_no_duplicate(after["text"], after["project"], exclude_id=memory.id)
        if "text" in changes and event_type == "edited":
            changes["similar_to"] = self.duplicates.find_nearest(
                after["text"], after["project"], exclude_id=memory.id
            )
        writer.write(event_type, memory, **changes)

    def _iter_checked(self, ids: Ids, action: str, allowed: tuple[Status, ...]) -> Iterator[Memory]:
        for memory in map(self.get, _to_id_list(ids)):
            if memory.status == action:
                if action not in allowed:
                    raise Conflict(f"{memory.id} was already {action}")
            elif memory.status not in allowed:
                raise Conflict(f"{memory.id} is {memory.status}, so it cannot be {action}")
            yield memory

    def _check_no_duplicate(
        self, text: str, project: str | None, *, exclude_id: str | None = None
    ) -> None:
        for duplicate in self.duplicates.find_live(text, project):
            if (
                duplicate.status == "active"
                and not duplicate.has_expired(self._clock())
                and duplicate.id != exclude_id
            ):
                raise Conflict(f"This is already remembered, as {duplicate.id}")

    def _check_block(self, values: Mapping[str, Any]) -> None:
        check_enforcement(values)
        if values["enforcement"] == "block" and self._actor not in _BLOCKING_ACTORS:
            raise PermissionDenied(
                "Only the user can set, approve or change the triggers of a memory with"
                f" enforcement 'block', not {self._actor}"
            )

    def _check_project(self, project: str | None) -> None:
        check_type("project", project, str | None, "a project's id")
        if project in (None, UNASSIGNED):
            return
        if not self.store.fetch_scalar("SELECT 1 FROM projects WHERE id = ?", [project]):
            raise NotFound(f"There is no project with the id {project!r}")


def _check_assigned(values: Mapping[str, Any]) -> None:
    if values["project"] == UNASSIGNED and values["status"] == "active":
        memory_id = values["id"] or "ID"
        raise InvalidInput(
            f"{values['id'] or 'The memory'} has no project yet. Choose one with"
            f" `ultron approve {memory_id} --project P` or `ultron approve {memory_id} --global`."
        )


def _to_id_list(ids: Ids) -> list[str]:
    return to_strings("ids", ids)
