"""The memory data model."""

import json
import sqlite3
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from ultron.base.times import format_local

Kind = Literal["preference", "rule", "decision", "fact", "fix", "task", "summary"]
Status = Literal["proposed", "active", "rejected", "superseded", "deprecated", "forgotten"]
Sensitivity = Literal["normal", "private"]
Enforcement = Literal["inform", "block"]
Triggers = dict[str, list[str]]

KINDS: tuple[Kind, ...] = get_args(Kind)
STATUSES: tuple[Status, ...] = get_args(Status)
LIVE: tuple[Status, ...] = ("proposed", "active")
SENSITIVITIES: tuple[Sensitivity, ...] = get_args(Sensitivity)
ENFORCEMENTS: tuple[Enforcement, ...] = get_args(Enforcement)
TRIGGER_KINDS = ("paths", "commands", "errors")
TUPLE_FIELDS = ("tags", "redacted", "example_queries")
"""The fields that are tuples in Python and lists in JSON."""

UNASSIGNED = ":unassigned"
"""The `project` of a candidate whose project is unknown. It cannot be active until it has one."""

BLANK_CONTENT: dict[str, Any] = {
    "text": "",
    "title": None,
    "evidence": None,
    "tags": (),
    "origin": None,
    "triggers": {},
    "example_queries": (),
}
"""The free-text fields, with their values after a forget."""

RECALLABLE = "status = 'active' AND (expires_at IS NULL OR expires_at > :now)"
"""The SQL condition on `memories` for those that are active and unexpired at `:now`."""

IN_PROJECTS = "(project IS NULL OR project IN (SELECT value FROM json_each(:projects)))"
"""The SQL condition for global memories and those of `:projects`, a JSON list of ids."""

SHAREABLE = f"{RECALLABLE} AND sensitivity = 'normal'"
"""`RECALLABLE` without private memories: those for an assistant or a shared page."""


@dataclass(frozen=True, slots=True)
class Draft:
    """A memory before it is stored."""

    text: str
    title: str | None = None
    kind: Kind = "fact"
    project: str | None = None
    """A project's id; None is global."""
    sensitivity: Sensitivity = "normal"
    source: str = "user"
    """One of user, capture, mcp, import, sync or note."""
    confidence: float = 1.0
    tags: tuple[str, ...] = ()
    pinned: bool = False
    untrusted: bool = False
    """It comes from a web page or a tool's output, so no policy may approve it."""
    evidence: str | None = None
    """The source text that it was extracted from."""
    origin: str | None = None
    """The file that it was read from, if any."""
    conversation: str | None = None
    redacted: tuple[str, ...] = ()
    """The kinds of value that redaction removed."""
    similar_to: str | None = None
    superseded_by: str | None = None
    expires_at: float | None = None
    id: str | None = None
    status: Status | None = None
    """Overrides the status that `MemoryService.add` is given, for imports that carry their own."""
    created_at: float | None = None
    updated_at: float | None = None
    triggers: Triggers = field(default_factory=dict, hash=False)
    """Path globs, command prefixes and error substrings, under the keys `TRIGGER_KINDS`."""
    enforcement: Enforcement = "inform"
    """`block` denies a tool call that matches a command or path trigger. Only the user sets it."""
    example_queries: tuple[str, ...] = ()
    """Prompts that should recall it."""


@dataclass(frozen=True, slots=True)
class Memory:
    """A stored memory; the fields mean what they do in `Draft`."""

    id: str
    text: str = ""
    title: str | None = None
    status: Status = "proposed"
    kind: Kind = "fact"
    project: str | None = None
    sensitivity: Sensitivity = "normal"
    source: str = "user"
    confidence: float = 1.0
    tags: tuple[str, ...] = ()
    pinned: bool = False
    untrusted: bool = False
    evidence: str | None = None
    origin: str | None = None
    conversation: str | None = None
    redacted: tuple[str, ...] = ()
    similar_to: str | None = None
    superseded_by: str | None = None
    expires_at: float | None = None
    created_at: float = 0.0
    updated_at: float = 0.0
    triggers: Triggers = field(default_factory=dict, hash=False)
    enforcement: Enforcement = "inform"
    example_queries: tuple[str, ...] = ()

    @property
    def scope(self) -> Literal["global", "project"]:
        return "global" if self.project is None else "project"

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def list_flags(self) -> list[str]:
        """Return the fields, besides kind and project, that affect its delivery."""
        flags = {
            "block": self.enforcement == "block",
            "pinned": self.pinned,
            "private": self.sensitivity == "private",
            "untrusted": self.untrusted,
        }
        expiry = [f"expires {format_local(self.expires_at)}"] if self.expires_at is not None else []
        return [name for name, is_set in flags.items() if is_set] + expiry

    def list_trigger_values(self) -> list[str]:
        return [value for values in self.triggers.values() for value in values]

    def list_phrases(self) -> list[str]:
        """Return the content whose quotations a forget erases.

        Triggers are excluded, like tags: a path or a command also occurs in unrelated text.
        """
        return [phrase for phrase in (self.text, self.evidence, *self.example_queries) if phrase]

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Memory":
        """From a `SELECT *` row of the `memories` table."""
        values = {name: row[name] for name in FIELDS}
        for name in TUPLE_FIELDS:
            values[name] = () if values[name] == "[]" else tuple(json.loads(values[name]))
        values["triggers"] = {} if values["triggers"] == "{}" else json.loads(values["triggers"])
        for name in ("pinned", "untrusted"):
            values[name] = bool(values[name])
        return cls(**values)

    def find_differences(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the items of `values` that differ from this memory's fields."""
        return {name: value for name, value in values.items() if getattr(self, name) != value}

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS}


FIELDS = tuple(item.name for item in fields(Memory))
