"""The detail view of one memory: its origin, its events and its injections."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ultron.curation import browsing
from ultron.delivery.injection_history import list_injections
from ultron.delivery.inspection import list_memory_channels
from ultron.exchange.documents.positions import find_positions
from ultron.kernel.memory import Memory
from ultron_widgets.curation.evidence import EvidenceView, render_delivery
from ultron_widgets.kit import (
    Action,
    Badge,
    Button,
    Column,
    Content,
    Diff,
    Facts,
    Goto,
    Inline,
    Row,
    Stack,
    Table,
    Tabs,
    Text,
    confirmation,
    formatted,
)
from ultron_widgets.memories import build_badges
from ultron_widgets.undo_toast import build_undo_toast

if TYPE_CHECKING:
    from ultron.application.brain import Brain

_TRACKED = ("status", "title", "kind", "sensitivity", "tags", "enforcement", "example_queries")
_MAX_EVENTS = 50


def render_detail(brain: Brain, row: Row) -> Content:
    memory = brain.memories.get(row["id"])
    return [
        build_badges(brain, memory, memory.status),
        Text(memory.title or "", "heading"),
        Text(memory.text, "lead"),
        Tabs(
            {
                "Origin": lambda: _render_origin(brain, memory),
                "Timeline": lambda: _render_timeline(brain, memory),
                "Given to": lambda: _render_injections(brain, memory),
            }
        ),
    ]


def _render_origin(brain: Brain, memory: Memory) -> Content:
    successor = brain.memories.find(memory.superseded_by) if memory.superseded_by else None
    conversation = memory.conversation
    evidence = EvidenceView(brain, memory)
    return [
        evidence.render_summary(),
        render_delivery(memory),
        evidence.render_excerpts() or Text(memory.evidence or "", "quote"),
        Facts(
            {
                "Id": memory.id,
                "Channels": formatted(list_memory_channels(brain, memory) or None),
                "Created": formatted(memory.created_at, "time"),
                "Source": memory.source,
                "File": ", ".join(map(str, find_positions(brain.store, memory.id)))
                or memory.origin,
                "Conversation": conversation,
                "Confidence": formatted(memory.confidence, "percent"),
                "Tags": formatted(memory.tags),
                "Redacted": formatted(memory.redacted),
                "Expires": memory.expires_at and formatted(memory.expires_at, "time"),
                "Replaced by": successor and successor.text,
            }
        ),
        conversation
        and Inline(
            Button(
                "All from this conversation", lambda: Goto("browser", conversation=conversation)
            ),
            Button("Undo conversation…", lambda: _confirm_undo(brain, conversation), tone="danger"),
        ),
    ]


def _confirm_undo(brain: Brain, conversation: str) -> Content:
    captured = browsing.list_conversation_memories(brain, conversation)
    if not captured:
        return "Nothing from this conversation is active or waiting."
    return confirmation(
        [
            "These are withdrawn, and any memory that they replaced comes back.",
            Table(captured, ["text", Column("status", format="badge")], search=False, export=None),
        ],
        "Withdraw them",
        lambda: build_undo_toast(brain, "Changed", browsing.undo_conversation(brain, conversation)),
        "danger",
    )


def _render_timeline(brain: Brain, memory: Memory) -> Content:
    labels = browsing.get_project_labels(brain)
    history = browsing.build_timeline(brain, memory.id)
    steps: list[Content] = []
    for event, before, after in history[:_MAX_EVENTS]:
        actor = f"{event.actor} under {event.assistant}" if event.assistant else event.actor
        caption = Text(f"{formatted(event.at, 'time')}, by {actor}", "muted")
        changes: list[Content] = [Text(after.text, "quote")] if before is None else []
        if before is not None:
            pairs = {name: (getattr(before, name), getattr(after, name)) for name in _TRACKED}
            pairs["project"] = (labels.get(before.project), labels.get(after.project))
            pairs["triggers"] = (before.list_trigger_values(), after.list_trigger_values())
            pairs["expires"] = (
                formatted(before.expires_at, "date"),
                formatted(after.expires_at, "date"),
            )
            changes = [
                Text(f"{name}: {formatted(old or None)} → {formatted(new or None)}")
                for name, (old, new) in pairs.items()
                if old != new
            ]
            if before.text != after.text:
                changes.append(Diff(before.text, after.text))
        steps.append(Stack(Inline(Badge(event.type), caption), changes, tight=True))
    if len(history) > _MAX_EVENTS:
        steps.append(Text(f"And {len(history) - _MAX_EVENTS:,} earlier events.", "muted"))
    return steps


def _render_injections(brain: Brain, memory: Memory) -> Content:
    return Table(
        list_injections(brain.store, memory.id),
        [Column("prompt", "Latest prompt"), "client", "times", Column("at", "When", "ago")],
        actions=[Action("Inspect", lambda row: Goto("inspector", recall=row["recall"]))],
        empty="No conversation has been given this yet.",
        page_size=6,
        search=False,
        export=None,
    )
