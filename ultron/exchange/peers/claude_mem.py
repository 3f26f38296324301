"""Reads the observations and session summaries of claude-mem's export or database."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ultron.base.records import Record
from ultron.exchange.peers.rows import build_records, convert_row, map_kind

JsonList = str | list[str] | None
"""A list, which the database and the export both encode as a JSON string."""

_TABLES = {
    "observations": "observations",
    "summaries": "session_summaries",
    "sessions": "sdk_sessions",
}
_SUMMARY_FIELDS = ("request", "investigated", "learned", "completed", "next_steps", "notes")


class _Export(Struct):
    observations: list[Any]
    summaries: list[Any] = []
    sessions: list[dict[str, Any]] = []


class _Entry(Struct):
    project: str | None = None
    merged_into_project: str | None = None
    memory_session_id: str | None = None
    created_at: str | None = None
    created_at_epoch: float | None = None


class _Observation(Struct):
    type: str
    title: str | None = None
    subtitle: str | None = None
    narrative: str | None = None
    text: str | None = None
    facts: JsonList = None
    concepts: JsonList = None
    files_modified: JsonList = None


def matches_export(row: dict[str, Any]) -> bool:
    return "observations" in row and not row.keys().isdisjoint(("exportedat", "summaries"))


def read_database(db: sqlite3.Connection, path: Path) -> Iterator[Record]:
    tables = {
        key: [dict(row) for row in db.execute(f"SELECT * FROM {table} ORDER BY id")]
        for key, table in _TABLES.items()
    }
    return convert_export(Record(str(path), tables), str(path))


def convert_export(record: Record, origin: str) -> Iterator[Record]:
    export = convert_row(*record, _Export)
    conversations = {
        str(session.get("memory_session_id")): session.get("content_session_id")
        for session in export.sessions
    }
    for label, rows, convert in (
        ("observation", export.observations, _convert_observation),
        ("summary", export.summaries, _convert_summary),
    ):
        for number, row in enumerate(rows, 1):
            name = f"id {row['id']}" if isinstance(row, dict) and "id" in row else number
            location = f"{record.location}, {label} {name}"
            entry = convert_row(location, row, _Entry)
            text, fields = convert(location, row)
            yield from build_records(
                location,
                text,
                # A worktree's project is named PARENT/WORKTREE.
                project=(entry.merged_into_project or entry.project or "").partition("/")[0],
                created_at=entry.created_at or entry.created_at_epoch,
                conversation=conversations.get(entry.memory_session_id or ""),
                origin=origin,
                **fields,
            )


def _convert_observation(location: str, row: Any) -> tuple[str, dict[str, Any]]:
    observation = convert_row(location, row, _Observation)
    body = observation.narrative or observation.text
    heading = ": ".join(filter(None, (observation.title, observation.subtitle)))
    facts = "\n".join(f"- {fact}" for fact in _parse_list(observation.facts))
    files = ", ".join(_parse_list(observation.files_modified))
    paragraphs = (body or heading, facts, files and f"Files: {files}")
    return "\n\n".join(filter(None, paragraphs)), {
        "title": observation.title,
        "kind": map_kind(observation.type) or "fact",
        "tags": _parse_list(observation.concepts),
        "private": observation.type == "sensitive",
    }


def _convert_summary(location: str, row: Any) -> tuple[str, dict[str, Any]]:
    sections = {
        name.replace("_", " ").capitalize(): convert_row(f"{location}, {name}", row[name], str)
        for name in _SUMMARY_FIELDS
        if row.get(name)
    }
    return "\n\n".join(f"{name}: {text}" for name, text in sections.items()), {"kind": "summary"}


def _parse_list(value: JsonList) -> list[str]:
    """Early versions stored a single value without encoding it."""
    items: Any = value or []
    if isinstance(items, str):
        with suppress(ValueError, RecursionError):
            items = json.loads(items)
    return [str(item) for item in (items if isinstance(items, list) else [items]) if item]
