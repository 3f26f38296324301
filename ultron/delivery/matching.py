"""Finds the memories whose triggers match a tool call."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from ultron.base.shell import parse_commands
from ultron.base.shell_programs import FileAccess, FileMode, expand_commands, iter_file_accesses
from ultron.clients.hook_event import HookEvent
from ultron.clients.records import ToolCall
from ultron.clients.tools import Action, describe_call
from ultron.delivery.command_triggers import CommandSet
from ultron.delivery.error_triggers import normalize_error, select_error_text
from ultron.delivery.path_triggers import match_paths, resolve_paths
from ultron.kernel.access import READABLE
from ultron.kernel.context import Context
from ultron.kernel.memory import IN_PROJECTS, Memory, Triggers
from ultron.kernel.projects.repository import list_superproject_repositories
from ultron.kernel.store import Store

TriggerChannel = Literal["file", "command", "error"]

HEAD_QUERY = "SELECT hash FROM events ORDER BY seq DESC LIMIT 1"
_BLOCKING = (
    "status = 'active' AND enforcement = 'block' AND (expires_at IS NULL OR expires_at > :now)"
    f" AND {IN_PROJECTS}"
)
_normalize_trigger = lru_cache(maxsize=8192)(normalize_error)
_cached_triggers: WeakKeyDictionary[Store, tuple[str, dict[str, Triggers]]] = WeakKeyDictionary()


class TriggerHit(NamedTuple):
    channel: TriggerChannel
    trigger: str
    is_deniable: bool
    """Whether the call runs or writes the trigger, so that a `block` memory would deny it."""


class TriggerMatch(NamedTuple):
    memory: Memory
    channel: TriggerChannel
    trigger: str
    is_blocking: bool
    """Whether the memory denies this call: it blocks, and the call runs or writes the trigger."""


class ParsedCall:
    """A tool call and its output, parsed once for any number of triggers.

    `directory` is the conversation's launch directory, and `working_directory` the call's own.
    """

    def __init__(
        self,
        action: Action,
        output: str = "",
        *,
        failed: bool = False,
        directory: Path | None = None,
        working_directory: Path | None = None,
        is_powershell: bool = False,
    ) -> None:
        line = action.text if action.kind == "command" else ""
        commands = list(expand_commands(parse_commands(line, is_powershell=is_powershell)))
        self.commands = CommandSet(command for command, _ in commands)
        mode: FileMode = "write" if action.kind == "edit" else "read"
        accesses = [FileAccess(path, mode) for path in action.paths if path]
        accesses += [access for command, _ in commands for access in iter_file_accesses(command)]
        self.paths = resolve_paths(accesses, directory, working_directory) if accesses else []
        if action.kind == "command":
            unwrapped = [command for command, is_wrapper in commands if not is_wrapper]
            output = select_error_text(unwrapped, output, failed=failed)
        self.error_text = normalize_error(output) if failed or action.kind == "command" else ""

    @classmethod
    def from_event(cls, event: HookEvent) -> ParsedCall:
        return cls(
            describe_call(ToolCall(0, "", "", event.tool_name, event.tool_input)),
            event.tool_output,
            failed=event.tool_failed,
            directory=event.directory,
            working_directory=event.working_directory,
            is_powershell=event.tool_name == "PowerShell",
        )


def match_triggers(triggers: Triggers, call: ParsedCall) -> list[TriggerHit]:
    """Return those of one memory's `triggers` that match `call`."""
    hits = []
    if "commands" in triggers and call.commands:
        for prefix in filter(call.commands.matches, triggers["commands"]):
            hits.append(TriggerHit("command", prefix, True))
    if "paths" in triggers and call.paths:
        for glob, is_changed in match_paths(triggers["paths"], call.paths):
            hits.append(TriggerHit("file", glob, is_changed))
    if "errors" in triggers and call.error_text:
        for substring in triggers["errors"]:
            if (normalized := _normalize_trigger(substring)) and normalized in call.error_text:
                hits.append(TriggerHit("error", substring, False))
    return hits


def match_memories(memories: Iterable[Memory], call: ParsedCall) -> list[TriggerMatch]:
    return [
        TriggerMatch(memory, channel, trigger, is_deniable and memory.enforcement == "block")
        for memory in memories
        for channel, trigger, is_deniable in match_triggers(memory.triggers, call)
    ]


def match_event(
    context: Context, projects: Sequence[str | None], event: HookEvent
) -> list[TriggerMatch]:
    """Match the tool call of `event` against the memories that `projects` may read.

    A private memory matches only where it blocks. Its text and triggers must not be shown.
    """
    if not (triggers := load_active_triggers(context.store)):
        return []
    call = ParsedCall.from_event(event)
    superproject_calls = _parse_for_superprojects(context, event) if len(projects) > 1 else {}
    ids = [
        memory_id
        for each in (call, *superproject_calls.values())
        for memory_id in triggers
        if match_triggers(triggers[memory_id], each)
    ]
    if not ids:
        return []
    memories = context.memories.where(
        f"id IN (SELECT value FROM json_each(:ids)) AND (({READABLE}) OR ({_BLOCKING}))",
        {"ids": json.dumps(ids), "now": time.time(), "projects": json.dumps(projects)},
    )
    matches = (
        match
        for memory in memories
        for match in match_memories([memory], superproject_calls.get(memory.project, call))
    )
    return [match for match in matches if match.is_blocking or match.memory.sensitivity == "normal"]


def _parse_for_superprojects(context: Context, event: HookEvent) -> dict[str | None, ParsedCall]:
    """Return the call by project id, since a superproject's paths are relative to its own root."""
    if (launch := event.directory) is None:
        return {}
    event = replace(event, working_directory=event.working_directory or launch)
    return {
        project.id: ParsedCall.from_event(replace(event, directory=repository.checkout))
        for repository in list_superproject_repositories(launch)
        if (project := context.projects.find_by_directory(repository.checkout))
    }


def load_active_triggers(store: Store) -> dict[str, Triggers]:
    """Return the triggers by memory id. They are cached until any process appends an event."""
    head = store.fetch_scalar(HEAD_QUERY)
    cached = _cached_triggers.get(store)
    if cached is None or cached[0] != head:
        rows = store.query(
            "SELECT id, triggers FROM memories WHERE status = 'active' AND triggers != '{}'"
        )
        cached = _cached_triggers[store] = (head, {id_: json.loads(text) for id_, text in rows})
    return cached[1]
