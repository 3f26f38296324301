"""Pairs the statements that left a file with the new ones that are their edited revisions."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from ultron.kernel.duplicates import normalize_text

MIN_SIMILARITY = 0.5
_MIN_SIMILARITY_ON_SAME_LINE = 0.3
_MAX_COMPARISONS = 100_000
_MIN_NEIGHBOR_COUNT = 10


class Passage(NamedTuple):
    line: int
    text: str


def extract_trigrams(text: str) -> frozenset[str]:
    """Character trigrams also compare short statements, and languages without spaces."""
    padded = f" {normalize_text(text)} "
    return frozenset(padded[index : index + 3] for index in range(len(padded) - 2))


def compute_similarity(first: frozenset[str], second: frozenset[str]) -> float:
    """Return the Dice coefficient."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def match_passages(old: Sequence[Passage], new: Sequence[Passage]) -> dict[int, int]:
    """Map indexes of `new` to indexes of `old`, most similar first. `old` is sorted by line."""
    if not old or not new:
        return {}
    trigrams = [extract_trigrams(passage.text) for passage in old]
    lines = [passage.line for passage in old]
    radius = max(_MAX_COMPARISONS // len(new), _MIN_NEIGHBOR_COUNT)
    pairs = []
    for new_index, passage in enumerate(new):
        new_trigrams, center = extract_trigrams(passage.text), bisect_left(lines, passage.line)
        for old_index in range(max(center - radius, 0), min(center + radius, len(old))):
            similarity = compute_similarity(trigrams[old_index], new_trigrams)
            distance = abs(lines[old_index] - passage.line)
            if similarity >= (MIN_SIMILARITY if distance else _MIN_SIMILARITY_ON_SAME_LINE):
                pairs.append((-similarity, distance, new_index, old_index))
    matches: dict[int, int] = {}
    matched_old = set()
    for _, _, new_index, old_index in sorted(pairs):
        if new_index not in matches and old_index not in matched_old:
            matches[new_index] = old_index
            matched_old.add(old_index)
    return matches
