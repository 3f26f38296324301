"""Separates fenced code from prose, and removes the blocks that hold file contents."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)([^`]*)")
_PATH = r"(?:[\w@.~\[\]()+:-]*+[/\\])*+(?:[\w@\[\]+-]*+(?:\.[\w-]++)++|\w*file|LICENSE)"
_PATH_LINE = re.compile(rf"[\s#*`/-]*+(?i:file(?:name|path)?: *+`?)?{_PATH}[\s*`:]*+")
_FILE_LABEL = re.compile(r"diff|patch|.*[:./].*")
_EDIT_MARKER = re.compile(r"<{5,9} (?:SEARCH|ORIGINAL)|@@ |\*\*\* (?:Begin Patch|Update File)")


class Segment(NamedTuple):
    """One line of prose, or the lines of a code block with its fences."""

    lines: list[str]
    label: str | None = None
    """The info string of a code block; None for prose."""


def iter_segments(lines: Iterable[str]) -> Iterator[Segment]:
    """Unlike in CommonMark, a labelled fence nests: logs embed Markdown files unescaped."""
    block, marker, depth = Segment([]), "", 0
    for line in lines:
        fence = _FENCE.fullmatch(line)
        if depth:
            block.lines.append(line)
            if fence and fence[1].startswith(marker):
                depth += 1 if fence[2].strip() else -1
                if not depth:
                    yield block
        elif fence:
            block, marker, depth = Segment([line], fence[2].strip()), fence[1], 1
        else:
            yield Segment([line])
    if depth:
        yield block


def join_without_file_contents(segments: Iterable[Segment]) -> str:
    """Join `segments`, except diffs and the code blocks that are labelled with a path."""
    lines: list[str] = []
    previous_line = ""
    for segment in segments:
        if segment.label is None or not (
            _FILE_LABEL.fullmatch(segment.label)
            or any(map(_PATH_LINE.fullmatch, [previous_line, *segment.lines[1:2]]))
            or any(map(_EDIT_MARKER.match, segment.lines))
        ):
            lines += segment.lines
        previous_line = segment.lines[-1].strip() or previous_line
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
