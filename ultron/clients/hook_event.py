"""A hook's input and output, independent of the client."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ultron.clients.interface import ToolResponse
from ultron.clients.registry import resolve_client
from ultron.kernel.validation import MAX_NAME_CHARACTERS, sanitize_text

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
MAX_TOOL_OUTPUT_CHARACTERS = 64_000
"""Above what a client shows its model. A longer output loses its middle, as it does there."""
TRIAL_PREFIX = "test-run-"
"""Starts the conversation id of a sample event, as `ultron hooks test` sends."""


@dataclass(frozen=True, slots=True)
class HookEvent:
    client: str
    name: str
    """The event's standard name, which is the same for every client."""
    conversation: str | None = None
    directory: Path | None = None
    """The directory in which the conversation was launched."""
    transcript: Path | None = None
    prompt: str = ""
    """The user's prompt, or the sub-agent's task if `agent` is set and the client reports it."""
    tool_name: str = ""
    tool_input: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    """For `SessionStart`: startup, resume, clear or compact."""
    agent: str = ""
    """The sub-agent's id; empty in the main conversation."""
    working_directory: Path | None = None
    """The directory against which a tool call's relative paths resolve."""
    tool_output: str = ""
    """After a tool call, its output or error as the model sees it; never a file's content."""
    tool_failed: bool = False
    """Codex reports no exit code, so this is False for its failed commands."""
    agent_type: str = ""
    accepts_context: bool = True
    """Whether context in the reply reaches the model. If not, nothing may be logged as given."""

    @classmethod
    def parse(cls, request: bytes) -> "HookEvent":
        """Parse hook.py's NUL-separated client name, launch directory and JSON payload."""
        client_name, launch_directory, payload = request.split(b"\0", 2)
        client, launch_path = resolve_client(client_name.decode()), os.fsdecode(launch_directory)
        fields = json.loads(payload.decode("utf-8-sig", "replace"))
        fields["working_directory"] = fields.get("cwd")
        fields = client.normalize_payload(fields, launch_path)

        def get_text(key: str) -> str:
            return sanitize_text(value) if isinstance(value := fields.get(key), str) else ""

        # Sanitizing would alter a path from the environment that is not valid UTF-8.
        directory = launch_path if fields.get("cwd") == launch_path else get_text("cwd")
        transcript, tool_input = get_text("transcript_path"), fields.get("tool_input")
        working_directory = get_text("working_directory")
        name = client.normalize_event_name(get_text("hook_event_name"))
        response = ToolResponse()
        if name == "PreToolUse":
            response = ToolResponse(accepts_context=client.accepts_context_before_call)
        elif name in TOOL_EVENTS:
            response = client.parse_tool_response(fields)
        is_file_tool = client.tool_kinds.get(get_text("tool_name")) in ("read", "edit")
        output = "" if is_file_tool and not response.failed else truncate_output(response.text)
        return cls(
            client=client_name.decode(),
            name=name,
            conversation=get_text("session_id")[:MAX_NAME_CHARACTERS] or None,
            directory=Path(directory) if directory else None,
            transcript=Path(transcript) if transcript else None,
            prompt=get_text("prompt"),
            tool_name=get_text("tool_name"),
            tool_input=tool_input if isinstance(tool_input, dict) else {},
            source=get_text("source"),
            agent=get_text("agent_id")[:MAX_NAME_CHARACTERS],
            working_directory=Path(working_directory) if working_directory else None,
            tool_output=sanitize_text(output),
            tool_failed=response.failed,
            agent_type=get_text("agent_type")[:MAX_NAME_CHARACTERS],
            accepts_context=response.accepts_context,
        )

    def restore_directory(self, find_directory: Callable[[str | None], str | None]) -> "HookEvent":
        """Return the event with its conversation's `directory`, if the client sent the call's.

        Otherwise the model could select another project's memories and rules with `workdir`.
        """
        if self.name in TOOL_EVENTS and resolve_client(self.client).reports_call_directory:
            recorded = find_directory(self.conversation)
            return replace(self, directory=Path(recorded)) if recorded else self
        return self

    @property
    def is_compaction(self) -> bool:
        return self.name == "PreCompact" and resolve_client(self.client).reports_compaction

    @property
    def native_name(self) -> str:
        """The event's name in the client that sent it."""
        names = resolve_client(self.client).standard_event_names
        return next((native for native in names if names[native] == self.name), self.name)

    def encode_reply(self, context: str, message: str, denial: str = "") -> bytes:
        """`context` is for the model, `message` for the user, and `denial` stops a tool call.

        No reply approves a call, so the client's own permission check always applies.
        """
        client = resolve_client(self.client)
        if self.name == "SubagentStart":
            reply = client.build_subagent_reply(self.tool_input, context, message)
        else:
            context = context if self.accepts_context else ""
            reply = client.build_reply(self.native_name, context, message)
        if denial:
            reply |= client.build_denial(self.native_name, denial)
        return json.dumps(reply, ensure_ascii=False).encode(errors="replace") if reply else b""


def truncate_output(text: str) -> str:
    if len(text) <= MAX_TOOL_OUTPUT_CHARACTERS:
        return text
    half = MAX_TOOL_OUTPUT_CHARACTERS // 2
    return f"{text[: half - 1]}\n{text[-half:]}"
