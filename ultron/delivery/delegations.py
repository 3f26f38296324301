"""Passes a task from a delegation call to its sub-agent's start event, which may lack it.

The tasks stay in process memory, since they are unredacted.
"""

import threading
import time
from pathlib import Path
from typing import NamedTuple

from ultron.clients.hook_event import HookEvent

_MAX_AGE_SECONDS = 10.0


class _Delegation(NamedTuple):
    parent: tuple[str | None, Path | None]
    """The conversation and its transcript."""
    task: str
    at: float


_pending: list[_Delegation] = []
_lock = threading.Lock()


def record_delegation(event: HookEvent) -> None:
    if isinstance(task := event.tool_input.get("prompt"), str):
        with _lock:
            _drop_expired()
            _pending.append(_Delegation(_get_parent(event), task, time.monotonic()))


def pop_task(event: HookEvent) -> str:
    """Return the task of the sub-agent that `event` starts, or "" unless exactly one waits."""
    with _lock:
        _drop_expired()
        delegations = [each for each in _pending if each.parent == _get_parent(event)]
        if len(delegations) != 1:
            return ""
        _pending.remove(delegations[0])
        return delegations[0].task


def _get_parent(event: HookEvent) -> tuple[str | None, Path | None]:
    return event.conversation, event.transcript


def _drop_expired() -> None:
    _pending[:] = [each for each in _pending if time.monotonic() - each.at < _MAX_AGE_SECONDS]
