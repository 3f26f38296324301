"""The panel that previews and applies an installation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ultron.assistants import installation
from ultron.assistants.installer import Plan
from ultron.clients.registry import DEFAULT_CLIENT
from ultron_widgets.assistants.components import CLIENT_LABELS
from ultron_widgets.curation.history_mining import render_history_offer
from ultron_widgets.kit import (
    Button,
    Card,
    Column,
    Columns,
    Inline,
    Live,
    Notice,
    Outcome,
    Panel,
    Table,
    Text,
    Toggle,
    confirmation,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain

_DEMO_NOTICE = (
    "This is the demo, so it changes only its own sample directories. To connect your real"
    " assistants, run `ultron install` in a terminal."
)


def installer_panel(brain: Brain) -> Panel:
    home = brain.home
    connected = {
        status.client
        for status in installation.list_statuses(home)
        if status.state != "not installed"
    }
    clients = [
        Toggle(name, name in (connected or {DEFAULT_CLIENT.name}), label=label)
        for name, label in CLIENT_LABELS.items()
    ]
    parts = [Toggle(part, part == "core", hint=hint) for part, hint in installation.PARTS.items()]

    def list_selected(toggles: list[Toggle]) -> list[str]:
        return [toggle.name for toggle in toggles if toggle.value]

    def install() -> Outcome:
        next_steps = installation.list_next_steps(
            list_selected(clients) if "core" in list_selected(parts) else ()
        )
        return _confirm_plan(
            lambda: installation.plan_install(home, list_selected(parts), list_selected(clients)),
            "Install",
            " ".join(["Installed.", *next_steps]),
        )

    def uninstall() -> Outcome:
        success_message = "Uninstalled. Your memories are untouched."
        return _confirm_plan(
            lambda: installation.plan_uninstall(home), "Uninstall", success_message
        )

    return Panel(
        brain,
        "Installer",
        Notice(_DEMO_NOTICE) if home.is_demo else Live(lambda: render_history_offer(brain)),
        Table(
            lambda: installation.list_statuses(home),
            ["assistant", Column("state", format="badge"), "notes"],
            search=False,
            export=None,
        ),
        Card(
            "What to install",
            Columns(
                [Text("Parts", "strong"), parts], [Text("For", "strong"), clients], widths=[2, 1]
            ),
            Text(lambda: installation.build_download_notice(home) or "", "muted"),
            Inline(Button("Install…", install, tone="primary"), Button("Uninstall…", uninstall)),
            about="You see every change first. Your own entries and files are never overwritten.",
        ),
        about="Connects your assistants to this brain.",
    )


def _confirm_plan(make_plan: Callable[[], Plan], verb: str, success_message: str) -> Outcome:
    plan = make_plan()
    skipped = installation.describe_skipped(plan)
    if not any(change.writes for change in plan.changes):
        return " ".join(["Nothing to change.", *skipped])

    def apply() -> str:
        make_plan().apply()
        return " ".join([success_message, *skipped])

    steps = [step for step in installation.list_steps(plan) if step.action != "unchanged"]
    columns = [Column("action", format="badge"), Column("what"), Column("path", "File", "code")]
    if any(step.note for step in steps):
        columns.append(Column("note"))
    table = Table(steps, columns, search=False, export=None, page_size=8)
    return confirmation([*(Notice(text, tone="bad") for text in skipped), table], verb, apply)
