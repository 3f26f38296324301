"""Stores the conversations of chat logs in the history. Importing again adds only new messages."""

import os
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from ultron.base.constants import GLOBAL
from ultron.base.errors import InvalidInput
from ultron.clients.records import Conversation, Cursor, Prompt, Title
from ultron.clients.transcripts import discover_transcripts
from ultron.history.admission import Admission
from ultron.history.chat_logs.discovery import read_conversations
from ultron.history.chat_logs.model import LoggedConversation
from ultron.history.extraction import ExtractionState, Extractor
from ultron.history.location import list_off_periods
from ultron.history.messages import build_passages
from ultron.history.reading import ReadRequest, ReadResult
from ultron.history.store import HistoryStore
from ultron.history.writing import StepWriter
from ultron.kernel.context import Context
from ultron.kernel.projects.repository import find_repository

_TURN_INTERVAL_SECONDS = 0.001
_UUID_LENGTH = 36


@dataclass(slots=True)
class ChatLogResult:
    read: int = 0
    """Conversations in the logs."""
    stored: int = 0
    """Conversations that were added or extended."""
    messages: int = 0
    excluded: int = 0
    """Conversations that were forgotten, or are older than `history.retention_days`."""
    withheld_turns: int = 0
    """Turns with a private passage, or from a period in which capture was off."""
    history_enabled: bool = True
    """If False, nothing was stored."""
    dry_run: bool = False
    problems: list[str] = field(default_factory=list)
    """Why each unreadable log was skipped."""


def import_chat_logs(
    context: Context,
    store: HistoryStore | None,
    paths: list[Path],
    *,
    project: str | None = None,
    dry_run: bool = False,
) -> ChatLogResult:
    """`store` is None while the history is off. `project` replaces each log's own project."""
    result = ChatLogResult(history_enabled=store is not None, dry_run=dry_run)
    importer = _Importer(context, store, result) if store else None
    for path in paths:
        try:
            conversations = read_conversations(path)
        except InvalidInput as error:
            result.problems.append(str(error))
            continue
        result.read += len(conversations)
        if importer and conversations:
            importer.store_log(path, conversations, project)
    return result


class _Importer:
    def __init__(self, context: Context, store: HistoryStore, result: ChatLogResult) -> None:
        self._context, self._store, self._result = context, store, result
        self._admission = Admission(context, store)

    @cached_property
    def _transcript_ids(self) -> set[str]:
        paths = discover_transcripts(self._context.home)
        return {path.name.partition(".")[0][-_UUID_LENGTH:] for path in paths}

    def store_log(
        self, path: Path, conversations: list[LoggedConversation], project: str | None
    ) -> None:
        directory = _find_directory(path)
        project_id = self._resolve_project_id(project, directory)
        request = ReadRequest(path, "", 0, None, None, directory=directory, project=project_id)
        end_times = [*(logged.started_at for logged in conversations[1:]), path.stat().st_mtime]
        for logged, end_time in zip(conversations, end_times, strict=True):
            if step := self._extract_step(request, logged, end_time):
                self._write_step(step, project_id)

    def _resolve_project_id(self, project: str | None, directory: str) -> str | None:
        if project == GLOBAL or not (project or directory):
            return None
        if self._result.dry_run:
            return self._context.resolve_project_id(project or directory)
        if project:
            return self._context.resolve_project_id(project, create=True)
        return self._context.projects.register(directory).id

    def _extract_step(
        self, request: ReadRequest, logged: LoggedConversation, end_time: float
    ) -> ReadResult | None:
        """Return None if the history has the assistant's own transcript, which is more complete."""
        rows = self._store.query(
            "SELECT client, directory, started_at FROM conversations WHERE id = ?", [logged.id]
        )
        defaults = (logged.client, request.directory or "", 0)
        client, directory, stored_start = rows[0] if rows else defaults
        if client != logged.client or logged.id in self._transcript_ids:
            return None
        has_timestamps = all(entry.at for entry in logged.entries if isinstance(entry, Prompt))
        started_at = logged.started_at or logged.entries[0].at or stored_start or end_time
        _assign_timestamps(logged, started_at)
        conversation = Conversation(
            logged.id, directory=directory, started_at=started_at, ended_at=logged.entries[-1].at
        )
        periods = list_off_periods(self._context, request, conversation, request.project)

        def is_enabled_at(at: float) -> bool:
            # A message without a timestamp was written at some time up to `end_time`.
            latest = at if has_timestamps else end_time
            return not any(p.includes_time(at) or at <= p.off_at <= latest for p in periods)

        cursor = Cursor(client, conversation=conversation)
        extractor = Extractor(ExtractionState(), cursor, cache(self._context.redact), is_enabled_at)
        for record in (*logged.entries, Title(conversation.ended_at, "", logged.title)):
            extractor.add_record(record)
        passages = [build_passages(turn.messages) for turn in extractor.turns]
        return ReadResult(
            request, client, conversation, directory, extractor.title, extractor.turns, passages
        )

    def _write_step(self, step: ReadResult, project_id: str | None) -> None:
        result = self._result
        with self._store.transaction() as db:
            self._admission.refresh()
            if not self._admission.apply(step, step.conversation.id, project_id):
                result.excluded += 1
                return
            db.execute("SAVEPOINT chat_log")
            writer = StepWriter(self._store, db, step, self._admission.scrub)
            writer.write(project_id, 0)
            if result.dry_run or not writer.message_count:
                db.execute("ROLLBACK TO chat_log")
        result.stored += bool(writer.message_count)
        result.messages += writer.message_count
        result.withheld_turns += sum(turn.is_withheld for turn in step.turns)


def _assign_timestamps(logged: LoggedConversation, started_at: float) -> None:
    """Make the prompts' times distinct, since the history identifies a turn by text and time."""
    at = 0.0
    for entry in logged.entries:
        interval = _TURN_INTERVAL_SECONDS if isinstance(entry, Prompt) else 0
        entry.at = at = max(entry.at or started_at, at + interval)


def _find_directory(path: Path) -> str:
    """Return the directory that the assistant ran in; "" for a log saved outside any project."""
    parent = Path(os.path.abspath(path)).parent
    if parent.parent.name == ".specstory":
        return str(parent.parent.parent)
    if repository := find_repository(parent):
        return str(repository.checkout)
    return str(parent) if path.name.startswith(".aider") and parent != Path.home() else ""
