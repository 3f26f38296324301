"""Finds the conversations that may answer a query, and the signals that rank them."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ultron.history.keywords import KeywordScores, score_keywords
from ultron.history.masked_passages import MaskedPassages
from ultron.history.messages import Message, join_text
from ultron.history.passage_table import Integers, Mask, PassageTable
from ultron.history.store import HistoryStore
from ultron.history.vectors import HistoryVectors
from ultron.kernel.terms import extract_terms
from ultron.recall.embedding.encoder import normalize_vectors
from ultron.recall.embedding.network import Floats
from ultron.recall.keywords import extract_literals

_DENSE_LIMIT, _KEYWORD_LIMIT, _CONVERSATION_LIMIT = 100, 50, 10
_SUMMED_PASSAGES, _BASELINE_RANK = 3, 60
_MAX_FITTED_PASSAGES = 5000


@dataclass(frozen=True)
class Candidate:
    """One conversation, with the passage that matches best."""

    index: int
    """In the `PassageTable`."""
    messages: list[Message]
    signals: dict[str, float]
    is_embedded: bool


def collect_candidates(
    store: HistoryStore,
    table: PassageTable,
    scope: Mask,
    text: str,
    k: int,
    masked: MaskedPassages | None,
    vectors: HistoryVectors | None,
) -> list[Candidate]:
    keywords = score_keywords(store, table, scope, text, masked)
    indexes = _select_keyword_matches(table, keywords, k)
    similarities = np.zeros(len(indexes), np.float32)
    is_embedded = np.zeros(len(indexes), bool)
    if vectors:
        indexes, similarities, is_embedded = _add_nearest(
            table, scope, text, k, indexes, vectors, masked
        )
    if not len(indexes):
        return []
    passages = (masked or store).read_passages(table.ids[indexes].tolist())
    messages = [passages.get(passage_id, []) for passage_id in table.ids[indexes].tolist()]
    pairs, literals = _match_phrases(text, keywords, list(map(join_text, messages)))
    keyword = keywords.passages[indexes]
    fused = 2 * similarities + keyword
    excess = np.maximum(similarities - np.sort(similarities)[::-1][:_BASELINE_RANK][-1], 0)
    columns = {
        "passage_keywords": keyword,
        "turn_keywords": keywords.turns[table.turn_indexes[indexes]],
        "pairs": pairs,
        "literals": literals,
        "similarity": similarities,
        "fused": fused,
    }
    display_scores = fused + literals + 0.3 * pairs + 0.1 * table.is_prose[indexes]
    query_signals = _describe_query(keywords, int(scope.sum()))
    numbers, mean_size = table.conversations[indexes], keywords.sizes[keywords.sizes > 0].mean()
    matrix, candidates = np.stack(list(columns.values())), []
    for number in np.unique(numbers).tolist():
        members = np.flatnonzero(numbers == number)
        best = members[display_scores[members].argmax()]
        signals = dict(zip(columns, matrix[:, members].max(axis=1).tolist(), strict=True)) | {
            "conversation_keywords": float(keywords.conversations[number]),
            "coverage": float(keywords.coverage[number]),
            "support": float(np.sort(excess[members])[-_SUMMED_PASSAGES:].sum()) / _SUMMED_PASSAGES,
            "size": math.log(keywords.sizes[number] / mean_size) / 5,
        }
        has_vector = bool(is_embedded[members].any())
        signals |= query_signals
        candidates.append(Candidate(int(indexes[best]), messages[best], signals, has_vector))
    return candidates


def _select_keyword_matches(table: PassageTable, keywords: KeywordScores, k: int) -> Integers:
    """Return the best passages, and the best one in each of the best conversations."""
    matches = np.flatnonzero(keywords.passages)
    if len(matches) > 5000:
        matches = matches[np.argpartition(-keywords.passages[matches], 5000)[:5000]]
    matches = matches[np.lexsort((-matches, -keywords.passages[matches]))]
    numbers, firsts = np.unique(table.conversations[matches], return_index=True)
    limit = max(k, _CONVERSATION_LIMIT)
    best = firsts[np.argsort(-keywords.conversations[numbers], kind="stable")[:limit]]
    return np.union1d(matches[:_KEYWORD_LIMIT], matches[best])


def _add_nearest(
    table: PassageTable,
    scope: Mask,
    text: str,
    k: int,
    indexes: Integers,
    vectors: HistoryVectors,
    masked: MaskedPassages | None,
) -> tuple[Integers, Floats, Mask]:
    """Return `indexes` with the nearest passages, their similarities, and which are embedded."""
    mean = vectors.mean
    query = normalize_vectors(vectors.encoder.embed_query(text).vector - mean)
    limit, share = max(_DENSE_LIMIT, 5 * k), scope.mean()
    if share > 0.25:  # cheaper than a filter with thousands of values
        nearest = vectors.backend.find_nearest(query, round(limit / share), None)
    else:
        numbers = np.flatnonzero(np.bincount(table.conversations[scope]))
        nearest = vectors.backend.find_nearest(query, 3 * limit, list(map(str, numbers)))
    neighbors = table.find_indexes(np.array(nearest, np.int64), scope)[:limit]
    # The vector of a masked passage encodes its quotation, so only its keywords may find it.
    candidate_ids = table.ids[np.union1d(indexes, neighbors)].tolist()
    masked_ids = masked.select_masked(candidate_ids) if masked else {}
    indexes = np.union1d(indexes, neighbors[~np.isin(table.ids[neighbors], list(masked_ids))])
    ids = table.ids[indexes].tolist()
    stored = vectors.backend.fetch_vectors([each for each in ids if each not in masked_ids])
    is_embedded = np.array([passage_id in stored for passage_id in ids], bool)
    similarities = np.zeros(len(ids), np.float32)
    if stored:
        matrix = np.stack([stored[passage_id] for passage_id in ids if passage_id in stored])
        similarities[is_embedded] = normalize_vectors(matrix - mean) @ query
        # A passage that awaits its vector is not penalised for it.
        is_pending = table.is_prose[indexes] & ~is_embedded
        similarities[is_pending] = np.quantile(similarities[is_embedded], 0.9)
    return indexes, similarities, is_embedded


def _match_phrases(
    text: str, keywords: KeywordScores, passages: list[str]
) -> tuple[Floats, Floats]:
    """Return the share of the query's adjacent terms, and of its literals, in each passage."""
    pair_weights = {
        f" {first} {second} ": keywords.weights.get(first, 0) + keywords.weights.get(second, 0)
        for first, second in pairwise(extract_terms(text)[:100])
    }
    total, literals = sum(pair_weights.values()) or 1.0, extract_literals(text)
    pair_shares, literal_shares = np.zeros((2, len(passages)), np.float32)
    for index, passage in enumerate(passages):
        terms, folded = f" {' '.join(extract_terms(passage))} ", passage.casefold()
        pair_shares[index] = sum(w for pair, w in pair_weights.items() if pair in terms) / total
        literal_shares[index] = sum(item in folded for item in literals) / max(len(literals), 1)
    return pair_shares, literal_shares


def _describe_query(keywords: KeywordScores, passage_count: int) -> dict[str, float]:
    total = sum(keywords.weights.values()) or 1.0
    unknown_share = sum(keywords.weights[term] for term in keywords.unknown) / total
    # When many terms are unknown, the query is in another language rather than off the subject.
    is_foreign = unknown_share > 0.5 and len(keywords.unknown) > 2
    scope_size = math.log(min(passage_count, _MAX_FITTED_PASSAGES), _MAX_FITTED_PASSAGES)
    return {
        "unknown_terms": 0.0 if is_foreign else min(len(keywords.unknown), 2) / 2 * scope_size**6,
        "is_foreign": float(is_foreign),
        # More passages give higher scores by chance, and make an unknown term more telling.
        "scope_size": scope_size,
    }
