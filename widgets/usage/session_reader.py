"""Reads one conversation, from the history or from its transcript."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from ultron.application.brain import Brain
from ultron.application.sessions import PROSE_ROLES, SPEAKERS, Sessions
from ultron.base.times import parse_time
from ultron.history.conversations import StoredMessage
from ultron.history.excerpts import split_passage
from ultron.history.hits import ROLE_LABELS
from ultron.history.results import HistoryHit
from ultron.usage.transcript_text import Turn
from ultron_widgets.kit import (
    Badge,
    Button,
    Card,
    Code,
    Column,
    Content,
    Goto,
    Inline,
    Live,
    Notice,
    Panel,
    Row,
    Select,
    Span,
    Spans,
    Stack,
    Table,
    Tabs,
    Text,
    Toggle,
    formatted,
)
from ultron_widgets.usage.session_actions import (
    ERASE_QUESTION,
    build_details,
    build_memory_form,
    capture_conversation,
    erase_conversation,
)

MESSAGES_PER_PAGE = 50
MAX_MESSAGE_LENGTH = 4000
USAGE_COLUMNS = [Column("tokens", format="compact"), Column("cost_usd", "Cost", "money")]
SPEAKER_TONES = {"you": "info", "task": "info", "assistant": "good", "error": "bad"}
_CONTEXT_MESSAGES, _CONTEXT_CHARACTERS = 2, 300


def build_reader_panel(
    brain: Brain,
    sessions: Sessions,
    conversation: str,
    hit: HistoryHit | None,
    back: Goto,
    turn: int | None = None,
    at: float = 0.0,
) -> Panel:
    """`conversation` is an id or a unique prefix. `back` leads to the list or the search."""
    row = sessions.get_conversation(conversation)
    conversation, agents = row["id"], sessions.list_agents(row["id"])
    transcript = _TranscriptReader(sessions, conversation, agents)
    tabs: dict[str, Callable[[], Content]] = {}
    if hit or turn or row["in_history"]:
        tabs["History"] = _HistoryReader(brain, sessions, conversation, hit, turn, at).build_content
    if row["on_disk"]:
        tabs["Transcript"] = transcript.build_content
    is_readable = bool(tabs)
    tabs |= {
        "Memories": lambda: Table(
            lambda: sessions.list_memories(conversation),
            ["direction", "text", Column("status", format="badge")],
            empty="This conversation gave no memory and got none.",
        ),
        "Sub-agents": lambda: Table(
            agents, ["agent", "model", "calls", *USAGE_COLUMNS], empty="It started no sub-agent."
        ),
        "Details": lambda: Live(lambda: build_details(sessions.get_conversation(conversation))),
    }

    def erase_and_leave() -> Notice | Goto:
        toast = erase_conversation(brain, row)
        if toast.tone == "warn":  # navigation would discard the warning
            return Notice(toast.text, Button("Continue", lambda: back), tone="warn")
        return back

    return Panel(
        brain,
        row["title"] or conversation,
        Tabs(tabs, None if is_readable else "Details"),
        about=" · ".join(
            filter(None, [row["client"], row["project"], formatted(row["started_at"], "time")])
        ),
        tools=[
            Button("Back to results" if hit else "All sessions", lambda: back, tone="quiet"),
            Button("Capture", partial(capture_conversation, sessions, row))
            if row["on_disk"]
            else None,
            Button("Erase", erase_and_leave, tone="danger", confirm=ERASE_QUESTION)
            if row["in_history"]
            else None,
        ],
        frame=lambda: transcript.read_turns()[0],
    )


class _Pager:
    def __init__(self) -> None:
        self.offset = 0

    def set_offset(self, offset: int) -> None:
        self.offset = max(offset, 0)

    def build_controls(self, total: int) -> Inline:
        start, end = self.offset, min(self.offset + MESSAGES_PER_PAGE, total)
        previous = start - MESSAGES_PER_PAGE
        return Inline(
            Text(f"{min(start + 1, end)} to {end} of {total:,} messages", "muted"),
            Button("Earlier", partial(self.set_offset, previous)) if start else None,
            Button("Later", partial(self.set_offset, end)) if end < total else None,
        )


class _TranscriptReader:
    def __init__(self, sessions: Sessions, conversation: str, agents: list[Row]) -> None:
        self._sessions, self._conversation, self._pager = sessions, conversation, _Pager()
        self._has_agents = bool(agents)
        threads = {"": "Main conversation"} | {
            agent["agent"]: f"Sub-agent {agent['agent']}" for agent in agents
        }
        self._thread = Select("thread", threads, on_change=lambda _: self._pager.set_offset(0))
        self._tools = Toggle("show_tool_calls", on_change=lambda _: self._pager.set_offset(0))

    def build_content(self) -> Content:
        thread = self._thread if self._has_agents else None
        return [Inline(thread, self._tools), Live(self._build_page)]

    def read_turns(self, offset: int = 0, limit: int | None = None) -> tuple[list[Turn], int]:
        agent, tools = self._thread.value, self._tools.value
        return self._sessions.read_turns(
            self._conversation, agent=agent, tools=tools, offset=offset, limit=limit
        )

    def _build_page(self) -> Content:
        turns, total = self.read_turns(self._pager.offset, MESSAGES_PER_PAGE)
        messages = [_build_message(turn.speaker, turn.at, turn.text) for turn in turns]
        return [self._pager.build_controls(total), messages]


class _HistoryReader:
    def __init__(
        self,
        brain: Brain,
        sessions: Sessions,
        conversation: str,
        hit: HistoryHit | None,
        turn: int | None,
        at: float,
    ) -> None:
        self._brain, self._sessions, self._conversation = brain, sessions, conversation
        self._hit, self._pager = hit, _Pager()
        self._turn, self._at = hit.turn if hit else turn, at
        self._passage = split_passage(hit.text) if hit else []
        self._needs_seek = True
        self._tools = Toggle(
            "tools", label="Show tool calls and sub-agents", on_change=self._request_seek
        )

    def build_content(self) -> Content:
        return Live(self._build_page)

    def _request_seek(self, _: bool) -> None:
        self._needs_seek = True

    def _build_page(self) -> Content:
        stored = self._sessions.read_history(self._conversation)
        focus, neighbors = self._find_focus(stored.messages)
        messages = [
            message
            for message in stored.messages
            if self._tools.value
            or (message.role in PROSE_ROLES and not message.agent)
            or self._find_passage_spans(message)
            or message in neighbors
        ]
        is_seeking, self._needs_seek = self._needs_seek, False
        if is_seeking:
            self._pager.set_offset(
                messages.index(neighbors[0]) if focus else self._find_hit_offset(messages)
            )
        page = messages[self._pager.offset : self._pager.offset + MESSAGES_PER_PAGE]

        def get_group(message: StoredMessage) -> tuple[int, bool]:
            return message.turn, message is focus if focus else message.turn == self._turn

        cards = [
            Card(
                f"Turn {turn}",
                [self._build_stored_message(message, stored.project) for message in group],
                highlighted=is_target,
                scroll_into_view=is_seeking and is_target,
            )
            for (turn, is_target), group in groupby(page, get_group)
        ]
        return [Inline(self._pager.build_controls(len(messages)), self._tools), cards]

    def _find_focus(
        self, messages: list[StoredMessage]
    ) -> tuple[StoredMessage | None, list[StoredMessage]]:
        """Return the turn's message nearest to `at`, and a slice of the turn that includes it."""
        in_turn = [message for message in messages if message.turn == self._turn]
        if not (self._at and in_turn):
            return None, []

        def get_distance(message: StoredMessage) -> tuple[float, bool]:
            return abs(parse_time(message.timestamp) - int(self._at)), message.role != "error"

        focus = min(in_turn, key=get_distance)
        index = in_turn.index(focus)
        return focus, in_turn[max(0, index - _CONTEXT_MESSAGES) : index + _CONTEXT_MESSAGES + 1]

    def _find_hit_offset(self, messages: list[StoredMessage]) -> int:
        """Return the index of the hit's turn, or a later one if the passage is far into it."""
        indexes = [index for index, message in enumerate(messages) if message.turn == self._turn]
        start = min(indexes, default=0)
        if not (hit := self._hit):
            return start
        matches = (
            index
            for index in indexes
            if messages[index].timestamp >= hit.timestamp
            and self._find_passage_spans(messages[index])
        )
        return max(start, next(matches, start) - _CONTEXT_MESSAGES)

    def _find_passage_spans(self, message: StoredMessage) -> list[Span]:
        if not self._hit or message.turn != self._hit.turn:
            return []
        parts = (text.removesuffix("…") for role, text in self._passage if role == message.role)
        return [
            Span(start, start + len(part), tone="info")
            for part in parts
            if part and (start := message.text.find(part)) >= 0
        ]

    def _build_stored_message(self, message: StoredMessage, project: str | None) -> Content:
        passage = f"{ROLE_LABELS[message.role]}: {message.text}"
        build_form = partial(
            build_memory_form, self._brain, self._sessions, self._conversation, project, passage
        )
        return _build_message(
            SPEAKERS.get(message.role, message.role),
            parse_time(message.timestamp),
            message.text,
            self._find_passage_spans(message),
            [
                Text(f"sub-agent {message.agent}", "muted") if message.agent else None,
                Button("Remember…", build_form, tone="quiet", refresh=False)
                if message.role in PROSE_ROLES
                else None,
            ],
        )


def _build_message(
    speaker: str, at: float, text: str, spans: Sequence[Span] = (), tools: Content = None
) -> Stack:
    """Show at most `MAX_MESSAGE_LENGTH` characters of `text`, from shortly before `spans`."""
    is_prose = speaker in ("you", "task", "assistant")
    start = max(0, min((span.start for span in spans), default=0) - _CONTEXT_CHARACTERS)
    end = start + MAX_MESSAGE_LENGTH
    prefix = "…" * (start > 0)
    visible, shift = prefix + text[start:end], len(prefix) - start
    body: Content
    if spans:
        shifted = [Span(span.start + shift, span.end + shift, tone=span.tone) for span in spans]
        body = Spans(visible, shifted, "" if is_prose else "mono")
    else:
        body = Text(visible) if is_prose else Code(visible)
    return Stack(
        Inline(
            Badge(speaker, SPEAKER_TONES.get(speaker, "")),
            Text(formatted(at or None, "time"), "muted"),
            tools,
        ),
        body,
        Inline(Button("Show all", lambda: Code(text), tone="quiet"))
        if start or end < len(text)
        else None,
        tight=True,
    )
