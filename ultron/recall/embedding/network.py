"""Runs a converted model with onnxruntime."""

import json
import threading
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ultron.base.errors import Unavailable
from ultron.recall.embedding.models import Role, delete_model, fetch_model
from ultron.recall.embedding.tokenizer import Tokens, load_tokenizer

Floats = NDArray[np.float32]

_MAX_TOKENS = 256

# ORT_DISABLE_TELEMETRY has no effect if the host program imported onnxruntime before ULTRON.
onnxruntime.disable_telemetry_events()


class Network:
    """Runs one text per call, since int8 scales are computed over a whole batch.

    In a batch, a text's vector would depend on the others. Calls release the GIL.
    """

    def __init__(self, directory: Path) -> None:
        metadata = json.loads((directory / "model.json").read_text(encoding="utf-8"))
        self.directory = directory
        self.dimensions: int = metadata["dimensions"]
        self._max_tokens: int = min(metadata["max_tokens"], _MAX_TOKENS)
        self._tokenizer = load_tokenizer(directory)
        self._words = np.asarray(np.load(directory / "words.npy", mmap_mode="r"))
        self._scales = np.load(directory / "scales.npy")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # Both options retain a buffer for every input length.
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            str(directory / "network.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self._takes_segments = len(self._session.get_inputs()) > 1

    def tokenize(self, text: str, second: str | None = None) -> Tokens:
        return self._tokenizer(text, second, self._max_tokens)

    def run(self, ids: list[int], segments: list[int]) -> list[Floats]:
        inputs = {"words": (self._words[ids] * self._scales[ids])[None]}
        if self._takes_segments:
            inputs["segments"] = np.array([segments], dtype=np.int64)
        return [output[0] for output in self._session.run(None, inputs)]


def load_network(name: str, role: Role, megabytes: int | None, stop: threading.Event) -> Network:
    """Load the model `name`. Fetches it if it is missing, and again if its files are corrupt."""
    for _ in range(2):
        directory = fetch_model(name, role, megabytes, stop)
        try:
            return Network(directory)
        except MemoryError:
            raise
        except Exception as error:  # three libraries read the files, each with its own errors
            cause = error
            delete_model(name)
    raise Unavailable(f"Cannot load {name}: {cause}")
