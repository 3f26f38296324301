"""Tracks which memories each context window holds, from hook events and the transcript."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from ultron.base.fault_log import log_fault
from ultron.clients.context_window import Window, find_transcript, read_window
from ultron.clients.hook_event import TOOL_EVENTS, HookEvent
from ultron.clients.registry import resolve_client
from ultron.delivery.context_state import ContextState
from ultron.kernel.context import Context
from ultron.recall.pack import render_pack, to_hit

TOOL_LOCK_TIMEOUT = 0.25
"""Seconds. After it a hook continues unlocked: a duplicate is better than a lost memory."""
_OTHER_LOCK_TIMEOUT = 0.05  # the other events need their time for recall
_LOCK_COUNT = 64
_END_OFFSET = -1
_PACK_ITEM = re.compile(r"^- \[([^\]\s]+)\].*(?:\n  .*)*", re.MULTILINE)
_KEY = "conversation = ? AND agent = ?"


class ContextTracker:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store

    def open_context(self, event: HookEvent) -> ContextState:
        """Lock the context of `event` and read its state, without writing to the database.

        The lock lasts until the delivery is logged, so a parallel hook either sees the delivery,
        or makes it after the first hook has failed. The system releases a killed process's lock.
        """
        state = ContextState(self._resolve_agent(event))
        if not event.conversation:
            return state
        key, opened_at = (event.conversation, state.agent), time.time()
        state.release = self._acquire_lock(key, event.name in TOOL_EVENTS)
        rows = self._store.query(
            "SELECT needs_start, needs_task, transcript_checksum, transcript_offset"
            f" FROM contexts WHERE {_KEY}",
            key,
        )
        needs_start, needs_task, checksum, offset = rows[0] if rows else (0, 0, 0, 0)
        window = Window([], False, offset)
        # After a compaction, the transcript may not have its boundary yet.
        if state.agent == event.agent and not is_context_reset(event):
            window, checksum = _read_changes(event, checksum, offset)
        held_ids = frozenset() if window.is_complete else self.list_held_ids(*key)
        found_ids = self._list_current_ids(window.texts, held_ids)
        needs_start = needs_start or window.is_complete
        state.given_ids = held_ids | found_ids
        state.needs_start, state.needs_task = bool(needs_start), bool(needs_task)
        is_running = event.name == "SubagentStart" and not _identifies_agents(event)

        def save(delivered: bool) -> None:
            flags = [state.needs_start, state.needs_task]
            if not delivered:
                flags[0] = bool(needs_start) or event.name.endswith("Start")
                flags[1] |= bool(needs_task)
            values = (*flags, checksum, window.offset)
            new_ids = found_ids | state.loaded_ids
            if rows and tuple(rows[0]) == values and not (new_ids or window.is_complete):
                return
            with self._store.transaction() as db:
                if window.is_complete:
                    db.execute(f"DELETE FROM context_memories WHERE {_KEY}", key)
                self.add_memories(*key, new_ids, opened_at)
                db.execute(
                    "INSERT INTO contexts VALUES (?1, ?2, ?3, ?4, ?5, ?8, ?6, ?7)"
                    " ON CONFLICT DO UPDATE SET updated_at = ?3, needs_start = ?4,"
                    " needs_task = ?5, transcript_checksum = ?6, transcript_offset = ?7",
                    [*key, opened_at, *values, is_running],
                )

        state.save = save
        return state

    def has_pending_delivery(self, event: HookEvent) -> bool:
        return bool(
            self._store.fetch_scalar(
                f"SELECT needs_start OR needs_task FROM contexts WHERE {_KEY}",
                [event.conversation, self._resolve_agent(event)],
            )
        )

    def list_held_ids(self, conversation: str | None, agent: str = "") -> frozenset[str]:
        """Return the memories in the context that were not edited after their delivery."""
        rows = self._store.query(
            f"SELECT memory_id FROM context_memories held WHERE {_KEY} AND NOT EXISTS ("
            " SELECT 1 FROM events WHERE events.memory_id = held.memory_id"
            " AND digest IS NOT NULL AND type IN ('edited', 'synced') AND events.at > held.at)",
            [conversation, agent],
        )
        return frozenset(memory_id for (memory_id,) in rows)

    def has_subagents(self, conversation: str) -> bool:
        sql = "SELECT 1 FROM contexts WHERE conversation = ? AND agent != ''"
        return bool(self._store.fetch_scalar(sql, [conversation]))

    def add_memories(self, conversation: str, agent: str, ids: Iterable[str], at: float) -> None:
        with self._store.transaction() as db:
            db.executemany(
                "INSERT OR REPLACE INTO context_memories VALUES (?, ?, ?, ?)",
                [(conversation, agent, memory_id, at) for memory_id in ids],
            )

    def clear_context(self, event: HookEvent) -> None:
        """Empty the context, and skip its transcript's present content in later reads."""
        conversation, agent, checksum, offset = event.conversation, event.agent, 0, 0
        if event.source == "resume":
            offset = _END_OFFSET  # Gemini CLI opens the resumed transcript after this event
        elif (transcript := find_transcript(event)) and transcript.is_file():
            checksum, offset = _compute_checksum(transcript), transcript.stat().st_size
        with self._store.transaction() as db:
            db.execute(f"DELETE FROM context_memories WHERE {_KEY}", [conversation, agent])
            db.execute(
                "INSERT OR REPLACE INTO contexts VALUES (?, ?, ?, 1, 0, 0, ?, ?)",
                [conversation, agent, time.time(), checksum, offset],
            )

    def end_delegations(self, event: HookEvent) -> None:
        if self._find_running_agent(event):
            with self._store.transaction() as db:
                db.execute(
                    "UPDATE contexts SET is_running = 0 WHERE conversation = ?",
                    [event.conversation],
                )

    def prune_contexts(self, before: float) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM contexts WHERE updated_at < ?", [before])
            db.execute("DELETE FROM context_memories WHERE at < ?", [before])

    def _resolve_agent(self, event: HookEvent) -> str:
        return event.agent or (self._find_running_agent(event) if event.name in TOOL_EVENTS else "")

    def _find_running_agent(self, event: HookEvent) -> str:
        """Return the latest running sub-agent, for a client whose events have no agent id."""
        if _identifies_agents(event):
            return ""
        agent: str | None = self._store.fetch_scalar(
            "SELECT agent FROM contexts WHERE conversation = ? AND is_running"
            " ORDER BY updated_at DESC LIMIT 1",
            [event.conversation],
        )
        return agent or ""

    def _acquire_lock(self, key: tuple[str, str], is_tool_event: bool) -> Callable[[], None]:
        from filelock import FileLock

        index = crc32(repr(key).encode()) % _LOCK_COUNT
        lock = FileLock(self._context.home.run / f"context-{index}.lock", thread_local=False)
        with suppress(OSError):  # includes `filelock.Timeout`
            timeout = TOOL_LOCK_TIMEOUT if is_tool_event else _OTHER_LOCK_TIMEOUT
            lock.acquire(timeout, poll_interval=0.003)
        return lock.release

    def _list_current_ids(self, texts: list[str], skipped_ids: frozenset[str]) -> frozenset[str]:
        """Return the memories whose current wording is in `texts`."""
        items = [m for text in texts for m in _PACK_ITEM.finditer(text) if m[1] not in skipped_ids]
        if not items:
            return frozenset()
        memories = self._context.memories.many({item[1] for item in items})
        packs = {id_: render_pack([to_hit(memory)]) for id_, memory in memories.items()}
        return frozenset(m[1] for m in items if f"\n{m[0]}\n</" in packs.get(m[1], ""))


def is_context_reset(event: HookEvent) -> bool:
    """Return whether the start event `event` follows the loss of the whole context."""
    if event.source == "resume":
        return not resolve_client(event.client).keeps_context_on_resume
    return event.source in ("compact", "clear")


def _identifies_agents(event: HookEvent) -> bool:
    return resolve_client(event.client).identifies_agents


def _compute_checksum(transcript: Path) -> int:
    return crc32(transcript.name.encode(errors="replace"))


def _read_changes(event: HookEvent, checksum: int, offset: int) -> tuple[Window, int]:
    """Return the transcript's changes after `offset`, and the checksum of its file name."""
    path = find_transcript(event)
    if not (path and path.is_file()):
        return Window([], False, offset), checksum
    if offset == _END_OFFSET:
        return Window([], False, path.stat().st_size), _compute_checksum(path)
    is_replaced = checksum not in (0, _compute_checksum(path))
    try:
        window = read_window(resolve_client(event.client).name, path, 0 if is_replaced else offset)
    except Exception as error:  # an unknown format must not stop the delivery
        log_fault("reading a context from its transcript", error)
        return Window([], False, offset), checksum
    return window._replace(is_complete=window.is_complete or is_replaced), _compute_checksum(path)
