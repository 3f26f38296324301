"""The sources that ULTRON follows: `brain.sources`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ultron.base.constants import GLOBAL
from ultron.base.errors import InvalidInput, NotFound, UltronError
from ultron.base.validation import check_type
from ultron.exchange.documents import git_state, scanning
from ultron.exchange.documents.lifecycle import ACTOR
from ultron.exchange.documents.reading import read_document
from ultron.exchange.documents.reconciling import Options, Reconciler
from ultron.exchange.documents.registry import Problem, Registry, Source
from ultron.exchange.documents.scanning import Reading, Scan, Scanner
from ultron.exchange.importing import (
    ImportResult,
    open_scratch_copy,
    register_project,
    resolve_default_project,
)
from ultron.exchange.portable import ProjectName
from ultron.kernel.context import Context
from ultron.kernel.projects.repository import find_repository
from ultron.kernel.store import iter_write_batches

SourceRef = int | str | os.PathLike[str]
"""A source's id or path."""
State = Literal["current", "changed", "paused", "off", "unavailable"]


@dataclass(frozen=True, slots=True)
class SourceStatus:
    id: int
    path: str
    project: str | None
    trusted: bool
    branch: str | None
    state: State
    detail: str | None
    """Why it is not being followed now."""
    checked_at: float
    """When its directories were last listed."""
    file_count: int
    active_count: int
    pending_count: int
    skipped: dict[str, Problem]


@dataclass(frozen=True, slots=True)
class FileStatus:
    path: str
    format: str | None
    problem: Problem | None
    memory_ids: list[str]


class Sources:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._registry = Registry(context.store)

    def list_all(self) -> list[SourceStatus]:
        return [self._build_status(source) for source in self._registry.list_sources()]

    def list_files(self, source: SourceRef) -> list[FileStatus]:
        files = []
        for path, record in sorted(self._registry.get_files(self._require(source).id).items()):
            ids = dict.fromkeys(link.memory_id for link in self._registry.list_file_links(path))
            files.append(FileStatus(path, record.format, record.problem, list(ids)))
        return files

    def add(
        self,
        path: str | os.PathLike[str],
        *,
        approve: bool = False,
        project: str | None = None,
        dry_run: bool = False,
    ) -> ImportResult:
        """Follow `path`, and read it now whatever is checked out. `approve` applies only once."""
        check_type("path", path, str | os.PathLike, "a path")
        source = self._build_source(path)
        project = resolve_default_project(self._context, project)
        options = Options(approve, move=project not in (None, source.project))
        branch = git_state.select_branch(source, is_import=True)
        source = replace(source, project=project or source.project, branch=branch)
        if source.id and not scanning.is_available(source):
            raise InvalidInput(f"{source.root} is missing or empty, so nothing was changed")
        scan = Scanner(self._context, source, is_import=True).scan()
        if source.path in scan.messages:
            raise InvalidInput(scan.messages[source.path])
        if not (scan.readings or self._registry.get_files(source.id)):
            message = "\n".join(scan.messages.values())
            raise InvalidInput(message or f"{source.path} holds no Markdown to import")
        result = ImportResult(dry_run=dry_run)
        if dry_run:
            with open_scratch_copy(self._context) as scratch:
                self._apply_scan(scratch, scan, options, result, is_import=True)
        else:
            result.source = self._apply_scan(self._context, scan, options, result, is_import=True)
        return result

    def register_directory(self, directory: str | os.PathLike[str]) -> ImportResult:
        """Follow `directory` as an untrusted source, unless the user removed it, and check it."""
        source = self._build_source(directory)
        if source.repository and (main_root := Path(source.repository).parent).is_dir():
            main_path = main_root / os.path.relpath(source.path, source.root)
            if main_path.is_dir() and (main_root / ".git").is_dir():
                source = self._build_source(main_path)
        if source.removed:
            return ImportResult()
        if not source.id:
            if not os.path.isdir(source.path) or self._find_obstacle(source):
                return ImportResult()
            with self._context.store.transaction():
                source = replace(source, id=self._registry.insert_source(source))
                branch = git_state.select_branch(source)
                self._registry.update_source(source.id, repository=source.repository, branch=branch)
        return replace(self.check(source.id), source=source.id)

    def check(self, source: SourceRef | None = None) -> ImportResult:
        """Apply the changes of `source`, or of all sources, except those that are paused."""
        result = ImportResult()
        for item in self._registry.list_sources() if source is None else [self._require(source)]:
            try:
                self._check_source(item, result)
            except (InvalidInput, OSError) as error:  # the other sources are still checked
                result.skipped[item.path] = f"{item.path}: {error}"
        return result

    def trust(self, source: SourceRef) -> None:
        """Activate future statements of `source` without review, except blocks."""
        self._set_trust(source, True)

    def untrust(self, source: SourceRef) -> None:
        self._set_trust(source, False)

    def remove(self, source: SourceRef, *, retire: bool = False) -> ImportResult:
        """Stop following `source`. With `retire`, also retire the memories that only it states."""
        found, result = self._require(source), ImportResult()
        memories = self._context.memories.acting_as(ACTOR)
        with memories.decision() as writer:
            paths = list(self._registry.get_files(found.id))
            if retire:
                self._registry.redirect_merged_links()
                read_values = cache(self._read_values)
                reconciler = Reconciler(memories, writer, found, Options(), result, read_values)
                reconciler.reconcile([], paths)
            self._registry.delete_files(paths)
            self._registry.update_source(
                found.id, removed=True, trusted=False, branch=None, project=None, directories="[]"
            )
        return result

    def _set_trust(self, source: SourceRef, is_trusted: bool) -> None:
        source_id = self._require(source).id
        with self._context.memories.decision() as writer:
            self._registry.update_source(source_id, trusted=is_trusted)
            writer.record_audit_event("trusted" if is_trusted else "untrusted", document=source_id)

    def _require(self, reference: SourceRef) -> Source:
        check_type("source", reference, int | str | os.PathLike, "a source's id or path")
        for source in self._registry.list_sources():
            if str(source.id) == str(reference):
                return source
        found = None if isinstance(reference, int) else self._build_source(reference)
        if found is None or not found.id or found.removed:
            raise NotFound(f"There is no source {str(reference)!r}; `ultron sources` lists them")
        return found

    def _build_source(self, location: str | os.PathLike[str]) -> Source:
        """Return the stored or a new source for `location`, with its current repository."""
        path = Path(os.path.abspath(os.path.expanduser(location)))
        stored = self._registry.find_source(str(path))
        if stored is None and path.is_dir():  # it may be registered through a symlink
            sources = self._registry.list_sources()
            stored = next(
                (item for item in sources if Path(item.path).resolve() == path.resolve()), None
            )
            path = Path(stored.path) if stored else path
        if stored and not path.exists():
            return stored
        directory = path if path.is_dir() else path.parent
        source = stored or Source(0, str(path), str(directory))
        if repository := find_repository(directory.resolve()):
            parents = (directory, *directory.parents)
            checkout = repository.checkout
            root = next((parent for parent in parents if parent.resolve() == checkout), checkout)
            return replace(source, root=str(root), repository=str(repository.git_directory))
        return replace(source, root=str(directory), repository=None)

    def _find_obstacle(self, source: Source) -> tuple[State, str] | None:
        if not scanning.is_available(source):
            return "unavailable", f"{source.root} is missing or empty"
        directory = source.path if os.path.isdir(source.path) else os.path.dirname(source.path)
        if not scanning.is_capture_on(self._context, source.project, Path(directory)):
            return "off", "capture is off"
        if (primary_root := self._registry.find_primary_root(source)) != source.root:
            return "paused", f"it is a second worktree of {primary_root}"
        reason = git_state.find_pause_reason(source)
        return ("paused", reason) if reason else None

    def _build_status(self, source: Source) -> SourceStatus:
        records = self._registry.get_files(source.id)
        counts = self._registry.count_memories(source.id)
        state: State
        detail: str | None = None
        if obstacle := self._find_obstacle(source):
            state, detail = obstacle
        else:
            state = "changed" if scanning.has_changes(source, records) else "current"
        project = source.project
        if project is None and (found := self._context.projects.find_by_directory(source.root)):
            project = found.id
        return SourceStatus(
            source.id,
            source.path,
            None if project == GLOBAL else project,
            bool(source.trusted),
            source.branch,
            state,
            detail,
            source.scanned_at,
            len(records),
            counts.get("active", 0),
            counts.get("proposed", 0),
            {path: record.problem for path, record in records.items() if record.problem},
        )

    def _check_source(self, source: Source, result: ImportResult) -> None:
        if source.repository is None and os.path.exists(source.path):
            source = self._build_source(source.path)  # `git init` may have run since
        if git_state.is_removed_worktree(source):
            is_second = self._registry.find_primary_root(source) != source.root
            if is_second:
                result.retired += self.remove(source.id, retire=True).retired
                return
        if obstacle := self._find_obstacle(source):
            if obstacle[0] == "unavailable":
                result.skipped[source.path] = obstacle[1]
            return
        records = self._registry.get_files(source.id)
        source = replace(source, branch=git_state.select_branch(source))
        if not scanning.needs_scan(source, records):
            for path, record in records.items():
                if record.problem:
                    result.skipped[path] = f"{path}: it is {record.problem}"
            return
        scan = Scanner(self._context, source, is_import=False).scan()
        if self._find_obstacle(source) is None:  # a checkout may have started during the scan
            self._apply_scan(self._context, scan, Options(), result, is_import=False)

    def _apply_scan(
        self,
        target: Context,
        scan: Scan,
        options: Options,
        result: ImportResult,
        *,
        is_import: bool,
    ) -> int:
        """Store `scan` in `target`, and return the id of its source."""
        registry, source = Registry(target.store), scan.source
        memories = target.memories.acting_as(ACTOR)

        @cache
        def resolve_project(name: str | None) -> str | None:
            if name is None or name == GLOBAL:
                return None
            return register_project(target, ProjectName(name))

        def assign_source(reading: Reading) -> Reading:
            record = replace(reading.record, source_id=reading.record.source_id or source.id)
            project = resolve_project(reading.project) if reading.values else None
            return replace(reading, record=record, project=project)

        with target.store.transaction():
            source = replace(source, id=source.id or registry.insert_source(source))
            readings = list(map(assign_source, scan.readings))
            if readings or scan.deleted:
                registry.redirect_merged_links()
            if is_import:
                project = resolve_project(source.project) or source.project
                registry.update_source(source.id, removed=False, project=project)
            registry.update_source(
                source.id, root=source.root, repository=source.repository, branch=source.branch
            )
        missing = [record.path for record in scan.skipped if record.problem == "missing"]
        # A statement may have moved between known files, which one transaction must then cover.
        has_previous = bool(scan.deleted or missing) or any(
            registry.find_file(reading.record.path) for reading in readings
        )
        read_values = cache(self._read_values)
        for batch in [readings] if has_previous else _iter_batches(readings):
            if not (batch or scan.deleted):
                continue
            with memories.decision() as writer:
                if (stored := registry.find_source(source.path)) is None or stored.removed:
                    return source.id
                reconciler = Reconciler(memories, writer, stored, options, result, read_values)
                reconciler.reconcile(batch, scan.deleted, missing)
        with target.store.transaction():
            for record in scan.skipped:
                if record.problem != "missing" or registry.find_file(record.path):  # not renamed
                    registry.save_file(replace(record, source_id=record.source_id or source.id))
                    result.skipped[record.path] = scan.messages[record.path]
            registry.update_source(
                source.id,
                directories=source.directories,
                signature=source.signature,
                scanned_at=source.scanned_at,
            )
        return source.id

    def _read_values(self, path: str) -> list[dict[str, Any]]:
        if (owner := self._registry.find_owner(path)) is None:
            return []
        try:
            document = read_document(self._context, Path(path), Path(owner.root))
            return scanning.admit_statements(self._context, document)
        except (UltronError, OSError):
            return []


def _iter_batches(readings: list[Reading]) -> Iterator[list[Reading]]:
    """Yield whole files for one transaction each, so that other writers get the lock."""
    indexes = [index for index, item in enumerate(readings) for _ in range(len(item.values) or 1)]
    start = 0
    for batch in iter_write_batches(indexes):
        yield readings[start : batch[-1] + 1]
        start = batch[-1] + 1
