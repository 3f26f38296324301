"""Embeds a text as one vector, and as one vector for each token."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np

from ultron.base.files import get_data_path, read_toml
from ultron.recall.embedding.array_cache import load_cached_array
from ultron.recall.embedding.network import Floats, Network, load_network
from ultron.recall.embedding.profiles import Profile

T = TypeVar("T")

WORKER_COUNT = min(os.cpu_count() or 1, 8)
_QUERY_HEAD, _QUERY_TAIL = 56, 24


@dataclass(frozen=True, slots=True)
class Embedding:
    vector: Floats
    tokens: Floats
    weights: Floats
    """The rarity of each token, from 0 to 1."""


def normalize_vectors(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def map_in_parallel(function: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    if len(texts) < 4:
        return [function(text) for text in texts]
    with ThreadPoolExecutor(WORKER_COUNT, "ultron-encode") as pool:
        return list(pool.map(function, texts))


class Encoder:
    def __init__(self, profile: Profile, network: Network) -> None:
        self.profile = profile
        self.dimensions = network.dimensions
        self._network = network
        self._cached_query: tuple[str, Embedding] | None = None
        background = read_toml(get_data_path("recall/background.toml"))
        prompts, memories = background["prompts"], background["memories"]
        key = crc32(repr((profile.query_prefix, profile.passage_prefix, background)).encode())
        vectors = load_cached_array(
            network.directory,
            f"background-{key:x}",
            lambda: np.stack(
                [*self.embed_queries(prompts), *(e.vector for e in self.embed_passages(memories))]
            ),
        )
        self.background_prompts: Floats = vectors[: len(prompts)]
        self.background_memories: Floats = vectors[len(prompts) :]
        # The similarity of unrelated texts differs by encoder, so it is measured.
        self.baseline_similarity = float(
            (self.background_prompts @ self.background_memories.T).mean()
        )

    def embed_query(self, text: str) -> Embedding:
        """Embed `text`. The last result is cached, since several features embed the same prompt."""
        cached = self._cached_query
        if cached is None or cached[0] != text:
            ids, _ = self._network.tokenize(self.profile.query_prefix + text[:2000])
            if len(ids) > _QUERY_HEAD + _QUERY_TAIL:
                ids = ids[:_QUERY_HEAD] + self._network.tokenize(text[-200:])[0][1:][-_QUERY_TAIL:]
            cached = self._cached_query = (text, self._embed(ids))
        return cached[1]

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        vectors = [embedding.vector for embedding in map_in_parallel(self.embed_query, texts)]
        return np.array(vectors, np.float32).reshape(len(texts), self.dimensions)

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        prefix = self.profile.passage_prefix
        return map_in_parallel(
            lambda text: self._embed(self._network.tokenize(prefix + text)[0]), texts
        )

    def rescale_similarities(self, cosines: Floats) -> Floats:
        """Map `cosines` to 0 for unrelated texts and 1 for identical ones."""
        return (cosines - self.baseline_similarity) / (1 - self.baseline_similarity)

    def _embed(self, ids: list[int]) -> Embedding:
        vector, tokens = self._network.run(ids, [0] * len(ids))
        words = slice(1, -1) if len(ids) > 2 else slice(None)
        # Vocabularies are in order of frequency, so a token's id tells how rare it is.
        rarity = np.log1p(np.array(ids[words], np.float32))
        return Embedding(
            normalize_vectors(vector),
            normalize_vectors(tokens[words]),
            np.clip((rarity - 3) / 7, 0.02, 1),
        )


_loaded: WeakValueDictionary[Profile, Encoder] = WeakValueDictionary()


def load_encoder(profile: Profile, stop: threading.Event) -> Encoder:
    """Return the process's shared encoder for `profile`. It is freed with its last reference."""
    encoder = _loaded.get(profile)
    if encoder is None:
        network = load_network(profile.model, "encoder", profile.megabytes, stop)
        encoder = _loaded[profile] = Encoder(profile, network)
    return encoder
