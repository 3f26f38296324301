"""Repeats an erasure in another copy of the brain: a backup, or one about to be restored."""

import json
from collections.abc import Iterable, Sequence

from ultron.base.home import Home
from ultron.kernel.erasure.database import Erasure, compact_database, erase_from_database
from ultron.kernel.erasure.extent import find_copies, find_merged_parts, list_revisions
from ultron.kernel.erasure.journal import read_entries
from ultron.kernel.erasure.tombstones import (
    Tombstone,
    append_tombstones,
    find_forgotten_phrases,
    read_tombstones,
)
from ultron.kernel.events import hash_content
from ultron.kernel.memory import BLANK_CONTENT, Memory
from ultron.kernel.quotes import QuoteMatcher
from ultron.kernel.service import MemoryService
from ultron.kernel.tables import TableOwner
from ultron.kernel.triggers import can_block


def erase_from_backup(
    backup: MemoryService,
    erasure: Erasure,
    live: MemoryService | None,
    owners: Sequence[TableOwner],
    phrases: Sequence[Memory] = (),
) -> list[str]:
    """Returns the copies left in `backup`. The caller compacts it.

    `live` is the current brain, or None if it is unreadable. `phrases` are further quotations
    to remove, which identify no copy because their case is unknown.
    """
    with backup.decision():
        stored = backup.many(erasure.fingerprints)
        projects = erasure.get_projects()
        equivalents = {
            project: _find_equivalent_projects(backup, live, project)
            for project in set(projects.values())
        }
        texts = {
            (revision.text, p)
            for revision in erasure.revisions
            for p in equivalents[projects[revision.id]]
        }
        texts |= {
            (revision.text, stored[revision.id].project)
            for revision in list_revisions(backup, stored)
        }
        # A restore can leave the same text under another id that only this backup has.
        related = find_copies(backup, texts)
        related |= find_merged_parts(backup, (stored | related).values())
        surviving = _find_surviving(live, related)
        orphan_ids = [memory_id for memory_id in related if memory_id not in surviving]
        revisions = [*phrases, *list_revisions(backup, [*stored, *orphan_ids]), *erasure.revisions]
        fingerprints = {
            i: backup.duplicates.list_fingerprints(i) for i in orphan_ids
        } | erasure.fingerprints
        if live:
            _apply_later_edits(backup, live, Erasure(fingerprints, revisions))
        remaining = erase_from_database(backup, Erasure(fingerprints, revisions), owners)
    surviving = _find_surviving(live, filter(None, remaining.values()))
    return [
        copy if memory_id is None or memory_id in surviving else f"{copy}, in {backup.store.path}"
        for copy, memory_id in remaining.items()
    ]


def replay_tombstones(
    home: Home, backup: MemoryService, live: MemoryService | None, owners: Sequence[TableOwner]
) -> None:
    """Repeat in `backup` every forget that it does not record yet."""
    for erasure in read_entries(home).values():
        append_tombstones(home, erasure)
    tombstones = read_tombstones(home)
    if live:  # a sync records the forgets of memories that this brain never held
        for (memory_id,) in live.store.query("SELECT id FROM memories WHERE status = 'forgotten'"):
            if memory_id not in tombstones:
                tombstones[memory_id] = Tombstone(
                    memory_id, live.duplicates.list_fingerprints(memory_id)
                )
    for memory in backup.many(tombstones).values():
        if memory.status == "forgotten":
            del tombstones[memory.id]
    if not tombstones:
        return
    phrases = find_forgotten_phrases(backup.store, tombstones.values())
    verbatim = [
        Memory(phrase.id, memory.text, project=phrase.project)
        for phrase in phrases
        for memory in _list_fingerprint_matches(backup, tombstones[phrase.id])
        if hash_content(tombstones[phrase.id].salt, memory.text)
        in tombstones[phrase.id].text_digests
    ]
    fingerprints = {
        memory_id: tombstone.fingerprints for memory_id, tombstone in tombstones.items()
    }
    erase_from_backup(backup, Erasure(fingerprints, verbatim), live, owners, phrases)
    compact_database(backup.store)


def _list_fingerprint_matches(backup: MemoryService, tombstone: Tombstone) -> list[Memory]:
    return backup.where(
        "id IN (SELECT memory_id FROM fingerprints"
        " WHERE fingerprint IN (SELECT value FROM json_each(?)))",
        [json.dumps(tombstone.fingerprints)],
    )


def _find_surviving(live: MemoryService | None, ids: Iterable[str]) -> dict[str, Memory]:
    memories = live.many(ids) if live else {}
    return {memory.id: memory for memory in memories.values() if memory.status != "forgotten"}


def _find_equivalent_projects(
    backup: MemoryService, live: MemoryService | None, project: str | None
) -> set[str | None]:
    """`project`, and the ids that it had in `backup` before a merge or a restore replaced them."""
    if not (live and project):
        return {project}
    aliases = live.store.query("SELECT alias FROM project_aliases WHERE project = ?", [project])
    candidates = backup.store.query(
        "SELECT project FROM project_aliases WHERE alias IN (SELECT value FROM json_each(?))",
        [json.dumps([alias for (alias,) in aliases])],
    )
    exists = "SELECT 1 FROM projects WHERE id = ?"
    return {
        project,
        *(other for (other,) in candidates if not live.store.fetch_scalar(exists, [other])),
    }


def _apply_later_edits(backup: MemoryService, live: MemoryService, erasure: Erasure) -> None:
    """Copy the content from `live` to each memory whose quotation a later edit removed."""
    texts = QuoteMatcher(revision.text for revision in erasure.revisions)

    def is_quoting(text: str, title: str | None) -> bool:
        return texts.matches(text) or texts.matches(title)

    rows = backup.store.query("SELECT id, text, title FROM memories WHERE status != 'forgotten'")
    quoting_ids = {row[0] for row in rows if is_quoting(*row[1:])} - erasure.fingerprints.keys()
    with backup.decision() as writer:
        for current in _find_surviving(live, quoting_ids).values():
            earlier = list_revisions(live, [current.id])
            # The live brain keeps the history of another project's memory, so the backup does too.
            if not any(is_quoting(revision.text, revision.title) for revision in earlier):
                content = {name: getattr(current, name) for name in BLANK_CONTENT}
                if not can_block(current.triggers):
                    content["enforcement"] = "inform"
                writer.write("edited", backup.get(current.id), **content)
