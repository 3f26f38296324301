"""Finds a shell command that failed with an environment error, and the commands that fixed it.

Failures fixed by editing the code are ignored, since the repository records those fixes.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import re2  # type: ignore[import-untyped]

from ultron.capture.candidate import Candidate
from ultron.clients.records import ToolCall, ToolResult
from ultron.clients.tools import describe_call
from ultron.kernel.memory import Triggers
from ultron.kernel.redaction.redactor import Redacted
from ultron.kernel.triggers import find_trigger_problem

_MAX_COMMAND_CHARACTERS = 200
_MAX_COMMANDS_TO_FIX = 5
_OUTPUT_CHARACTERS = 3000
_CHARACTERS_PER_TOKEN = 4
_CONFIDENCE = 0.4
_PERSISTENT_ERROR = re.compile(
    r"command not found|: not found$|is not recognized as|no module named|cannot find module"
    r"|(?:unknown|unrecognized|invalid|illegal) (?:option|flag|argument|command|switch)"
    r"|missing script|no rule to make target|permission denied|eacces|eresolve|eaddrinuse"
    r"|externally.managed.environment|connection refused|econnrefused|cannot connect to"
    r"|address already in use|is not set|must be set|environment variable|not installed"
    r"|requires (?:python|node|go|java)|unsupported engine|certificate verify failed"
    r"|out of memory|shared libraries|(?:relation|database) \S+ does not exist|no such table"
    r"|executable (?:file )?(?:doesn't exist|not found)|\.h: no such file",
    re.IGNORECASE,
)
_ERROR_PREFILTER = re2.compile(f"(?im){_PERSISTENT_ERROR.pattern}".encode())
"""RE2 scans a long output in a fraction of the time."""
_SETUP_COMMAND = re.compile(
    r"\b(?:install|sync|export|source|activate|migrate|generate|chmod|login|nvm use|npm ci"
    r"|(?:uv|yarn|pnpm|bun|poetry) add|compose up|(?:services|systemctl|docker) start)\b"
)
_READ_ONLY_COMMAND = re.compile(
    r"(?:ls|cat|cd|echo|find|grep|rg|head|tail|which|type|pwd|test|command)\b"
)
_SHELL_WRAPPING = re.compile(r"^cd \S+ *(?:&&|;) *| *2>&1| *\| *(?:head|tail)\b[^|;&]*$")
_COMMAND_PREFIX = re.compile(
    r"(?:\w+=\S* +)*([\w./-]+(?: -m [\w.]+|(?: [a-z][a-z:-]*(?!\S)){0,2}))(?!\S)"
)
# A shell's name, a line number, a timestamp or a redacted value.
_VARIABLE_ERROR_TEXT = re.compile(
    r"^(?:\S*sh|\(eval\)):(?: ?(?:line )?\d+:)? |\bline \d+|:\d+:\d*|\S*\d\d:\d\d:\d\d\S*"
    r"|\[REDACTED:[^\]]*\]?"
)


@dataclass(slots=True)
class _Failure:
    command: str
    error: str
    tokens: int
    setup_commands: list[str] = field(default_factory=list)
    commands_since: int = 0


class FixFinder:
    """Tracks the shell calls of one conversation."""

    def __init__(self, redact: Callable[[str], Redacted]) -> None:
        self._redact = redact
        self._running: dict[str, str] = {}
        self._failure: _Failure | None = None

    def record_call(self, call: ToolCall) -> None:
        if (action := describe_call(call)).kind == "command":
            command = _SHELL_WRAPPING.sub("", action.text.strip())
            is_short = 0 < len(command) <= _MAX_COMMAND_CHARACTERS and "\n" not in command
            if is_short and not _READ_ONLY_COMMAND.match(command):
                self._running[call.id] = command

    def record_result(self, result: ToolResult) -> Candidate | None:
        if (command := self._running.pop(result.call_id, None)) is None:
            return None
        failure = self._failure
        if failure:
            failure.commands_since += 1
            if failure.commands_since > _MAX_COMMANDS_TO_FIX:
                failure = self._failure = None
        if result.failed:
            is_retry = failure and _is_retry(failure.command, command)
            if not is_retry and (error := _find_persistent_error(result.text)):
                # Redact before truncating, because a truncated secret is not detected.
                error = self._redact(error).text.strip()[:160]
                tokens = (len(command) + len(result.text)) // _CHARACTERS_PER_TOKEN
                self._failure = _Failure(command, error, tokens)
        elif failure and _is_retry(failure.command, command):
            self._failure = None
            return _build_candidate(failure, command, result.at)
        elif failure and _SETUP_COMMAND.search(command):
            failure.setup_commands.append(command)
        return None


def _find_persistent_error(output: str) -> str | None:
    excerpt = f"{output[:_OUTPUT_CHARACTERS]}\n{output[-_OUTPUT_CHARACTERS:]}"
    if not _ERROR_PREFILTER.search(excerpt.replace("\r", "\n").encode(errors="replace")):
        return None
    return next((line for line in excerpt.splitlines() if _PERSISTENT_ERROR.search(line)), None)


def _is_retry(failed: str, later: str) -> bool:
    """Whether the command `later` is another attempt at the command `failed`."""
    before, after = set(failed.split()), set(later.split())
    if _SETUP_COMMAND.search(later) and not _SETUP_COMMAND.search(failed) and "&&" not in later:
        return False
    asks_for_help = (after - before) & {"--help", "-h", "--version"}
    return not asks_for_help and len(before & after) >= 0.5 * len(before)


def _build_candidate(failure: _Failure, command: str, timestamp: float) -> Candidate | None:
    """Describe how `command` succeeded after `failure`; None for an unchanged retry."""
    steps = failure.setup_commands[-2:]
    if command == failure.command and not steps:
        return None
    fix = f"run {' and '.join(f'`{step}`' for step in steps)} first" if steps else ""
    if command != failure.command:
        fix = f"{fix}, then `{command}`" if steps else f"use `{command}` instead"
    text = f'If `{failure.command}` fails with "{failure.error}", {fix}.'
    evidence = "\n$ ".join([f"$ {failure.command}\n{failure.error}", *steps, command])
    return Candidate(
        text,
        "fix",
        _CONFIDENCE,
        evidence,
        timestamp,
        untrusted=True,
        triggers=_build_triggers(failure),
        error=failure.error,
        tokens=failure.tokens,
    )


def _build_triggers(failure: _Failure) -> Triggers:
    """Return the failed program with its subcommands, and the part of the error that can recur."""
    prefix = _COMMAND_PREFIX.match(failure.command)
    parts = _VARIABLE_ERROR_TEXT.split(failure.error)
    error = next((part for part in parts if _PERSISTENT_ERROR.search(part)), "").strip(" :")
    # "Permission denied" alone would match the errors of every program.
    if not re.search(r"\w\w", _PERSISTENT_ERROR.sub("", error)):
        error = failure.error.partition("[REDACTED")[0].strip()
    values = {"commands": prefix[1] if prefix else "", "errors": error}
    return {
        kind: [value] for kind, value in values.items() if not find_trigger_problem(kind, value)
    }
