"""The base class of every client. Its defaults are the formats that most clients share.

The hook and `ultron --help` import each client, so a client imports its transcript reader and
the settings editor inside the methods that use them.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ultron.base.errors import InvalidInput
from ultron.clients.blocks import extract_text

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.editor import Config, Snapshot
    from ultron.clients.instructions import InstructionReader, InstructionRequest
    from ultron.clients.records import Reader

Scope = Literal["user", "project", "local", "plugin", "managed"]
Shell = Literal["sh", "powershell"]
ToolKind = Literal["command", "edit", "read", "delegation", "plan", "question", "other"]
Json = dict[str, Any]
Rules = dict[str, list[str]]
"""Permission rules by decision, such as `ask` or `allow`."""

STANDARD_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
"""The events that ULTRON handles, besides those of tool calls and sub-agents."""
HOOK_KEYS = ("hooks",)
SERVER_KEYS = ("mcpServers",)


class ConfigLocation(NamedTuple):
    """The file, and the nested `keys` in it, that hold a scope's hooks or MCP servers."""

    client: Client
    scope: Scope
    path: Path
    keys: tuple[str, ...]
    plugin: str | None = None
    plugin_root: Path | None = None

    @property
    def writable(self) -> bool:
        return self.scope not in ("plugin", "managed")

    def open_config(self) -> Config:
        from ultron.clients.editor import Snapshot

        return self.client.parse_config(Snapshot.from_path(self.path))

    def require_writable(self) -> None:
        if self.scope == "plugin":
            raise InvalidInput(f"This belongs to the plugin {self.plugin}; disable the plugin")
        if self.scope == "managed":
            raise InvalidInput(f"{self.path} is managed by your administrator")


class ToolResponse(NamedTuple):
    """The outcome of a tool call in a hook's payload."""

    text: str = ""
    failed: bool = False
    accepts_context: bool = True
    """Whether context in the hook's reply reaches the model."""


class Client:
    name = ""
    """The value of `--client`, which is also stored in the database."""
    label = ""
    directory_name = ""
    """The configuration directory, in the user's home directory and in a project."""
    instruction_filenames: tuple[str, ...] = ()
    loads_files_for_cat = False
    """Whether `cat FILE` loads the instruction files for FILE, as its read tool does."""
    next_step = "start a new conversation"
    """What the user must do after `ultron install`."""
    resume_command = ""
    """The command that resumes the conversation whose id is appended to it."""
    has_plugin_format = False
    """Whether its package has a `plugin_format` module that defines `FORMAT`."""
    has_library = False
    """Whether it loads the agents, skills and rules that `claude.catalog` lists."""

    events: Mapping[str, str | None] = {}
    """The native names of the events that ULTRON handles, each with its matcher."""
    other_events: tuple[str, ...] = ()
    standard_event_names: Mapping[str, str] = {}
    """The standard name of each event whose native name differs."""
    identifies_agents = True
    """Whether a sub-agent's tool events have its id."""
    records_prompts_late = False
    """Whether a sub-agent's task, or a prompt's branch, is known only after its hook has run."""
    keeps_context_on_resume = True
    reports_compaction = True
    """Whether `PreCompact` is always followed by a compaction."""
    accepts_context_before_call = True
    """Whether context in a reply to `PreToolUse` reaches the model, with the call's result."""
    reports_call_directory = False
    """Whether a tool event's only directory is the call's, which the model chooses."""
    timeout_unit = 1
    """Units of a hook's `timeout` in one second."""

    allows_comments = False
    """Whether its JSON settings may contain comments. No client accepts trailing commas."""
    project_scopes: tuple[Scope, ...] = ("project",)
    project_markers: tuple[str, ...] = ()
    """The files and directories that identify a project's root."""
    has_enabled_key = False
    """Whether `enabled = false` in a server's definition disables the server."""

    project_variables: tuple[str, ...] = ()
    """The environment variables in which it passes the project's directory to a hook."""
    conversation_variable_prefixes: tuple[str, ...] = ()
    """Prefixes of the variables that describe one conversation; the daemon inherits none."""
    identifies_tool_calls = False
    """Whether each MCP tool call carries the current conversation's id."""

    tool_kinds: Mapping[str, ToolKind] = {}
    """What each of its built-in tools does, by name."""
    transcript_patterns: tuple[str, ...] = ()
    """Glob patterns, relative to `get_directory`."""
    usage_key_format: Literal["message:request", "thread:totals", "session:message", None] = None
    """The parts of `Usage.key`, which determine how a replayed response is recognized."""

    @property
    def known_events(self) -> list[str]:
        return sorted([*self.events, *self.other_events])

    def get_directory(self, home: Home) -> Path:
        return get_user_directory(home) / self.directory_name

    def list_memory_files(self, home: Home) -> list[Path]:
        """List the user-level Markdown files that the client loads. Some may not exist."""
        return [self.get_directory(home) / name for name in self.instruction_filenames[:1]]

    def read_instructions(
        self, home: Home, request: InstructionRequest, reader: InstructionReader
    ) -> None:
        """Add to `reader` the text that the client itself gives its model. Omit any in doubt."""

    def list_project_directories(self, home: Home) -> list[Path]:
        return []

    def load_reader(self) -> Reader:
        raise NotImplementedError

    def parse_config(self, snapshot: Snapshot) -> Config:
        from ultron.clients.editor import Config

        return Config(snapshot, allow_comments=self.allows_comments)

    def iter_hook_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        """Yield the user's location first, then those of the project in `directory`."""
        return self.iter_locations(home, directory, "settings.json", HOOK_KEYS)

    def iter_server_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        return self.iter_locations(home, directory, "settings.json", SERVER_KEYS)

    def iter_locations(
        self, home: Home, directory: Path | None, filename: str, keys: tuple[str, ...]
    ) -> Iterator[ConfigLocation]:
        yield ConfigLocation(self, "user", self.get_directory(home) / filename, keys)
        if directory:
            yield ConfigLocation(self, "project", directory / self.directory_name / filename, keys)

    def are_hooks_muted(self, home: Home, directory: Path | None) -> bool:
        """Return whether a setting disables all hooks."""
        return False

    def select_shell(self) -> Shell:
        """Return the shell that runs the client's hooks."""
        return "powershell" if sys.platform == "win32" else "sh"

    def find_bash(self) -> str:
        import shutil

        return shutil.which("bash") or "sh"

    def build_hook_handler(self, command: str, shell: Shell, timeout_seconds: int) -> Json:
        timeout = timeout_seconds * self.timeout_unit
        return {"type": "command", "command": command, "timeout": timeout}

    def build_environment(self, location: ConfigLocation, directory: Path | None) -> dict[str, str]:
        """Return the variables that the client adds for a hook or server in `location`."""
        return dict.fromkeys(self.project_variables, str(directory)) if directory else {}

    def normalize_event_name(self, name: str) -> str:
        return self.standard_event_names.get(name, name)

    def normalize_payload(self, payload: Json, launch_directory: str) -> Json:
        """Convert a hook's input to the standard keys, which `HookEvent.parse` reads."""
        return payload

    def parse_tool_response(self, payload: Json) -> ToolResponse:
        """Return the output or error of the call in `payload`, as the model sees it."""
        if isinstance(error := payload.get("error"), str):
            return ToolResponse(error, failed=True)
        response = payload.get("tool_response")
        if isinstance(response, dict) and "stdout" in response:
            return ToolResponse(extract_text([response["stdout"], response.get("stderr")]))
        if isinstance(response, dict):  # an MCP result, or a sub-agent's report
            text = extract_text(response.get("content"))
            return ToolResponse(text, failed=response.get("isError") is True)
        return ToolResponse(extract_text(response))

    def build_sample_response(self, output: str) -> Json | str:
        """Return the `tool_response` of a command that printed `output`, for `hooks test`."""
        return {"stdout": output, "stderr": "", "interrupted": False}

    def build_subagent_reply(self, tool_input: Json, context: str, message: str) -> Json:
        """Return the hook output that gives `context` to a starting sub-agent."""
        return self.build_reply("SubagentStart", context, message)

    def build_reply(self, native_event_name: str, context: str, message: str) -> Json:
        """Return a hook's output: `context` is for the model, and `message` for the user."""
        reply: Json = {}
        if context:
            reply["hookSpecificOutput"] = {
                "hookEventName": native_event_name,
                "additionalContext": context,
            }
        if message:
            reply["systemMessage"] = message
        return reply

    def build_denial(self, native_event_name: str, reason: str) -> Json:
        """Return the hook output that stops a tool call, and tells the model `reason`."""
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": native_event_name, **decision}}

    def get_launch_directory(self) -> str | None:
        """Read the launch directory from the environment of a process that the client started."""
        return None

    def get_conversation_id(self) -> str | None:
        """Read the conversation's id from the environment of an MCP server."""
        return None

    def build_stdio_server(self, arguments: list[str], environment: Mapping[str, str]) -> Json:
        definition = {"command": arguments[0], "args": arguments[1:]}
        return {**definition, "env": dict(environment)} if environment else definition

    def build_url_server(self, url: str, headers: Mapping[str, str]) -> Json:
        definition = {"type": "sse" if url.rstrip("/").endswith("/sse") else "http", "url": url}
        return {**definition, "headers": dict(headers)} if headers else definition

    def build_ultron_server(self, arguments: list[str], environment: Mapping[str, str]) -> Json:
        return self.build_stdio_server(arguments, environment)

    def expand_variables(self, text: str, variables: Mapping[str, str]) -> str:
        """Expand `${NAME}` and `${NAME:-default}` in a value of a server's definition."""
        return re.sub(
            r"\$\{(\w+)(?::-([^}]*))?\}",
            lambda match: variables.get(match[1], match[2] or ""),
            text,
        )

    def list_disabled_servers(
        self, home: Home, directory: Path | None, location: ConfigLocation, config: Config
    ) -> set[str]:
        """Return the names that the client disables outside the definitions in `config`."""
        return set()

    def enable_server(
        self, home: Home, directory: Path | None, location: ConfigLocation, name: str
    ) -> None:
        """Remove `name` from the settings that `list_disabled_servers` reads."""

    def build_settings_rules(self) -> Rules:
        """Return the ask-first rules that belong under `permissions` in the hooks' file."""
        return {}

    def is_ultron_rule(self, rule: str) -> bool:
        """Return whether any version's `build_settings_rules` could have produced `rule`."""
        return False

    def build_rule_files(self, home: Home) -> dict[Path, str]:
        """Return the ask-first rules that belong in separate files, by path."""
        return {}


def build_matcher(*patterns: str) -> str:
    """Return a hook matcher for the tools whose whole name matches one of `patterns`."""
    return f"^({'|'.join(patterns)})$"


def get_user_directory(home: Home) -> Path:
    # A demo has a separate user directory, so that it cannot modify the real clients' files.
    return home.root / "user" if home.is_demo else Path.home()


def read_path_override(home: Home, variable: str) -> Path | None:
    """Return the path in the environment variable `variable`. A demo ignores it."""
    value = os.environ.get(variable)
    return Path(value).expanduser() if value and not home.is_demo else None
