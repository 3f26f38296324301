"""What a tool call does, whichever client made it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ultron.clients.interface import ToolKind
from ultron.clients.registry import CLIENTS

if TYPE_CHECKING:
    from ultron.clients.records import ToolCall

_KINDS = {name: kind for client in CLIENTS.values() for name, kind in client.tool_kinds.items()}
_PATH_ARGUMENTS = ("file_path", "notebook_path", "absolute_path", "path")
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$")
_PATCH_COMMAND = re.compile(r"(?:cd \S+ *&& *)?apply_patch\b")


class Action(NamedTuple):
    kind: ToolKind
    text: str = ""
    """The command line, the sub-agent's instructions or the plan."""
    paths: tuple[str, ...] = ()


def describe_call(call: ToolCall) -> Action:
    kind, arguments = _KINDS.get(call.name, "other"), call.arguments
    if kind == "command":
        command = arguments.get("command") or arguments.get("cmd") or ""
        if isinstance(command, list):  # Codex wraps a command line as ["bash", "-lc", LINE]
            words = list(map(str, command))
            is_wrapped = len(words) == 3 and words[1].lower() in ("-lc", "-c", "-command")
            command = words[2] if is_wrapped else shlex.join(words)
        if not _PATCH_COMMAND.match(str(command)):
            return Action(kind, str(command))
        kind, arguments = "edit", {"input": command}
    if kind in ("edit", "read"):
        paths = [value for name in _PATH_ARGUMENTS if isinstance(value := arguments.get(name), str)]
        patches = (value for value in arguments.values() if isinstance(value, str))
        paths = paths[:1] or [path for patch in patches for path in _PATCHED_FILE.findall(patch)]
        return Action(kind, paths=tuple(path.strip() for path in paths))
    if kind in ("delegation", "plan"):
        text = arguments.get("prompt") or arguments.get("message") or arguments.get("plan")
        return Action(kind, str(text or ""))
    return Action(kind)


class Change(NamedTuple):
    path: str
    old: str
    new: str


def iter_changes(tool_input: dict[str, Any]) -> Iterator[Change]:
    """Parse Claude Code's and Gemini CLI's write and edit tools, and Codex's apply_patch."""
    if isinstance(path := tool_input.get("file_path"), str):
        edits = tool_input.get("edits")
        for edit in edits if isinstance(edits, list) else [tool_input]:
            fields = edit if isinstance(edit, dict) else {}
            old, new = fields.get("old_string", ""), fields.get("new_string", fields.get("content"))
            if isinstance(old, str) and isinstance(new, str):
                yield Change(path, old, new)
        return
    for patch in tool_input.values():
        if isinstance(patch, str):
            _, *files = re.split(r"(?m)^\*\*\* (?:Add|Update) File: (.+)$", patch)
            for name, body in zip(files[::2], files[1::2], strict=True):
                old, new = ("\n".join(re.findall(f"(?m)^[{sign}](.*)", body)) for sign in "-+")
                yield Change(name.strip(), old, new)
