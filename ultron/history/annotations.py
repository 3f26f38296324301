"""One project's messages as the lesson sources read them, and the annotations that they store."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from ultron.history.messages import Role
from ultron.history.store import HistoryStore

_BATCH_MESSAGES = 20_000


class Entry(NamedTuple):
    """A stored `Message`, with its id and position."""

    id: int
    number: int
    """The conversation's row, which `read_after` and `read_before` use."""
    conversation: str
    turn: int
    at: float
    role: Role
    agent: str
    text: str
    call: int
    tokens: int
    is_failed: bool
    is_scripted: bool


class Annotation(NamedTuple):
    message: Entry
    key: int
    data: bytes = b""


_COLUMNS = (
    "messages.id, number, conversations.id, turn, at, role, agent, text, call, tokens,"
    " is_failed, is_scripted"
)
_IN_PROJECT = "CROSS JOIN conversations ON number = conversation AND project = :project"


def hash_key(text: str) -> int:
    """Return an annotation key for `text` that fits in six bytes."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest()) >> 1


def list_projects_after(store: HistoryStore, message_id: int) -> list[str]:
    """Return the projects that have a message with an id above `message_id`."""
    rows = store.query(
        "SELECT DISTINCT project FROM conversations WHERE project NOT NULL AND number IN"
        " (SELECT conversation FROM messages WHERE id > ?)",
        [message_id],
    )
    return [project for (project,) in rows]


def delete_annotations(store: HistoryStore) -> None:
    with store.transaction() as db:
        db.execute("DELETE FROM annotations")


class ProjectHistory:
    def __init__(self, store: HistoryStore, project: str) -> None:
        self._store, self.project = store, project

    @cached_property
    def conversation_times(self) -> dict[str, float]:
        """The end of each conversation, by its id."""
        sql = "SELECT id, max(ended_at) FROM conversations WHERE project = ? GROUP BY id"
        return dict(map(tuple, self._store.query(sql, [self.project])))

    @cached_property
    def directories(self) -> list[str]:
        """The conversations' directories, the most used first."""
        rows = self._store.query(
            "SELECT directory FROM conversations WHERE project = ? AND directory != ''"
            " GROUP BY directory ORDER BY count(*) DESC",
            [self.project],
        )
        return [directory for (directory,) in rows]

    def iter_batches(self, roles: Sequence[Role], after: int, last: int) -> Iterator[list[Entry]]:
        """Yield the messages of `roles` with an id above `after` and up to `last`, in id order."""
        for start in range(after, last, _BATCH_MESSAGES):
            yield self._query_entries(
                f"FROM messages {_IN_PROJECT} WHERE messages.id > :start AND messages.id <= :stop"
                " AND role IN (SELECT value FROM json_each(:roles)) ORDER BY messages.id",
                start=start,
                stop=min(last, start + _BATCH_MESSAGES),
                roles=json.dumps(roles),
            )

    def read_after(self, message: Entry, limit: int) -> list[Entry]:
        """Return the next `limit` messages of the same conversation and agent."""
        return self._read_neighbors(message, limit, ">", "ASC")

    def read_before(self, message: Entry, limit: int) -> list[Entry]:
        """Return the previous `limit` messages of the same conversation and agent, latest first."""
        return self._read_neighbors(message, limit, "<", "DESC")

    def _read_neighbors(self, message: Entry, limit: int, operator: str, order: str) -> list[Entry]:
        # Two range scans of the index: with a row value, SQLite scans the whole turn.
        entries: list[Entry] = []
        for condition in (f"turn = :turn AND messages.id {operator} :id", f"turn {operator} :turn"):
            if len(entries) < limit:
                entries += self._query_entries(
                    f"FROM messages INDEXED BY messages_by_turn {_IN_PROJECT}"
                    f" WHERE conversation = :number AND {condition} AND agent = :agent"
                    f" ORDER BY turn {order}, messages.id {order} LIMIT :limit",
                    **message._asdict(),
                    limit=limit - len(entries),
                )
        return entries

    def save_annotations(self, source: str, annotations: Iterable[Annotation]) -> None:
        """Store `annotations`, except those whose message was erased meanwhile."""
        if rows := [(source, key, data, message.id) for message, key, data in annotations]:
            with self._store.transaction() as db:
                db.executemany(
                    "INSERT OR REPLACE INTO annotations"
                    " SELECT id, ?, ?, ? FROM messages WHERE id = ?",
                    rows,
                )

    def list_annotations(self, source: str, keys: Iterable[int] | None = None) -> list[Annotation]:
        """Return the annotations of `source` with one of `keys`, or all, oldest first."""
        has_key = "" if keys is None else " AND key IN (SELECT value FROM json_each(:keys))"
        rows = self._store.query(
            f"SELECT key, data, {_COLUMNS} FROM annotations INDEXED BY annotations_by_key"
            f" CROSS JOIN messages ON messages.id = message {_IN_PROJECT}"
            f" WHERE source = :source{has_key} ORDER BY at, message",
            {"project": self.project, "source": source, "keys": json.dumps(list(keys or ()))},
        )
        return [Annotation(Entry(*fields), key, data) for key, data, *fields in rows]

    def list_keys_after(self, source: str, message_id: int) -> set[int]:
        """Return the keys that `source` derived from the messages above `message_id`."""
        rows = self._store.query(
            "SELECT key FROM annotations CROSS JOIN messages ON messages.id = message"
            f" {_IN_PROJECT} WHERE message > :message AND +source = :source",
            {"project": self.project, "source": source, "message": message_id},
        )
        return {key for (key,) in rows}

    def _query_entries(self, clauses: str, **params: object) -> list[Entry]:
        rows = self._store.query(f"SELECT {_COLUMNS} {clauses}", params | {"project": self.project})
        return [Entry(*row) for row in rows]
