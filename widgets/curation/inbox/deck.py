"""The keyboard-driven list of cards. `deck.js` draws it and forwards its keys."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from ultron.base.errors import Conflict
from ultron.curation.browsing import get_project_labels
from ultron.curation.presentation import get_visible_evidence
from ultron.curation.review import Card, Decision, Triage
from ultron.kernel.memory import UNASSIGNED
from ultron_widgets.curation.evidence import EvidenceView
from ultron_widgets.curation.history_mining import HistoryMining
from ultron_widgets.curation.inbox.card import render_card
from ultron_widgets.kit import (
    Component,
    Editor,
    Empty,
    Form,
    Goto,
    Outcome,
    Select,
    Stack,
    Toast,
    formatted,
)
from ultron_widgets.kit.component import EventContext, Props
from ultron_widgets.memories import build_edit_form

if TYPE_CHECKING:
    from ultron.application.brain import Brain

VISIBLE_ROW_COUNT = 8
_STALE_CLICK_SECONDS = 1.5
_FLAGS = {"contradicts": ("conflict", "bad"), "repeats": ("known", ""), "extends": ("adds", "info")}


class Deck(Component):
    view = "deck"

    def __init__(self, brain: Brain, triage: Triage) -> None:
        super().__init__()
        self._brain, self._triage = brain, triage
        self._index = self._offset = 0
        self._current_id: str | None = None
        self._selected_ids: set[str] = set()
        self._removed_at = -math.inf
        self._history_link: Goto | None = None

    @property
    def _card(self) -> Card:
        return self._triage.cards[self._index]

    @property
    def _selected_cards(self) -> list[Card]:
        cards = [card for card in self._triage.cards if card.primary.id in self._selected_ids]
        return cards or [self._card]

    def load(self) -> None:
        was_listed = any(self._current_id in card for card in self._triage.cards)
        self._triage.refresh()
        cards = self._triage.cards
        indexes = {member.id: index for index, card in enumerate(cards) for member in card.members}
        if was_listed and self._current_id not in indexes:
            self._removed_at = time.monotonic()
        self._selected_ids &= {card.primary.id for card in cards}
        self._index = indexes.get(self._current_id or "", max(0, min(self._index, len(cards) - 1)))
        # The window follows the cursor, keeping the next two cards in view.
        offset = max(min(self._offset, self._index), self._index - VISIBLE_ROW_COUNT + 3)
        self._offset = offset = max(0, min(offset, len(cards) - VISIBLE_ROW_COUNT))
        self._rows = [self._build_row(card) for card in cards[offset : offset + VISIBLE_ROW_COUNT]]
        self._current_id = self._card.primary.id if cards else None
        if cards:
            evidence = EvidenceView(self._brain, self._card.primary)
            self._history_link = evidence.find_first_link()
            self.children = [Stack(render_card(self._brain, self._triage, self._card, evidence))]
        else:
            self.children = [self._render_empty()]
        self._commands = self._describe_commands()

    def _render_empty(self) -> Empty:
        if self._triage.can_undo:
            return Empty("All done", "What you approved is recalled from the next prompt on.")
        return Empty(
            "Nothing waits for review",
            "What you tell your assistant arrives here once `ultron install` has added the hooks.",
            HistoryMining(self._brain),
        )

    def props(self) -> Props:
        cards, pending_count = self._triage.cards, self._triage.pending_count
        agreement = self._triage.learner.compute_agreement()
        return {
            "rows": self._rows,
            "current": self._current_id,
            "ticked": sorted(self._selected_ids),
            "commands": self._commands,
            "summary": f"{self._index + 1} of {len(cards)} · {pending_count:,} waiting",
            "chance": f"{min(self._card.probability, 0.99):.0%} likely that you want this"
            if cards
            else "",
            "agreement": f"Forecasts matched {formatted(agreement.accuracy, 'percent')} of your"
            f" last {agreement.decisions} decisions; the commoner answer alone would match"
            f" {formatted(agreement.baseline, 'percent')}."
            if agreement.decisions
            else "The order and the suggestions will learn from your decisions.",
        }

    def expire(self, keep: Collection[Component] = ()) -> None:
        super().expire()  # a card has no input state to keep

    def idle(self) -> None:
        # Prefetch the matches of the next rows, so that a key press does not wait for them.
        for card in self._triage.cards[self._offset + VISIBLE_ROW_COUNT :][:2]:
            self._triage.find_match(card)
            self._triage.find_conflict(card)

    def handle(self, event: str, value: Any, surface: EventContext) -> None:
        self.expire()
        if event == "look":
            surface.expire_except_event_path()
        elif event == "open":
            self._current_id = value
        elif event == "tick":
            self._selected_ids ^= {value}
        elif value == "u":
            surface.apply(self._undo())
        elif self._triage.cards and (command := self._build_key_map().get(value)):
            title = "Merge candidates" if value == "m" else "Edit candidate"
            surface.apply(command(), title=title)

    def _build_key_map(self) -> dict[str, Callable[[], Outcome]]:
        return {
            "j": partial(self._move, 1),
            "k": partial(self._move, -1),
            "Enter": partial(self._apply_decision, None),
            "a": partial(self._apply_decision, "approve"),
            "r": partial(self._apply_decision, "reject"),
            "s": partial(self._apply_decision, "supersede"),
            "m": self._merge,
            "e": self._edit,
            "g": self._make_global,
            "d": lambda: self._triage.split_card(self._card),
            "o": lambda: self._history_link,
            "x": self._toggle_selection,
            "*": lambda: self._selected_ids.update(card.primary.id for card in self._triage.cards),
            "Escape": self._selected_ids.clear,
        }

    def _describe_commands(self) -> list[Props]:
        commands = [("u", "Undo", self._triage.can_undo)]
        suggested = ""
        if self._triage.cards:
            card, is_multiple = self._card, len(self._selected_cards) > 1
            match = not is_multiple and self._triage.find_match(self._selected_cards[0]) is not None
            count = f" {len(self._selected_cards)}" if self._selected_ids else ""
            suggestion = None if self._selected_ids else self._triage.suggest_decision(card)
            suggested = suggestion[0] if suggestion else ""
            commands[:0] = [
                ("a", f"Approve{count}", True),
                ("r", f"Reject{count}", True),
                ("s", "Supersede", match),
                ("m", f"Merge{count}", match or is_multiple),
                ("e", "Edit", not self._selected_ids),
                ("g", "Make global", not self._selected_ids and card.primary.project is not None),
                ("d", "Split", not self._selected_ids and bool(card.repeats)),
                ("o", "History", not self._selected_ids and self._history_link is not None),
            ]
        return [
            {"key": key, "label": label, "suggested": key == suggested}
            for key, label, available in commands
            if available
        ]

    def _build_row(self, card: Card) -> Props:
        match = self._triage.find_match(card)
        flags = [(f"×{len(card.members)}", "")] if card.repeats else []
        evidence = get_visible_evidence(self._brain.store, [card.primary.id])[card.primary.id]
        if evidence.conversation_count > 1:
            flags.append((f"seen in {evidence.conversation_count}", "good"))
        flags += [(flag.split()[0], "warn") for flag in card.primary.list_flags()]
        if card.primary.kind == "rule":
            flags.append(("rule", "info"))
        if match and match.relation in _FLAGS:
            flags.append(_FLAGS[match.relation])
        elif conflict := self._triage.find_conflict(card):
            flags.append((conflict.order or "", "warn"))
        return {
            "id": card.primary.id,
            "text": card.primary.text[:200],
            "flags": flags,
            "suggestion": self._triage.suggest_decision(card),
        }

    def _move(self, step: int) -> None:
        self._index, self._current_id = max(0, self._index + step), None

    def _toggle_selection(self) -> None:
        self._selected_ids ^= {self._card.primary.id}
        self._move(1)

    def _apply_decision(self, decision: Decision | None) -> Outcome:
        # A click refreshes a stale inbox first, and must not apply to the card that moved up.
        if time.monotonic() < self._removed_at + _STALE_CLICK_SECONDS:
            raise Conflict("That candidate was already decided elsewhere. Nothing changed.")
        cards = self._selected_cards
        if len(cards) == 1 and self._triage.needs_project(cards[0], decision):
            return self._ask_for_project(cards[0])
        return Toast(self._triage.apply_decision(cards, decision), undo=self._undo)

    def _ask_for_project(self, card: Card) -> Form:
        labels = get_project_labels(self._brain)
        labels.pop(UNASSIGNED, None)

        def save(values: dict[str, Any]) -> Toast:
            self._triage.edit_card(card, approve=True, project=values["project"])
            return Toast(f"Approved for {labels[values['project']]}", undo=self._undo)

        # The default is a project, so that a memory becomes global only by choice.
        select = Select("project", labels, next(filter(None, labels), None))
        return Form(select, on_submit=save, submit="Approve for this project")

    def _undo(self) -> str:
        self._current_id = self._triage.undo_decision()
        return "Undone"

    def _make_global(self) -> Toast:
        self._triage.edit_card(self._card, project=None)
        return Toast("It will apply to every project", undo=self._undo)

    def _edit(self) -> Form:
        card = self._card

        def save(changes: dict[str, Any]) -> Toast:
            self._triage.edit_card(card, approve=True, **changes)
            return Toast("Edited and approved", undo=self._undo)

        return build_edit_form(self._brain, card.primary, save, "Save and approve")

    def _merge(self) -> Outcome:
        cards = self._selected_cards
        if len(cards) == 1:
            return self._apply_decision("merge")

        def save(values: dict[str, Any]) -> Toast:
            self._triage.merge_cards(cards, values["text"])
            return Toast(f"Merged {len(cards)} cards into one memory", undo=self._undo)

        text = Editor("text", " ".join(card.primary.text for card in cards))
        return Form(text, on_submit=save, submit="Merge and approve")
