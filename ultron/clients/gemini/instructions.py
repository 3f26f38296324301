"""The context files that Gemini CLI loads, for its sub-agents too."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultron.clients.instructions import (
    InstructionReader,
    InstructionRequest,
    list_nested_directories,
    resolve_path,
    to_strings,
)

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.interface import Client

_MAX_INCLUDE_DEPTH = 5


def read_instructions(
    client: Client, home: Home, request: InstructionRequest, reader: InstructionReader
) -> None:
    settings: dict[str, Any] = {}
    for location in client.iter_hook_locations(home, request.directory):
        config = reader.read_config(location.path, allows_comments=client.allows_comments)
        if isinstance(section := config.get("context"), dict):
            settings |= section
    # A configured name is loaded in addition to GEMINI.md.
    names = [*to_strings(settings.get("fileName")), *client.instruction_filenames]
    markers = to_strings(settings.get("memoryBoundaryMarkers", ".git"))

    def add_directory(directory: Path, root: Path) -> None:
        def resolve_include(parent: Path, name: str) -> Path | None:
            path = parent.parent / name
            return path if resolve_path(path).is_relative_to(root) else None

        for name in names:
            path = directory / name.strip()
            reader.add_with_includes(path, _MAX_INCLUDE_DEPTH, reader.read_file, resolve_include)

    add_directory(client.get_directory(home), resolve_path(client.get_directory(home)))
    directories = reader.list_directories_from_root(request.directory, markers)
    for directory in (*directories, *list_nested_directories(request)):
        add_directory(directory, directories[0])
