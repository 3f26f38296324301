"""Splits Markdown into plain sentences with their labels."""

import re
from functools import lru_cache
from typing import NamedTuple

from ultron.capture.prose import split_line

_FENCED = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_HEADING = re.compile(r"#{1,6} +(.*)|\*\*([^*]{1,80})\*\*[:：]?$")
_MAX_CAPTION_CHARACTERS = 45
_BULLET = re.compile(r"(?:[-*•+] +(?:\[.\] +)?|\d{1,2}[.)] +)")
_LABEL = re.compile(
    r"\*\*([^*]{1,60}?)(?:[:：]\*\*|\*\* ?[:：]|\*\* [-—–] ) *|((?:\w+ ){0,2}\w+)(?:: +|：)"
)
_EMPHASIS = re.compile(
    r"(?=[`*_\[])(?:(`[^`]*`)|\*\*|(?<![\w*])[*_](\w[^*_`]*)[*_](?![\w*])|\[([^\[\]]+)\]\(\S+\))"
)
_PICTOGRAPH = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff] ?")
_LINES = r"[Ll]ines? ~?\d+(?: ?(?:[-–,]|and) ?\d+)*"
_NUMBER_CONTEXT = re.compile(r"\d(?<=[ ~:]\d)")
_LINE_NUMBER = re.compile(
    rf" \((?:at |see |around )?{_LINES}\)|,? (?:at|on|around) {_LINES}"
    r"| \((?:e\.g\.,? )?(?:test|step|case)s? \d[^()]*\)"
    r"| \(`?[\w./-]+\.\w+:\d+[\d,-]*`?\)"
    r"|(\.(?!com|org|net|io|dev|local)[a-z]{1,6}):\d{1,3}(?:-\d+)?(?![\d/])"
)


class Line(NamedTuple):
    """A paragraph or a list item."""

    text: str
    heading: str
    label: str
    """The heading or the short line that directly precedes this one, or ""."""
    is_item: bool


def split_lines(text: str) -> list[Line]:
    """Return the prose lines of `text`, without code blocks, tables and quotations."""
    lines: list[Line] = []
    heading = pending_label = ""
    for raw_line in (_FENCED.sub("", text) if "```" in text or "~~~" in text else text).split("\n"):
        if not (line := raw_line.strip()) or line[0] in "|>" or line.startswith("---"):
            continue
        if match := _HEADING.match(line):
            title = (match[1] or match[2] or "").strip("*:： ")
            if match[1] or not title.endswith((".", "。")):
                heading = pending_label = title
                continue
        bullet = _BULLET.match(line)
        lines.append(
            Line(line[bullet.end() :] if bullet else line, heading, pending_label, bool(bullet))
        )
        is_caption = not bullet and len(line) < _MAX_CAPTION_CHARACTERS
        pending_label = line.strip("*:： ") if is_caption else ""
    return lines


@lru_cache(maxsize=256)
def split_label(text: str) -> tuple[str, str]:
    """Return the inline label of `text`, such as "Root cause", or "", and the rest."""
    match = _LABEL.match(text)
    return (match[1] or match[2], text[match.end() :]) if match else ("", text)


def split_plain_sentences(text: str) -> list[str]:
    """Return the sentences of a line, without emphasis, links, emoji and line numbers."""
    text = _EMPHASIS.sub(lambda match: match[1] or match[2] or match[3] or "", text)
    if _NUMBER_CONTEXT.search(text):
        text = _LINE_NUMBER.sub(r"\1", text)
    return split_line(text if text.isascii() else _PICTOGRAPH.sub("", text))
