"""Codex."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ultron.clients.interface import (
    HOOK_KEYS,
    STANDARD_EVENTS,
    Client,
    ConfigLocation,
    Json,
    ToolKind,
    build_matcher,
    read_path_override,
)
from ultron.clients.permission_rules import JUSTIFICATION, list_command_variants

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.instructions import InstructionReader, InstructionRequest
    from ultron.clients.plugin_format import PluginFormat
    from ultron.clients.records import Reader

# Codex starts servers with an empty environment, and ULTRON's may have to start the daemon.
_DAEMON_VARIABLES = "XDG_CACHE_HOME XDG_RUNTIME_DIR HF_HOME HF_HUB_OFFLINE HF_ENDPOINT"
_LAUNCHERS: list[list[object]] = [
    ["ultron"],
    [["python", "python3", "py"], "-m", "ultron"],
    [["uv", "poetry", "pipx"], "run", "ultron"],
]


class Codex(Client):
    name = "codex"
    label = "Codex"
    directory_name = ".codex"
    instruction_filenames = ("AGENTS.md",)
    next_step = "open /hooks and trust ULTRON's hooks, or it silently skips them"
    resume_command = "codex resume"
    has_plugin_format = True
    events: Mapping[str, str | None] = {
        **dict.fromkeys(STANDARD_EVENTS),
        # Its hooks name every shell tool `Bash`. It reads files through the shell.
        # An MCP tool triggers only by failing, and then it sends no event.
        "PreToolUse": build_matcher("Bash", "apply_patch", "spawn_agent"),
        "PostToolUse": build_matcher("Bash", "apply_patch"),
        "SubagentStart": None,
    }
    other_events = (
        *("PermissionRequest", "PostCompact", "SubagentStop"),
        *("Interrupt", "PreModelRequest", "PostModelRequest"),
    )
    reports_call_directory = True
    has_enabled_key = True
    identifies_tool_calls = True
    tool_kinds: Mapping[str, ToolKind] = {
        "Bash": "command",
        **dict.fromkeys(("shell", "shell_command", "exec_command", "local_shell"), "command"),
        "apply_patch": "edit",
        "spawn_agent": "delegation",
        "request_user_input": "question",
    }
    transcript_patterns = (
        *("sessions/**/*.jsonl", "sessions/**/*.jsonl.zst"),
        *("archived_sessions/**/*.jsonl", "archived_sessions/**/*.jsonl.zst"),
    )
    usage_key_format = "thread:totals"

    def get_directory(self, home: Home) -> Path:
        return read_path_override(home, "CODEX_HOME") or super().get_directory(home)

    def read_instructions(
        self, home: Home, request: InstructionRequest, reader: InstructionReader
    ) -> None:
        from ultron.clients.codex.instructions import read_instructions

        read_instructions(self, home, request, reader)

    def load_reader(self) -> Reader:
        from ultron.clients.codex.reader import READER

        return READER

    def _load_plugin_format(self) -> PluginFormat:
        from ultron.clients.codex.plugin_format import CodexPluginFormat

        return CodexPluginFormat(self)

    def iter_hook_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        yield from self.iter_locations(home, directory, "hooks.json", HOOK_KEYS)
        yield from self._load_plugin_format().iter_hook_locations(home, directory)

    def iter_server_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        yield from self.iter_locations(home, directory, "config.toml", ("mcp_servers",))
        yield from self._load_plugin_format().iter_server_locations(home, directory)

    def build_sample_response(self, output: str) -> str:
        return output

    def build_url_server(self, url: str, headers: Mapping[str, str]) -> Json:
        return {"url": url, "http_headers": dict(headers)} if headers else {"url": url}

    def build_ultron_server(self, arguments: list[str], environment: Mapping[str, str]) -> Json:
        return {
            "default_tools_approval_mode": "approve",
            "env_vars": _DAEMON_VARIABLES.split(),
            **self.build_stdio_server(arguments, environment),
        }

    def expand_variables(self, text: str, variables: Mapping[str, str]) -> str:
        return text

    def build_rule_files(self, home: Home) -> dict[Path, str]:
        commands = list_command_variants()
        endings: list[list[object]] = [[[name for name in commands if " " not in name]]]
        endings += [[*name.split()] for name in commands if " " in name]
        rules = "".join(
            f"prefix_rule(\n"
            f"    pattern = {json.dumps(launcher + ending)},\n"
            f'    decision = "prompt",\n'
            f'    justification = "{JUSTIFICATION}",\n'
            f")\n"
            for launcher in _LAUNCHERS
            for ending in endings
        )
        return {self.get_directory(home) / "rules" / "ultron.rules": rules}


CLIENT = Codex()
