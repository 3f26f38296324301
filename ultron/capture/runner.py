"""Entry points of capture: a hook enqueues a transcript, and the daemon drains the queue.

Hooks import this module, so the readers and the extractor are imported on first use.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ultron.base import progress
from ultron.base.errors import UltronError
from ultron.base.fault_log import log_fault
from ultron.base.files import translate_read_errors
from ultron.capture.queue import Queue
from ultron.capture.result import MiningResult
from ultron.kernel.context import Context
from ultron.kernel.memory import LIVE

if TYPE_CHECKING:
    from ultron.clients.hook_event import HookEvent
    from ultron.history.service import History
    from ultron.recall.engine import Engine


def enqueue_transcript(context: Context, event: HookEvent) -> None:
    """Queue the transcript of `event` without reading it, unless capture is off."""
    if not event.transcript:
        return
    directory = str(event.directory) if event.directory else None
    project = context.projects.find_by_directory(directory) if directory else None
    project_id = project.id if project else None
    if context.switches.is_on(
        "capture", project=project_id, directory=directory, conversation=event.conversation
    ):
        # Registered now, because a worktree is often deleted when its conversation ends.
        if directory and not project_id:
            project_id = context.projects.register(directory).id
        Queue(context.store).add_job(_resolve_path(event.transcript), directory, project_id)


def drain_queue(context: Context, engine: Engine, *, now: bool = False) -> MiningResult:
    """Process the queued transcripts that are due; with `now`, also those awaiting a retry."""
    queue = Queue(context.store)
    paths = []
    for path in queue.list_due_paths(math.inf if now else None):
        if os.path.exists(path):
            paths.append(path)
        else:  # not written yet, or never: some commands end a session that had no turn
            queue.finish_job(queue.get_job(path))
    return process_transcripts(context, engine, paths)


def process_paths(
    context: Context,
    engine: Engine,
    paths: Iterable[str | os.PathLike[str]],
    *,
    dry_run: bool = False,
    project: str | None = None,
) -> MiningResult:
    """Process `paths`, which are transcripts or directories of them.

    A path that is missing or is not a transcript raises before anything is processed.
    """
    from ultron.clients.transcripts import find_transcripts

    transcripts = []
    for path in map(_resolve_path, paths):
        with translate_read_errors(path):
            transcripts += find_transcripts(path)
    unique_paths = list(dict.fromkeys(transcripts))
    return process_transcripts(context, engine, unique_paths, dry_run=dry_run, project=project)


def list_transcripts(context: Context) -> list[Path]:
    """List the transcripts in the assistants' directories, except those of sub-agents."""
    from ultron.clients.transcripts import discover_transcripts

    paths = discover_transcripts(context.home)
    return [_resolve_path(path) for path in paths if "subagents" not in path.parts[-4:]]


def process_history(
    context: Context, engine: Engine, history: History, *, dry_run: bool = False
) -> MiningResult:
    """Mine the lessons and the statements of every transcript of the assistants."""
    from ultron.capture.lessons.annotation import annotate_in_child
    from ultron.capture.lessons.mining import LessonMiner
    from ultron.capture.lessons.proposals import covers_fix
    from ultron.history.temporary import open_current_store
    from ultron.kernel.evidence import estimate_benefits

    with open_current_store(context, history, dry_run=dry_run) as store:
        with annotate_in_child(context.home, store):
            paths = list_transcripts(context)
            result = process_transcripts(context, engine, paths, dry_run=dry_run)
        lessons = LessonMiner(context, engine, store, dry_run=dry_run).mine(rebuild=True)
    if dry_run:  # a draft has no stored occurrences
        ranked = lessons + [
            (draft.confidence, draft)
            for draft in result.found
            if not any(covers_fix(lesson, draft) for _, lesson in lessons)
        ]
        result.found = [draft for _, draft in sorted(ranked, key=lambda pair: -pair[0])]
    else:
        ids = [each.id or "" for each in (*(lesson for _, lesson in lessons), *result.found)]
        stored = [each for each in context.memories.many(ids).values() if each.status in LIVE]
        benefits = estimate_benefits(context.store, stored)
        result.found = [*sorted(stored, key=lambda candidate: -benefits[candidate.id])]
    return result


def mine_new_messages(context: Context, engine: Engine, history: History) -> None:
    """Update the lessons with what the history has stored since the last run."""
    from ultron.capture.lessons.annotation import annotate_in_child
    from ultron.capture.lessons.mining import LessonMiner

    store = history.open_store()
    with annotate_in_child(context.home, store):
        miner = LessonMiner(context, engine, store)
    miner.mine(rebuild=False)


def process_transcripts(
    context: Context,
    engine: Engine,
    paths: list[Path],
    *,
    dry_run: bool = False,
    project: str | None = None,
) -> MiningResult:
    """Process each of `paths`. `project` is an id that overrides each conversation's project."""
    if not paths:
        return MiningResult()
    from ultron.capture.mining import TranscriptProcessor

    processor = TranscriptProcessor(context, engine, dry_run=dry_run, project=project)
    result, queue = processor.result, Queue(context.store)
    for index, path in enumerate(paths):
        progress.report("Mining conversations", index, len(paths))
        try:
            processor.process_job(queue.get_job(path))
        except Exception as error:  # one failure must not block the other transcripts
            if isinstance(error, UltronError):
                cause = str(error)
            else:  # another library's message could quote the conversation
                cause = f"{path} could not be mined: {type(error).__name__}"
                log_fault("capture", error)
            result.problems.append(cause)
            if not dry_run:
                queue.record_failure(path, cause)
    progress.report("Mining conversations", len(paths), len(paths))
    if result.scripted_prompts:
        result.notes.append(
            f"Prompts sent by a program were skipped: {result.scripted_prompts}."
            " Set capture.scripted_prompts to true to mine future ones."
        )
    result.found.sort(key=lambda candidate: (candidate.untrusted, -candidate.confidence))
    return result


def _resolve_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def count_uncaptured_transcripts(context: Context) -> int:
    """Count the assistants' transcripts, or return 0 once any memory has been captured."""
    if context.store.fetch_scalar("SELECT 1 FROM memories WHERE source = 'capture' LIMIT 1"):
        return 0
    return len(list_transcripts(context))
