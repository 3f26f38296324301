"""Nearest-neighbour search in the vector index, within a scope."""

import json
from dataclasses import dataclass, field

from ultron.kernel.store import Store
from ultron.recall.dates import Period, widen_period
from ultron.recall.embedding.encoder import Embedding
from ultron.recall.embedding.passages import MAX_PASSAGES
from ultron.recall.example_features import EXAMPLE_LIMIT
from ultron.recall.index.indexer import Indexer, is_example_point
from ultron.recall.scope import ScopeView

_MAX_SEARCH_LIMIT = 20_000
_DATE_SEARCH_LIMIT, _DATE_MATCH_LIMIT = 250, 8


@dataclass(frozen=True, slots=True)
class NearestMemories:
    passages: dict[int, int] = field(default_factory=dict)
    """The index of the nearest passage by memory number, nearest first."""
    examples: dict[int, int] = field(default_factory=dict)
    """The point id of the nearest example query by memory number."""


def find_nearest_memories(
    indexer: Indexer, view: ScopeView, query: Embedding, limit: int, *, has_examples: bool = False
) -> NearestMemories:
    """Return up to `limit` memories in `view` by passage. Examples do not count towards it."""
    scope, backend = view.scope, indexer.backend
    # A filter costs more than it saves when the view holds most of the index.
    should_filter = not scope.all_projects and 2 * len(view.numbers) < backend.count()
    projects = ["", *scope.projects] if should_filter else None
    result_count, search_limit = min(limit, len(view.numbers)), (6 if has_examples else 2) * limit
    nearest = NearestMemories()
    while len(nearest.passages) < result_count:
        ids = backend.find_nearest(query.vector, search_limit, projects)
        for id_ in ids:
            number, passage = divmod(id_, MAX_PASSAGES)
            if number not in view.numbers:
                continue
            if is_example_point(id_):
                if len(nearest.examples) < EXAMPLE_LIMIT:
                    nearest.examples.setdefault(number, id_)
            elif len(nearest.passages) < result_count:
                nearest.passages.setdefault(number, passage)
        if len(ids) < search_limit or search_limit > _MAX_SEARCH_LIMIT:
            break
        search_limit *= 4
    return nearest


def find_in_period(
    period: Period, store: Store, view: ScopeView, indexer: Indexer, query: Embedding
) -> list[int]:
    """Return the numbers of the nearest memories that were created in `period`."""
    start, end = widen_period(period)
    ranked = list(find_nearest_memories(indexer, view, query, _DATE_SEARCH_LIMIT).passages)
    rows = store.query(
        "SELECT number FROM json_each(?) CROSS JOIN memories ON number = value"
        " WHERE created_at >= ? AND created_at < ? LIMIT ?",
        [json.dumps(ranked), start, end, _DATE_MATCH_LIMIT],
    )
    return [row[0] for row in rows]
