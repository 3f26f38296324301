"""The marked block of an instruction file, edited without changing any byte outside it."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.exchange.documents.team_format import CONFLICT_MARKER

BEGIN_MARKER = "<!-- ultron:begin (written by `ultron share`) -->"
END_MARKER = "<!-- ultron:end -->"

_BOM_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_MARKER = re.compile(r" {0,3}<!--\s*ultron:(begin|end)\b(.*-->\s*$)?")
_ID_COMMENT = re.compile(r"<!-- ultron:id (\S+) -->")


def find_open_fence(fence: str, line: str) -> str:
    """Return the code fence that is open after `line`, given the `fence` open before it."""
    match = _FENCE.match(line)
    if match and not fence:
        return match[1]
    return "" if match and match[1].startswith(fence) and not match[2].strip() else fence


class MarkedFile:
    def __init__(self, path: Path, data: bytes) -> None:
        """Parse `data`, the content of `path`. Raises `InvalidInput` for damaged markers."""
        self._path = path
        self._bom, self._encoding = next(
            (pair for pair in _BOM_ENCODINGS if data.startswith(pair[0])), (b"", "utf-8")
        )
        try:
            text = data[len(self._bom) :].decode(self._encoding)
        except UnicodeDecodeError:  # Latin-1 round-trips the bytes of any legacy encoding
            self._bom, self._encoding, text = b"", "latin-1", data.decode("latin-1")
        if "\0" in text:
            raise InvalidInput(f"{path} contains NUL bytes; save it as UTF-8")
        newline = re.search(r"\r\n|\r|\n", text)
        self._newline = newline[0] if newline else "\n"
        self._lines: list[str] = _LINE.findall(text)
        self._span = self._find_markers()
        self._preamble, self._entries = self._split_entries()

    def get_entry(self, key: str) -> str | None:
        raw_entry = self._entries.get(key)
        return None if raw_entry is None else re.sub(r"\r\n?", "\n", raw_entry).rstrip() + "\n"

    def format_entry(self, key: str, body: str) -> str:
        """In a legacy encoding, whose code page is unknown, non-ASCII text becomes references."""
        entry = f"<!-- ultron:id {key} -->\n{body}\n"
        is_legacy = self._encoding == "latin-1"
        return entry.encode("ascii", "xmlcharrefreplace").decode() if is_legacy else entry

    def build_content(self, changes: Mapping[str, str | None]) -> bytes:
        """Return the file with `changes` applied by key. None removes an entry."""
        newline, lines, entries = self._newline, self._lines, dict(self._entries)
        for key, content in changes.items():
            if content is None:
                del entries[key]
            else:
                entries[key] = f"{content}\n".replace("\n", newline)
        body = self._preamble + "".join(entries[key] for key in sorted(entries))
        if self._span is None:
            text, block = "".join(lines), f"{BEGIN_MARKER}{newline}{body}{END_MARKER}"
            is_terminated = not text or text.endswith(("\r", "\n"))
            text += block + newline if is_terminated else newline + block
        elif body.strip():
            text = "".join([*lines[: self._span[0] + 1], body, *lines[self._span[1] :]])
        else:
            text = "".join(lines[: self._span[0]] + lines[self._span[1] + 1 :])
            if not lines[self._span[1]].endswith(("\r", "\n")):
                text = text.removesuffix(newline)
        return self._bom + text.encode(self._encoding)

    def _find_markers(self) -> tuple[int, int] | None:
        """Return the indexes of the two marker lines. One in a code fence is only an example."""
        indexes: list[int] = []
        fence, fence_index = "", 0
        for index, line in enumerate(self._lines):
            if not fence and (marker := _MARKER.match(line)):
                if not marker[2]:
                    raise self._build_error(index, "the marker must end its line with -->")
                if len(indexes) > 1 or marker[1] != ("begin", "end")[len(indexes)]:
                    raise self._build_error(index, f"unexpected ultron:{marker[1]} marker")
                indexes.append(index)
            elif len(indexes) != 1:
                fence_index = fence_index if fence else index
                fence = find_open_fence(fence, line)
            elif CONFLICT_MARKER.match(line):
                raise self._build_error(index, "unresolved merge conflict between the markers")
        if len(indexes) == 1:
            raise self._build_error(indexes[0], "ultron:begin has no ultron:end marker")
        if fence and not indexes:
            raise self._build_error(fence_index, "an unclosed code fence would hide the markers")
        return (indexes[0], indexes[1]) if indexes else None

    def _split_entries(self) -> tuple[str, dict[str, str]]:
        preamble: list[str] = []
        entries: dict[str, list[str]] = {}
        current = preamble
        for index in range(self._span[0] + 1, self._span[1]) if self._span else ():
            if comment := _ID_COMMENT.match(self._lines[index]):
                if comment[1] in entries:
                    raise self._build_error(index, f"duplicate ultron:id {comment[1]}")
                current = entries[comment[1]] = []
            current.append(self._lines[index])
        return "".join(preamble), {key: "".join(lines) for key, lines in entries.items()}

    def _build_error(self, index: int, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._path}, line {index + 1}: {problem}. Repair it, then retry")
