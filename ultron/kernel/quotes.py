"""Finds quotations of forgotten text inside other text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from ultron.kernel.duplicates import normalize_text
from ultron.kernel.memory import Memory

PLACEHOLDER = "[forgotten]"
MIN_QUOTE_BYTES = 12
_MAX_UNINDEXED_PHRASES = 100
_NGRAM_SIZE = 4


class QuoteMatcher:
    """Matches `texts` as substrings, ignoring case and whitespace."""

    def __init__(self, texts: Iterable[str | None]) -> None:
        self._phrases = {normalize_text(text) for text in texts if text}
        # Short phrases cause false positives, so they must match a whole value.
        self._long_phrases = [
            text
            for text in self._phrases
            if len(text) >= _NGRAM_SIZE and len(text.encode()) >= MIN_QUOTE_BYTES
        ]
        # Indexing each phrase by its rarest n-gram limits the comparisons for a text.
        self._phrases_by_ngram = defaultdict(list)
        if len(self._long_phrases) > _MAX_UNINDEXED_PHRASES:
            counts = Counter(
                ngram for text in self._long_phrases for ngram in _extract_ngrams(text)
            )
            for text in self._long_phrases:
                self._phrases_by_ngram[min(_extract_ngrams(text), key=counts.__getitem__)].append(
                    text
                )

    @classmethod
    def from_revisions(cls, revisions: Iterable[Memory]) -> "QuoteMatcher":
        """Match the text, evidence and example queries of `revisions`."""
        return cls(text for revision in revisions for text in revision.list_phrases())

    def matches(self, text: object) -> bool:
        if not isinstance(text, str):
            return False
        text = normalize_text(text)
        return text in self._phrases or bool(self._find_phrases(text))

    def erase_quotes(self, text: str) -> str:
        for phrase in sorted(self._find_phrases(normalize_text(text)), key=len, reverse=True):
            pattern = r"\s+".join(map(re.escape, phrase.split()))
            text = re.sub(pattern, PLACEHOLDER, text, flags=re.IGNORECASE)
        return PLACEHOLDER if self.matches(text) else text

    def _find_phrases(self, text: str) -> list[str]:
        candidates = self._long_phrases
        if self._phrases_by_ngram:
            shared = self._phrases_by_ngram.keys() & _extract_ngrams(text)
            candidates = [phrase for ngram in shared for phrase in self._phrases_by_ngram[ngram]]
        return [phrase for phrase in candidates if phrase in text]


def _extract_ngrams(text: str) -> set[str]:
    return {text[start : start + _NGRAM_SIZE] for start in range(len(text) - _NGRAM_SIZE + 1)}
