"""Removes every copy of a memory's content from one database, including its free pages."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ultron.kernel.erasure.extent import find_extent, list_revisions
from ultron.kernel.memory import BLANK_CONTENT, Memory
from ultron.kernel.quotes import QuoteMatcher
from ultron.kernel.service import MemoryService
from ultron.kernel.store import Store
from ultron.kernel.tables import ErasedContent, TableOwner, clear_matching_values
from ultron.kernel.terms import extract_terms
from ultron.kernel.triggers import can_block, filter_triggers

_CHECKPOINT_POLL_SECONDS = 0.1
_NO_DELIVERY_FIELDS = ("[{},[]]", "[null,null]")  # the latter before format 3
_SELECT_CONTENTS = (
    "SELECT memory_id, seq, project, json_extract(body, '$.text'), json_extract(body, '$.title'),"
    " json_extract(body, '$.evidence'), json_extract(body, '$.triggers', '$.example_queries')"
    " FROM wordings JOIN events USING (seq) JOIN memories ON id = memory_id"
)


@dataclass(frozen=True, slots=True)
class Erasure:
    """The data that a store needs to erase some memories after brain.db has deleted their text."""

    fingerprints: dict[str, list[str]]
    """The keyed hashes of each erased memory's texts, by memory id."""
    revisions: list[Memory]
    """Every revision of those memories, oldest first."""

    def get_projects(self) -> dict[str, str | None]:
        """The last project of each memory, by memory id."""
        return {revision.id: revision.project for revision in self.revisions}


def prepare_erasure(memories: MemoryService, ids: Iterable[str]) -> Erasure:
    """Collect the extent of `ids` without changing anything."""
    erased_ids = [memory.id for _, memory in find_extent(memories, ids).list_memories()]
    return Erasure(
        {memory_id: memories.duplicates.list_fingerprints(memory_id) for memory_id in erased_ids},
        list_revisions(memories, erased_ids),
    )


def erase_from_database(
    memories: MemoryService, erasure: Erasure, owners: Sequence[TableOwner]
) -> dict[str, str | None]:
    """Erase the memories and their quotations. Idempotent.

    Returns a description of each copy that it leaves, mapped to its memory id if it has one.
    """
    with memories.decision() as writer:
        stored = memories.many(erasure.fingerprints)
        revisions = [*list_revisions(memories, stored), *erasure.revisions]
        for memory in stored.values():
            writer.db.execute(
                "DELETE FROM wordings WHERE seq IN (SELECT seq FROM events WHERE memory_id = ?)",
                [memory.id],
            )
            if memory.status != "forgotten":
                writer.write(
                    "forgotten", memory, status="forgotten", pinned=False, enforcement="inform"
                )
        memories.entomb(erasure.fingerprints)
    projects = set(erasure.get_projects().values()) | {memory.project for memory in stored.values()}
    copies = _erase_from_other_memories(memories, revisions, projects)
    rows = _erase_from_tables(memories.store, list(erasure.fingerprints), revisions, owners)
    return {**copies, **dict.fromkeys(rows)}


def compact_database(store: Store) -> None:
    """Rewrite the file, since deleted bytes remain in FTS segments and in unused page space."""
    with store.connection() as db:
        db.execute("INSERT INTO memory_terms (memory_terms) VALUES ('optimize')")
        db.execute("VACUUM")
    truncate_wal(store, timeout=0)


def truncate_wal(store: Store, *, timeout: float) -> bool:
    """Empty the write-ahead log. Returns False if a reader still needs it after `timeout` s."""
    deadline = time.monotonic() + timeout
    with store.connection() as db:
        # A checkpoint holds the write lock while it waits for readers, so poll instead.
        [busy_timeout] = db.execute("PRAGMA busy_timeout").fetchone()
        db.execute("PRAGMA busy_timeout = 0")
        try:
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(_CHECKPOINT_POLL_SECONDS)
        finally:
            db.execute(f"PRAGMA busy_timeout = {busy_timeout}")
    return True


def find_unique_terms(store: Store, revisions: Iterable[Memory]) -> set[str]:
    """The search terms of the erased `revisions` that no memory in `store` has."""
    contents = {
        " ".join([revision.title or "", revision.text, *revision.tags]) for revision in revisions
    }
    probe = "SELECT 1 FROM memory_terms WHERE memory_terms MATCH ? LIMIT 1"
    used = {term for content in contents for term in extract_terms(content)}
    return {term for term in used if not store.fetch_scalar(probe, [f'"{term}"'])}


def _erase_from_other_memories(
    memories: MemoryService, revisions: list[Memory], projects: set[str | None]
) -> dict[str, str]:
    """One message can be the evidence of two memories, and an old revision can be a copy."""
    texts, quotes = (
        QuoteMatcher(revision.text for revision in revisions),
        QuoteMatcher.from_revisions(revisions),
    )

    def has_delivery_quote(encoded: str) -> bool:
        if encoded in _NO_DELIVERY_FIELDS:
            return False
        triggers, queries = json.loads(encoded)
        has_trigger_quote = filter_triggers(triggers, texts.matches) != triggers
        return has_trigger_quote or any(map(quotes.matches, queries))

    remaining: dict[str, str] = {}
    quoting_ids, foreign_ids = set(), set()
    with memories.store.snapshot() as db:  # the scan is slow, so it takes no write lock
        for memory_id, _, project, text, title, evidence, delivery in db.execute(_SELECT_CONTENTS):
            if texts.matches(text) or texts.matches(title):
                quoting_ids.add(memory_id)
                if project not in projects and None not in (project, *projects):
                    foreign_ids.add(memory_id)
            elif quotes.matches(evidence) or has_delivery_quote(delivery):
                quoting_ids.add(memory_id)
    with memories.decision() as writer:
        for memory in memories.many(quoting_ids).values():
            is_copy = texts.matches(memory.text) or texts.matches(memory.title)
            if is_copy:
                remaining[memory.id] = "which says the same"
            if memory.id in foreign_ids:
                remaining.setdefault(memory.id, "which said the same in another project")
                continue
            rows = writer.db.execute(f"{_SELECT_CONTENTS} WHERE memory_id = ?", [memory.id])
            stale = [
                (seq,)
                for _, seq, _, text, title, evidence, delivery in rows
                if quotes.matches(evidence)
                or has_delivery_quote(delivery)
                or (not is_copy and (texts.matches(text) or texts.matches(title)))
            ]
            if stale:
                writer.db.executemany("DELETE FROM wordings WHERE seq = ?", stale)
                content = {name: getattr(memory, name) for name in BLANK_CONTENT}
                if memory.evidence:
                    content["evidence"] = quotes.erase_quotes(memory.evidence)
                content |= _erase_delivery_quotes(memory, texts, quotes)
                writer.write("scrubbed", memory, updated_at=memory.updated_at, **content)
    return {f"memory {memory_id}, {reason}": memory_id for memory_id, reason in remaining.items()}


def _erase_delivery_quotes(
    memory: Memory, texts: QuoteMatcher, quotes: QuoteMatcher
) -> dict[str, Any]:
    """Drop the triggers that match `texts` and the example queries that match `quotes`."""
    triggers = filter_triggers(memory.triggers, texts.matches)
    return {
        "triggers": triggers,
        "enforcement": memory.enforcement if can_block(triggers) else "inform",
        "example_queries": tuple(
            query for query in memory.example_queries if not quotes.matches(query)
        ),
    }


def _erase_from_tables(
    store: Store, ids: list[str], revisions: list[Memory], owners: Sequence[TableOwner]
) -> list[str]:
    """Clear the erasable values that quote `revisions`, then run each owner's erasure."""
    quotes = QuoteMatcher.from_revisions(revisions)
    for table, column in store.query("SELECT DISTINCT * FROM erasable"):
        clear_matching_values(store, table, column, quotes.matches)
    erased = ErasedContent(ids, find_unique_terms(store, revisions))
    return [copy for owner in owners for copy in owner.erase(store, erased)]
