"""Claude Code."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ultron.base.errors import InvalidInput
from ultron.clients.claude import paths
from ultron.clients.interface import (
    HOOK_KEYS,
    SERVER_KEYS,
    STANDARD_EVENTS,
    Client,
    ConfigLocation,
    Json,
    Rules,
    Shell,
    ToolKind,
    build_matcher,
)
from ultron.clients.permission_rules import SERVER_NAME, TOOLS, list_command_variants

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.editor import Config
    from ultron.clients.instructions import InstructionReader, InstructionRequest
    from ultron.clients.records import Reader

# The lists in which the /mcp menu disables a server for one project.
_DISABLED_SERVER_LISTS = ("disabledMcpServers", "disabledMcpjsonServers")
_SHELL_TOOLS = ("Bash", "PowerShell")
_EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_DELEGATION_TOOLS = ("Agent", "Task")
_ULTRON_RULE = rf"(?:Bash|PowerShell)\(\*ultron .+\)|mcp__{SERVER_NAME}__\w+"


class ClaudeCode(Client):
    name = "claude"
    label = "Claude Code"
    directory_name = paths.DIRECTORY_NAME
    instruction_filenames = ("CLAUDE.md", "CLAUDE.local.md")
    loads_files_for_cat = True
    resume_command = "claude --resume"
    has_plugin_format = True
    has_library = True
    events: Mapping[str, str | None] = {
        **dict.fromkeys(STANDARD_EVENTS),
        "PreToolUse": build_matcher(*_SHELL_TOOLS, *_EDIT_TOOLS, "Read", *_DELEGATION_TOOLS),
        "PostToolUse": build_matcher(*_SHELL_TOOLS, *_EDIT_TOOLS),
        "PostToolUseFailure": build_matcher(
            *_SHELL_TOOLS, *_EDIT_TOOLS, "Read", *_DELEGATION_TOOLS, "mcp__.+"
        ),
        "SubagentStart": None,
    }
    other_events = (
        *("PermissionRequest", "PostCompact", "SubagentStop"),
        *("PostToolBatch", "PermissionDenied", "PreSkillShellCommand"),
        *("Notification", "UserPromptExpansion", "MessageDisplay", "StopFailure", "Setup"),
        *("PreModelSwitch", "PostModelSwitch", "TeammateIdle", "TaskCreated", "TaskCompleted"),
        *("Elicitation", "ElicitationResult", "ConfigChange", "InstructionsLoaded", "Interrupt"),
        *("WorktreeCreate", "WorktreeRemove", "CwdChanged", "FileChanged", "DirectoryAdded"),
    )
    project_scopes = ("project", "local")
    project_markers = (directory_name, ".mcp.json")
    project_variables = ("CLAUDE_PROJECT_DIR",)
    conversation_variable_prefixes = ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_")
    records_prompts_late = True
    tool_kinds: Mapping[str, ToolKind] = {
        **dict.fromkeys(_SHELL_TOOLS, "command"),
        **dict.fromkeys(_EDIT_TOOLS, "edit"),
        **dict.fromkeys(_DELEGATION_TOOLS, "delegation"),
        "Read": "read",
        "ExitPlanMode": "plan",
        "AskUserQuestion": "question",
    }
    transcript_patterns = ("projects/**/*.jsonl",)
    usage_key_format = "message:request"

    def get_directory(self, home: Home) -> Path:
        return paths.get_directory(home)

    def list_memory_files(self, home: Home) -> list[Path]:
        files = super().list_memory_files(home)
        for pattern in ("rules/**/*.md", "projects/*/memory/**/*.md"):
            files += sorted(self.get_directory(home).glob(pattern))
        return files

    def list_project_directories(self, home: Home) -> list[Path]:
        return list(map(Path, self._open_state(home).get_table("projects")))

    def read_instructions(
        self, home: Home, request: InstructionRequest, reader: InstructionReader
    ) -> None:
        from ultron.clients.claude.instructions import MemoryFileLoader

        MemoryFileLoader(home, request, reader).add_files()

    def load_reader(self) -> Reader:
        from ultron.clients.claude.reader import READER

        return READER

    def iter_hook_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        for scope, path in paths.iter_settings_files(home, directory):
            yield ConfigLocation(self, scope, path, HOOK_KEYS)
        yield from self._iter_plugin_locations(home, directory, "hooks/hooks.json", HOOK_KEYS)

    def iter_server_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        state_path = paths.get_state_path(home)
        yield ConfigLocation(self, "user", state_path, SERVER_KEYS)
        if directory:
            local_keys = ("projects", directory.as_posix(), *SERVER_KEYS)
            yield ConfigLocation(self, "local", state_path, local_keys)
            yield ConfigLocation(self, "project", directory / ".mcp.json", SERVER_KEYS)
        if managed := paths.get_managed_directory(home):
            yield ConfigLocation(self, "managed", managed / "managed-mcp.json", SERVER_KEYS)
        yield from self._iter_plugin_locations(home, directory, ".mcp.json", SERVER_KEYS)

    def are_hooks_muted(self, home: Home, directory: Path | None) -> bool:
        from ultron.clients.editor import Config

        for _, path in reversed(list(paths.iter_settings_files(home, directory))):
            with suppress(InvalidInput):  # the list of hooks reports the invalid file
                if (value := Config.open(path).get("disableAllHooks")) is not None:
                    return bool(value)
        return False

    def select_shell(self) -> Shell:
        return "sh" if _find_git_bash() else super().select_shell()

    def find_bash(self) -> str:
        return _find_git_bash() or super().find_bash()

    def build_hook_handler(self, command: str, shell: Shell, timeout_seconds: int) -> Json:
        handler = super().build_hook_handler(command, shell, timeout_seconds)
        if sys.platform == "win32":
            # Explicit, because bash exits 2 on PowerShell syntax if Git is installed later.
            handler["shell"] = "bash" if shell == "sh" else shell
        return handler

    def build_environment(self, location: ConfigLocation, directory: Path | None) -> dict[str, str]:
        variables = super().build_environment(location, directory)
        if location.plugin_root:
            variables["CLAUDE_PLUGIN_ROOT"] = str(location.plugin_root)
        return variables

    def normalize_payload(self, payload: Json, launch_directory: str) -> Json:
        # `session_root_dir` follows the user's `/cd`, but `cwd` also follows the model's `cd`.
        root = payload.get("session_root_dir")
        directory = root if root and isinstance(root, str) else launch_directory
        return payload | {"cwd": directory or payload.get("cwd")}

    def get_launch_directory(self) -> str | None:
        return os.environ.get("CLAUDE_PROJECT_DIR")

    def get_conversation_id(self) -> str | None:
        return os.environ.get("CLAUDE_CODE_SESSION_ID")

    def build_stdio_server(self, arguments: list[str], environment: Mapping[str, str]) -> Json:
        return {"type": "stdio", **super().build_stdio_server(arguments, environment)}

    def list_disabled_servers(
        self, home: Home, directory: Path | None, location: ConfigLocation, config: Config
    ) -> set[str]:
        if directory is None:
            return set()
        state = config if config.path == paths.get_state_path(home) else self._open_state(home)
        return {
            str(name).removeprefix(f"plugin:{location.plugin}:")
            for key in _DISABLED_SERVER_LISTS
            for name in state.get_array("projects", directory.as_posix(), key)
        }

    def enable_server(
        self, home: Home, directory: Path | None, location: ConfigLocation, name: str
    ) -> None:
        if directory is None:
            return
        state = self._open_state(home)
        for key in _DISABLED_SERVER_LISTS:
            if name in (names := state.get_array("projects", directory.as_posix(), key)):
                names.remove(name)
        state.save(home)

    def build_settings_rules(self) -> Rules:
        shells = ("Bash", "PowerShell") if sys.platform == "win32" else ("Bash",)
        # The leading * also matches a full path, `python -m ultron` and `uv run ultron`. Both
        # suffixes end at a word boundary, so that `ultron only` does not match `on`.
        patterns = [command + end for command in list_command_variants() for end in ("", " *")]
        return {
            "ask": [f"{shell}(*ultron {pattern})" for shell in shells for pattern in patterns],
            "allow": [f"mcp__{SERVER_NAME}__{tool}" for tool in TOOLS],
        }

    def is_ultron_rule(self, rule: str) -> bool:
        return re.fullmatch(_ULTRON_RULE, rule) is not None

    def _open_state(self, home: Home) -> Config:
        from ultron.clients.editor import Config

        return Config.open(paths.get_state_path(home))

    def _iter_plugin_locations(
        self, home: Home, directory: Path | None, filename: str, keys: tuple[str]
    ) -> Iterator[ConfigLocation]:
        from ultron.clients.claude.plugins import list_active

        for plugin in list_active(home, directory):
            for path in plugin.list_config_paths(filename, *keys):
                yield ConfigLocation(self, "plugin", path, keys, plugin.name, plugin.path)


def _find_git_bash() -> str | None:
    """Return the bash of Git for Windows, which Claude Code prefers to PowerShell."""
    if sys.platform == "win32":
        import shutil

        candidates = [Path(os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", ""))]
        if git := shutil.which("git"):
            candidates.append(Path(git).parent.parent / "bin" / "bash.exe")
        return next((str(path) for path in candidates if path.is_file()), None)
    return None


CLIENT = ClaudeCode()
