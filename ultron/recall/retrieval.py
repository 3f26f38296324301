"""Retrieves a query's candidates from the keyword and vector indexes, and adds their signals."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ultron.kernel.store import Store
from ultron.recall.candidates import Pool, read_candidates
from ultron.recall.dates import parse_period
from ultron.recall.embedding.passages import find_best_passage, split_passages, truncate_prompt
from ultron.recall.example_features import has_examples, search_examples
from ultron.recall.keywords import search_keywords
from ultron.recall.lexical_features import add_lexical_signals
from ultron.recall.results import Query
from ultron.recall.scope import ScopeView

if TYPE_CHECKING:
    from ultron.recall.index.indexer import Indexer

_DENSE_LIMIT, _KEYWORD_LIMIT, _KEYWORD_ONLY_LIMIT = 28, 14, 48
_NEIGHBOUR_ANCHOR_COUNT = 3


def retrieve_by_keywords(store: Store, view: ScopeView, request: Query) -> Pool:
    text = truncate_prompt(request.text)
    keywords = search_keywords(store, view, text, max(request.k, _KEYWORD_ONLY_LIMIT))
    numbers = [*keywords.numbers, *search_examples(store, view, keywords)]
    candidates = read_candidates(store, view.scope, numbers)
    for candidate in candidates:
        parts = split_passages(candidate.text, candidate.title)
        candidate.passage = find_best_passage(parts, keywords.weights)
    pool = Pool(text, keywords, len(view.numbers), candidates)
    add_lexical_signals(pool, parse_period(text, time.time()), request.previous)
    return pool


def retrieve_hybrid(
    store: Store, view: ScopeView, request: Query, indexer: "Indexer", redact: Callable[[str], str]
) -> Pool:
    # These import numpy, which the keyword path must not load.
    from ultron.recall.dense_features import add_dense_signals
    from ultron.recall.dense_search import find_in_period, find_nearest_memories

    text = truncate_prompt(request.text)
    # A server gets only the vector of the redacted text; candidates are scored here, on all of it.
    # Cutting before redacting could leave half a secret, or a passage without its <private> tag.
    index_query = indexer.encoder.embed_query(
        truncate_prompt(redact(request.text)) if indexer.is_remote else text
    )
    query = indexer.encoder.embed_query(text)
    keywords = search_keywords(store, view, text, max(request.k, _KEYWORD_LIMIT))
    nearest = find_nearest_memories(
        indexer,
        view,
        index_query,
        max(request.k, _DENSE_LIMIT),
        has_examples=has_examples(store, view),
    )
    top_numbers = [*list(nearest.passages)[:_NEIGHBOUR_ANCHOR_COUNT], *keywords.numbers[:1]]
    neighbours = [number + step for number in top_numbers for step in (1, -1)]
    period = parse_period(text, time.time())
    dated = find_in_period(period, store, view, indexer, index_query) if period else []
    numbers = [*keywords.numbers, *nearest.passages, *neighbours, *dated]
    numbers += [*nearest.examples, *search_examples(store, view, keywords)]
    candidates = read_candidates(store, view.scope, numbers)
    for candidate in candidates:
        candidate.passage = nearest.passages.get(candidate.number)
    pool = Pool(text, keywords, len(view.numbers), candidates)
    add_dense_signals(pool, indexer, query, nearest.examples)
    add_lexical_signals(pool, period, request.previous)
    return pool
