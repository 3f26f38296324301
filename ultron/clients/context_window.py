"""Reads from a live transcript which injected text the model still has.

Hooks run this, so it reads from an offset, and decodes only the lines that it needs.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ultron.clients.hook_event import HookEvent

_PACK_MARKER = b"ultron-memory"
_CLAUDE_PARENT = re.compile(rb'"parentUuid": ?(?:null|"([^"]*)")')
_CLAUDE_UUID = re.compile(rb'"uuid": ?"([^"]*)"')
_CLAUDE_USER = re.compile(rb'"type": ?"user"')
_CLAUDE_GENERATED = re.compile(rb'"tool_use_id"|"isMeta": ?true')
_CLAUDE_DELEGATION = re.compile(rb'"name": ?"(?:Agent|Task)"')
_CODEX_TYPES = re.compile(rb'"(?:type|role)": ?"(\w+)"')
_GEMINI_LOSS = re.compile(rb'"\$rewindTo"|"removeIds"|<state_snapshot>')
_HEAD_BYTES = 400
_DELEGATION_TAIL_BYTES = 1 << 20


class Window(NamedTuple):
    texts: list[str]
    """Text with injected memories that is in the context."""
    is_complete: bool
    """Whether the context lost content. If so, it holds no injected text other than `texts`."""
    offset: int
    """The byte offset at which the next read starts."""


@dataclass(slots=True)
class _Turn:
    parent: _Turn | None = None
    texts: list[str] = field(default_factory=list)
    has_prompt: bool = False

    def list_texts(self) -> list[str]:
        texts, turn = list(self.texts), self
        while turn.parent:
            turn = turn.parent
            texts += turn.texts
        return texts


def find_transcript(event: HookEvent) -> Path | None:
    """Return the transcript of the context of `event`, which need not exist yet."""
    path = event.transcript
    if not (path and event.agent) or event.agent in path.name:
        return path
    if event.client == "claude":
        return path.parent / path.stem / "subagents" / f"agent-{event.agent}.jsonl"
    return None


def read_window(client: str, path: Path, offset: int) -> Window:
    """Read `path` from `offset`, or from its start if the context has lost content since."""
    read = _READERS[client]
    if offset > path.stat().st_size:
        return read(path, 0)._replace(is_complete=True)
    window = read(path, offset)
    if window.is_complete and offset:
        return read(path, 0)._replace(is_complete=True)
    return window


def read_task(event: HookEvent) -> str:
    """Return the first message of a Claude Code sub-agent's transcript, or '' if it is absent."""
    if (path := find_transcript(event)) and path.is_file():
        for _, line in islice(_iter_lines(path, 0), 20):
            if _is_claude_prompt(line):
                return "\n".join(_iter_strings(_get_content(_decode(line))))
    return ""


def find_delegated_task(event: HookEvent) -> str:
    """Return the task of a starting Claude Code sub-agent, or '' if it is ambiguous.

    The event identifies no delegation call, so this needs exactly one call of its agent type, in
    the parent's latest delegating message, that no earlier sub-agent has taken.
    """
    path = event.transcript
    if not (path and path.is_file()):
        return ""
    message_id, tasks = None, dict[str, str]()
    for _, line in _iter_lines(path, max(0, path.stat().st_size - _DELEGATION_TAIL_BYTES)):
        if not _CLAUDE_DELEGATION.search(line):
            continue
        match _decode(line):
            case {"type": "assistant", "message": {"id": current_id, "content": list(blocks)}}:
                if current_id != message_id:
                    message_id, tasks = current_id, {}
                for block in blocks:
                    match block:
                        case {"name": "Agent" | "Task", "input": {"prompt": str(task)} as fields}:
                            if fields.get("subagent_type", "general-purpose") == event.agent_type:
                                tasks[block["id"]] = task
    for metadata in (path.parent / path.stem / "subagents").glob("agent-*.meta.json"):
        call_id = _decode(metadata.read_bytes()).get("toolUseId", "")
        task = tasks.pop(call_id, "")
        if metadata.name == f"agent-{event.agent}.meta.json":
            return task
    return next(iter(tasks.values())) if len(tasks) == 1 else ""


def _read_claude_window(path: Path, offset: int) -> Window:
    """Follow the parent chain by turn, since parallel calls branch it within a turn."""
    turns: dict[bytes, _Turn] = {}
    current, has_loss = _Turn(), False
    for position, line in _iter_lines(path, offset):
        parent = _CLAUDE_PARENT.search(line, 0, _HEAD_BYTES)
        if not parent or not (uuids := _CLAUDE_UUID.findall(line)):
            continue
        is_boundary = parent[1] is None and b'"compact_boundary"' in line
        turn = turns.get(parent[1]) if turns else current
        if turn is None or is_boundary:
            turn = _Turn()
        if is_boundary:
            turns.clear()
        if turn is not current:
            has_loss, offset = True, position + len(line) * is_boundary
        if _is_claude_prompt(line):
            turn, offset = _Turn(turn), position
        current = turn
        turns.update(dict.fromkeys(uuids, turn))
        if _PACK_MARKER in line:
            match entry := _decode(line):
                case {"attachment": {"type": "hook_additional_context", "content": content}}:
                    turn.texts += _iter_strings(content)
                case {"type": "user"}:
                    turn.texts += _iter_strings(_get_content(entry))
    return Window(current.list_texts(), has_loss, offset)


def _read_codex_window(path: Path, offset: int) -> Window:
    current, has_loss = _Turn(), False
    for position, line, is_inherited in _iter_codex_lines(path, offset):
        if not is_inherited:
            offset = position + len(line)
        types = _CODEX_TYPES.findall(line, 0, _HEAD_BYTES)[:3]
        if types[:1] == [b"compacted"]:
            current, has_loss = _Turn(), True
        elif types[:2] == [b"event_msg", b"task_started"]:
            current = _Turn(current)
        elif types[:2] == [b"event_msg", b"thread_rolled_back"]:
            has_loss, turn_count = True, _decode(line).get("payload", {}).get("num_turns", 1)
            while turn_count > 0 and current.parent:
                turn_count, current = turn_count - current.has_prompt, current.parent
            current = _Turn(None if turn_count else current)
        elif types[:1] == [b"response_item"]:
            current.has_prompt |= b"user" in types
            if _PACK_MARKER in line:
                current.texts += _iter_strings(_decode(line))
    return Window(current.list_texts(), has_loss, offset)


def _iter_codex_lines(path: Path, offset: int) -> Iterator[tuple[int, bytes, bool]]:
    """Yield (position, line, is_inherited). A fork's header refers to a prefix of another file."""
    for position, line in _iter_lines(path, offset):
        if position == 0:
            match _decode(line).get("payload"):
                case {"history_base": {"thread_id": str(thread), "end_byte_offset": int(end)}}:
                    bases = list(path.parents[3].glob(f"*/*/*/rollout-*{thread}.jsonl"))
                    if len(bases) == 1 and bases[0] != path:
                        for start, inherited, is_nested in _iter_codex_lines(bases[0], 0):
                            if not is_nested and start >= end:
                                break
                            yield start, inherited, True
        yield position, line, False


def _read_gemini_window(path: Path, offset: int) -> Window:
    """Treat a rewind or a compression as the loss of everything: injected text is not marked."""
    has_loss = False
    for position, line in _iter_lines(path, offset):
        has_loss = has_loss or _GEMINI_LOSS.search(line) is not None
        offset = position + len(line)
    return Window([], has_loss, offset)


def _iter_lines(path: Path, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield (position, line), except for a last line that the client is still writing."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if line.endswith(b"\n"):
                yield offset, line
            offset += len(line)


def _is_claude_prompt(line: bytes) -> bool:
    return bool(_CLAUDE_USER.search(line, 0, _HEAD_BYTES)) and not _CLAUDE_GENERATED.search(line)


def _decode(line: bytes) -> dict[str, Any]:
    try:
        entry = json.loads(line)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}


def _get_content(entry: dict[str, Any]) -> Any:
    return entry.get("message", {}).get("content")


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for child in value:
            yield from _iter_strings(child)
    elif isinstance(value, dict):
        for key in ("payload", "content", "output", "text"):
            yield from _iter_strings(value.get(key))


_READERS: dict[str, Callable[[Path, int], Window]] = {
    "claude": _read_claude_window,
    "codex": _read_codex_window,
    "gemini": _read_gemini_window,
}
