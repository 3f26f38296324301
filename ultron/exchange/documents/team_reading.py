"""Reads a team file as a document, without returning this home's own writes as new."""

from dataclasses import replace
from pathlib import Path

from ultron.exchange.documents.model import Document, Statement
from ultron.exchange.documents.team_format import (
    build_entry,
    compute_digest,
    read_team_file,
    render_team_file,
)
from ultron.exchange.documents.team_sharing import list_copies
from ultron.kernel.context import Context
from ultron.kernel.memory import Memory
from ultron.kernel.team_origin import get_team_key


def read_team_document(context: Context, path: Path) -> Document:
    """For a teammate's edit of this home's memory, the draft's `similar_to` is that memory."""
    draft, line = read_team_file(context, path)
    content = render_team_file(draft)
    copies = list_copies(
        context, "key = ? AND target = 'team' AND digest = ?", [path.stem, compute_digest(content)]
    )
    if original := context.memories.find(path.stem):
        if _is_own_content(context, original, content, path):
            return Document(path, "team")
        draft = replace(draft, similar_to=original.id)
    # Sharing makes paths relative, so this home's edit of an imported memory may read differently.
    for memory in context.memories.many(copy.memory_id for copy in copies).values():
        if get_team_key(memory.origin) and memory.text:
            draft = replace(draft, text=memory.text)
    return Document(path, "team", (Statement(draft, line, key=path.stem),))


def _is_own_content(context: Context, original: Memory, content: str, path: Path) -> bool:
    if original.status == "forgotten":  # only an edit that was approved before remains
        return not context.memories.where("status = 'active' AND origin = ?", [str(path)])
    successor = context.memories.find(original.superseded_by or "")
    if successor and get_team_key(successor.origin) == original.id:
        return False  # an edit was approved, so the original content is now a revert
    return any(
        render_team_file(build_entry(context, revision, path.parent.parent).draft) == content
        for _, revision in reversed(context.memories.history(original.id))
    )
