"""Ranks a pool's candidates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ultron.recall.candidates import Pool
from ultron.recall.code_ranking import reorder_code_scores
from ultron.recall.example_features import find_close_examples
from ultron.recall.results import Method
from ultron.recall.scoring import Scorer, load_scorer

RERANK_DEPTH = 16
_RRF_K = 60

CrossEncoder = Callable[[str, Sequence[str]], list[float]]


@dataclass(frozen=True, slots=True)
class RankedPool:
    pool: Pool
    scores: list[float]
    """One score for each candidate, in pool order."""
    order: list[int]
    """Indexes into the pool, best first."""


def sort_indexes(scores: Sequence[float]) -> list[int]:
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def rank_pool(pool: Pool, method: Method) -> RankedPool:
    if not pool.candidates:
        return RankedPool(pool, [], [])
    add_fusion_signals(pool, load_scorer(f"{pool.family}-rank"))
    scores = add_example_scores(pool, load_scorer(f"{pool.family}-example-rank"))
    if pool.family == "hybrid" and method == "dense":
        scores = pool.signals["dense"]
    elif pool.family == "hybrid" and method == "rrf":
        scores = _fuse_reciprocal_ranks(pool)
    return RankedPool(pool, scores, sort_indexes(scores))


def add_example_scores(pool: Pool, example_ranker: Scorer) -> list[float]:
    """Return the fused scores plus a bonus for matching examples. A close example ranks first."""
    scores = list(pool.signals["fused"])
    indexes = [index for index, candidate in enumerate(pool.candidates) if candidate.example_terms]
    if not indexes:
        return scores
    for index, bonus in zip(indexes, example_ranker.score_pool(pool, indexes), strict=True):
        scores[index] += max(bonus, 0)
    best = max(scores)
    for index in find_close_examples(pool):
        scores[index] = best + pool.signals["example_overlap"][index] / 10 + 0.01
    return scores


def add_fusion_signals(pool: Pool, ranker: Scorer) -> None:
    """Add the fused score, its distance from the best, and its softmax as signals."""
    scores = reorder_code_scores(pool, ranker.score_pool(pool))
    best = max(scores)
    log_normalizer = math.log(sum(math.exp(score - best) for score in scores))
    pool.signals["fused"] = scores
    pool.signals["behind"] = [math.log1p(best - score) for score in scores]
    pool.signals["share"] = [math.exp(score - best - log_normalizer) for score in scores]


def rerank_pool(ranked: RankedPool, cross_encoder: CrossEncoder) -> RankedPool:
    """Reorder the top candidates by `cross_encoder` scores combined with their other signals."""
    pool = ranked.pool
    top_indexes, remaining_indexes = ranked.order[:RERANK_DEPTH], ranked.order[RERANK_DEPTH:]
    if not top_indexes:
        return ranked
    reranker_scores = cross_encoder(
        pool.text, [pool.candidates[index].get_matched_passage() for index in top_indexes]
    )
    add_reranker_signal(pool, dict(zip(top_indexes, reranker_scores, strict=True)))
    scores = load_scorer("deep-rank").score_pool(pool)
    top_indexes.sort(key=scores.__getitem__, reverse=True)
    for position, index in enumerate(remaining_indexes, 1):
        scores[index] = scores[top_indexes[-1]] - position / 100
    return RankedPool(pool, scores, top_indexes + remaining_indexes)


def add_reranker_signal(pool: Pool, reranker_scores: dict[int, float]) -> None:
    pool.signals["reranker"] = [
        reranker_scores.get(index, 0.0) for index in range(len(pool.candidates))
    ]


def _fuse_reciprocal_ranks(pool: Pool) -> list[float]:
    """Reciprocal rank fusion (Cormack et al., 2009)."""
    scores = [0.0] * len(pool.candidates)
    for source in ("dense", "bm25"):
        column = pool.signals[source]
        for position, index in enumerate(sort_indexes(column), 1):
            scores[index] += 1 / (_RRF_K + position) if column[index] else 0
    return scores
