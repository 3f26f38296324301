"""Tokenizes with only the SentencePiece pieces that occur in a text.

Loading a model builds a trie of all its pieces, which is most of the encoder's load time. A piece
that is no substring of a text cannot be part of its segmentation, so omitting it changes nothing.
A subset costs about a millisecond for each text, so bulk work loads the complete model after all.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from ultron.recall.embedding.array_cache import load_cached_array

_PIECE_TAG = 0x0A  # field 1 of ModelProto, length-delimited
_MAX_PIECE_CHARACTERS = 16
_WORD_START = "▁"
_BULK_TEXTS, _BULK_SECONDS = 64, 5.0
_ALWAYS = 0
"""The checksum under which the pieces that every subset needs are indexed."""


class PieceIndex:
    def __init__(self, model: bytes, directory: Path) -> None:
        self._model = model
        index = load_cached_array(directory, f"pieces-{crc32(model):x}", self._build_index)
        self._checksums, self._ids, self._starts, self._ends = index
        self._options = model[int(self._ends.max()) :]
        self._normalizer, _ = self._load_subset({_ALWAYS})
        self._complete: SentencePieceProcessor | None = None
        self._call_times = deque[float](maxlen=_BULK_TEXTS)
        self._lock = threading.Lock()

    def encode(self, text: str) -> list[int]:
        """Return the piece ids that the complete model returns for `text`."""
        with self._lock:
            self._call_times.append(now := time.monotonic())
            is_full = len(self._call_times) == _BULK_TEXTS
            if self._complete is None and is_full and now - self._call_times[0] < _BULK_SECONDS:
                self._complete = SentencePieceProcessor(model_proto=self._model)
        if self._complete is None:
            return self.encode_with_subset(text)
        ids: list[int] = self._complete.encode(text)
        return ids

    def encode_with_subset(self, text: str) -> list[int]:
        words = {_WORD_START + word for word in self._normalizer.normalize(text).split(_WORD_START)}
        checksums = {
            crc32(word[start:end].encode())
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + _MAX_PIECE_CHARACTERS, len(word)) + 1)
        }
        processor, ids = self._load_subset(checksums | {_ALWAYS})
        return [ids[piece] for piece in processor.encode(text)]

    def _load_subset(self, checksums: set[int]) -> tuple[SentencePieceProcessor, list[int]]:
        """Return a model of the pieces with `checksums`, and their ids in the complete model."""
        keys = np.fromiter(checksums, np.uint32)
        first = self._checksums.searchsorted(keys, "left")
        last = self._checksums.searchsorted(keys, "right")
        spans = zip(first[first < last].tolist(), last[first < last].tolist(), strict=True)
        rows = np.array([row for span in spans for row in range(*span)])
        rows = rows[self._ids[rows].argsort()]
        records = map(slice, self._starts[rows].tolist(), self._ends[rows].tolist())
        model = b"".join(self._model[record] for record in records) + self._options
        return SentencePieceProcessor(model_proto=model), self._ids[rows].tolist()

    def _build_index(self) -> NDArray[np.uint32]:
        """Return the rows checksum, id, start and end, with the columns sorted by checksum."""
        processor = SentencePieceProcessor(model_proto=self._model)
        ids = list(range(processor.get_piece_size()))
        scores = processor.get_score(ids)
        checksums = [
            crc32(piece.encode())
            if len(piece) <= _MAX_PIECE_CHARACTERS and _WORD_START not in piece[1:] and score
            else _ALWAYS  # special pieces have the score 0
            for piece, score in zip(processor.id_to_piece(ids), scores, strict=True)
        ]
        checksums[int(np.argmin(scores))] = _ALWAYS  # it sets the penalty of unknown characters
        starts, ends = zip(*_find_piece_records(self._model), strict=True)
        index = np.array([checksums, ids, starts, ends], np.uint32)
        return np.ascontiguousarray(index[:, index[0].argsort()])


def _find_piece_records(model: bytes) -> Iterator[tuple[int, int]]:
    """Yield the byte range of each piece. They are the first field of the protobuf message."""
    start = 0
    while start < len(model) and model[start] == _PIECE_TAG:
        position, length, shift = start, 0, 0
        while shift == 0 or model[position] & 0x80:
            position += 1
            length |= (model[position] & 0x7F) << shift
            shift += 7
        yield start, (start := position + 1 + length)
