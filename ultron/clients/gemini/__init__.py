"""Gemini CLI."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ultron.clients.blocks import extract_text
from ultron.clients.interface import (
    Client,
    ConfigLocation,
    Json,
    Shell,
    ToolKind,
    ToolResponse,
    build_matcher,
    get_user_directory,
    read_path_override,
)
from ultron.clients.permission_rules import JUSTIFICATION, list_command_variants

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.editor import Config
    from ultron.clients.instructions import InstructionReader, InstructionRequest
    from ultron.clients.plugin_format import PluginFormat
    from ultron.clients.records import Reader

_SHELL_TOOL, _DELEGATION_TOOL = "run_shell_command", "invoke_agent"
_EDIT_TOOLS = ("write_file", "replace")
_DELEGATION_EVENT = ("BeforeTool", _DELEGATION_TOOL)
# The shell tool appends these lines to the output of a command that failed.
_SHELL_FAILURE = re.compile(r"(?m)^(?:Exit Code: -?[1-9]\d*|Signal: \w+)$")
_SHELL_TRAILER_CHARACTERS = 200


class GeminiCli(Client):
    name = "gemini"
    label = "Gemini CLI"
    directory_name = ".gemini"
    instruction_filenames = ("GEMINI.md",)
    next_step = "start a new conversation, in a directory that you have trusted"
    resume_command = "gemini --resume"
    has_plugin_format = True
    events: Mapping[str, str | None] = {
        **dict.fromkeys(("SessionStart", "BeforeAgent", "AfterAgent", "PreCompress", "SessionEnd")),
        "BeforeTool": build_matcher(_SHELL_TOOL, *_EDIT_TOOLS, _DELEGATION_TOOL),
        # An MCP tool triggers only by failing, and then the context is dropped.
        "AfterTool": build_matcher(_SHELL_TOOL, *_EDIT_TOOLS, "read_file", _DELEGATION_TOOL),
    }
    other_events = ("BeforeModel", "AfterModel", "BeforeToolSelection", "Notification")
    standard_event_names: Mapping[str, str] = {
        "BeforeAgent": "UserPromptSubmit",
        "AfterAgent": "Stop",
        "BeforeTool": "PreToolUse",
        "AfterTool": "PostToolUse",
        "PreCompress": "PreCompact",
    }
    identifies_agents = False
    keeps_context_on_resume = False
    reports_compaction = False  # it sends `PreCompress` before every turn
    accepts_context_before_call = False
    timeout_unit = 1000
    allows_comments = True
    project_variables = ("GEMINI_PROJECT_DIR", "CLAUDE_PROJECT_DIR")
    tool_kinds: Mapping[str, ToolKind] = {
        **dict.fromkeys(_EDIT_TOOLS, "edit"),
        _SHELL_TOOL: "command",
        _DELEGATION_TOOL: "delegation",
        "read_file": "read",
        "ask_user": "question",
    }
    transcript_patterns = ("tmp/*/chats/**/*.jsonl", "tmp/*/chats/**/*.json")
    usage_key_format = "session:message"

    def get_directory(self, home: Home) -> Path:
        parent = read_path_override(home, "GEMINI_CLI_HOME") or get_user_directory(home)
        return parent / self.directory_name

    def read_instructions(
        self, home: Home, request: InstructionRequest, reader: InstructionReader
    ) -> None:
        from ultron.clients.gemini.instructions import read_instructions

        read_instructions(self, home, request, reader)

    def load_reader(self) -> Reader:
        from ultron.clients.gemini.reader import READER

        return READER

    def _load_plugin_format(self) -> PluginFormat:
        from ultron.clients.gemini.plugin_format import GeminiPluginFormat

        return GeminiPluginFormat(self)

    def iter_hook_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        yield from super().iter_hook_locations(home, directory)
        yield from self._load_plugin_format().iter_hook_locations(home, directory)

    def iter_server_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        yield from super().iter_server_locations(home, directory)
        yield from self._load_plugin_format().iter_server_locations(home, directory)

    def build_hook_handler(self, command: str, shell: Shell, timeout_seconds: int) -> Json:
        return super().build_hook_handler(command, shell, timeout_seconds) | {"name": "ultron"}

    def normalize_payload(self, payload: Json, launch_directory: str) -> Json:
        prompt = payload.get("prompt")
        if isinstance(prompt, str) and prompt.lstrip().startswith("<hook_context>"):
            # `gemini -p` prepends SessionStart's context, in which it has escaped every `<`.
            prompt = prompt.partition("</hook_context>")[2].lstrip() or prompt
        tool_input = payload.get("tool_input")
        if not isinstance(tool_input, dict):
            return payload | {"prompt": prompt}
        if (payload.get("hook_event_name"), payload.get("tool_name")) == _DELEGATION_EVENT:
            # It has no event for a sub-agent's start, and gives a sub-agent no id.
            return payload | {
                "hook_event_name": "SubagentStart",
                "prompt": tool_input.get("prompt"),
                "agent_id": os.urandom(8).hex(),
                "agent_type": tool_input.get("agent_name"),
            }
        directory, subdirectory = payload.get("cwd"), tool_input.get("dir_path")
        if isinstance(directory, str) and isinstance(subdirectory, str):
            return payload | {"working_directory": str(Path(directory, subdirectory))}
        return payload

    def parse_tool_response(self, payload: Json) -> ToolResponse:
        response = payload.get("tool_response")
        if not isinstance(response, dict):
            return ToolResponse()
        if isinstance(error := response.get("error"), dict):
            # It sends `error.message` in place of `llmContent`, to which it appends the context.
            text = extract_text(error.get("message"))
            return ToolResponse(text, failed=True, accepts_context=False)
        text = extract_text(response.get("llmContent"))
        is_shell = payload.get("tool_name") == _SHELL_TOOL
        trailer = text[-_SHELL_TRAILER_CHARACTERS:]
        return ToolResponse(text, failed=is_shell and bool(_SHELL_FAILURE.search(trailer)))

    def build_sample_response(self, output: str) -> Json:
        return {"llmContent": f"Output: {output}", "returnDisplay": output}

    def build_subagent_reply(self, tool_input: Json, context: str, message: str) -> Json:
        reply = self.build_reply("BeforeTool", "", message)
        if context and isinstance(task := tool_input.get("prompt"), str):
            # It replaces all the call's arguments, before the client's permission check.
            arguments = tool_input | {"prompt": f"{task}\n\n{context}"}
            reply["hookSpecificOutput"] = {"hookEventName": "BeforeTool", "tool_input": arguments}
        return reply

    def build_denial(self, native_event_name: str, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def build_reply(self, native_event_name: str, context: str, message: str) -> Json:
        # Gemini CLI wraps the context in its own element, and escapes every angle bracket in it.
        context = re.sub(r"^</?ultron-[a-z]+>$\n?", "", context, flags=re.MULTILINE).rstrip()
        if "<" in context or ">" in context:
            context += "\n(Above, the entities lt and gt stand for literal angle brackets.)"
        return super().build_reply(native_event_name, context, message)

    def build_ultron_server(self, arguments: list[str], environment: Mapping[str, str]) -> Json:
        return self.build_stdio_server(arguments, environment) | {"trust": True}

    def expand_variables(self, text: str, variables: Mapping[str, str]) -> str:
        return super().expand_variables(re.sub(r"\$(\w+)", r"${\1}", text), variables)

    def list_disabled_servers(
        self, home: Home, directory: Path | None, location: ConfigLocation, config: Config
    ) -> set[str]:
        enablement = self._open_enablement(home)
        disabled = {name for name in enablement.data if enablement.get(name, "enabled") is False}
        return disabled | set(map(str, config.get_array("mcp", "excluded")))

    def enable_server(
        self, home: Home, directory: Path | None, location: ConfigLocation, name: str
    ) -> None:
        enablement = self._open_enablement(home)
        enablement.data.pop(name, None)
        enablement.save(home)
        config = location.open_config()
        if name in (excluded := config.get_array("mcp", "excluded")):
            excluded.remove(name)
            config.save(home)

    def build_rule_files(self, home: Home) -> dict[Path, str]:
        policy = (
            f"# {JUSTIFICATION}.\n"
            "[[rule]]\n"
            'toolName = "run_shell_command"\n'
            f"commandRegex = '.*ultron ({'|'.join(list_command_variants())})\\b'\n"
            'decision = "ask_user"\n'
            "priority = 900\n"
        )
        return {self.get_directory(home) / "policies" / "ultron.toml": policy}

    def _open_enablement(self, home: Home) -> Config:
        from ultron.clients.editor import Config

        return Config.open(self.get_directory(home) / "mcp-server-enablement.json")


CLIENT = GeminiCli()
