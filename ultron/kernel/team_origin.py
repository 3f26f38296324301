"""Relates a memory that was read from a team file to the memory that the file was written from."""

from pathlib import PurePath

from ultron.kernel.memory import Memory
from ultron.kernel.reader import MemoryReader

TEAM_DIRECTORY = ".ultron-team"
"""Differs from `.ultron`, which is ULTRON_HOME in a repository at the home directory."""


def get_team_key(path: PurePath | str | None) -> str | None:
    """Return the key of the team file `path`, or None if it is another file."""
    path = PurePath(path or "")
    is_markdown = path.suffix == ".md" and path.name[0] != "." and path.name != "README.md"
    return path.stem if is_markdown and path.parent.name == TEAM_DIRECTORY else None


def find_original(reader: MemoryReader, origin: str | None, project: str | None) -> Memory | None:
    """Return the active memory of `project` that this home shared as the file `origin`."""
    key = get_team_key(origin)
    memory = reader.find(key) if key else None
    is_active = memory is not None and memory.status == "active" and memory.project == project
    return memory if is_active else None


def list_replaced(reader: MemoryReader, origin: str | None, project: str | None) -> list[Memory]:
    """List the active memories that an approved revision of the team file `origin` replaces."""
    if (key := get_team_key(origin)) is None:
        return []
    condition = "status = 'active' AND project IS ? AND (id = ? OR origin = ?)"
    return reader.where(condition, [project, key, origin])
