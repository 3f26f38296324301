"""Claude Code's transcripts: JSON Lines, with one line for each block of a response."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ultron.clients.blocks import extract_text
from ultron.clients.boundaries import Compaction, ResponseStart
from ultron.clients.content import decode_json, extract_user_text
from ultron.clients.interruptions import Interruption, Refusal
from ultron.clients.records import (
    Cursor,
    Delegation,
    Interjection,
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

_INTERRUPTION_PREFIX = "[Request interrupted"
_GENERATED_PREFIXES = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification",
    "<teammate-message",
    _INTERRUPTION_PREFIX,
)
_REFUSAL_PREFIXES = (
    "The user doesn't want to proceed with this tool use.",
    "The user doesn't want to take this action right now.",
)
_FEEDBACK = re.compile(
    r"(?s).{0,300}?(?:the user said|reason for the rejection):(.+?)"
    r"(?:\n\nNote: The user's next message|\Z)"
)
# Since 2.0.76 or earlier, a failed command's result starts with its exit code, not its output.
_UNPREFIXED_ERROR_VERSION = re.compile(r"[01]\.|2\.0\.(?:[0-6]?\d|7[0-5])\b")
_TYPED_SOURCES = ("typed", "queued", "suggestion_accepted")
_SCRIPTED_ENTRYPOINTS = ("sdk-", "mcp", "claude-code-github-action")
# These applications send the user's prompts through the SDK.
_INTERACTIVE_ENTRYPOINTS = ("claude-vscode", "claude-desktop", "local-agent", "remote")


class _CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation: _CacheCreation | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[_Usage] | None" = None
    type: str | None = None
    """Set on an iteration, as `model` may be."""
    model: str | None = None

    @property
    def cache_write_1h(self) -> int:
        return (self.cache_creation.ephemeral_1h_input_tokens or 0) if self.cache_creation else 0


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None
    content: Raw = Raw(b"null")


class _Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None
    origin: Any = None


class _Line(Struct, gc=False, rename="camel"):
    """Undeclared fields, which are most of a file's bytes, are skipped without allocation."""

    type: str = ""
    uuid: str | None = None
    timestamp: str | None = None
    session_id: str | None = None
    request_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    version: str | None = None
    relocated_cwd: str | None = None
    entrypoint: str | None = None
    prompt_source: Any = None
    origin: Any = None
    turn_origin: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    message: _Message | str | None = None
    attachment: _Attachment | None = None
    summary: Any = None
    custom_title: Any = None
    ai_title: Any = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")
    tool_use_id: str = ""
    content: Raw = Raw(b"null")
    is_error: bool | None = None


_LINE = msgspec.json.Decoder(_Line)
_CONTENT: "msgspec.json.Decoder[str | list[_Block] | None]" = msgspec.json.Decoder(
    str | list[_Block] | None
)
_ANY = msgspec.json.Decoder()
_USER_LINE_KINDS = frozenset({Prompt, Delegation, ToolResult, Interruption})


def matches_format(line: dict[str, Any]) -> bool:
    return "type" in line and any(
        key in line for key in ("sessionId", "uuid", "leafUuid", "message", "messageId")
    )


def parse_line(data: bytes, cursor: Cursor, kinds: Kinds) -> Iterator[Record]:
    line = decode_json(_LINE, data)
    conversation = cursor.conversation
    agent = (line.agent_id or "sidechain") if line.is_sidechain else ""
    # Metadata lines contain copies of prompts and injected context, so filter by `type`.
    if line.type in ("user", "assistant") and isinstance(line.message, _Message):
        if not conversation.directory:
            conversation.directory = line.cwd or ""
            conversation.agent = agent
        if not agent:
            conversation.agent = ""
        conversation.id = line.session_id or conversation.id
        conversation.branch = line.git_branch or conversation.branch
        conversation.version = line.version or conversation.version
        timestamp = conversation.record_timestamp(line.timestamp)
        if line.type == "assistant":
            if ResponseStart in kinds and line.message.id:
                yield ResponseStart(timestamp, agent, line.message.id, line.cwd or "")
            yield from _parse_response(line, line.message, timestamp, agent, kinds)
        elif line.is_compact_summary and Compaction in kinds:
            yield Compaction(timestamp, agent)
        elif not (line.is_meta or line.is_compact_summary or kinds.isdisjoint(_USER_LINE_KINDS)):
            for record in _parse_user_message(
                _decode_blocks(line.message), timestamp, agent, kinds
            ):
                if isinstance(record, Prompt):
                    cursor.scripted = _is_scripted(line, line.origin)
                elif isinstance(record, ToolResult) and record.failed and Refusal in kinds:
                    record = _parse_refusal(record, conversation.version) or record
                yield record
    elif line.attachment and line.attachment.type == "queued_command":
        is_user_prompt = (
            not agent and not line.is_meta and line.attachment.command_mode in (None, "prompt")
        )
        if is_user_prompt and (text := _extract_typed_text(extract_text(line.attachment.prompt))):
            if line.attachment.origin:  # otherwise it has the sender of the running turn
                cursor.scripted = _is_scripted(line, line.attachment.origin)
            yield Interjection(conversation.record_timestamp(line.timestamp), agent, text)
    elif line.type == "relocated":
        conversation.relocated_directory = line.relocated_cwd or conversation.relocated_directory
    elif line.type in ("summary", "custom-title", "ai-title"):
        title = extract_text(line.summary or line.custom_title or line.ai_title)
        yield Title(conversation.ended_at, agent, title)


def _parse_response(
    line: _Line, message: _Message, timestamp: float, agent: str, kinds: Kinds
) -> Iterator[Record]:
    if Reply in kinds or ToolCall in kinds:
        for block in _decode_blocks(message):
            if block.type == "text" and block.text.strip():
                yield Reply(timestamp, agent, block.text)
            elif block.type == "tool_use" and ToolCall in kinds:
                arguments = decode_json(_ANY, block.input)
                named_arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
                yield ToolCall(timestamp, agent, block.id, block.name, named_arguments)
    if Usage in kinds and message.usage:
        message_id = message.id or line.uuid or line.timestamp
        for suffix, usage, cache_write_1h in _split_usage(message.usage, message.model):
            is_us_region = (usage.inference_geo or message.usage.inference_geo) == "us"
            yield Usage(
                timestamp,
                agent,
                f"{message_id}{suffix}:{line.request_id or ''}",
                line.session_id or "",
                usage.model or message.model or "",
                usage.input_tokens or 0,
                usage.output_tokens or 0,
                usage.cache_creation_input_tokens or 0,
                usage.cache_read_input_tokens or 0,
                cache_write_1h,
                " ".join(["fast"] * (usage.speed == "fast") + ["us"] * is_us_region),
            )


def _split_usage(usage: _Usage, model: str | None) -> Iterator[tuple[str, _Usage, int]]:
    """Yield the key suffix, counts and one-hour cache writes of each separately billed part.

    The top-level counts sum only the iterations of the model that answered. They leave out an
    advisor, a compaction and a model that declined, which is billed if it produced output.
    """
    iterations = usage.iterations or ()
    has_fallback = any(iteration.type == "fallback_message" for iteration in iterations)
    included_1h = 0
    for index, iteration in enumerate(iterations):
        is_other_model = iteration.model not in (None, model)
        is_declined = has_fallback and iteration.type == "message" and is_other_model
        if iteration.type in ("message", "fallback_message", None) and not is_declined:
            included_1h += iteration.cache_write_1h
        elif iteration.output_tokens or not is_declined:
            if iteration.type == "compaction":
                iteration.speed = iteration.speed or usage.speed
            yield f"#{index}", iteration, iteration.cache_write_1h
    # The top-level split by lifetime can cover the first iteration alone.
    yield "", usage, max(usage.cache_write_1h, included_1h)


def _is_scripted(line: _Line, origin: Any) -> bool:
    """Whether a program sent the prompt. Older versions record only the `entrypoint`."""
    if isinstance(origin, dict) and origin.get("kind"):
        return bool(origin["kind"] != "human")
    if line.turn_origin == "human" or line.prompt_source in _TYPED_SOURCES:
        return False
    entrypoint = line.entrypoint or ""
    if line.prompt_source == "sdk":
        return not entrypoint.startswith(_INTERACTIVE_ENTRYPOINTS)
    return line.prompt_source == "system" or entrypoint.startswith(_SCRIPTED_ENTRYPOINTS)


def _parse_user_message(
    blocks: list[_Block], timestamp: float, agent: str, kinds: Kinds
) -> Iterator[Record]:
    if results := [block for block in blocks if block.type == "tool_result"]:
        for result in results if ToolResult in kinds else ():
            output = extract_text(decode_json(_ANY, result.content))
            yield ToolResult(timestamp, agent, result.tool_use_id, output, bool(result.is_error))
        return
    content = "\n".join(block.text for block in blocks if block.type == "text")
    if text := _extract_typed_text(content):
        yield Delegation(timestamp, agent, text) if agent else Prompt(timestamp, agent, text)
    elif Interruption in kinds and content.startswith(_INTERRUPTION_PREFIX):
        yield Interruption(timestamp, agent)


def _parse_refusal(result: ToolResult, version: str) -> Refusal | None:
    if not result.text.startswith(_REFUSAL_PREFIXES):
        return None
    match = None if _UNPREFIXED_ERROR_VERSION.match(version) else _FEEDBACK.match(result.text)
    feedback = extract_user_text(match[1]) if match else ""
    return Refusal(result.at, result.agent, result.call_id, feedback)


def _decode_blocks(message: _Message) -> list[_Block]:
    content = decode_json(_CONTENT, message.content)
    return [_Block("text", content)] if isinstance(content, str) else content or []


def _extract_typed_text(text: str) -> str:
    text = extract_user_text(text)
    # A slash command is not a prompt, but a private passage in it must withhold its turn.
    if text.startswith("<command-") and "<private" in text.lower():
        return text.partition("<command-args>")[2].partition("</command-args>")[0]
    return "" if text.startswith(_GENERATED_PREFIXES) else text


READER = Reader(matches_format, parse_line)
