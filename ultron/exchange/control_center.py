"""Reads the brain.db of ULTRON Control Center, without modifying it."""

import json
import time
from pathlib import Path
from typing import Any

from ultron.base.home import Home
from ultron.exchange.foreign_database import open_database_copy
from ultron.kernel.memory import UNASSIGNED, Draft, Kind, Status

Row = dict[str, Any]

_KINDS: dict[str, Kind] = {
    "preference": "preference",
    "constraint": "rule",
    "decision": "decision",
    "architecture": "decision",
    "task": "task",
    "error_resolution": "fix",
    "session_summary": "summary",
}
_STATUSES: dict[str, Status] = {
    "active": "active",
    "rejected": "rejected",
    "stale": "deprecated",
    "deprecated": "deprecated",
}
PROJECT_SCOPES = ("project", "repo", "branch", "session", "workflow", "agent", "skill")


def read_drafts(path: Path, home: Home) -> list[Draft]:
    """Return its memories and open candidates. Each `project` is a name, `UNASSIGNED` or None."""
    items, candidates = _read_tables(path, home)
    # An approved or merged candidate is already among the items, with another id.
    undecided = [row for row in candidates if row.get("status") not in ("approved", "merged")]
    all_drafts = (_build_draft(row, path) for row in [*items, *map(_convert_candidate, undecided)])
    return [draft for draft in all_drafts if draft.text]


def _read_tables(path: Path, home: Home) -> tuple[list[Row], list[Row]]:
    with open_database_copy(path, home, "brain.db of ULTRON Control Center") as db:
        db.execute("SELECT qdrant_point_id, type, scope, status FROM memory_items LIMIT 0")
        db.execute("SELECT proposed_type, proposed_scope FROM memory_candidates LIMIT 0")
        items = db.execute("SELECT * FROM memory_items ORDER BY created_at").fetchall()
        candidates = db.execute("SELECT * FROM memory_candidates ORDER BY created_at")
        return list(map(dict, items)), list(map(dict, candidates))


def _convert_candidate(candidate: Row) -> Row:
    item = {name.removeprefix("proposed_"): value for name, value in candidate.items()}
    return item | {"sensitivity": candidate.get("risk_level")}


def _build_draft(row: Row, path: Path) -> Draft:
    tags = _parse_string_list(row.get("tags"))
    tagged = [tag.removeprefix("project:") for tag in tags if tag.startswith("project:")]
    project = row.get("project_id") or next(iter(tagged), None) or row.get("repo_id")
    confidence = row.get("confidence")
    return Draft(
        f"{_build_text(row)}\n\n{_format_code_location(row)}".strip(),
        title=row.get("title") or None,
        kind=_KINDS.get(row["type"], "fact"),
        project=(project or UNASSIGNED) if row["scope"] in PROJECT_SCOPES else None,
        sensitivity="private" if row.get("sensitivity") in ("private", "secret") else "normal",
        source="import",
        confidence=min(max(confidence, 0.0), 1.0) if isinstance(confidence, int | float) else 0.5,
        tags=tuple(tag for tag in tags if not tag.startswith("project:")),
        pinned=bool(row.get("pinned")),
        untrusted=row["status"] == "quarantined" or row.get("source") == "tool_observed",
        origin=str(path),
        conversation=row.get("source_session_id") or None,
        superseded_by=row.get("superseded_by") or None,
        expires_at=_convert_milliseconds(row.get("expires_at")),
        id=row["id"],
        status=_convert_status(row),
        created_at=_convert_milliseconds(row.get("created_at")),
        updated_at=_convert_milliseconds(row.get("updated_at")),
    )


def _build_text(row: Row) -> str:
    summary, content = (str(row.get(name) or "").strip() for name in ("summary", "content"))
    if summary.rstrip(".…") in content:
        summary = ""
    elif content in summary:
        content = ""
    return f"{summary}\n\n{content}".strip() or str(row.get("title") or "").strip()


def _format_code_location(row: Row) -> str:
    """Format a code fact's columns for its text, so that they are searched and recalled."""
    labels = {"symbol": "Symbol", "file_path": "File", "line": "Line", "signature": "Signature"}
    values = {name: str(row.get(name) or "").strip() for name in labels}
    if values["file_path"] and values["line"]:
        values["file_path"] += f":{values.pop('line')}"
    return "\n".join(f"{labels[name]}: {value}" for name, value in values.items() if value)


def _convert_status(row: Row) -> Status:
    status = _STATUSES.get(row["status"], "proposed")
    closed_at = _convert_milliseconds(row.get("valid_to"))
    if status == "active" and closed_at and closed_at <= time.time():
        status = "deprecated"  # Control Center hides these whatever their status
    return "superseded" if status == "deprecated" and row.get("superseded_by") else status


def _convert_milliseconds(milliseconds: Any) -> float | None:
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and milliseconds else None


def _parse_string_list(array: Any) -> list[str]:
    try:
        values = json.loads(array or "[]")
    except ValueError:
        return []
    return [str(value) for value in values] if isinstance(values, list) else []
