"""Reads the instruction files that the assistants load for a directory, as passages."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ultron.base.errors import UltronError
from ultron.base.files import get_file_signature, read_text
from ultron.base.home import Home
from ultron.clients.registry import CLIENTS
from ultron.kernel.terms import extract_terms

_MAX_FILE_BYTES = 2**20
_MAX_INCLUDE_DEPTH = 5
_FRONT_MATTER_OR_COMMENT = re.compile(r"\A---\n.*?\n---$|<!--(?:(?!<!--).)*?-->", re.S | re.M)
INCLUDE = re.compile(r"`[^`]*`|(?<!\S)@([\w~./-]*[\w-])")
_MARKUP = re.compile(r"\*\*|(?<!\w)__|__(?!\w)|^\[.\] ")
# A heading, or the line before a list, that negates each item.
_NEGATING_LABEL = re.compile(
    r"(?i)\b(?:don['’]?ts?|do not|never|avoid|forbidden|anti-?patterns?|not to do|nunca|evita\w*)"
    r"(?: do| these| the following)?\W*$|禁止|不要"
)


@dataclass(frozen=True, slots=True)
class Passage:
    """A paragraph, list item, table row, or line of a code block."""

    line: int
    text: str
    terms: frozenset[str]
    is_code: bool = False


def iter_passages(directory: Path | None, home: Home) -> Iterator[tuple[Path, Passage]]:
    """Yield the passages of each file for `directory`, the nearest file first."""
    pending = [(path, 0) for path in _list_files(directory, home)]
    visited: set[str] = set()
    for path, depth in pending:
        signature = get_file_signature(path)
        if signature is None or not os.path.isfile(path):
            continue
        if (real_path := os.path.realpath(path)) in visited:
            continue
        visited.add(real_path)
        passages, includes = _parse_file(path, signature)
        yield from ((path, passage) for passage in passages)
        if depth < _MAX_INCLUDE_DEPTH:
            pending += ((path.parent / os.path.expanduser(name), depth + 1) for name in includes)


def _list_files(directory: Path | None, home: Home) -> Iterator[Path]:
    is_in_repository = True
    for parent in (directory, *directory.parents) if directory else ():
        for client in CLIENTS.values():
            # Only the client with a rule library also reads above the repository's root.
            if is_in_repository or client.has_library:
                yield from (parent / name for name in client.instruction_filenames)
            if client.has_library:
                yield from _list_library(parent / client.directory_name, client.name)
        is_in_repository &= not os.path.exists(parent / ".git")
    for client in CLIENTS.values():
        yield from _list_library(client.get_directory(home), client.name)


def _list_library(directory: Path, client_name: str) -> Iterator[Path]:
    client = CLIENTS[client_name]
    yield from (directory / name for name in client.instruction_filenames[:1])
    for parent, _, names in os.walk(directory / "rules") if client.has_library else ():
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".md"))


@lru_cache(maxsize=512)
def _parse_file(path: Path, _signature: tuple[int, ...]) -> tuple[list[Passage], list[str]]:
    """Return the passages and `@includes` of `path`; none if it is unreadable."""
    try:
        source = read_text(path, limit=_MAX_FILE_BYTES)
    except UltronError:
        return [], []
    source = _FRONT_MATTER_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), source)
    passages = [
        Passage(line, text, frozenset(extract_terms(text)), is_code)
        for line, text, is_code in _iter_blocks(source)
    ]
    return passages, list_include_names(source) if "@" in source else []


def list_include_names(source: str) -> list[str]:
    """Return the path of each `@path` in the Markdown `source`, except in code."""
    prose = (text for _, text, is_code in _iter_blocks(source) if not is_code)
    return [name for text in prose for name in INCLUDE.findall(text) if name]


def _iter_blocks(source: str) -> Iterator[tuple[int, str, bool]]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").disable(["inline", "html_block"]).parse(source)
    lines = source.split("\n")
    is_negated = False
    for index, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 0
        if token.type == "fence":
            for number, code in enumerate(token.content.splitlines(), line + 1):
                yield number, f"{'Never ' * is_negated}`{code}`", True
        elif token.type == "tr_open":
            yield line, lines[line - 1].strip("| ").replace("|", ";"), False
        elif token.type == "inline" and tokens[index - 1].tag not in ("td", "th"):
            text = _MARKUP.sub("", " ".join(token.content.split()))
            opening = tokens[index - 1]
            if opening.type == "heading_open" or opening.level == 0:
                is_negated = _NEGATING_LABEL.search(text[-60:]) is not None
            elif is_negated and not re.match(r"(?i)\W*(?:never|don|do not|no|avoid)\b", text):
                text = f"Never {text[:1].lower()}{text[1:]}"
            yield line, text, False
