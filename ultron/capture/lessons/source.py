"""The interface between a lesson source and the miner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from ultron.history.annotations import Annotation, Entry, ProjectHistory
from ultron.history.messages import Role
from ultron.kernel.evidence import Occurrence
from ultron.kernel.memory import Kind

if TYPE_CHECKING:
    from ultron.recall.embedding.network import Floats

MAX_TEXT_CHARACTERS = 600

Embed = Callable[[Sequence[str]], "Floats | None"]
"""Returns a unit vector for each text, or None if the profile has no encoder."""


@dataclass(frozen=True, slots=True)
class Lesson:
    keys: tuple[int, ...]
    """Annotation keys. A lesson that shares one with an earlier lesson is that lesson."""
    text: str
    """One line of at most `MAX_TEXT_CHARACTERS` that stands alone. It states no count or date."""
    kind: Kind
    confidence: float
    """The probability that the user approves it unedited, whatever its number of occurrences."""
    occurrences: tuple[Occurrence, ...]
    """At most one for each conversation and turn."""
    untrusted: bool = True
    """False only if every word that is quoted is the user's own."""
    triggers: dict[str, list[str]] = field(default_factory=dict)
    example_queries: tuple[str, ...] = ()


class Source(Protocol):
    """Created for one project and one run, as `Source(history, embed)`."""

    name: str
    """Names its annotations, and tags its candidates."""
    roles: tuple[Role, ...]

    def __init__(self, history: ProjectHistory, embed: Embed) -> None: ...

    def annotate(self, messages: Sequence[Entry]) -> Iterable[Annotation]:
        """Derive keys from new `messages` of `roles`. They are stored; `embed` is not available."""

    def build_lessons(self, keys: set[int] | None) -> Iterable[Lesson]:
        """Return the lessons that the newly annotated `keys` belong to, or with None all."""


def build_occurrence(message: Entry, excerpt: str) -> Occurrence:
    return Occurrence(message.conversation, message.turn, message.at, excerpt=excerpt)
