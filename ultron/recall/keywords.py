"""Keyword search: FTS5 stores the postings, and IDF is computed within the query's scope."""

import heapq
import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from ultron.kernel.store import Store
from ultron.kernel.terms import extract_terms
from ultron.recall.language import get_stop_words, get_vocabulary
from ultron.recall.scope import ScopeView

_MAX_TERMS = 64
_MAX_LITERALS = 6
_COMMON_TERM_WEIGHT = 0.5
# In a large scope only the newest postings of a common term are read.
_LARGE_SCOPE_SIZE, _MAX_POSTINGS = 10_000, 1500
_POSTINGS_CACHE_SIZE = 4000
_LITERAL = re.compile(r"[\w$@~-]*\w(?:[./:\\_-]+\w+)+|(?<![\w-])--\w+|\b[A-Za-z][a-z]+[A-Z]\w+")
_QUOTED = re.compile(r"`([^`\n]{3,80})`|\"([^\"\n]{3,80})\"")


@dataclass(frozen=True, slots=True)
class Keywords:
    """A query's terms, weighted within its scope."""

    sequence: list[str]
    weights: dict[str, float]
    """Each topical term's IDF: near 1 if one memory has it, near 0 if all do."""
    known: frozenset[str]
    """The topical terms that occur in the scope."""
    pairs: list[str]
    literals: list[str]
    """Identifiers, paths and quoted strings, to be matched exactly."""
    numbers: list[int]
    """The numbers of the best-matching memories."""


def search_keywords(store: Store, view: ScopeView, text: str, limit: int) -> Keywords:
    sequence = extract_terms(text)
    distinct = list(dict.fromkeys(sequence))
    topical = select_topical_terms(distinct)
    literals = extract_literals(text)
    phrases = [" ".join(extract_terms(literal)) for literal in literals]
    if 1 < len(sequence) <= 12 and len(view.numbers) <= _LARGE_SCOPE_SIZE:
        phrases.append(" ".join(sequence))
    if len(view.postings) > _POSTINGS_CACHE_SIZE:
        view.postings.clear()

    weights, known = {}, set()
    scores: defaultdict[int, float] = defaultdict(float)
    for phrase in dict.fromkeys([*(topical or distinct[:4]), *filter(None, phrases)]):
        count, numbers = get_postings(store, view, phrase)
        weight = compute_idf(count, len(view.numbers))
        if phrase in get_vocabulary("everyday"):
            weight *= _COMMON_TERM_WEIGHT
        for number in numbers:
            scores[number] += weight
        if phrase in topical:
            weights[phrase] = weight
            if count:
                known.add(phrase)
    pairs = [f" {a} {b} " for a, b in pairwise(sequence) if a in known or b in known]
    best = heapq.nlargest(limit, scores, key=scores.__getitem__)
    return Keywords(
        sequence, weights, frozenset(known), list(dict.fromkeys(pairs))[:40], literals, best
    )


def get_postings(store: Store, view: ScopeView, phrase: str) -> tuple[int, list[int]]:
    """Return the document frequency and the postings of `phrase`, cached in `view`."""
    postings = view.postings.get(phrase) or _fetch_postings(store, view, phrase)
    view.postings[phrase] = postings
    return postings


def select_topical_terms(terms: list[str]) -> list[str]:
    """Drop the stop words, and the middle of a list that is too long to search."""
    topical = [term for term in terms if term not in get_stop_words()]
    if len(topical) > _MAX_TERMS:
        return topical[: _MAX_TERMS // 2] + topical[-_MAX_TERMS // 2 :]
    return topical


def build_match_expression(phrase: str) -> str:
    # A lone character of an unspaced script is stored only as the start of a pair.
    return f'"{phrase}"*' if len(phrase) == 1 and phrase >= "\u0e00" else f'"{phrase}"'


def compute_idf(count: int, total: int) -> float:
    # Smooth `total`, since document frequencies in a small scope are unreliable.
    total += 30
    return math.log(1 + (total - count + 0.5) / (max(count, 1) + 0.5)) / math.log(total)


def _fetch_postings(store: Store, view: ScopeView, phrase: str) -> tuple[int, list[int]]:
    """Return the document frequency of `phrase` in `view`, and the matching memory numbers."""
    limit = _MAX_POSTINGS if len(view.numbers) > _LARGE_SCOPE_SIZE else -1
    rows = json.loads(
        store.fetch_scalar(
            "SELECT json_group_array(rowid) FROM (SELECT rowid FROM memory_terms"
            " WHERE memory_terms MATCH ? ORDER BY rowid DESC LIMIT ?)",
            [build_match_expression(phrase), limit],
        )
    )
    numbers = list(filter(view.numbers.__contains__, rows))
    if len(rows) != limit:
        return len(numbers), numbers
    share = len(numbers) / (rows[0] - rows[-1] + 1)
    return max(len(numbers), round(share * len(view.numbers))), numbers


def extract_literals(text: str) -> list[str]:
    words = (word for word in text.split() if not word.isalpha() or not word.islower())
    literals = [first or second for first, second in _QUOTED.findall(text)]
    literals += (literal for word in words for literal in _LITERAL.findall(word[:120]))
    return list(dict.fromkeys(item.casefold() for item in literals if len(item) > 3))[
        :_MAX_LITERALS
    ]
