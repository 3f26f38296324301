"""Matches path triggers, which are gitignore patterns, against the files that a call accesses."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ultron.base.shell import join_path
from ultron.base.shell_programs import FileAccess, FileMode
from ultron.kernel.projects.repository import find_repository

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_WILDCARD = re.compile(r"\[.*\]|[*?\\/\s]")
_MAX_PATH_DEPTH = 100  # resolving a path takes time quadratic in its depth
_HOME_PREFIX = "~/"


class RootedPath(NamedTuple):
    path: str
    """Relative to the repository root, or starting with `~/`. A directory ends with `/`."""
    mode: FileMode


def resolve_paths(
    accesses: Iterable[FileAccess], directory: Path | None, working_directory: Path | None
) -> list[RootedPath]:
    """Return each name of each file in the project of the launch `directory`, or under `~`."""
    launch = _normalize(str(directory or working_directory or "/"))
    base = join_path(launch, _normalize(str(working_directory or ".")))
    repository = find_repository(Path(launch)) if os.path.isdir(launch) else None
    roots = [str(repository.checkout)] if repository else [launch, os.path.realpath(launch)]
    home = _normalize(os.path.expanduser("~"))

    @lru_cache(maxsize=256)
    def list_roots(parent: str) -> list[str]:
        if repository:
            while not os.path.isdir(parent) and parent != os.path.dirname(parent):
                parent = os.path.dirname(parent)
            other = find_repository(Path(parent))
            if other and other.git_directory == repository.git_directory:  # any of its worktrees
                return [str(other.checkout)]
        return roots

    paths = []
    for access in dict.fromkeys(accesses):
        for path in _iter_aliases(access, base):
            suffix = "/" if os.path.isdir(path) or access.path.endswith("/") else ""
            suffix = suffix if os.path.isdir(path) or not access.entry else ""
            prefixes = [(_normalize(root), "") for root in list_roots(posixpath.dirname(path))]
            for root, label in (*prefixes, (home, _HOME_PREFIX)):
                root = root.rstrip("/") + "/"
                if os.path.normcase(path).startswith(os.path.normcase(root)):
                    paths.append(RootedPath(label + path[len(root) :] + suffix, access.mode))
    return list(dict.fromkeys(paths))


def _normalize(path: str) -> str:
    path = path.replace("\\", "/")
    return posixpath.normpath(path[0].upper() + path[1:] if path[1:3] == ":/" else path)


def _iter_aliases(access: FileAccess, base: str | None) -> Iterator[str]:
    """Yield the absolute path as it was given, and with its symbolic links resolved."""
    if "\0" in access.path + access.entry:
        return
    name = access.path.replace("\\", "/")
    path = join_path(base, os.path.expanduser(name) if name[:2] in ("~", "~/") else name)
    if path is None or path.count("/") > _MAX_PATH_DEPTH:
        return
    if access.entry and (path.endswith("/") or os.path.isdir(path)):
        path = posixpath.join(path, access.entry)
    yield _normalize(path)
    parent, filename = posixpath.split(path)
    with suppress(OSError, ValueError):
        yield _normalize(f"{os.path.realpath(parent).rstrip('/')}/{filename}")
        if access.mode != "remove":  # removing a link does not change its target
            yield _normalize(os.path.realpath(path))


def match_paths(globs: Sequence[str], paths: Sequence[RootedPath]) -> Iterator[tuple[str, bool]]:
    """Yield each matching glob, and whether the file is changed. A `!` glob excludes files."""
    for index, glob in enumerate(globs):
        if glob.startswith("!"):
            continue
        literal, modes = _get_longest_literal(glob), set[str]()
        for path, mode in paths:
            if mode == "remove" and glob.lstrip("/").startswith(path) and path.endswith("/"):
                modes.add(mode)  # the removed directory contains the pattern's files
            elif literal in path and path.startswith(_HOME_PREFIX) == glob.startswith(_HOME_PREFIX):
                exclusions = (later for later in globs[index:] if later.startswith("!"))
                if _compile_globs(glob, *exclusions).match_file(path):
                    modes.add(mode)
        if modes:
            yield glob, modes != {"read"}


def list_literals(glob: str) -> list[str]:
    """Return substrings that every path that matches `glob` contains."""
    return _WILDCARD.split(glob)


@lru_cache(maxsize=8192)
def _get_longest_literal(glob: str) -> str:
    return max(list_literals(glob), key=len)


@lru_cache(maxsize=8192)
def _compile_globs(*globs: str) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    # pathspec lets `a/**/` match the files in `a`; git matches only its subdirectories.
    lines = [f"{glob}*/" if glob.endswith("**/") else glob for glob in globs]
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):  # in git too, an invalid pattern matches nothing
        return GitIgnoreSpec.from_lines([])
