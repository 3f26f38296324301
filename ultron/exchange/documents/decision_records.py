"""Finds architecture decision records, and reads each as at most one statement."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from pathlib import Path

from ultron.base.errors import InvalidInput, NotFound
from ultron.base.files import get_file_signature, read_text
from ultron.base.front_matter import split_front_matter
from ultron.base.times import parse_time
from ultron.capture.candidate import find_redacted_kinds
from ultron.exchange.documents.locations import SUFFIXES, classify_path
from ultron.exchange.documents.model import Document, Statement
from ultron.exchange.documents.record_parsing import Record, get_pattern, parse_record, strip_markup
from ultron.exchange.documents.record_summary import summarize_record
from ultron.exchange.documents.source_text import load_document
from ultron.exchange.privacy_columns import is_marked_private
from ultron.kernel.context import Context
from ultron.kernel.memory import Draft
from ultron.kernel.projects.remotes import read_optional_text

_HIDDEN_DIRECTORIES = (".adr", ".adrs", ".decisions", ".github/adr", ".github/decisions")
_SAMPLE_DIRECTORIES = {"fixtures", "__fixtures__", "testdata", "test", "tests", "templates"}
_MAX_RECORD_BYTES = 2**18
_MAX_TITLE_CHARACTERS = 150
_NUMBER = re.compile(r"(?i)(?:m?adr[-_ ]?)?(\d+)(?!\d|-\d\d-\d\d)")
_RECORD_FILENAME = re.compile(r"(?i)m?adr[-_ ]?\d|0\d{2,4}[-_]")
_REFERENCE = re.compile(
    r"(?i)([\w.-]+)\.(?:md|markdown)\b|(\d{8}-[\w-]+)"
    r"|(?:adr[-_ #]*|^[\s:*\[#'\"]*|(?:,|\band|&) [\['\"]?)(\d+)\b(?!-\d\d-)"
)
_DATE = re.compile(
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?(?:st|nd|rd|th)?[ -][A-Za-z]{3,9},?[ -]\d{4}"
    r"|[A-Za-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4}"
)
_PLACEHOLDER = re.compile(
    r"(?i)\W*+(?:tbd|todo|n/a)?\W*+|chosen option: \W?[{\[](?:title of )?option 1[}\]].*"
    r"|[{\[<][^}\]>]*[}\]>]|what is the change that we.re proposing.*"
)
_SUPERSEDES_PREFIX = r"(?i)(?:^[\W_]*|[,;(.] ?|\b(?:and|this(?: adr| decision| record)?|it) )"


def find_records(root: Path, names: Iterable[str]) -> list[Path]:
    """Select the records among `names`, relative to `root`, and add those in hidden directories."""
    hidden = (
        f"{directory}/{path.name}"
        for directory in _HIDDEN_DIRECTORIES
        for path in (root / directory).glob("*.md")
    )
    list_configured = cache(_list_configured_directories)

    @cache
    def is_record_directory(directory: str) -> bool:
        return _is_record_directory(root / directory, root, list_configured)

    def is_record(name: str) -> bool:
        directory, _, filename = name.rpartition("/")
        if not _SAMPLE_DIRECTORIES.isdisjoint(directory.split("/")):
            return False
        # Elsewhere, as in docs/architecture, only a numbered file is worth parsing.
        return is_record_directory(directory) or bool(
            _RECORD_FILENAME.match(filename) and _has_record_structure(root / name)
        )

    return [root / name for name in (*names, *hidden) if is_record(name)]


def _list_configured_directories(directory: Path) -> list[Path]:
    """List the directories that adr-tools or log4brains is configured with in `directory`."""
    names = read_optional_text(directory / ".adr-dir").splitlines()[:1]
    config = read_optional_text(directory / ".log4brains.yml")
    names += re.findall(r"(?m)^\s*adrFolder:\s*['\"]?([^'\"\s]+)", config)
    return [Path(os.path.normpath(directory / name.strip())) for name in names if name.strip()]


def _is_record_directory(
    directory: Path,
    root: Path,
    list_configured: Callable[[Path], list[Path]] = _list_configured_directories,
) -> bool:
    """Whether `directory` holds records, or is a category directory of one that does."""
    ancestors = [each for each in (directory, *directory.parents) if each.is_relative_to(root)]
    return any(get_pattern("directory").fullmatch(each.name) for each in ancestors[:2]) or any(
        configured in ancestors[:2] for each in ancestors for configured in list_configured(each)
    )


def read_record(context: Context, path: Path, root: Path) -> Document | None:
    """Read `path` as a decision record, or return None if it is another kind of document.

    The result also depends on the other records in its directory, which may supersede it.
    """
    root = next((parent for parent in path.parents if (parent / ".git").exists()), root)
    name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    if classify_path(name) or not (
        _is_record_directory(path.parent, root) or _has_record_structure(path)
    ):
        return None
    if _is_template_or_index(path):
        return Document(path, "decision")
    header, body = load_document(context, path)
    record = parse_record(header, body.text)
    if not record.decision and _NUMBER.match(path.stem) and not record.sections.get("context"):
        record.sections["decision"] = record.sections.pop("preamble", [])  # a title and a paragraph
    decision = strip_markup(" ".join(block.text for block in record.decision))
    is_in_force = record.status in (None, "accepted") and not _is_superseded(path)
    is_digest = record.decision_heading_count > 1 and not _NUMBER.match(path.stem)
    if is_digest or _PLACEHOLDER.fullmatch(decision) or not is_in_force:
        return Document(path, "decision")
    line = body.line_numbers[record.decision[0].line - 1]
    statement = Statement(_build_draft(record, path), line, f"decision:{name}")
    return Document(path, "decision", (statement,))


def _is_template_or_index(path: Path) -> bool:
    return bool(get_pattern("non_record_name").fullmatch(path.stem))


def _has_record_structure(path: Path) -> bool:
    """Recognize a record outside a known directory, or a template or index beside such records."""
    if _is_template_or_index(path):
        siblings = [file for file in path.parent.glob("*.md") if not _is_template_or_index(file)]
        return 2 * sum(map(_has_record_structure, siblings)) > len(siblings)
    record = _load_record(str(path), get_file_signature(path))
    # A log of several decisions is not one record.
    if record is None or not record.sections.get("decision") or record.decision_heading_count > 1:
        return False
    has_context = any(record.sections.get(role) for role in ("context", "options"))
    is_y_statement = record.decision[0].text.lower().startswith("in the context of")
    is_numbered = bool(_NUMBER.match(path.stem))
    return is_y_statement or sum((has_context, is_numbered, record.status is not None)) >= 2


@lru_cache(maxsize=2048)
def _load_record(path: str, signature: object) -> Record | None:
    """Parse `path` without redaction; None if malformed. `signature` invalidates the cache."""
    try:
        text = read_text(Path(path), limit=_MAX_RECORD_BYTES)
        return parse_record(*split_front_matter(text.replace("\r\n", "\n")))
    except (InvalidInput, NotFound):
        return None


def _is_superseded(path: Path) -> bool:
    directory = path.parent
    is_category = get_pattern("directory").fullmatch(directory.parent.name)
    files: list[str] = []
    for parent, subdirectories, names in os.walk(directory.parent if is_category else directory):
        files += (os.path.join(parent, name) for name in names if name.lower().endswith(SUFFIXES))
        if not get_pattern("directory").fullmatch(os.path.basename(parent)):
            subdirectories.clear()
    return path in _list_superseded(tuple((file, get_file_signature(file)) for file in files))


@lru_cache(maxsize=16)
def _list_superseded(signatures: tuple[tuple[str, object], ...]) -> set[Path]:
    """Return the files that an adopted record among `signatures` says that it supersedes."""
    paths_by_name: dict[str, list[Path]] = {}
    for path in (Path(file) for file, _ in signatures):
        number = _NUMBER.match(path.stem)
        for name in {path.stem, number[1].lstrip("0") if number else path.stem}:
            paths_by_name.setdefault(name, []).append(path)
    superseded: set[Path] = set()
    for file, signature in signatures:
        path, record = Path(file), _load_record(file, signature)
        if not record or _is_template_or_index(path) or record.status in ("proposed", "rejected"):
            continue
        for name in _list_superseded_names(record):
            targets = [target for target in paths_by_name.get(name, ()) if target != path]
            # Category directories may each count from 1. An ambiguous number withdraws nothing.
            targets = [target for target in targets if target.parent == path.parent] or targets
            superseded.update(targets if len(targets) == 1 else ())
    return superseded


def _list_superseded_names(record: Record) -> Iterator[str]:
    """Yield the file stems, or else the numbers, that follow "Supersedes"."""
    claim = re.compile(f"{_SUPERSEDES_PREFIX}{get_pattern('supersedes').pattern}(.*)")
    roles = ("status", "preamble", "links", "context", "decision", "consequences", "other")
    matches = filter(None, map(claim.search, record.get_lines(*roles)))
    # In prose a bare number is a count, as in "It replaces 2 cron jobs".
    claims = (match[1] for match in matches if not re.match(r" [1-9]\d* [a-z]", match[1]))
    for text in (*record.get_lines("supersedes"), *claims):
        text = re.split(r"\. (?![^\[]*\])|;", text[:1000])[0]
        is_direct = re.match(
            r"(?i)[\W_]*(?:(?:the |decision |a )*(?:adr|\d)|[^\]]*\]\(|[\w./-]+\.md)", text
        )
        if is_direct and not get_pattern("partial").search(text):
            references = _REFERENCE.findall(text)
            stems = [stem or slug for stem, slug, _ in references if stem or slug]
            yield from stems or (number.lstrip("0") for _, _, number in references)


def _find_date(record: Record, path: Path) -> float | None:
    compact = re.sub(r"^(20\d\d)(\d\d)(\d\d)", r"\1-\2-\3", path.stem)
    for text in (*record.get_lines("date"), *reversed(record.get_lines("status")), compact):
        if match := _DATE.search(strip_markup(text)):
            with suppress(InvalidInput):  # an ambiguous date, such as 01/02/2027, is left out
                return parse_time(match[0])
    return None


def _build_draft(record: Record, path: Path) -> Draft:
    title = record.title or re.sub(r"[-_]+", " ", path.stem).lstrip("0123456789 ").capitalize()
    title = title[:_MAX_TITLE_CHARACTERS].rstrip(".")
    decided_at = _find_date(record, path)
    day = "" if decided_at is None else f" {date.fromtimestamp(decided_at)}"
    is_amended = any(map(get_pattern("partial").search, record.get_lines("status"))) and any(
        map(get_pattern("superseded", "statuses").search, record.get_lines("status"))
    )
    note = ", partly superseded" if is_amended else ""
    text = summarize_record(record, f"{title} ({record.status or 'decided'}{day}{note}):".lstrip())
    return Draft(
        text,
        title or None,
        "decision",
        sensitivity="private" if is_marked_private(record.header) else "normal",
        source="import",
        origin=str(path),
        redacted=find_redacted_kinds(text),
        created_at=decided_at,
    )
