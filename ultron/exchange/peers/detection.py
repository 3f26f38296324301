"""Recognizes another memory tool's data by its content, and dispatches to that tool's reader."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.base.files import read_text
from ultron.base.records import Record
from ultron.exchange.documents.locations import iter_text_files
from ultron.exchange.documents.reading import find_documents
from ultron.exchange.documents.source_text import MAX_FILE_BYTES
from ultron.exchange.foreign_database import DATABASE_SUFFIXES, open_database_copy
from ultron.exchange.peers import basic_memory, claude_mem, mcp_memory, mem0, mempalace
from ultron.exchange.portable import TEXT_COLUMNS
from ultron.history.chat_logs.discovery import detect_log_client
from ultron.kernel.context import Context
from ultron.kernel.projects.repository import find_repository

_WRAPPED_FORMATS = (
    (claude_mem.matches_export, claude_mem.convert_export),
    (mcp_memory.matches_row, mcp_memory.convert_record),
    (mem0.matches_export, mem0.convert_export),
)
# Each reader, by a table and a column that identify its schema.
_DATABASE_READERS = {
    ("session_summaries", "learned"): claude_mem.read_database,
    ("history", "new_memory"): mem0.read_history,
    ("points", "point"): mem0.read_qdrant_points,
    ("embedding_metadata", "string_value"): mempalace.read_store,
    ("triples", "source_closet"): mempalace.read_knowledge_graph,
}
_COLUMNS = """
SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name)
AS columns WHERE tables.type = 'table' AND tables.rootpage
"""
# The databases in a tool's data directory. The first group with a match is read.
_DATABASE_PATTERNS = (
    ("claude-mem.db",),
    ("chroma.sqlite3", "palace/chroma.sqlite3", "knowledge_graph.sqlite3"),
    ("collection/*/storage.sqlite",),
    ("history.db",),
)


def convert_json_records(records: Iterable[Record], path: Path) -> Iterator[Record]:
    """Convert the records that have another tool's shape, and yield the others unchanged."""
    origin, is_json = os.path.abspath(path), path.suffix.lower() not in (".csv", ".tsv")
    for record in records:
        row, convert = record.fields, None
        if is_json and mem0.matches_memory(row):
            convert = mem0.convert_memory
        elif is_json and row.keys().isdisjoint(TEXT_COLUMNS):
            convert = next((reader for matches, reader in _WRAPPED_FORMATS if matches(row)), None)
        yield from convert(record, origin) if convert else [record]


def read_peer_records(
    context: Context, path: Path, default_project: str | None
) -> list[Record] | None:
    """Read another tool's database, notes or data directory. Returns None for any other `path`."""
    path = Path(os.path.abspath(path))
    if path.is_dir():
        return _read_directory(context, path, default_project)
    if path.suffix.lower() in DATABASE_SUFFIXES:
        return _read_database(context, path)
    if path.suffix.lower() == ".md" and path.is_file():
        if mempalace.is_exported_room(text := _read_if_text(path)):
            return list(mempalace.read_exported_room(path, text))
        if basic_memory.is_note(text):
            return _read_notes(context, path, [path], default_project)
    return None


def _read_database(context: Context, path: Path) -> list[Record] | None:
    with open_database_copy(path, context.home, "SQLite database") as db:
        columns = set(map(tuple, db.execute(_COLUMNS)))
        read = next((read for key, read in _DATABASE_READERS.items() if key in columns), None)
        return list(read(db, path)) if read else None


def _read_directory(
    context: Context, directory: Path, default_project: str | None
) -> list[Record] | None:
    if (directory / "memories.jsonl").is_file():
        return None
    # The databases in a repository belong to its application.
    is_repository = (directory / ".git").exists()
    for patterns in () if is_repository else _DATABASE_PATTERNS:
        files = [file for pattern in patterns for file in sorted(directory.glob(pattern))]
        results = [_read_database(context, file) for file in files]
        if any(result is not None for result in results):
            return [record for result in results for record in result or ()]
    if _read_if_text(directory / "index.md").startswith("# Palace Export"):
        rooms = sorted(directory.glob("*/*.md"))
        readers = (mempalace.read_exported_room(room, read_text(room)) for room in rooms)
        return [record for reader in readers for record in reader]
    if is_repository and find_documents(context, directory):  # a code repository
        return None
    paths = (directory / name for name in sorted(iter_text_files(directory)))
    files = [path for path in paths if not detect_log_client(path)]
    if 2 * sum(basic_memory.is_note(_read_if_text(file)) for file in files) <= len(files):
        return None
    return _read_notes(context, directory, files, default_project)


def _read_notes(
    context: Context, root: Path, files: list[Path], default_project: str | None
) -> list[Record]:
    """Notes belong to the repository that contains `root`, unless `root` is a repository itself."""
    is_inferred = not default_project and not (root / ".git").exists()
    repository = find_repository(root.parent.resolve()) if is_inferred else None
    project = str(repository.checkout) if repository else None
    return [record for file in files for record in basic_memory.read_note(context, file, project)]


def _read_if_text(path: Path) -> str:
    """Return "" for an unreadable file, whose error the importer that reads it will raise."""
    try:
        return read_text(path, limit=MAX_FILE_BYTES) if path.is_file() else ""
    except InvalidInput:
        return ""
