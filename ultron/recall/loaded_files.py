"""Decides whether the files that a client has loaded contain a memory's statement.

A substring is not enough: "Use tabs" is in "Never use tabs". The statement must consist of whole
blocks of the file, each preceded by its neighbor or by its heading, introduction or parent item.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

LoadedFiles = Mapping[str, Sequence[str]]
"""The versions of each file's text that a context may hold, by path."""
FileFinder = Callable[[str, str | None], str | None]

_SUFFIX_LENGTH = 8
_COMMENT = re.compile(r"(?<!`)<!--(?:(?!<!--).)*?-->", re.DOTALL)
_QUOTE_PREFIX = re.compile(r"^(?: {0,3}> ?)+")
_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]+(?:\[.\][ \t]+)?")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]")
_MARKUP = re.compile(
    rf"(?m)^[ \t>]*+(?:{_ITEM.pattern})?| / |\[![A-Z]+\]|[ \t\r\n\xa0*_`#|:：;\\]|\.(?!\d)"
)
# The triggers that `ultron share` writes below a memory's text.
_TRIGGER_LINE = re.compile(r" +(?:Files|Commands|Errors)(?: \(blocked\))?: `")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！])")
_MAX_SKIPPED_SENTENCES = 3
_RULE_LINE = re.compile(r"[-=*_|: \t]*")


class _Block(NamedTuple):
    key: str
    predecessors: tuple[int, ...]
    """The indexes of the blocks that may come before it in a statement."""


def build_file_finder(files: LoadedFiles) -> FileFinder:
    """Return a function from a memory's text and title to the name of a file that states it.

    The statement must be in each version of the file. Results are cached while `files` is equal.
    """
    return _build_cached_finder(tuple((path, *versions) for path, versions in files.items()))


@lru_cache(maxsize=32)
def _build_cached_finder(files: tuple[tuple[str, ...], ...]) -> FileFinder:
    indexes = [(os.path.basename(path), [*map(_index_file, texts)]) for path, *texts in files]

    @lru_cache(maxsize=8192 if files else 0)
    def find_file(text: str, title: str | None) -> str | None:
        statements = (text, f"{title}: {text}") if title else (text,)
        for filename, versions in indexes:
            if all(any(map(version.contains_statement, statements)) for version in versions):
                return filename
        return None

    return find_file


class _FileIndex:
    def __init__(self, text: str) -> None:
        self._blocks = _parse_blocks(text)
        self._indexes_by_suffix: dict[str, list[int]] = {}
        for index, block in enumerate(self._blocks):
            self._indexes_by_suffix.setdefault(block.key[-_SUFFIX_LENGTH:], []).append(index)

    def contains_statement(self, statement: str) -> bool:
        key, suffixes = _prepare_statement(statement)
        matches = self._indexes_by_suffix.keys() & suffixes
        pending = [(i, len(key)) for suffix in matches for i in self._indexes_by_suffix[suffix]]
        visited = set()
        while pending:
            index, end = state = pending.pop()
            block = self._blocks[index]
            if state not in visited and key.endswith(block.key, 0, end):
                if end == len(block.key):
                    return True
                visited.add(state)
                pending += [(each, end - len(block.key)) for each in block.predecessors]
        return False


_index_file = lru_cache(maxsize=1024)(_FileIndex)


@lru_cache(maxsize=64)
def _prepare_statement(statement: str) -> tuple[str, frozenset[str]]:
    key = _normalize_text(statement)
    return key, frozenset(key[-length:] for length in range(1, _SUFFIX_LENGTH + 1))


def _normalize_text(text: str) -> str:
    return _MARKUP.sub("", _COMMENT.sub("", text))


def _parse_blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    ancestors: list[tuple[int, range]] = []  # the depth of each, and the indexes of its variants
    previous = range(0)
    columns: list[str] = []
    for source in _split_blocks(text):
        if source.lstrip().startswith("|"):
            cells = re.split(r"(?<!\\)\|", source.strip().strip("|"))
            pairs, variants = list(zip(columns, cells, strict=False)), [source]
            for blanks in (" ", " -\N{EN DASH}\N{EM DASH}"):  # an import may omit placeholders
                variants.append("".join(name + cell for name, cell in pairs if cell.strip(blanks)))
            columns = columns or cells
        else:
            # An import drops leading sentences such as "You are an expert".
            ends = islice(_SENTENCE_END.finditer(source), _MAX_SKIPPED_SENTENCES)
            columns, variants = [], [source, *(source[end.end() :] for end in ends)]
        # Headings have the depths 1 to 6, a paragraph 7, and what it may introduce 8 or more.
        if heading := _HEADING.match(source):
            depth = len(heading[1])
        elif columns or _ITEM.match(source) or source.lstrip().startswith(("```", "~~~")):
            depth = 8 + len(source) - len(source.lstrip())
        else:
            depth = 7 if source == source.lstrip() else 8 + len(source) - len(source.lstrip())
        ancestors = [ancestor for ancestor in ancestors if ancestor[0] < depth]
        predecessors = (*(index for _, indexes in ancestors for index in indexes), *previous)
        if keys := set(map(_normalize_text, variants)) - {""}:
            previous = range(len(blocks), len(blocks) + len(keys))
            ancestors.append((depth, previous))
            blocks += [_Block(key, predecessors) for key in keys]
    return blocks


def _split_blocks(text: str) -> list[str]:
    """Split Markdown by lines. Importing a parser would exceed a hook's time without a daemon."""
    blocks: list[list[str]] = []
    fence, is_open = "", False
    for line in _COMMENT.sub("", text.removeprefix("\ufeff")).splitlines():
        line = line if fence else _QUOTE_PREFIX.sub("", line)
        stripped = line.strip()
        if fence:
            blocks[-1].append(line)
            fence = "" if stripped.startswith(fence) else fence
        elif match := re.match(r"(`{3,}(?!.*`)|~{3,})", stripped):
            blocks.append([line])
            fence, is_open = match[1], False
        elif _RULE_LINE.fullmatch(stripped):
            if is_open and re.fullmatch("=+|-+", stripped) and not _ITEM.match(blocks[-1][0]):
                blocks[-1][0] = f"{'#' if '=' in stripped else '##'} {blocks[-1][0]}"
            is_open = False
        elif _HEADING.match(line) or stripped.startswith("|"):
            blocks.append([line])
            is_open = False
        elif is_open and not (_ITEM.match(line) or _TRIGGER_LINE.match(line)):
            blocks[-1].append(line)
        else:
            blocks.append([line])
            is_open = True
    return ["\n".join(lines) for lines in blocks]
