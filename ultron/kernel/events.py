"""The event log: what happened to each memory, chained by hashes."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from ultron.kernel.memory import BLANK_CONTENT, TUPLE_FIELDS, Memory

SELECT_EVENTS = "SELECT events.*, salt, body FROM events LEFT JOIN wordings USING (seq)"

CREATION_EVENTS = ("proposed", "remembered", "imported")
ERASURE_EVENTS = ("forgotten", "scrubbed")
"""After one of these, a memory's earlier events may have no content."""


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    type: str
    memory_id: str | None
    at: float
    actor: str
    assistant: str | None
    batch: str
    changes: dict[str, Any]
    """The fields that it set, with their new values; erased content is absent."""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Event":
        """From a row of `SELECT_EVENTS`."""
        changes = json.loads(row["changes"]) | json.loads(row["body"] or "{}")
        for name in changes.keys() & TUPLE_FIELDS:
            changes[name] = tuple(changes[name])
        seq, event_type, memory_id, at, actor, assistant, batch = row[:7]
        return cls(seq, event_type, memory_id, at, actor, assistant, batch, changes)


def apply_event(memory: Memory | None, event: Event) -> Memory:
    """Return `memory` after `event`. Used for both writing and replay."""
    before = memory.as_dict() if memory else {"id": event.memory_id, "created_at": event.at}
    erased = BLANK_CONTENT if event.type == "forgotten" else {}
    return Memory(**before | {"updated_at": event.at} | event.changes | erased)


def replay_events(events: Iterable[Event]) -> dict[str, Memory]:
    memories: dict[str, Memory] = {}
    for event in events:
        if event.memory_id is not None:
            memories[event.memory_id] = apply_event(memories.get(event.memory_id), event)
    return memories


def hash_content(salt: str, body: str) -> str:
    return sha256((salt + body).encode()).hexdigest()[:32]


def hash_event(previous_hash: str, columns: Sequence[Any]) -> str:
    """The hash of an event, from the one before it and all its other columns."""
    return sha256(json.dumps([previous_hash, *columns]).encode()).hexdigest()
