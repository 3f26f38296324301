"""An extractor's output, before it is assigned a project and proposed."""

import re
from dataclasses import dataclass, field

from ultron.kernel.memory import Kind, Triggers


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    kind: Kind
    confidence: float
    evidence: str
    timestamp: float = 0.0
    untrusted: bool = False
    tags: tuple[str, ...] = ()
    requested: bool = False
    """Whether the user explicitly asked for it to be remembered."""
    turn: int = 0
    """The history's number of the turn; 0 if unknown."""
    triggers: Triggers = field(default_factory=dict)
    error: str = ""
    """For a fix, the redacted error line."""
    tokens: int = 0
    """For a fix, the estimated tokens of the failed call."""


def find_redacted_kinds(text: str) -> tuple[str, ...]:
    """Return the kind named by each `[REDACTED:kind]` marker in `text`."""
    return tuple(re.findall(r"\[REDACTED:([^\]]+)\]", text))
