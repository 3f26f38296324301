"""Checks the full-text index, `memory_terms`, against `memories`."""

import json

from ultron.kernel.example_terms import encode_example_terms
from ultron.kernel.store import Store
from ultron.kernel.terms import build_indexed_text

_ROWS_PER_TRANSACTION = 2000


def reconcile_terms(store: Store, *, repair: bool) -> list[str]:
    """Return the ids of the memories whose stored terms differ; rewrite them if `repair`."""
    drifted_ids = []
    last = store.fetch_scalar("SELECT max(number) FROM memories") or 0
    for start in range(0, last + 1, _ROWS_PER_TRANSACTION):
        with store.transaction() as db:
            rows = db.execute(
                "SELECT number, id, status, text, title, tags, example_queries, terms"
                " FROM memories LEFT JOIN memory_terms ON memory_terms.rowid = number"
                " WHERE number >= ? AND number < ?",
                [start, start + _ROWS_PER_TRANSACTION],
            ).fetchall()
            for number, memory_id, state, text, title, tags, examples, stored in rows:
                expected = (
                    None
                    if state == "forgotten"
                    else build_indexed_text(text, title, json.loads(tags))
                    + encode_example_terms(json.loads(examples))
                )
                if stored == expected:
                    continue
                drifted_ids.append(memory_id)
                if repair:
                    db.execute("DELETE FROM memory_terms WHERE rowid = ?", [number])
                if repair and expected is not None:
                    db.execute(
                        "INSERT INTO memory_terms (rowid, terms) VALUES (?, ?)", [number, expected]
                    )
    return drifted_ids
