"""Reads and writes the rows of sources, their files, and the links from statements to memories."""

import json
import os
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any, Literal

from ultron.kernel.store import Store

Problem = Literal["malformed", "unreadable", "conflicted", "empty", "missing", "stashed", "off"]


@dataclass(frozen=True, slots=True)
class Source:
    """A row of `document_sources`. `id` is 0 until it is stored."""

    id: int
    path: str
    root: str
    repository: str | None = None
    branch: str | None = None
    project: str | None = None
    trusted: bool = False
    removed: bool = False
    directories: str = "[]"
    signature: str = ""
    scanned_at: float = 0.0


@dataclass(frozen=True, slots=True)
class FileRecord:
    """A row of `document_files`."""

    path: str
    source_id: int
    signature: str = ""
    format: str | None = None
    includes: str = "[]"
    problem: Problem | None = None
    problem_signature: str = ""
    problem_at: float | None = None


@dataclass(frozen=True, slots=True)
class Link:
    """A row of `document_statements`."""

    path: str
    memory_id: str
    line: int
    text_hash: str
    key_hash: str | None
    fields_hash: str


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list_sources(self) -> list[Source]:
        rows = self._store.query("SELECT * FROM document_sources WHERE NOT removed ORDER BY id")
        return [Source(*row) for row in rows]

    def find_source(self, path: str) -> Source | None:
        """Return the source at `path`, even if it is removed."""
        rows = self._store.query("SELECT * FROM document_sources WHERE path = ?", [path])
        return Source(*rows[0]) if rows else None

    def insert_source(self, source: Source) -> int:
        self._store.query(
            "INSERT OR IGNORE INTO document_sources (path, root) VALUES (?, ?)",
            [source.path, source.root],
        )
        sql = "SELECT id FROM document_sources WHERE path = ?"
        return int(self._store.fetch_scalar(sql, [source.path]))

    def update_source(self, source_id: int, **values: Any) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        sql = f"UPDATE document_sources SET {assignments} WHERE id = :id"
        self._store.query(sql, values | {"id": source_id})

    def find_primary_root(self, source: Source) -> str:
        """Return the worktree that is followed for the repository of `source`."""
        rows = self._store.query(
            "SELECT root FROM document_sources WHERE repository = ? AND NOT removed ORDER BY id",
            [source.repository],
        )
        roots = [*(root for (root,) in rows), source.root]
        main_root = os.path.dirname(source.repository or "")
        primary = min(
            roots, key=lambda root: (os.path.realpath(root) != main_root, not os.path.isdir(root))
        )
        is_same = os.path.realpath(primary) == os.path.realpath(source.root)
        return source.root if is_same else str(primary)

    def get_files(self, source_id: int) -> dict[str, FileRecord]:
        rows = self._store.query("SELECT * FROM document_files WHERE source_id = ?", [source_id])
        return {row["path"]: FileRecord(*row) for row in rows}

    def find_file(self, path: str) -> FileRecord | None:
        rows = self._store.query("SELECT * FROM document_files WHERE path = ?", [path])
        return FileRecord(*rows[0]) if rows else None

    def find_owner(self, path: str) -> Source | None:
        """Return the source that follows the file `path`."""
        rows = self._store.query(
            "SELECT sources.* FROM document_sources AS sources"
            " JOIN document_files AS files ON id = source_id WHERE files.path = ?",
            [path],
        )
        return Source(*rows[0]) if rows else None

    def save_file(self, record: FileRecord) -> None:
        sql = "INSERT OR REPLACE INTO document_files VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._store.query(sql, astuple(record))

    def delete_files(self, paths: Iterable[str]) -> None:
        encoded = json.dumps(list(paths))
        for table in ("document_files", "document_statements"):
            sql = f"DELETE FROM {table} WHERE path IN (SELECT value FROM json_each(?))"
            self._store.query(sql, [encoded])

    def list_file_links(self, path: str) -> list[Link]:
        sql = "SELECT * FROM document_statements WHERE path = ? ORDER BY line"
        return [Link(*row) for row in self._store.query(sql, [path])]

    def list_memory_links(self, memory_id: str) -> list[Link]:
        sql = "SELECT * FROM document_statements WHERE memory_id = ? ORDER BY path, line"
        return [Link(*row) for row in self._store.query(sql, [memory_id])]

    def replace_links(self, path: str, links: Iterable[Link]) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM document_statements WHERE path = ?", [path])
            db.executemany(
                "INSERT OR IGNORE INTO document_statements VALUES (?, ?, ?, ?, ?, ?)",
                map(astuple, links),
            )

    def redirect_merged_links(self) -> None:
        """A project merge keeps one of two identical memories; link the statements to that one."""
        self._store.query(
            "UPDATE document_statements SET memory_id = kept.id FROM memories AS merged"
            " JOIN memories AS kept ON kept.id = merged.superseded_by AND kept.text = merged.text"
            " WHERE merged.id = memory_id AND merged.status = 'superseded' AND kept.text != ''"
        )

    def count_memories(self, source_id: int) -> dict[str, int]:
        """Count the memories of a source by status."""
        rows = self._store.query(
            "SELECT status, count(DISTINCT id) FROM document_files JOIN document_statements"
            " USING (path) JOIN memories ON id = memory_id WHERE source_id = ? GROUP BY status",
            [source_id],
        )
        return {row[0]: row[1] for row in rows}
