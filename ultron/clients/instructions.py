"""Reads the instruction files that a client loads by itself, and detects their changes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ultron.base.errors import UltronError
from ultron.base.files import get_file_signature, read_toml

MAX_INSTRUCTION_BYTES = 1 << 20
"""A larger file counts as not loaded, which bounds a hook's time."""
_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`")
_INCLUDE = re.compile(r"(?<!\S)@((?:\\ |\S)+)")


class InstructionRequest(NamedTuple):
    directory: Path
    """The conversation's launch directory."""
    agent_type: str | None = None
    """None for the main conversation; empty for a sub-agent of unknown type."""
    accessed_paths: tuple[Path, ...] = ()
    """The absolute paths of a tool call, for which a client may load more files."""


class InstructionReader:
    """Collects the loaded text, and the signature of every path that determined it."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        """The part of each file that reaches the model, by path."""
        self._signatures: dict[str, tuple[int, ...] | None] = {}
        self._markers: dict[str, bool] = {}

    def is_current(self) -> bool:
        return all(
            get_file_signature(path) == signature for path, signature in self._signatures.items()
        ) and all(os.path.exists(path) == exists for path, exists in self._markers.items())

    def track_path(self, path: Path) -> bool:
        """Make the result depend on the content of `path`. Returns whether it exists."""
        return self._signatures.setdefault(str(path), get_file_signature(path)) is not None

    def has_path(self, path: Path) -> bool:
        """Like `track_path`, for a path such as `.git` whose content is irrelevant."""
        return self._markers.setdefault(str(path), os.path.exists(path))

    def read_file(self, path: Path) -> str:
        """Return the text as the clients decode it; empty if it is missing or unreadable."""
        try:
            is_file = self.track_path(path) and path.is_file()
            if is_file and path.stat().st_size <= MAX_INSTRUCTION_BYTES:
                return path.read_bytes().decode(errors="replace")
        except OSError:
            pass
        return ""

    def read_config(self, path: Path, *, allows_comments: bool = False) -> dict[str, Any]:
        """Return the settings in `path`; none if it is missing or invalid."""
        import json

        from ultron.clients.jsonc import blank_comments

        if not (text := self.read_file(path).removeprefix("\ufeff")):
            return {}
        try:
            if path.suffix == ".toml":
                return read_toml(path)
            config = json.loads(blank_comments(text) if allows_comments else text)
        except (ValueError, UltronError):
            return {}
        return config if isinstance(config, dict) else {}

    def list_markdown_files(self, directory: Path) -> Iterator[Path]:
        if not self.track_path(directory):
            return
        visited = set()
        for parent, subdirectories, names in os.walk(directory, followlinks=True):
            if (target := os.path.realpath(parent)) in visited:  # a symlink cycle
                subdirectories.clear()
                continue
            visited.add(target)
            self.track_path(Path(parent))
            yield from (Path(parent, name) for name in sorted(names) if name.endswith(".md"))

    def list_directories_from_root(self, directory: Path, markers: list[str]) -> list[Path]:
        """List the directories from the nearest one that has one of `markers` to `directory`."""
        directories = []
        for parent in (directory, *directory.parents):
            directories.append(parent)
            if any(self.has_path(parent / marker) for marker in markers):
                return directories[::-1]
        return [directory]

    def add_with_includes(
        self,
        path: Path,
        max_depth: int,
        read: Callable[[Path], str],
        resolve_include: Callable[[Path, str], Path | None],
    ) -> None:
        """Add `path` and its `@path` includes. `resolve_include` gives None for a refused one."""
        paths = [path]
        for _ in range(max_depth + 1):
            included = []
            for each in paths:
                if str(each) not in self.texts and (text := read(each)):
                    self.texts[str(each)] = text
                    names = _INCLUDE.findall(_CODE.sub("", text)) if "@" in text else []
                    included += [resolve_include(each, name) for name in names if "\0" not in name]
            paths = [each for each in included if each]


def resolve_path(path: Path) -> Path:
    """Like `Path.resolve`, which raises for a symlink cycle."""
    return Path(os.path.realpath(path))


def list_nested_directories(request: InstructionRequest) -> list[Path]:
    """List the directories below the launch directory that contain an accessed path."""
    parents = (parent for path in request.accessed_paths for parent in path.parents)
    return list(dict.fromkeys(each for each in parents if request.directory in each.parents))


def to_strings(value: object) -> list[str]:
    """Return a setting that is a string or a list of strings as a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is str]
