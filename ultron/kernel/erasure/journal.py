"""The write-ahead journal of erasures, in `home.erasures`.

An entry holds the text to erase, since brain.db loses it in the first step. The directory exists
only while an erasure is unfinished.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ultron.base import progress
from ultron.base.files import read_json, write_atomic
from ultron.base.home import Home
from ultron.kernel.erasure.database import Erasure
from ultron.kernel.memory import TUPLE_FIELDS, Memory

_LOCK_POLL_SECONDS = 0.5


@contextmanager
def lock_erasures(home: Home, *, blocking: bool = True) -> Iterator[bool]:
    """Serialise forgets, backups and restores. Reentrant; yields whether the lock is held."""
    from filelock import FileLock, Timeout

    home.run.mkdir(mode=0o700, exist_ok=True)
    lock = FileLock(home.run / "erasure.lock", mode=0o600, is_singleton=True)
    acquired = False
    while not acquired:
        try:
            lock.acquire(timeout=_LOCK_POLL_SECONDS if blocking else 0)
            acquired = True
        except Timeout:
            if not blocking:
                break
            progress.report("Waiting for another forget, backup or restore")
    try:
        yield acquired
    finally:
        if acquired:
            lock.release()


def write_entry(home: Home, erasure: Erasure) -> None:
    """The commit point of a forget: once this returns, the erasure survives a crash."""
    revisions = [revision.as_dict() for revision in erasure.revisions]
    entry = {"fingerprints": erasure.fingerprints, "revisions": revisions}
    write_atomic(home.erasures / f"{time.time_ns()}.json", json.dumps(entry))
    sync_directory(home.erasures)
    sync_directory(home.root)


def read_entries(home: Home) -> dict[Path, Erasure]:
    """The unfinished erasures, oldest first, by the path of their entry."""
    entries = {}
    for path in sorted(home.erasures.glob("[0-9]*.json")):
        entry = read_json(path)
        revisions = [
            Memory(**fields | {name: tuple(fields.get(name, ())) for name in TUPLE_FIELDS})
            for fields in entry["revisions"]
        ]
        entries[path] = Erasure(entry["fingerprints"], revisions)
    return entries


def remove_journal(home: Home) -> None:
    """Delete the directory, with any temporary file of an entry that was never committed."""
    if home.erasures.exists():
        shutil.rmtree(home.erasures)


def sync_directory(directory: Path) -> None:
    """Make new names in `directory` survive a power failure. Windows cannot open a directory."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
