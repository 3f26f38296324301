"""`brain.history`: the searchable record of past conversations."""

from __future__ import annotations

import os
import re
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultron.base.constants import ALL
from ultron.base.errors import InvalidInput, NotFound, UltronError
from ultron.base.files import read_json
from ultron.base.times import DAY, parse_time
from ultron.base.validation import check_type
from ultron.history.chat_logs import CHAT_LOG_CLIENTS
from ultron.history.results import MAX_K, HistoryHit, HistoryQuery, HistoryRanking
from ultron.kernel.context import Context, ProjectRef
from ultron.kernel.projects.repository import find_repository
from ultron.recall.engine import INTERACTIVE_TIMEOUT
from ultron.rpc.client import DaemonStartError, call_daemon

if TYPE_CHECKING:
    from ultron.history.conversations import StoredConversation
    from ultron.history.erasure import HistoryEraser
    from ultron.history.indexing import IndexReport
    from ultron.history.searcher import Searcher
    from ultron.history.store import HistoryStore
    from ultron.kernel.service import Forgotten
    from ultron.recall.local_engine import LocalEngine

MAX_QUERY_CHARACTERS = 20_000
EMPTY_MESSAGE = "There is no history yet. `ultron history index` builds it and turns it on."
_SEARCH_TIMEOUT = 5 * INTERACTIVE_TIMEOUT

Time = str | float | date | None


class History:
    def __init__(self, context: Context, engine: LocalEngine | None) -> None:
        """Searches run on `engine`, or in the home's daemon if it is None."""
        self._context, self._engine = context, engine
        self._lock = threading.RLock()
        self._store: HistoryStore | None = None
        self._searcher: Searcher | None = None
        self._inode = 0

    @property
    def is_enabled(self) -> bool:
        """Whether new conversations are stored."""
        return bool(self._context.settings["history.enabled"])

    @property
    def exists(self) -> bool:
        return self._context.home.history.exists()

    @property
    def has_models(self) -> bool:
        return bool(self._engine and self._engine.serving_index)

    def index(self, *, keywords_only: bool = False) -> IndexReport:
        """Turn the history on, and return when every transcript is searchable."""
        from ultron.history.indexing import index_transcripts, list_requests

        store = self.open_store()
        if not self.is_enabled:
            self._context.settings.set("history.enabled", True)
        report = index_transcripts(self._context, store, list_requests(self._context, store))
        report.problems += self.run_maintenance()
        if not keywords_only:
            report.degraded = self.embed_all()
        return report

    def search(
        self, query: str = "", project: ProjectRef = None, **options: Any
    ) -> list[HistoryHit]:
        """Return the best conversations, one hit each. `options` are those of `build_query`."""
        return self.rank(self.build_query(query, project, **options)).hits

    def build_query(
        self,
        text: str = "",
        project: ProjectRef = None,
        *,
        k: int = 8,
        since: Time = None,
        until: Time = None,
        branch: str | None = None,
        client: str | None = None,
        file: str | os.PathLike[str] | None = None,
    ) -> HistoryQuery:
        """`project` may be `ultron.ALL`. An `until` with no time of day includes that day."""
        check_type("query", text, str, "text")
        check_type("k", k, int, "a whole number")
        check_type("branch", branch, str | None, "text")
        check_type("file", file, str | os.PathLike | None, "a path")
        if not 1 <= k <= MAX_K:
            raise InvalidInput(f"k must be from 1 to {MAX_K}, not {k}")
        if len(text) > MAX_QUERY_CHARACTERS:
            raise InvalidInput(f"A query has at most {MAX_QUERY_CHARACTERS:,} characters")
        if not text.strip() and not file:
            raise InvalidInput("Give a query, or a file whose changes to list")
        if client is not None:
            from ultron.clients.registry import CLIENTS

            if client not in (names := (*CLIENTS, *CHAT_LOG_CLIENTS)):
                raise InvalidInput(f"client must be one of {', '.join(names)}, not {client!r}")
        return HistoryQuery(
            text.strip(),
            self.resolve_projects(project),
            k,
            since=None if since is None else parse_time(since),
            until=None if until is None else parse_end_time(until),
            branch=branch,
            client=client,
            file=_normalize_path(file) if file else None,
        )

    def resolve_projects(self, project: ProjectRef) -> list[str] | None:
        """Return the ids to search. Outside any project or repository, the default is all."""
        if project == ALL:
            return None
        if project is not None:
            found = self._context.resolve_project_id(project)
            if not found and os.path.isdir(os.path.expanduser(project)):
                return []  # `require` would create a project
            return [found or self._context.projects.require(project).id]
        if current := self._context.resolve_project_id(None):
            return [current]
        with suppress(OSError):  # the working directory was deleted
            if find_repository(Path.cwd()):
                return []
        return None

    def rank(self, query: HistoryQuery) -> HistoryRanking:
        """Search as `search` does, and also report whether the search was degraded."""
        if not self.exists:
            return HistoryRanking([], EMPTY_MESSAGE)
        if not query.text:
            from ultron.history.hits import list_file_changes

            return HistoryRanking(list_file_changes(self.open_store(), query))
        if self._engine:
            self._engine.load(_SEARCH_TIMEOUT)
            if self._context.settings["recall.qdrant_url"]:  # the query's vector leaves the machine
                query = replace(query, text=self._context.redact(query.text).text)
            return self.get_searcher().search(query)
        try:
            result = call_daemon(self._context.home, "search_history", query=query)
        except DaemonStartError as error:
            return replace(self.get_searcher().search(query), degraded=str(error))
        return HistoryRanking([HistoryHit(**hit) for hit in result["hits"]], result["degraded"])

    def show(self, conversation: str, turn: int | None = None) -> StoredConversation:
        """Return a conversation, or one turn of it, by its id or a unique prefix of that."""
        return self.read(conversation, turn, None)

    def read(
        self, conversation: str, turn: int | None, projects: list[str] | None
    ) -> StoredConversation:
        from ultron.history.conversations import read_conversation

        check_type("conversation", conversation, str, "an id")
        check_type("turn", turn, int | None, "a whole number")
        if not self.exists:
            raise NotFound(EMPTY_MESSAGE)
        return read_conversation(self.open_store(), conversation, projects, turn)

    def forget(self, ids: str | Iterable[str] = (), project: ProjectRef = None) -> Forgotten:
        """Erase conversations irreversibly: `ids` (or unique prefixes), else all of `project`'s."""
        return self.get_eraser().forget_conversations(ids, project)

    def run_maintenance(self) -> list[str]:
        """Erase expired conversations, and repair project ids. Returns the expired copies left."""
        from ultron.history.project_moves import reassign_orphans

        self.delete_orphaned_vectors()
        unreached = self.get_eraser().erase_expired()
        if self.exists:
            reassign_orphans(self._context, self.open_store())
        return [f"expired conversations in {copy}" for copy in unreached]

    def delete_orphaned_vectors(self) -> None:
        """Delete the vectors of a history.db that was deleted or replaced."""
        from ultron.recall.index.registry import HISTORY_STATE_FILE, CollectionRegistry

        context = self._context
        for path in list(context.home.index.glob(f"*/history/{HISTORY_STATE_FILE}")):
            history_id = self.open_store().get_meta("history_id") if self.exists else None
            with suppress(UltronError, KeyError, TypeError):  # an unreadable state is orphaned
                if read_json(path)["history_id"] == history_id:
                    continue
            shutil.rmtree(path.parent, ignore_errors=True)
            CollectionRegistry(context.home, context.store, context.settings).delete_unused()

    def get_eraser(self) -> HistoryEraser:
        from ultron.history.erasure import HistoryEraser

        return HistoryEraser(self._context, self)

    def embed_all(self) -> str | None:
        """Wait until every passage has a vector. Returns why that is impossible, if it is."""
        if self._engine:
            return self.get_searcher().embed_all()
        try:
            failure: str | None = call_daemon(self._context.home, "embed_history")
        except DaemonStartError as error:
            return str(error)
        return failure

    def erase_vectors(self) -> None:
        """Erase the vectors of deleted passages. Raises `Unavailable` if some may remain."""
        if self._engine:
            self.get_searcher().erase_vectors()
        else:
            call_daemon(self._context.home, "erase_history_vectors")

    def open_store(self) -> HistoryStore:
        """Return history.db, creating it if new, and reopening it if it was replaced."""
        from ultron.history.project_moves import follow_projects
        from ultron.history.store import HistoryStore

        path = self._context.home.history
        with self._lock:
            if not self._store or not path.exists() or path.stat().st_ino != self._inode:
                self.close()
                self._store = HistoryStore(path)
                self._inode = path.stat().st_ino
            follow_projects(self._context, self._store)
            return self._store

    def get_searcher(self) -> Searcher:
        from ultron.history.searcher import Searcher

        with self._lock:
            store = self.open_store()
            self._searcher = self._searcher or Searcher(self._context, store, self._engine)
            return self._searcher

    def close(self) -> None:
        with self._lock:
            for resource in (self._searcher, self._store):
                if resource:
                    resource.close()
            self._searcher = self._store = None


def parse_end_time(value: str | float | date) -> float:
    seconds = parse_time(value)
    is_midnight = datetime.fromtimestamp(seconds).time() == datetime.min.time()
    is_date = type(value) is date or (isinstance(value, str) and not re.search(r"\d:\d", value))
    return seconds + DAY - 0.001 if is_date and is_midnight else seconds


def _normalize_path(path: str | os.PathLike[str]) -> str:
    text = os.path.expanduser(os.fspath(path).strip()).replace("\\", "/")
    needs_directory = Path(text) == Path() or ".." in Path(text).parts
    return Path(os.path.abspath(text) if needs_directory else text).as_posix()
