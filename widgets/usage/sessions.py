"""Live and past conversations: search, read, capture and resume."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ultron.application.brain import Brain
from ultron.application.sessions import Sessions
from ultron.base.times import parse_time
from ultron.clients.registry import CLIENTS
from ultron.history.excerpts import find_term_spans, split_passage
from ultron.history.hits import ROLE_LABELS
from ultron.history.results import HistoryHit, HistoryRanking
from ultron_widgets.kit import (
    Action,
    Button,
    Card,
    Column,
    Content,
    Empty,
    Goto,
    Inline,
    Live,
    Notice,
    Panel,
    Row,
    Rows,
    Select,
    Span,
    Spans,
    Stack,
    Table,
    TablePage,
    TableQuery,
    Text,
    TextInput,
    Toast,
    formatted,
)
from ultron_widgets.usage.components import NO_TRANSCRIPTS, build_backlog_notice
from ultron_widgets.usage.session_actions import (
    ERASE_QUESTION,
    build_details,
    build_memory_form,
    capture_conversation,
    erase_conversation,
)
from ultron_widgets.usage.session_reader import build_reader_panel

MAX_HITS = 20
HISTORY_OFF = (
    "The history is off: search matches keywords only, and a conversation is lost when its client"
    " deletes the transcript."
)
HISTORY_CONTENTS = (
    "ULTRON will store your past and future conversations in history.db on this machine: prompts,"
    " replies, commands, error lines and the paths of files that were read or changed, with secrets"
    " masked. It stores no file contents, and nothing said while capture was off."
)


def sessions_panel(
    brain: Brain,
    conversation: str | None = None,
    project: str | None = None,
    *,
    search: str = "",
    filters: Mapping[str, Any] | None = None,
    hit: HistoryHit | None = None,
    turn: int | None = None,
    at: float = 0.0,
) -> Panel:
    """List or search conversations, or show the one whose id is `conversation`.

    It opens at `hit`, or at the message of `turn` that is nearest to the time `at`. `project` is an
    id. `filters` may have `client`, `since`, `until` and `file`.
    """
    sessions = Sessions(brain)
    if conversation:
        back = Goto("sessions", project=project, search=search, filters=filters)
        return build_reader_panel(brain, sessions, conversation, hit, back, turn, at)
    return _Browser(brain, sessions, project, search, filters or {}).build_panel()


class _Browser:
    def __init__(
        self,
        brain: Brain,
        sessions: Sessions,
        project: str | None,
        search: str,
        filters: Mapping[str, Any],
    ) -> None:
        self._brain, self._sessions = brain, sessions
        self._search = TextInput(
            "search", search, placeholder="Why did we…? Or an error message. Press Enter."
        )
        self._project = Select(
            "project",
            lambda: {None: "All projects"} | brain.projects.get_names(),
            project,
            label="",
        )
        clients = {name: name or "All clients" for name in (None, *CLIENTS)}
        self._filters = [
            Select("client", clients, filters.get("client"), label=""),
            TextInput("since", filters.get("since") or "", kind="date"),
            TextInput("until", filters.get("until") or "", kind="date"),
            TextInput("file", filters.get("file") or "", label="Changed file", placeholder="Path"),
        ]

    def build_panel(self) -> Panel:
        # Built once: leaving a field refreshes the panel, and a rebuilt button would miss a click.
        table = self._build_table()
        enable_button = Button(
            "Turn on the history", self._enable_history, tone="primary", confirm=HISTORY_CONTENTS
        )
        history_notice = Notice(HISTORY_OFF, enable_button)
        return Panel(
            self._brain,
            "Sessions",
            Live(lambda: build_backlog_notice(self._brain)),
            Live(lambda: None if self._brain.history.is_enabled else history_notice),
            self._search,
            Inline(self._project, self._filters),
            Live(lambda: self._build_results() if self._has_query() else table),
            about="Search past conversations by question or exact text. Secrets are masked.",
            frame=self._list_rows,
            every=10,
        )

    def _get_filters(self) -> dict[str, Any]:
        values = {field.name: (field.value or "").strip() for field in self._filters}
        return {name: value for name, value in values.items() if value}

    def _has_query(self) -> bool:
        return bool(self._search.value.strip()) or "file" in self._get_filters()

    def _rank(self) -> HistoryRanking:
        return self._sessions.rank(
            self._search.value, self._project.value, k=MAX_HITS, **self._get_filters()
        )

    def _list_rows(self) -> Rows:
        return self._rank().hits if self._has_query() else self._fetch_page(TableQuery()).rows

    def _fetch_page(self, query: TableQuery) -> TablePage:
        result = self._sessions.page(
            project=self._project.value,
            sort=query.sort,
            descending=query.descending,
            offset=query.offset,
            limit=query.limit,
            **self._get_filters(),
        )
        return TablePage(*result)

    def _open_reader(self, conversation: str, hit: HistoryHit | None = None) -> Goto:
        return Goto(
            "sessions",
            conversation=conversation,
            hit=hit,
            project=self._project.value,
            search=self._search.value,
            filters=self._get_filters(),
        )

    def _enable_history(self) -> Toast:
        report = self._brain.history.index(keywords_only=True)  # the daemon embeds afterwards
        text = f"The history is on, with {report.messages:,} new messages."
        if report.problems:
            return Toast(f"{text} Skipped {len(report.problems):,}: {report.problems[0]}", "warn")
        return Toast(text)

    def _build_table(self) -> Table:
        return Table(
            columns=[
                Column("ended_at", "Last active", "ago"),
                "title",
                "project",
                "client",
                Column("state", format="badge"),
                "prompts",
                Column("cost_usd", "Cost", "money"),
            ],
            fetch=self._fetch_page,
            key="id",
            search=False,
            actions=[
                Action("Read", lambda row: self._open_reader(row["id"]), tone="primary"),
                Action(
                    "Capture",
                    partial(capture_conversation, self._sessions),
                    when=lambda row: row["on_disk"],
                ),
                Action(
                    "Erase",
                    partial(erase_conversation, self._brain),
                    confirm=ERASE_QUESTION,
                    tone="danger",
                    when=lambda row: row["in_history"],
                ),
            ],
            detail=build_details,
            empty=Empty("No conversations", NO_TRANSCRIPTS),
            export="conversations",
        )

    def _build_results(self) -> Content:
        ranking = self._rank()
        note = Text(f"Search is limited: {ranking.degraded}", "muted") if ranking.degraded else None
        cards = [self._build_hit(hit) for hit in ranking.hits]
        if "file" not in (filters := self._get_filters()):
            shown = {hit.conversation for hit in ranking.hits}
            rows = self._sessions.find_by_label(
                self._search.value, project=self._project.value, **filters
            )
            rows = [row for row in rows if row["id"] not in shown]
            cards += map(self._build_label_match, rows[: MAX_HITS - len(cards)])
        if not cards:
            hint = "No conversation seems to answer this. Try other words, or fewer filters."
            return [Empty("Nothing relevant", hint), note]
        return [note, cards]

    def _build_label_match(self, row: Row) -> Card:
        details = [formatted(row["started_at"], "time"), row["project"], row["client"]]
        return Card(
            row["title"] or row["id"],
            about=" · ".join(filter(None, [*details, row["branch"], row["id"]])),
            tools=Button("Read", partial(self._open_reader, row["id"]), refresh=False),
        )

    def _build_hit(self, hit: HistoryHit) -> Card:
        project = self._brain.projects.get_names().get(hit.project) if hit.project else None
        details = [formatted(parse_time(hit.timestamp), "time"), project, hit.client, hit.branch]
        build_form = partial(
            build_memory_form, self._brain, self._sessions, hit.conversation, hit.project, hit.text
        )
        return Card(
            hit.title or hit.conversation,
            Stack([self._build_message(*part) for part in split_passage(hit.text)], tight=True),
            about=" · ".join(filter(None, [*details, f"turn {hit.turn}"])),
            tools=[
                Button("Remember…", build_form, tone="quiet", refresh=False),
                Button("Read", lambda: self._open_reader(hit.conversation, hit), refresh=False),
            ],
        )

    def _build_message(self, role: str, text: str) -> Spans:
        label, text = f"{ROLE_LABELS[role]}: ", " ".join(text.split())
        spans = [
            Span(len(label) + start, len(label) + end)
            for start, end in find_term_spans(text, self._search.value)
        ]
        return Spans(label + text, spans, "" if role in ("prompt", "reply") else "muted")
