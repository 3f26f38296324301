"""Keeps the history current from the daemon, in steps that do not delay a hook."""

import math
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from ultron.base.errors import Unavailable
from ultron.base.times import HOUR
from ultron.history.service import History
from ultron.kernel.context import Context
from ultron.kernel.redaction.redactor import RULES

_SCAN_SECONDS = 120.0
# Parsing holds the GIL, so more than this is left to a child process.
_MAX_INLINE_BYTES = 256 << 10
# A client may write a turn's last lines after its Stop hook has run.
_RECHECK_SECONDS = 15.0
_CHILD_POLL_SECONDS = 0.2
_MAX_BACKOFF_SECONDS = 6 * HOUR


class HistoryUpdater:
    def __init__(self, context: Context, history: History) -> None:
        self._context, self._history = context, history
        self._queue: SimpleQueue[Path] = SimpleQueue()
        self._recent: dict[Path, float] = {}
        self._scanned_at = self._child_retry_at = -math.inf
        self._backoff_seconds = _SCAN_SECONDS

    @property
    def is_following(self) -> bool:
        """Whether a turn has just ended, whose transcript is still being read."""
        return bool(self._recent)

    def enqueue(self, transcript: Path) -> None:
        self._queue.put(transcript)

    def run_step(self) -> bool:
        """Index what has changed, then embed one batch. Returns whether work remains."""
        now = time.monotonic()
        self._recent = {path: end for path, end in self._recent.items() if now < end}
        while not self._queue.empty():
            self._recent[self._queue.get()] = now + _RECHECK_SECONDS
        if not self._history.exists:
            self._history.delete_orphaned_vectors()
        if not self._history.is_enabled:
            self._scanned_at = -math.inf
            return False
        if now - self._scanned_at > _SCAN_SECONDS:
            self._scanned_at = now
            self._history.delete_orphaned_vectors()
            self._index_transcripts(None)
        if self._recent:
            agents = (p for path in self._recent for p in path.with_suffix("").rglob("*.jsonl"))
            self._index_transcripts([*self._recent, *agents])
        if self._history.has_models:
            with suppress(Unavailable):  # a search reports the cause
                return self._history.get_searcher().embed_next_batch()
        return False

    def _index_transcripts(self, paths: list[Path] | None) -> None:
        from ultron.history.indexing import index_transcripts, list_requests

        store = self._history.open_store()
        requests = list_requests(self._context, store, paths)
        if sum(request.count_unread_bytes() for request in requests) > _MAX_INLINE_BYTES:
            if time.monotonic() >= self._child_retry_at and (exit_code := self._run_child(paths)):
                store.check_integrity()  # raises the error that the user is notified of
                raise Unavailable(f"The history's indexing process exited with code {exit_code}")
        elif requests:
            index_transcripts(self._context, store, requests)

    def _run_child(self, paths: list[Path] | None) -> int:
        """Return the exit code, or 0 if the history was disabled or deleted meanwhile."""
        root = self._context.home.root
        RULES.load(root)  # raises for an invalid rule file, on which the child would fail
        command = [sys.executable, "-P", "-m", "ultron.history", str(root), *(paths or ())]
        # The child exits when its standard input closes, so it cannot outlive the daemon.
        with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
            while child.returncode is None:
                if not (self._history.is_enabled and self._history.exists):
                    return 0
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_CHILD_POLL_SECONDS)
        if child.returncode:
            self._child_retry_at = time.monotonic() + self._backoff_seconds
            self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)
        else:
            self._backoff_seconds = _SCAN_SECONDS
        return child.returncode
