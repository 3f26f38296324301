"""The daemon's background work: capture, history, sources, schedules, retention and erasures."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ultron.application.brain import Brain
from ultron.base.errors import Unavailable
from ultron.base.fault_log import log_fault
from ultron.base.scratch import remove_stale_scratch_directories
from ultron.base.times import HOUR
from ultron.exchange.documents.team_offer import register_queued_directories
from ultron.history.updater import HistoryUpdater
from ultron.kernel.sqlite_files import is_corruption

_CAPTURE_SECONDS = 1.0
_HISTORY_SECONDS = 5.0
_TEAM_SECONDS = 1.0
_SOURCE_SECONDS = 10.0
_SCHEDULE_SECONDS = 30.0
_ERASURE_SECONDS = 300.0


class BackgroundJobs:
    def __init__(self, brain: Brain) -> None:
        self._brain = brain
        self._capture_trigger = threading.Event()
        self._history_trigger = threading.Event()
        self._lessons_trigger = threading.Event()
        self._history_updater = HistoryUpdater(brain, brain.history)
        self._running: set[str] = set()
        self._has_notified_corruption = False

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(self) -> None:
        self.trigger_capture()
        self._start_loop("capture", self._capture, _CAPTURE_SECONDS, self._capture_trigger)
        self._start_loop("history", self._update_history, _HISTORY_SECONDS, self._history_trigger)
        self._start_loop("lessons", self._mine_lessons, None, self._lessons_trigger)
        self._start_loop("schedules", self._run_schedules, _SCHEDULE_SECONDS, threading.Event())
        for name, work, interval in (
            ("retention", self._brain.recall_log.prune, HOUR),
            ("history retention", self._maintain_history, HOUR),
            ("sources", self._check_sources, _SOURCE_SECONDS),
            ("team memory", lambda: register_queued_directories(self._brain), _TEAM_SECONDS),
            ("erasure", self._resume_erasures, _ERASURE_SECONDS),
        ):
            due = threading.Event()
            due.set()
            self._start_loop(name, work, interval, due)

    def trigger_capture(self) -> None:
        self._capture_trigger.set()

    def trigger_history(self, transcript: Path | None) -> None:
        if transcript:
            self._history_updater.enqueue(transcript)
            self._history_trigger.set()

    def _update_history(self) -> None:
        with self._notify_history_corruption():
            if self._history_updater.run_step():
                self._history_trigger.set()
        if self._history_updater.is_following and self._brain.history.is_enabled:
            self._lessons_trigger.set()

    def _mine_lessons(self) -> None:
        from ultron.capture.runner import mine_new_messages

        if self._brain.history.exists:
            mine_new_messages(self._brain, self._brain.engine, self._brain.history)

    def _maintain_history(self) -> None:
        with self._notify_history_corruption():
            if unreached := self._brain.history.run_maintenance():
                self._notify("Expired conversations remain", "\n".join(unreached))

    @contextmanager
    def _notify_history_corruption(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            if is_corruption(error) and not self._has_notified_corruption:
                self._notify("The history is not being updated", str(error))
                self._has_notified_corruption = True
            raise

    def _notify(self, title: str, detail: str) -> None:
        from ultron.console.notifications import Alert, Notifications

        Notifications(self._brain.store).post(Alert("history", title, detail))

    def _capture(self) -> None:
        from ultron.capture.runner import drain_queue

        drain_queue(self._brain, self._brain.engine)

    def _check_sources(self) -> None:
        from ultron.exchange.documents.registry import Registry

        if Registry(self._brain.store).list_sources():  # otherwise the parsers are never loaded
            self._brain.sources.check()

    def _run_schedules(self) -> None:
        from ultron.console import jobs

        jobs.run_due(self._brain, self._brain.engine)

    def _resume_erasures(self) -> None:
        remove_stale_scratch_directories(self._brain.home)
        if self._brain.home.erasures.exists():
            from ultron.application import forgetting

            forgetting.resume_erasures(
                self._brain, lambda: self._brain.engine, self._brain.history, notify=True
            )

    def _start_loop(
        self,
        name: str,
        work: Callable[[], object],
        interval: float | None,
        trigger: threading.Event,
    ) -> None:
        def run_loop() -> None:
            last_fault, logged_at = "", 0.0
            while True:
                trigger.wait(interval)
                trigger.clear()
                self._running.add(name)
                try:
                    work()
                except Exception as error:  # retried at the next interval
                    if repr(error) != last_fault or time.monotonic() - logged_at > HOUR:
                        last_fault, logged_at = repr(error), time.monotonic()
                        log_fault(name, error)
                finally:
                    self._running.discard(name)

        threading.Thread(target=run_loop, name=name, daemon=True).start()
