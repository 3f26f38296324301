"""BM25 over passages, turns and whole conversations, with IDF computed within the scope."""

import math
from dataclasses import dataclass

import numpy as np

from ultron.history.masked_passages import MaskedPassages
from ultron.history.passage_table import Integers, Mask, PassageTable, parse_integers
from ultron.history.store import HistoryStore
from ultron.kernel.terms import extract_terms
from ultron.recall.embedding.network import Floats
from ultron.recall.keywords import build_match_expression, select_topical_terms

# Only the newest postings of a very common term are read; such a term has little weight.
_POSTINGS_BUDGET, _MIN_POSTINGS = 240_000, 4000
_SATURATION = 1.2


@dataclass(frozen=True)
class KeywordScores:
    """Each score is a share of the total weight of the query's terms."""

    weights: dict[str, float]
    unknown: list[str]
    """The terms that no passage in the scope has."""
    passages: Floats
    turns: Floats
    """By `PassageTable.turn_indexes`."""
    conversations: Floats
    """By conversation number, as are `coverage` and `sizes`."""
    coverage: Floats
    sizes: Integers


def score_keywords(
    store: HistoryStore, table: PassageTable, scope: Mask, text: str, masked: MaskedPassages | None
) -> KeywordScores:
    distinct = list(dict.fromkeys(extract_terms(text)))
    terms = select_topical_terms(distinct) or distinct[:4]
    ids = table.ids[scope]
    sizes = np.bincount(table.conversations[scope])
    turn_sizes = np.bincount(table.turn_indexes[scope])
    conversation_count, mean_length = int(np.count_nonzero(sizes)), table.term_counts[scope].mean()
    conversation_norms, turn_norms = map(_compute_length_norms, (sizes, turn_sizes))
    passages, turns = np.zeros(len(table.ids), np.float32), np.zeros(len(turn_sizes), np.float32)
    conversations, coverage = np.zeros((2, len(sizes)), np.float32)
    weights, unknown, conversation_total = {}, [], 0.0
    limit = max(_POSTINGS_BUDGET // max(len(terms), 1), _MIN_POSTINGS)
    for term in terms:
        postings = parse_integers(
            store.fetch_scalar(
                "SELECT group_concat(rowid) FROM (SELECT rowid FROM passage_terms WHERE"
                " passage_terms MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?)",
                [build_match_expression(term), int(ids[0]), int(ids[-1]), limit],
            )
        )
        indexes = table.find_indexes(postings[::-1], scope)
        if masked and len(indexes):
            matches = table.ids[indexes]
            indexes = indexes[~np.isin(matches, masked.find_masked_matches(term, matches.tolist()))]
        scanned = len(ids) - (np.searchsorted(ids, postings[-1]) if len(postings) == limit else 0)
        weights[term] = weight = _compute_idf(len(indexes) * len(ids) / scanned, len(ids))
        if not len(indexes):
            unknown.append(term)
            continue
        passages[indexes] += weight * _saturate(
            1, 0.6 + 0.4 * table.term_counts[indexes] / mean_length
        )
        matched, counts = np.unique(table.turn_indexes[indexes], return_counts=True)
        turns[matched] += weight * _saturate(counts, turn_norms[matched])
        matched, counts = np.unique(table.conversations[indexes], return_counts=True)
        conversation_weight = _compute_idf(len(matched) * len(ids) / scanned, conversation_count)
        conversations[matched] += conversation_weight * _saturate(
            counts, conversation_norms[matched]
        )
        conversation_total += conversation_weight
        coverage[matched] += weight
    total = sum(weights.values()) or 1.0
    known_share = 1 - sum(weights[term] for term in unknown) / total
    conversations *= known_share / (conversation_total or 1.0)
    return KeywordScores(
        weights, unknown, passages / total, turns / total, conversations, coverage / total, sizes
    )


def _compute_idf(count: float, total: int) -> float:
    count = min(count, total)
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def _compute_length_norms(sizes: Integers) -> Floats:
    norms: Floats = (0.4 + 0.6 * sizes / sizes[sizes > 0].mean()).astype(np.float32)
    return norms


def _saturate(counts: Integers | int, length_norms: np.ndarray) -> np.ndarray:
    return np.asarray(counts * (_SATURATION + 1) / (counts + _SATURATION * length_norms))
