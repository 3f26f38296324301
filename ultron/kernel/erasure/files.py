"""Searches the whole home, and the backups written elsewhere, for copies of forgotten text.

ULTRON's own files are cleaned. A file that the user wrote is only reported.
"""

import errno
import json
import mmap
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from fnmatch import fnmatch
from pathlib import Path
from stat import S_ISREG

from ultron.base.errors import InvalidInput, UltronError
from ultron.base.files import read_json, read_text, write_atomic
from ultron.base.home import Home
from ultron.base.records import read_records
from ultron.kernel.backup_paths import read_backup_paths
from ultron.kernel.context import Context
from ultron.kernel.erasure.backups import erase_from_backup, replay_tombstones
from ultron.kernel.erasure.database import Erasure, compact_database, find_unique_terms
from ultron.kernel.quotes import MIN_QUOTE_BYTES, QuoteMatcher
from ultron.kernel.redaction.redactor import redact
from ultron.kernel.schema import APPLICATION_ID
from ultron.kernel.service import MemoryService
from ultron.kernel.sqlite_files import (
    SQLITE_SUFFIXES,
    delete_database,
    get_sqlite_code,
    is_corruption,
    rollback_journal,
)
from ultron.kernel.store import Store
from ultron.kernel.tables import ErasedContent
from ultron.kernel.terms import build_indexed_text

_TEMPORARY_NAME = re.compile(r"\.(.+)\.[0-9a-f]{8}\.tmp(-wal|-shm|-journal)?")
_SIDE_FILE_SUFFIX = re.compile(r"-(wal|shm|journal)$")
_ARCHIVE_SUFFIXES = (".gz", ".tgz", ".zip", ".zst", ".xz", ".bz2", ".7z")
_CHUNK_BYTES = 1 << 22
_RETRYABLE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)
_RETRYABLE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DECODING_ERRORS = (sqlite3.Error, ValueError, TypeError)  # from rows that are corrupt
_FILE_ERRORS = (UltronError, OSError, *_DECODING_ERRORS)


def erase_from_files(context: Context, erasure: Erasure, excluded: Sequence[str]) -> list[str]:
    """Returns the copies left. `excluded` has glob patterns for entries of the home's root."""
    eraser = _FileEraser(context, erasure)
    paths = list(_walk_home(context.home, excluded))
    unreached: list[str] = []
    retryable = None
    # Deleting temporary files first frees disk space for the rest.
    for path in sorted(paths, key=lambda path: (not _TEMPORARY_NAME.fullmatch(path.name), path)):
        try:
            unreached += eraser.erase_home_file(path)
        except _FILE_ERRORS as error:
            if _is_retryable(error):
                retryable = error
            elif path.exists():
                unreached.append(f"{path}, which could not be erased ({error})")
    for path, written_at in read_backup_paths(context.home).items():
        if not path.is_relative_to(context.home.root):
            try:
                unreached += eraser.erase_outside_backup(path, written_at)
            except _FILE_ERRORS as error:  # an external drive must not block the journal
                unreached.append(f"the backup {path}, which could not be erased ({error})")
    if retryable:
        raise retryable
    return unreached


class _FileEraser:
    def __init__(self, context: Context, erasure: Erasure) -> None:
        self._context, self._home, self._erasure = context, context.home, erasure
        phrases = {text for revision in erasure.revisions for text in revision.list_phrases()}
        self._phrases = phrases | {
            json.dumps(phrase, ensure_ascii=is_ascii)[1:-1]
            for phrase in phrases
            for is_ascii in (False, True)
        }
        self._quotes = QuoteMatcher(self._phrases)
        self._overlap_bytes = 2 * max((len(text.encode()) for text in self._phrases), default=0)
        unique_terms = find_unique_terms(context.store, erasure.revisions)
        self._erased = ErasedContent(list(erasure.fingerprints), unique_terms)

    def erase_home_file(self, path: Path) -> list[str]:
        relative = path.relative_to(self._home.root)
        database = path.with_name(_SIDE_FILE_SUFFIX.sub("", path.name))
        is_in_backups = relative.parts[0] == self._home.backups.name
        if not path.exists():  # a side file that SQLite has since removed
            return []
        if temporary := _TEMPORARY_NAME.fullmatch(path.name):
            # Database copies are made under the erasure lock, so their writer has exited.
            is_database_copy = is_in_backups or temporary[1] == self._home.database.name
            if is_database_copy or _is_brain_database(database) or self._has_quote(path):
                delete_database(database)
            return []
        if _is_brain_database(database):
            return self._erase_home_backup(path) if path == database else []
        if is_in_backups and path.name.startswith(("damaged-", "replaced-", "brain-")):
            if database.suffix == ".db" and not database.exists():
                path.unlink()
                return []
            if database.suffix == ".db":
                return self._erase_from_corrupt_database(path) if path == database else []
        if is_in_backups and path.suffix in _ARCHIVE_SUFFIXES:
            return [f"the archive {path}, which was not searched"]
        if fnmatch(relative.as_posix(), "rules/*-cases.jsonl"):
            return self._erase_lab_cases(path)
        if path.suffix == ".ipynb":
            self._drop_notebook_outputs(path)
        if not self._has_quote(path):
            return []
        if ".ipynb_checkpoints" in relative.parts or relative.parts[0] == "jupyter":
            path.unlink()
        elif path.parent == self._home.run and ".log" in path.suffixes:
            os.truncate(path, 0)  # in place, since the daemon has it open
        else:
            return [f"your {'note' if path.is_relative_to(self._home.notes) else 'file'} {path}"]
        return []

    def erase_outside_backup(self, path: Path, written_at: float) -> list[str]:
        for sibling in path.parent.glob(".*.tmp*"):
            if (match := _TEMPORARY_NAME.fullmatch(sibling.name)) and match[1] == path.name:
                sibling.unlink()
        if _is_brain_database(path):
            return self._erase_backup(path)
        if any(revision.created_at <= written_at for revision in self._erasure.revisions):
            return [f"the backup written to {path}, which is not there now"]
        return []

    def _erase_home_backup(self, path: Path) -> list[str]:
        try:
            return self._erase_backup(path)
        except _FILE_ERRORS as error:
            is_corrupt = is_corruption(error) or isinstance(error, _DECODING_ERRORS)
            if _is_retryable(error) or not is_corrupt:
                raise
        return self._erase_from_corrupt_database(path)

    def _erase_backup(self, path: Path) -> list[str]:
        rollback_journal(path)
        with closing(Store(path)) as store:
            backup, live = MemoryService(store, redact), self._context.memories
            owners = self._context.list_table_owners()
            unreached = erase_from_backup(backup, self._erasure, live, owners)
            compact_database(store)
            replay_tombstones(self._home, backup, live, owners)  # it may lack earlier forgets
        return unreached

    def _erase_from_corrupt_database(self, database: Path) -> list[str]:
        """SQL cannot edit the file, and it may hold the only copy of other memories."""
        indexed = {
            build_indexed_text(revision.text, revision.title, revision.tags)
            for revision in self._erasure.revisions
        }
        labels = {
            text
            for revision in self._erasure.revisions
            for text in (revision.title, revision.origin, *revision.list_trigger_values())
            if text
        }
        phrases = sorted(map(str.encode, self._phrases | indexed | labels), key=len, reverse=True)
        patterns = [re.escape(phrase) for phrase in phrases if len(phrase) >= MIN_QUOTE_BYTES]
        # In an FTS segment, and not in prose, a term is followed by a small length byte.
        long_terms = (term.encode() for term in self._erased.unique_terms if len(term) > 3)
        patterns += (re.escape(term) + rb"(?=[\x01-\x1f])" for term in long_terms)
        for suffix in SQLITE_SUFFIXES:
            path = Path(f"{database}{suffix}")
            if path.exists() and path.stat().st_size:
                with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
                    for pattern in patterns:
                        for start, end in [match.span() for match in re.finditer(pattern, content)]:
                            content[start:end] = b"x" * (end - start)
                    content.flush()
        return [f"the damaged copy {database}, as fragments; delete it when you no longer need it"]

    def _erase_lab_cases(self, path: Path) -> list[str]:
        """The labs keep real prompts as test cases."""
        rows = [record.fields for record in read_records(path, key_columns=["text"])]
        remaining_rows = [row for row in rows if not self._quotes.matches(row.get("text"))]
        if remaining_rows != rows:
            write_atomic(path, "".join(json.dumps(row) + "\n" for row in remaining_rows))
        if any(self._erased.has_unique_term(str(row.get("text"))) for row in remaining_rows):
            return [f"your lab cases {path}, which use one of its words"]
        return []

    def _drop_notebook_outputs(self, path: Path) -> None:
        """Another Jupyter saves outputs, in which a table may show only part of a text."""
        try:
            notebook = read_json(path)
            owners = [(cell, "outputs") for cell in notebook["cells"] if cell.get("outputs")]
            owners += [(notebook["metadata"], "widgets")] * ("widgets" in notebook["metadata"])
        except (InvalidInput, AttributeError, KeyError, TypeError):
            return  # not a notebook, so it is searched as any other file
        is_changed = False
        for owner, key in owners:
            text = " ".join(_list_strings(owner[key]))
            if self._quotes.matches(text) or self._erased.has_unique_term(text):
                owner[key].clear()
                is_changed = True
        if is_changed:
            write_atomic(path, json.dumps(notebook, indent=1) + "\n")

    def _has_quote(self, path: Path) -> bool:
        if path.suffix == ".md":  # the user's editor may have chosen another encoding
            return self._quotes.matches(read_text(path))
        with path.open("rb") as file:
            tail = b""
            while chunk := file.read(_CHUNK_BYTES):
                if self._quotes.matches((tail + chunk).decode(errors="replace")):
                    return True
                tail = chunk[len(chunk) - self._overlap_bytes :]
        return False


def _walk_home(home: Home, excluded: Sequence[str]) -> Iterator[Path]:
    """Regular files only. Of the linked directories, only ULTRON's own are entered."""
    live_files = {
        (status.st_dev, status.st_ino)
        for pattern in excluded
        for status in map(os.stat, filter(Path.is_file, home.root.glob(pattern)))
    }
    for entry in home.root.iterdir():
        if any(fnmatch(entry.name, pattern) for pattern in excluded):
            continue
        candidates = [entry]
        if entry.name in ("backups", "notes", "notebooks", "rules") or not entry.is_symlink():
            for directory, subdirectories, names in os.walk(entry):
                is_other_home = {"brain.db", "run"} <= {*names, *subdirectories}
                is_scratch = Path(directory) == home.run / "scratch"  # deleted by its owner
                if is_scratch or (is_other_home and entry != home.backups):
                    subdirectories.clear()
                else:
                    candidates += (Path(directory, name) for name in names)
        for path in candidates:
            with suppress(FileNotFoundError):
                status = path.stat()
                if S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) not in live_files:
                    yield path


def _is_brain_database(path: Path) -> bool:
    """Whether `path` has the header of an SQLite file with ULTRON's application id."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID.to_bytes(4)


def _is_retryable(error: BaseException) -> bool:
    cause = error if isinstance(error, OSError) else error.__cause__
    return (
        get_sqlite_code(error) in _RETRYABLE_CODES
        or getattr(cause, "errno", None) in _RETRYABLE_ERRNOS
    )


def _list_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _list_strings(item)
