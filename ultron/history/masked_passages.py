"""The passages as an assistant's search sees them, so that masked words match no query."""

import json
from collections.abc import Iterable
from functools import cache

from ultron.history.masking import QuoteMask
from ultron.history.messages import PASSAGE_BYTES, Message, join_text
from ultron.history.store import HistoryStore
from ultron.kernel.duplicates import normalize_text
from ultron.kernel.terms import extract_terms
from ultron.recall.keywords import build_match_expression

_TERMS_PER_GROUP = 8


class MaskedPassages:
    """Serves one search. Quotations are replaced by spaces, which keeps the passages' offsets."""

    def __init__(self, store: HistoryStore, mask: QuoteMask) -> None:
        self._store, self._blank_quotes = store, cache(mask.blank_quotes)
        self._terms_by_wording = {text: set(extract_terms(text)) for text in mask.wordings}
        self._find_quoting_ids = cache(self._query_quoting_ids)

    def read_passages(self, ids: Iterable[int]) -> dict[int, list[Message]]:
        return self._store.read_passages(ids, self._blank_quotes)

    def select_masked(self, ids: Iterable[int]) -> dict[int, list[Message]]:
        """Return the masked messages of those of `ids` that overlap a quotation."""
        originals = self._store.read_passages(ids)
        masked = self.read_passages(originals)
        return {key: messages for key, messages in masked.items() if messages != originals[key]}

    def find_masked_matches(self, term: str, ids: Iterable[int]) -> list[int]:
        """Return those of `ids`, the matches of `term`, that have it only inside quotations."""
        quoting_ids = {
            passage_id
            for wording, terms in self._terms_by_wording.items()
            if _has_term(terms, term)
            for passage_id in self._find_quoting_ids(wording)
        }
        return [
            passage_id
            for passage_id, messages in self.select_masked(quoting_ids.intersection(ids)).items()
            if not _has_term(set(extract_terms(join_text(messages))), term)
        ]

    def _query_quoting_ids(self, wording: str) -> list[int]:
        """Return the ids of the passages that may overlap a quotation of `wording`."""
        ids: list[int] = json.loads(
            self._store.fetch_scalar(
                "SELECT json_group_array(DISTINCT other.id) FROM passage_terms"
                " CROSS JOIN passages AS own ON own.id = passage_terms.rowid"
                " CROSS JOIN passages AS other"
                "  ON other.id BETWEEN own.id - iif(own.stop, :distance, 0)"
                "  AND own.id + iif(own.stop, :distance, 0)"
                "  AND other.first_message = own.first_message"
                " WHERE passage_terms MATCH :expression",
                {
                    "expression": _build_quote_expression(wording),
                    # On average, the passages of a long message are at least half full.
                    "distance": 2 * (len(wording.encode()) // PASSAGE_BYTES + 2),
                },
            )
        )
        return ids


def _build_quote_expression(wording: str) -> str:
    """Build an FTS query that matches at least one passage of any quotation of `wording`."""
    terms = extract_terms(normalize_text(wording))
    inner_terms = terms[1:-1]  # a quotation can begin and end inside a word
    size = min(_TERMS_PER_GROUP, len(inner_terms) // 2)
    if size > 1:  # a passage can end inside one of the groups
        groups = [inner_terms[:size], inner_terms[size : 2 * size]]
    elif inner_terms:
        groups = [[max(inner_terms, key=len)]]
    else:
        groups = [[term] for term in terms or [""]]
    return " OR ".join(f"({' AND '.join(map(build_match_expression, each))})" for each in groups)


def _has_term(terms: set[str], term: str) -> bool:
    """Match as the index does, where a single character can be a prefix."""
    if build_match_expression(term).endswith("*"):
        return any(each.startswith(term) for each in terms)
    return term in terms
