"""Infers the project of a Markdown document from its location."""

from pathlib import Path

from ultron.clients.claude.paths import build_slug
from ultron.clients.registry import CLIENTS
from ultron.clients.transcripts import Transcript
from ultron.kernel.context import Context
from ultron.kernel.projects.repository import find_repository

_INSTRUCTIONS = {name for client in CLIENTS.values() for name in client.instruction_filenames}


def infer_project(context: Context, file: Path) -> str | None:
    """Return a project id, name or directory for the document `file`; None is global."""
    for directory in file.parents:
        if directory.name == "memory" and directory.parent.parent.name == "projects":
            return _resolve_launch_directory(context, directory.parent)
    if any(file.is_relative_to(client.get_directory(context.home)) for client in CLIENTS.values()):
        return None
    if repository := find_repository(file.parent.resolve()):
        return str(repository.checkout)
    is_instruction = file.name in _INSTRUCTIONS and file.parent != Path.home()
    return str(file.parent) if is_instruction else None


def _resolve_launch_directory(context: Context, project_directory: Path) -> str:
    """Return the project id or directory for Claude Code's slug, which is a lossy encoding."""
    slug = project_directory.name
    for project in context.projects.list_all():
        if project.folder and build_slug(project.folder) == slug:
            return project.id
    for path in sorted(project_directory.glob("*.jsonl")):
        transcript = Transcript(path)
        next(transcript.read(), None)
        if transcript.conversation.directory:
            return transcript.conversation.directory
    return _find_directory_by_slug(slug, Path(project_directory.anchor)) or slug


def _find_directory_by_slug(slug: str, root: Path) -> str | None:
    if build_slug(str(root)) == slug:
        return str(root)
    try:
        children = sorted(root.iterdir())
    except OSError:
        return None
    ancestors = (path for path in children if f"{slug}-".startswith(f"{build_slug(str(path))}-"))
    return next(filter(None, (_find_directory_by_slug(slug, child) for child in ancestors)), None)
