"""Replay from Python."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from ultron.application.brain import Brain
from ultron.application.hooks import handle_hook
from ultron.base.constants import ALL
from ultron.base.errors import InvalidInput
from ultron.base.files import translate_read_errors
from ultron.base.home import Home
from ultron.base.times import parse_time
from ultron.clients.transcripts import discover_transcripts, find_transcripts
from ultron.evaluation.replay.report import ReplayReport
from ultron.evaluation.replay.runner import ErrorFinder, ReplayOptions, replay_transcripts
from ultron.evaluation.replay.sandbox import Sandbox, create_sandbox
from ultron.evaluation.replay.trends import TrendReport, measure_trends
from ultron.kernel.context import ProjectRef
from ultron.recall.embedding.profiles import is_keywords_profile


def replay(
    brain: Brain,
    transcripts: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] | None = None,
    *,
    project: ProjectRef = None,
    as_of: float | str | datetime | None = None,
    limit: int | None = None,
    keywords: bool = False,
    find_errors: ErrorFinder | None = None,
) -> ReplayReport:
    """Replay `transcripts`, or else the latest `limit` conversations of `project`.

    `as_of` is a time, or "then" for each conversation's start; the default is the present.
    """
    if limit is not None and limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    paths = discover_transcripts(brain.home) if transcripts is None else []
    for path in [transcripts] if isinstance(transcripts, str | os.PathLike) else transcripts or ():
        with translate_read_errors(Path(path)):
            paths += find_transcripts(Path(path).expanduser())
    project_id = _select_project(brain, project) if project or transcripts is None else None
    at = None if as_of in (None, "then") else parse_time(as_of)
    options = ReplayOptions(at, as_of == "then", project_id, limit, find_errors)
    keywords = keywords or is_keywords_profile(brain.settings["recall.profile"])

    @contextmanager
    def open_sandbox(home: Home) -> Iterator[Sandbox]:
        with Brain(home, embedded=True) as copy:
            if as_of is None and not keywords:  # the existing vectors apply
                vars(copy)["engine"] = brain.engine
            try:
                yield Sandbox(copy, copy.engine, partial(handle_hook, copy))
            finally:
                if copy.engine is vars(brain).get("engine"):
                    del copy.engine

    with create_sandbox(brain, open_sandbox, keywords=keywords) as sandbox:
        return replay_transcripts(brain, sandbox, paths, options)


def measure_lessons(brain: Brain, project: ProjectRef = None) -> TrendReport:
    """Return the error rate of each approved lesson of `project`, before and after approval."""
    return measure_trends(brain, brain.history, _select_project(brain, project))


def _select_project(brain: Brain, project: ProjectRef) -> str | None:
    project_id = None if project == ALL else brain.resolve_project_id(project)
    if project_id is None and project != ALL:
        raise InvalidInput("No project is known here; name one, or select all projects")
    return project_id
