"""Loads the models once, in the background, for any number of callers."""

import math
import threading
import time
from collections.abc import Callable

from ultron.base import progress

_RETRY_SECONDS = 60.0
_STALL_FACTOR = 10


class ModelLoader:
    def __init__(self, load_models: Callable[[], None], is_ready: Callable[[], bool]) -> None:
        self._load_models, self._is_ready = load_models, is_ready
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._started_at = self._last_attempt_at = -math.inf
        self._step: tuple[str, int, int | None] | None = None
        self.failure: str | None = None
        """Why the last attempt left recall on keywords."""

    @property
    def loading(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def load(self, timeout: float | None = 0.0, *, retry: bool = False) -> None:
        """Start loading unless ready, and wait up to `timeout` seconds (None: until done)."""
        if self._is_ready():
            return
        with self._lock:
            may_start = (
                retry
                or not self.failure
                or time.monotonic() > self._last_attempt_at + _RETRY_SECONDS
            )
            if may_start and not self.loading:
                self._started_at = time.monotonic()
                self._thread = threading.Thread(target=self._load, name="models", daemon=True)
                self._thread.start()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while self._thread and self.loading and time.monotonic() < deadline:
            self._thread.join(min(0.05, deadline - time.monotonic()))
            if self._is_ready():
                break
            if self._step:
                progress.report(*self._step)

    def wait_unless_stalled(self, timeout: float) -> None:
        """Wait up to `timeout` seconds, unless the load has already run for several times that."""
        if time.monotonic() - self._started_at < _STALL_FACTOR * timeout:
            self.load(timeout)

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def _load(self) -> None:
        try:
            with progress.register_listener(self._record_progress):
                self._load_models()
            self.failure = None
        except Exception as error:  # recall falls back to keywords after any failure
            self.failure = str(error) or type(error).__name__
        finally:
            self._step, self._last_attempt_at = None, time.monotonic()

    def _record_progress(self, label: str, done: int, total: int | None) -> None:
        self._step = (label, done, total)
