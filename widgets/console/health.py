"""The health panel: metrics, index status and the cleanup queues."""

from functools import partial

from ultron.application.brain import Brain
from ultron.assistants import installation
from ultron.console import health
from ultron.curation import cleanup, cleanup_queues
from ultron.exchange.documents import staleness
from ultron.kernel.writer import Change
from ultron_widgets.kit import (
    Action,
    BarChart,
    Button,
    Card,
    Column,
    Columns,
    Content,
    Diff,
    Empty,
    Facts,
    Goto,
    LineChart,
    Live,
    Notice,
    Outcome,
    Panel,
    Row,
    Stat,
    Stats,
    Table,
    Tabs,
    Text,
    Toast,
    formatted,
)

INDEX_TONES = {"failing": "bad", "behind": "warn", "current": "good"}
COMPARE_TIMEOUT = 0.3
EXTRA_COLUMNS = {
    "expired": [Column("expires_at", "Expired", "ago")],
    "never-recalled": [Column("created_at", "Written", "ago")],
    "missing-files": [Column("missing", format="code"), Column("location", "Source")],
}


def health_panel(brain: Brain, tab: str | None = None) -> Panel:
    tabs = {"Overview": partial(Live, partial(_build_overview, brain))} | {
        name.replace("-", " ").capitalize(): partial(_build_queue_tab, brain, name)
        for name in cleanup_queues.QUEUES
    }
    return Panel(brain, "Health", Tabs(tabs, tab), about="Trends, the index, and what to tidy up.")


def build_inbox_stat(inbox: Row) -> Stat:
    oldest = inbox["oldest_seconds"]
    note = "nothing to review" if oldest is None else f"oldest {formatted(oldest, 'duration')}"
    return Stat("Inbox", inbox["waiting"], note=note, goto="inbox")


def _build_overview(brain: Brain) -> Content:
    report = health.build_report(brain, brain.engine, brain.warehouse)
    review, recall, index = report["review"], report["recall"], report["index"]
    prompts = f"of {recall['prompts']:,} prompts in {health.RECENT_DAYS} days"
    degraded = f"{formatted(recall['degraded_rate'] or 0, 'percent')} by keywords alone"
    decided = f"of the last {review['decided']}" if review["decided"] else "none decided yet"
    stats = [
        Stat("Active memories", report["active"], goto="browser"),
        build_inbox_stat(report["inbox"]),
        Stat("Approved", review["approval_rate"], "percent", decided),
        Stat("Injected", recall["injection_rate"], "percent", prompts, goto="inspector"),
        Stat("Abstained", recall["abstention_rate"], "percent", degraded),
    ]
    latencies = [Column("p50_ms", "Median", "ms"), Column("p95_ms", "95th percentile", "ms")]
    return [
        Stats(stats),
        None if report["capture"]["ok"] else Notice(report["capture"]["summary"], tone="bad"),
        *(Notice(fault, tone="bad") for fault in installation.list_faults(brain)),
        Columns(
            LineChart(
                report["growth"], "day", "active", title="Active memories, as they were written"
            ),
            BarChart(report["prompts_by_day"], "day", ["injected", "abstained"], title="Prompts"),
        ),
        Columns(
            Card(
                "Hook latency",
                Table(
                    report["hooks"],
                    ["event", "runs", *latencies, "errors"],
                    empty="No hook has run. `ultron install` adds them.",
                    search=False,
                    export=None,
                ),
            ),
            Card(
                "Index",
                Text(f"{index['summary']}.", INDEX_TONES.get(index["state"], "")),
                Facts({"Model": index.get("model"), "Qdrant": index.get("backend")}),
                tools=[
                    Button("Check for drift", lambda: _check_drift(brain)),
                    Button("Repair", lambda: _repair_index(brain)),
                ],
            ),
            widths=(3, 2),
        ),
    ]


def _check_drift(brain: Brain) -> Outcome:
    if differences := health.list_index_drift(brain.engine):
        return [Table(differences, ["id", "meaning"], export=None), "Repair puts these right."]
    return "The indexes match brain.db."


def _repair_index(brain: Brain) -> str:
    repaired = brain.engine.reconcile()["repaired"]
    return f"Entries repaired: {repaired:,}." if repaired else "There was nothing to repair."


def _build_queue_tab(brain: Brain, name: str) -> Content:
    def build_undo_toast(text: str, change: Change) -> Toast:
        return Toast(text, undo=lambda: brain.memories.undo(change.batch))

    def keep_memory(kept: str, dropped: str, row: Row) -> Toast:
        change = cleanup.resolve_pair(brain, row[kept], instead_of=row[dropped])
        return build_undo_toast("The other one is superseded.", change)

    def deprecate_rows(rows: list[Row]) -> Toast:
        change = brain.memories.deprecate([row["id"] for row in rows])
        return build_undo_toast(f"Deprecated {len(rows):,}.", change)

    def restore_rows(rows: list[Row]) -> Toast:
        change = brain.memories.restore([row["id"] for row in rows])
        return build_undo_toast(f"Renewed {len(rows):,}, with no end date.", change)

    def dismiss_rows(rows: list[Row]) -> str:
        cleanup_queues.dismiss_items(brain.store, name, rows)
        return "Left unchanged, and out of this queue."

    table = partial(
        Table,
        lambda: staleness.list_queue_items(brain, name),
        empty=Empty("Nothing to tidy here"),
        export=name,
    )
    about = Text(cleanup_queues.QUEUES[name], "muted")
    if name in cleanup_queues.PAIR_QUEUES:
        pairs = table(
            [Column("text", "Newer"), Column("other_text", "Older"), "project"],
            actions=[
                Action("Keep newer", partial(keep_memory, "id", "other_id"), tone="primary"),
                Action("Keep older", partial(keep_memory, "other_id", "id")),
                Action("Keep both", dismiss_rows, bulk=True),
            ],
            detail=lambda row: Diff(row["other_text"], row["text"]),
        )
        return [about, Live(lambda: _build_comparison_notice(brain)), pairs]
    actions = [
        Action("Deprecate", deprecate_rows, bulk=True, tone="primary"),
        Action("Renew", restore_rows, bulk=True)
        if name == "expired"
        else Action("Keep", dismiss_rows, bulk=True),
        Action("Open", lambda rows: Goto("browser", ids=[row["id"] for row in rows]), bulk=True),
    ]
    return [about, table(["text", "project", *EXTRA_COLUMNS[name]], key="id", actions=actions)]


def _build_comparison_notice(brain: Brain) -> Notice | None:
    if not (
        remaining_count := cleanup.compare_memories(brain, brain.engine, seconds=COMPARE_TIMEOUT)
    ):
        return None
    return Notice(
        f"{remaining_count:,} memories are still to be compared, so there may be more.",
        Button(
            "Compare them now",
            lambda: cleanup.compare_memories(brain, brain.engine),
            tone="primary",
        ),
    )
