"""Where the assistants keep instruction files and rules, and a search of a directory for them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ultron.base.errors import UltronError
from ultron.base.files import read_text
from ultron.exchange.documents.model import DocumentFormat

SUFFIXES = (".md", ".markdown", ".mdc")
INSTRUCTION_FILENAMES = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".cursorrules",
    ".windsurfrules",
    ".clinerules",
)
_LOCATION = re.compile(
    rf"""(?P<directory>(?:[^/]+/)*?)
    (?: (?P<rules>\.(?:claude|cursor|windsurf)/rules/.+\.mdc?
          | \.github/instructions/.+\.instructions\.md
          | \.clinerules/(?!workflows/|hooks/|skills/).+\.(?:md|txt))
      | \.claude/CLAUDE\.md | \.gemini/GEMINI\.md | \.github/copilot-instructions\.md
      | {"|".join(map(re.escape, INSTRUCTION_FILENAMES))})""",
    re.VERBOSE,
)
# These are searched even if git ignores them, because personal rules usually are ignored.
_RULE_DIRECTORIES = {
    ".claude": "rules",
    ".cursor": "rules",
    ".windsurf": "rules",
    ".github": "instructions",
    ".gemini": None,
    ".clinerules": "",
}
_DEPENDENCY_DIRECTORIES = frozenset(("node_modules", "vendor", "venv", "site-packages"))
_NAME_ENDINGS = (*SUFFIXES, *(suffix.upper() for suffix in SUFFIXES), "rules")

_IgnoreFiles = tuple[tuple[str, GitIgnoreSpec], ...]
"""The directory and patterns of each ignore file in effect, the innermost first."""


class Location(NamedTuple):
    format: DocumentFormat
    directory: str
    """The directory that the file applies to: empty for the root, or ending with `/`."""


def classify_path(relative_path: str) -> Location | None:
    """Return None unless an assistant loads `relative_path`, a POSIX path in a repository."""
    match = _LOCATION.fullmatch(relative_path)
    if match is None:
        return None
    return Location("rules" if match["rules"] else "instructions", match["directory"])


def iter_text_files(root: Path) -> Iterator[str]:
    """Yield the relative POSIX path of each Markdown or rule file below `root`.

    Hidden, git-ignored and dependency directories are skipped, as are a repository's submodules.
    """
    is_repository = (root / ".git").exists()
    pending = [("", _add_ignore_file((), "", root / ".git/info/exclude"))]
    while pending:
        directory, ignore_files = pending.pop()
        entries = _list_entries(f"{root}/{directory}")
        if directory and is_repository and ".git" in entries:
            continue
        if ".gitignore" in entries:
            ignore_files = _add_ignore_file(ignore_files, directory, Path(entries[".gitignore"]))
        for name, entry in entries.items():
            if name in _RULE_DIRECTORIES and os.path.isdir(entry):
                yield from _iter_client_files(root, directory + name, _RULE_DIRECTORIES[name])
            elif entry.is_dir(follow_symlinks=False):
                is_skipped = name[0] == "." or name in _DEPENDENCY_DIRECTORIES
                if not is_skipped and not _is_ignored(f"{directory}{name}/", ignore_files):
                    pending.append((f"{directory}{name}/", ignore_files))
            elif name.endswith(_NAME_ENDINGS) and (
                name in INSTRUCTION_FILENAMES or name.lower().endswith(SUFFIXES)
            ):
                yield directory + name


def _iter_client_files(root: Path, directory: str, rules_name: str | None) -> Iterator[str]:
    if rules_name != "":
        names = _list_entries(f"{root}/{directory}")
        yield from (f"{directory}/{name}" for name in names if name.endswith(SUFFIXES))
    for parent, _, filenames in (
        () if rules_name is None else os.walk(root / directory / rules_name)
    ):
        prefix = Path(parent).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}" for name in filenames if name.endswith((*SUFFIXES, ".txt")))


def _list_entries(directory: str) -> dict[str, os.DirEntry[str]]:
    with suppress(OSError), os.scandir(directory) as entries:
        return {entry.name: entry for entry in entries}
    return {}


def _add_ignore_file(ignore_files: _IgnoreFiles, directory: str, path: Path) -> _IgnoreFiles:
    if not os.path.isfile(path):
        return ignore_files
    try:
        spec = GitIgnoreSpec.from_lines(read_text(path).splitlines())
    except (UltronError, ValueError, re.error):  # unreadable, or it has an invalid pattern
        return ignore_files
    return ((directory, spec), *ignore_files)


def _is_ignored(path: str, ignore_files: _IgnoreFiles) -> bool:
    for directory, spec in ignore_files:
        if (is_ignored := spec.check_file(path[len(directory) :]).include) is not None:
            return is_ignored
    return False
