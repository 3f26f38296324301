"""The Qdrant Edge backend, stored in a directory of the home."""

import shutil
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import qdrant_edge as edge

from ultron.recall.embedding.network import Floats
from ultron.recall.index.backend import Backend, CorruptIndex, Point

_PAGE_SIZE = 1000
# Above this many points, binary quantization selects the candidates to rescore.
_MAX_EXACT_POINTS = 10_000
_RESCORE_LIMIT = 2500


class EdgeBackend(Backend):
    def __init__(self, directory: Path, dimensions: int) -> None:
        self._directory = directory
        self._dimensions = dimensions
        self._lock = threading.Lock()
        self._shard: Any = None
        self._count: int | None = None
        with self._lock_shard():
            if directory.exists():
                self._shard = edge.EdgeShard.load(str(directory))
            else:
                directory.mkdir(mode=0o700, parents=True)
                self._shard = edge.EdgeShard.create(str(directory), self._build_config())
                keyword = edge.PayloadSchemaType.Keyword
                self._shard.update(edge.UpdateOperation.create_field_index("project", keyword))

    def upsert(self, points: Sequence[Point]) -> None:
        stored = [
            edge.Point(p.id, p.vector.tolist(), {"project": p.project, "revision": p.revision})
            for p in points
        ]
        with self._lock_shard() as shard:
            self._count = None
            shard.update(edge.UpdateOperation.upsert_points(stored))

    def erase(self, ids: Sequence[int]) -> None:
        # Deleting only sets a flag, and text can be inferred from a vector, so overwrite it.
        blank = np.zeros(self._dimensions, np.float32)
        self.upsert([Point(point_id, blank, "", "") for point_id in ids])
        with self._lock_shard() as shard:
            self._count = None
            shard.update(edge.UpdateOperation.delete_points(list(ids)))

    def score_nearest(
        self, vector: Floats, limit: int, projects: list[str] | None
    ) -> dict[int, float]:
        quantization = edge.QuantizationSearchParams(
            ignore=self.count() <= _MAX_EXACT_POINTS,
            rescore=True,
            oversampling=max(1, _RESCORE_LIMIT / limit),
        )
        project_filter = None
        if projects:
            match = edge.MatchAny(projects)
            project_filter = edge.Filter(must=[edge.FieldCondition("project", match=match)])
        request = edge.QueryRequest(
            limit,
            query=edge.Query.Nearest(vector.tolist()),
            filter=project_filter,
            params=edge.SearchParams(quantization=quantization),
        )
        with self._lock_shard() as shard:
            return {point.id: point.score for point in shard.query(request)}

    def fetch_vectors(self, ids: Sequence[int]) -> dict[int, Floats]:
        with self._lock_shard() as shard:
            points = shard.retrieve(list(ids), with_payload=False, with_vector=True)
            return {point.id: _to_float_array(point.vector) for point in points}

    def fetch_revisions(self, ids: Sequence[int]) -> dict[int, str]:
        with self._lock_shard() as shard:
            points = shard.retrieve(list(ids), with_payload=True, with_vector=False)
            return {point.id: point.payload.get("revision", "") for point in points}

    def scan(self) -> Iterator[tuple[int, str]]:
        offset = None
        while True:
            with self._lock_shard() as shard:
                page, offset = shard.scroll(
                    edge.ScrollRequest(offset, _PAGE_SIZE, with_payload=True)
                )
            yield from ((point.id, point.payload.get("revision", "")) for point in page)
            if offset is None:
                return

    def count(self) -> int:
        with self._lock_shard() as shard:
            if self._count is None:
                self._count = int(shard.info().points_count)
            return self._count

    def flush(self) -> None:
        with self._lock_shard() as shard:
            shard.flush()

    def close(self) -> None:
        with suppress(CorruptIndex), self._lock_shard() as shard:
            self._shard = None
            shard.close()

    def delete_storage(self) -> None:
        self.close()
        shutil.rmtree(self._directory, ignore_errors=True)

    def _build_config(self) -> edge.EdgeConfig:
        vectors = edge.EdgeVectorParams(
            self._dimensions,
            edge.Distance.Dot,
            datatype=edge.VectorStorageDatatype.Float16,
            quantization_config=edge.BinaryQuantizationConfig(always_ram=True),
        )
        # The event log is the write-ahead log. A second one would keep erased vectors.
        return edge.EdgeConfig(vectors=vectors, wal_enabled=False, max_search_threads=1)

    @contextmanager
    def _lock_shard(self) -> Iterator[Any]:
        try:
            with self._lock:
                yield self._shard
        except (KeyboardInterrupt, SystemExit, GeneratorExit):
            raise
        except BaseException as error:  # a panic in Rust is not an Exception
            raise CorruptIndex(f"The vector index in {self._directory} failed: {error}") from error


def _to_float_array(values: Any) -> Floats:
    # `struct` converts a list twice as fast as `np.array`, and a search converts about 45.
    return np.frombuffer(bytearray(struct.pack(f"{len(values)}f", *values)), np.float32)
