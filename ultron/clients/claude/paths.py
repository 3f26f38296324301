"""The paths of Claude Code's files."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ultron.clients.interface import Scope, get_user_directory, read_path_override

if TYPE_CHECKING:
    from ultron.base.home import Home

DIRECTORY_NAME = ".claude"
_OVERRIDE_VARIABLE = "CLAUDE_CONFIG_DIR"
_MANAGED_DIRECTORIES = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}


def get_directory(home: Home) -> Path:
    return read_path_override(home, _OVERRIDE_VARIABLE) or get_user_directory(home) / DIRECTORY_NAME


def build_slug(directory: str) -> str:
    """Return the name under `projects/` for `directory`. The encoding is lossy."""
    return re.sub(r"[^a-zA-Z0-9]", "-", directory)


def get_state_path(home: Home) -> Path:
    parent = read_path_override(home, _OVERRIDE_VARIABLE) or get_user_directory(home)
    return parent / ".claude.json"


def get_managed_directory(home: Home) -> Path | None:
    if home.is_demo:
        return None
    return Path(_MANAGED_DIRECTORIES.get(sys.platform, "/etc/claude-code"))


def iter_settings_files(home: Home, directory: Path | None) -> Iterator[tuple[Scope, Path]]:
    """Yield the settings files in order of increasing precedence."""
    yield "user", get_directory(home) / "settings.json"
    if directory:
        yield "project", directory / DIRECTORY_NAME / "settings.json"
        yield "local", directory / DIRECTORY_NAME / "settings.local.json"
    if managed_directory := get_managed_directory(home):
        yield "managed", managed_directory / "managed-settings.json"
