"""Converts a `.cursorrules` file that holds JSON to Markdown."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ultron.exchange.documents.numbered_text import NumberedText

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//.*")
_STRING_OR_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


def convert_json_rules(source: NumberedText) -> NumberedText:
    """Rewrite a JSON object or array as Markdown, with keys as headings. Other text is kept."""
    if not source.text.lstrip().startswith(("{", "[")):
        return source
    text = _STRING_OR_TRAILING_COMMA.sub(r"\1", _STRING_OR_COMMENT.sub(r"\1", source.text))
    try:
        entries = list(_iter_json_entries(json.loads(text, strict=False), ()))
    except (ValueError, RecursionError):
        return source
    lines, numbers = [], []
    position = index = 0
    for keys, anchor, entry in entries:
        encoded = json.dumps(anchor, ensure_ascii=False)
        if (offset := text.find(encoded, position, position + 20_000)) >= 0:
            index, position = index + text.count("\n", position, offset), offset
        block = [f"## {' / '.join(keys)}", *entry.split("\n"), ""]
        lines += block
        numbers += [source.line_numbers[index]] * len(block)
    return NumberedText("\n".join(lines), numbers or [1])


def _iter_json_entries(
    value: Any, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, str]]:
    """Yield each entry's keys, the key or value that locates it in the file, and its text."""
    if isinstance(value, dict):
        scalars = {key: item for key, item in value.items() if _is_short_value(item)}
        label = next((value[k] for k in ("name", "title") if isinstance(value.get(k), str)), None)
        if scalars:
            fields = (f"{key}: {_format_value(item)}" for key, item in scalars.items())
            yield keys, next(iter(scalars)), "; ".join(fields)
        keys = (*keys, label) if label and keys else keys
        for key, item in value.items():
            if key not in scalars:
                yield from _iter_json_entries(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _iter_json_entries(item, keys)
    elif value is not None:
        yield keys, value, str(value)


def _is_short_value(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) and len(item) < 16 for item in value)
    return not isinstance(value, dict) and "\n" not in str(value)


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value)
