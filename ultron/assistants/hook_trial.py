"""Run one hook as its client would, on a sample event."""

import json
import os
import re
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ultron.assistants.hooks import Hook
from ultron.base import processes
from ultron.base.errors import InvalidInput
from ultron.base.home import Home
from ultron.clients.hook_event import TRIAL_PREFIX
from ultron.clients.interface import ToolKind
from ultron.clients.masking import Mask

SAMPLE_PROMPT = "How do I run the tests in this project?"
MAX_TIMEOUT_SECONDS = 30.0
MAX_OUTPUT_CHARACTERS = 20_000
_SAMPLE_KINDS: tuple[ToolKind, ...] = ("command", "edit", "read", "delegation")


@dataclass(frozen=True)
class Trial:
    ok: bool
    verdict: str
    exit_code: int | None
    ms: float
    stdout: str
    stderr: str


def run_trial(home: Home, hook: Hook, directory: Path | None, prompt: str) -> Trial:
    if hook.handler.get("type") != "command" or not hook.handler.get("command"):
        raise InvalidInput("Only a command hook can be run outside its assistant")
    timeout = hook.handler.get("timeout")
    seconds = MAX_TIMEOUT_SECONDS
    if isinstance(timeout, int | float) and timeout > 0:
        seconds = min(seconds, timeout / hook.location.client.timeout_unit)
    with TemporaryDirectory(prefix="ultron-hook-") as temporary_directory:
        directory = directory or Path(temporary_directory)
        variables = hook.location.client.build_environment(hook.location, directory)
        event = _build_sample_event(hook, directory, Path(temporary_directory), prompt)
        outcome = processes.run_command(
            _build_arguments(hook, variables),
            timeout=seconds,
            working_directory=directory,
            environment={**os.environ, **variables},
            stdin=json.dumps(event).encode(),
        )
    verdicts = {
        0: "ran and exited 0",
        2: "exited 2, which blocks the prompt or action",
        None: f"was stopped after {seconds:g} s",
    }
    code, mask = outcome.exit_code, Mask(home)
    verdict = verdicts.get(code, f"failed with exit code {code}; the assistant would carry on")
    return Trial(
        code == 0,
        verdict,
        code,
        round(outcome.ms, 1),
        mask.mask_command(outcome.stdout[:MAX_OUTPUT_CHARACTERS]),
        mask.mask_command(outcome.stderr[:MAX_OUTPUT_CHARACTERS]),
    )


def _build_arguments(hook: Hook, variables: dict[str, str]) -> list[str]:
    command = str(hook.handler["command"])
    if isinstance(hook.handler.get("args"), list):
        arguments = [command, *map(str, hook.handler["args"])]
        for name, value in variables.items():
            arguments = [word.replace(f"${{{name}}}", value) for word in arguments]
        return arguments
    shell = hook.handler.get("shell") or hook.location.client.select_shell()
    if shell == "powershell":
        return [shutil.which("pwsh") or "powershell", "-NoProfile", "-Command", command]
    return [hook.location.client.find_bash(), "-c", command]


def _build_sample_event(
    hook: Hook, directory: Path, temporary_directory: Path, prompt: str
) -> dict[str, Any]:
    """Return the union of all events' fields. A hook can modify only temporary files."""
    sample_path = temporary_directory / "sample.md"
    transcript = temporary_directory / "transcript.jsonl"
    sample_path.write_text("A sample file.\n", encoding="utf-8")
    transcript.touch()
    event = {
        "session_id": f"{TRIAL_PREFIX}{uuid.uuid4()}",
        # ULTRON's hooks would enqueue a transcript and register a project for `directory`.
        "transcript_path": None if hook.ultron_command else str(transcript),
        "cwd": str(directory),
        "hook_event_name": hook.event,
        "source": "startup",
        "prompt": prompt,
        **_build_sample_call(hook, sample_path, prompt),
        "stop_hook_active": False,
        "last_assistant_message": "Done.",
        "trigger": "manual",
        "reason": "other",
    }
    if hook.event in ("SubagentStart", "SubagentStop"):
        event |= {"agent_id": "sample-agent", "agent_type": "general-purpose"}
    return event


def _build_sample_call(hook: Hook, sample_path: Path, prompt: str) -> dict[str, Any]:
    """Return the fields of a call to one of the client's tools that the hook's matcher selects."""
    client = hook.location.client
    name = _select_sample_tool(hook)
    patch = f"*** Begin Patch\n*** Add File: {sample_path}\n+A sample file.\n*** End Patch"
    write_input = {"file_path": str(sample_path), "content": "A sample file.\n"}
    inputs = {
        "command": {"command": "echo sample"},
        "edit": {"command": patch} if name == "apply_patch" else write_input,
        "read": {"file_path": str(sample_path)},
        "delegation": {"message" if name == "spawn_agent" else "prompt": prompt},
    }
    kind = client.tool_kinds.get(name, "edit")
    call = {"tool_name": name, "tool_input": inputs[kind]}
    if hook.event == "PostToolUseFailure":
        return call | {"error": "Exit code 1\nsample error", "is_interrupt": False}
    response = client.build_sample_response("sample") if kind == "command" else {}
    return call | {"tool_response": response}


def _select_sample_tool(hook: Hook) -> str:
    """Return the first tool that the matcher selects, or else the client's first edit tool."""
    kinds = hook.location.client.tool_kinds
    with suppress(re.error):  # such as `*`
        matcher = re.compile(str(hook.group.get("matcher") or ""))
        for kind in _SAMPLE_KINDS:
            for name in kinds:
                if kinds[name] == kind and matcher.fullmatch(name):
                    return name
    return next((name for name in kinds if kinds[name] == "edit"), "Write")
