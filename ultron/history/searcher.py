"""Ranks conversations, in the process that holds the models."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from ultron.base import progress
from ultron.base.errors import Unavailable
from ultron.history.hits import build_hit
from ultron.history.masked_passages import MaskedPassages
from ultron.history.masking import QuoteMask
from ultron.history.passage_table import PassageTable, PassageTableCache, select_scope
from ultron.history.results import HistoryHit, HistoryQuery, HistoryRanking
from ultron.history.signals import Candidate, collect_candidates
from ultron.history.store import HistoryStore
from ultron.history.vectors import HistoryVectors
from ultron.kernel.context import Context
from ultron.recall.embedding.profiles import is_keywords_profile
from ultron.recall.index.backend import Backend, CorruptIndex
from ultron.recall.index.registry import HISTORY_SUFFIX
from ultron.recall.scoring import load_scorer

if TYPE_CHECKING:
    from ultron.recall.index.manager import OpenIndex
    from ultron.recall.local_engine import LocalEngine

# A hit is confident only if its odds are at least this share of the best hit's.
MIN_RELATIVE_ODDS = 0.01
_FOREGROUND_BATCH_SIZE, _BACKGROUND_BATCH_SIZE = 128, 32


class Searcher:
    """Safe to share between threads. With no `engine`, or no models, it uses keywords only."""

    def __init__(self, context: Context, store: HistoryStore, engine: "LocalEngine | None") -> None:
        self._context, self._store, self._engine = context, store, engine
        self._tables = PassageTableCache(store)
        self._vectors: HistoryVectors | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def search(self, query: HistoryQuery) -> HistoryRanking:
        table, candidates, degraded = self.find_candidates(query)
        family = "hybrid" if any(each.is_embedded for each in candidates) else "keyword"
        scorer = load_scorer(f"history-{family}-ranker")
        scores = [scorer.score_signals(candidate.signals) for candidate in candidates]
        ranked = sorted(
            zip(scores, candidates, strict=True), key=lambda pair: (-pair[0], -pair[1].index)
        )
        hits: dict[str, HistoryHit] = {}
        is_answered = bool(ranked) and _seems_to_answer(ranked[0][1])
        total = sum(math.exp(score - ranked[0][0]) for score in scores)
        for score, candidate in ranked:
            odds = math.exp(score - ranked[0][0])
            number, turn = table.conversations[candidate.index], table.turns[candidate.index]
            confident = is_answered and odds >= MIN_RELATIVE_ODDS
            if hit := build_hit(
                self._store, int(number), int(turn), candidate.messages, odds / total, confident
            ):
                hits.setdefault(hit.conversation, hit)
            if len(hits) == query.k:
                break
        return HistoryRanking(list(hits.values()), degraded)

    def find_candidates(
        self, query: HistoryQuery
    ) -> tuple[PassageTable, list[Candidate], str | None]:
        """Also returns why the search is degraded, if it is."""
        table = self._tables.get_table()
        scope = select_scope(self._store, table, query)
        if not scope.any():
            return table, [], None
        mask = QuoteMask(self._context.store) if query.is_masked else None
        masked = MaskedPassages(self._store, mask) if mask and mask.wordings else None
        arguments = (self._store, table, scope, query.text, query.k, masked)
        try:
            with self._acquire_vectors() as vectors:
                pending = vectors.count_pending()
                degraded = f"{pending:,} passages can be found by keywords only, as yet"
                return table, collect_candidates(*arguments, vectors), degraded if pending else None
        except Unavailable as error:
            reason = None if self._is_keywords_profile() else str(error)
            return table, collect_candidates(*arguments, None), reason

    def embed_next_batch(self, *, in_parallel: bool = False) -> bool:
        """Embed some passages, newest first. Returns False if none lacked a vector."""
        size = _FOREGROUND_BATCH_SIZE if in_parallel else _BACKGROUND_BATCH_SIZE
        with self._acquire_vectors() as vectors:
            return vectors.embed_batch(size, in_parallel=in_parallel)

    def embed_all(self) -> str | None:
        """Embed every passage. Returns why that is impossible, if it is."""
        if self._engine:
            self._engine.load()
        try:
            with suppress(CorruptIndex):  # it is discarded, and rebuilt below
                self.embed_next_batch(in_parallel=True)
            total = self._open_vectors().count_pending()
            while self.embed_next_batch(in_parallel=True):
                done = total - self._open_vectors().count_pending()
                progress.report("Embedding conversations", max(done, 0), total)
        except Unavailable as error:
            return str(error)
        return None

    def erase_vectors(self) -> None:
        """Erase the vectors of deleted passages. Raises `Unavailable` if some may remain."""
        if self._engine:
            self._engine.load()
        with self._acquire_vectors() as vectors:
            vectors.erase_deleted()

    def close(self) -> None:
        with self._lock:
            if self._vectors:
                self._vectors.close()
            self._vectors, self._is_closed = None, True

    @contextmanager
    def _acquire_vectors(self) -> Iterator[HistoryVectors]:
        """Yield the vectors, and delete them if the block raises `CorruptIndex`."""
        vectors = self._open_vectors()
        try:
            yield vectors
        except CorruptIndex:
            with self._lock:
                if self._vectors is vectors:  # else another thread closed them during the block
                    self._vectors = None
                    vectors.close(delete=True)
            raise

    def _open_vectors(self) -> HistoryVectors:
        """Return the vectors of the profile that recall serves. Raises `Unavailable`."""
        index = self._engine.serving_index if self._engine else None
        with self._lock:
            if self._is_closed:
                raise Unavailable(f"{self._store.path} was closed or replaced")
            directory = index and index.location.get_directory(self._context.home) / "history"
            vectors = self._vectors
            if vectors and not (vectors.directory == directory and vectors.is_current):
                self._vectors = None
                vectors.close(delete=directory is not None)
            if not index or not directory:
                if self._is_keywords_profile():
                    raise Unavailable("recall.profile is keywords, so no model is used")
                failure = self._engine and self._engine.loader.failure
                raise Unavailable(failure or "The models are not loaded")
            if not self._vectors:
                encoder = index.indexer.encoder
                self._vectors = HistoryVectors(
                    self._store, encoder, directory, lambda: self._open_backend(index)
                )
            return self._vectors

    def _open_backend(self, index: "OpenIndex") -> Backend:
        from ultron.recall.index.edge import EdgeBackend
        from ultron.recall.index.opening import open_server_backend

        context, location, size = self._context, index.location, index.indexer.encoder.dimensions
        if not location.url:
            return EdgeBackend(location.get_directory(context.home) / "history" / "vectors", size)
        return open_server_backend(
            location, context.home, context.store, context.settings, size, HISTORY_SUFFIX
        )

    def _is_keywords_profile(self) -> bool:
        return is_keywords_profile(self._context.settings["recall.profile"])


def _seems_to_answer(candidate: Candidate) -> bool:
    family = "hybrid" if candidate.is_embedded else "keyword"
    return load_scorer(f"history-{family}-gate").score_signals(candidate.signals) >= 0
