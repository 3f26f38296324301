"""The instruction files that Codex loads. It follows no includes, and loads nothing on demand."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultron.clients.instructions import InstructionReader, InstructionRequest, to_strings
from ultron.kernel.projects.repository import find_repository

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.interface import Client

_FILENAMES = ("AGENTS.override.md", "AGENTS.md")
_DEFAULT_MAX_BYTES = 32_768


def read_instructions(
    client: Client, home: Home, request: InstructionRequest, reader: InstructionReader
) -> None:
    user_directory = client.get_directory(home)
    for path in (user_directory / name for name in _FILENAMES):
        if (text := reader.read_file(path)).strip():
            reader.texts[str(path)] = text
            break
    config = reader.read_config(user_directory / "config.toml")
    markers = to_strings(config.get("project_root_markers", ".git"))
    directories = reader.list_directories_from_root(request.directory, markers)
    trust_level = _find_trust_level(config, directories)
    if trust_level == "untrusted":
        return
    for directory in directories if trust_level == "trusted" else ():
        config |= reader.read_config(directory / client.directory_name / "config.toml")
    names = [*_FILENAMES, *to_strings(config.get("project_doc_fallback_filenames"))]
    max_bytes = config.get("project_doc_max_bytes")
    remaining_bytes = max_bytes if isinstance(max_bytes, int) else _DEFAULT_MAX_BYTES
    for directory in directories:
        # In a project, even an empty override hides AGENTS.md.
        selected = next(filter(reader.track_path, (directory / name for name in names)), None)
        if selected and remaining_bytes > 0:
            content = reader.read_file(selected).encode()
            reader.texts[str(selected)] = content[:remaining_bytes].decode(errors="ignore")
            remaining_bytes -= len(content)


def _find_trust_level(config: dict[str, Any], directories: list[Path]) -> object:
    if not isinstance(projects := config.get("projects"), dict):
        return None
    repository = find_repository(directories[-1])
    for directory in (*reversed(directories), *([repository.main_checkout] if repository else ())):
        if isinstance(project := projects.get(str(directory)), dict):
            return project.get("trust_level")
    return None
