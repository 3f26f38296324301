"""Masks quotations of private and rejected memories in history text that an assistant reads."""

from bisect import bisect_left

from ultron.kernel.duplicates import normalize_text
from ultron.kernel.quotes import MIN_QUOTE_BYTES, PLACEHOLDER, QuoteMatcher
from ultron.kernel.store import Store

WITHHELD = "[withheld]"

# Every revision counts, as does a memory that a private one superseded.
_WITHHELD_WORDINGS = """
WITH RECURSIVE private (id) AS (
    SELECT id FROM memories WHERE sensitivity = 'private'
    UNION SELECT memories.id FROM memories JOIN private ON superseded_by = private.id
)
SELECT json_extract(body, '$.text'), json_extract(body, '$.title'), json_extract(body, '$.evidence')
FROM events JOIN wordings USING (seq)
WHERE memory_id IN (SELECT id FROM private UNION SELECT id FROM memories WHERE status = 'rejected')
"""


class QuoteMask:
    def __init__(self, store: Store, *, within: str | None = None) -> None:
        """`store` is brain.db. If given, `within` contains all the text that will be masked."""
        self.wordings = {text for row in store.query(_WITHHELD_WORDINGS) for text in row if text}
        self._phrases = sorted(map(normalize_text, self.wordings))
        if within is not None:  # cheaper than indexing every phrase for one short text
            normalized = normalize_text(within)
            self._phrases = [phrase for phrase in self._phrases if phrase in normalized]
        self._matcher = QuoteMatcher(self._phrases)

    def mask_text(self, text: str) -> str:
        if not self._phrases or not self._matcher.matches(text):
            return text
        return self._matcher.erase_quotes(text).replace(PLACEHOLDER, WITHHELD)

    def blank_quotes(self, text: str) -> str:
        """Replace the quotations with spaces, so that the remaining text keeps its offsets."""
        if not self._matcher.matches(text):
            return text
        *parts, last_part = self._matcher.erase_quotes(text).split(PLACEHOLDER)
        blanked = ""
        for part in parts:
            blanked = blanked.ljust(text.find(part, len(blanked))) + part + " "
        return blanked.ljust(len(text) - len(last_part)) + last_part

    def mask_title(self, title: str) -> str:
        """Also mask the start of a quotation that truncating `title` has cut short."""
        title, phrases = self.mask_text(title), self._phrases
        for start in range(len(title)):
            suffix = normalize_text(title[start:])
            if len(suffix.encode()) < MIN_QUOTE_BYTES:
                break
            index = bisect_left(phrases, suffix)
            if index < len(phrases) and phrases[index].startswith(suffix):
                return f"{title[:start].rstrip()} {WITHHELD}".lstrip()
        return title
