"""Finds the password of each label: by syntax first, then by the surrounding sentence."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from ultron.kernel.redaction.passwords.label import KEYWORD, Label, parse_label
from ultron.kernel.redaction.passwords.sentence import (
    MAX_DISTANCE,
    find_preceding_value,
    find_sentence_value,
)
from ultron.kernel.redaction.passwords.shape import Value
from ultron.kernel.redaction.passwords.syntax import find_bound_value

# The characters around a keyword that decide its result: a prefix, a binding and a value.
_CONTEXT_BEFORE, _CONTEXT_AFTER = 80, 1600
# A label's search ends after this many further labels, each of which searches on from itself.
_MAX_FOLLOWING_LABELS = 3


def find_labelled_passwords(text: str, lowercase: str) -> Iterator[tuple[str, Value]]:
    """Yield (rule name, value). `lowercase` is `text` in lower case, with the same length."""
    keywords = list(re.finditer(KEYWORD, lowercase))
    if not keywords:
        return

    @lru_cache(maxsize=2 * _MAX_FOLLOWING_LABELS)
    def get_label(index: int) -> Label | None:
        return parse_label(text, keywords[index]) if index < len(keywords) else None

    end = 0
    # Repetitive text has few distinct contexts, and each one without a value is searched once.
    empty_context_hashes: set[int] = set()
    for index, keyword in enumerate(keywords):
        if (start := keyword.start()) < end:
            continue
        before = min(start, _CONTEXT_BEFORE)
        context_hash = hash((before, text[start - before : start + _CONTEXT_AFTER]))
        if context_hash in empty_context_hashes:
            continue
        if (label := get_label(index)) is None:
            empty_context_hashes.add(context_hash)
        elif result := find_bound_value(text, label) or find_sentence_value(
            text, label, _get_search_end(label, index, get_label)
        ):
            end = result[1].end
            yield result
        elif value := find_preceding_value(label):
            yield "password-in-prose", value
        else:
            empty_context_hashes.add(context_hash)


def _get_search_end(label: Label, index: int, get_label: Callable[[int], Label | None]) -> int:
    """Return the offset before which a value of `label`, the keyword at `index`, must start."""
    end = limit = label.end + MAX_DISTANCE
    for offset in range(1, _MAX_FOLLOWING_LABELS + 1):
        other = get_label(index + offset)
        if other is None or other.has_suffix or other.end > limit:
            return limit
        if other.is_ambiguous and not label.is_ambiguous:  # it requires more of a value
            return limit
        end = other.end
    return end
