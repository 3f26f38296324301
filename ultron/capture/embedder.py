"""Embeds texts for one run of capture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ultron.recall.engine import Engine

if TYPE_CHECKING:
    from ultron.recall.embedding.network import Floats

_MODEL_TIMEOUT_SECONDS = 60.0


class Embedder:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._model_timeout = _MODEL_TIMEOUT_SECONDS

    def embed_texts(self, texts: Sequence[str]) -> "Floats | None":
        self._engine.load(self._model_timeout)
        self._model_timeout = 0.0  # only the first call waits
        return self._engine.embed(texts)
