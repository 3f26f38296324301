"""A search of the history, and what it returns. Importing this loads nothing heavy."""

from dataclasses import dataclass, field

MAX_K = 200


@dataclass(frozen=True, slots=True)
class HistoryQuery:
    text: str = ""
    projects: list[str] | None = None
    """Project ids; None is every project."""
    k: int = 8
    since: float | None = None
    until: float | None = None
    branch: str | None = None
    client: str | None = None
    file: str | None = None
    """Only conversations that changed this file, or a file in this directory."""
    excluded: list[str] = field(default_factory=list)
    """Conversation ids to leave out."""
    is_masked: bool = False
    """Whether quotations of private and rejected memories are excluded from matching."""


@dataclass(frozen=True, slots=True)
class HistoryHit:
    conversation: str
    """The client's own id."""
    turn: int
    timestamp: str
    """ISO 8601, in UTC."""
    title: str
    text: str
    score: float
    confident: bool
    """Whether the conversation seems to answer the query."""
    client: str
    project: str | None
    branch: str


@dataclass(frozen=True, slots=True)
class HistoryRanking:
    hits: list[HistoryHit]
    degraded: str | None = None
    """Why some or all of the history was searched by keywords only."""
