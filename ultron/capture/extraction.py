"""Runs the configured extractor: the offline one, or a language model with it as the fallback."""

from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from ultron.base.errors import UltronError
from ultron.capture import statements, zone_extractor
from ultron.capture.candidate import Candidate
from ultron.capture.classifier import Matrix
from ultron.capture.embedder import Embedder
from ultron.capture.turns import Turn
from ultron.kernel.context import Context
from ultron.recall.engine import Engine

_MAX_CACHED_VECTORS = 4096


class Extractor:
    def __init__(
        self, context: Context, engine: Engine, zone: str, add_note: Callable[[str], object]
    ) -> None:
        """`zone` is a router zone, or "" for the offline extractor alone."""
        self._context = context
        self._zone, self._add_note = zone, add_note
        self._embedder = Embedder(engine)
        self._vectors: dict[str, Matrix] = {}

    def extract_candidates(self, turns: list[Turn]) -> list[Candidate]:
        threshold = self._context.settings["capture.threshold"]
        if not self._zone:
            return statements.extract_candidates(turns, self.embed_texts, threshold)
        generated, unanswered = zone_extractor.extract_candidates(
            turns, self._query_zone, self._add_note
        )
        # An explicit request is proposed whatever the model returns.
        requested = statements.extract_candidates(turns, lambda _: None, threshold=1.0)
        distinct = [c for c in generated if not any(c.evidence in r.evidence for r in requested)]
        fallback = statements.extract_candidates(unanswered, self.embed_texts, threshold)
        return requested + distinct + fallback

    def embed_texts(self, texts: Sequence[str]) -> Matrix | None:
        """Embed `texts`, each once in a run: people repeat their prompts across transcripts."""
        if len(self._vectors) > _MAX_CACHED_VECTORS:
            self._vectors.clear()
        if missing := [text for text in texts if text not in self._vectors]:
            if (vectors := self._embedder.embed_texts(missing)) is None:
                return None
            self._vectors.update(zip(missing, vectors, strict=True))
        return np.stack([self._vectors[text] for text in texts])

    def _query_zone(self, instructions: str, prompt: str) -> str | None:
        from ultron.router.router import Router  # slow to import, and unused by default

        local_only = self._context.settings["capture.zone_local_only"]
        try:
            with closing(Router(self._context)) as router:
                return router.route(
                    self._zone, prompt, system=instructions, background=True, local_only=local_only
                ).text
        except UltronError as error:
            self._add_note(f"Zone {self._zone} failed, so the offline extractor was used: {error}")
            self._zone = ""
            return None
