"""Merges the entries of one author's replicas, field by field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ultron.exchange.sync.identity import compute_short_hash
from ultron.exchange.sync.replica_file import Entry
from ultron.exchange.sync.report import Reporter
from ultron.exchange.sync.scope import Scope
from ultron.exchange.sync.versions import (
    VERSIONED_FIELDS,
    Record,
    Version,
    list_coupled_fields,
)
from ultron.kernel.memory import BLANK_CONTENT, LIVE, UNASSIGNED, Draft, Memory
from ultron.kernel.service import MemoryService
from ultron.kernel.triggers import can_block
from ultron.kernel.validation import MAX_NAME_CHARACTERS

VARIANT_SEPARATOR = "~"
"""Joins a memory's id to the hash of a conflicting text, giving a deterministic variant id."""
_DERIVED_FIELDS = ("similar_to", "redacted", "created_at", "evidence")
"""Fields that no user sets, so a conflict in one needs no notice."""


@dataclass(frozen=True, slots=True)
class _Register:
    """One replica's version of a field, with the values of that field and those coupled to it."""

    version: Version
    values: dict[str, Any]


class Merger:
    def __init__(self, scope: Scope, reporter: Reporter, *, is_after_restore: bool) -> None:
        self._scope, self._reporter = scope, reporter
        self._memories, self._versions = scope.memories, scope.versions
        self._is_after_restore = is_after_restore
        self.changed_ids: list[str] = []

    def has_updates(self, memory_id: str, entries: Sequence[Entry]) -> bool:
        """Whether merging `entries` may change anything. Needs no write lock."""
        record = self._versions.read_record(memory_id)
        return (
            not record
            or self._is_after_restore
            or not all(_includes_entry(record, e) for e in entries)
        )

    def merge(self, memory_id: str, entries: Sequence[Entry]) -> None:
        local = self._memories.find(memory_id)
        if local and local.status == "forgotten":
            return
        if local and local.source != "sync":
            # Format 1 gave a copy of this memory, made while unpaired, a later version than ours.
            entries = [
                e for e in entries if not (e.is_format_1 and e.fields.get("source") == "sync")
            ]
        record = self._versions.refresh_record(local) if local else Record()
        if not local and not any("text" in entry.fields for entry in entries):
            return
        values = local.as_dict() if local else {"id": memory_id, "project": self._scope.project_id}
        displaced_texts: list[str] = []
        has_unshared_content = _has_unshared_content(record, entries)
        for name in VERSIONED_FIELDS:
            registers = self._list_latest(name, local, record, entries)
            if not registers:
                continue
            winner, losers = self._resolve_field(memory_id, name, local, record, registers)
            record.versions[name] = winner.version
            values |= winner.values
            if name == "text":
                displaced_texts = [loser.values["text"] for loser in losers]
        if not local and values.get("sensitivity") == "private":
            return
        overrides = self._find_overrides(local, values, has_unshared_content)
        overrides |= self._find_block_overrides(local, values, entries)
        for name in overrides:
            record.versions[name] = record.get_version(name).advance_clock(self._versions.replica)
        for entry in entries:
            record.owner = record.owner or entry.record.owner
            for author, tick in entry.record.retirements.items():
                record.retirements[author] = max(tick, record.retirements.get(author, 0))
        if not local:
            complete = next(entry for entry in entries if "text" in entry.fields)
            values |= self._scope.read_values(complete.fields, ["updated_at"])
        merged = self._memories.adopt(build_draft(values | overrides))
        self._versions.save_record(merged, record)
        for text in displaced_texts:
            self._keep_variant(merged, text)
        if merged != local:
            self._reporter.report.received += 1
            self.changed_ids.append(memory_id)
            if self._is_after_restore:
                self._reporter.add_notice(
                    "Newer than the restored backup, and received again", memory_id
                )

    def merge_duplicates(self, memory_id: str) -> None:
        """Merge the active memories and variants that have the same text as `memory_id`."""
        memory = self._memories.get(memory_id)
        duplicates = self._memories.duplicates.find_live(memory.text, memory.project)
        identical = [duplicate for duplicate in duplicates if duplicate.text == memory.text]
        active_ids = sorted(duplicate.id for duplicate in identical if duplicate.status == "active")
        variant_ids = {build_variant_id(duplicate, memory.text) for duplicate in active_ids}
        redundant_ids = [t.id for t in identical if t.status == "proposed" and t.id in variant_ids]
        if redundant_ids := active_ids[1:] + redundant_ids:
            self._memories.merge(redundant_ids, active_ids[0])
            self._reporter.add_notice("Merged into a memory with the same text", *redundant_ids)

    def _list_latest(
        self, name: str, local: Memory | None, record: Record, entries: Sequence[Entry]
    ) -> list[_Register]:
        """The remote registers of field `name` that neither the local nor another one includes."""
        fields_by_version = {
            entry.record.versions[name]: entry.fields
            for entry in entries
            if name in entry.record.versions
        }
        local_version = record.get_version(name)
        return [
            _Register(version, self._scope.read_values(fields, list_coupled_fields(name)))
            for version, fields in fields_by_version.items()
            if not (local and local_version.includes(version))
            and not any(other != version and other.includes(version) for other in fields_by_version)
        ]

    def _resolve_field(
        self,
        memory_id: str,
        name: str,
        local: Memory | None,
        record: Record,
        remote: list[_Register],
    ) -> tuple[_Register, list[_Register]]:
        """The merged register of field `name`, and the registers whose values it displaced."""
        replica = self._versions.replica
        version = record.get_version(name).merge_with(*(item.version for item in remote))
        concurrent = list(remote)
        if local:
            values = {item: getattr(local, item) for item in list_coupled_fields(name)}
            local_register = _Register(record.get_version(name), values)
            is_rolled_back = self._is_after_restore and local_register.version.includes(
                version, ignored_replica=replica
            )
            losers = [item for item in remote if item.values != local_register.values]
            # Only a forget changes evidence, and a restore must not undo a forget.
            if is_rolled_back and losers and local.sensitivity == "normal" and name != "evidence":
                if name not in _DERIVED_FIELDS:
                    self._reporter.add_notice(
                        f"The restore reverted {name}; your other replicas will follow", memory_id
                    )
                # The smallest possible tick, so that any change made elsewhere meanwhile wins.
                return _Register(version.advance_clock(replica), values), losers
            if not any(item.version.includes(local_register.version) for item in remote):
                concurrent.append(local_register)
        winner = max(concurrent, key=lambda item: (_is_restrictive(item), item.version.stamp))
        losers = [item for item in concurrent if item.values != winner.values]
        if any(loser.version.stamp >= winner.version.stamp for loser in losers):
            version = version.advance_clock(replica)
        losers = [item for item in losers if winner.version.is_copy or not item.version.is_copy]
        if losers and name not in _DERIVED_FIELDS:
            self._reporter.add_notice(
                f"Replicas changed {name} concurrently; check the value that was kept", memory_id
            )
        return _Register(version, winner.values), losers

    def _find_overrides(
        self, local: Memory | None, values: dict[str, Any], has_unshared_content: bool
    ) -> dict[str, Any]:
        """Corrections for merged `values` that are valid one by one but not together."""
        overrides: dict[str, Any] = {}
        if values.get("project") == UNASSIGNED and values.get("status") == "active":
            overrides["status"] = "proposed"
            self._reporter.add_notice("Back in the inbox, having no project", values["id"])
        was_private = local is not None and local.sensitivity == "private"
        if was_private and values["sensitivity"] != "private" and has_unshared_content:
            overrides["sensitivity"] = "private"
            self._reporter.add_notice(
                "Still private, as the replica that shared it had not seen the edits made here",
                values["id"],
            )
        return overrides

    def _find_block_overrides(
        self, local: Memory | None, values: dict[str, Any], entries: Sequence[Entry]
    ) -> dict[str, Any]:
        """Corrections for a `block` that only the combination of concurrent changes produces."""
        if values.get("enforcement") != "block":
            return {}
        if not can_block(values.get("triggers") or {}):
            self._reporter.add_notice(
                "No longer blocks, having no command or path trigger", values["id"]
            )
            return {"enforcement": "inform"}
        replica_values = [local.as_dict() if local else {}, *(entry.fields for entry in entries)]
        if _is_active_block(values) and not any(map(_is_active_block, replica_values)):
            self._reporter.add_notice(
                "Back in the inbox, as no replica approved its block", values["id"]
            )
            return {"status": "proposed"}
        return {}

    def _keep_variant(self, winner: Memory, text: str) -> None:
        variant_id = build_variant_id(winner.id, text)
        if text != winner.text and not self._memories.find(variant_id):
            memory = replace(winner, status="proposed", superseded_by=None, pinned=False)
            memory = replace(memory, id=variant_id, text=text, source="sync", similar_to=winner.id)
            variant = self._memories.adopt(Draft(**memory.as_dict()))
            record = self._versions.build_copy_record(self._scope.identity.key.id)
            self._versions.save_record(variant, record)
            self._reporter.report.candidates += 1


def build_draft(values: dict[str, Any]) -> Draft:
    defined_values = {name: value for name, value in values.items() if value is not None}
    return Draft(defined_values.pop("text", ""), **defined_values)


def build_variant_id(memory_id: str, text: str) -> str:
    suffix = f"{VARIANT_SEPARATOR}{compute_short_hash(text)[:6]}"
    return memory_id[: MAX_NAME_CHARACTERS - len(suffix)] + suffix


def list_variants(memories: MemoryService) -> list[tuple[str, Memory]]:
    """List (original id, variant) pairs. The hash is checked, as any id may contain `~`."""
    variants = []
    for memory in memories.where("status != 'forgotten' AND instr(id, ?)", [VARIANT_SEPARATOR]):
        prefix = memory.id.rpartition(VARIANT_SEPARATOR)[0]
        for _, revision in memories.history(memory.id):
            # A long id is truncated in its variant's id.
            is_truncated = (revision.similar_to or "").startswith(prefix)
            original_id = revision.similar_to if is_truncated and revision.similar_to else prefix
            if memory.id == build_variant_id(original_id, revision.text):
                variants.append((original_id, memory))
                break
    return variants


def _includes_entry(record: Record, entry: Entry) -> bool:
    remote = entry.record
    return all(
        record.get_version(name) == version or record.get_version(name).includes(version)
        for name, version in remote.versions.items()
    ) and all(record.retirements.get(a, 0) >= tick for a, tick in remote.retirements.items())


def _has_unshared_content(record: Record, entries: Sequence[Entry]) -> bool:
    """Whether the local content has a change that none of `entries` includes."""
    for name in BLANK_CONTENT:
        remote = [entry.record.versions[name] for entry in entries if name in entry.record.versions]
        is_shared = Version().merge_with(*remote).includes(record.get_version(name))
        if (remote or name == "text") and not is_shared:
            return True
    return False


def _is_active_block(values: dict[str, Any]) -> bool:
    return (values.get("status"), values.get("enforcement")) == ("active", "block")


def _is_restrictive(register: _Register) -> bool:
    """Private and retired win over a concurrent change, whichever was later."""
    values = register.values
    return values.get("sensitivity") == "private" or values.get("status", "active") not in LIVE
