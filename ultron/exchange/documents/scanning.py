"""Finds and reads the files of a source that changed. It writes nothing."""

import json
import os
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ultron.base.errors import InvalidInput, UltronError
from ultron.base.files import get_file_signature, read_text
from ultron.base.times import HOUR
from ultron.exchange.documents.git_state import find_stashed_files
from ultron.exchange.documents.locations import SUFFIXES
from ultron.exchange.documents.model import Document
from ultron.exchange.documents.reading import find_documents, read_document
from ultron.exchange.documents.registry import FileRecord, Problem, Registry, Source
from ultron.exchange.documents.source_text import MAX_FILE_BYTES, MergeConflict
from ultron.exchange.markdown_import import infer_project
from ultron.kernel.context import Context

GRACE_SECONDS = 60.0
"""How long a file must stay missing or empty before its statements count as deleted."""
_MAX_WATCHED_DIRECTORIES = 10_000
_RESCAN_SECONDS = HOUR
"""The interval of a full scan, which finds new files outside the watched directories."""
_UNWATCHED_NAMES = frozenset(
    (".git", "node_modules", "vendor", "venv", ".venv", "site-packages", "__pycache__", "target")
)


@dataclass(frozen=True, slots=True)
class Reading:
    record: FileRecord
    document: Document
    values: list[dict[str, Any]]
    """The admitted fields of each statement."""
    project: str | None
    """An id, a name or a directory; None is global."""


@dataclass(slots=True)
class Scan:
    source: Source
    """With the directories and the time of this scan."""
    readings: list[Reading] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    skipped: list[FileRecord] = field(default_factory=list)
    messages: dict[str, str] = field(default_factory=dict)
    """Why each file of `skipped` was skipped."""


def format_signature(path: str) -> str:
    return " ".join(map(str, get_file_signature(path) or ()))


def is_available(source: Source) -> bool:
    """An unmounted file system leaves a missing or an empty directory."""
    try:
        if source.repository:
            return os.path.exists(os.path.join(source.root, ".git"))
        return bool(os.listdir(source.root))
    except OSError:
        return False


def has_changes(source: Source, records: Mapping[str, FileRecord]) -> bool:
    """Compare the signatures of the directories and files, without opening any."""
    return any(
        format_signature(path) != (record.problem_signature if record.problem else record.signature)
        for path, record in records.items()
    ) or _has_changed_directory(source)


def needs_scan(source: Source, records: Mapping[str, FileRecord]) -> bool:
    return (
        _is_listing_outdated(source)
        or any(map(_is_transient, records.values()))
        or has_changes(source, records)
    )


def _is_listing_outdated(source: Source) -> bool:
    return time.time() - source.scanned_at > _RESCAN_SECONDS


def _has_changed_directory(source: Source) -> bool:
    return _hash_directories(json.loads(source.directories)) != source.signature


def _is_transient(record: FileRecord) -> bool:
    """Return whether the problem of `record` can end without a change to its file."""
    is_waiting = record.problem in ("missing", "empty") and bool(record.signature)
    return is_waiting or record.problem in ("stashed", "off")


class Scanner:
    def __init__(self, context: Context, source: Source, *, is_import: bool) -> None:
        """With `is_import`, every file is read, whatever its signature and the off switches."""
        self._context, self._source, self._is_import = context, source, is_import
        self._registry = Registry(context.store)
        self._records = self._registry.get_files(source.id)
        self._now = time.time()
        self._result = Scan(source)

    def scan(self) -> Scan:
        source = self._source
        if not (self._is_import or _is_listing_outdated(source) or _has_changed_directory(source)):
            result = self._scan_files(list(self._records))
            if not result.deleted and all(map(self._has_same_includes, result.readings)):
                return result
            self._result = Scan(self._source)
        return self._scan_files(self._list_files())

    def _has_same_includes(self, reading: Reading) -> bool:
        previous = self._records.get(reading.record.path)
        return previous is not None and previous.includes == reading.record.includes

    def _scan_files(self, paths: list[str]) -> Scan:
        stashed = self._find_stashed_files()
        pending, visited = deque(paths), set()
        # A file that vanished keeps its includes until its deletion is certain.
        pending += (path for path in self._records if not os.path.exists(path))
        while pending:
            if (path := pending.popleft()) not in visited:
                visited.add(path)
                pending += self._visit_file(path, is_stashed=path in stashed)
        for path in self._records.keys() - visited:
            if path in stashed:
                self._skip_file(self._records[path], "stashed", "its changes are stashed")
            else:
                self._result.deleted.append(path)
        if self._is_import:
            self._result.deleted += self._list_deleted_origins()
        for record in self._list_dependents():
            self._read_file(record, format_signature(record.path))
        return self._result

    def _list_deleted_origins(self) -> list[str]:
        """List the files that were imported, and then deleted, before this source existed."""
        if self._records or not self._result.readings:
            return []
        rows = self._context.store.query(
            "SELECT DISTINCT origin FROM memories WHERE source = 'import' AND instr(origin, ?) = 1"
            " AND status IN ('active', 'proposed')"
            " AND origin NOT IN (SELECT path FROM document_files)",
            [self._source.path + os.sep],
        )
        return [path for (path,) in rows if path.endswith(SUFFIXES) and not os.path.lexists(path)]

    def _list_dependents(self) -> list[FileRecord]:
        """List the unchanged files whose statements depend on a file that changed.

        A decision record can supersede another, and an included file has its includer's scope.
        """
        result = self._result
        changed = {*result.deleted, *(reading.record.path for reading in result.readings)}
        revisions = [reading.record for reading in result.readings]
        revisions += (self._records[path] for path in changed & self._records.keys())
        has_decision = any(record.format == "decision" for record in revisions)
        included = {path for record in revisions for path in json.loads(record.includes)}
        return [
            record
            for path, record in self._records.items()
            if path not in changed and path not in result.messages
            if path in included or (has_decision and record.format == "decision")
        ]

    def _list_files(self) -> list[str]:
        source, path = self._source, Path(self._source.path)
        directories = _walk_directories(source)
        signature = _hash_directories(directories)  # before listing, so that no change is missed
        self._result.source = replace(
            source, directories=json.dumps(directories), signature=signature, scanned_at=self._now
        )
        if not path.is_dir():
            return [source.path] if self._is_import or path.exists() else []
        return list(map(str, find_documents(self._context, path)))

    def _find_stashed_files(self) -> set[str]:
        if self._is_import:
            return set()
        modified_at = {
            path: int(record.signature.split()[0]) / 1e9
            for path, record in self._records.items()
            if record.signature not in ("", format_signature(path))
        }
        return find_stashed_files(self._source, modified_at)

    def _visit_file(self, path: str, *, is_stashed: bool) -> list[str]:
        """Read `path` if it changed, and return the files that it includes."""
        record = self._records.get(path) or self._claim_file(path)
        if record is None:
            return []
        signature, is_new = format_signature(path), path not in self._records
        if is_stashed:
            self._skip_file(record, "stashed", "its changes are stashed")
        elif not signature:
            if is_new and path != self._source.path:
                return []
            if self._handle_missing_file(record):
                return []
        elif self._is_import or is_new or record.problem or signature != record.signature:
            record = self._read_file(record, signature)
        includes: list[str] = json.loads(record.includes)
        return includes

    def _claim_file(self, path: str) -> FileRecord | None:
        """Return the record for a file that is new to this source. The innermost source owns it."""
        record, owner = self._registry.find_file(path), self._registry.find_owner(path)
        if record is None or owner is None:
            return FileRecord(path, self._source.id)
        if Path(owner.path) in Path(self._source.path).parents:
            return replace(record, source_id=self._source.id)
        return record if self._is_import else None

    def _handle_missing_file(self, record: FileRecord) -> bool:
        """Return whether the file counts as deleted."""
        try:
            os.stat(record.path)
        except (FileNotFoundError, NotADirectoryError):
            is_certain = self._is_import and record.path != self._source.path
            if is_certain or self._has_grace_expired(record, "missing"):
                self._result.deleted.append(record.path)
                return True
        except OSError as error:
            self._skip_file(record, "unreadable", f"it cannot be read: {error.strerror}")
            return False
        self._skip_file(record, "missing", "it does not exist")
        return False

    def _read_file(self, record: FileRecord, signature: str) -> FileRecord:
        """Add a reading or a skip to the result, and return the file's current record."""
        context, path = self._context, Path(record.path)
        owner = self._source
        if record.source_id != owner.id:
            owner = self._registry.find_owner(record.path) or owner
        project = self._source.project or owner.project or infer_project(context, path)
        if not self._is_import and not is_capture_on(context, project, path.parent):
            return self._skip_file(record, "off", "capture is off")
        problem: Problem = "unreadable"
        try:
            text = read_text(path, limit=MAX_FILE_BYTES)
            is_emptied = not text.strip() and self._registry.list_file_links(record.path)
            if is_emptied and not self._has_grace_expired(record, "empty"):
                return self._skip_file(record, "empty", "it is empty", signature)
            problem = "malformed"
            document = read_document(context, path, Path(self._source.root))
            values = admit_statements(context, document)
        except MergeConflict as error:
            return self._skip_file(record, "conflicted", str(error), signature)
        except (UltronError, OSError) as error:
            return self._skip_file(record, problem, str(error), signature)
        includes = json.dumps([str(included) for included in document.includes])
        record = FileRecord(record.path, record.source_id, signature, document.format, includes)
        self._result.readings.append(Reading(record, document, values, project))
        return record

    def _has_grace_expired(self, record: FileRecord, problem: Problem) -> bool:
        return record.problem == problem and self._now - (record.problem_at or 0) >= GRACE_SECONDS

    def _skip_file(
        self, record: FileRecord, problem: Problem, message: str, signature: str | None = None
    ) -> FileRecord:
        record = replace(
            record,
            problem=problem,
            problem_signature=signature or format_signature(record.path),
            problem_at=record.problem_at if record.problem == problem else self._now,
        )
        self._result.skipped.append(record)
        has_path = record.path in message
        self._result.messages[record.path] = message if has_path else f"{record.path}: {message}"
        return record


def admit_statements(context: Context, document: Document) -> list[dict[str, Any]]:
    """Validate the statements of `document`. Raises `InvalidInput`, naming the file and line."""
    values = []
    for statement in document.statements:
        draft = replace(
            statement.draft, id=None, status=None, source="import", origin=str(document.path)
        )
        try:
            values.append(context.memories.admit(draft))
        except InvalidInput as error:
            raise InvalidInput(f"{document.path}:{statement.line}: {error}") from error
    return values


def is_capture_on(context: Context, project: str | None, directory: Path) -> bool:
    if not context.switches.list_off():
        return True
    found = context.projects.find_by_directory(directory)
    project_ids = {found.id if found else None, project}
    return all(
        context.switches.is_on("capture", project=project_id, directory=directory)
        for project_id in project_ids
    )


def _hash_directories(directories: Iterable[str]) -> str:
    signatures = repr([get_file_signature(directory) for directory in directories])
    return blake2b(signatures.encode(), digest_size=16).hexdigest()


def _walk_directories(source: Source) -> list[str]:
    """List the directories to watch, breadth first. For a file, that is its own path."""
    directories: list[str] = []
    pending = deque([source.path])
    while pending and len(directories) < _MAX_WATCHED_DIRECTORIES:
        directory = pending.popleft()
        try:
            with os.scandir(directory) as iterator:
                entries = {entry.name: entry for entry in iterator}
        except OSError:
            entries = {}
        if source.repository and ".git" in entries and directory != source.path:
            continue
        directories.append(directory)
        pending += (
            entry.path
            for name, entry in entries.items()
            if name not in _UNWATCHED_NAMES and entry.is_dir(follow_symlinks=False)
        )
    return directories
