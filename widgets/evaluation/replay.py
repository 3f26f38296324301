"""The replay panel: whether approved lessons work, and what past conversations would be given."""

from dataclasses import asdict
from functools import partial

from ultron.application.brain import Brain
from ultron.application.replay import measure_lessons, replay
from ultron.base.constants import ALL
from ultron.evaluation.replay.report import CAVEAT, ReplayReport
from ultron.evaluation.replay.trends import TrendReport
from ultron_widgets.background import BackgroundResult
from ultron_widgets.kit import (
    Action,
    BarChart,
    Button,
    Card,
    Code,
    Column,
    Content,
    Empty,
    Inline,
    LineChart,
    Live,
    Notice,
    Panel,
    Select,
    Stat,
    Stats,
    Table,
    Tabs,
    Text,
    Toast,
)
from ultron_widgets.kit.formats import formatted
from ultron_widgets.kit.rows import Row

_LESSON_COLUMNS = (
    Column("text", "Lesson"),
    Column("rate_before", "Failed before", "percent"),
    Column("rate_after", "Failed after", "percent"),
    Column("delivered", "Given", "number"),
    Column("suggestion"),
)
_TIMELINE_COLUMNS = ("turn", "event", "channel", "subject", "memories", "tokens")


def replay_panel(brain: Brain, project: str = ALL) -> Panel:
    """Measure the lessons, and replay the conversations, of `project` in the background."""
    names = {ALL: "All projects", **{each.id: each.name for each in brain.projects.list_all()}}
    selected_id = ALL if project == ALL else brain.resolve_project_id(project)
    projects = Select("project", names, selected_id)
    as_of = Select("memories", {None: "As they are", "then": "As they were"})
    limit = Select("conversations", {25: "Latest 25", 100: "Latest 100", None: "All"}, 25)
    trends = BackgroundResult("Counting errors", partial(measure_lessons, brain))
    report = BackgroundResult(
        "Replaying conversations",
        lambda project_id, at, count: replay(brain, project=project_id, as_of=at, limit=count),
    )
    lessons_view, replay_view = _LessonsView(brain), _ReplayView()

    def clear_results() -> None:
        trends.clear()
        report.clear()

    def render_replay() -> Content:
        return report.render(replay_view.render, projects.value, as_of.value, limit.value)

    return Panel(
        brain,
        "Replay",
        Inline(projects),
        Tabs(
            {
                "Lessons": Live(lambda: trends.render(lessons_view.render, projects.value)),
                "Conversations": [Inline(as_of, limit), Live(render_replay)],
            }
        ),
        about=CAVEAT,
        tools=Button("Run again", clear_results),
        frame=lambda: measure_lessons(brain, projects.value).to_frame(),
    )


class _LessonsView:
    def __init__(self, brain: Brain) -> None:
        self._memories = brain.memories
        self._trends, self._selected_id = TrendReport(), ""
        block = Action(
            "Block",
            self._block_lesson,
            confirm=self._describe_block,
            when=lambda row: row["suggestion"] == "block",
        )
        retire = Action(
            "Retire", self._retire_lesson, when=lambda row: row["suggestion"] != "retired"
        )
        self._table = Table(
            self._list_rows,
            _LESSON_COLUMNS,
            key="id",
            filters=["suggestion"],
            actions=[block, retire],
            on_open=self._select_lesson,
            page_size=8,
            export="lessons",
        )

    def render(self, trends: TrendReport) -> Content:
        self._trends = trends
        if not trends.lessons:
            return Empty("No approved lesson has a trigger", "Approve some in the inbox.")
        return [Live(self._render_plot), self._table]

    def _list_rows(self) -> list[Row]:
        """The counts are cached, but each row shows the action that was taken since."""
        memories = self._memories.many(lesson.id for lesson in self._trends.lessons)
        rows = []
        for lesson in self._trends.lessons:
            memory, row = memories[lesson.id], asdict(lesson)
            if memory.status != "active":
                row["suggestion"] = "retired"
            elif memory.enforcement == "block":
                row["suggestion"] = "blocks"
            rows.append(row | {"text": memory.text})
        return rows

    def _render_plot(self) -> Content:
        rows = self._list_rows()
        row = next((row for row in rows if row["id"] == self._selected_id), rows[0])
        periods = [
            asdict(period) | {"label": f"{period.failed} of {period.conversations} conversations"}
            for period in self._trends.periods
            if period.id == row["id"]
        ]
        stats = [
            Stat(
                f"Failed {phase} approval",
                row[f"rate_{phase}"],
                "percent",
                f"{row[f'failed_{phase}']:,} of {row[f'conversations_{phase}']:,} conversations",
            )
            for phase in ("before", "after")
            if row[f"rate_{phase}"] is not None
        ]
        note = f"the error still followed in {row['failed_after_delivery']:,}"
        delivered = row["delivered"]
        stats.append(Stat("Conversations given it", delivered, note=note if delivered else ""))
        stats.append(Stat("Approved", row["approved_at"], "date"))
        is_actionable = row["suggestion"] in ("block", "reword", "retire")
        return [
            Text(row["text"]),
            Stats(stats),
            LineChart(
                periods,
                "at",
                "rate",
                color="phase",
                label="label",
                title="Share of conversations with this error",
                format="percent",
                x_format="date",
                y_range=(0, max([0.2, *(float(period["rate"]) for period in periods)])),
                height=190,
                empty="This lesson has no error trigger, so there is no error to count.",
            ),
            Notice(
                f"{row['suggestion'].capitalize()}. {row['reason']}",
                tone="warn" if is_actionable else "info",
            ),
        ]

    def _select_lesson(self, row: Row) -> None:
        self._selected_id = row["id"]

    def _describe_block(self, rows: list[Row]) -> Content:
        triggers = self._memories.get(rows[0]["id"]).triggers
        calls = [f"run {command}" for command in triggers.get("commands", ())]
        calls += [f"change {path}" for path in triggers.get("paths", ())]
        return [Text("Every call that does one of these will be denied:"), Code("\n".join(calls))]

    def _block_lesson(self, row: Row) -> Toast:
        change = self._memories.edit(row["id"], enforcement="block")
        return Toast("Matching calls are denied", undo=lambda: self._memories.undo(change.batch))

    def _retire_lesson(self, row: Row) -> Toast:
        change = self._memories.deprecate(row["id"])
        return Toast("Retired", undo=lambda: self._memories.undo(change.batch))


class _ReplayView:
    def __init__(self) -> None:
        self._report = ReplayReport()
        self._conversation = Select("conversation", self._list_conversations, label="")

    def render(self, report: ReplayReport) -> Content:
        self._report = report
        problems = [Notice(problem, tone="warn") for problem in report.problems[:3]]
        if not report.conversations:
            return [*problems, Empty("No conversations", "This project has no transcripts.")]
        summary = report.summarize()
        tokens, preceded = summary["tokens"][-1], summary["repeats_preceded"]
        stats = [
            Stat("Conversations", summary["conversations"]),
            Stat(
                "Repeats with prior warning",
                f"{preceded:,} of {summary['repeats']:,}",
                note="first in each conversation",
            ),
            Stat("Median tokens", tokens["median"], note=f"p90 {tokens['p90']:,}"),
            Stat("Calls that would be denied", summary["denied_calls"]),
        ]
        timeline = Card("Timeline", Inline(self._conversation), Live(self._render_timeline))
        return [*problems, Stats(stats), timeline]

    def _list_conversations(self) -> dict[str, str]:
        repeating = {repeat.conversation for repeat in self._report.repeats}
        return {
            each.conversation: f"{formatted(each.started_at, 'time')} · {each.conversation[:8]}"
            f" · {each.tokens:,} tokens{' · known error' * (each.conversation in repeating)}"
            for each in reversed(self._report.conversations)
        }

    def _render_timeline(self) -> Content:
        rows = self._report.build_timeline(self._conversation.value)
        totals: dict[tuple[int, str], int] = {}
        for row in filter(lambda row: row["tokens"], rows):
            key = (row["turn"], row["channel"])
            totals[key] = totals.get(key, 0) + row["tokens"]
        bars = [
            {"turn": f"Turn {turn}", "channel": channel, "tokens": tokens}
            for (turn, channel), tokens in totals.items()
        ]
        return [
            BarChart(bars, "turn", "tokens", color="channel", title="Tokens given", height=160),
            Table(
                rows,
                [*_TIMELINE_COLUMNS, *(["agent"] if any(row["agent"] for row in rows) else [])],
                detail=lambda row: Code(row["text"]),
                empty="Nothing would have been given.",
                export="timeline",
            ),
        ]
