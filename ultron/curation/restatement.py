"""Decides whether two texts state the same claim, strictly enough to store only one of them.

A missed paraphrase costs one more candidate, and a false one loses a claim. Every difference in
numbers, code, polarity, qualifiers or word roles therefore outweighs any similarity. So does any
other term: an encoder finds "ascending" as close to "descending" as to a synonym.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import combinations, pairwise

from ultron.curation.statements import (
    MAX_CHARACTERS,
    PARAPHRASE_SIMILARITY,
    Statement,
    Terms,
    load_cues,
    parse_statement,
)
from ultron.kernel.duplicates import is_same_text, normalize_text
from ultron.kernel.terms import extract_terms

_MIN_STEM_LETTERS = 5
_VERB_ENDINGS = {"", "a", "e", "n", "r", "an", "en", "ar", "er", "ir", "mo", "amo", "emo", "imo"}
_MIN_REWORDED_TERMS = 3
_MAX_SWAP_TERMS = 60
# Options, operators, and words with a symbol, all of which `extract_terms` reduces to letters.
_SYMBOLIC = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*|[<>!=]=+|[<>]|\b[A-Za-z](?:\+\+|#)|[~^]\d")
_CODE = re.compile(r"(`[^`]+`|(?<![\w./-])[\w.-]*(?:/|\w[._]\w)[\w./-]*)", re.ASCII)
_CODE_SPAN = re.compile(r"`[^`]+`")
_ARTICLE = re.compile(r"\b(?:the|an?|our|your|my|el|la|los|las)\b")


def is_restatement(new: str, old: str, compute_similarity: Callable[[], float | None]) -> bool:
    """Whether `new` states what `old` does. `old` may add a reason.

    `compute_similarity` is called only if they differ in generic terms or in inflection.
    """
    old_claim = strip_reason(old)
    if old_claim != old and is_restatement(new, old_claim, lambda: None):
        return True
    if max(len(new), len(old)) > MAX_CHARACTERS:
        return False
    new, old = replace_synonyms(new), replace_synonyms(old)
    first, second = parse_statement(new), parse_statement(old)
    added, dropped = _find_unique_terms(first, second), _find_unique_terms(second, first)
    if not first.subject & second.subject:
        return False
    if _find_specific_terms(added, dropped) or _find_specific_terms(dropped, added):
        return False
    if first.numbers != second.numbers or has_distinct_details(new, old):
        return False
    if bool(first.denied) != bool(second.denied) or first.replaced != second.replaced:
        return False
    if first.denied & second.affirmed or second.denied & first.affirmed:
        return False
    if first.earlier & second.later and first.later & second.earlier:
        return False
    return not (added or dropped) or (compute_similarity() or 0.0) >= PARAPHRASE_SIMILARITY


def is_reworded(new: str, old: str) -> bool:
    """Whether many terms differ. Between similar texts, a few that differ are another value."""
    first, second = (parse_statement(replace_synonyms(text)) for text in (new, old))
    counts = len(_find_unique_terms(first, second)), len(_find_unique_terms(second, first))
    return min(counts) >= _MIN_REWORDED_TERMS


@lru_cache(maxsize=4096)
def replace_synonyms(text: str) -> str:
    """Replace synonyms outside code, where `prod` and `production` are two names."""
    parts = _CODE.split(text)
    for pattern, word in _compile_synonyms():
        parts[::2] = [pattern.sub(word, part) for part in parts[::2]]
    return "".join(parts)


@cache
def _compile_synonyms() -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern, re.IGNORECASE), word) for pattern, word in load_cues()["synonyms"]]


def strip_reason(text: str) -> str:
    return re.split(load_cues()["reason"], text, maxsplit=1)[0]


def has_distinct_details(first: str, second: str) -> bool:
    """Whether the texts differ in a way that neither their terms nor an embedding shows."""
    first, second = first[:MAX_CHARACTERS], second[:MAX_CHARACTERS]
    if set(_SYMBOLIC.findall(first)) != set(_SYMBOLIC.findall(second)):
        return True
    spans, other_spans = (set(_CODE_SPAN.findall(text)) for text in (first, second))
    if spans - other_spans and other_spans - spans:
        return True
    if normalize_text(first) == normalize_text(second):
        return not is_same_text(first, second)
    first, second = first.casefold(), second.casefold()
    numbers, other_numbers = (re.findall(load_cues()["number"], text) for text in (first, second))
    if numbers != other_numbers and sorted(numbers) == sorted(other_numbers):
        return True
    if any(
        bool(re.search(cue, first)) != bool(re.search(cue, second))
        for cue in load_cues()["qualifiers"]
    ):
        return True
    shared = parse_statement(first).subject & parse_statement(second).subject
    first_relations, second_relations = (_find_relations(text, shared) for text in (first, second))
    # One object has another relation, or one relation has another object.
    return _has_swapped_terms(first, second) or any(
        cue == other_cue or term == other_term
        for cue, term in first_relations - second_relations
        for other_cue, other_term in second_relations - first_relations
    )


@cache
def _get_cue_terms(name: str) -> Terms:
    return frozenset(extract_terms(load_cues()[name]))


def _find_unique_terms(statement: Statement, other: Statement) -> Terms:
    return statement.subject - other.subject - _get_cue_terms("incidental")


def _find_specific_terms(terms: Terms, others: Terms) -> list[str]:
    """Return the `terms` that are neither generic nor an inflection of one of `others`."""
    return [
        term
        for term in terms - _get_cue_terms("generic")
        if not any(_is_inflection(term, other) for other in others)
    ]


def _is_inflection(first: str, second: str) -> bool:
    """The stemmer is English, and leaves Spanish verb endings, as in "revisan" and "revisar"."""
    stems = [{term.removesuffix(ending) for ending in _VERB_ENDINGS} for term in (first, second)]
    return any(len(stem) >= _MIN_STEM_LETTERS for stem in stems[0] & stems[1])


def _list_shared_terms(statement: Statement, other: Statement) -> list[str]:
    shared = statement.subject & other.subject
    return [term for term in statement.sequence if term in shared]


def _find_relations(text: str, terms: Terms) -> set[tuple[str, str]]:
    """Return the pattern and object of each relation, as in "to S3", with an object in `terms`."""
    return {
        (cue, term)
        for cue in load_cues()["relations"]
        for following in re.split(cue, text)[1:]
        if (term := next((term for term in extract_terms(following) if term in terms), None))
    }


def _has_swapped_terms(first: str, second: str) -> bool:
    """Whether two terms exchange roles, as in "A calls B" and "B calls A"."""
    statements = parse_statement(first), parse_statement(second)
    order, other_order = _list_shared_terms(*statements), _list_shared_terms(*statements[::-1])
    if order == other_order:
        return False
    if sum(term != other for term, other in zip(order, other_order, strict=False)) == 2:
        return True
    before, other_before = _map_preceding_terms(first), _map_preceding_terms(second)
    return any(
        before.get(one) == other_before.get(other) != before.get(other) == other_before.get(one)
        for one, other in combinations(order[:_MAX_SWAP_TERMS], 2)
    )


def _map_preceding_terms(text: str) -> dict[str, str]:
    terms = ["^", *extract_terms(_ARTICLE.sub(" ", text))]
    return {term: previous for previous, term in reversed(list(pairwise(terms)))}
