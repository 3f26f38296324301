"""A temporary copy of a home, in which the real hooks run and write their logs."""

import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ultron.base.home import Home
from ultron.base.scratch import create_scratch_directory
from ultron.base.settings import Settings, get_setting
from ultron.clients.hook_event import HookEvent
from ultron.delivery.tables import OWNER
from ultron.kernel.context import Context
from ultron.kernel.events import apply_event
from ultron.kernel.memory import BLANK_CONTENT, Memory
from ultron.recall.embedding.profiles import KEYWORDS
from ultron.recall.engine import Engine

_COPIED_NAMES = ("config.toml", "gate.json", "personality.json", "rules", "DEMO")
_REMOTE_SETTINGS = ("recall.qdrant_url", "orchestrator.zone")


class Sandbox(NamedTuple):
    context: Context
    engine: Engine
    handle_hook: Callable[[HookEvent, Callable[[bytes], bool]], None]


SandboxOpener = Callable[[Home], AbstractContextManager[Sandbox]]


@contextmanager
def create_sandbox(
    context: Context, open_sandbox: SandboxOpener, *, keywords: bool
) -> Iterator[Sandbox]:
    """Yield a copy of `context`'s home that has an empty delivery log and uses no server."""
    with create_scratch_directory(context.home) as directory:
        home = Home(directory)
        context.store.query("VACUUM INTO ?", [str(home.database)])
        for source in (context.home.root / name for name in _COPIED_NAMES):
            if source.is_dir():
                shutil.copytree(source, directory / source.name)
            elif source.exists():
                shutil.copyfile(source, directory / source.name)
        settings = Settings(home)
        for key in filter(settings.is_set, _REMOTE_SETTINGS):
            settings.set(key, get_setting(key).default)
        if keywords:
            settings.set("recall.profile", KEYWORDS)
        with open_sandbox(home) as sandbox:
            store, access = sandbox.context.store, sandbox.context.access
            store.query("PRAGMA journal_mode = WAL")  # VACUUM INTO does not keep the mode
            with store.transaction() as db:
                for table in OWNER.tables:
                    db.execute(f"DELETE FROM {table}")
            # Resolving a directory reads its repository, and every event would repeat that.
            access.identify_caller = cache(access.identify_caller)  # type: ignore[method-assign]
            yield sandbox


class MemoryTimeline:
    """Sets a sandbox's memories to their past state. One that is now private stays hidden."""

    def __init__(self, context: Context) -> None:
        self._context = context
        condition = "status != 'forgotten' AND sensitivity = 'normal'"
        events = context.memories.events(
            f"memory_id IN (SELECT id FROM memories WHERE {condition})"
        )
        self._events = deque(sorted(events, key=lambda event: event.at))
        self._states: dict[str, Memory] = {}
        self._project_ids = {None, *(project.id for project in context.projects.list_all())}
        self._shifted_ids: set[str] = set()
        with context.store.transaction() as db:
            db.execute("UPDATE memories SET status = 'proposed' WHERE status = 'active'")
            db.execute("CREATE TABLE later_occurrences AS SELECT * FROM occurrences")
            db.execute("DELETE FROM occurrences")

    def advance_to(self, at: float) -> None:
        """Apply the events up to `at`, which must not be earlier than in the previous call."""
        changed_ids = set()
        while self._events and self._events[0].at <= at:
            event = self._events.popleft()
            memory_id = event.memory_id or ""
            self._states[memory_id] = apply_event(self._states.get(memory_id), event)
            changed_ids.add(memory_id)
        with self._context.memories.decision() as writer:
            for memory in self._context.memories.many(changed_ids | self._shifted_ids).values():
                state = self._get_state(memory, at)
                if changes := memory.find_differences(state.as_dict()):
                    writer.write("edited", memory, **changes | {"updated_at": state.updated_at})
            writer.db.execute(
                "INSERT INTO occurrences SELECT * FROM later_occurrences WHERE at <= ?", [at]
            )
            writer.db.execute("DELETE FROM later_occurrences WHERE at <= ?", [at])

    def _get_state(self, current: Memory, at: float) -> Memory:
        state, now = self._states[current.id], time.time()
        if not state.text:  # the earlier wording was erased
            state = replace(state, **{name: getattr(current, name) for name in BLANK_CONTENT})
        if state.project not in self._project_ids:  # the project was merged into another
            state = replace(state, project=current.project)
        # Delivery reads the real clock, so expiry and recency are restated relative to it.
        if state.expires_at is not None and at < state.expires_at <= now:
            self._shifted_ids.add(state.id)
            state = replace(state, expires_at=None)
        if state.kind in ("task", "summary", "decision"):
            self._shifted_ids.add(state.id)
            state = replace(state, updated_at=state.updated_at + max(0.0, now - at))
        return state
