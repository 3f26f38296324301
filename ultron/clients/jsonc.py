"""Edit JSON text in place: comments and the formatting of unchanged values are preserved."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ultron.base.patterns import compile_lazily

_STRING_OR_COMMENT = compile_lazily(
    r'"(?:[^"\\]++|\\.)*+"?|(?P<comment>//[^\r\n]*|/\*.*?\*/)|/\*.*', re.DOTALL
)
_WHITESPACE = compile_lazily(r"\s*")
_SPACES = compile_lazily(r"[ \t]*")
_END_OF_LINE = compile_lazily(r"[ \t]*,?[ \t]*\r?\n")
_FIRST_INDENT = compile_lazily(r'^([ \t]+)"', re.MULTILINE)
_DECODER = json.JSONDecoder()
_REMOVED = object()


class _Splice(NamedTuple):
    start: int
    end: int
    replacement: str = ""


class _Member(NamedTuple):
    """An object's property or an array's element, with its offsets in the text."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int
    comma: int | None


def blank_comments(text: str) -> str:
    """Replace each comment with spaces, so that offsets and line numbers are unchanged."""
    return _STRING_OR_COMMENT.sub(
        lambda match: re.sub(r"[^\r\n]", " ", match[0]) if match["comment"] else match[0], text
    )


def update_text(text: str, data: dict[str, Any]) -> str:
    """Rewrite the parts of the JSON object in `text` that differ from `data`."""
    document = _Document(text)
    if not document.code.strip():
        separator = document.newline if text and not text.endswith("\n") else ""
        return text + separator + document.serialize(data, "") + document.newline
    parts, position = [], 0
    splices = document.update_container(document.skip_whitespace(0), data)
    for start, end, replacement in sorted(splices, key=lambda splice: splice[:2]):
        parts += [text[position:start], replacement]
        position = max(position, end)
    return "".join(parts) + text[position:]


class _Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.code = blank_comments(text)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        match = _FIRST_INDENT.search(self.code)
        self.indent_unit = self._get_indent(match.end(1)) if match else "  "

    def skip_whitespace(self, offset: int) -> int:
        return _match_end(_WHITESPACE, self.code, offset)

    def serialize(self, value: Any, indent: str | None) -> str:
        """JSON whose continuation lines start with `indent`; one line if that is None."""
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        text = json.dumps(value, indent=self.indent_unit, ensure_ascii=False)
        return text.replace("\n", self.newline + indent)

    def update_container(self, start: int, new: dict[str, Any] | list[Any]) -> Iterator[_Splice]:
        members, close = self._parse_members(start)
        values, appended = _align_members(members, new)
        indent = self._get_member_indent(start, members, close)
        kept = [
            member for member, value in zip(members, values, strict=True) if value is not _REMOVED
        ]
        if not kept and not appended and self.text[start:close] == self.code[start:close]:
            yield _Splice(start + 1, close)
            return
        for member, value in zip(members, values, strict=True):
            if value is _REMOVED:
                yield from self._remove(member, bool(kept) and member.start < kept[-1].start)
            elif value != member.value:
                yield from self._replace(member, value, indent)
        if kept and appended and kept[-1].comma is None:
            yield _Splice(kept[-1].end, kept[-1].end, ",")
        elif kept and not appended and kept[-1].comma is not None:
            yield _Splice(kept[-1].comma, kept[-1].comma + 1)
        if appended:
            yield self._append(start, close, appended, indent)

    def _parse_members(self, start: int) -> tuple[list[_Member], int]:
        """The members of the container at `start`, and the offset of its closing bracket."""
        members, offset = [], self.skip_whitespace(start + 1)
        while self.code[offset] not in "]}":
            key, value_start = None, offset
            if self.code[start] == "{":
                key, key_end = _DECODER.raw_decode(self.code, offset)
                value_start = self.skip_whitespace(self.skip_whitespace(key_end) + 1)
            value, end = _DECODER.raw_decode(self.code, value_start)
            following = self.skip_whitespace(end)
            comma = following if self.code[following] == "," else None
            members.append(_Member(key, value, offset, value_start, end, comma))
            offset = following if comma is None else self.skip_whitespace(comma + 1)
        return members, offset

    def _get_indent(self, offset: int) -> str:
        line_start = self.text.rfind("\n", 0, offset) + 1
        return self.text[line_start : _match_end(_SPACES, self.text, line_start)]

    def _get_member_indent(self, start: int, members: list[_Member], close: int) -> str | None:
        """None if the container is written on one line."""
        if members and "\n" in self.text[start : members[0].start]:
            return self._get_indent(members[0].start)
        if members and "\n" not in self.text[members[-1].end : close]:
            return None
        return self._get_indent(start) + self.indent_unit

    def _replace(self, member: _Member, value: Any, indent: str | None) -> Iterator[_Splice]:
        if any(isinstance(value, kind) and isinstance(member.value, kind) for kind in (dict, list)):
            yield from self.update_container(member.value_start, value)
        else:
            comments = self._extract_comments(member.value_start, member.end)
            yield _Splice(member.value_start, member.end, comments + self.serialize(value, indent))

    def _remove(self, member: _Member, precedes_kept_member: bool) -> Iterator[_Splice]:
        start, end = member.start, member.end
        if member.comma is not None:
            yield _Splice(member.comma, member.comma + 1)
        if comments := self._extract_comments(start, end):
            if self._ends_line(end):
                comments = comments.rstrip()
            yield _Splice(start, end, comments)
            return
        space_start = self._skip_backward(start, " \t")
        if self.text[space_start - 1] == "\n" and self._ends_line(end):
            yield _Splice(space_start, self.text.index("\n", end) + 1)
        elif precedes_kept_member and member.comma is not None:
            yield _Splice(start, end)
            yield _Splice(member.comma + 1, _match_end(_SPACES, self.text, member.comma + 1))
        else:
            yield _Splice(space_start, end)

    def _append(
        self, start: int, close: int, members: list[tuple[str | None, Any]], indent: str | None
    ) -> _Splice:
        separator = " " if indent is None else self.newline + indent
        text = ",".join(
            separator
            + ("" if key is None else f"{self.serialize(key, None)}: ")
            + self.serialize(value, indent)
            for key, value in members
        )
        offset = self._skip_backward(close, " \t")
        if indent is None:
            return _Splice(offset, offset, text)
        if self.text[offset - 1] == "\n":
            return _Splice(offset, offset, text.removeprefix(self.newline) + self.newline)
        return _Splice(offset, close, text + self.newline + self._get_indent(start))

    def _extract_comments(self, start: int, end: int) -> str:
        """The comments inside a value that is being removed, one per line."""
        matches = _STRING_OR_COMMENT.finditer(self.text, start, end)
        comments = [match[0] for match in matches if match["comment"]]
        return "".join(comment + self.newline + self._get_indent(start) for comment in comments)

    def _ends_line(self, offset: int) -> bool:
        return _END_OF_LINE.match(self.text, offset) is not None

    def _skip_backward(self, offset: int, characters: str) -> int:
        while self.text[offset - 1] in characters:
            offset -= 1
        return offset


def _align_members(
    members: list[_Member], new: dict[str, Any] | list[Any]
) -> tuple[list[Any], list[tuple[str | None, Any]]]:
    """The new value of each member, or `_REMOVED`, and the (key, value) pairs to append."""
    if isinstance(new, dict):
        effective = {member.key: member for member in members}  # the last duplicate key wins
        values = [
            member.value
            if member.key in new and effective[member.key] is not member
            else new.get(str(member.key), _REMOVED)
            for member in members
        ]
        return values, [(key, value) for key, value in new.items() if key not in effective]
    old_texts = [json.dumps(member.value) for member in members]
    matcher = SequenceMatcher(None, old_texts, [json.dumps(value) for value in new])
    values, new_index = [], 0
    # An insertion shifts the later values by one member; the overflow is appended.
    for _, old_start, old_end, _, new_end in matcher.get_opcodes():
        for _ in range(old_start, old_end):
            values.append(new[new_index] if new_index < new_end else _REMOVED)
            new_index = min(new_index + 1, new_end)
    return values, [(None, value) for value in new[new_index:]]


def _match_end(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset
