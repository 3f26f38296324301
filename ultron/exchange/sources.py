"""Detects the format of a path, and dispatches to its importer."""

from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from ultron.base.errors import InvalidInput
from ultron.base.files import translate_read_errors
from ultron.capture import runner
from ultron.capture.result import MiningResult
from ultron.clients.transcripts import detect_client, find_transcripts
from ultron.exchange import control_center
from ultron.exchange.documents.locations import INSTRUCTION_FILENAMES, SUFFIXES, iter_text_files
from ultron.exchange.documents.reading import find_documents, list_assistant_files
from ultron.exchange.documents.service import Sources
from ultron.exchange.foreign_database import DATABASE_SUFFIXES
from ultron.exchange.importing import (
    ImportResult,
    import_drafts,
    import_file,
    import_records,
    read_rows,
    resolve_default_project,
)
from ultron.exchange.peers.detection import convert_json_records, read_peer_records
from ultron.history.chat_logs.discovery import detect_log_client, find_chat_logs
from ultron.history.chat_logs.importing import ChatLogResult, import_chat_logs
from ultron.history.service import History
from ultron.history.temporary import MemoryStore
from ultron.kernel.context import Context
from ultron.recall.engine import Engine


class PathImportResult(NamedTuple):
    imported: ImportResult | None = None
    captured: MiningResult | None = None
    conversations: ChatLogResult | None = None


def import_path(
    context: Context,
    engine: Engine,
    path: Path,
    *,
    approve: bool = False,
    project: str | None = None,
    dry_run: bool = False,
) -> PathImportResult:
    """Import `path`. `project`, a name or a directory, is the default for memories without one."""
    path = path.expanduser()
    logs, result = _find_logs(path), PathImportResult()
    if not logs or (path.is_dir() and _has_memories(context, path)):
        result = _import_memories(context, engine, path, approve, project, dry_run)
    if not logs:
        return result
    with closing(History(context, None)) as history:
        # Naming a log asks for it to be stored; importing a repository does not.
        is_requested = not (context.settings.is_set("history.enabled") or (path / ".git").exists())
        store = None
        if history.is_enabled or is_requested:
            store = MemoryStore(None) if dry_run and not history.exists else history.open_store()
        conversations = import_chat_logs(context, store, logs, project=project, dry_run=dry_run)
    return result._replace(conversations=conversations)


def _find_logs(path: Path) -> list[Path]:
    """Outside a repository all Markdown is imported, so a log at any depth counts."""
    logs = set(find_chat_logs(path))
    if path.is_dir() and not (path / ".git").exists():
        logs.update(filter(detect_log_client, (path / name for name in iter_text_files(path))))
    return sorted(logs)


def _has_memories(context: Context, directory: Path) -> bool:
    is_specstory = directory.resolve().name == ".specstory"  # its other Markdown is its own help
    has_export = (directory / "memories.jsonl").is_file()
    return has_export or (not is_specstory and bool(find_documents(context, directory.absolute())))


def _import_memories(
    context: Context, engine: Engine, path: Path, approve: bool, project: str | None, dry_run: bool
) -> PathImportResult:
    default_project = resolve_default_project(context, project)
    options: dict[str, Any] = {"engine": engine, "approve": approve, "dry_run": dry_run}
    options["project"] = default_project

    def import_notes() -> ImportResult:
        result = Sources(context).add(path, approve=approve, project=project, dry_run=dry_run)
        if not dry_run and (result.added > result.candidates or result.approved or result.restored):
            result.degraded = engine.update_index()
        return result

    def import_transcripts(paths: list[Path]) -> MiningResult:
        project_id = context.resolve_project_id(project, create=not dry_run) if project else None
        return runner.process_paths(context, engine, paths, dry_run=dry_run, project=project_id)

    if (records := read_peer_records(context, path, default_project)) is not None:
        return PathImportResult(import_records(context, records, **options))
    if path.is_dir():
        if (export := path / "memories.jsonl").is_file():
            return PathImportResult(import_file(context, export, **options))
        transcripts = _find_transcripts(context, path)
        if not transcripts:
            return PathImportResult(import_notes())
        files = list_assistant_files(context)
        has_notes = any(file.is_relative_to(path.absolute()) for file in files)
        imported = import_notes() if has_notes else None
        return PathImportResult(imported, import_transcripts(transcripts))
    if path.suffix.lower() in SUFFIXES or path.name in INSTRUCTION_FILENAMES:
        return PathImportResult(import_notes())
    if path.suffix.lower() in DATABASE_SUFFIXES:
        drafts = control_center.read_drafts(path, context.home)
        return PathImportResult(import_drafts(context, drafts, **options))
    with translate_read_errors(path):
        is_transcript = path.is_file() and detect_client(path) is not None
    if is_transcript:
        return PathImportResult(captured=import_transcripts([path]))
    rows = convert_json_records(read_rows(path), path)
    return PathImportResult(import_records(context, rows, **options))


def _find_transcripts(context: Context, directory: Path) -> list[Path]:
    """List the transcripts under `directory`. Those in a repository are test data, and ignored."""
    root = directory.resolve()
    transcripts = [path for path in runner.list_transcripts(context) if path.is_relative_to(root)]
    if transcripts or (directory / ".git").exists():
        return transcripts
    try:
        return find_transcripts(directory)
    except InvalidInput:
        return []
