"""The engine's query and result types."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal

from ultron.base.errors import InvalidInput
from ultron.base.validation import check_options, check_type

Method = Literal["default", "keyword", "dense", "rrf"]
METHODS: tuple[Method, ...] = ("default", "keyword", "dense", "rrf")

Trace = dict[str, Any]
"""The explanation of a recall. It is JSON, and has ids but no memory or prompt text.

    method, deep, profile
    degraded    None, or why the models or the index were not used
    gate        {open, reason, confidence, threshold, signals: {name: number}}
    candidates  best first: {id, rank, score, relevance, kept, reason,
                             sources: {name: {rank, score}}}
    budget      {memories, max_memories, tokens, max_tokens, bytes, max_bytes}
    ms
"""


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    project: str | None = None
    """A project's id. It sees its own and the global memories; None sees the global ones."""
    all_projects: bool = False
    k: int = 8
    deep: bool = False
    method: Method = "default"
    given: frozenset[str] = frozenset()
    """Ids already injected into the conversation, which the pack omits."""
    previous: str = ""
    """The conversation's prior prompt."""
    private: bool = False
    """Whether private memories may be found: only in a person's own search."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Setting overrides for this query, such as {"recall.threshold": 0.3}."""
    other_projects: tuple[str, ...] = ()
    """Ids of further projects to search, such as a submodule's superproject."""
    loaded_files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The client's own instruction files, as `LoadedFiles`. The pack omits their statements."""

    @classmethod
    def from_options(cls, text: str, project: str | None, options: Mapping[str, Any]) -> "Query":
        """Build a query from a caller's arguments. Raises `InvalidInput` naming a bad one."""
        check_type("A query", text, str, "text")
        check_options(options, _OPTION_TYPES)
        for name, value in options.items():
            check_type(name, value, *_OPTION_TYPES[name])
        if options.get("k", 1) < 1:
            raise InvalidInput(f"k must be at least 1, not {options['k']}")
        return cls(text, project, **options)


_OPTION_TYPES: dict[str, tuple[type, str]] = {
    **dict.fromkeys(("all_projects", "deep", "private"), (bool, "True or False")),
    **dict.fromkeys(("method", "previous"), (str, "text")),
    "k": (Integral, "a whole number"),
    "given": (Set, "a set of ids"),
    "overrides": (Mapping, "a mapping of settings to values"),
}


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    text: str
    score: float
    """Orders the hits of one query. Scores of different queries are not comparable."""
    title: str | None = None
    kind: str = "fact"
    project: str | None = None
    qualifiers: str = ""
    """Its date and scope, where they matter; see `pack.format_qualifiers`."""
    is_binding: bool = False
    """Whether it is enforced, so that it is worded as a rule whatever its `kind`."""


@dataclass(frozen=True, slots=True)
class Ranking:
    hits: list[Hit]
    degraded: bool = False


@dataclass(frozen=True, slots=True)
class Recall:
    memories: list[Hit]
    abstained: bool
    degraded: bool
    text: str
    """Exactly what is injected; empty on abstention."""
    tokens: int
    trace: Trace
