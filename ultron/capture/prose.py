"""Splits a prompt into sentences, skipping logs, code and quotations."""

import re
from dataclasses import dataclass

from ultron.capture.cues import get_cue, normalize_text, strip_filler

EDGE_CHARACTERS = 10_000
"""Only this many characters at each end of a prompt are read; the middle is pasted text."""

_SHORT_BLOCK = re.compile(r"(?<=[:：])\s*```\w*\n([^\n`]{1,160})\n```")
_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```.*?```", re.DOTALL | re.MULTILINE)
_ELEMENT = re.compile(r"^<([\w-]+)[^<>\n]*>.*?</\1>", re.DOTALL | re.MULTILINE)
_MEMORY_SHORTCUT = re.compile(r"^<user-memory-input>(.*)</user-memory-input>", re.DOTALL)
_HEADING = re.compile(r"#{1,6} ")
_BULLET = re.compile(r"\s*(?:[-*•+]\s+(?:\[.\]\s+)?|\d{1,2}(?:[.)]\s+|、))")
_STARTS_OUTPUT = re.compile(
    r"\s*(?:[$❯➜%⏺●⎿✗✓×│] |[\w.-]+@[\w.-]+[ :].{0,200}[$%#] |PS \w:"
    r"|Traceback |diff --git|@@ |npm (?:ERR|WARN)"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d|\[?\d\d:\d\d:\d\d|\[?(?:INFO|WARN\w*|ERROR|DEBUG|FAIL\w*)\b"
    r"|[\w.]*(?:Error|Exception):|(?:error|warning|fatal|panic|hint|remote)(?:\[\w+\])?: "
    r"|[^\s:]+:\d+:)"
)
_NOT_PROSE = re.compile(r"\s*(?:[>|{}]|//|/\*|at \S+ ?\(|File \")|(?: {4}|\t)|.*(?:[{}]|\);)\s*$")
_SENTENCE_END = re.compile(
    r"(`[^`]*`|\b(?:e\.g|i\.e|etc|vs|p\. ?ej)\.|\.{2,})|[.!?]+(?=\s|$)|[。！？]+"
)
_CLAUSE_END = re.compile(r"[,;:] | [-—–] |(?<=[^\0-\x7f])[,;]|[,;](?=[^\0-\x7f])| (?=btw |also )")
_MAX_CUTS = 4
_WRAPPED = re.compile(r"(?<=[^\n]{60}[a-z,])\n(?=[a-z]+ )")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    paragraph: int
    in_list: bool
    in_document: bool
    """Whether it follows a heading or a log, and so may be pasted text."""
    introduced: bool
    """Whether it follows an attribution such as "the reviewer says:"."""


def split_sentences(prompt: str) -> list[Sentence]:
    text = _MEMORY_SHORTCUT.sub(r"Remember: \1", re.sub(r"\\?\r?\n", "\n", prompt))
    text = _FENCED.sub("\n", _SHORT_BLOCK.sub(r" `\1`", text))
    if len(text) > 2 * EDGE_CHARACTERS:
        text = f"{text[:EDGE_CHARACTERS]}\n\n{text[-EDGE_CHARACTERS:]}"
    lines = _WRAPPED.sub(" ", _ELEMENT.sub("\n", text)).strip().split("\n")
    result: list[Sentence] = []
    paragraph, in_output, under_heading, introduced = 0, False, False, False
    for number, line in enumerate(lines, start=1):
        bullet = _BULLET.match(line)
        if not line.strip():
            paragraph, in_output = paragraph + 1, False
        elif _HEADING.match(line) and len(lines) > 1:
            under_heading = True
        elif _STARTS_OUTPUT.match(line):
            in_output = True
        elif (bullet or not _NOT_PROSE.match(line)) and (not in_output or number == len(lines)):
            content = line[bullet.end() :] if bullet else line.removeprefix("# ")
            result += (
                Sentence(sentence, paragraph, bool(bullet), under_heading or in_output, introduced)
                for sentence in split_line(re.sub(r"\*\*(\w[^*]*)\*\*", r"\1", content))
            )
            if not introduced and content.rstrip().endswith((":", "：")):
                introduced = not get_cue("introduces_own").search(normalize_text(content))
    return result


def split_clauses(sentence: str) -> list[str]:
    """Return the prefixes and suffixes of `sentence` that are independent clauses."""
    normalized, start = normalize_text(sentence), 0
    cuts = []
    for end in _CLAUSE_END.finditer(normalized):
        before, after = normalized[start : end.start()], normalized[end.end() :]
        in_brackets = normalized.count("(", 0, end.start()) > normalized.count(")", 0, end.start())
        is_dependent = get_cue("leads_on").match(before) or get_cue("follows_on").match(after)
        if not (in_brackets or is_dependent):
            cuts.append(end)
            start = end.end()
    return [
        part
        for cut in cuts[:_MAX_CUTS]
        for part in (sentence[: cut.start()], strip_filler(sentence[cut.end() :]))
    ]


def split_line(line: str) -> list[str]:
    ends = [end.end() for end in _SENTENCE_END.finditer(line) if not end[1]]
    pieces = (line[start:end] for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
    return [" ".join(piece.split()) for piece in pieces if re.search(r"\w", piece)]
