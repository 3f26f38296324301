"""Applies the event log to one encoder's index."""

import json
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ultron.base import progress
from ultron.kernel.store import Store
from ultron.kernel.triggers import MAX_EXAMPLE_QUERIES
from ultron.recall.embedding.encoder import WORKER_COUNT, Embedding, Encoder, map_in_parallel
from ultron.recall.embedding.network import Floats
from ultron.recall.embedding.passages import MAX_PASSAGES, split_passages
from ultron.recall.index.backend import Backend, CorruptIndex, Point
from ultron.recall.index.binary_vectors import BinaryVectorStore, quantize_tokens
from ultron.recall.index.log_position import LogPosition
from ultron.recall.index.split import SplitBackend

BATCH_SIZE = 64 * WORKER_COUNT
_INLINE_MAX_EVENTS, _INLINE_MAX_CHARACTERS, _INLINE_LOCK_TIMEOUT = 2000, 8000, 0.1
_TOLERANCE = 0.02
# A memory's example queries take the last of its point ids, which no passage reaches.
_FIRST_EXAMPLE_INDEX = MAX_PASSAGES - MAX_EXAMPLE_QUERIES

# The revision changes with the content and the project. It is salted, so it reveals no text.
_MEMORIES = """
SELECT number, id, title, text, example_queries,
    status = 'active' AS active, coalesce(project, '') AS project,
    sensitivity != 'normal' AS private,
    (SELECT substr(digest, 1, 12) FROM events WHERE memory_id = id AND digest IS NOT NULL
     ORDER BY seq DESC LIMIT 1) || coalesce(project, '') AS revision
FROM memories
"""


def to_point_id(number: int, passage: int = 0) -> int:
    return number * MAX_PASSAGES + passage


def is_example_point(point_id: int) -> bool:
    return point_id % MAX_PASSAGES >= _FIRST_EXAMPLE_INDEX


@dataclass(frozen=True, slots=True)
class Drift:
    """Where the index differs from brain.db, by memory id."""

    missing: list[str]
    stale: list[str]
    extra: list[str]

    def __bool__(self) -> bool:
        return bool(self.missing or self.stale or self.extra)


class Indexer:
    """Updates are idempotent and the cursor is saved after them, so a crash loses nothing."""

    def __init__(
        self, store: Store, encoder: Encoder, backend: Backend, binary_vectors: BinaryVectorStore
    ) -> None:
        self.encoder = encoder
        self.backend = backend
        self.binary_vectors = binary_vectors
        self._store = store
        self.cursor = self._saved_cursor = binary_vectors.read_cursor()
        self._write_lock = threading.RLock()

    @property
    def is_remote(self) -> bool:
        """Whether the vector of a query is sent to a server."""
        return isinstance(self.backend, SplitBackend)

    def count_backlog(self) -> int:
        """Return the number of unindexed events; all of them if the log was replaced."""
        head, cursor = LogPosition.read_head(self._store), self.cursor
        if head == cursor:
            return 0
        return head.seq - cursor.seq if cursor.is_in_log(self._store) else head.seq + 1

    def index_batch(self, event_count: int = BATCH_SIZE) -> None:
        with self._write_lock:
            if not self.cursor.is_in_log(self._store):
                self._erase(self._find_drift()[1])
                self.cursor = LogPosition()
            log = self._store.query(
                "SELECT seq, hash, memory_id FROM events WHERE seq > ? ORDER BY seq LIMIT ?",
                [self.cursor.seq, event_count],
            )
            if log:
                self._index_memories(self._fetch_memories(event["memory_id"] for event in log))
                self.cursor = LogPosition(log[-1]["seq"], log[-1]["hash"])

    def try_catch_up(self) -> int:
        """Index the backlog on this thread if it is small. Returns the remaining backlog."""
        backlog = self.count_backlog()
        if not 0 < backlog <= _INLINE_MAX_EVENTS:
            return backlog
        size = self._store.fetch_scalar(
            "SELECT total(length(text) + length(example_queries)) FROM memories"
            " WHERE status = 'active' AND id IN (SELECT memory_id FROM events WHERE seq > ?)",
            [self.cursor.seq if self.cursor.is_in_log(self._store) else 0],
        )
        if not size:  # only proposals and removals, which no search can see
            return 0
        if size <= _INLINE_MAX_CHARACTERS and self._write_lock.acquire(
            timeout=_INLINE_LOCK_TIMEOUT
        ):
            try:
                self.index_batch(backlog)
            finally:
                self._write_lock.release()
            return 0
        return backlog

    def fetch_vectors(self, ids: Iterable[str]) -> dict[str, Floats]:
        """A long memory's vector is that of its first passage."""
        rows = [row for row in self._fetch_memories(ids) if row["active"]]
        names = {to_point_id(row["number"]): row["id"] for row in rows}
        return {
            names[id_]: vector for id_, vector in self.backend.fetch_vectors(list(names)).items()
        }

    def save_cursor(self) -> None:
        with self._write_lock:
            if self.cursor != self._saved_cursor:
                self.backend.flush()
                self.binary_vectors.save_cursor(self.cursor)
                self._saved_cursor = self.cursor

    def verify_sample(self) -> None:
        """Raise `CorruptIndex` unless the oldest and newest vectors match the encoder's output."""
        ends = "SELECT {}(number) FROM memories WHERE +status = 'active'"
        sample = f"{_MEMORIES} WHERE number IN (({ends.format('min')}), ({ends.format('max')}))"
        for memory in self._store.query(sample):
            id_ = to_point_id(memory["number"])
            if self.backend.fetch_revisions([id_]).get(id_) == self._get_revision(memory):
                [embedding] = self.encoder.embed_passages([_split_memory(memory)[id_]])
                stored_vector = self.backend.fetch_vectors([id_]).get(id_, embedding.vector[:0])
                if (
                    len(stored_vector) != len(embedding.vector)
                    or not abs(1 - stored_vector @ embedding.vector) < _TOLERANCE
                ):
                    raise CorruptIndex("The stored vectors differ from the encoder's output")

    def move_private_points(self) -> None:
        """Move the private memories that an earlier version uploaded to the local shard."""
        if self.is_remote:
            with self._write_lock:
                self._index_memories(self._store.query(f"{_MEMORIES} WHERE private AND active"))
                self.backend.flush()

    def erase_forgotten_locally(self) -> None:
        """Erase the local data of forgotten memories ahead of the cursor, without the server."""
        with self._write_lock:
            rows = self._store.query("SELECT number FROM memories WHERE status = 'forgotten'")
            ids = [
                id_
                for (n,) in rows
                for id_ in self.binary_vectors.list_ids(to_point_id(n), to_point_id(n + 1))
            ]
            if ids:
                backend = self.backend
                local = backend.local if isinstance(backend, SplitBackend) else backend
                local.erase(ids)
                local.flush()
                self.binary_vectors.erase(ids)

    def has_consistent_counts(self) -> bool:
        with self._write_lock:
            stored = self.binary_vectors.list_ids()
            active = self._store.fetch_scalar(
                "SELECT count(*) FROM memories WHERE status = 'active'"
            )
            first_passage_count = sum(id_ % MAX_PASSAGES == 0 for id_ in stored)
            return bool(self.backend.count() == len(stored) and first_passage_count == active)

    def reconcile(self, *, repair: bool = True, everything: bool = False) -> Drift:
        """Compare every point with brain.db. With `everything`, embed all memories again."""
        with self._write_lock:
            drift, orphans = self._find_drift()
            if not repair:
                return drift
            self._erase(orphans)
        drifted_ids = drift.missing + drift.stale
        if everything:
            drifted_ids = [
                row[0]
                for row in self._store.query("SELECT id FROM memories WHERE status = 'active'")
            ]
        for start in range(0, len(drifted_ids), BATCH_SIZE):
            with self._write_lock:
                self._index_memories(
                    self._fetch_memories(drifted_ids[start : start + BATCH_SIZE]), force=True
                )
            progress.report("Indexing", min(start + BATCH_SIZE, len(drifted_ids)), len(drifted_ids))
        self.backend.flush()
        return drift

    def _find_drift(self) -> tuple[Drift, list[int]]:
        """Return the drift, and the ids of points that belong to no active passage."""
        revisions = dict(self.backend.scan())
        binary_vector_ids = set(self.binary_vectors.list_ids())
        orphans = binary_vector_ids | revisions.keys()
        drift, names = Drift([], [], []), {}
        for memory in self._store.query(_MEMORIES):
            names[memory["number"]] = memory["id"]
            ids = _split_memory(memory).keys()
            orphans.difference_update(ids)  # `-=` with a view would copy the set each time
            if not all(id_ in revisions and id_ in binary_vector_ids for id_ in ids):
                drift.missing.append(memory["id"])
            elif any(revisions[id_] != self._get_revision(memory) for id_ in ids):
                drift.stale.append(memory["id"])
        numbers = sorted({id_ // MAX_PASSAGES for id_ in orphans})
        drift.extra.extend(names.get(number, f"#{number}") for number in numbers)
        return drift, sorted(orphans)

    def _fetch_memories(self, ids: Iterable[str | None]) -> list[sqlite3.Row]:
        return self._store.query(
            f"{_MEMORIES} WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(list(ids))]
        )

    def _index_memories(self, memories: list[sqlite3.Row], *, force: bool = False) -> None:
        expected = {memory["number"]: _split_memory(memory) for memory in memories}
        stored_ids = [
            id_
            for n in expected
            for id_ in self.binary_vectors.list_ids(to_point_id(n), to_point_id(n + 1))
        ]
        self._erase([id_ for id_ in stored_ids if id_ not in expected[id_ // MAX_PASSAGES]])
        revisions = defaultdict(
            str, {} if force or not stored_ids else self.backend.fetch_revisions(stored_ids)
        )
        pending = [
            (id_, text, memory)
            for memory in memories
            for id_, text in expected[memory["number"]].items()
            if revisions[id_] != self._get_revision(memory)
        ]
        for start in range(0, len(pending), BATCH_SIZE):
            batch = pending[start : start + BATCH_SIZE]
            embeddings = self._embed_points({id_: text for id_, text, _ in batch})
            done = [(entry, embeddings[entry[0]]) for entry in batch]
            # Token vectors are written first and erased last, so they list every possible point.
            self.binary_vectors.write(
                {id_: quantize_tokens(embedding) for (id_, _, _), embedding in done}
            )
            self.backend.upsert(
                [
                    Point(id_, e.vector, row["project"], self._get_revision(row), row["private"])
                    for (id_, _, row), e in done
                ]
            )

    def _embed_points(self, texts: dict[int, str]) -> dict[int, Embedding]:
        """Embed `texts` by point id: examples as queries, since they are compared with queries."""
        examples = {id_: text for id_, text in texts.items() if is_example_point(id_)}
        passages = {id_: text for id_, text in texts.items() if id_ not in examples}
        embeddings = self.encoder.embed_passages(list(passages.values()))
        embeddings += map_in_parallel(self.encoder.embed_query, list(examples.values()))
        return dict(zip([*passages, *examples], embeddings, strict=True))

    def _get_revision(self, memory: sqlite3.Row) -> str:
        """With a server, a change of sensitivity moves the point, so it is a new revision."""
        suffix = " private" if memory["private"] and self.is_remote else ""
        return f"{memory['revision']}{suffix}"

    def _erase(self, ids: list[int]) -> None:
        if ids:
            self.backend.erase(ids)
            self.backend.flush()
            self.binary_vectors.erase(ids)


def _split_memory(memory: sqlite3.Row) -> dict[int, str]:
    """Return the text of each passage and example query of `memory`, by point id."""
    if not memory["active"]:
        return {}
    passages = split_passages(memory["text"], memory["title"])[:_FIRST_EXAMPLE_INDEX]
    examples = enumerate(json.loads(memory["example_queries"]), _FIRST_EXAMPLE_INDEX)
    texts = [*enumerate(passages), *examples]
    return {to_point_id(memory["number"], index): text for index, text in texts}
