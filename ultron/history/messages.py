"""The messages of the history, and how they are grouped into passages for search."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ultron.kernel.terms import extract_terms
from ultron.recall.embedding.passages import split_passages

Role = Literal["prompt", "reply", "delegation", "command", "error", "edit", "read"]
"""`edit` and `read` hold a path, `delegation` an assistant's instructions to a sub-agent."""

SILENT_FAILURE = "(failed with no output)"
REFUSAL = "(refused by the user)"
INTERRUPTION = "(interrupted by the user)"
USER_STOPS = (REFUSAL, INTERRUPTION)
"""Texts of `error` messages that are not failures. The next prompt may give the user's reason."""
PASSAGE_BYTES = 900
TITLE_CHARACTERS = 100
_PROSE_ROLES = ("prompt", "reply")
_MIN_PROSE_CHARACTERS = 40


class Message(NamedTuple):
    at: float
    role: Role
    agent: str
    text: str
    call: int = 0
    """Shared by a command or a refused path and its error: a 15-bit checksum of the id, or 0."""
    tokens: int = 0
    """For an error, the estimated tokens of the call and its output."""
    is_failed: bool = False
    """For an error, whether the tool reported failure. A pipeline can hide an exit status."""
    is_scripted: bool = False
    """For a prompt, whether a program sent it."""


class Span(NamedTuple):
    """Messages `first` to `last` of a list, or characters `start` to `stop` of one of them."""

    first: int
    last: int
    start: int = 0
    stop: int = 0


def split_into_spans(messages: Sequence[Message]) -> Iterator[Span]:
    """Group consecutive short messages of one agent, and split long ones."""
    first = size = 0
    for index, message in enumerate(messages):
        length = 0 if message.role == "read" else len(message.text.encode()) + 1
        is_boundary = message.agent != messages[first].agent
        if index > first and (is_boundary or size + length > PASSAGE_BYTES):
            yield Span(first, index - 1)
            first, size = index, 0
        size += length
        if length > PASSAGE_BYTES:
            position = 0
            for passage in split_passages(message.text, max_bytes=PASSAGE_BYTES):
                start = message.text.find(passage, position)
                position = start + len(passage)
                yield Span(index, index, start, position)
            first, size = index + 1, 0
            if first == len(messages):
                return
    if first < len(messages):
        yield Span(first, len(messages) - 1)


def slice_messages(messages: Sequence[Message], start: int, stop: int) -> list[Message]:
    """Return the part of `messages` that a span with these offsets covers, without reads."""
    if stop:
        return [messages[0]._replace(text=messages[0].text[start:stop])]
    return [message for message in messages if message.role != "read"]


def join_text(messages: Sequence[Message]) -> str:
    return "\n".join(message.text for message in messages)


def truncate_text(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def is_prose(messages: Sequence[Message]) -> bool:
    length = sum(len(message.text) for message in messages if message.role in _PROSE_ROLES)
    return length >= _MIN_PROSE_CHARACTERS


class Passage(NamedTuple):
    span: Span
    terms: str
    """The distinct search terms, separated by spaces."""
    term_count: int
    is_prose: bool


def build_passages(messages: Sequence[Message]) -> list[Passage]:
    """Split the messages of one turn into passages, and extract their search terms."""
    passages = []
    for span in split_into_spans(messages):
        parts = slice_messages(messages[span.first : span.last + 1], span.start, span.stop)
        if terms := extract_terms(join_text(parts)):
            passages.append(Passage(span, join_terms(terms), len(terms), is_prose(parts)))
    return passages


def join_terms(terms: Sequence[str]) -> str:
    return " ".join(dict.fromkeys(terms))
