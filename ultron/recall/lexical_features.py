"""Computes the candidates' lexical signals, without a model or numpy."""

import math

from ultron.kernel.terms import extract_terms
from ultron.recall.action_features import add_action_signals
from ultron.recall.candidates import Candidate, Pool
from ultron.recall.dates import Period, score_date_match
from ultron.recall.example_features import add_example_signals
from ultron.recall.keywords import Keywords
from ultron.recall.language import get_stop_words

_K1, _B = 1.2, 0.5
_AVERAGE_TERM_COUNT, _MAX_TERM_COUNT = 25, 100
_LEADING_TERM_COUNT = 6
_COLUMNS = (
    "bm25",
    "coverage",
    "matches",
    "rarest",
    "lead",
    "pairs",
    "literal",
    "verbatim",
    "length",
)


def add_lexical_signals(pool: Pool, period: Period | None, previous: str) -> None:
    add_action_signals(pool)
    add_example_signals(pool)
    pool.signals["dated"] = [score_date_match(c.created_at, period) for c in pool.candidates]
    pool.signals["earlier"] = _score_previous_prompt(pool, previous)
    keywords = pool.keywords
    phrase = f" {' '.join(keywords.sequence)} "
    total = sum(keywords.weights.values())
    rows = [_compute_signals(candidate, keywords, phrase, total) for candidate in pool.candidates]
    pool.signals |= {name: [row[index] for row in rows] for index, name in enumerate(_COLUMNS)}
    best, second, *_ = [*sorted(pool.signals["bm25"], reverse=True), 0.0, 0.0]
    pool.signals["bm25_share"] = [score / (best or 1) for score in pool.signals["bm25"]]
    # A query of one term, or with a literal, asks for an exact match.
    is_exact_query = len(keywords.sequence) == 1 or bool(keywords.literals)
    pool.signals["exact"] = [
        is_verbatim * is_exact_query for is_verbatim in pool.signals["verbatim"]
    ]
    pool.signals["all_words"] = [float(share > 0.99) for share in pool.signals["coverage"]]
    topical = sum(term not in get_stop_words() for term in keywords.sequence)
    pool.context |= {
        "query_terms": math.log1p(len(keywords.weights)),
        "topical": topical / (len(keywords.sequence) or 1),
        "known": len(keywords.known) / (len(keywords.weights) or 1),
        "best_bm25": best,
        "bm25_margin": best - second,
        "brain_size": math.log10(min(max(pool.size, 5), 3000)),
    }


def _score_previous_prompt(pool: Pool, previous: str) -> list[float]:
    """Score the overlap with the `previous` prompt; a shorter query gives it more weight."""
    words = set(extract_terms(previous[:500])) - get_stop_words() - pool.keywords.weights.keys()
    if not words:
        return [0.0] * len(pool.candidates)
    scale = 1 / math.sqrt(len(words) * (1 + len(pool.keywords.weights)))
    return [scale * len(words.intersection(c.terms[:1000].split())) for c in pool.candidates]


def _compute_signals(
    candidate: Candidate, keywords: Keywords, phrase: str, total: float
) -> tuple[float, ...]:
    memory_terms = candidate.terms.split()
    length = min(len(memory_terms), _MAX_TERM_COUNT)
    shared = keywords.known.intersection(memory_terms)
    padded = f" {candidate.terms} "
    verbatim = float(phrase in padded)
    if not shared:
        return 0, 0, 0, 0, 0, 0, 0, verbatim, math.log1p(length)
    damping = _K1 * (1 - _B + _B * length / _AVERAGE_TERM_COUNT)
    leading_terms = memory_terms[:_LEADING_TERM_COUNT]
    bm25 = weight = max_idf = leading_weight = 0.0
    for term in sorted(shared):
        idf, count = keywords.weights[term], memory_terms.count(term)
        bm25 += idf * count * (_K1 + 1) / (count + damping)
        weight += idf
        max_idf = max(max_idf, idf)
        leading_weight += idf * (term in leading_terms)
    pairs = sum([pair in padded for pair in keywords.pairs])
    literals = 0
    if keywords.literals:
        text = candidate.text.casefold()
        literals = sum([literal in text for literal in keywords.literals])
    return (
        math.log1p(bm25),
        weight / total,
        math.log1p(len(shared)),
        max_idf,
        math.log1p(leading_weight),
        math.log1p(pairs),
        math.log1p(literals),
        verbatim,
        math.log1p(length),
    )
