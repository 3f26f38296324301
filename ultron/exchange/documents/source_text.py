"""Loads a document's front matter and redacted body, without the text that ULTRON wrote."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ultron.base.errors import InvalidInput
from ultron.base.files import read_text
from ultron.base.front_matter import split_front_matter
from ultron.exchange.documents.numbered_text import NumberedText, Replacement
from ultron.kernel.context import Context

MAX_FILE_BYTES = 5 * 2**20
_GENERATED_LINE_COUNT = 5
_GENERATED = re.compile(r"(?<!`)ultron:generated\b")
_MARKER = re.compile(r"^[ \t]*+<!-- ultron:(?:(?P<begin>begin)\b|end -->)", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:(?P<fence>```|~~~)|<{7} )", re.MULTILINE)
_HEADER = re.compile(r"\s*+---[ \t]*+\n((?=[\w-]++:).*?)^---[ \t]*+$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]++):(.*+(?:\n[ \t-].*+)*+)", re.MULTILINE)


class MergeConflict(InvalidInput):
    """The document has git's conflict markers."""


def load_document(context: Context, path: Path) -> tuple[dict[str, Any], NumberedText]:
    """Return the front matter and the body of `path`. A generated file's body is empty."""
    source = NumberedText.from_text(re.sub(r"\r\n?", "\n", read_text(path, limit=MAX_FILE_BYTES)))
    _check_conflicts(path, source.text)
    source = source.replace_spans(_find_generated_spans(path, source.text))
    # Redact before splitting, because a private passage or a key can span several statements.
    findings = context.redact(source.text).findings
    source = source.replace_spans((found.start, found.end, found.marker) for found in findings)
    header, body = _split_header(source.text)
    offset = len(source.text) - len(body)
    first_lines = body.lstrip().split("\n", _GENERATED_LINE_COUNT)[:_GENERATED_LINE_COUNT]
    if any(map(_GENERATED.search, [source.text[:offset], *first_lines])):
        return {}, NumberedText.from_text("")
    return header, source.replace_spans([(0, offset, "")])


def _check_conflicts(path: Path, text: str) -> None:
    is_in_code = False
    for match in _CONFLICT.finditer(text) if "\n>>>>>>> " in text else ():
        if match["fence"]:
            is_in_code = not is_in_code
        elif not is_in_code:
            line = text.count("\n", 0, match.start()) + 1
            raise MergeConflict(f"{path} has an unresolved merge conflict at line {line}")


def _find_generated_spans(path: Path, text: str) -> Iterator[Replacement]:
    start = None
    for marker in _MARKER.finditer(text):
        if marker["begin"]:
            start = marker.start() if start is None else start
        elif start is not None:
            yield start, marker.end(), ""
            start = None
    if start is not None:
        line = text.count("\n", 0, start) + 1
        raise InvalidInput(f"{path} has no <!-- ultron:end --> for the marker at line {line}")


def _split_header(text: str) -> tuple[dict[str, Any], str]:
    try:
        return split_front_matter(text.lstrip("\n"))
    except InvalidInput:
        match = _HEADER.match(text)
    if match is None:  # the file only starts with a horizontal rule
        return {}, text
    # Cursor does not parse its front matter as YAML, so unquoted globs are common.
    fields = {
        key: re.sub(r"\n[ \t]*+(?:- )?", "\n", value).strip()
        for key, value in _FIELD.findall(match[1])
    }
    return fields, text[match.end() :]
