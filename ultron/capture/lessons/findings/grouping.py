"""Finds the accounts that describe the same finding, by the rare terms that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

_PRIOR_TEXT_COUNT = 30
_MIN_SHARED_TERMS = 3
_MAX_POSTINGS = 200


class SimilarityIndex:
    """Cosine similarity of term sets, weighted by inverse document frequency."""

    def __init__(self, term_sets: Sequence[set[str]]) -> None:
        self._terms = term_sets
        self._postings: dict[str, list[int]] = defaultdict(list)
        for index, terms in enumerate(self._terms):
            for term in terms:
                self._postings[term].append(index)
        total = len(term_sets) + _PRIOR_TEXT_COUNT
        self._weights = {
            term: math.log(total / len(each)) ** 2 for term, each in self._postings.items()
        }
        self._norms = [
            math.sqrt(sum(map(self._weights.__getitem__, terms))) for terms in self._terms
        ]

    def find_similar(self, index: int, threshold: float) -> dict[int, float]:
        """Return the similarity of each text that reaches `threshold` with the text at `index`."""
        terms, weights = self._terms[index], self._weights
        shared: Counter[int] = Counter()
        for term in terms:
            if len(self._postings[term]) <= _MAX_POSTINGS:
                shared.update(self._postings[term])
        similarities = {
            other: sum(map(weights.__getitem__, terms & self._terms[other]))
            / (self._norms[index] * self._norms[other])
            for other, count in shared.items()
            if count >= _MIN_SHARED_TERMS
        }
        return {other: value for other, value in similarities.items() if value >= threshold}
