"""Finds a repository's documents, and reads one."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from ultron.base.errors import InvalidInput
from ultron.capture.candidate import find_redacted_kinds
from ultron.clients.registry import CLIENTS
from ultron.exchange.documents import markdown
from ultron.exchange.documents.decision_records import find_records, read_record
from ultron.exchange.documents.includes import follow_includes, is_inside, resolve_includes
from ultron.exchange.documents.json_rules import convert_json_rules
from ultron.exchange.documents.locations import (
    INSTRUCTION_FILENAMES,
    Location,
    classify_path,
    iter_text_files,
)
from ultron.exchange.documents.model import Document, Statement
from ultron.exchange.documents.scopes import build_path_triggers
from ultron.exchange.documents.source_text import load_document
from ultron.exchange.documents.team_format import list_team_files
from ultron.exchange.documents.team_reading import read_team_document
from ultron.exchange.portable import parse_fields
from ultron.exchange.privacy_columns import is_marked_private
from ultron.history.chat_logs.discovery import detect_log_client
from ultron.kernel.context import Context
from ultron.kernel.team_origin import TEAM_DIRECTORY, get_team_key
from ultron.kernel.triggers import check_enforcement
from ultron.kernel.validation import validate_fields


def list_assistant_files(context: Context) -> list[Path]:
    """List the assistants' user-level instruction files and auto-memory notes."""
    files = (file for client in CLIENTS.values() for file in client.list_memory_files(context.home))
    return [file for file in files if file.is_file()]


def find_documents(context: Context, root: Path) -> list[Path]:
    """List the documents below the directory `root`, and those that they include.

    In an assistant's directory these are its memory files; outside a repository, all Markdown.
    """
    if root.name == TEAM_DIRECTORY:
        return list_team_files(root.parent)
    is_repository = (root / ".git").exists()
    paths = [path for path in list_assistant_files(context) if path.is_relative_to(root)]
    if not paths:
        names = sorted(iter_text_files(root))
        paths = [root / name for name in names if not is_repository or _is_document(name)]
        # A format in a hidden directory, which `iter_text_files` skips, adds its files here.
        if is_repository:
            paths = _exclude_external_links(list({*paths, *find_records(root, names)}), root)
    return sorted(
        filterfalse(
            detect_log_client, {*follow_includes(context, paths, root), *list_team_files(root)}
        )
    )


def read_document(context: Context, path: Path, root: Path) -> Document:
    """Read `path`, which is below `root`. Raises `InvalidInput`, naming it, if it is malformed."""
    if detect_log_client(path):
        raise InvalidInput(f"{path} is a chat log; `ultron import` adds it to the history")
    if get_team_key(path):
        return read_team_document(context, path)
    # A format with its own reader returns here.
    return read_record(context, path, root) or _read_instructions(context, path, root)


def _is_document(relative_path: str) -> bool:
    # A format that is recognized by its path in the repository adds its predicate here.
    return classify_path(relative_path) is not None


def _exclude_external_links(paths: list[Path], root: Path) -> list[Path]:
    inside = {parent for parent in {path.parent for path in paths} if is_inside(parent, root)}
    return [p for p in paths if (is_inside(p, root) if p.is_symlink() else p.parent in inside)]


def _read_instructions(context: Context, path: Path, root: Path) -> Document:
    header, body = load_document(context, path)
    root = next((parent for parent in path.parents if (parent / ".git").exists()), root)
    location = _locate_document(context, path, root)
    fields = _parse_delivery_fields(context, path, header, location.directory)
    if is_marked_private(header):
        fields["sensitivity"] = "private"
    if path.name == ".cursorrules":
        body = convert_json_rules(body)
    statements = []
    # The title of a rule file is its topic, which only a path trigger can replace.
    needs_title = location.format == "rules" and not fields["triggers"]
    for draft, line in markdown.parse_statements(
        header, body, is_index=path.name == "MEMORY.md", needs_title=needs_title
    ):
        redacted = find_redacted_kinds(draft.text)
        draft = replace(draft, source="import", origin=str(path), redacted=redacted, **fields)
        statements.append(Statement(draft, line))
    includes = resolve_includes(body.text, path, root)
    return Document(path, location.format, tuple(statements), includes)


def _locate_document(context: Context, path: Path, root: Path) -> Location:
    """An included file gets the scope of the outermost instruction file above it to include it."""
    if not path.is_relative_to(root):
        return Location("notes", "")
    relative_path = path.relative_to(root)
    if location := classify_path(relative_path.as_posix()):
        return location
    for directory in reversed(relative_path.parents):
        candidates = (root / directory / name for name in INSTRUCTION_FILENAMES)
        if path in follow_includes(context, candidates, root):
            return Location("instructions", "".join(f"{part}/" for part in directory.parts))
    return Location("notes", "")


def _parse_delivery_fields(
    context: Context, path: Path, header: Mapping[str, Any], directory: str
) -> dict[str, Any]:
    """Read the front matter. Other tools use `triggers` and `enforcement` with other values."""
    triggers = header["triggers"] if isinstance(header.get("triggers"), dict) else {}
    fields = {
        "triggers": {"paths": build_path_triggers(header, directory)} | triggers,
        "enforcement": "block" if header.get("enforcement") == "block" else "inform",
        "example_queries": header.get("example_queries"),
    }
    try:
        fields = validate_fields(parse_fields(fields), context.redact)
        check_enforcement(fields)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from error
    del fields["redacted"]
    return fields
