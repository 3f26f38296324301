"""Converts the turns that a language model cites to occurrences."""

from collections.abc import Callable, Collection, Sequence

from ultron.base.errors import InvalidInput, NotFound
from ultron.base.times import parse_time
from ultron.base.validation import check_type
from ultron.history.conversations import StoredConversation, StoredMessage
from ultron.kernel.evidence import MAX_EXCERPT_CHARACTERS, Occurrence

MAX_CITATIONS = 20

Citation = tuple[str, int]
"""A conversation's id, and a turn."""


def resolve_citations(
    citations: Sequence[Citation],
    read_turn: Callable[[str, int], StoredConversation],
    project_ids: Collection[str | None],
    quote: str | None,
) -> list[Occurrence]:
    """Raises `NotFound` unless each citation is a stored turn of one of `project_ids`."""
    check_type("occurrences", citations, list | tuple, "a list of (conversation, turn) pairs")
    if len(citations) > MAX_CITATIONS:
        raise InvalidInput(f"occurrences has at most {MAX_CITATIONS} items, not {len(citations)}")
    occurrences = []
    for citation in citations:
        if not isinstance(citation, list | tuple) or len(citation) != 2 or citation[1] is None:
            raise InvalidInput("Each of occurrences must be a (conversation, turn) pair")
        conversation, turn = citation
        stored = read_turn(conversation, turn)
        if stored.project not in project_ids or not stored.messages:
            raise NotFound(f"This project's history has no turn {turn} of {conversation[:80]!r}")
        occurrences.append(cite_turn(stored.conversation, stored.messages, quote))
    return occurrences


def cite_turn(
    conversation: str, messages: Sequence[StoredMessage], quote: str | None
) -> Occurrence:
    """The excerpt is stored text: it starts at `quote`, or else at the first of `messages`."""
    message = next((each for each in messages if quote and quote in each.text), messages[0])
    offset = max(0, message.text.find(quote or ""))
    excerpt = message.text[offset : offset + MAX_EXCERPT_CHARACTERS]
    return Occurrence(conversation, message.turn, parse_time(message.timestamp), excerpt=excerpt)
