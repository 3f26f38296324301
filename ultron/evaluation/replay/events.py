"""Converts a conversation's records to the hook events that its client would have sent."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ultron.clients import records
from ultron.clients.boundaries import Compaction, ResponseStart
from ultron.clients.hook_event import TOOL_EVENTS, HookEvent, truncate_output
from ultron.clients.registry import get_client
from ultron.evaluation.replay.conversations import PastConversation
from ultron.kernel.validation import sanitize_text


class Step(NamedTuple):
    at: float
    event: HookEvent
    response: int = 0
    """For a tool event, the model response that made the call; they are numbered from 1."""
    call_id: str = ""


class EventBuilder:
    def __init__(self, conversation: PastConversation) -> None:
        directory = Path(conversation.directory) if conversation.directory else None
        self._client = get_client(conversation.client)
        self._template = HookEvent(
            conversation.client, "", conversation.id, directory, working_directory=directory
        )
        self._started_agents: set[str] = set()
        self._types_by_task: dict[str, str] = {}
        self._types_by_agent: dict[str, str] = {}
        self._response_count = 0
        self._responses: dict[str, tuple[ResponseStart | None, int]] = {}
        """The open response of each agent, and its number."""
        self._pending_calls: dict[tuple[str, str], Step] = {}

    def iter_steps(self, record: records.Record) -> Iterator[Step]:
        agent, at = record.agent, record.at
        if isinstance(record, records.ToolCall) and "prompt" in record.arguments:
            agent_type = record.arguments.get("subagent_type") or "general-purpose"
            self._types_by_task[str(record.arguments["prompt"]).strip()] = str(agent_type)
        elif isinstance(record, records.Delegation):
            self._types_by_agent.setdefault(agent, self._types_by_task.get(record.text.strip(), ""))
        event = replace(self._template, agent=agent, agent_type=self._types_by_agent.get(agent, ""))
        if agent not in self._started_agents:
            self._started_agents.add(agent)
            if agent:
                task = record.text if isinstance(record, records.Delegation) else ""
                # Gemini CLI's reply appends the context to this argument.
                event = replace(event, tool_input={"prompt": ""})
                yield Step(at, replace(event, name="SubagentStart", prompt=sanitize_text(task)))
            else:
                yield Step(at, replace(event, name="SessionStart", source="startup"))
        start, number = self._responses.get(agent, (None, 0))
        if isinstance(record, records.Prompt | records.Interjection) and record.text:
            yield Step(
                at, replace(event, name="UserPromptSubmit", prompt=sanitize_text(record.text))
            )
        elif isinstance(record, Compaction):
            yield Step(at, replace(event, name="PreCompact"))
            if self._client.reports_compaction:
                yield Step(at, replace(event, name="SessionStart", source="compact"))
        elif isinstance(record, ResponseStart) and not (start and start.id == record.id):
            self._open_response(agent, record)
        elif isinstance(record, records.ToolCall):
            directory = start.working_directory if start else ""
            event = replace(
                event,
                name="PreToolUse",
                tool_name=record.name,
                tool_input=record.arguments,
                working_directory=Path(directory) if directory else event.directory,
            )
            step = Step(at, event, number or self._open_response(agent, None), record.id)
            self._pending_calls[agent, record.id] = step
            yield step
        elif isinstance(record, records.ToolResult):
            if start is None:  # without response ids, a result ends the response
                self._responses.pop(agent, None)
            if call := self._pending_calls.pop((agent, record.call_id), None):
                yield call._replace(at=at, event=self._build_result_event(call.event, record))

    def _open_response(self, agent: str, start: ResponseStart | None) -> int:
        self._response_count += 1
        self._responses[agent] = (start, self._response_count)
        return self._response_count

    def _build_result_event(self, call: HookEvent, result: records.ToolResult) -> HookEvent:
        has_failure_event = "PostToolUseFailure" in self._client.known_events
        return replace(
            call,
            name="PostToolUseFailure" if result.failed and has_failure_event else "PostToolUse",
            tool_output=result.text,
            tool_failed=result.failed,
        )


def restrict_to_hook(event: HookEvent) -> HookEvent | None:
    """Return what the installed hook receives of `event`; None if its matcher excludes the tool."""
    if event.name not in TOOL_EVENTS:
        return event
    client = get_client(event.client)
    kind, matcher = client.tool_kinds.get(event.tool_name), client.events.get(event.native_name)
    # A client's hooks may know a tool by another name of the same kind.
    aliases = [name for name, other in client.tool_kinds.items() if kind == other == "command"]
    if not any(re.search(matcher or "", name) for name in (event.tool_name, *aliases)):
        return None
    if event.name == "PreToolUse":
        return replace(event, accepts_context=client.accepts_context_before_call)
    if kind in ("read", "edit") and not event.tool_failed:
        return replace(event, tool_output="")
    return replace(event, tool_output=sanitize_text(truncate_output(event.tool_output)))
