"""Decides whether a prompt recalls anything, and which candidates are accepted."""

from dataclasses import dataclass, field

from ultron.recall.candidates import Pool
from ultron.recall.example_features import find_close_examples
from ultron.recall.language import get_vocabulary
from ultron.recall.ranking import RankedPool
from ultron.recall.scoring import Scorer, to_probability

GATE_DEPTH = 10
"""The number of top candidates that the gate evaluates."""

# A candidate is accepted with `_HIGH_RELEVANCE`, with `_MIN_RELEVANCE` and a logit within
# `_LOGIT_MARGIN` of the best, or with a score within `_TIE_MARGIN` of the best.
_MIN_RELEVANCE, _HIGH_RELEVANCE, _LOGIT_MARGIN = 0.5, 0.65, 1.0
# A question has no logit margin, because its answer often ranks below a closer paraphrase.
_MIN_QUESTION_RELEVANCE = 0.45
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")
_TIE_MARGIN = 0.2
_MAX_VERBATIM_MATCHES = 3
# The second-best logit is clamped to this, which also stands in for a missing one.
_MIN_LOGIT = -2.0
_CONTEXT_SIGNALS = ("query_terms", "topical", "known", "best_bm25", "idle", "noise", "crowd")


@dataclass(frozen=True, slots=True)
class GateDecision:
    reason: str
    confidence: float = 0.0
    signals: dict[str, float] = field(default_factory=dict)
    relevance: dict[int, float] = field(default_factory=dict)
    """The probability that each top candidate is on topic, by its index in the pool."""
    accepted_indexes: frozenset[int] = frozenset()

    @property
    def is_open(self) -> bool:
        return bool(self.accepted_indexes)


def is_small_talk(sequence: list[str]) -> bool:
    """Return whether `sequence` has only function words and acknowledgements."""
    words = set(sequence)
    return words - get_vocabulary("chatter") <= get_vocabulary("function")


def compute_gate_signals(pool: Pool, logits: list[float]) -> dict[str, float]:
    best, second, *_ = [*sorted(logits, reverse=True), _MIN_LOGIT]
    signals = {"relevance": best, "next_relevance": max(second, _MIN_LOGIT)}
    if pool.family == "hybrid":
        signals["best_dense"] = max(pool.signals["dense"])
    return signals | {name: pool.context[name] for name in _CONTEXT_SIGNALS if name in pool.context}


def apply_gate(
    ranked: RankedPool, threshold: float, gate: Scorer, relevance_scorer: Scorer
) -> GateDecision:
    pool, top_indexes = ranked.pool, ranked.order[:GATE_DEPTH]
    if not top_indexes:
        return GateDecision("no memory matches" if pool.size else "there are no memories here")
    logits = relevance_scorer.score_pool(pool, top_indexes)
    relevance = dict(zip(top_indexes, map(to_probability, logits), strict=True))
    if is_small_talk(pool.keywords.sequence):
        return GateDecision("the prompt names no topic", relevance=relevance)
    signals = compute_gate_signals(pool, logits)
    confidence = to_probability(gate.score_signals(signals))
    if confidence >= threshold:
        reason, tie_score = (
            "a memory is likely to help",
            ranked.scores[top_indexes[0]] - _TIE_MARGIN,
        )
        min_relevance = _compute_min_relevance(pool.text, max(logits))
        accepted_indexes = [
            index
            for index in top_indexes
            if relevance[index] >= min_relevance or ranked.scores[index] >= tie_score
        ]
    else:
        accepted_indexes = _find_verbatim_matches(pool, top_indexes) if threshold < 1 else []
        reason = (
            "a memory holds these very words" if accepted_indexes else "no memory is likely to help"
        )
    if threshold < 1 and (close_indexes := set(find_close_examples(pool)) & set(top_indexes)):
        reason = reason if accepted_indexes else "an example query matches"
        accepted_indexes += close_indexes
    return GateDecision(reason, confidence, signals, relevance, frozenset(accepted_indexes))


def _compute_min_relevance(prompt: str, best_logit: float) -> float:
    if prompt.rstrip().endswith(_QUESTION_MARKS):
        return _MIN_QUESTION_RELEVANCE
    return min(max(to_probability(best_logit - _LOGIT_MARGIN), _MIN_RELEVANCE), _HIGH_RELEVANCE)


def _find_verbatim_matches(pool: Pool, top_indexes: list[int]) -> list[int]:
    """Return the candidates that contain the whole query, if it is specific and they are few."""
    verbatim = pool.signals["verbatim"]
    if sum(verbatim) > _MAX_VERBATIM_MATCHES or pool.keywords.weights.keys() <= get_vocabulary(
        "everyday"
    ):
        return []
    return [index for index in top_indexes if verbatim[index]]
