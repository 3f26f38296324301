"""Renders one card: the candidate, its origin, its duplicates and its nearest match."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ultron.curation.review import (
    DELIVERED_AT_START,
    RELATION_LABELS,
    UNTRUSTED_ORIGIN,
    Card,
    Triage,
)
from ultron_widgets.curation.evidence import EvidenceView, render_delivery
from ultron_widgets.kit import Content, Diff, Notice, Span, Spans, Stack, Text, formatted
from ultron_widgets.memories import build_badges

if TYPE_CHECKING:
    from ultron.application.brain import Brain

_REDACTION = re.compile(r"\[REDACTED:[\w-]+\]")
_SOURCES = {
    "capture": "a conversation",
    "mcp": "an assistant",
    "sync": "another brain",
    "user": "you",
}


def render_card(brain: Brain, triage: Triage, card: Card, evidence: EvidenceView) -> Content:
    primary, match = card.primary, triage.find_match(card)
    markers = [
        Span(*marker.span(), "Removed before saving")
        for marker in _REDACTION.finditer(primary.text)
    ]
    parts: list[Content] = [
        build_badges(brain, primary, *(f"#{tag}" for tag in primary.tags)),
        Text(primary.title, "heading") if primary.title else None,
        Spans(primary.text, markers, "lead"),
        evidence.render_summary(),
        render_delivery(primary),
    ]
    conflict = triage.find_conflict(card)
    if conflict and (conflict != match or conflict.is_newer):
        parts.append(Notice(triage.describe_conflict(card) or "", tone="warn"))
    if card.is_delivered_at_start:
        parts.append(Notice(DELIVERED_AT_START, tone="warn"))
    if primary.untrusted and primary.id in triage.learner.lesson_ids:
        parts.append(Text("It quotes a tool or the assistant. Read it before approving.", "warn"))
    elif primary.untrusted:
        parts.append(Notice(f"This came {UNTRUSTED_ORIGIN}.", tone="bad"))
    if primary.redacted:
        parts.append(Notice(f"Removed before saving: {formatted(primary.redacted)}.", tone="warn"))
    source = primary.origin or _SOURCES.get(primary.source, primary.source)
    origin = f"From {source}, {formatted(primary.created_at, 'ago')}"
    if not evidence.evidence.excerpts:
        parts.append(_build_section(origin, Text(primary.evidence or "", "quote")))
    if card.repeats:
        repeats = [Text(other.text, "quote") for other in card.repeats]
        parts.append(_build_section("Also proposed as (decided together)", repeats))
    # A mere resemblance matters less to the decision than the excerpts do.
    is_related = match is not None and match.relation != "resembles"
    parts.append(None if is_related else evidence.render_excerpts())
    if match:
        old = match.memory
        heading = f"{RELATION_LABELS[match.relation]} a {old.scope} memory"
        parts.append(
            _build_section(heading, build_badges(brain, old), Diff(old.text, primary.text))
        )
    return [parts, evidence.render_excerpts() if is_related else None]


def _build_section(caption: str, *content: Content) -> Stack:
    return Stack(Text(caption, "caption"), *content, tight=True)
