"""Search and recall over one brain.

Until `load` has run, and whenever the index fails, only keyword search runs and the result is
`degraded`. That path imports no numpy, so a hook can take it without a daemon.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ultron.base.errors import InvalidInput, UltronError, Unavailable
from ultron.base.settings import get_setting
from ultron.kernel.context import Context
from ultron.kernel.redaction.redactor import redact
from ultron.recall import retrieval
from ultron.recall.calibration import load_custom_gate
from ultron.recall.candidates import Pool
from ultron.recall.embedding.passages import truncate_prompt
from ultron.recall.embedding.profiles import KEYWORDS, is_keywords_profile
from ultron.recall.gate import apply_gate
from ultron.recall.model_loader import ModelLoader
from ultron.recall.ranking import RankedPool, rank_pool, rerank_pool
from ultron.recall.results import METHODS, Query, Ranking, Recall
from ultron.recall.scope import Scope, ScopeViewCache
from ultron.recall.scoring import load_scorer
from ultron.recall.selection import Budget, select_memories

if TYPE_CHECKING:
    from ultron.recall.embedding.network import Floats
    from ultron.recall.embedding.reranker import Reranker
    from ultron.recall.index.indexer import Indexer
    from ultron.recall.index.manager import IndexManager, OpenIndex

MAX_K = 1000
OVERRIDABLE_SETTINGS = ("recall.threshold", "recall.max_memories", "recall.max_tokens")
"""The settings that `Query.overrides` may name."""


class LocalEngine:
    """Implements `Engine` in this process. It is safe to share between threads."""

    def __init__(self, context: Context) -> None:
        self._home, self._store, self._settings = context.home, context.store, context.settings
        self.loader = ModelLoader(lambda: self._get_manager().open(), lambda: self.ready)
        self._views = ScopeViewCache(self._store)
        self._manager: IndexManager | None = None
        self._reranker: Reranker | None = None
        self._stop = threading.Event()
        self._loading = threading.Lock()
        self._loading_reranker = threading.Lock()

    @property
    def ready(self) -> bool:
        """Whether all that the settings ask for is loaded."""
        manager = self._manager
        return manager is not None and (manager.serving is not None or self._is_keywords_only())

    @property
    def serving_index(self) -> OpenIndex | None:
        manager = self._manager
        return manager.serving if manager else None

    def load(self, timeout: float | None = None) -> bool:
        self.loader.load(timeout)
        return self.ready

    def is_available(self) -> bool:
        return True

    def unload(self) -> None:
        with self._loading:
            manager, self._manager, self._reranker = self._manager, None, None
            self._stop.set()
            self._stop = threading.Event()
            if manager:
                manager.close()
        self._views.clear()

    def close(self) -> None:
        self.loader.join()
        self.unload()

    def update_index(self) -> str | None:
        """Raises `Unavailable` only if the vector of a forgotten memory could not be erased."""
        self.loader.load(None, retry=True)
        self._get_manager().catch_up_or_drop_forgotten()
        return self.loader.failure

    def erase_forgotten(self) -> list[str]:
        from ultron.recall.index.erasure import erase_forgotten

        self.loader.load(None, retry=True)
        return erase_forgotten(self._home, self._store, self._get_manager())

    def search(self, query: Query, *, timeout: float | None = None) -> Ranking:
        if timeout != 0:
            self.load(timeout)
        ranked, degraded, _ = self._rank(query)
        candidates = ranked.pool.candidates
        hits = [candidates[index].to_hit(ranked.scores[index]) for index in ranked.order[: query.k]]
        return Ranking(hits, degraded is not None)

    def recall(self, query: Query, *, timeout: float | None = None) -> Recall:
        if timeout != 0:
            self.load(timeout)
        started = time.perf_counter()
        threshold, max_memories, tokens = self._resolve_overrides(query)
        ranked, degraded, profile = self._rank(query)
        family = ranked.pool.family
        gate = load_custom_gate(self._home, profile) or load_scorer(f"{family}-gate")
        verdict = apply_gate(ranked, threshold, gate, load_scorer(f"{family}-relevance"))
        pack, selection_trace = select_memories(
            ranked, verdict, query, Budget(min(max_memories, query.k), tokens)
        )
        trace = {
            "method": query.method,
            "deep": query.deep,
            "profile": profile,
            "degraded": degraded,
            "gate": {
                "open": verdict.is_open,
                "reason": verdict.reason,
                "confidence": round(verdict.confidence, 4),
                "threshold": threshold,
                "signals": {name: round(value, 4) for name, value in verdict.signals.items()},
            },
            **selection_trace,
            "ms": round((time.perf_counter() - started) * 1000, 2),
        }
        abstained = not pack.memories
        return Recall(pack.memories, abstained, degraded is not None, pack.text, pack.tokens, trace)

    def embed(self, texts: Sequence[str]) -> Floats | None:
        index = self._manager.serving if self._manager else None
        return (
            index.indexer.encoder.embed_queries([truncate_prompt(text) for text in texts])
            if index
            else None
        )

    def get_vectors(self, ids: Sequence[str]) -> dict[str, Floats]:
        if manager := self._manager:
            with suppress(Unavailable), manager.acquire_indexer() as indexer:
                indexer.try_catch_up()
                return indexer.fetch_vectors(ids)
        return {}

    def get_status(self) -> dict[str, Any]:
        from ultron.recall.index.maintenance import get_index_status

        return get_index_status(self._home, self._settings, self._manager) | {"ready": self.ready}

    def reconcile(self, *, repair: bool = True) -> dict[str, Any]:
        return self._reconcile(repair=repair, everything=False)

    def reindex(self) -> dict[str, Any]:
        return self._reconcile(repair=True, everything=True)

    def _reconcile(self, *, repair: bool, everything: bool) -> dict[str, Any]:
        from ultron.recall.index.maintenance import reconcile_indexes

        self.load()
        try:
            return reconcile_indexes(
                self._store, self._get_manager(), repair=repair, everything=everything
            )
        finally:
            self._views.clear()

    def _get_manager(self) -> IndexManager:
        from ultron.recall.index.manager import IndexManager

        with self._loading:
            if self._manager is None:
                self._manager = IndexManager(self._home, self._store, self._settings)
            return self._manager

    def _rank(self, query: Query) -> tuple[RankedPool, str | None, str]:
        """Return the ranking, the reason that it is degraded (or None), and the profile used."""
        if query.method not in METHODS:
            raise InvalidInput(f"The method must be one of {', '.join(METHODS)}")
        if not 1 <= query.k <= MAX_K:
            raise InvalidInput(f"k must be from 1 to {MAX_K}, not {query.k}")
        pool, degraded, profile = self._retrieve(query)
        ranked = rank_pool(pool, query.method)
        if query.deep and pool.family == "hybrid":
            try:
                ranked = rerank_pool(ranked, self._load_reranker().score_passages)
            except Unavailable as error:
                degraded = str(error)
        return ranked, degraded, profile

    def _retrieve(self, query: Query) -> tuple[Pool, str | None, str]:
        view = self._views.get_view(Scope.from_query(query))
        degraded, manager = None, self._manager
        if query.method != "keyword" and query.text.strip():
            degraded = "The models are not loaded"
            if manager and (manager.serving or not self._is_keywords_only()):
                try:
                    with manager.acquire_indexer() as indexer:
                        degraded = _describe_lag(indexer)
                        pool = retrieval.retrieve_hybrid(
                            self._store, view, query, indexer, self._redact
                        )
                        return pool, degraded, indexer.encoder.profile.name
                except Unavailable as error:
                    degraded = str(error)
            elif self._is_keywords_only():
                degraded = "recall.profile is keywords, so no model is used"
        return retrieval.retrieve_by_keywords(self._store, view, query), degraded, KEYWORDS

    def _redact(self, text: str) -> str:
        try:
            return redact(text, self._home.root).text
        except UltronError as error:
            raise Unavailable(f"The query cannot be redacted for Qdrant: {error}") from error

    def _load_reranker(self) -> Reranker:
        from ultron.recall.embedding.reranker import Reranker

        name = self._settings["recall.reranker"]
        with self._loading_reranker:
            if self._reranker is None or self._reranker.name != name:
                self._reranker = Reranker(name, self._stop)
            return self._reranker

    def _resolve_overrides(self, query: Query) -> list[Any]:
        for key in query.overrides.keys() - OVERRIDABLE_SETTINGS:
            raise InvalidInput(
                f"{key} cannot be overridden for one query; {', '.join(OVERRIDABLE_SETTINGS)} can"
            )
        return [
            get_setting(key).check(query.overrides[key])
            if key in query.overrides
            else self._settings[key]
            for key in OVERRIDABLE_SETTINGS
        ]

    def _is_keywords_only(self) -> bool:
        with suppress(UltronError):
            return is_keywords_profile(self._settings["recall.profile"])
        return False


def _describe_lag(indexer: Indexer) -> str | None:
    pending_count = indexer.try_catch_up()
    return (
        f"{pending_count:,} changes await indexing, and are found by keywords only"
        if pending_count
        else None
    )
