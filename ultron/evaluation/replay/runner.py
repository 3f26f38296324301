"""Sends a conversation's events to the hooks of a sandbox, and records what they give."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ultron.base import progress
from ultron.base.errors import UltronError
from ultron.clients.hook_event import TOOL_EVENTS, HookEvent
from ultron.clients.records import ToolCall
from ultron.clients.tools import describe_call
from ultron.delivery.matching import match_event
from ultron.evaluation.replay.conversations import PastConversation, iter_turns, list_conversations
from ultron.evaluation.replay.events import EventBuilder, Step, restrict_to_hook
from ultron.evaluation.replay.report import Delivery, Repeat, ReplayedConversation, ReplayReport
from ultron.evaluation.replay.sandbox import MemoryTimeline, Sandbox
from ultron.history.masking import QuoteMask
from ultron.history.scrubbing import QuoteScrubber
from ultron.history.tombstones import ConversationTombstones
from ultron.kernel.context import Context
from ultron.kernel.erasure.tombstones import read_tombstones
from ultron.recall.pack import count_tokens

_SUBJECT_CHARACTERS = 120
_REDACTED_CHARACTERS = 4000  # so that a secret which spans the truncation point is detected

ErrorFinder = Callable[[HookEvent, Mapping[str, str]], Iterable[tuple[str, str | None]]]
"""Takes a tool result and the channel of each memory that was in context before the call. Yields
each known error in the result, with the channel of its lesson or None."""


class ReplayOptions(NamedTuple):
    as_of: float | None = None
    at_conversation_time: bool = False
    project_id: str | None = None
    limit: int | None = None
    find_errors: ErrorFinder | None = None


def replay_transcripts(
    context: Context, sandbox: Sandbox, paths: Iterable[Path], options: ReplayOptions
) -> ReplayReport:
    report = ReplayReport()
    conversations = _select(context, list_conversations(paths, report.problems), options)
    is_past = options.at_conversation_time or options.as_of is not None
    timeline = MemoryTimeline(sandbox.context) if is_past else None
    forgotten = read_tombstones(context.home)
    scrubber, seen = QuoteScrubber(forgotten.values()) if forgotten else None, set[int]()
    for index, conversation in enumerate(conversations):
        progress.report("Replaying conversations", index, len(conversations))
        if timeline:
            timeline.advance_to(conversation.started_at if options.as_of is None else options.as_of)
        if (timeline or not index) and (failure := sandbox.engine.update_index()):
            report.problems.append(f"Prompts were matched by keywords only: {failure}")
        replay = _ConversationReplay(context, sandbox, conversation, report, scrubber, options)
        try:
            replay.run(seen)
        except UltronError as error:
            report.problems.append(str(error))
    errors = sandbox.context.store.query("SELECT event, error FROM hook_runs WHERE error NOT NULL")
    report.problems += [f"The {event} hook raised {error}" for event, error in errors]
    report.problems = list(dict.fromkeys(report.problems))
    return report


def _select(
    context: Context, conversations: Sequence[PastConversation], options: ReplayOptions
) -> list[PastConversation]:
    tombstones, selected = ConversationTombstones(context.home), []
    for each in conversations:
        project = context.access.identify_caller(None, None, each.directory or None).project
        if options.project_id in (None, project) and not tombstones.covers_conversation(
            each.id, project, each.directory, each.started_at
        ):
            selected.append(each)
    return selected[-options.limit :] if options.limit else selected


class _ConversationReplay:
    def __init__(
        self,
        context: Context,
        sandbox: Sandbox,
        conversation: PastConversation,
        report: ReplayReport,
        scrubber: QuoteScrubber | None,
        options: ReplayOptions,
    ) -> None:
        self._context, self._sandbox, self._conversation = context, sandbox, conversation
        self._report, self._scrubber = report, scrubber
        self._find_errors = options.find_errors or self._match_error_triggers
        self._caller = sandbox.context.access.identify_caller(
            conversation.client, conversation.id, conversation.directory or None
        )
        self._totals = ReplayedConversation(
            conversation.id, conversation.client, conversation.directory, conversation.started_at
        )
        self._channels: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By agent, the channel of each memory in its context. Values are replaced, not mutated."""
        self._channels_by_response: dict[int, dict[str, str]] = {}
        self._denied_calls: set[str] = set()
        self._repeated_lessons: set[str] = set()

    def run(self, seen: set[int]) -> None:
        builder, totals = EventBuilder(self._conversation), self._totals
        self._report.conversations.append(totals)
        for turn in iter_turns(self._context, self._conversation, seen):
            totals.turns = turn.number
            totals.private_turns += turn.is_private
            for step in (step for record in turn.records for step in builder.iter_steps(record)):
                # The start and a compaction reveal nothing of a private turn, and outlast it.
                if not turn.is_private or step.event.name in ("SessionStart", "PreCompact"):
                    self._run_step(step)

    def _run_step(self, step: Step) -> None:
        event = step.event
        if event.name == "PreCompact":
            self._channels[event.agent] = {}
        elif event.name == "PreToolUse":
            self._totals.tool_calls += 1
            # The model wrote all calls of a response before it saw the result of any.
            self._channels_by_response.setdefault(step.response, self._channels[event.agent])
        elif event.name in TOOL_EVENTS:
            if step.call_id in self._denied_calls:
                return
            self._record_repeats(step)
        if hook_event := restrict_to_hook(event):
            self._send_event(step._replace(event=hook_event))

    def _send_event(self, step: Step) -> None:
        store, outputs = self._sandbox.context.store, list[bytes]()
        last_id = store.fetch_scalar("SELECT coalesce(max(id), 0) FROM recalls")

        def receive(output: bytes) -> bool:
            outputs.append(output)
            return True

        self._sandbox.handle_hook(step.event, receive)
        if not any(outputs):
            return
        reply = json.loads(outputs[0])
        details = reply.get("hookSpecificOutput", {})
        denial = details.get("permissionDecisionReason") or reply.get("reason")
        task = details.get("tool_input", {}).get("prompt", "").strip()
        if not (text := denial or details.get("additionalContext") or task):
            return
        rows = store.query(
            "SELECT memory_id, coalesce(injections.channel, recalls.channel), memories.text"
            " FROM recalls"
            " JOIN injections ON recall_id = recalls.id JOIN memories ON memories.id = memory_id"
            " WHERE recalls.id > ? ORDER BY recalls.id, rank",
            [last_id],
        )
        channels, agent = {row[0]: row[1] for row in rows}, step.event.agent
        self._channels[agent] = channels | self._channels[agent]
        self._report.lessons |= {row[0]: row[2] for row in rows}
        if denial:
            self._denied_calls.add(step.call_id)
        channel, tokens = rows[0][1] if rows else "hint", count_tokens(text)
        self._totals.tokens += tokens
        self._report.deliveries.append(
            Delivery(*self._locate(step), step.event.name, channel, tokens, (*channels,), text)
        )

    def _record_repeats(self, step: Step) -> None:
        channels = self._channels_by_response.get(step.response, {})
        for lesson, channel in dict(self._find_errors(step.event, channels)).items():
            is_first = lesson not in self._repeated_lessons
            self._repeated_lessons.add(lesson)
            self._report.repeats.append(Repeat(*self._locate(step), lesson, is_first, channel))

    def _match_error_triggers(
        self, event: HookEvent, channels: Mapping[str, str]
    ) -> Iterator[tuple[str, str | None]]:
        projects = [self._caller.project, *self._caller.superprojects]
        hook_event = restrict_to_hook(event)
        if not (hook_event and hook_event.tool_output):
            return
        for match in match_event(self._sandbox.context, projects, hook_event):
            if match.channel == "error":
                self._report.lessons[match.memory.id] = match.memory.text
                yield match.memory.id, channels.get(match.memory.id)

    def _locate(self, step: Step) -> tuple[str, int, str, float, str]:
        subject = self._describe_subject(step)
        return self._conversation.id, self._totals.turns, step.event.agent, step.at, subject

    def _describe_subject(self, step: Step) -> str:
        context, caller, event = self._context, self._caller, step.event
        text = "After a compaction" if event.source == "compact" else event.prompt
        if event.tool_name:
            action = describe_call(ToolCall(0, "", "", event.tool_name, event.tool_input))
            paths = (path.removeprefix(f"{caller.directory}/") for path in action.paths)
            text = action.text or " ".join([event.tool_name, *paths])
        if not text or not context.switches.is_on(
            "capture",
            project=caller.project,
            directory=caller.directory,
            conversation=caller.conversation,
            at=step.at,
        ):
            return ""
        text = context.redact(text[:_REDACTED_CHARACTERS]).text
        if self._scrubber:
            [text] = self._scrubber.scrub_texts([text])
        text = QuoteMask(context.store, within=text).mask_text(text)
        return " ".join(text.split())[:_SUBJECT_CHARACTERS]
