"""Format and parse the commands by which a client starts ULTRON's hook and MCP server."""

import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from ultron.base.home import Home
from ultron.clients.interface import Client, Json, Shell

HOOK_TIMEOUT_SECONDS = 3
"""The maximum that every client accepts. The hook enforces its own 1 s deadline."""

_PLUGIN_ARGUMENT = "plugin"
_ULTRON_HOOK = re.compile(r" -I -S .*ultron/hook\.py\S* [a-z]\w* ")
# PowerShell also reads typographic single quotes as string delimiters.
_POWERSHELL_QUOTE = "['\u2018-\u201b]"
_POWERSHELL_WORD = re.compile(r"'((?:[^']|'')*)'|(\S+)")


@dataclass(frozen=True)
class HookCommand:
    """The paths in the command line of ULTRON's hook."""

    python: Path
    script: Path
    home: Path
    is_plugin: bool = False

    @classmethod
    def from_home(cls, home: Home) -> "HookCommand":
        return cls(Path(sys.executable), Path(__file__).parents[1] / "hook.py", home.root)

    @classmethod
    def from_handler(cls, handler: Mapping[str, Any]) -> "HookCommand | None":
        """Parse `handler`'s command. Return None if it is not ULTRON's hook."""
        command = str(handler.get("command", ""))
        if not _ULTRON_HOOK.search(command):
            return None
        try:
            if command.startswith("try { & "):
                arguments = [
                    re.sub(rf"({_POWERSHELL_QUOTE})\1", r"\1", quoted) or bare
                    for quoted, bare in _POWERSHELL_WORD.findall(command)
                ]
            else:
                arguments = shlex.split(command)
            flag_index = arguments.index("-I")
            python, script, home = (Path(arguments[flag_index + offset]) for offset in (-1, 2, 4))
            return cls(python, script, home, _PLUGIN_ARGUMENT in arguments[flag_index + 5 :])
        except (ValueError, IndexError):
            return None

    def format(self, client: Client, shell: Shell) -> str:
        """Return a line that exits 0 even if a path is missing: exit code 2 blocks a prompt."""
        python, script, home = (
            _quote(path.as_posix(), shell) for path in (self.python, self.script, self.home)
        )
        call = f"{python} -I -S {script} {client.name} {home}"
        if self.is_plugin:
            call += f" {_PLUGIN_ARGUMENT}"
        if shell == "powershell":
            return f"try {{ & {call} }} catch {{}}; exit 0"
        return f"{call} || exit 0"

    def build_handler(self, client: Client, shell: Shell) -> Json:
        handler = client.build_hook_handler(self.format(client, shell), shell, HOOK_TIMEOUT_SECONDS)
        if self.is_plugin and "name" in handler:  # Gemini CLI disables all hooks of one name
            handler["name"] += f"-{_PLUGIN_ARGUMENT}"
        return handler


def build_server_definition(home: Home, client: Client, python: Path | None = None) -> Json:
    # -P prevents a project's modules, such as an mcp.py, from shadowing installed packages.
    arguments = [
        str(python or sys.executable),
        "-P",
        "-m",
        "ultron",
        "mcp",
        "--client",
        client.name,
    ]
    return client.build_ultron_server(arguments, {"ULTRON_HOME": str(home.root)})


def is_ultron_server(definition: Any) -> bool:
    if not isinstance(definition, Mapping) or not isinstance(definition.get("args"), list):
        return False
    arguments = [Path(str(definition.get("command"))).stem, *definition["args"]]
    return ("ultron", "mcp") in pairwise(arguments)


def format_command(arguments: list[str]) -> str:
    """Return `arguments` as a line for the user's terminal."""
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(arguments)
    return shlex.join(arguments)


def _quote(word: str, shell: Shell) -> str:
    if shell == "sh":
        return shlex.quote(word)
    return "'" + re.sub(_POWERSHELL_QUOTE, r"\g<0>\g<0>", word) + "'"
