"""Turns a transcript's records into redacted messages."""

import re
from collections.abc import Callable, Iterator
from zlib import crc32

from msgspec import Struct, field

from ultron.clients import records
from ultron.clients.content import strip_client_context
from ultron.clients.interface import ToolKind
from ultron.clients.interruptions import Interruption, Refusal
from ultron.clients.tools import describe_call
from ultron.history import tool_text
from ultron.history.messages import (
    INTERRUPTION,
    REFUSAL,
    SILENT_FAILURE,
    Message,
    Role,
    truncate_text,
)
from ultron.kernel.redaction.redactor import Redacted
from ultron.kernel.validation import sanitize_text

RECORD_KINDS = (
    *(records.Prompt, records.Interjection, records.Delegation, records.Reply),
    *(records.Title, records.ToolCall, records.ToolResult, Interruption, Refusal),
)
_MAX_CHARACTERS: dict[Role, int] = {"prompt": 6000, "reply": 20_000, "delegation": 1500}
# Redaction reads past the limit, so that a secret which spans it is still detected.
_REDACTION_MARGIN = 4000
_AGENT_TRAILER = re.compile(r"(?ms)^agentId: \w+ .*")
_MULTILINE_SECRET = re.compile(r"-----BEGIN|<\s*(?i:private)")
_MAX_PENDING_CALLS = 50
_MAX_TOOL_ERROR_CHARACTERS = 700
_CHARACTERS_PER_TOKEN = 4


class ExtractionState(Struct, omit_defaults=True):
    """What must survive between two reads of a growing transcript."""

    is_withheld: bool = False
    has_withheld_turn: bool = False
    pending_calls: dict[str, tuple[ToolKind, tuple[str, ...]]] = field(default_factory=dict)
    """The kind and paths of each call that has no result yet."""
    checksums: set[int] = field(default_factory=set)
    """Of the paths stored since this turn's start or its last error, which are not repeated."""
    call_lengths: dict[str, int] = field(default_factory=dict)
    """The characters of the command line of each pending command."""
    last_call: int = 0
    """The checksum of the call that an interruption would refer to; 0 after a reply."""
    is_stopped: bool = False
    """Whether a refusal or interruption is the latest event. Clients report one stop as both."""


class Turn(Struct):
    """The part of a turn that one read covers."""

    at: float = 0.0
    branch: str = ""
    checksum: int | None = None
    """Of the redacted prompt; None for the rest of a turn that an earlier read began."""
    is_withheld: bool = False
    messages: list[Message] = field(default_factory=list)


class Extractor:
    def __init__(
        self,
        state: ExtractionState,
        cursor: records.Cursor,
        redact: Callable[[str], Redacted],
        is_enabled_at: Callable[[float], bool],
    ) -> None:
        self._state, self._cursor, self._conversation = state, cursor, cursor.conversation
        self._redact, self._is_enabled_at = redact, is_enabled_at
        self.turns = [Turn(is_withheld=state.is_withheld)]
        self.title = ""

    def add_record(self, record: records.Record) -> None:
        state = self._state
        if not record.at and record.agent and self._conversation.parent:
            return  # a sub-agent's copy of its parent's history, including the withheld turns
        if isinstance(record, records.Prompt):
            self._start_turn(record)
        elif isinstance(record, records.Title):
            # A title before the first message is another conversation's, and any may be private.
            if record.at and not state.has_withheld_turn and self._is_enabled_at(record.at):
                self.title = self._redact(sanitize_text(record.text[:500])).text
        elif not self._is_enabled_at(record.at):
            state.has_withheld_turn = True
        elif not state.is_withheld:
            for role, text, limit in self._describe_record(record):
                self._add_message(record, role, text, limit)
            if isinstance(record, records.ToolResult):
                state.call_lengths.pop(record.call_id, None)
            elif isinstance(record, records.ToolCall):
                state.last_call, state.is_stopped = _hash_call_id(record.id), False
            elif isinstance(record, records.Reply):
                state.last_call, state.is_stopped = 0, False

    def _start_turn(self, prompt: records.Prompt) -> None:
        state = self._state
        state.is_withheld = not self._is_enabled_at(prompt.at)
        state.checksums.clear()
        state.last_call, state.is_stopped = 0, False
        self.turns.append(turn := Turn(prompt.at, self._conversation.branch, 0, state.is_withheld))
        if not state.is_withheld:
            self._add_message(prompt, "prompt", prompt.text, _MAX_CHARACTERS["prompt"])
        state.has_withheld_turn |= state.is_withheld
        if turn.messages:
            turn.checksum = crc32(turn.messages[0].text.encode())

    def _describe_record(self, record: records.Record) -> Iterator[tuple[Role, str, int]]:
        """Yield the role, unredacted text and length limit of each message in `record`."""
        if isinstance(record, records.Reply):
            yield "reply", record.text, _MAX_CHARACTERS["reply"]
        elif isinstance(record, records.ToolCall):
            yield from self._describe_call(record)
        elif isinstance(record, records.ToolResult):
            yield from self._describe_result(record)
        elif isinstance(record, Interruption) and not self._state.is_stopped:
            self._state.is_stopped = True
            yield "error", INTERRUPTION, 0
        elif isinstance(record, Refusal):
            yield from self._describe_refusal(record)
        elif isinstance(record, records.Interjection):
            yield "prompt", record.text, _MAX_CHARACTERS["prompt"]
        elif isinstance(record, records.Delegation):
            yield "delegation", record.text, _MAX_CHARACTERS["delegation"]

    def _describe_call(self, call: records.ToolCall) -> Iterator[tuple[Role, str, int]]:
        kind, text, paths = describe_call(call)
        if kind == "command":
            command = tool_text.shorten_command(text)
            yield "command", command, tool_text.get_command_limit(command)
            self._state.call_lengths[call.id] = len(text)
            kind = "read" if tool_text.prints_files(text) else kind
        elif kind == "plan":
            yield "reply", text, _MAX_CHARACTERS["reply"]
        elif kind == "delegation":
            yield "delegation", text, _MAX_CHARACTERS["delegation"]
        pending = self._state.pending_calls
        pending[call.id] = (kind, tuple(map(self._to_relative_path, paths)))
        if len(pending) > _MAX_PENDING_CALLS:
            del pending[oldest := next(iter(pending))]
            self._state.call_lengths.pop(oldest, None)

    def _describe_result(self, result: records.ToolResult) -> Iterator[tuple[Role, str, int]]:
        kind, paths = self._state.pending_calls.pop(result.call_id, ("other", ()))
        if kind == "command":
            lines = tool_text.extract_error_lines(self._get_output(result), failed=result.failed)
            yield "error", "\n".join(lines) or (SILENT_FAILURE if result.failed else ""), 0
        elif kind == "read" and result.call_id in self._state.call_lengths:  # it prints files
            lines = tool_text.extract_program_errors(self._get_output(result), failed=result.failed)
            yield "error", "\n".join(lines), 0
        elif result.failed:
            error = tool_text.extract_tool_error(self._get_output(result))
            yield "error", error, _MAX_TOOL_ERROR_CHARACTERS
        elif kind in ("edit", "read"):
            yield from ((kind, path, tool_text.MAX_COMMAND_CHARACTERS) for path in paths)
        elif kind == "delegation":  # the sub-agent's report
            report = _AGENT_TRAILER.sub("", strip_client_context(result.text))
            yield "reply", report, _MAX_CHARACTERS["reply"]
        elif kind == "question":
            yield "prompt", strip_client_context(result.text), _MAX_CHARACTERS["prompt"]

    def _describe_refusal(self, refusal: Refusal) -> Iterator[tuple[Role, str, int]]:
        kind, paths = self._state.pending_calls.pop(refusal.call_id, ("other", ()))
        self._state.call_lengths.pop(refusal.call_id, None)
        self._state.is_stopped = True
        self._state.checksums.clear()
        # The file did not change, so its path is not stored as an edit.
        yield from (("read", path, tool_text.MAX_COMMAND_CHARACTERS) for path in paths)
        yield "error", REFUSAL, 0
        if kind != "other":  # an MCP server controls its error text, and could forge the feedback
            yield "prompt", refusal.feedback, _MAX_CHARACTERS["prompt"]

    def _get_output(self, result: records.ToolResult) -> str:
        """Redact multi-line secrets now: a line selected from inside one would not be detected."""
        output = tool_text.unwrap_output(result.text)
        return self._redact(output).text if _MULTILINE_SECRET.search(output) else output

    def _add_message(self, record: records.Record, role: Role, text: str, limit: int) -> None:
        """Redact and store `text`. With a `limit` of 0, each of its lines is truncated instead."""
        state = self._state
        if not text:
            return
        if role == "error":  # the edits that follow it are the evidence of a remedy
            state.checksums.clear()
        elif role in ("edit", "read"):
            checksum = crc32(f"{role} {text}".encode(errors="replace"))
            if checksum in state.checksums:
                return
            state.checksums.add(checksum)
        # A prompt is redacted whole, since a <private> tag anywhere in it withholds the turn.
        source = text if role == "prompt" or not limit else text[: limit + _REDACTION_MARGIN]
        redacted = self._redact(sanitize_text(source))
        if role == "prompt" and any(finding.kind == "private" for finding in redacted.findings):
            # The whole turn is withheld, because the replies may repeat the private passage.
            self.turns[-1].is_withheld = state.is_withheld = state.has_withheld_turn = True
            return
        text = redacted.text
        text = truncate_text(text, limit) if limit else tool_text.truncate_lines(text)
        if text := text.strip():
            self.turns[-1].messages.append(self._build_message(record, role, text))

    def _build_message(self, record: records.Record, role: Role, text: str) -> Message:
        message = Message(record.at, role, record.agent, text)
        if role == "command" and isinstance(record, records.ToolCall):
            return message._replace(call=_hash_call_id(record.id))
        if isinstance(record, Interruption):
            return message._replace(call=self._state.last_call)
        if role != "prompt" and isinstance(record, Refusal):
            return message._replace(call=_hash_call_id(record.call_id))
        if role == "error" and isinstance(record, records.ToolResult):
            length = self._state.call_lengths.get(record.call_id, 0) + len(record.text)
            return message._replace(
                call=_hash_call_id(record.call_id),
                tokens=length // _CHARACTERS_PER_TOKEN,
                is_failed=record.failed,
            )
        return message._replace(is_scripted=self._cursor.scripted) if role == "prompt" else message

    def _to_relative_path(self, path: str) -> str:
        path = path.replace("\\", "/")
        root = self._conversation.directory.replace("\\", "/").rstrip("/")
        return path[len(root) + 1 :] if root and path.startswith(f"{root}/") else path


def _hash_call_id(call_id: str) -> int:
    """Two bytes in SQLite, which is enough to tell apart the calls that run at one time."""
    return crc32(call_id.encode(errors="replace")) % 0x7FFF + 1
