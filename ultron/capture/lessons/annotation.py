"""Has each lesson source derive its keys from the messages that are new since the last run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from ultron.base.home import Home
from ultron.capture.lessons.corrections import Corrections
from ultron.capture.lessons.errors.source import RecurringErrors
from ultron.capture.lessons.findings.source import FindingSource
from ultron.capture.lessons.repeated_requests import RepeatedRequests
from ultron.capture.lessons.source import Source
from ultron.history.annotations import ProjectHistory, delete_annotations, list_projects_after
from ultron.history.store import HistoryStore

SOURCES: tuple[type[Source], ...] = (RecurringErrors, FindingSource, RepeatedRequests, Corrections)
ANNOTATION_VERSION = "3"
"""Change it when a source's keys or data change: the history is then annotated again."""
# Annotation holds the GIL, so more than this is left to a child process.
_MAX_INLINE_MESSAGES = 15_000


def lock_lessons(home: Home) -> FileLock:
    home.run.mkdir(mode=0o700, exist_ok=True)
    return FileLock(home.run / "lessons.lock", mode=0o600)


def read_position(store: HistoryStore, name: str) -> int:
    """Return the id of the last message that was `annotated` or `mined` by this version."""
    version = f"{ANNOTATION_VERSION} {' '.join(source.name for source in SOURCES)}"
    if store.get_meta("annotation_version") != version:
        with store.transaction():
            delete_annotations(store)
            save_position(store, "annotated", 0)
            save_position(store, "mined", 0)
            store.set_meta("annotation_version", version)
    return int(store.get_meta(f"{name}_message") or 0)


def save_position(store: HistoryStore, name: str, message_id: int) -> None:
    store.set_meta(f"{name}_message", str(message_id))


def annotate_new_messages(store: HistoryStore) -> int:
    """Return the id of the last message. The caller holds `lock_lessons`."""
    after, last = read_position(store, "annotated"), store.get_last_id("messages")
    for project in list_projects_after(store, after):
        history = ProjectHistory(store, project)
        for source in (source_type(history, lambda _: None) for source_type in SOURCES):
            for batch in filter(None, history.iter_batches(source.roles, after, last)):
                history.save_annotations(source.name, source.annotate(batch))
    if last != after:
        save_position(store, "annotated", last)
    return last


@contextmanager
def annotate_in_child(home: Home, store: HistoryStore) -> Iterator[None]:
    """Annotate a backlog on another core while the block runs. The miner does what is left."""
    backlog = store.get_last_id("messages") - read_position(store, "annotated")
    if store.path != home.history or backlog <= _MAX_INLINE_MESSAGES:
        yield
        return
    command = [sys.executable, "-P", "-m", "ultron.capture.lessons", str(home.root)]
    # The miner meets any error again, and reports it without quoting a conversation.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            yield
        except BaseException:
            child.kill()
            raise
