"""Finds stale memories and document lines. It changes none of them."""

import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ultron.base.errors import InvalidInput, NotFound
from ultron.base.files import read_text
from ultron.curation import cleanup_queues
from ultron.curation.cleanup import compare_memories
from ultron.curation.comparer import Comparer
from ultron.curation.missing_references import ReferenceChecker
from ultron.curation.statements import SUBJECT_OVERLAP, compute_overlap, parse_statement
from ultron.exchange.documents import reading
from ultron.exchange.documents.positions import find_positions
from ultron.kernel.context import Context
from ultron.kernel.memory import Memory
from ultron.kernel.projects.repository import find_repository
from ultron.recall.engine import Engine

_IMPORT_SECONDS = 60
_MAX_CLAIM_TERMS = 12


@dataclass(frozen=True, slots=True)
class StaleStatement:
    text: str
    reason: Literal["missing", "contradicted"]
    detail: str
    """One line for a person: what is missing, or the text of the later memory."""
    memory_id: str | None = None
    path: str | None = None
    """The absolute path of the file that states it."""
    line: int | None = None
    missing: tuple[str, ...] = ()
    contradicted_by: str | None = None
    """The id of the later memory."""

    @property
    def location(self) -> str | None:
        return f"{self.path}:{self.line}" if self.line else self.path


def find_stale_memories(context: Context, engine: Engine | None = None) -> list[StaleStatement]:
    """List the active memories that name something missing, or that a later one contradicts.

    Without `engine`, no model is loaded, and only pairs that were already compared are reported.
    """
    if engine:
        compare_memories(context, engine)
    rows = cleanup_queues.list_items(context.store, "missing-files")
    return [*(_describe_row(context, row) for row in rows), *_find_contradicted(context)]


def find_stale_lines(
    context: Context, path: Path, engine: Engine | None = None
) -> list[StaleStatement]:
    """Check the file `path`, or the documents below it. A malformed one below it is skipped.

    References are checked in any document; contradictions only in one that was imported.
    """
    path = Path(os.path.abspath(path.expanduser()))
    if not path.exists():
        raise NotFound(f"{path} does not exist.")
    root, checker = _find_root(path), ReferenceChecker()
    items = []
    for file in reading.find_documents(context, path) if path.is_dir() else [path]:
        with suppress(InvalidInput) if file != path else nullcontext():
            for statement in reading.read_document(context, file, root).statements:
                text = statement.draft.text
                if missing := checker.list_missing(text, str(root)):
                    items.append(_describe_missing(text, missing, None, str(file), statement.line))
    if engine:
        compare_memories(context, engine)
    contradicted = [*_find_contradicted(context), *_find_outdated_candidates(context, engine, path)]
    return items + [item for item in contradicted if Path(item.path or "").is_relative_to(path)]


def list_queue_items(context: Context, queue: str) -> list[cleanup_queues.Row]:
    """List a clean-up queue. The rows of `missing-files` get a `location`, as `file:line`."""
    rows = cleanup_queues.list_items(context.store, queue)
    if queue == "missing-files":
        for row in rows:
            row["location"] = _describe_row(context, row).location
            del row["origin"]
    return rows


def _describe_row(context: Context, row: cleanup_queues.Row) -> StaleStatement:
    path, line = _find_position(context, row["id"])
    return _describe_missing(row["text"], row["missing"], row["id"], path, line)


def _find_position(context: Context, memory_id: str) -> tuple[str | None, int | None]:
    positions = find_positions(context.store, memory_id)
    return (positions[0].path, positions[0].line) if positions else (None, None)


def _find_root(path: Path) -> Path:
    directory = path if path.is_dir() else path.parent
    repository = find_repository(directory)
    return repository.checkout if repository else directory


def _describe_missing(
    text: str, missing: list[str], memory_id: str | None, path: str | None, line: int | None
) -> StaleStatement:
    """`line` starts the statement. The result has the line of the first missing reference."""
    if path and line:
        with suppress(InvalidInput, NotFound):
            lines = enumerate(read_text(Path(path)).split("\n")[line - 1 :], line)
            line = next((number for number, source in lines if missing[0] in source), line)
    detail = f"Not found: {', '.join(missing)}"
    return StaleStatement(text, "missing", detail, memory_id, path, line, tuple(missing))


def _find_contradicted(context: Context) -> Iterator[StaleStatement]:
    comparer = Comparer(context, None)
    for row in cleanup_queues.list_items(context.store, "conflicts"):
        pair = [context.memories.get(row[key]) for key in ("other_id", "id")]
        yield from _describe_conflict(context, *sorted(pair, key=comparer.get_stated_at))


def _find_outdated_candidates(
    context: Context, engine: Engine | None, path: Path
) -> Iterator[StaleStatement]:
    """Yield the unreviewed lines below `path` that a later, active memory contradicts."""
    comparer = Comparer(context, engine)
    for memory in context.memories.inbox():
        if memory.origin and Path(memory.origin).is_relative_to(path):
            match = comparer.find_conflict(memory)
            if match and match.is_newer and match.memory.status == "active":
                yield from _describe_conflict(context, memory, match.memory)


def _describe_conflict(
    context: Context, earlier: Memory, later: Memory
) -> Iterator[StaleStatement]:
    path, line = _find_position(context, earlier.id)
    later_path, _ = _find_position(context, later.id)
    # Lines that one import stored are in force together, and so are rules for different paths.
    is_simultaneous = abs(later.created_at - earlier.created_at) < _IMPORT_SECONDS
    if path and later_path and (path == later_path or is_simultaneous):
        return
    if earlier.triggers.get("paths") == later.triggers.get("paths") and _have_same_subject(
        earlier.text, later.text
    ):
        detail = f"Contradicted by: {later.text}"
        yield StaleStatement(
            earlier.text, "contradicted", detail, earlier.id, path, line, contradicted_by=later.id
        )


def _have_same_subject(first_text: str, second_text: str) -> bool:
    """A long text makes several claims, so one replaced or denied term shows no contradiction."""
    first, second = parse_statement(first_text), parse_statement(second_text)
    is_short = max(len(first.subject), len(second.subject)) <= _MAX_CLAIM_TERMS
    return is_short or compute_overlap(first, second) >= SUBJECT_OVERLAP
