"""The landing panel: status, alerts, spend and projects, each linked to its own panel."""

from datetime import date
from functools import partial

from ultron.application.brain import Brain
from ultron.console import health
from ultron.console.notifications import Notification
from ultron.usage.finance import list_spend
from ultron.usage.report import get_day_start
from ultron_widgets.console.health import INDEX_TONES, build_inbox_stat
from ultron_widgets.curation.history_mining import render_history_offer
from ultron_widgets.kit import (
    Button,
    Card,
    Column,
    Columns,
    Content,
    Empty,
    Goto,
    Live,
    Notice,
    Panel,
    Row,
    Stat,
    Stats,
    Table,
    formatted,
)
from ultron_widgets.usage.components import build_backlog_notice, build_cost_chart

CHART_DAYS = 14
MAX_ALERTS = 3
ALERT_TONES = {"error": "bad", "warning": "warn", "info": "info"}


def dashboard_panel(brain: Brain) -> Panel:
    return Panel(
        brain,
        "Dashboard",
        Live(lambda: _build_content(brain)),
        about=str(brain.home.root),
        every=30,
    )


def _build_content(brain: Brain) -> Content:
    backlog = build_backlog_notice(brain)
    summary = health.build_dashboard(brain, brain.engine)
    spent = list_spend(brain.store, get_day_start(date.today(), days_later=1 - CHART_DAYS))
    chart = build_cost_chart(spent, "source", CHART_DAYS)
    projects = Table(
        summary["projects"],
        ["name", Column("last_active_at", "Last active", "ago"), "memories", "waiting"],
        empty="A project appears once an assistant has run in it.",
        search=False,
        export=None,
    )
    welcome = Empty(
        "This brain is empty",
        "Connect your assistants, and what is worth remembering arrives in the inbox.",
        Button("Open the installer", lambda: Goto("installer"), tone="primary"),
        _build_link("Take the tutorial", "learn"),
    )
    return [
        backlog,
        Stats(_build_stats(summary)),
        None if summary["active"] or summary["inbox"]["waiting"] else welcome,
        render_history_offer(brain),
        _build_alerts(summary["alerts"]),
        Columns(
            Card(f"AI spend, {CHART_DAYS} days", chart, tools=_build_link("All usage", "usage")),
            Card("Recent projects", projects, tools=_build_link("All projects", "projects")),
        ),
    ]


def _build_stats(summary: Row) -> list[Stat]:
    daemon, index, today = summary["daemon"], summary["index"], summary["today"]
    tokens = f"{formatted(today['tokens'], 'compact')} tokens"
    daemon_stat = (
        Stat("Daemon", "running", note=f"{daemon['memory_mb']} MB", tone="good", goto="health")
        if daemon["running"]
        else Stat("Daemon", "stopped", note="Starts when needed", goto="health")
    )
    index_tone = INDEX_TONES.get(index["state"], "")
    return [
        build_inbox_stat(summary["inbox"]),
        Stat("Active memories", summary["active"], goto="browser"),
        Stat("Assistants today", today["cost_usd"], "money", tokens, goto="usage"),
        daemon_stat,
        Stat("Index", index["state"], note=index["summary"], tone=index_tone, goto="health"),
    ]


def _build_alerts(alerts: list[Notification]) -> Content:
    notices = [
        Notice(
            ": ".join(filter(None, [alert.title, alert.detail])),
            _build_link("Open", alert.panel or "notifications"),
            tone=ALERT_TONES[alert.level],
        )
        for alert in alerts[:MAX_ALERTS]
    ]
    all_link = _build_link(
        f"All {len(alerts)}" if alerts[MAX_ALERTS:] else "Manage", "notifications"
    )
    return Card("Alerts", notices, tools=all_link) if alerts else None


def _build_link(label: str, panel: str) -> Button:
    return Button(label, partial(Goto, panel), tone="quiet")
