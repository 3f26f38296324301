"""The clean-up queues: active memories that may be redundant or out of date."""

import json
import time
from collections.abc import Iterable
from typing import Any

from ultron.base.errors import InvalidInput, NotFound
from ultron.base.times import DAY
from ultron.curation.missing_references import ReferenceChecker
from ultron.delivery.injection_history import list_ever_injected_ids, list_recall_projects
from ultron.kernel.store import Store

Row = dict[str, Any]

UNUSED_DAYS = 30
PAIR_QUEUES = ("duplicates", "conflicts")
QUEUES = {
    "duplicates": "Pairs that seem to say the same thing.",
    "conflicts": "Pairs in one scope that seem to contradict each other.",
    "expired": "Past their end date, so no longer recalled.",
    "never-recalled": f"Given to no assistant in {UNUSED_DAYS} days or more of use.",
    "missing-files": "They name a path, script or target that their project no longer has.",
}

_MEMORIES = """
    SELECT m.id, m.text, p.name AS project, m.created_at, {extra}
    FROM memories m LEFT JOIN projects p ON p.id = m.project
    WHERE m.status = 'active' AND {condition}
      AND m.id NOT IN (SELECT memory_id FROM cleanup_dismissals WHERE queue = :queue)
    ORDER BY m.number
"""
# Each pair once, newer memory first. A project memory may override a global one, so those do not
# conflict.
_PAIRS = """
    SELECT DISTINCT new.id, new.text, old.id AS other_id, old.text AS other_text,
           (SELECT name FROM projects WHERE id = coalesce(new.project, old.project)) AS project,
           new.created_at, old.created_at AS other_created_at
    FROM cleanup_comparisons c
    CROSS JOIN memories m ON m.id = c.memory_id AND m.updated_at = c.updated_at
    CROSS JOIN memories o ON o.id = c.other_id AND o.updated_at = c.other_updated_at
    CROSS JOIN memories new
        ON new.id = iif((m.created_at, m.number) > (o.created_at, o.number), m.id, o.id)
    CROSS JOIN memories old ON old.id = iif(new.id = m.id, o.id, m.id)
    WHERE m.status = 'active' AND o.status = 'active' AND {condition}
      AND NOT EXISTS (SELECT 1 FROM cleanup_dismissals
                      WHERE queue = :queue AND memory_id = new.id AND other_id = old.id)
    ORDER BY new.created_at DESC
"""
_QUERIES = {
    "duplicates": _PAIRS.format(condition="c.relation = 'repeats'"),
    "conflicts": _PAIRS.format(condition="c.relation = 'contradicts' AND m.project IS o.project"),
    "expired": _MEMORIES.format(extra="m.expires_at", condition="m.expires_at <= :now"),
    # Both the memory and a recall within its scope must predate :cutoff.
    "never-recalled": _MEMORIES.format(
        extra="m.kind",
        condition="""
            NOT m.pinned AND m.sensitivity = 'normal' AND coalesce(m.expires_at > :now, true)
            AND m.updated_at < :cutoff
            AND iif(m.project IS NULL, json_array_length(:recall_projects),
                    m.project IN (SELECT value FROM json_each(:recall_projects)))
            AND m.id NOT IN (SELECT value FROM json_each(:injected_ids))
            AND (SELECT at FROM events WHERE memory_id = m.id ORDER BY seq LIMIT 1) < :cutoff
        """,
    ),
    "missing-files": _MEMORIES.format(
        extra="m.origin, p.folder",
        condition="""
            p.folder IS NOT NULL AND coalesce(m.expires_at > :now, true)
            AND (m.text GLOB '*[/`]*' OR m.text GLOB '* run *')
        """,
    ),
}


def list_items(store: Store, queue: str) -> list[Row]:
    if queue not in QUEUES:
        raise InvalidInput(f"There is no queue {queue!r}. The queues are: {', '.join(QUEUES)}.")
    now = time.time()
    params: dict[str, Any] = {"queue": queue, "now": now, "cutoff": now - UNUSED_DAYS * DAY}
    if queue == "never-recalled":
        params["recall_projects"] = json.dumps(list_recall_projects(store, params["cutoff"]))
        params["injected_ids"] = json.dumps(list_ever_injected_ids(store))
    rows = [dict(row) for row in store.query(_QUERIES[queue], params)]
    return _filter_missing_files(rows) if queue == "missing-files" else rows


def dismiss_items(store: Store, queue: str, rows: Iterable[Row]) -> None:
    """Exclude `rows` from `queue` permanently, without changing their memories."""
    with store.transaction() as db:
        db.executemany(
            "INSERT OR IGNORE INTO cleanup_dismissals VALUES (?, ?, ?)",
            [(queue, row["id"], row.get("other_id", "")) for row in rows],
        )


def dismiss_memory(store: Store, queue: str, memory_id: str) -> None:
    items = list_items(store, queue)
    rows = [item for item in items if memory_id in (item["id"], item.get("other_id"))]
    if not rows:
        raise NotFound(f"{memory_id} is not in the queue {queue}.")
    dismiss_items(store, queue, rows)


def _filter_missing_files(rows: list[Row]) -> list[Row]:
    checker = ReferenceChecker()
    return [
        row | {"missing": missing}
        for row in rows
        if (missing := checker.list_missing(row["text"], row.pop("folder"), row["origin"]))
    ]
