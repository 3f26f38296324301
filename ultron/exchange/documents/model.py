"""What a document states, before it is compared with the memories that came from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ultron.kernel.memory import Draft

DocumentFormat = Literal["instructions", "rules", "decision", "team", "notes"]


@dataclass(frozen=True, slots=True)
class Statement:
    draft: Draft
    """Redacted, with no project. Its path triggers are relative to the repository's root."""
    line: int
    """From 1."""
    key: str | None = None
    """An identity that survives any edit, if the format has one: a record, or a team memory."""


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    format: DocumentFormat
    statements: tuple[Statement, ...] = ()
    """Only those in force: a superseded or rejected decision record has none."""
    includes: tuple[Path, ...] = ()
    """The files that it includes with `@path`, which are documents too."""
