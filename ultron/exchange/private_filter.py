"""Keeps the text of private memories out of an export, including its copies in other rows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ultron.kernel.events import Event
from ultron.kernel.memory import Memory
from ultron.kernel.quotes import QuoteMatcher
from ultron.kernel.reader import MemoryReader

_NGRAM_LENGTH = 4
_TOKEN = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")  # Chinese and Japanese: by character
_TEXT_FIELDS = ("text", "title", "evidence", "origin", "tags", "example_queries", "triggers")
_EVER_PRIVATE = (
    "memory_id IN (SELECT memory_id FROM events"
    " WHERE json_extract(changes, '$.sensitivity') = 'private')"
)


class PrivateFilter:
    """Built from every revision of each memory that is, or ever was, private."""

    def __init__(self, memories: MemoryReader) -> None:
        private = memories.where("sensitivity = 'private' AND status != 'forgotten'")
        self._private_ids = {memory.id for memory in private}
        self._conversations = {memory.conversation for memory in private} - {None}
        self._quotes = QuoteMatcher(memory.text for memory in private)
        self._ever_private_ids = set(self._private_ids)
        self._ngram_hashes: set[int] = set()
        self._ngram_lengths: set[int] = set()
        for event in memories.events(_EVER_PRIVATE):
            self._ever_private_ids.add(str(event.memory_id))
            for name in ("text", "title", "evidence"):
                if tokens := _tokenize(event.changes.get(name) or ""):
                    length = min(len(tokens), _NGRAM_LENGTH)
                    self._ngram_lengths.add(length)
                    self._ngram_hashes.update(_hash_ngrams(tokens, length))

    def is_private(self, memory: Memory) -> bool:
        """Whether `memory` is private, or an inactive copy or earlier version of one that is."""
        if memory.sensitivity == "private":
            return True
        if memory.status == "active" or not self._private_ids:
            return False
        return memory.superseded_by in self._private_ids or self._quotes.matches(memory.text)

    def strip_private_text(self, memory: Memory, events: list[Event]) -> tuple[Memory, list[Event]]:
        """Return `memory` and its `events`, without evidence or history that has private text."""
        if not self._ever_private_ids:
            return memory, events
        if memory.id in self._ever_private_ids:
            return replace(memory, evidence=None), []
        # A conversation that produced a private memory may also paraphrase it.
        evidence = [memory.evidence, *(event.changes.get("evidence") for event in events)]
        if memory.conversation in self._conversations or self._has_private_text(memory, evidence):
            memory = replace(memory, evidence=None)
            events = [replace(event, changes=_drop_evidence(event.changes)) for event in events]
        replaced_values = (
            value
            for event in events
            for name in _TEXT_FIELDS
            if (value := event.changes.get(name)) != getattr(memory, name)
        )
        return memory, [] if self._has_private_text(memory, replaced_values) else events

    def _has_private_text(self, memory: Memory, values: Iterable[Any]) -> bool:
        """Whether `values` share an n-gram with private text, other than one in `memory.text`."""
        for text in set(map(_join_strings, filter(None, values))):
            matches = self._find_ngrams(text)
            if matches and matches - self._find_ngrams(memory.text):
                return True
        return False

    def _find_ngrams(self, text: str) -> set[int]:
        tokens = _tokenize(text)
        return self._ngram_hashes.intersection(
            ngram for length in self._ngram_lengths for ngram in _hash_ngrams(tokens, length)
        )


def _join_strings(value: Any) -> str:
    if isinstance(value, str):
        return value
    return " ".join(map(_join_strings, value.values() if isinstance(value, dict) else value))


def _tokenize(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold())


def _hash_ngrams(tokens: list[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(tokens[offset:] for offset in range(length)), strict=False))


def _drop_evidence(changes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in changes.items() if name != "evidence"}
