"""Gemini CLI's transcripts: one JSON document, or lines that add, repeat and replace messages.

A `$rewindTo` line is ignored, because the rewound messages were still sent and billed.
"""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ultron.clients.blocks import extract_text
from ultron.clients.boundaries import Compaction, ResponseStart
from ultron.clients.content import (
    decode_json,
    extract_user_text,
    strip_client_context,
)
from ultron.clients.interruptions import Interruption, Refusal
from ultron.clients.records import (
    Conversation,
    Cursor,
    Delegation,
    Kinds,
    Prompt,
    Reader,
    Record,
    Reply,
    Title,
    ToolCall,
    ToolResult,
    Usage,
)

_FAILED_COMMAND = re.compile(r"^Exit Code: (?!0\b)-?\d+", re.MULTILINE)
# Compaction replaces the history with a generated exchange.
_COMPACTION_SUMMARY = re.compile(r"\s*(?:<scratchpad>(?s:.*))?<state_snapshot>")
_COMPACTION_REPLY = "Got it. Thanks for the additional context!"
_INTERRUPTION_NOTICE = "Request cancelled."
_ATTACHMENTS_MARKER = "--- Content from referenced files ---"


class _Cursor(Cursor):
    seen: set[int] = field(default_factory=set)
    """Hashes of the message parts already yielded: each change writes the message again."""


class _Tokens(Struct):
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    thoughts: int | None = None


class _Call(Struct):
    id: str = ""
    name: str = ""
    args: dict[str, Any] | None = None
    result: Any = None
    status: str | None = None


class _Entry(Struct, rename="camel"):
    """A message, the conversation's header, or the whole document."""

    id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    content: Any = None
    display_content: Any = None
    model: str | None = None
    tokens: _Tokens | None = None
    tool_calls: list[_Call] | None = None
    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    summary: str | None = None
    messages: "list[_Entry] | None" = None
    update: "_Entry | None" = field(default=None, name="$set")


_ENTRY = msgspec.json.Decoder(_Entry)


def matches_format(line: dict[str, Any]) -> bool:
    return "sessionId" in line and ("projectHash" in line or "messages" in line)


def read_path_metadata(path: Path, conversation: Conversation) -> None:
    """Set the launch directory and a sub-agent's parent id, which only `path` identifies."""
    for directory in path.parents[:3]:
        if (marker := directory / ".project_root").is_file():
            conversation.directory = marker.read_text(encoding="utf-8").strip()
    if path.parent.parent.name == "chats":
        conversation.id = path.parent.name


def parse_line(data: bytes, cursor: _Cursor, kinds: Kinds) -> Iterator[Record]:
    entry = decode_json(_ENTRY, data)
    entry = entry.update or entry
    conversation = cursor.conversation
    if entry.session_id:
        conversation.id = conversation.id or entry.session_id
        conversation.directory_hash = entry.project_hash or conversation.directory_hash
        if entry.kind == "subagent":
            conversation.agent = entry.session_id
    for message in entry.messages or [entry]:
        for part, record in _parse_message(message, cursor):
            digest = hashlib.blake2b(f"{message.id}:{part}".encode(), digest_size=6).digest()
            if type(record) in kinds and (part_hash := int.from_bytes(digest)) not in cursor.seen:
                cursor.seen.add(part_hash)
                yield record
    if entry.summary:
        yield Title(conversation.ended_at, conversation.agent, entry.summary)


def _parse_message(message: _Entry, cursor: _Cursor) -> Iterator[tuple[str, Record]]:
    conversation = cursor.conversation
    timestamp, agent = conversation.record_timestamp(message.timestamp), conversation.agent
    text = extract_text(message.display_content or message.content)
    if text == _COMPACTION_REPLY or (message.type == "user" and _COMPACTION_SUMMARY.match(text)):
        if message.type == "user":
            yield "compaction", Compaction(timestamp, agent)
        text = ""
    # Context is removed first: cutting at a marker inside it would leave its tag unclosed.
    if message.type == "user" and (
        user_text := extract_user_text(text).partition(_ATTACHMENTS_MARKER)[0].strip()
    ):
        yield (
            "text",
            Delegation(timestamp, agent, user_text)
            if agent
            else Prompt(timestamp, agent, user_text),
        )
    if message.type == "info" and text == _INTERRUPTION_NOTICE:
        yield "text", Interruption(timestamp, agent)
    if message.type != "gemini":
        return
    yield "start", ResponseStart(timestamp, agent, message.id or "")
    if text.strip():
        yield "text", Reply(timestamp, agent, text)
    for call in message.tool_calls or ():
        yield f"call {call.id}", ToolCall(timestamp, agent, call.id, call.name, call.args or {})
        if call.status == "cancelled":  # it has the result's part name, so only one is yielded
            yield f"result {call.id}", Refusal(timestamp, agent, call.id)
        if call.result:
            output = strip_client_context(_extract_output(call.result))
            failed = call.status == "error" or _FAILED_COMMAND.search(output) is not None
            yield f"result {call.id}", ToolResult(timestamp, agent, call.id, output, failed)
    if tokens := message.tokens:
        cached = tokens.cached or 0
        input_tokens, output_tokens = (
            (tokens.input or 0) - cached,
            (tokens.output or 0) + (tokens.thoughts or 0),
        )
        key, model = f"{conversation.id}:{message.id}", message.model or ""
        yield (
            "usage",
            Usage(
                timestamp,
                agent,
                key,
                conversation.id,
                model,
                input_tokens,
                output_tokens,
                0,
                cached,
            ),
        )


def _extract_output(result: Any) -> str:
    match result:
        case [{"functionResponse": {"response": dict(response)}}, *_]:
            return extract_text(response.get("output") or response.get("error"))
        case _:
            return extract_text(result)


READER = Reader(
    matches_format,
    parse_line,
    _Cursor,
    document_marker=re.compile(rb'"(sessionId|projectHash)"'),
    read_path_metadata=read_path_metadata,
)
