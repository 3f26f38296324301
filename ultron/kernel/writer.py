"""Writes a change and its event in the transaction of one decision."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ultron.kernel.duplicates import DuplicateIndex
from ultron.kernel.events import Event, apply_event, hash_content, hash_event
from ultron.kernel.example_terms import encode_example_terms
from ultron.kernel.memory import BLANK_CONTENT, FIELDS, Memory
from ultron.kernel.terms import build_indexed_text

_UPSERT_MEMORY = (
    f"INSERT INTO memories ({', '.join(FIELDS)}) VALUES ({', '.join('?' * len(FIELDS))})"
    f" ON CONFLICT (id) DO UPDATE SET {', '.join(f'{n} = excluded.{n}' for n in FIELDS[1:])}"
    " RETURNING number"
)
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(frozen=True, slots=True)
class Change:
    """The result of a decision: the updated `memories`, and the `batch` that `undo` takes."""

    batch: str
    memories: list[Memory] = field(default_factory=list)


class Writer:
    def __init__(
        self,
        db: sqlite3.Connection,
        duplicates: DuplicateIndex,
        at: float,
        actor: str,
        assistant: str | None,
    ) -> None:
        self.db = db
        self.at = float(at)
        self.batch = os.urandom(8).hex()
        self.made_private = False
        self._duplicates = duplicates
        self._author = (actor, assistant)
        self._written: list[Memory] = []
        head = db.execute("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1").fetchone()
        self._seq: int = head["seq"] if head else 0
        self._hash: str = head["hash"] if head else ""

    @property
    def change(self) -> Change:
        return Change(self.batch, list({memory.id: memory for memory in self._written}.values()))

    @contextmanager
    def track_savepoint(self) -> Iterator[None]:
        """Restore the head of the hash chain if a nested transaction is rolled back."""
        saved_state = (self._seq, self._hash, len(self._written))
        try:
            yield
        except BaseException:
            self._seq, self._hash, count = saved_state
            del self._written[count:]
            raise

    @contextmanager
    def use_author(self, at: float, actor: str, assistant: str | None) -> Iterator[None]:
        """Write the block's events with the timestamp `at` and the given author."""
        previous = (self.at, self._author)
        self.at, self._author = at, (actor, assistant)
        try:
            yield
        finally:
            self.at, self._author = previous

    def write(self, event_type: str, target: Memory | str, /, **changes: Any) -> Memory:
        """Change a memory, or create the one whose id is `target`."""
        memory_id, before = (target, None) if isinstance(target, str) else (target.id, target)
        event = Event(
            self._seq + 1, event_type, memory_id, self.at, *self._author, self.batch, changes
        )
        memory = apply_event(before, event)
        self.made_private |= before is not None and changes.get("sensitivity") == "private"
        has_new_content = not BLANK_CONTENT.keys().isdisjoint(changes)
        metadata = {name: value for name, value in changes.items() if name not in BLANK_CONTENT}
        self._append(
            event_type,
            memory_id,
            metadata,
            self._store_content(memory) if has_new_content else None,
        )
        values = (getattr(memory, name) for name in FIELDS)
        row = [
            _encode_json(value) if isinstance(value, tuple | dict) else value for value in values
        ]
        [(number,)] = self.db.execute(_UPSERT_MEMORY, row)
        if before and (has_new_content or event_type == "forgotten"):
            self.db.execute("DELETE FROM memory_terms WHERE rowid = ?", [number])
        if has_new_content:
            terms = build_indexed_text(memory.text, memory.title, memory.tags)
            terms += encode_example_terms(memory.example_queries)
            self.db.execute(
                "INSERT INTO memory_terms (rowid, terms) VALUES (?, ?)", [number, terms]
            )
            self._duplicates.add_fingerprint(
                memory.id, self._duplicates.compute_fingerprint(memory.text)
            )
        self._written.append(memory)
        return memory

    def record_audit_event(self, event_type: str, **details: Any) -> None:
        """Append an event that has no memory id."""
        self._append(event_type, None, details, None)

    def _store_content(self, memory: Memory) -> str:
        salt = os.urandom(16).hex()
        body = _encode_json({name: getattr(memory, name) for name in BLANK_CONTENT})
        self.db.execute("INSERT INTO wordings VALUES (?, ?, ?)", [self._seq + 1, salt, body])
        return hash_content(salt, body)

    def _append(
        self, event_type: str, memory_id: str | None, changes: dict[str, Any], digest: str | None
    ) -> None:
        self._seq += 1
        row = [self._seq, event_type, memory_id, self.at, *self._author, self.batch]
        row += [_encode_json(changes), digest]
        self._hash = hash_event(self._hash, row)
        self.db.execute(f"INSERT INTO events VALUES ({'?, ' * len(row)}?)", [*row, self._hash])
