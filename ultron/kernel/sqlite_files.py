"""Operations on SQLite files that may be corrupt or left by a killed writer."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
"""Appended to a database's path, these name the file itself and its side files."""


def get_sqlite_code(error: BaseException) -> int | None:
    """The primary result code of the SQLite error that `error` is, or was raised from."""
    cause = error if isinstance(error, sqlite3.Error) else error.__cause__
    code = getattr(cause, "sqlite_errorcode", None)
    return None if code is None else code & 0xFF


def is_corruption(error: BaseException) -> bool:
    return get_sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def rollback_journal(path: Path) -> None:
    """Recover from a writer that was killed, which a read-only connection cannot do."""
    if os.path.exists(f"{path}-journal"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("SELECT count(*) FROM sqlite_master")


def get_prefilter_path(database: Path) -> Path:
    """Return the file of trigger words that the hook reads instead of `database`."""
    return database.with_suffix(".prefilter")


def clear_prefilter(database: Path) -> None:
    with suppress(FileNotFoundError):  # Windows cannot delete a file that a hook is reading
        os.truncate(get_prefilter_path(database), 0)


def delete_database(path: Path) -> None:
    for suffix in SQLITE_SUFFIXES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
