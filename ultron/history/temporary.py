"""A history in process memory, for searching and mining while `history.enabled` is false."""

import sqlite3
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ultron.history.indexing import index_transcripts, list_requests
from ultron.history.results import HistoryQuery, HistoryRanking
from ultron.history.service import History
from ultron.history.store import SCHEMA, HistoryStore
from ultron.history.tombstones import get_tombstone_signatures
from ultron.kernel.context import Context
from ultron.kernel.store import open_connection


class MemoryStore(HistoryStore):
    """Has no file, so a killed process leaves no text on disk."""

    applies_switches = registers_projects = False

    def __init__(self, source: HistoryStore | None) -> None:
        """Start as a copy of `source`, or empty if it is None."""
        self.path = Path("The temporary history")
        self._idle_connections = []
        self.thread_state = threading.local()
        self._uri = f"file:/{uuid.uuid4().hex}?vfs=memdb"
        # SQLite frees the database when its last connection closes.
        self._idle_connections.append(self.connect("rw"))
        if source:
            with source.translate_errors(), closing(source.connect("rw")) as db:
                db.execute("VACUUM INTO ?", [self._uri])
        else:
            with self.transaction() as db:
                SCHEMA.migrate(db, self.path)

    def __del__(self) -> None:
        self.close()

    def connect(self, mode: str) -> sqlite3.Connection:
        db = open_connection(self._uri)
        db.execute("PRAGMA temp_store = MEMORY")
        return db


class TemporaryHistory(History):
    """Searches by keyword what `persistent` holds, and what is indexed into this object."""

    def __init__(self, context: Context, persistent: History) -> None:
        super().__init__(context, None)
        self._persistent = persistent
        self._source_version: list[object] = []

    @property
    def exists(self) -> bool:
        return True

    def rank(self, query: HistoryQuery) -> HistoryRanking:
        ranking = self.get_searcher().search(query) if query.text else super().rank(query)
        return HistoryRanking(ranking.hits)

    def open_store(self) -> HistoryStore:
        """Return the in-memory store, which is rebuilt after any erasure."""
        source = self._persistent.open_store() if self._persistent.exists else None
        version = get_tombstone_signatures(self._context.home)
        version += map(source.get_meta, ("history_id", "generation")) if source else ()
        with self._lock:
            if not self._store or version != self._source_version:
                self.close()
                self._store, self._source_version = MemoryStore(source), version
            return self._store


@contextmanager
def open_current_store(
    context: Context, history: History, *, dry_run: bool
) -> Iterator[HistoryStore]:
    """Yield a store with every transcript: history.db if it is on, else one in memory."""
    if history.is_enabled and not dry_run:
        store = history.open_store()
        index_transcripts(context, store, list_requests(context, store))
        yield store
        return
    with closing(MemoryStore(history.open_store() if history.exists else None)) as store:
        store.applies_switches, store.is_searchable = True, False
        store.registers_projects = not dry_run
        index_transcripts(context, store, list_requests(context, store))
        store.query(  # a dry run names a new project by its directory
            "UPDATE conversations SET project = directory WHERE project IS NULL AND directory != ''"
            " AND ?",
            [dry_run],
        )
        yield store
