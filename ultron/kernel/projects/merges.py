"""Merge two projects, and undo a merge from its events and its snapshot."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from ultron.kernel.events import replay_events
from ultron.kernel.memory import LIVE, Memory
from ultron.kernel.projects.identity import create_key, hash_id_seed
from ultron.kernel.service import MemoryService
from ultron.kernel.store import Store
from ultron.kernel.writer import Writer


@dataclass(frozen=True, slots=True)
class Merge:
    batch: str
    source: str
    """The id of the project that the merge removed."""
    name: str
    merged_at: float

    def has_id_seed(self, alias: str) -> bool:
        """Return whether `alias` was the source's first, from which its id was derived."""
        return self.source.endswith(f"-{hash_id_seed(alias)}")


def merge_projects(memories: MemoryService, source_id: str, into_id: str) -> None:
    store = memories.store
    with memories.decision() as writer:
        for memory in memories.where("project = ?", [source_id]):
            move_memory(memories, writer, memory, into_id)
        # A grant was given for the source as it was, so neither a merge nor its undoing moves it.
        store.query("DELETE FROM access_grants WHERE ? IN (project, readable_project)", [source_id])
        [project] = store.query("SELECT * FROM projects WHERE id = ?", [source_id])
        references = [
            _move_rows(store, *reference, source_id, into_id)
            for reference in _list_references(store)
        ]
        snapshot = json.dumps({"project": dict(project), "references": references})
        store.query("INSERT OR REPLACE INTO project_merges VALUES (?, ?)", [writer.batch, snapshot])
        store.query("DELETE FROM projects WHERE id = ?", [source_id])
        writer.record_audit_event("projects merged", project=source_id, into=into_id)


def move_memory(memories: MemoryService, writer: Writer, memory: Memory, into_id: str) -> None:
    """Move `memory` to the project `into_id`, superseded if that has an active duplicate."""
    duplicates = memories.duplicates.find_live(memory.text, into_id)
    active_duplicate = next(
        (duplicate for duplicate in duplicates if duplicate.status == "active"), None
    )
    if active_duplicate and memory.status in LIVE:
        memories.copy_delivery_fields(active_duplicate.id, memory.id)
        memories.copy_flags(active_duplicate.id, memory.id)
        memory = writer.write(
            "merged", memory, status="superseded", superseded_by=active_duplicate.id
        )
    writer.write("moved", memory, project=into_id, updated_at=memory.updated_at)


def list_merges(memories: MemoryService, project_id: str) -> list[Merge]:
    """Return the merges into `project_id`, or into a project merged into it, latest first."""
    events = memories.events(
        "memory_id IS NULL AND type IN ('projects merged', 'project split', 'project renamed')"
    )
    names = {e.changes["project"]: e.changes["new"] for e in events if e.type == "project renamed"}
    undone = {(event.changes.get("merge"), event.changes.get("into")) for event in events}
    holder_ids, merges = {project_id}, []
    for event in reversed(events):
        source_id = event.changes["project"]
        is_effective = event.type == "projects merged" and (event.batch, source_id) not in undone
        if is_effective and event.changes["into"] in holder_ids:
            holder_ids.add(source_id)
            name = names.get(source_id) or source_id.rpartition("-")[0] or source_id
            merges.append(Merge(event.batch, source_id, name, event.at))
    return merges


def list_moved_ids(store: Store, merge: Merge) -> list[str]:
    rows = store.query(
        "SELECT memory_id FROM events WHERE batch = ? AND type = 'moved' ORDER BY seq",
        [merge.batch],
    )
    return [memory_id for (memory_id,) in rows]


def list_source_aliases(store: Store, merge: Merge, holder_id: str) -> list[str]:
    """Return the aliases of `holder_id` that the source had; without a snapshot, only its first."""
    rows = store.query("SELECT alias FROM project_aliases WHERE project = ?", [holder_id])
    if snapshot := read_snapshot(store, merge.batch):
        [moved] = (
            reference
            for reference in snapshot["references"]
            if reference["table"] == "project_aliases"
        )
        return [alias for (alias,) in rows if [alias] in moved["keys"]]
    return [
        alias
        for (alias,) in rows
        if merge.has_id_seed(alias.removeprefix("foreign:").replace("checkout:", "folder:", 1))
    ]


def undo_merge(
    memories: MemoryService, merge: Merge, holder_id: str, name: str, memory_ids: Collection[str]
) -> bool:
    """Restore the source as `name`, with `memory_ids`. Return whether there was a snapshot."""
    store = memories.store
    snapshot = read_snapshot(store, merge.batch)
    with memories.decision() as writer:
        project = {"id": merge.source, "created_at": merge.merged_at}
        _insert_row(
            store, "projects", (snapshot["project"] if snapshot else project) | {"name": name}
        )
        if snapshot:
            _restore_rows(store, snapshot, holder_id)
            store.query("DELETE FROM project_merges WHERE batch = ?", [merge.batch])
        else:
            _restore_inferred_rows(store, merge, holder_id)
        # What was switched off since the merge was switched off for both parts.
        store.query(
            "INSERT INTO switches SELECT feature, scope, ?, off_at, on_at FROM switches"
            " WHERE scope = 'project' AND target = ? AND off_at > ?",
            [merge.source, holder_id, merge.merged_at],
        )
        reverted = list(_list_reverted_fields(memories, merge.batch))
        # A memory keeps the flags that it inherited from a duplicate that stays.
        successor_ids = {
            reverted_memory.superseded_by
            for reverted_memory, _ in reverted
            if reverted_memory.id not in memory_ids
        }
        for memory, values in reverted:
            if "project" in values and memory.id in memory_ids:
                writer.write("moved", memory, **{"updated_at": memory.updated_at} | values)
            elif values and "project" not in values and memory.id not in successor_ids:
                writer.write("undone", memory, **values)
    return snapshot is not None


def read_snapshot(store: Store, batch: str) -> dict[str, Any] | None:
    """Return what the merge of `batch` recorded; None for a merge in format 1."""
    snapshot = store.fetch_scalar("SELECT snapshot FROM project_merges WHERE batch = ?", [batch])
    return json.loads(snapshot) if snapshot else None


def _restore_inferred_rows(store: Store, merge: Merge, holder_id: str) -> None:
    for alias in (create_key(store), *list_source_aliases(store, merge, holder_id)):
        store.query("INSERT OR REPLACE INTO project_aliases VALUES (?, ?)", [alias, merge.source])
    # A switch and its event are written in one transaction, at nearly the same time.
    store.query(
        "UPDATE switches SET target = ?1 WHERE scope = 'project' AND target = ?2 AND EXISTS ("
        " SELECT 1 FROM events WHERE memory_id IS NULL AND type = 'switched'"
        " AND json_extract(changes, '$.target') = ?1 AND abs(at - off_at) < 1"
        " AND json_extract(changes, '$.feature') = feature)",
        [merge.source, holder_id],
    )


def _restore_rows(store: Store, snapshot: dict[str, Any], holder_id: str) -> None:
    """Move the rows of a merge from the project `holder_id` back to its source."""
    source_id = snapshot["project"]["id"]
    with store.transaction() as db:
        for reference in snapshot["references"]:
            table, column = reference["table"], reference["column"]
            condition = "".join(f' AND "{name}" IS ?' for name in reference["key_columns"])
            db.executemany(
                f'UPDATE OR IGNORE "{table}" SET "{column}" = ? WHERE "{column}" = ?{condition}',
                ([source_id, holder_id, *key] for key in reference["keys"]),
            )
            for row in reference["deleted"]:
                _insert_row(store, table, row)


def _list_reverted_fields(
    memories: MemoryService, batch: str
) -> Iterator[tuple[Memory, dict[str, Any]]]:
    """Yield each memory of `batch` with the earlier values of its fields unchanged since."""
    last_seqs = {
        event.memory_id: event.seq
        for event in memories.events("batch = ? AND memory_id IS NOT NULL", [batch])
    }
    for memory in memories.many(filter(None, last_seqs)).values():
        events = memories.events("memory_id = ? AND seq <= ?", [memory.id, last_seqs[memory.id]])
        after = replay_events(events)[memory.id]
        before = replay_events(event for event in events if event.batch != batch).get(
            memory.id, after
        )
        values = {
            name: value
            for name, value in after.find_differences(before.as_dict()).items()
            if name == "project" or getattr(memory, name) == getattr(after, name)
        }
        yield memory, values


def _insert_row(store: Store, table: str, row: dict[str, Any]) -> None:
    columns = ", ".join(f'"{name}"' for name in row)
    sql = f'INSERT OR IGNORE INTO "{table}" ({columns}) VALUES ({", ".join("?" * len(row))})'
    store.query(sql, list(row.values()))


def _list_references(store: Store) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each table and column that holds a project id, with the columns that key its rows."""
    for table, column in store.query(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
        " WHERE t.type = 'table' AND c.name = 'project' AND t.name != 'memories'"
    ):
        columns = store.query("SELECT name, pk FROM pragma_table_info(?)", [table])
        primary_key = [name for name, position in columns if position]
        yield table, column, [name for name in primary_key or ["rowid"] if name != column]
    yield "switches", "target", ["feature", "scope", "off_at"]


def _move_rows(
    store: Store, table: str, column: str, key_columns: list[str], source_id: str, into_id: str
) -> dict[str, Any]:
    returned = ", ".join(f'"{name}"' for name in (column, *key_columns))
    moved = store.query(
        f'UPDATE OR IGNORE "{table}" SET "{column}" = ? WHERE "{column}" = ? RETURNING {returned}',
        [into_id, source_id],
    )
    conflicting = store.query(
        f'DELETE FROM "{table}" WHERE "{column}" = ? RETURNING *', [source_id]
    )
    return {
        "table": table,
        "column": column,
        "key_columns": key_columns,
        "keys": [row[1:] for row in moved],
        "deleted": [dict(row) for row in conflicting],
    }
