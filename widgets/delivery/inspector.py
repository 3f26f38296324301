"""The retrieval inspector: what a prompt gets, and why."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ultron.curation.browsing import get_project_labels
from ultron.delivery import inspection
from ultron.delivery.inspection import Inspection
from ultron.evaluation.feedback import apply_feedback
from ultron.kernel.access import Caller
from ultron.recall.results import METHODS
from ultron_widgets.kit import (
    Action,
    Button,
    Card,
    Code,
    Column,
    Columns,
    Content,
    Empty,
    Facts,
    Form,
    Goto,
    Inline,
    Live,
    Meter,
    Notice,
    Outcome,
    Panel,
    Row,
    Select,
    Table,
    TablePage,
    TableQuery,
    Tabs,
    Text,
    TextInput,
    Toggle,
    formatted,
)
from ultron_widgets.undo_toast import build_undo_toast

if TYPE_CHECKING:
    from ultron.application.brain import Brain


def inspector_panel(
    brain: Brain, *, query: str = "", project: str | None = None, recall: int | None = None
) -> Panel:
    """Opens on `query` in the project with that id, or on the logged `recall`, if given."""
    prompt, scope = _build_prompt_fields(brain)
    # Asked again at each refresh, so that what was since changed or forgotten is not shown.
    inspect: Callable[[], Inspection] | None = None

    def run(values: dict[str, Any]) -> None:
        nonlocal inspect
        inspect = partial(inspection.inspect_query, brain, brain.engine, **values)

    def open_logged(row: Row) -> None:
        nonlocal inspect
        inspect = partial(inspection.inspect_logged_recall, brain, row["id"])
        logged = inspect()
        prompt.value, scope.value, tabs.selected = logged.prompt, logged.project, "Inspect"

    def render_result() -> Content:
        if inspect:
            return _render_explanation(brain, inspect())
        return Empty("Nothing inspected yet", "Type a prompt, or pick one under Logged prompts.")

    form = Form(
        prompt,
        scope,
        Select("method", METHODS, label=""),
        Toggle("deep"),
        on_submit=run,
        submit="Run",
        inline=True,
    )
    tabs = Tabs(
        {"Inspect": [form, Live(render_result)], "Logged prompts": lambda: _log(brain, open_logged)}
    )
    if recall is not None:
        open_logged({"id": recall})
    elif query:
        prompt.value, scope.value = query, project
        run({"prompt": query, "project": project})
    return Panel(brain, "Inspector", tabs, about="What a prompt gets, what it does not, and why.")


def recall_box(brain: Brain) -> Card:
    """The short form of the inspector, to check a memory just after approving it."""

    def render_answer(values: dict[str, Any]) -> Content:
        found = inspection.inspect_query(brain, brain.engine, **values)
        kept = [Text(row["text"], "quote") for row in found.candidates if row["kept"]]
        why = Goto("inspector", query=found.prompt, project=found.project)
        return [_render_verdict(found, Button("Why?", lambda: why)), kept]

    def ask(values: dict[str, Any]) -> Content:
        return Live(lambda: render_answer(values))

    form = Form(*_build_prompt_fields(brain), on_submit=ask, submit="Recall", inline=True)
    return Card("What would a prompt get?", form)


def _build_prompt_fields(brain: Brain) -> tuple[TextInput, Select]:
    return (
        TextInput("prompt", label="", placeholder="Type a prompt, such as: how do I deploy this?"),
        Select(
            "project",
            lambda: get_project_labels(brain),
            inspection.find_latest_project(brain),
            label="",
        ),
    )


def _render_verdict(found: Inspection, *buttons: Content) -> Content:
    reason = found.trace.get("gate", {}).get("reason", "its trace is no longer kept")
    degraded = found.trace.get("degraded")
    words = f"{'Injected' if found.text else 'Nothing is injected'}: {reason}."
    return [
        Notice(words, *buttons, tone="good" if found.text else "info"),
        degraded and Notice(f"Recall is degraded. {degraded}.", tone="warn"),
    ]


def _render_explanation(brain: Brain, found: Inspection) -> Content:
    if found.channel in inspection.TOOL_CHANNELS:
        if found.channel == "block":
            return [Notice("A tool call was denied by:", tone="warn"), Code(found.text)]
        return [Notice(f"Injected by a {found.channel} trigger.", tone="good"), Code(found.text)]
    gate, budget = found.trace.get("gate", {}), found.trace.get("budget", {})
    names = dict.fromkeys(name for row in found.candidates for name in row)
    sources = [name.removesuffix("_rank") for name in names if name.endswith("_rank")]
    rows = [
        row
        | {"outcome": "kept" if row["kept"] else "dropped", "score": round(row["score"], 2)}
        | {source: _format_rank(row, source) for source in sources}
        for row in found.candidates
    ]

    signals = " · ".join(f"{name} {value:.2f}" for name, value in gate.get("signals", {}).items())

    def mark(chosen: list[Row], useful: bool) -> Outcome:
        caller = Caller(conversation=found.conversation, project=found.project)
        ids = [row["id"] for row in chosen]
        change = apply_feedback(brain, found.prompt, caller, ids, useful=useful)
        if not change.memories:
            return "Added to your golden set"
        verb = "Added the prompt as an example query of" if useful else "Removed the prompt from"
        return build_undo_toast(brain, verb, change)

    return [
        _render_verdict(found),
        Table(
            rows,
            [
                Column("text", "Memory"),
                *(Column(source, format="code") for source in sources),
                "score",
                Column("relevance", format="percent"),
                Column("outcome", format="badge"),
                Column("reason", "Why"),
            ],
            key="id",
            actions=[
                Action("Useful", lambda chosen: mark(chosen, True), bulk=True),
                Action("Wrong", lambda chosen: mark(chosen, False), bulk=True),
                Action("Open", lambda row: Goto("browser", ids=[row["id"]])),
            ],
            empty="No memory came near this prompt.",
            page_size=8,
            search=False,
            export="trace",
        ),
        Columns(
            Card("Injected text", Code(found.text) if found.text else Text("None.", "muted")),
            Card(
                "Gate and budget",
                [
                    Meter(name.capitalize(), budget[name], budget[f"max_{name}"])
                    for name in ("memories", "tokens")
                    if name in budget
                ],
                Facts(
                    {
                        "Confidence": formatted(gate.get("confidence"), "percent"),
                        "Threshold": formatted(gate.get("threshold"), "percent"),
                        "Time": formatted(found.trace.get("ms"), "ms"),
                    }
                ),
                Text(signals, "caption"),
            ),
            widths=(3, 2),
        ),
    ]


def _format_rank(row: Row, source: str) -> str | None:
    rank, score = row.get(f"{source}_rank"), row.get(f"{source}_score")
    return None if score is None else f"#{rank} {score:.2f}" if rank else f"{score:.2f}"


def _log(brain: Brain, open_logged: Callable[[Row], None]) -> Content:
    def fetch(query: TableQuery) -> TablePage:
        rows, total = inspection.list_logged_prompts(
            brain,
            query.search,
            query.filters.get("outcome"),
            sort=query.sort,
            descending=query.descending,
            offset=query.offset,
            limit=query.limit,
        )
        labels = get_project_labels(brain)
        return TablePage([row | {"project": labels.get(row["project"])} for row in rows], total)

    def describe_retention() -> str:
        days = brain.settings["privacy.prompt_days"]
        kept = f"are redacted, and kept for {formatted(days)} days" if days else "are not kept"
        return f"Prompts {kept} (the setting privacy.prompt_days)."

    clear = Button(
        "Clear logged prompts",
        lambda: f"Cleared {brain.recall_log.clear_prompts():,} prompts",
        tone="danger",
        confirm="Erase every logged prompt and its trace? Counts and timings stay.",
    )
    return [
        Table(
            columns=[
                "prompt",
                "channel",
                "project",
                "client",
                Column("outcome", format="badge"),
                "tokens",
                Column("latency_ms", "Time", "ms"),
                Column("at", "When", "ago"),
            ],
            fetch=fetch,
            key="id",
            filters={"outcome": ["injected", "silent", "denied"]},
            on_open=open_logged,
            empty=Empty("No prompts are logged", "They appear once `ultron install` has run."),
            export="prompts",
        ),
        Inline(clear, Text(describe_retention, "muted")),
    ]
