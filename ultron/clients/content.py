"""Decoding and text handling that the formats share."""

import json
import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

T = TypeVar("T")

_CLIENT_TAG = re.compile(
    r"<(ide_\w+|system-reminder|hook_context|session_context|ultron-[\w-]+)(?:\s[^<>]*)?>"
)
_CLOSING_TAG = re.compile(r"</([\w-]+)>")


def decode_json(decoder: "msgspec.json.Decoder[T]", data: bytes | msgspec.Raw) -> T:
    """Decode JSON, raising ValueError if it is invalid or does not match the type."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except ValueError:
        # The clients truncate long output by UTF-16 units, which can leave a lone surrogate.
        lenient = json.loads(bytes(data).decode("utf-8-sig", errors="replace"))
        return decoder.decode(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def extract_user_text(prompt: str) -> str:
    """Return `prompt` without the context that a client, an editor or ULTRON inserted."""
    return strip_client_context(prompt).strip()


def strip_client_context(text: str) -> str:
    """Remove each element that a client added, in linear time even if tags are left open."""
    parts, position = [], 0
    for start, end in iter_client_spans(text):
        parts.append(text[position:start])
        position = end
    return "".join([*parts, text[position:]])


def iter_client_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each element that a client added."""
    last_closing = {tag[1]: tag.start() for tag in _CLOSING_TAG.finditer(text)}
    position = 0
    for tag in _CLIENT_TAG.finditer(text):
        if tag.start() >= position and last_closing.get(tag[1], -1) >= tag.end():
            closing = f"</{tag[1]}>"
            position = text.index(closing, tag.end()) + len(closing)
            yield tag.start(), position
