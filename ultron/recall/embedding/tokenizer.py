"""Text to token ids, for a converted model."""

from pathlib import Path
from typing import Any, Protocol
from weakref import WeakValueDictionary
from zlib import crc32

PIECES_FILE = "sentencepiece.bpe.model"
TOKENIZER_FILE = "tokenizer.json"

# XLM-RoBERTa numbers its special tokens first, and SentencePiece's pieces from one higher.
_START, _END, _UNKNOWN = 0, 2, 3

Tokens = tuple[list[int], list[int]]
"""Token ids, and the segment that each belongs to."""


class Tokenizer(Protocol):
    def __call__(self, text: str, second: str | None, limit: int) -> Tokens: ...


def encode_pieces(processor: Any, text: str) -> list[int]:
    return [piece + 1 if piece else _UNKNOWN for piece in processor.encode(text)]


class _SentencePieceTokenizer:
    def __init__(self, model: bytes, directory: Path) -> None:
        from ultron.recall.embedding.piece_index import PieceIndex

        self._processor = PieceIndex(model, directory)

    def __call__(self, text: str, second: str | None, limit: int) -> Tokens:
        ids = encode_pieces(self._processor, text)
        if second is not None:
            ids = [*ids[: limit // 2], _END, _END, *encode_pieces(self._processor, second)]
        ids = [_START, *ids[: limit - 2], _END]
        return ids, [0] * len(ids)


class _HuggingFaceTokenizer:
    def __init__(self, model: bytes) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_buffer(model)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def __call__(self, text: str, second: str | None, limit: int) -> Tokens:
        encoding = self._tokenizer.encode(text, second)
        ids, segments = encoding.ids, encoding.type_ids
        if len(ids) > limit:
            return ids[: limit - 1] + ids[-1:], segments[:limit]
        return ids, segments


_loaded: WeakValueDictionary[int, _SentencePieceTokenizer | _HuggingFaceTokenizer] = (
    WeakValueDictionary()
)


def load_tokenizer(directory: Path) -> Tokenizer:
    """Models with the same vocabulary share one tokenizer."""
    has_pieces = (directory / PIECES_FILE).exists()
    model = (directory / (PIECES_FILE if has_pieces else TOKENIZER_FILE)).read_bytes()
    key = crc32(model)
    tokenizer = _loaded.get(key)
    if tokenizer is None:
        tokenizer = _loaded[key] = (
            _SentencePieceTokenizer(model, directory)
            if has_pieces
            else _HuggingFaceTokenizer(model)
        )
    return tokenizer
