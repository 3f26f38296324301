"""Renders a memory's triggers, and its occurrences with links into the history."""

from functools import partial

from ultron.application.brain import Brain
from ultron.curation.presentation import (
    HistoryLinks,
    describe_delivery,
    format_date,
    get_visible_evidence,
    summarize_evidence,
)
from ultron.kernel.evidence import Evidence, Occurrence
from ultron.kernel.memory import Memory
from ultron_widgets.kit import Button, Content, Goto, Inline, Stack, Text


class EvidenceView:
    def __init__(self, brain: Brain, memory: Memory) -> None:
        self.evidence: Evidence = get_visible_evidence(brain.store, [memory.id])[memory.id]
        self._links = HistoryLinks(brain.history, [self.evidence])

    def render_summary(self) -> Content:
        summary = summarize_evidence(self.evidence)
        return Text(f"Seen in {summary}", "good") if summary else None

    def render_excerpts(self) -> Content:
        return [self._render_excerpt(occurrence) for occurrence in self.evidence.excerpts]

    def find_first_link(self) -> Goto | None:
        stored = (each for each in self.evidence.excerpts if not self._links.explain_missing(each))
        return next(map(_build_link, stored), None)

    def _render_excerpt(self, occurrence: Occurrence) -> Stack:
        reason = self._links.explain_missing(occurrence)
        turn = f"turn {occurrence.turn}" if occurrence.turn else None
        caption = " · ".join(filter(None, [format_date(occurrence.at), turn, reason]))
        button = Button("Open conversation", partial(_build_link, occurrence), tone="quiet")
        return Stack(
            Inline(Text(caption, "muted"), None if reason else button),
            Text(occurrence.excerpt, "quote"),
            tight=True,
        )


def _build_link(occurrence: Occurrence) -> Goto:
    return Goto(
        "sessions",
        conversation=occurrence.conversation,
        turn=occurrence.turn or None,
        at=occurrence.at,
    )


def render_delivery(memory: Memory) -> Content:
    rows = [
        Inline(Text(label, "muted"), Text(" · ".join(values), "mono" * label.startswith("On ")))
        for label, values in describe_delivery(memory).items()
    ]
    return Stack(rows, tight=True) if rows else None
