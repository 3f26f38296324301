"""Mining conversations from Python."""

import os
from collections.abc import Iterable

from ultron.application.brain import Brain
from ultron.capture import runner
from ultron.capture.queue import Health, Queue
from ultron.capture.result import MiningResult


def capture(
    brain: Brain,
    paths: Iterable[str | os.PathLike[str]],
    *,
    dry_run: bool = False,
    project: str | None = None,
) -> MiningResult:
    """Extract candidates from the unread part of `paths`: transcripts, or directories of them.

    `project` is a project id that overrides each conversation's project.
    """
    return runner.process_paths(brain, brain.engine, paths, dry_run=dry_run, project=project)


def mine_history(brain: Brain, *, dry_run: bool = False) -> MiningResult:
    """Extract candidates from every transcript of the assistants. An interrupted run resumes."""
    return runner.process_history(brain, brain.engine, brain.history, dry_run=dry_run)


def health(brain: Brain) -> Health:
    """Report the transcripts that are waiting or failing."""
    return Queue(brain.store).get_health()
