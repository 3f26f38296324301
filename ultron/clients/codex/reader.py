"""Codex's transcripts: lines of `{timestamp, type, payload}`, with running token totals."""

import re
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ultron.clients.blocks import extract_text
from ultron.clients.boundaries import Compaction
from ultron.clients.content import decode_json, extract_user_text
from ultron.clients.interruptions import Interruption, Refusal
from ultron.clients.records import (
    Cursor,
    Delegation,
    Kinds,
    Prompt,
    Reader,
    Record,
    Reply,
    ToolCall,
    ToolResult,
    Usage,
)

_EXIT_CODE = re.compile(r'(?:Exit code:|exited with code|"exit_code":) *(-?\d+)')
_REFUSAL = re.compile(
    r"(?:exec command|patch) rejected by user\Z"
    r"|(?s:exec_command failed .*Rejected\(.{0,20}rejected by user\W*\Z)"
)
_REQUEST_MARKER = "## My request for Codex:"
_NULL = Raw(b"null")
_SCRIPTED_SOURCES = ("exec", "mcp")
_TIER_MODIFIERS = {"priority": "fast", "fast": "fast", "flex": "flex", "ultrafast": "ultrafast"}
# A fork's copied lines have the timestamp of the copy, within this interval of its header.
_REPLAY_SECONDS = 2.0

_Counts = tuple[int, int, int, int]


class _Cursor(Cursor):
    model: str = ""
    service_tier: str = ""
    thread: str = ""
    totals: tuple[int, int, int] = (0, 0, 0)
    """The latest running totals of input, cached and output tokens."""
    cache_write_total: int = 0
    replaying: bool = False
    """Whether the current lines are a fork's copy of its parent's."""
    uncounted_response: tuple[str, _Counts] | None = None
    """The id and token counts of a response that no running total includes yet."""
    compaction_response: str = ""
    last_prompt: tuple[str, int] = ("", 0)


class _Tokens(Struct, gc=False):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    cache_write_input_tokens: int | None = None

    @property
    def counts(self) -> _Counts:
        cache_write = self.cache_write_input_tokens or 0
        return self.input_tokens, self.cached_input_tokens, self.output_tokens, cache_write


class _Info(Struct, gc=False):
    total_token_usage: _Tokens | None = None
    last_token_usage: _Tokens | None = None


class _Settings(Struct, gc=False):
    service_tier: str | msgspec.UnsetType | None = msgspec.UNSET


class _Attribution(Struct, gc=False):
    turn_trigger: Any = None


class _Item(Struct, gc=False):
    type: str = ""
    content: Raw = _NULL


class _Payload(Struct, gc=False):
    type: str = ""
    id: str | None = None
    forked_from_id: str | None = None
    thread_id: str | None = None
    thread_settings: _Settings | None = None
    turn_attribution: _Attribution | None = None
    response_id: str | None = None
    compaction_response_id: str | None = None
    usage: _Tokens | None = None
    cwd: Any = None
    cli_version: str | None = None
    source: Any = None
    reason: Any = None
    git: dict[str, Any] | None = None
    model: str | None = None
    role: str | None = None
    name: str | None = None
    call_id: str | None = None
    info: _Info | None = None
    item: _Item | None = None
    message: Raw = _NULL
    content: Raw = _NULL
    arguments: Raw = _NULL
    input: Raw = _NULL
    output: Raw = _NULL


class _Line(Struct, gc=False):
    type: str = ""
    timestamp: str | None = None
    payload: _Payload | None = None


_LINE = msgspec.json.Decoder(_Line)
_ANY = msgspec.json.Decoder()


def matches_format(line: dict[str, Any]) -> bool:
    return "payload" in line and "type" in line


def parse_line(data: bytes, cursor: _Cursor, kinds: Kinds) -> Iterator[Record]:
    line = decode_json(_LINE, data)
    if (payload := line.payload) is None:
        return
    timestamp = cursor.conversation.record_timestamp(line.timestamp)
    _track_replay(payload, timestamp, cursor)
    # A copied line does not record its original timestamp.
    original_timestamp = 0.0 if cursor.replaying else timestamp
    if line.type == "session_meta":
        _read_session_header(payload, cursor)
    elif line.type == "turn_context":
        cursor.model = payload.model or cursor.model
    elif line.type == "response_item":
        yield from _parse_response(payload, original_timestamp, cursor.conversation.agent, kinds)
    elif line.type in ("token_usage_record", "compacted"):
        yield from _count_compaction(payload, timestamp, cursor)
        if line.type == "compacted" and Compaction in kinds:
            yield Compaction(original_timestamp, cursor.conversation.agent)
    elif line.type != "event_msg":
        return
    elif payload.info and (total := payload.info.total_token_usage):
        yield from _count_response(total, payload.info.last_token_usage, timestamp, cursor)
    elif payload.thread_settings:
        if (tier := payload.thread_settings.service_tier) is not msgspec.UNSET:
            cursor.service_tier = _TIER_MODIFIERS.get(tier or "", "")
    elif payload.turn_attribution and (trigger := payload.turn_attribution.turn_trigger):
        cursor.scripted = trigger in _SCRIPTED_SOURCES
    elif payload.type == "turn_aborted" and payload.reason == "interrupted":
        if Interruption in kinds:
            yield Interruption(original_timestamp, cursor.conversation.agent)
    elif payload.type == "user_message":
        yield from _parse_prompt(payload.type, payload.message, original_timestamp, cursor)
    elif payload.type == "item_completed" and payload.item and payload.item.type == "UserMessage":
        yield from _parse_prompt(payload.type, payload.item.content, original_timestamp, cursor)


def _track_replay(payload: _Payload, timestamp: float, cursor: _Cursor) -> None:
    """End a fork's copied history at the first line that names the fork's own thread."""
    conversation = cursor.conversation
    is_current_thread = payload.thread_id == (conversation.agent or conversation.id)
    if is_current_thread or timestamp > conversation.started_at + _REPLAY_SECONDS:
        cursor.replaying = False
    if is_current_thread and conversation.agent and not any(cursor.totals):
        conversation.parent = ""  # a sub-agent that replays no usage


def _read_session_header(payload: _Payload, cursor: _Cursor) -> None:
    # A fork can repeat its parent's lines, header included, after its own header. Keying usage by
    # the latest header gives those copies the keys of the originals.
    cursor.thread = payload.id or ""
    conversation = cursor.conversation
    if conversation.id:
        cursor.replaying = cursor.thread != (conversation.agent or conversation.id)
        return
    conversation.id = cursor.thread
    conversation.parent = payload.forked_from_id or ""
    conversation.directory = extract_text(payload.cwd)
    conversation.version = payload.cli_version or ""
    conversation.branch = extract_text((payload.git or {}).get("branch"))
    cursor.scripted = payload.source in _SCRIPTED_SOURCES
    match payload.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            conversation.id, conversation.agent = parent, cursor.thread
            conversation.parent = conversation.parent or parent
        case {"subagent": _}:
            conversation.agent = cursor.thread


def _parse_prompt(event: str, content: Raw, timestamp: float, cursor: _Cursor) -> Iterator[Record]:
    text = extract_user_text(
        extract_text(decode_json(_ANY, content)).rpartition(_REQUEST_MARKER)[2]
    )
    checksum = zlib.crc32(text.encode())
    last_event, last_checksum = cursor.last_prompt
    if checksum == last_checksum and event != last_event:
        return  # one prompt, reported as both kinds of event
    cursor.last_prompt = (event, checksum)
    if text:
        agent = cursor.conversation.agent
        yield Delegation(timestamp, agent, text) if agent else Prompt(timestamp, agent, text)


def _count_response(
    total: _Tokens, last: _Tokens | None, timestamp: float, cursor: _Cursor
) -> Iterator[Usage]:
    """Yield the delta of the running totals, which includes an invalid line's response."""
    before, after = (*cursor.totals, cursor.cache_write_total), total.counts
    if after == before:
        return
    cursor.totals, cursor.cache_write_total = after[:3], after[3]
    cursor.uncounted_response = None
    delta = tuple(current - previous for current, previous in zip(after, before, strict=True))
    has_restarted = min(delta) < 0 or last == total
    if has_restarted or not any(before):
        delta = (last or total).counts  # a fork's first totals include its parent's
    yield _build_usage(
        ":".join(map(str, (cursor.thread, *cursor.totals))), delta, timestamp, cursor
    )


def _count_compaction(payload: _Payload, timestamp: float, cursor: _Cursor) -> Iterator[Usage]:
    """Yield a remote compaction, which has a usage record but never enters the running totals."""
    if payload.response_id and payload.usage:
        cursor.uncounted_response = (payload.response_id, payload.usage.counts)
    cursor.compaction_response = payload.compaction_response_id or cursor.compaction_response
    if cursor.uncounted_response and cursor.uncounted_response[0] == cursor.compaction_response:
        response_id, counts = cursor.uncounted_response
        cursor.uncounted_response = None
        yield _build_usage(f"compaction:{response_id}", counts, timestamp, cursor)


def _build_usage(key: str, counts: tuple[int, ...], timestamp: float, cursor: _Cursor) -> Usage:
    prompt, cache_read, output, cache_write = counts
    return Usage(
        timestamp,
        cursor.conversation.agent,
        key,
        cursor.conversation.id,
        cursor.model,
        max(0, prompt - cache_read - cache_write),
        output,
        cache_write,
        cache_read,
        modifiers=cursor.service_tier,
    )


def _parse_response(item: _Payload, timestamp: float, agent: str, kinds: Kinds) -> Iterator[Record]:
    if item.type == "message":
        if Reply in kinds and item.role == "assistant":
            yield Reply(timestamp, agent, extract_text(decode_json(_ANY, item.content)))
    elif item.type in ("function_call", "custom_tool_call"):
        if ToolCall in kinds:
            yield ToolCall(
                timestamp, agent, item.call_id or "", item.name or "", _parse_arguments(item)
            )
    elif item.type.endswith("_call_output") and ToolResult in kinds:
        output = extract_text(decode_json(_ANY, item.output))
        exit_code = _EXIT_CODE.search(output)
        failed = exit_code is not None and exit_code[1] != "0"
        if Refusal in kinds and _REFUSAL.match(output):
            yield Refusal(timestamp, agent, item.call_id or "")
        else:
            yield ToolResult(timestamp, agent, item.call_id or "", output, failed)


def _parse_arguments(call: _Payload) -> dict[str, Any]:
    serialized = extract_text(decode_json(_ANY, call.arguments) or decode_json(_ANY, call.input))
    try:
        return msgspec.json.decode(serialized, type=dict[str, Any])
    except ValueError:
        return {"input": serialized}


READER = Reader(matches_format, parse_line, _Cursor)
