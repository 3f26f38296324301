"""The log of recalls, injections and hook runs."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ultron.base.times import DAY
from ultron.clients.hook_event import TOOL_EVENTS, HookEvent
from ultron.delivery.context_state import Channel
from ultron.delivery.context_tracker import ContextTracker
from ultron.kernel.access import Caller
from ultron.kernel.validation import sanitize_text
from ultron.recall.pack import count_tokens

if TYPE_CHECKING:
    from ultron.recall.results import Recall

MAX_PROMPT_CHARACTERS = 2_000
# Redaction reads past the truncation point, so that a secret which spans it is still detected.
_REDACTED_CHARACTERS = 10_000
_RETENTION_DAYS = 90
_TOOL_RUN_INTERVAL = 60


@dataclass(frozen=True, slots=True)
class LoggedRecall:
    id: int
    at: float
    channel: Channel
    client: str | None
    conversation: str | None
    agent: str
    project: str | None
    prompt: str
    abstained: bool
    degraded: bool
    tokens: int
    latency_ms: float
    trace: dict[str, Any] | None
    injected: dict[str, float]
    """Each memory's score by its id, in injection order."""


class RecallLog(ContextTracker):
    def record(
        self,
        channel: Channel,
        caller: Caller,
        prompt: str,
        recall: Recall,
        latency_ms: float,
        *,
        at: float | None = None,
        agent: str = "",
        channels: Mapping[str, Channel] | None = None,
    ) -> None:
        """Log `recall`. `channels` has the channel of each memory, where it is not `channel`."""
        context, text, at = self._context, "", at or time.time()
        if context.settings["privacy.prompt_days"] and context.access.is_enabled("capture", caller):
            text = sanitize_text(prompt[:_REDACTED_CHARACTERS])
            text = text and context.redact(text).text[:MAX_PROMPT_CHARACTERS]
        row = [at, channel, caller.client, caller.conversation, caller.project, text]
        row += [recall.abstained, recall.degraded, recall.tokens, latency_ms]
        row += [json.dumps(recall.trace, separators=(",", ":")) if recall.trace else None, agent]
        channels = channels or {}
        with self._store.transaction() as db:
            number = db.execute(
                f"INSERT INTO recalls VALUES (NULL{', ?' * len(row)})", row
            ).lastrowid
            db.executemany(
                "INSERT INTO injections VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (number, hit.id, rank, hit.score, count_tokens(hit.text), channels.get(hit.id))
                    for rank, hit in enumerate(recall.memories, 1)
                ],
            )
            # An MCP call has no agent id. If it is ambiguous, the caller's transcript shows it.
            conversation = caller.conversation
            if conversation and not (channel == "mcp" and self.has_subagents(conversation)):
                self.add_memories(conversation, agent, (hit.id for hit in recall.memories), at)

    def get_previous_prompt(self, conversation: str | None) -> str:
        prompt: str | None = self._store.fetch_scalar(
            "SELECT prompt FROM recalls WHERE conversation = ? AND channel = 'prompt'"
            " ORDER BY id DESC LIMIT 1",
            [conversation],
        )
        return prompt or ""

    def reset_context(self, event: HookEvent) -> None:
        if not event.conversation:
            return
        with self._store.transaction():
            self.clear_context(event)
            if not event.agent:
                self.record_compaction(event.conversation)

    def record_compaction(self, conversation: str) -> None:
        """Let the orchestrator's hints be given again."""
        with self._store.transaction() as db:
            db.execute(
                "INSERT OR REPLACE INTO compactions SELECT ?, coalesce(max(id), 0) FROM recalls",
                [conversation],
            )

    def record_hook_run(
        self,
        client: str,
        event: str,
        latency_ms: float,
        error: str | None,
        *,
        at: float | None = None,
    ) -> bool:
        """Return whether a row was written.

        Tool hooks are sampled: one run in `_TOOL_RUN_INTERVAL` seconds, and each change of `error`.
        """
        at = at or time.time()
        if event in TOOL_EVENTS and self._store.fetch_scalar(
            "SELECT error IS ? FROM hook_runs WHERE client = ? AND event = ?"
            " AND at BETWEEN ? AND ? ORDER BY at DESC LIMIT 1",
            [error, client, event, at - _TOOL_RUN_INTERVAL, at],
        ):
            return False
        with self._store.transaction() as db:
            db.execute(
                "INSERT INTO hook_runs VALUES (NULL, ?, ?, ?, ?, ?)",
                [at, client, event, latency_ms, error],
            )
        return True

    def get(self, number: int) -> LoggedRecall | None:
        rows = self._store.query("SELECT * FROM recalls WHERE id = ?", [number])
        return self._to_logged_recall(rows[0]) if rows else None

    def get_latest(self) -> LoggedRecall | None:
        """Return the latest recall of the prompt hook."""
        return self.get(
            self._store.fetch_scalar("SELECT max(id) FROM recalls WHERE channel = 'prompt'")
        )

    def clear_prompts(self, *, before: float | None = None) -> int:
        """Blank logged prompts and their traces; the counts and timings stay."""
        with self._store.transaction() as db:
            cleared = db.execute(
                "UPDATE recalls SET prompt = '', trace = NULL"
                " WHERE (:before IS NULL OR at < :before) AND (prompt != '' OR trace IS NOT NULL)",
                {"before": before},
            ).rowcount
        if cleared and before is None:
            self._store.query("PRAGMA wal_checkpoint(TRUNCATE)")
        return cleared

    def prune(self) -> None:
        """Apply the retention periods."""
        now = time.time()
        self.clear_prompts(before=now - self._context.settings["privacy.prompt_days"] * DAY)
        with self._store.transaction() as db:
            db.execute("DELETE FROM hook_runs WHERE at < ?", [now - _RETENTION_DAYS * DAY])
        self.prune_contexts(now - _RETENTION_DAYS * DAY)

    def _to_logged_recall(self, row: sqlite3.Row) -> LoggedRecall:
        injected = self._store.query(
            "SELECT memory_id, score FROM injections WHERE recall_id = ? ORDER BY rank", [row["id"]]
        )
        decoded: dict[str, Any] = {name: bool(row[name]) for name in ("abstained", "degraded")}
        trace = json.loads(row["trace"]) if row["trace"] else None
        scores = dict(map(tuple, injected))
        decoded |= {"trace": trace, "injected": scores}
        return LoggedRecall(**dict(row) | decoded)
