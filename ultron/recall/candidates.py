"""The candidate memories of one query, and their signals."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ultron.kernel.example_terms import split_stored_terms
from ultron.kernel.store import Store
from ultron.recall.embedding.passages import split_passages
from ultron.recall.keywords import Keywords
from ultron.recall.pack import format_qualifiers
from ultron.recall.results import Hit
from ultron.recall.scope import Scope

if TYPE_CHECKING:
    from ultron.recall.embedding.network import Floats


@dataclass(slots=True)
class Candidate:
    number: int
    id: str
    text: str
    title: str | None
    kind: str
    project: str | None
    created_at: float
    conversation: str | None
    terms: str
    expires_at: float | None = None
    paths: str | None = None
    """The path triggers, as a JSON list."""
    is_binding: bool = False
    passage: int | None = None
    """The index of the passage that matched."""
    example_terms: Sequence[str] = ()
    """The space-separated terms of each example query."""

    def get_matched_passage(self) -> str:
        parts = split_passages(self.text, self.title)
        return parts[min(self.passage or 0, len(parts) - 1)]

    def to_hit(self, score: float) -> Hit:
        paths = json.loads(self.paths) if self.paths else ()
        qualifiers = format_qualifiers(
            self.text, self.kind, self.created_at, self.expires_at, paths
        )
        fields = (self.title, self.kind, self.project, qualifiers, bool(self.is_binding))
        return Hit(self.id, self.text, round(score, 4), *fields)


@dataclass(slots=True)
class Pool:
    text: str
    keywords: Keywords
    size: int
    """The number of memories in the query's scope."""
    candidates: list[Candidate]
    signals: dict[str, list[float]] = field(default_factory=dict)
    """By signal name, one value for each candidate."""
    context: dict[str, float] = field(default_factory=dict)
    """Signals of the query as a whole."""

    def add_signals(self, **columns: "Floats") -> None:
        self.signals |= {name: column.tolist() for name, column in columns.items()}

    @property
    def family(self) -> str:
        """The name prefix of the scorers that take these signals."""
        return "hybrid" if "dense" in self.signals else "keywords"


def read_candidates(store: Store, scope: Scope, numbers: Sequence[int]) -> list[Candidate]:
    rows = store.query(
        "SELECT number, memories.id, text, title, kind, project, created_at, conversation, terms,"
        " expires_at, json_extract(triggers, '$.paths'), enforcement = 'block'"
        " FROM json_each(:numbers) CROSS JOIN memories ON number = value"
        f" CROSS JOIN memory_terms ON memory_terms.rowid = number WHERE {scope.condition}",
        scope.build_parameters(numbers=json.dumps(list(dict.fromkeys(numbers)))),
    )
    candidates = [Candidate(*row) for row in rows]
    for candidate in candidates:
        candidate.terms, candidate.example_terms = split_stored_terms(candidate.terms)
    return candidates
