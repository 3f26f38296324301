"""Imports memories. Every row is validated before any is stored."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ultron.base import progress
from ultron.base.constants import GLOBAL
from ultron.base.errors import Conflict, InvalidInput
from ultron.base.home import Home
from ultron.base.records import Record, read_records
from ultron.base.scratch import create_scratch_directory
from ultron.base.times import parse_time
from ultron.exchange.control_center import PROJECT_SCOPES
from ultron.exchange.portable import (
    TEXT_COLUMNS,
    ProjectName,
    infer_day_orders,
    parse_fields,
    resolve_project_id,
)
from ultron.exchange.privacy_columns import is_marked_private, is_public_column
from ultron.kernel.context import Context
from ultron.kernel.ingest import ImportedEvent, IncomingMemory, ingest_memories
from ultron.kernel.memory import LIVE, UNASSIGNED, Draft, Memory
from ultron.kernel.store import iter_write_batches
from ultron.kernel.validation import validate_fields
from ultron.recall.engine import Engine


@dataclass(slots=True)
class ImportResult:
    read: int = 0
    added: int = 0
    candidates: int = 0
    """Added memories that are in the inbox."""
    unassigned: int = 0
    """Added memories whose project is unknown."""
    private: int = 0
    """Added memories that are private, and existing ones that the file made private."""
    approved: int = 0
    """Candidates of an earlier import that this one approved."""
    blocking: list[str] = field(default_factory=list)
    """The ids of the memories with enforcement `block` that this import activated."""
    pending_blocks: list[str] = field(default_factory=list)
    """The ids of added candidates with enforcement `block`."""
    duplicates: int = 0
    forgotten: int = 0
    """Rows skipped because they match a forgotten memory."""
    redacted: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    """The new id of each row whose id belongs to a different memory."""
    source: int | None = None
    """The id of the source that follows the imported documents."""
    superseded: int = 0
    """Memories whose statement was edited."""
    retired: int = 0
    """Memories whose statement was deleted."""
    restored: int = 0
    """Memories whose statement returned."""
    updated: int = 0
    """Memories whose scope, file or other fields changed."""
    skipped: dict[str, str] = field(default_factory=dict)
    """By path, a message that names each document that was not read, and why."""
    dry_run: bool = False
    degraded: str | None = None
    """Why the memories are searchable by keyword only, if the index could not be updated."""


def import_file(
    context: Context,
    path: Path,
    *,
    approve: bool = False,
    dry_run: bool = False,
    project: str | None = None,
    engine: Engine | None = None,
) -> ImportResult:
    """Import a JSON Lines, JSON or CSV file.

    A row without a status becomes a candidate, or active if `approve`. `project` (a name, id,
    absolute directory or `ultron.GLOBAL`) is the default for rows without one. With an `engine`,
    the call returns once the active rows are searchable.
    """
    return import_records(
        context, read_rows(path), approve=approve, dry_run=dry_run, project=project, engine=engine
    )


def read_rows(path: Path) -> Iterable[Record]:
    return read_records(path, key_columns=TEXT_COLUMNS, keep_empty=is_public_column)


def import_records(
    context: Context,
    rows: Iterable[Record],
    *,
    approve: bool = False,
    dry_run: bool = False,
    project: str | None = None,
    engine: Engine | None = None,
) -> ImportResult:
    """Import `rows` as `import_file` does those of a file."""
    records = deque(rows)
    day_orders = infer_day_orders([record.fields for record in records])
    items: list[IncomingMemory] = []
    while records:  # popping frees each record once it is converted
        if len(items) % 5_000 == 0:
            progress.report("Reading", len(items))
        record = records.popleft()
        with record.prefix_errors():
            draft = _build_draft(record.fields, day_orders, project)
            history = _parse_history(context, record.fields.get("history"))
            items.append(IncomingMemory(_admit_draft(context, draft, approve, project), history))
    return _run_import(context, engine, items, dry_run)


def import_drafts(
    context: Context,
    drafts: Iterable[Draft],
    *,
    approve: bool = False,
    dry_run: bool = False,
    project: str | None = None,
    engine: Engine | None = None,
) -> ImportResult:
    """Import `drafts` as `import_file` does rows.

    Each draft's `project` is a name, an id or an absolute directory. The `project` parameter
    replaces `UNASSIGNED`.
    """
    items = [
        IncomingMemory(_admit_draft(context, draft, approve, project), can_extend=True)
        for draft in drafts
    ]
    return _run_import(context, engine, items, dry_run)


@contextmanager
def open_scratch_copy(context: Context) -> Iterator[Context]:
    with create_scratch_directory(context.home) as directory:
        context.store.query("VACUUM INTO ?", [str(directory / "brain.db")])
        with Context(Home(directory)) as scratch:
            yield scratch


def resolve_default_project(context: Context, project: str | None) -> str | None:
    """Resolve `project` without creating it, which a dry run or an invalid file must not do."""
    if not project or project == GLOBAL:
        return project
    if registered_project := context.projects.find(project):
        return registered_project.id
    return os.path.abspath(project) if os.path.isdir(project) else project


def register_project(context: Context, project: ProjectName) -> str:
    """Return the id for the name, id or absolute directory `project`, creating it if it is new."""
    if os.path.isabs(project.name) and os.path.isdir(project.name):
        return context.projects.register(project.name).id
    return resolve_project_id(context.projects, project, match_paths=True)


def _admit_draft(
    context: Context, draft: Draft, approve: bool, default_project: str | None
) -> dict[str, Any]:
    """Validate `draft`. In the result, `project` is a `ProjectName` or None."""
    values = context.memories.admit(draft, "active" if approve else "proposed")
    if not approve and (values["enforcement"], values["status"]) == ("block", "active"):
        values["status"] = "proposed"  # a file does not prove who wrote it
    project = values["project"]
    if project and not isinstance(project, ProjectName):
        project = ProjectName(project)
    if project and project.name == UNASSIGNED:
        if default_project:
            project = None if default_project == GLOBAL else ProjectName(default_project)
        elif values["status"] == "active":
            values["status"] = "proposed"
    return values | {"project": project}


def _run_import(
    context: Context, engine: Engine | None, items: list[IncomingMemory], dry_run: bool
) -> ImportResult:
    if dry_run:  # on a temporary copy, so that the counts equal those of a real import
        with open_scratch_copy(context) as scratch:
            return replace(_store_items(scratch, items), dry_run=True)
    report = _store_items(context, items)
    if engine and any(item.values["status"] == "active" for item in items):
        report.degraded = engine.update_index()
    return report


def _build_draft(
    row: dict[str, Any], day_orders: dict[str, bool | None], default_project: str | None
) -> Draft:
    sensitivity = "private" if is_marked_private(row) else "normal"
    values = parse_fields({"source": "import"} | row | {"sensitivity": sensitivity}, day_orders)
    if "text" not in values:
        raise InvalidInput(f"there is no text, only {', '.join(sorted(row))}")
    has_project_scope = str(row.get("scope")).strip().lower() in PROJECT_SCOPES
    if not values.get("project") and (has_project_scope or default_project):
        values["project"] = UNASSIGNED
    return Draft(**values)


def _parse_history(context: Context, history: Any) -> list[ImportedEvent]:
    return [_parse_event(context, entry) for entry in history] if isinstance(history, list) else []


def _parse_event(context: Context, entry: Any) -> ImportedEvent:
    try:
        changes = parse_fields(entry["changes"])
        changes.pop("id", None)
        admitted = validate_fields(changes, context.redact)
        if not admitted["redacted"] and "redacted" not in changes:
            del admitted["redacted"]
        return ImportedEvent.from_untrusted(
            entry["type"], parse_time(entry["at"]), entry["actor"], entry.get("assistant"), admitted
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInput("its history is not as `ultron export` writes it") from error


def _store_items(context: Context, items: list[IncomingMemory]) -> ImportResult:
    memories = context.memories.acting_as("import")
    with context.store.transaction():  # an ambiguous name must fail before anything is stored
        _resolve_projects(context, items)
    report = ImportResult(read=len(items))
    stored_count = 0
    for batch in iter_write_batches(items):
        progress.report("Storing", stored_count, len(items))
        stored_count += len(batch)
        for item, outcome in zip(batch, ingest_memories(memories, batch), strict=True):
            memory, requested_id = outcome.memory, item.values["id"]
            if outcome.refused == "forgotten":
                report.forgotten += 1
            elif outcome.refused:
                _update_duplicate(context, memory.id, item, report)
            else:
                report.added += 1
                report.candidates += memory.status == "proposed"
                report.unassigned += memory.project == UNASSIGNED
                report.private += memory.sensitivity == "private"
                report.redacted += bool(memory.redacted)
                if memory.enforcement == "block" and memory.status in LIVE:
                    is_active = memory.status == "active"
                    (report.blocking if is_active else report.pending_blocks).append(memory.id)
                if requested_id and requested_id != memory.id:
                    report.renamed[requested_id] = memory.id
    return report


def _update_duplicate(
    context: Context, memory_id: str, item: IncomingMemory, report: ImportResult
) -> None:
    """Apply to a known memory what the row adds: a project, privacy, more text or an approval."""
    memories, values = context.memories.acting_as("import"), item.values
    memory = memories.get(memory_id)
    with suppress(Conflict):  # an active memory has the same text
        if memory.id == values["id"] and memory.project == UNASSIGNED != values["project"]:
            memories.move(memory.id, values["project"])
        # If an earlier revision had this text, the user removed the addition deliberately.
        text = values["text"]
        if item.is_extension_of(memory) and memory not in memories.duplicates.find_historical(text):
            memories.edit(memory.id, text=text)
    memory = memories.get(memory_id)
    is_same_memory = memory.id == values["id"] or memory.project == values["project"]
    if is_same_memory and values["sensitivity"] == "private" != memory.sensitivity:
        memories.edit(memory.id, sensitivity="private")
        report.private += 1
    if _should_approve(item, memory):
        with suppress(Conflict):  # an active memory has the same text
            report.approved += len(context.memories.approve(memory.id).memories)
            if memory.enforcement == "block":
                report.blocking.append(memory.id)
    else:
        report.duplicates += 1


def _should_approve(item: IncomingMemory, duplicate: Memory) -> bool:
    is_block = duplicate.enforcement == "block"
    return (
        duplicate.status == "proposed"
        and duplicate.project != UNASSIGNED
        and (_has_same_block(item, duplicate) if is_block else duplicate.source == "import")
        and (item.values["status"], item.values["text"]) == ("active", duplicate.text)
    )


def _has_same_block(item: IncomingMemory, duplicate: Memory) -> bool:
    return (item.values["enforcement"], item.values["triggers"]) == ("block", duplicate.triggers)


def _resolve_projects(context: Context, items: list[IncomingMemory]) -> None:
    """Replace each `ProjectName` in `items` with a project's id."""
    resolve_id = cache(partial(register_project, context))
    current_projects = {item.values["project"] for item in items}
    current_projects.add(ProjectName(UNASSIGNED))
    for item in items:
        next_id = None
        for values in (item.values, *(event.changes for event in reversed(item.history))):
            if project := values.get("project"):
                # A merged project occurs only in a history, without aliases. Use its successor.
                was_merged = project not in current_projects and not project.aliases
                values["project"] = next_id if was_merged else resolve_id(project)
            next_id = values.get("project", next_id)
