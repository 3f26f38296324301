"""Reads mem0's `get_all` JSON, its local Qdrant store, and its history.db."""

import io
import pickle
import sqlite3
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from msgspec import Struct

from ultron.base.errors import InvalidInput
from ultron.base.records import Record, to_list
from ultron.base.times import DAY, parse_time
from ultron.exchange.peers.rows import build_records, convert_row, map_kind

_LIST_KEYS = ("results", "memories")
_REMOVED_STATES = ("deleted", "archived")


class _Memory(Struct):
    memory: str
    metadata: dict[str, Any] | None = None
    categories: list[str] | None = None
    expiration_date: str | None = None


def matches_export(row: dict[str, Any]) -> bool:
    items = _get_items(row)
    return items is not None and (
        not items or any(isinstance(item, dict) and "memory" in item for item in items)
    )


def matches_memory(row: dict[str, Any]) -> bool:
    """The library gives each memory a `hash`, and the hosted platform `categories`."""
    has_marker = "hash" in row or "categories" in row or row.keys() >= {"user_id", "metadata"}
    return has_marker and "id" in row and "memory" in row and "text" not in row


def _get_items(row: dict[str, Any]) -> list[Any] | None:
    return next((row[key] for key in _LIST_KEYS if isinstance(row.get(key), list)), None)


def convert_export(record: Record, origin: str) -> Iterator[Record]:
    for number, item in enumerate(_get_items(record.fields) or (), 1):
        yield from convert_memory(Record(f"{record.location}, memory {number}", item), origin)


def convert_memory(record: Record, origin: str) -> Iterator[Record]:
    location, row = record
    memory = convert_row(location, row, _Memory)
    metadata, expires_at = memory.metadata or {}, None
    if expiration := memory.expiration_date:
        with record.prefix_errors():
            expires_at = _parse_expiration(expiration)
    is_expired = expires_at is not None and expires_at <= time.time()
    if is_expired or row.get("state") in _REMOVED_STATES or row.get("deleted_at"):
        return
    categories = [*to_list(metadata.get("category")), *(memory.categories or ())]
    project = metadata.get("project") or metadata.get("project_id") or row.get("app_id")
    defaults = {
        "kind": map_kind(metadata.get("kind"), metadata.get("type"), *categories),
        "project": project,
        "tags": [*to_list(metadata.get("tags")), *categories],
        "expires_at": expires_at,
        "origin": origin,
    }
    stated = {name: value for name, value in row.items() if value is not None}
    yield from build_records(location, memory.memory, **defaults | stated)


def _parse_expiration(value: str) -> float:
    """mem0 keeps a memory through the whole UTC day of its `expiration_date`."""
    is_date = len(value) == len(date.min.isoformat())
    return parse_time(f"{value}T00:00:00Z") + DAY if is_date else parse_time(value)


def read_history(db: sqlite3.Connection, path: Path) -> Iterator[Record]:
    """Replay the change log. It has no metadata, so each memory needs a review."""
    memories: dict[str, dict[str, Any]] = {}
    for row in db.execute("SELECT * FROM history ORDER BY rowid"):
        if row["event"] == "DELETE" or row["is_deleted"]:
            memories.pop(row["memory_id"], None)
        elif row["new_memory"]:
            memory = memories.setdefault(row["memory_id"], {"created_at": row["created_at"]})
            memory |= {"memory": row["new_memory"], "updated_at": row["updated_at"]}
    for memory_id, memory in memories.items():
        fields = memory | {"id": memory_id, "status": "proposed"}
        yield from convert_memory(Record(f"{path}, memory {memory_id}", fields), str(path))


class _PickledObject:
    """Replaces every class and function that a pickle names, so that loading one runs no code."""

    state: Any = None

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_PickledObject]:
        return _PickledObject


def read_qdrant_points(db: sqlite3.Connection, path: Path) -> Iterator[Record]:
    """Qdrant's local mode stores each point as a pickled Pydantic model."""
    for row_id, blob in db.execute("SELECT rowid, point FROM points ORDER BY rowid"):
        location = f"{path}, point {row_id}"
        try:
            point = _DataUnpickler(io.BytesIO(blob)).load().state["__dict__"]
            payload, point_id = dict(point["payload"]), point["id"]
        except Exception as error:  # a corrupt pickle can raise any exception
            raise InvalidInput(f"{location}: not a Qdrant point ({error!r})") from error
        if "linked_memory_ids" in payload and "hash" not in payload:  # the entity index
            continue
        fields = {key: payload.get(key) for key in ("created_at", "updated_at", "expiration_date")}
        fields |= {"id": point_id, "memory": payload.get("data"), "metadata": payload}
        yield from convert_memory(Record(location, fields), str(path))
