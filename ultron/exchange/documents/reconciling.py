"""Updates the memories of the files that a scan read, in one transaction."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from ultron.exchange.documents import matching
from ultron.exchange.documents.lifecycle import DOCUMENT_FIELDS, Lifecycle, is_from_document
from ultron.exchange.documents.registry import Link, Registry, Source
from ultron.exchange.documents.scanning import Reading
from ultron.exchange.importing import ImportResult
from ultron.kernel.duplicates import is_same_text
from ultron.kernel.memory import LIVE, TRIGGER_KINDS, Memory
from ultron.kernel.service import MemoryService
from ultron.kernel.triggers import MAX_TRIGGERS
from ultron.kernel.writer import Writer

Values = dict[str, Any]


@dataclass(slots=True)
class _Entry:
    """A statement that a file has now. `link.memory_id` is empty until it is resolved."""

    link: Link
    values: Values
    is_trusted: bool
    previous: Link | None = None
    """The link of the same text."""
    predecessor: Link | None = None
    """The link of the text that it replaces."""


@dataclass(frozen=True, slots=True)
class Options:
    approve: bool = False
    move: bool = False
    """Whether existing memories move to the project of their reading."""


class Reconciler:
    def __init__(
        self,
        memories: MemoryService,
        writer: Writer,
        source: Source,
        options: Options,
        result: ImportResult,
        read_values: Callable[[str], list[Values]],
    ) -> None:
        """`read_values` returns the statements of an unchanged file that shares a memory."""
        self._memories, self._source, self._options = memories, source, options
        self._result, self._read_values = result, read_values
        self._registry = Registry(memories.store)
        self._lifecycle = Lifecycle(memories, writer, result)
        self._entries: dict[str, list[_Entry]] = {}
        self._old_links: dict[str, list[Link]] = {}

    def reconcile(
        self, readings: Sequence[Reading], deleted: Sequence[str], missing: Sequence[str] = ()
    ) -> None:
        """Each reading's `project` is an id. A `missing` file is deleted only if it was renamed."""
        for reading in readings:
            self._entries[reading.record.path] = self._build_entries(reading)
        for path in (*self._entries, *deleted):
            self._old_links[path] = self._registry.list_file_links(path)
        self._adopt_memories()
        renames = self._find_renames([*deleted, *missing])
        for path in renames.values():
            self._old_links.setdefault(path, self._registry.list_file_links(path))
        self._match_entries(renames)
        entries = [entry for entries in self._entries.values() for entry in entries]
        self._result.read += len(entries)
        for entry in entries:
            entry.link = replace(entry.link, memory_id=self._resolve_memory(entry).id)
        self._registry.delete_files({*deleted, *renames.values()})
        for reading in readings:
            path = reading.record.path
            self._registry.save_file(reading.record)
            self._registry.replace_links(path, (entry.link for entry in self._entries[path]))
        self._update_memories(entries)

    def _build_entries(self, reading: Reading) -> list[_Entry]:
        path = reading.record.path
        owner = self._source
        if reading.record.source_id != owner.id:
            owner = self._registry.find_owner(path) or owner
        entries = []
        for statement, values in zip(reading.document.statements, reading.values, strict=True):
            key_hash = self._hash_value(statement.key) if statement.key else None
            text_hash, fields_hash = self._hash_values(values)
            link = Link(path, "", statement.line, text_hash, key_hash, fields_hash)
            entries.append(_Entry(link, values | {"project": reading.project}, bool(owner.trusted)))
        return entries

    def _hash_value(self, value: Any) -> str:
        # A fingerprint ignores case, which is significant in code, so the value is hashed first.
        digest = sha256(json.dumps(value).encode()).hexdigest()
        return self._memories.duplicates.compute_fingerprint(digest)

    def _hash_values(self, values: Values) -> tuple[str, str]:
        fields = [values[name] for name in DOCUMENT_FIELDS]
        return self._hash_value(values["text"]), self._hash_value(fields)

    def _adopt_memories(self) -> None:
        """Link the memories that were imported from a file before it was followed."""
        records = ((path, self._registry.find_file(path)) for path in self._old_links)
        paths = [path for path, record in records if record is None or not record.signature]
        if not paths:
            return
        for memory in self._memories.where(
            "source = 'import' AND origin IN (SELECT value FROM json_each(?))"
            " AND id NOT IN (SELECT memory_id FROM document_statements) ORDER BY number",
            [json.dumps(paths)],
        ):
            if self._lifecycle.find_status_before_withdrawal(memory):
                continue
            path, text = memory.origin or "", self._get_imported_text(memory)
            self._old_links[path].append(Link(path, memory.id, 0, self._hash_value(text), None, ""))

    def _get_imported_text(self, memory: Memory) -> str:
        return self._memories.history(memory.id)[0][1].text

    def _find_renames(self, vanished: Iterable[str]) -> dict[str, str]:
        """Map each new file to the vanished file that had most of its content."""
        new_paths = [
            path for path, entries in self._entries.items() if entries and not self._old_links[path]
        ]
        old_paths, old_passages = [], []
        for path in sorted(vanished) if new_paths else ():
            links = self._old_links.get(path) or self._registry.list_file_links(path)
            text = "\n".join(self._memories.get(link.memory_id).text for link in links)
            old_paths.append(path)
            old_passages.append(matching.Passage(-1, text))
        new_passages = [
            matching.Passage(0, "\n".join(entry.values["text"] for entry in self._entries[path]))
            for path in new_paths
        ]
        matches = matching.match_passages(old_passages, new_passages)
        return {new_paths[new]: old_paths[old] for new, old in matches.items()}

    def _match_entries(self, renames: dict[str, str]) -> None:
        """Match by key, then text, then similarity. A statement may have moved to another file."""
        for path, entries in self._entries.items():
            links = self._old_links[renames.get(path, path)]
            by_text = {link.text_hash: link for link in links}
            by_fields = {(link.text_hash, link.fields_hash): link for link in links}
            for entry in entries:
                hashes = (entry.link.text_hash, entry.link.fields_hash)
                entry.previous = by_fields.get(hashes) or by_text.get(hashes[0])
        all_entries = [entry for entries in self._entries.values() for entry in entries]
        kept = {
            (entry.previous.path, entry.link.text_hash) for entry in all_entries if entry.previous
        }
        removed = {
            path: [link for link in links if (path, link.text_hash) not in kept]
            for path, links in self._old_links.items()
        }
        all_removed = [link for links in removed.values() for link in links]
        moved = {link.text_hash: link for link in all_removed}
        by_key = {link.key_hash: link for link in all_removed if link.key_hash}
        by_file_key = {(link.path, link.key_hash): link for link in all_removed if link.key_hash}
        for entry in all_entries:
            if entry.previous is None:
                link = entry.link
                keyed = by_file_key.get((link.path, link.key_hash or "")) or by_key.get(
                    link.key_hash or ""
                )
                candidate = moved.get(link.text_hash)
                if candidate and self._is_same_scope(entry, candidate):
                    entry.previous = candidate
                else:
                    entry.predecessor = keyed
        used = {link for entry in all_entries for link in (entry.previous, entry.predecessor)}
        for path, entries in self._entries.items():
            self._match_similar(
                [link for link in removed[renames.get(path, path)] if link not in used],
                [entry for entry in entries if not (entry.previous or entry.predecessor)],
            )

    def _is_same_scope(self, entry: _Entry, link: Link) -> bool:
        """Files of one source can belong to different projects, unless it is in a repository."""
        memory = self._memories.get(link.memory_id)
        return bool(self._source.repository) or memory.project == entry.values["project"]

    def _match_similar(self, links: list[Link], entries: list[_Entry]) -> None:
        if not links or not entries:
            return
        memories = self._memories.many(link.memory_id for link in links)
        old = [
            matching.Passage(link.line, self._get_imported_text(memories[link.memory_id]))
            for link in links
        ]
        new = [matching.Passage(entry.link.line, entry.values["text"]) for entry in entries]
        for new_index, old_index in matching.match_passages(old, new).items():
            entry, link = entries[new_index], links[old_index]
            if link.key_hash and entry.link.key_hash:
                continue
            # An adopted memory may differ only by the heading that now introduces its text.
            if not link.fields_hash and new[new_index].text.endswith(f": {old[old_index].text}"):
                entry.previous = link
            else:
                entry.predecessor = link
        # A forgotten text cannot be compared, so any new statement may be its revision.
        if any(memory.status == "forgotten" for memory in memories.values()):
            for entry in entries:
                entry.is_trusted = False

    def _resolve_memory(self, entry: _Entry) -> Memory:
        lifecycle, result = self._lifecycle, self._result
        predecessor = self._memories.get(entry.predecessor.memory_id) if entry.predecessor else None
        is_overridden = bool(predecessor and lifecycle.is_overridden(predecessor))
        approve = self._options.approve or (entry.is_trusted and not is_overridden)
        if predecessor and is_overridden and predecessor.status not in LIVE:
            approve = False
        if entry.previous:
            memory: Memory | None = self._memories.get(entry.previous.memory_id)
            approve = self._options.approve
        elif predecessor and predecessor.status == "forgotten":
            memory = predecessor
        else:
            memory = self._find_duplicate(entry, predecessor)
        if memory is None:
            return lifecycle.create_memory(entry.values, predecessor, approve=approve)
        was_live = memory.status in LIVE
        if not entry.previous or self._options.approve:
            memory = lifecycle.reinstate_memory(memory)
        is_block = entry.values["enforcement"] == "block"
        if memory.status == "forgotten":
            result.forgotten += 1
        elif not (approve and not is_block and lifecycle.approve_memory(memory)):
            result.duplicates += was_live or memory.status not in LIVE
        return memory

    def _find_duplicate(self, entry: _Entry, predecessor: Memory | None) -> Memory | None:
        text, project = entry.values["text"], entry.values["project"]
        duplicates = []
        for memory in self._memories.duplicates.find_historical(text):
            if memory.status == "forgotten":
                return memory
            if memory.id == entry.values["similar_to"]:  # a teammate's edit of this memory
                continue
            is_global = memory.project is None and memory.status == "active"
            if (
                memory.project == project
                or memory == predecessor
                or (memory.origin == entry.link.path and is_from_document(memory))
                or (is_global and not is_from_document(memory))
            ):
                duplicates.append(memory)
        return min(
            duplicates,
            key=lambda memory: (memory.status not in LIVE, not is_same_text(memory.text, text)),
            default=None,
        )

    def _update_memories(self, entries: list[_Entry]) -> None:
        """Withdraw the memories that no file states, and update those whose links changed."""
        old = {_get_identity(link) for links in self._old_links.values() for link in links}
        new = {_get_identity(entry.link) for entry in entries}
        changed = new | old if self._options.move or self._options.approve else new ^ old
        successors = {
            entry.predecessor.memory_id: entry.link.memory_id
            for entry in entries
            if entry.predecessor
        }
        entries_by_memory = defaultdict(list)
        for entry in entries:
            entries_by_memory[entry.link.memory_id].append(entry)
        for memory_id in sorted({identity[0] for identity in changed}):
            memory = self._memories.get(memory_id)
            links = self._registry.list_memory_links(memory_id)
            primary_links = [link for link in links if not self._is_in_second_worktree(link)]
            if not primary_links and self._registry.find_primary_root(self._source) != (
                self._source.root
            ):
                primary_links = links
            if not primary_links:
                self._lifecycle.withdraw_memory(memory, successors.get(memory_id))
            elif memory.status in LIVE and is_from_document(memory):
                self._update_fields(memory, primary_links, entries_by_memory[memory_id])

    def _is_in_second_worktree(self, link: Link) -> bool:
        is_read = link.path in self._entries and Path(link.path).is_relative_to(self._source.root)
        owner = self._source if is_read else self._registry.find_owner(link.path)
        if owner is None or owner.repository is None:
            return False
        return self._registry.find_primary_root(owner) != owner.root

    def _update_fields(self, memory: Memory, links: list[Link], entries: list[_Entry]) -> None:
        links = sorted(links, key=lambda link: link.path != memory.origin)
        by_hash = {entry.link.fields_hash: entry.values for entry in entries}
        for link in links:
            if link.fields_hash not in by_hash:
                by_hash[link.fields_hash] = self._find_values(link) or memory.as_dict()
        hashes = dict.fromkeys(link.fields_hash for link in links)
        values = _combine_values([by_hash[fields_hash] for fields_hash in hashes])
        values["origin"] = links[0].path
        if self._options.move and entries:
            values["project"] = entries[0].values["project"]
        approve = self._options.approve or bool(self._source.trusted)
        self._lifecycle.update_fields(memory, values, approve=approve)

    def _find_values(self, link: Link) -> Values | None:
        expected = (link.text_hash, link.fields_hash)
        statements = self._read_values(link.path)
        return next((item for item in statements if self._hash_values(item) == expected), None)


def _get_identity(link: Link) -> tuple[str, str, str]:
    return link.memory_id, link.path, link.fields_hash


def _combine_values(statements: list[Values]) -> Values:
    """Return the fields of a memory that several `statements` share: it applies where any does."""
    values = {name: statements[0][name] for name in DOCUMENT_FIELDS}
    if any(statement["sensitivity"] == "private" for statement in statements):
        values["sensitivity"] = "private"
    if blocks := [statement for statement in statements if statement["enforcement"] == "block"]:
        statements, values["enforcement"] = blocks, "block"
    values["triggers"] = {}
    for kind in TRIGGER_KINDS:
        lists = [statement["triggers"].get(kind, []) for statement in statements]
        merged = (
            lists[0] if len(lists) == 1 else sorted({item for items in lists for item in items})
        )
        is_unscoped = kind == "paths" and not blocks and not all(lists)
        if merged and not is_unscoped:
            values["triggers"][kind] = merged[:MAX_TRIGGERS]
    return values
