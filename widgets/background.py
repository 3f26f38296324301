"""Jobs that run on a background thread, while a panel shows their progress."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from ultron.base import progress
from ultron_widgets.kit import Component, Content, Notice
from ultron_widgets.kit.component import EventContext, Props, format_error

T = TypeVar("T")


class _Cancelled(BaseException):
    """Not an `Exception`, so that the job's own handlers do not suppress it."""


class BackgroundJob(threading.Thread, Generic[T]):
    """Starts at once. When it has ended, `result` or `error` is set, unless it was cancelled."""

    def __init__(self, label: str, compute: Callable[[], T]) -> None:
        super().__init__(name=label, daemon=True)
        self._compute = compute
        self.progress: Props = {"label": label, "done": 0, "total": None}
        self.result: T | None = None
        self.error = ""
        self.is_cancelled = False
        """Set it to end the job at its next progress report."""
        self.start()

    def run(self) -> None:
        try:
            with progress.register_listener(self._record_progress):
                self.result = self._compute()
        except _Cancelled:
            pass
        except Exception as error:  # Uncaught, it would reach only the server's log.
            self.error = format_error(error)
        finally:
            del self._compute  # a finished job must not keep its brain alive

    def _record_progress(self, label: str, done: int, total: int | None) -> None:
        if self.is_cancelled:
            raise _Cancelled
        self.progress = {"label": label, "done": done, "total": total}


class _JobProgress(Component):
    view = "mining"

    def __init__(self, job: BackgroundJob[Any]) -> None:
        super().__init__()
        self._job = job

    def props(self) -> Props:
        return {"progress": self._job.progress}

    def handle(self, event: str, value: Any, surface: EventContext) -> None:
        if not self._job.is_alive():
            surface.apply(None)


class BackgroundResult(Generic[T]):
    """Caches the result of `compute` for its latest arguments."""

    def __init__(self, label: str, compute: Callable[..., T]) -> None:
        self._label, self._compute = label, compute
        self._arguments: tuple[Hashable, ...] = ()
        self.job: BackgroundJob[T] | None = None

    def render(self, render_result: Callable[[T], Content], *arguments: Hashable) -> Content:
        """Render the result, or else the progress of a job, which is started if necessary."""
        if self.job is None or arguments != self._arguments:
            self.clear()
            self._arguments = arguments
            self.job = BackgroundJob(self._label, lambda: self._compute(*arguments))
        if self.job.is_alive():
            return _JobProgress(self.job)
        result = self.job.result
        return Notice(self.job.error, tone="bad") if result is None else render_result(result)

    def clear(self) -> None:
        if self.job:
            self.job.is_cancelled = True
        self.job = None
