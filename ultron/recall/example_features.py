"""Matches a query with the terms of the memories' `example_queries`, without a model or numpy."""

import heapq
from collections import defaultdict

from ultron.kernel.example_terms import EXAMPLE_MARKER
from ultron.kernel.store import Store
from ultron.recall.candidates import Pool
from ultron.recall.keywords import Keywords, compute_idf, get_postings
from ultron.recall.language import get_stop_words, get_vocabulary
from ultron.recall.scope import ScopeView

EXAMPLE_LIMIT = 12
"""The most candidates that each index adds for their examples."""

_EVERYDAY_TERM_WEIGHT, _STOP_WORD_WEIGHT = 0.5, 0.1
_CLOSE_OVERLAP, _CLOSE_SIMILARITY = 0.75, 0.7


def has_examples(store: Store, view: ScopeView) -> bool:
    return get_postings(store, view, EXAMPLE_MARKER)[0] > 0


def search_examples(store: Store, view: ScopeView, keywords: Keywords) -> list[int]:
    """Return the numbers of the memories whose examples best match `keywords`."""
    if not has_examples(store, view):
        return []
    phrases = [EXAMPLE_MARKER + term for term in keywords.weights]
    if 0 < len(keywords.sequence) <= 12:
        phrases.append(" ".join(EXAMPLE_MARKER + term for term in ["", *keywords.sequence]))
    scores: defaultdict[int, float] = defaultdict(float)
    for phrase in phrases:
        count, numbers = get_postings(store, view, phrase)
        weight = compute_idf(count, len(view.numbers))
        for number in numbers:
            scores[number] += weight
    return heapq.nlargest(EXAMPLE_LIMIT, scores, key=scores.__getitem__)


def add_example_signals(pool: Pool) -> None:
    """Add the best weighted Dice coefficient with an example, and the share of one that matches."""
    query_terms = set(pool.keywords.sequence)
    query_weight = _sum_weights(query_terms)
    overlaps, coverages = [], []
    for candidate in pool.candidates:
        overlap = coverage = 0.0
        for example in candidate.example_terms:
            terms = set(example.split())
            if shared_weight := _sum_weights(terms & query_terms):
                weight = _sum_weights(terms)
                overlap = max(overlap, 2 * shared_weight / (weight + query_weight))
                # Smoothed, since any long prompt contains a one-word example by chance.
                coverage = max(coverage, shared_weight / (weight + 1))
        overlaps.append(overlap)
        coverages.append(coverage)
    pool.signals |= {"example_overlap": overlaps, "example_coverage": coverages}
    pool.signals["has_examples"] = [float(bool(c.example_terms)) for c in pool.candidates]


def find_close_examples(pool: Pool) -> list[int]:
    """Return the indexes of the candidates with an example that nearly equals the query."""
    similarities = pool.signals.get("example_dense") or [0.0] * len(pool.candidates)
    return [
        index
        for index, overlap in enumerate(pool.signals["example_overlap"])
        if overlap >= _CLOSE_OVERLAP or similarities[index] >= _CLOSE_SIMILARITY
    ]


def _sum_weights(terms: set[str]) -> float:
    topical = terms - get_stop_words()
    everyday_count = len(topical & get_vocabulary("everyday"))
    return (
        len(topical)
        - (1 - _EVERYDAY_TERM_WEIGHT) * everyday_count
        + _STOP_WORD_WEIGHT * (len(terms) - len(topical))
    )
