"""Runs the lesson sources on the messages that are new since the last run."""

from ultron.base import progress
from ultron.capture.embedder import Embedder
from ultron.capture.lessons.annotation import (
    SOURCES,
    annotate_new_messages,
    lock_lessons,
    read_position,
    save_position,
)
from ultron.capture.lessons.proposals import LessonProposer, Ranked
from ultron.capture.lessons.source import Lesson
from ultron.history.annotations import ProjectHistory, list_projects_after
from ultron.history.store import HistoryStore
from ultron.kernel.context import Context
from ultron.recall.engine import Engine


class LessonMiner:
    def __init__(
        self, context: Context, engine: Engine, store: HistoryStore, *, dry_run: bool = False
    ) -> None:
        self._context, self._engine, self._store = context, engine, store
        self._dry_run = dry_run
        self._embedder = Embedder(engine)

    def mine(self, *, rebuild: bool) -> list[Ranked]:
        """Return the new candidates. `rebuild` also builds the lessons with no new occurrence."""
        store, found = self._store, []
        with lock_lessons(self._context.home):
            progress.report("Finding lessons")
            last, after = annotate_new_messages(store), read_position(store, "mined")
            rebuild |= not after
            projects = list_projects_after(store, 0 if rebuild else after)
            for index, project in enumerate(projects):
                history, lessons = ProjectHistory(store, project), []
                for step, source_type in enumerate(SOURCES, index * len(SOURCES)):
                    progress.report("Finding lessons", step, len(projects) * len(SOURCES))
                    source = source_type(history, self._embedder.embed_texts)
                    keys = None if rebuild else history.list_keys_after(source.name, after)
                    if keys is None or keys:
                        lessons += [(source.name, each) for each in source.build_lessons(keys)]
                found += self._propose_lessons(history, lessons)
            # Saved last: a crash before this repeats the run, which is idempotent.
            if last != after:
                save_position(store, "mined", last)
        progress.report("Finding lessons", 1, 1)
        return found

    def _propose_lessons(
        self, history: ProjectHistory, lessons: list[tuple[str, Lesson]]
    ) -> list[Ranked]:
        directory = next(iter(history.directories), None)
        switches = self._context.switches
        if not lessons or not switches.is_on(
            "capture", project=history.project, directory=directory
        ):
            return []
        proposer = LessonProposer(self._context, self._engine, history, dry_run=self._dry_run)
        return proposer.propose_lessons(lessons)
