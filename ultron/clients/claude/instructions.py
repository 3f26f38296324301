"""The memory files that Claude Code loads: at launch, and for the files of a tool call."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultron.base.errors import InvalidInput
from ultron.base.front_matter import split_front_matter
from ultron.clients.claude import paths
from ultron.clients.instructions import (
    InstructionReader,
    InstructionRequest,
    list_nested_directories,
    resolve_path,
    to_strings,
)
from ultron.kernel.projects.repository import find_repository

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    from ultron.base.home import Home

_MAX_INCLUDE_DEPTH = 4
_MAX_INDEX_LINES, _MAX_INDEX_BYTES = 200, 25_000
_MAX_GLOBS = 1000
_SHARED_NAMES = ("CLAUDE.md", f"{paths.DIRECTORY_NAME}/CLAUDE.md")
_LOCAL_NAME = "CLAUDE.local.md"
_BLOCK_COMMENT = re.compile(r"(?ms)^ {0,3}<!--.*?(?:-->|\Z)")
_BRACES = re.compile(r"\{([^{}]*)\}")


class MemoryFileLoader:
    def __init__(self, home: Home, request: InstructionRequest, reader: InstructionReader) -> None:
        self._request, self._reader = request, reader
        self._user_directory = paths.get_directory(home)
        self._managed_directory = paths.get_managed_directory(home)
        self._repository = find_repository(request.directory)
        self._settings: dict[str, Any] = {}
        self._excluded_globs: list[str] = []
        self._environment: dict[str, Any] = {}
        for _, path in paths.iter_settings_files(home, request.directory):
            settings = reader.read_config(path)
            self._settings |= settings
            self._excluded_globs += _expand_braces(to_strings(settings.get("claudeMdExcludes")))
            if isinstance(settings.get("env"), dict):
                self._environment |= settings["env"]

    def add_files(self) -> None:
        if self._is_disabled("CLAUDE_MDS") or not self._agent_loads_files():
            return
        launch_directory = self._request.directory
        for directory in filter(None, (self._managed_directory, self._user_directory)):
            self._add_file(directory / "CLAUDE.md", allows_external=True)
            self._add_rules(directory / "rules", launch_directory, allows_external=True)
        directories = [launch_directory, *launch_directory.parents]
        has_own_files = [self._add_directory(directory) for directory in directories]
        for directory in list_nested_directories(self._request):
            self._add_directory(directory)
        if not any(has_own_files):
            for directory in filter(self._loads_shared_files, directories):
                self._add_file(directory / "AGENTS.md")
        self._add_auto_memory_index()

    def _is_disabled(self, feature: str) -> bool:
        value = self._environment.get(f"CLAUDE_CODE_DISABLE_{feature}", "")
        return str(value).lower() not in ("", "0", "false")

    def _agent_loads_files(self) -> bool:
        """Built-in sub-agents such as Explore and Plan get no memory files."""
        if (agent_type := self._request.agent_type) in (None, "general-purpose"):
            return True
        for directory in (self._request.directory / paths.DIRECTORY_NAME, self._user_directory):
            for path in self._reader.list_markdown_files(directory / "agents"):
                header = _parse_file(self._reader.read_file(path))[0]
                if header.get("name") == agent_type:
                    return not header.get("omitClaudeMd")
        return False

    def _loads_shared_files(self, directory: Path) -> bool:
        """A worktree inside its main checkout does not get that checkout's committed files."""
        repository = self._repository
        return not (
            repository
            and directory.is_relative_to(repository.main_checkout)
            and not directory.is_relative_to(repository.checkout)
        )

    def _add_directory(self, directory: Path) -> bool:
        """Return whether `directory` has a project's CLAUDE.md, which replaces AGENTS.md."""
        files = [directory / _LOCAL_NAME]
        if self._loads_shared_files(directory):
            files += [directory / name for name in _SHARED_NAMES]
            self._add_rules(directory / paths.DIRECTORY_NAME / "rules", directory)
        files = [path for path in files if self._reader.track_path(path)]
        for path in files:
            self._add_file(path)
        return any(path.parent != self._user_directory for path in files)

    def _add_rules(self, directory: Path, root: Path, *, allows_external: bool = False) -> None:
        accessed = [p.relative_to(root) for p in self._request.accessed_paths if root in p.parents]
        for path in self._reader.list_markdown_files(directory):
            # A project's symlink to an external rule needs the same approval as an include.
            if not (allows_external or resolve_path(path).is_relative_to(root)):
                continue
            globs = tuple(to_strings(_parse_file(self._reader.read_file(path))[0].get("paths")))
            is_scoped = set(globs) - {"**"}
            if not is_scoped or any(_compile_globs(globs).match_file(each) for each in accessed):
                self._add_file(path, allows_external=allows_external)

    def _add_file(self, path: Path, *, allows_external: bool = False) -> None:
        def resolve_include(parent: Path, name: str) -> Path | None:
            name = os.path.expanduser(name.partition("#")[0].replace("\\ ", " "))
            for spelling in (name, name.rstrip(".,;:!?)")):
                if self._reader.track_path(included := resolve_path(parent).parent / spelling):
                    # An include outside the launch directory is loaded only after an approval.
                    is_inside = resolve_path(included).is_relative_to(self._request.directory)
                    return included if allows_external or is_inside else None
            return None

        self._reader.add_with_includes(path, _MAX_INCLUDE_DEPTH, self._read_body, resolve_include)

    def _read_body(self, path: Path) -> str:
        for glob in self._excluded_globs:
            names = (path.as_posix(), resolve_path(path).as_posix())
            if any(fnmatch(name, glob.replace("**/", "*")) for name in names):
                return ""
        return _BLOCK_COMMENT.sub("", _parse_file(self._reader.read_file(path))[1])

    def _add_auto_memory_index(self) -> None:
        if self._settings.get("autoMemoryEnabled") is False or self._is_disabled("AUTO_MEMORY"):
            return
        root = self._repository.main_checkout if self._repository else self._request.directory
        directory = self._user_directory / "projects" / paths.build_slug(str(root)) / "memory"
        for configured in to_strings(self._settings.get("autoMemoryDirectory")):
            directory = Path(os.path.expanduser(configured))
        if text := self._reader.read_file(directory / "MEMORY.md"):
            content = "\n".join(text.split("\n")[:_MAX_INDEX_LINES]).encode()[:_MAX_INDEX_BYTES]
            self._reader.texts[str(directory / "MEMORY.md")] = content.decode(errors="ignore")


@lru_cache(maxsize=1024)
def _parse_file(text: str) -> tuple[dict[str, Any], str]:
    """Return the front matter and the body. With an invalid header, the scope is unknown."""
    try:
        return split_front_matter(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    except InvalidInput:
        return {}, ""


@lru_cache(maxsize=1024)
def _compile_globs(values: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    globs = [glob.strip() for value in _expand_braces(list(values)) for glob in value.split(",")]
    try:
        return GitIgnoreSpec.from_lines(globs)
    except (ValueError, re.error):
        return GitIgnoreSpec.from_lines([])


def _expand_braces(globs: list[str]) -> list[str]:
    pending, expanded = globs[::-1], list[str]()
    while pending and len(expanded) < _MAX_GLOBS:
        if match := _BRACES.search(glob := pending.pop()):
            prefix, suffix = glob[: match.start()], glob[match.end() :]
            pending += [prefix + option + suffix for option in match[1].split(",")]
        else:
            expanded.append(glob)
    return expanded
