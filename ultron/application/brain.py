"""The Python API: one open home, with every feature."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ultron.base.home import Home
from ultron.base.validation import check_options, check_type
from ultron.kernel.context import Context, ProjectRef
from ultron.kernel.memory import FIELDS, Draft, Memory
from ultron.kernel.service import Forgotten, MemoryService
from ultron.kernel.store import Params

if TYPE_CHECKING:
    from pandas import DataFrame

    from ultron.analytics.warehouse import Warehouse
    from ultron.delivery.recall_log import RecallLog
    from ultron.delivery.trigger_preview import TriggerPreview
    from ultron.detectors.ai_text import Report
    from ultron.exchange.documents.service import Sources
    from ultron.exchange.documents.team_sharing import ShareChange
    from ultron.exchange.sources import PathImportResult
    from ultron.history.service import History
    from ultron.kernel.memory import Triggers
    from ultron.kernel.tables import TableOwner
    from ultron.kernel.writer import Change
    from ultron.orchestrator.plan import Plan
    from ultron.recall.engine import Engine
    from ultron.recall.local_engine import LocalEngine
    from ultron.recall.results import Hit, Query, Ranking, Recall
    from ultron.router.call import Answer
    from ultron.router.router import Router


class Brain(Context):
    """An open home. Each feature is imported on first use, which keeps light commands fast."""

    def __init__(self, home: Home, *, embedded: bool = False) -> None:
        super().__init__(
            home, eraser=self._forget_everywhere, on_made_private=self._retract_private
        )
        self.embedded = embedded

    def __repr__(self) -> str:
        return f"Brain({str(self.home.root)!r})"

    def close(self) -> None:
        for name in ("history", "engine", "warehouse", "router"):
            if name in vars(self):
                vars(self).pop(name).close()
        super().close()

    @cached_property
    def engine(self) -> Engine:
        """The recall engine: in this process if `embedded`, else in the home's daemon."""
        if self.embedded:
            from ultron.recall.local_engine import LocalEngine

            return LocalEngine(self)
        from ultron.rpc.remote_engine import RemoteEngine

        return RemoteEngine(self)

    @cached_property
    def history(self) -> History:
        """The searchable record of past conversations."""
        from ultron.history.service import History

        return History(self, cast("LocalEngine", self.engine) if self.embedded else None)

    @cached_property
    def sources(self) -> Sources:
        """The documents that are followed."""
        from ultron.exchange.documents.service import Sources

        return Sources(self)

    @cached_property
    def recall_log(self) -> RecallLog:
        from ultron.delivery.recall_log import RecallLog

        return RecallLog(self)

    @cached_property
    def warehouse(self) -> Warehouse:
        from ultron.analytics.warehouse import Warehouse
        from ultron.usage.refresh import refresh

        return Warehouse(self.store, lambda: refresh(self), self.history)

    @cached_property
    def router(self) -> Router:
        """The LLM router, which runs in this process with its environment's keys."""
        from ultron.router.router import Router

        return Router(self)

    def remember(self, text: str, project: ProjectRef = None, **fields: Any) -> Memory:
        """Store an active memory. `fields` are those of `Draft`, such as `kind` and `tags`."""
        with self.memories.decision():
            project_id = self.resolve_project_id(project, create=True)
            return self.memories.remember(build_draft(text, project_id, fields))

    def propose(self, text: str, project: ProjectRef = None, **fields: Any) -> Memory:
        """Add a candidate to the inbox. For a duplicate, return the existing memory."""
        with self.memories.decision():
            project_id = self.resolve_project_id(project, create=True)
            return self.memories.propose(build_draft(text, project_id, fields)).memory

    def inbox(self) -> list[Memory]:
        """Return the candidates of all projects, best first."""
        from ultron.curation.ranking import list_inbox

        return list_inbox(self.memories)

    def approve(self, ids: str | Iterable[str]) -> Change:
        """Make candidates active. `memories.undo` takes the result's `batch`."""
        return self.memories.approve(ids)

    def reject(self, ids: str | Iterable[str]) -> Change:
        """Reject candidates. `memories.undo` takes the result's `batch`."""
        return self.memories.reject(ids)

    def forget(self, ids: str | Iterable[str]) -> Forgotten:
        """Erase memories from every store, irreversibly. The result lists unreached copies."""
        return self.memories.forget(ids)

    def import_path(self, path: str | PathLike[str], **options: Any) -> PathImportResult:
        """Import as `ultron import` does, with `approve`, `project` and `dry_run`."""
        from ultron.exchange.sources import import_path

        return import_path(self, self.engine, Path(path), **options)

    def share(self, ids: str | Iterable[str] = (), **options: Any) -> list[ShareChange]:
        """Write memories to their repository. `options` are those of `share_memories`."""
        from ultron.exchange.documents.team_sharing import share_memories

        return share_memories(self, ids, **options)

    def search(
        self, query: str, project: ProjectRef = None, k: int = 8, **options: Any
    ) -> list[Hit]:
        """Return the top `k` memories, ungated. `options` are those of `Query`, such as `deep`."""
        return self.rank(query, project, k=k, **options).hits

    def rank(self, query: str, project: ProjectRef = None, **options: Any) -> Ranking:
        """Search as `search` does, and also report whether the search was degraded."""
        return self.engine.search(self.build_query(query, project, **options))

    def recall(self, query: str, project: ProjectRef = None, **options: Any) -> Recall:
        """Return what the prompt hook would inject for `query`, without logging it."""
        return self.engine.recall(self.build_query(query, project, **options))

    def preview_triggers(
        self, triggers: Triggers, project: ProjectRef = None, *, complete: bool = False
    ) -> TriggerPreview:
        """Count the tool calls in the history that `triggers` would have matched."""
        from ultron.delivery.trigger_preview import preview_triggers

        return preview_triggers(self, self.history, triggers, project, complete=complete)

    def sql(self, query: str, params: Params = ()) -> DataFrame:
        """Run a read-only DuckDB query on the views."""
        return self.warehouse.sql(query, params)

    def route(self, zone: str, prompt: str, **options: Any) -> Answer:
        """Send `prompt` to the providers of `zone` in order, until one responds."""
        check_type("zone", zone, str, "text")
        check_type("prompt", prompt, str, "text")
        return self.router.route(zone, prompt, **options)

    def orchestrate(self, prompt: str, project: ProjectRef = None) -> Plan:
        """Return the intent, workflow, agents, skills, memories and tone for `prompt`."""
        from ultron.application.orchestration import orchestrate

        query = self.build_query(prompt, project)
        return orchestrate(self, self.engine, query, project, embedded=self.embedded)

    def detect(self, text: str, threshold: float | None = None) -> Report:
        """Score `text`, and return the spans that read as machine-written."""
        from ultron.detectors import detection

        check_type("text", text, str, "text")
        check_type("threshold", threshold, int | float | None, "a number")
        return detection.detect(self, text, threshold)

    def build_query(self, text: str, project: ProjectRef = None, **options: Any) -> Query:
        from ultron.recall.queries import build_query

        return build_query(self, text, project, **options)

    def list_table_owners(self) -> Sequence[TableOwner]:
        from ultron.application.tables import TABLE_OWNERS

        return TABLE_OWNERS

    def resume_erasures(self) -> list[str]:
        """Finish any erasure that was interrupted. Returns messages for the person."""
        if not self.home.erasures.exists():
            return []
        from ultron.application.forgetting import resume_erasures

        return resume_erasures(self, lambda: self.engine, self.history)

    def _retract_private(self) -> None:
        import logging

        from ultron.exchange.documents import team_sharing
        from ultron.exchange.sync.runner import retract_private

        for message in (*retract_private(self), *team_sharing.retract_private(self)):
            logging.getLogger(__name__).warning("A private memory may remain in %s.", message)

    def _forget_everywhere(self, memories: MemoryService, ids: list[str]) -> Forgotten:
        from ultron.application import forgetting

        return forgetting.forget(self, lambda: self.engine, self.history, memories, ids)


def build_draft(text: str, project_id: str | None, fields: dict[str, Any]) -> Draft:
    check_options(fields, FIELDS)
    return Draft(text, project=project_id, **fields)
