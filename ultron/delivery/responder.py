"""Builds the response to one hook event, and logs it once the client has received it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ultron.base.fault_log import log_fault
from ultron.clients.context_window import find_delegated_task, read_task
from ultron.clients.hook_event import TOOL_EVENTS, TRIAL_PREFIX, HookEvent
from ultron.clients.registry import resolve_client
from ultron.delivery.context_state import Channel, ContextState
from ultron.delivery.context_tracker import is_context_reset
from ultron.delivery.delegations import pop_task, record_delegation
from ultron.delivery.late_recall import find_degraded_prompt
from ultron.delivery.recall_log import RecallLog
from ultron.delivery.statistics import is_failing
from ultron.kernel.access import Caller
from ultron.kernel.context import Context
from ultron.recall.loaded_files import LoadedFiles, build_file_finder
from ultron.recall.pack import count_tokens, render_pack

if TYPE_CHECKING:
    from ultron.delivery.matching import TriggerMatch
    from ultron.recall.engine import Engine
    from ultron.recall.results import Recall

MAX_OUTPUT_BYTES = 9_900
HISTORY_NOTICE = (
    "past conversations can be made searchable, for you and your assistants."
    " `ultron history index` turns that on, and stores a redacted copy on this machine."
)
_HAS_DOCUMENTS = (
    "SELECT EXISTS (SELECT 1 FROM memories INDEXED BY memories_with_origin"
    " WHERE origin IS NOT NULL AND status = 'active')"
    " OR EXISTS (SELECT 1 FROM shared_copies) OR EXISTS (SELECT 1 FROM document_statements)"
)
_HISTORY_NOTICE_KEY = "history_notice_shown"


class Responder:
    """Each `add_*` method imports its own dependencies: without a daemon, imports are the cost."""

    def __init__(self, context: Context, event: HookEvent) -> None:
        self._context, self._event = context, event
        self._log = RecallLog(context)
        self._state: ContextState | None = None
        self._started_at = time.time()
        self._started = time.perf_counter()
        self._latency_ms = 0.0
        self._error_type: str | None = None
        self._blocks: list[str] = []
        self._messages: list[str] = []
        self._injections: list[tuple[Channel, Recall, Mapping[str, Channel]]] = []
        self._has_history_notice = False
        self._denial = ""

    @cached_property
    def caller(self) -> Caller:
        event = self._event
        directory = str(event.directory) if event.directory else None
        return self._context.access.identify_caller(event.client, event.conversation, directory)

    @cached_property
    def _has_documents(self) -> bool:
        return bool(self._context.store.fetch_scalar(_HAS_DOCUMENTS))

    @cached_property
    def _launch_files(self) -> LoadedFiles:
        """The client's own instruction files. After an error none, so every memory is given."""
        with self.suppress_errors():
            if self._has_documents:
                from ultron.delivery.client_files import list_launch_files

                is_subagent = bool(self._open_context().agent)
                return list_launch_files(self._context, self._event, is_subagent=is_subagent)
        return {}

    def add_message(self, message: str) -> None:
        """Add a line for the person, which the model does not see."""
        self._messages.append(f"ULTRON: {message}")

    def add_context(self, block: str) -> None:
        """Add text for the model. The latest blocks are dropped first if the output is too long."""
        if block:
            self._blocks.append(block)

    def add_start_context(self) -> None:
        if is_context_reset(self._event):
            self.record_compaction()
        if self._context.access.is_enabled("injection", self.caller):
            self._add_standing_memories()

    def add_subagent_context(self, engine: Engine) -> None:
        """Add the pins, rules and frequent lessons, and what recall finds for the task."""
        event = self._event
        if not event.agent or not self._context.access.is_enabled("injection", self.caller):
            return
        self._add_standing_memories()
        task = event.prompt
        if not task and self._has_late_prompts():
            # The parent's transcript can lag, so the first tool event recalls for the exact task.
            self._open_context().needs_task = True
            task = pop_task(event) or find_delegated_task(event)
        if task:
            self._add_prompt_recall(engine, task, "task")

    def _add_standing_memories(self) -> None:
        from ultron.delivery.start_context import build_start_context

        state, caller = self._open_context(), self.caller
        recall, omitted_ids = build_start_context(
            self._context,
            [caller.project, *caller.superprojects],
            self._list_given_ids(),
            has_recent_work=not state.agent,
            loaded_files=self._launch_files,
        )
        state.needs_start = False
        if recall.memories:
            self._add_recall("start", recall)
        if omitted_ids and self._event.name == "SessionStart" and not state.agent:
            self.add_message(
                f"{len(omitted_ids):,} of your pins and rules did not fit the budget"
                " and were left out."
            )

    def add_handoff(self) -> None:
        from ultron.delivery.handoff import build_handoff

        is_new = self._event.source in ("", "startup", "clear")
        if is_new and self._context.access.is_enabled("injection", self.caller):
            self.add_context(build_handoff(self._context, self.caller))

    def add_history_notice(self) -> None:
        """Tell the person once how to turn the history on, if an installation left it unset."""
        context = self._context
        if context.settings.is_set("history.enabled") or not context.home.receipt.exists():
            return
        if not context.store.get_meta(_HISTORY_NOTICE_KEY):
            self.add_message(HISTORY_NOTICE)
            self._has_history_notice = not (self._event.conversation or "").startswith(TRIAL_PREFIX)

    def add_prompt_context(self, engine: Engine) -> None:
        from ultron.delivery.guidance import build_guidance
        from ultron.recall.embedding.profiles import is_keywords_profile

        context = self._context
        if not context.access.is_enabled("injection", self.caller):
            return
        with self.suppress_errors():
            self._log.end_delegations(self._event)
            state = self._open_context()
            if state.given_ids and self._event.transcript and self._has_late_prompts():
                state.needs_task = True  # a rewind is not in the transcript until this prompt is
            if state.needs_start:
                self._add_standing_memories()
        with self.suppress_errors():
            channel: Channel = "task" if self._event.agent else "prompt"
            recall = self._add_prompt_recall(engine, self._event.prompt, channel)
            expects_models = not is_keywords_profile(context.settings["recall.profile"])
            if recall.degraded and recall.memories and expects_models:
                self.add_message(f"recall is degraded. {recall.trace['degraded']}.")
        if not self._event.agent:
            with self.suppress_errors():
                self.add_context(build_guidance(context, engine, self._event))

    def _add_prompt_recall(self, engine: Engine, prompt: str, channel: Channel) -> Recall:
        from ultron.delivery.prompt_recall import recall_for_prompt

        caller, is_task = self.caller, channel == "task"
        previous = "" if is_task else self._log.get_previous_prompt(caller.conversation)
        recall = recall_for_prompt(
            engine, caller, prompt, self._list_given_ids(), previous, self._launch_files
        )
        if recall.memories or not is_task:
            self._add_recall(channel, recall)
        return recall

    def add_tool_context(self, get_engine: Callable[[], Engine]) -> None:
        """Deny the call, or add the memories that it triggers. Few calls need the engine."""
        from ultron.delivery.matching import match_event

        context, event, caller = self._context, self._event, self.caller
        if not context.access.is_enabled("injection", caller):
            return
        projects = [caller.project, *caller.superprojects]
        with self.suppress_errors():
            tool_kind = resolve_client(event.client).tool_kinds.get(event.tool_name)
            if tool_kind == "delegation" and event.name != "PreToolUse":
                self._log.end_delegations(event)
            elif tool_kind == "delegation" and self._has_late_prompts():
                record_delegation(event)
            if matches := match_event(context, projects, event):
                self._add_matches(projects, matches)
        with self.suppress_errors():
            if event.accepts_context and not self._denial:
                self._add_pending_context(get_engine)
                self._add_late_recall(get_engine)
        if event.name == "PostToolUse":
            from ultron.delivery.style_warning import build_style_warning

            self.add_context(build_style_warning(context, event))

    def _add_matches(self, projects: list[str | None], matches: list[TriggerMatch]) -> None:
        from ultron.delivery.tool_context import build_denial, select_triggered

        if self._event.name == "PreToolUse" and (denial := build_denial(matches)):
            self._injections, self._denial = [("block", denial, {})], denial.text
            self._open_context()
            return
        if not self._event.accepts_context:
            return
        given_ids = self._list_given_ids()
        with self.suppress_errors():
            given_ids |= self._list_loaded_ids([m for m in matches if m.memory.id not in given_ids])
        if triggered := select_triggered(self._context, projects, matches, given_ids):
            channels = triggered.channels
            self._add_recall(next(iter(channels.values())), triggered.recall, channels)

    def _list_loaded_ids(self, matches: list[TriggerMatch]) -> set[str]:
        """Return the memories that the client loaded at launch, or loads with this tool call."""
        if not (matches and self._has_documents):
            return set()
        from ultron.delivery.client_files import list_call_files

        event, state = self._event, self._open_context()
        texts = {m.memory.id: (m.memory.text, m.memory.title) for m in matches}
        find_file = build_file_finder(self._launch_files)
        launch_ids = {id_ for id_ in texts if find_file(*texts[id_])}
        if not (other_ids := texts.keys() - launch_ids):
            return launch_ids
        files = list_call_files(self._context, event, is_subagent=bool(state.agent))
        find_file = build_file_finder(files)
        call_ids = {id_ for id_ in other_ids if find_file(*texts[id_])}
        # The user may still refuse an edit or a command. A read has no later event.
        is_read = resolve_client(event.client).tool_kinds.get(event.tool_name) == "read"
        if is_read or event.name == "PostToolUse":
            state.loaded_ids |= call_ids
        return launch_ids | call_ids

    def _add_pending_context(self, get_engine: Callable[[], Engine]) -> None:
        """Add what a start event could not: the pins and rules, or the recall for a task."""
        event = self._event
        if not (self._state or self._log.has_pending_delivery(event)):
            return
        state = self._open_context()
        has_loss = state.needs_start
        if has_loss:
            self._add_standing_memories()
        if not state.needs_task:
            return
        if state.agent:
            task = read_task(event)
        else:
            task = self._log.get_previous_prompt(event.conversation) if has_loss else ""
        if task:
            self._add_prompt_recall(get_engine(), task, "task")
        state.needs_task = bool(state.agent) and not task

    def _has_late_prompts(self) -> bool:
        return resolve_client(self._event.client).records_prompts_late

    def _add_late_recall(self, get_engine: Callable[[], Engine]) -> None:
        find_prompt = partial(find_degraded_prompt, self._context, self._event)
        if not find_prompt() or get_engine().embed([]) is None:
            return
        # The second look-up holds the context's lock, since parallel calls race for the recall.
        if not self._open_context().agent and (prompt := find_prompt()):
            self._event = replace(self._event, prompt=prompt)
            self._add_prompt_recall(get_engine(), prompt, "prompt")

    def record_compaction(self) -> None:
        self._log.reset_context(self._event)

    def build_output(self) -> bytes:
        """Return the JSON for the client, or nothing."""
        self._latency_ms = (time.perf_counter() - self._started) * 1000
        while len(output := self._encode_output()) > MAX_OUTPUT_BYTES and len(self._blocks) > 1:
            dropped = self._blocks.pop()
            self._injections = [each for each in self._injections if each[1].text != dropped]
        if self._state and not output:
            self._state.release()
        return output

    def record_response(self, *, delivered: bool) -> None:
        """Write the logs. This runs after the response is sent, so that it adds no latency."""
        event = self._event
        with self.suppress_errors():
            self._record_deliveries(delivered)
        if self._state:
            self._state.release()
        with self.suppress_errors():
            if self._has_history_notice and delivered:
                self._context.store.set_meta(_HISTORY_NOTICE_KEY, "1")
        with self.suppress_errors():
            has_result = self._blocks or self._denial or self._error_type
            is_unlogged = event.name in TOOL_EVENTS and not has_result
            if is_unlogged and not is_failing(self._context.store, event.client, event.name):
                return
            run = (event.client, event.name, self._latency_ms, self._error_type)
            names = ("SessionStart", "UserPromptSubmit", "PostToolUse")
            if self._log.record_hook_run(*run) and event.name in names:
                self._context.access.record_directory(self.caller)

    def _record_deliveries(self, delivered: bool) -> None:
        state = self._state or ContextState(self._event.agent)
        state.save(delivered)
        for channel, recall, channels in self._injections if delivered else ():
            self._log.record(
                channel,
                self.caller,
                self._event.prompt if channel == "prompt" else "",
                recall,
                self._latency_ms,
                at=self._started_at,
                agent=state.agent,
                channels=channels,
            )

    @contextmanager
    def suppress_errors(self) -> Iterator[None]:
        """Log an exception and continue, so that one failing step does not break the prompt."""
        try:
            yield
        except Exception as error:
            self._error_type = type(error).__name__
            log_fault(f"the {self._event.name} hook", error)

    def _open_context(self) -> ContextState:
        self._state = self._state or self._log.open_context(self._event)
        return self._state

    def _list_given_ids(self) -> frozenset[str]:
        """Return the memories in the context, and those already in this response."""
        added_ids = {hit.id for _, recall, _ in self._injections for hit in recall.memories}
        return self._open_context().given_ids | added_ids

    def _add_recall(
        self, channel: Channel, recall: Recall, channels: Mapping[str, Channel] | None = None
    ) -> None:
        """Add `recall`. After another one, it is shortened to the space that remains."""
        while self._injections and recall.memories and not self._has_space_for(recall.text):
            memories = recall.memories[:-1]
            text = render_pack(memories)
            recall = replace(recall, memories=memories, text=text, tokens=count_tokens(text))
        self._injections.append((channel, recall, channels or {}))
        self.add_context(recall.text)

    def _has_space_for(self, block: str) -> bool:
        output = self._event.encode_reply("\n".join([*self._blocks, block]), "")
        return len(output) <= MAX_OUTPUT_BYTES

    def _encode_output(self) -> bytes:
        return self._event.encode_reply(
            "\n".join(self._blocks), "\n".join(self._messages), self._denial
        )
