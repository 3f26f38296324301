"""Selects and normalizes the part of a command's output in which error triggers are searched."""

import re
from collections.abc import Mapping, Sequence

from ultron.base.shell import Command
from ultron.base.shell_programs import FILE_READERS, get_program, parse_arguments
from ultron.hook_prefilter import strip_ansi

_GIT_READERS = ("show", "diff", "log", "blame", "grep", "cat-file")
_AUXILIARY_PROGRAMS = frozenset(
    [
        "cd",
        "pushd",
        "popd",
        "pwd",
        "echo",
        "printf",
        "ls",
        "find",
        "tr",
        "tee",
        "column",
        "true",
        "test",
        "[",
        "read",
        "set",
        "sleep",
    ]
)
_MAX_TOOL_ERROR_LINES = 2
_DIAGNOSTIC_PREFIX = re.compile(r"(?:/\S*/)?([\w-]+) ?:")


def normalize_error(text: str) -> str:
    """Remove the differences of case, ANSI codes and whitespace."""
    return " ".join(strip_ansi(text).casefold().split())


def contains_error(output: str, triggers: Mapping[str, Sequence[str]]) -> bool:
    """Return whether one of the error `triggers` occurs in `output`."""
    output = normalize_error(output)
    return any(normalize_error(error) in output for error in triggers.get("errors", ()))


def select_error_text(commands: Sequence[Command], output: str, *, failed: bool) -> str:
    """Return `output`, or only the diagnostics in it if `commands` merely print files."""
    commands = [command for command in commands if command.words]
    programs = {get_program(command.words[0]) for command in commands}
    others = [command for command in commands if not _prints_files(command)]
    if len(others) == len(commands) or any(
        get_program(command.words[0]) not in _AUXILIARY_PROGRAMS for command in others
    ):
        return output
    lines = strip_ansi(output).splitlines()
    if failed and len(lines) <= _MAX_TOOL_ERROR_LINES:  # the client's own, such as a timeout
        return output
    programs |= {"fatal", "error"} if "git" in programs else set()
    programs |= {"bash", "sh", "zsh"} if failed else set()
    return "\n".join(
        line for line in lines if (match := _DIAGNOSTIC_PREFIX.match(line)) and match[1] in programs
    )


def _prints_files(command: Command) -> bool:
    program = get_program(command.words[0])
    if program != "git":
        return program in FILE_READERS
    operands = (a.text for a in parse_arguments(command.words) if a.kind == "operand")
    return next(operands, "") in _GIT_READERS
