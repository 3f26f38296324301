"""Backups of brain.db. A restore reverts neither a forget nor an access restriction."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from ultron.base.errors import Conflict, InvalidInput, NotFound, Unavailable
from ultron.base.home import Home
from ultron.kernel.backup_paths import record_backup_path
from ultron.kernel.context import Context
from ultron.kernel.erasure.backups import replay_tombstones
from ultron.kernel.erasure.database import truncate_wal
from ultron.kernel.erasure.journal import lock_erasures
from ultron.kernel.redaction.redactor import redact
from ultron.kernel.service import MemoryService
from ultron.kernel.sqlite_files import (
    SQLITE_SUFFIXES,
    clear_prefilter,
    delete_database,
    is_corruption,
    rollback_journal,
)
from ultron.kernel.store import BUSY_TIMEOUT_SECONDS, Store
from ultron.kernel.tables import TableOwner
from ultron.kernel.verification import verify_store


def list_backups(home: Home) -> list[Path]:
    """Return the backups, oldest first. Future timestamps predate a clock change: they go first."""
    paths = list(home.backups.glob("brain-*.db"))
    now = _build_backup_path(home, "brain")
    return sorted(paths, key=lambda path: (path <= now, path))


def create_backup(context: Context, target: Path | None = None) -> Path:
    """Write a consistent copy to `target`, without blocking other writers."""
    home, store, owners = context.home, context.store, context.list_table_owners()
    with lock_erasures(home):  # a concurrent forget would miss the unfinished file
        if target is None:
            return _write_backup(home, store, owners, _build_backup_path(home, "brain"))
        if target.is_dir():
            target = target / _build_backup_path(home, "brain").name
        is_outside = not target.resolve().is_relative_to(home.backups.resolve())
        with record_backup_path(home, target) if is_outside else nullcontext():
            return _write_backup(home, store, owners, target)


def prune_backups(home: Home, keep: int) -> None:
    with lock_erasures(home):
        for path in list_backups(home)[:-keep]:
            delete_database(path)


def restore_backup(
    home: Home, owners: Sequence[TableOwner], source: Path | None = None
) -> tuple[Path, Path | None]:
    """Replace brain.db with `source`. Returns the paths of the backup and the old database."""
    with lock_erasures(home), ExitStack() as stack:
        live = _open_if_intact(home, stack)
        if source is None:
            if not list_backups(home):
                raise NotFound(f"There is no backup in {home.backups}; name a file")
            source = list_backups(home)[-1]
        if not source.is_file():
            raise NotFound(f"{source} does not exist")
        temporary_path = stack.enter_context(_create_temporary_database(home.database))
        _copy_and_verify(source, temporary_path)
        restored = MemoryService(stack.enter_context(closing(Store(temporary_path))), redact)
        replay_tombstones(home, restored, live, owners)
        if live:
            replaced_path: Path | None = _write_backup(
                home, live.store, owners, _build_backup_path(home, "replaced")
            )
        else:
            replaced_path = _move_damaged_database(home)
        store = live.store if live else stack.enter_context(closing(Store(home.database)))
        _preserve_restrictions(store, restored)
        for owner in owners:
            owner.prepare_restore(store, restored.store)
        restored.store.set_meta("restored_at", str(time.time()))
        with store.connection() as target, restored.store.connection() as db:
            db.backup(target)
            clear_prefilter(home.database)
            target.execute("PRAGMA journal_mode = WAL")
        truncate_wal(store, timeout=BUSY_TIMEOUT_SECONDS)
    return source, replaced_path


def _write_backup(home: Home, store: Store, owners: Sequence[TableOwner], target: Path) -> Path:
    if target.exists():
        raise Conflict(f"{target} exists already; choose another name")
    with _create_temporary_database(target) as temporary_path:
        store.query("VACUUM INTO ?", [str(temporary_path)])
        with closing(Store(temporary_path)) as copy:
            replay_tombstones(
                home, MemoryService(copy, redact), MemoryService(store, redact), owners
            )
            for owner in owners:
                owner.prepare_backup(copy)
            copy.query("VACUUM")
        temporary_path.replace(target)
    return target


def _copy_and_verify(source: Path, temporary_path: Path) -> None:
    try:
        rollback_journal(source)
        with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as db:
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                raise InvalidInput(f"{source} is empty")
            db.execute("VACUUM INTO ?", [str(temporary_path)])
        with closing(Store(temporary_path)) as store:
            problems = verify_store(store).problems
    except (sqlite3.DatabaseError, Unavailable) as error:
        problems = [str(error).replace(str(temporary_path), "it")]
    if problems:
        raise InvalidInput(f"{source} is not a valid backup, so nothing changed: {problems[0]}")


def _preserve_restrictions(live: Store, restored: MemoryService) -> None:
    """Copy the private flags, switches and grants of `live`, so that a restore exposes nothing."""
    private = live.query("SELECT id FROM memories WHERE sensitivity = 'private'")
    with restored.decision() as writer:
        for memory in restored.many(memory_id for (memory_id,) in private).values():
            if memory.status != "forgotten":
                restored.edit(memory.id, sensitivity="private")
        for period in live.query("SELECT * FROM switches"):
            writer.db.execute(
                "DELETE FROM switches WHERE (feature, scope, target, off_at) = (?, ?, ?, ?)",
                period[:4],
            )
            writer.db.execute("INSERT INTO switches VALUES (?, ?, ?, ?, ?)", period)
        writer.db.execute("DELETE FROM access_confirmations")
        writer.db.execute("DELETE FROM access_grants")
        writer.db.executemany(
            "INSERT INTO access_grants VALUES (?, ?)", live.query("SELECT * FROM access_grants")
        )


def _open_if_intact(home: Home, stack: ExitStack) -> MemoryService | None:
    """The live brain, open until `stack` closes; None if its file is missing or corrupt."""
    if not home.database.exists():
        return None
    try:
        with ExitStack() as opened:
            store = opened.enter_context(closing(Store(home.database)))
            if store.fetch_scalar("PRAGMA quick_check") == "ok":
                live = MemoryService(store, redact)
                stack.push(opened.pop_all())
                return live
    except Unavailable as error:
        if not is_corruption(error):
            raise
    return None


def _move_damaged_database(home: Home) -> Path | None:
    if not home.database.exists():
        return None
    replaced_path = _build_backup_path(home, "damaged")
    home.backups.mkdir(mode=0o700, exist_ok=True)
    for suffix in SQLITE_SUFFIXES:
        if os.path.exists(f"{home.database}{suffix}"):
            os.replace(f"{home.database}{suffix}", f"{replaced_path}{suffix}")
    return replaced_path


@contextmanager
def _create_temporary_database(target: Path) -> Iterator[Path]:
    temporary_path = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary_path.touch(mode=0o600)
    except OSError as error:
        raise Unavailable(f"Cannot write {target}: {error.strerror}") from error
    try:
        yield temporary_path
    finally:
        delete_database(temporary_path)


def _build_backup_path(home: Home, kind: str) -> Path:
    now = time.time()
    timestamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
    return home.backups / f"{kind}-{timestamp}-{int(now % 1 * 1000):03}.db"
