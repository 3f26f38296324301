"""Brings history.db up to date with the assistants' transcripts."""

import json
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from ultron.base import progress
from ultron.base.errors import UltronError
from ultron.base.files import translate_read_errors
from ultron.clients.transcripts import Transcript, discover_transcripts
from ultron.history.admission import Admission
from ultron.history.extraction import RECORD_KINDS
from ultron.history.location import list_off_periods, resolve_location
from ultron.history.reading import ReadRequest, ReadResult, read_step
from ultron.history.store import HistoryStore
from ultron.history.writing import StepWriter, get_conversation_id
from ultron.kernel.context import Context
from ultron.kernel.redaction.redactor import RULES

_PARALLEL_FROM_BYTES = 4 << 20
_MAX_WORKERS = 6
# Small enough that the workers keep reading while a transaction is written.
_TRANSACTION_BYTES = 4 << 20
_UNFINISHED = ""


@dataclass(slots=True)
class IndexReport:
    transcripts: int = 0
    """Those that had something new."""
    messages: int = 0
    bytes_read: int = 0
    skipped_lines: int = 0
    """Damaged or overlong lines, in all the transcripts ever read."""
    problems: list[str] = field(default_factory=list)
    """Why each transcript that could not be read was skipped."""
    degraded: str | None = None
    """Why the history can be searched by keywords only."""


def list_requests(
    context: Context, store: HistoryStore, paths: Iterable[Path] | None = None
) -> list[ReadRequest]:
    """Return a request for each of `paths`, or of all transcripts, that has changed.

    The oldest come first, so that an original precedes its forks, and sub-agents come last.
    """
    paths = list(discover_transcripts(context.home) if paths is None else paths)
    rows = store.query(
        "SELECT transcripts.* FROM json_each(?) CROSS JOIN transcripts ON transcripts.path = value",
        [json.dumps(list(map(str, paths)))],
    )
    known, requests = {row["path"]: row for row in rows}, []
    for path in paths:
        try:
            status = path.stat()
        except OSError:  # deleted since it was listed
            continue
        signature, row = f"{status.st_size} {status.st_mtime_ns}", known.get(str(path))
        if not row or row["signature"] != signature:
            cursor, state = (row["cursor"], row["state"]) if row else (None, None)
            order = (_is_listed_last(path), status.st_mtime_ns, path.name)
            previous_size = int(row["signature"].partition(" ")[0] or 0) if row else 0
            request = ReadRequest(
                path, signature, status.st_size, cursor, state, previous_size=previous_size
            )
            requests.append((order, request))
    return [request for _, request in sorted(requests, key=lambda pair: pair[0])]


def _is_listed_last(path: Path) -> bool:
    return "subagents" in path.parts


def index_transcripts(
    context: Context, store: HistoryStore, requests: list[ReadRequest]
) -> IndexReport:
    """Store what is new in `requests`. Several processes may run this at once."""
    report, indexer = IndexReport(transcripts=len(requests)), _Indexer(context, store)
    total = sum(request.size for request in requests)
    batch: list[ReadResult] = []
    batch_bytes = 0
    for step in indexer.iter_steps(requests):
        batch.append(step)
        batch_bytes += step.byte_count
        report.bytes_read += step.byte_count
        if batch_bytes >= _TRANSACTION_BYTES:
            report.messages += indexer.write_steps(batch)
            batch, batch_bytes = [], 0
            progress.report("Indexing conversations", min(report.bytes_read, total), total)
    report.messages += indexer.write_steps(batch)
    report.skipped_lines = store.fetch_scalar("SELECT sum(skipped_lines) FROM transcripts") or 0
    problems = store.query("SELECT path, problem FROM transcripts WHERE problem NOT NULL")
    report.problems = [problem for path, problem in problems if os.path.exists(path)]
    return report


class _Indexer:
    def __init__(self, context: Context, store: HistoryStore) -> None:
        self._context, self._store = context, store
        self._admission = Admission(context, store)
        self._read = partial(read_step, context.home.root)
        self._has_off_periods = bool(context.switches.list_all_periods("capture"))
        self._has_off_periods &= store.applies_switches
        self._resolve_project = cache(lambda directory: context.projects.register(directory).id)

    def iter_steps(self, requests: list[ReadRequest]) -> Iterator[ReadResult]:
        """Yield a conversation's steps before its forks' and sub-agents', which depend on them."""
        # Only the original of a Claude Code fork has the id that a conversation's switch names.
        requests = sorted(
            map(self._add_off_periods, requests),
            key=lambda request: all(p.scope != "conversation" for p in request.off_periods),
        )
        backlog = sum(request.count_unread_bytes() for request in requests)
        is_large = backlog >= _PARALLEL_FROM_BYTES
        if is_large:  # once, before the workers are forked
            RULES.load(self._context.home.root).build_prefilter()
        deferred = []
        is_parallel = is_large and len(requests) > 1
        for step in (_map_in_processes if is_parallel else map)(self._read, requests):
            is_dependent = step.conversation.agent or step.conversation.parent
            if is_dependent and not _is_listed_last(step.request.path):
                deferred.append(step)
            else:
                yield from self._iter_remaining_steps(step)
        deferred.sort(key=lambda s: (bool(s.conversation.agent), s.conversation.started_at))
        for step in deferred:
            yield from self._iter_remaining_steps(step)

    def _iter_remaining_steps(self, step: ReadResult) -> Iterator[ReadResult]:
        yield step
        while not step.is_complete:
            request = replace(step.request, cursor=step.cursor, state=step.state)
            yield (step := self._read(self._add_off_periods(request)))

    def write_steps(self, steps: list[ReadResult]) -> int:
        """Store `steps` with their cursors in one transaction. Returns the new message count."""
        projects = [self._find_project(step) for step in steps]
        message_count = 0
        with self._store.transaction() as db:
            self._admission.refresh()
            for step, project in zip(steps, projects, strict=True):
                path = str(step.request.path)
                cursor, turn = db.execute(
                    "SELECT cursor, turn FROM transcripts WHERE path = ?", [path]
                ).fetchone() or (None, 0)
                if cursor != step.request.cursor:  # another process has stored this step
                    continue
                if step.client and self._admission.apply(step, get_conversation_id(step), project):
                    writer = StepWriter(self._store, db, step, self._admission.scrub)
                    turn = writer.write(project, turn)
                    message_count += writer.message_count
                signature = step.request.signature if step.is_complete else _UNFINISHED
                db.execute(
                    "INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?, ?, ?)",
                    [
                        path,
                        signature,
                        step.cursor,
                        step.state,
                        turn,
                        step.skipped_lines,
                        step.problem,
                    ],
                )
        return message_count

    def _add_off_periods(self, request: ReadRequest) -> ReadRequest:
        if not self._has_off_periods:
            return request
        try:
            with translate_read_errors(request.path):
                transcript = Transcript(request.path, request.cursor)
                if not transcript.conversation.started_at:
                    next(transcript.read(*RECORD_KINDS), None)
        except UltronError:  # if the read does succeed, every period applies
            return replace(request, off_periods=self._context.switches.list_all_periods("capture"))
        periods = list_off_periods(self._context, request, transcript.conversation, None)
        return replace(request, off_periods=periods)

    def _find_project(self, step: ReadResult) -> str | None:
        directory = step.directory
        if step.client and not directory:
            location = resolve_location(self._context, step.request, step.conversation)
            directory = step.directory = location.directory or ""
        # A sub-agent's own directory, often a temporary worktree, must not start a project.
        if directory and (step.conversation.agent or not self._store.registers_projects):
            project = self._context.projects.find_by_directory(directory)
            return project.id if project else None
        return self._resolve_project(directory) if directory else None


def _map_in_processes(
    read: Callable[[ReadRequest], ReadResult], requests: Iterable[ReadRequest]
) -> Iterator[ReadResult]:
    """Map in order, on all cores where forking is safe, with a bounded number in flight."""
    worker_count = min(os.cpu_count() or 1, _MAX_WORKERS)
    if sys.platform != "linux" or threading.active_count() > 1 or worker_count < 2:
        yield from map(read, requests)
        return
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pending: deque[Future[ReadResult]] = deque()
    with ProcessPoolExecutor(worker_count, get_context("fork"), _exit_with_parent) as pool:
        for request in requests:
            pending.append(pool.submit(read, request))
            if len(pending) > 4 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _exit_with_parent() -> None:
    """A worker would otherwise wait for ever after its parent is killed."""
    import time

    def poll_parent(parent_pid: int) -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=poll_parent, args=[os.getppid()], daemon=True).start()
