"""Reorders the candidates that are only code, for a query in natural language.

The ranker is fitted on prose. In code, a word shared with the query is often incidental, and a
long function has a similar token for most queries, so sentence similarity needs more weight.
"""

from collections.abc import Collection

from ultron.base.patterns import compile_lazily
from ultron.kernel.terms import extract_terms
from ultron.recall.candidates import Pool
from ultron.recall.language import get_stop_words

_REORDER_DEPTH = 20
_DENSE_WEIGHT, _LENGTH_WEIGHT, _NAME_WEIGHT = 10.0, -1.0, 1.0
# Cancels most of the ranker's weight for identical tokens, which are often incidental in code.
_STRONG_TOKEN_WEIGHT = -4.0
# These signals must outweigh similarity, which the adjustments would prevent.
_OVERRIDING_SIGNALS = ("exact", "literal", "dated")

_SCANNED_CHARACTERS = 300
_SYMBOLS = b"()[]{}=_<>|$\\/*-"
_MIN_SYMBOL_SHARE = 0.03
# A fence, or up to four words and then an option, call, subscript, operator, path or identifier.
_CODE_START = compile_lazily(
    r"```|func \(|(?![A-Z][a-z]* )(?:[\w.-]++ ){0,4}?"
    r"(?:--?[a-z]|\S*?(?:\w[(\[]|[=|{$]|\w[_/]\w))"
)
_FUNCTION_NAME = compile_lazily(r"\b(\w++)(?:<[^(]*>)?\(")
_MIN_ABBREVIATION_LENGTH = 3


def is_code(text: str) -> bool:
    """Return whether `text` starts with source code or a command, and not with a description."""
    prefix = text[:_SCANNED_CHARACTERS]
    encoded = prefix.encode(errors="replace")
    symbol_count = len(encoded) - len(encoded.translate(None, _SYMBOLS))
    return symbol_count > _MIN_SYMBOL_SHARE * len(encoded) and bool(_CODE_START.match(prefix))


def compute_name_coverage(code: str, query_terms: Collection[str]) -> float:
    """Return the share of the first function name's terms that match one of `query_terms`.

    A term also matches its prefix, since identifiers abbreviate: `dir` matches `directory`.
    """
    match = _FUNCTION_NAME.search(code, 0, _SCANNED_CHARACTERS)
    terms = extract_terms(match[1]) if match else []
    # The first term of a compound identifier is the whole identifier.
    parts = [term for term in terms[1:] or terms if term not in get_stop_words()]
    match_count = sum(part in query_terms or _has_prefix_match(part, query_terms) for part in parts)
    return match_count / (len(parts) or 1)


def reorder_code_scores(pool: Pool, scores: list[float]) -> list[float]:
    """Return `scores` with those of the code candidates permuted into their adjusted order.

    A permutation preserves the ranks of prose and the score distribution that the gate expects.
    """
    signals = pool.signals
    if pool.family != "hybrid" or any(any(signals[name]) for name in _OVERRIDING_SIGNALS):
        return scores
    adjusted_scores = {
        index: scores[index]
        + _DENSE_WEIGHT * signals["dense"][index]
        + _STRONG_TOKEN_WEIGHT * signals["tokens_strong"][index]
        + _LENGTH_WEIGHT * signals["length"][index]
        + _NAME_WEIGHT * compute_name_coverage(text, pool.keywords.weights)
        for index in sorted(range(len(scores)), key=scores.__getitem__)[-_REORDER_DEPTH:]
        if is_code(text := pool.candidates[index].text)
    }
    order = sorted(adjusted_scores, key=adjusted_scores.__getitem__)
    reordered = list(scores)
    for index, score in zip(order, sorted(scores[index] for index in order), strict=True):
        reordered[index] = score
    return reordered


def _has_prefix_match(part: str, query_terms: Collection[str]) -> bool:
    return any(
        min(len(term), len(part)) >= _MIN_ABBREVIATION_LENGTH
        for term in query_terms
        if term.startswith(part) or part.startswith(term)
    )
