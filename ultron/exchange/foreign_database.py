"""Opens another program's SQLite database without modifying it or its directory."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.base.files import translate_read_errors
from ultron.base.home import Home
from ultron.base.scratch import create_scratch_directory

DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


@contextmanager
def open_database_copy(path: Path, home: Home, description: str) -> Iterator[sqlite3.Connection]:
    """Raise an SQLite error as `InvalidInput`, which says that `path` is not a `description`."""
    # Even a read-only connection to a WAL database writes files beside it, so a copy is read.
    with create_scratch_directory(home) as directory:
        with translate_read_errors(path):
            copy = shutil.copyfile(path, directory / "copy.db")
            if (log := Path(f"{path}-wal")).exists():
                shutil.copyfile(log, f"{copy}-wal")
        try:
            with closing(sqlite3.connect(copy)) as db:
                db.row_factory = sqlite3.Row
                yield db
        except sqlite3.Error as error:
            raise InvalidInput(f"{path} is not a readable {description} ({error})") from error
