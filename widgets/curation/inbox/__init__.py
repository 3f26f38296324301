"""The inbox panel: review by keyboard, a recall box, and the automatic decisions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ultron.curation.review import Triage
from ultron_widgets.curation.inbox.automation import render_auto_rejected, render_policy_tab
from ultron_widgets.curation.inbox.deck import Deck
from ultron_widgets.delivery.inspector import recall_box
from ultron_widgets.kit import Panel, Tabs
from ultron_widgets.memories import build_memory_rows

if TYPE_CHECKING:
    from ultron.application.brain import Brain


def inbox_panel(brain: Brain) -> Panel:
    triage = Triage(brain, brain.engine)
    return Panel(
        brain,
        "Inbox",
        Tabs(
            {
                "Review": [Deck(brain, triage), recall_box(brain)],
                "Held back": lambda: render_auto_rejected(brain),
                "Auto-approval": lambda: render_policy_tab(brain, triage),
            }
        ),
        about="Nothing here reaches an assistant until you approve it.",
        frame=lambda: build_memory_rows(brain, brain.inbox()),
    )
