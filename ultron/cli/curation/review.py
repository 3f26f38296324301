"""`ultron review`: review the inbox by keyboard in a terminal."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from ultron.base import progress
from ultron.base.errors import InvalidInput, UltronError
from ultron.cli.curation.filters import add_filter_options, parse_selection
from ultron.cli.evidence import EvidencePrinter, build_delivery_facts, serialize_conflict
from ultron.cli.support import (
    format_count,
    json_option,
    open_brain,
    print_facts,
    print_json,
    print_note,
    sanitize,
    show_progress,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.curation.review import Card, Decision, Triage

_DECISIONS: dict[str, Decision | None] = {
    "\r": None,
    "\n": None,
    "a": "approve",
    "r": "reject",
    "s": "supersede",
    "m": "merge",
}
_DELIVERY_FIELDS = (
    *("title", "kind", "project", "tags"),
    *("pinned", "sensitivity", "untrusted", "expires_at"),
    *("triggers", "enforcement", "example_queries"),
)
_MOVES = {"j": 1, " ": 1, "\x1b[B": 1, "k": -1, "\x1b[A": -1}
_HELP = (
    "Enter as suggested   a approve   r reject   s supersede   m merge   e edit\n"
    "g make global   d split   x select   j/k move   u undo   q quit"
)


@click.command()
@click.option(
    "--history",
    is_flag=True,
    help="First mine past conversations, then review the best 20, or --top N.",
)
@add_filter_options
@json_option
def review(history: bool, as_json: bool, **filters: Any) -> None:
    """Triage the inbox by keyboard, best first.

    With --json, list the cards and their suggested decisions instead.
    """
    from ultron.curation.bulk import Selection, select_candidates
    from ultron.curation.review import FIRST_REVIEW_SIZE, Triage, count_pending
    from ultron.recall.engine import INTERACTIVE_TIMEOUT

    brain = open_brain()
    if history:
        _mine_history(brain)  # precedes `parse_selection`, since it may create the project
        filters["top"] = filters["top"] or FIRST_REVIEW_SIZE
    ids = None
    if (selection := parse_selection(brain, **filters)) != Selection():
        ids = {candidate.id for candidate in select_candidates(brain.memories, selection)}
    with show_progress():  # ends before the first card, which a live bar would overwrite
        if sys.stdin.isatty() and count_pending(brain):
            brain.engine.load(INTERACTIVE_TIMEOUT)
        triage = Triage(brain, brain.engine, ids)
    if as_json:
        cards = list(triage.iter_all_cards())
        printer = EvidencePrinter(brain, (card.primary.id for card in cards))
        print_json(
            [_serialize_card(triage, card) | printer.serialize(card.primary.id) for card in cards]
        )
        return
    if triage.cards:
        click.secho(_HELP, dim=True)
        with progress.register_listener(lambda *_: None):
            _ReviewLoop(brain, triage).run()
    hint = " `ultron review` continues." if ids and triage.pending_count else ""
    click.echo(f"\n{format_count(triage.pending_count, 'candidate')} waiting.{hint}")


def _mine_history(brain: Brain) -> None:
    from ultron.application import capture

    with show_progress():
        result = capture.mine_history(brain)
    for message in (*result.notes, *result.problems):
        print_note(message)
    print_note(f"Found {format_count(len(result.found), 'new candidate')} in past conversations.")


class _ReviewLoop:
    def __init__(self, brain: Brain, triage: Triage) -> None:
        from ultron.curation.browsing import get_project_labels

        self._brain, self._triage, self._projects = brain, triage, get_project_labels(brain)
        self._index = 0
        self._selected: set[Card] = set()

    def run(self) -> None:
        while cards := self._triage.cards:
            self._index = min(max(self._index, 0), len(cards) - 1)
            self._print_card(cards[self._index])
            if (key := _read_key()) in ("q", "\x1b", ""):
                return
            try:
                if message := self._handle_key(key, cards[self._index]):
                    click.secho(message, fg="green")
            except UltronError as error:
                click.secho(sanitize(error), fg="red")
                self._triage.refresh()

    def _handle_key(self, key: str, card: Card) -> str | None:
        triage = self._triage
        cards = [other for other in triage.cards if other in self._selected] or [card]
        if key == "m" and len(cards) > 1:
            triage.merge_cards(cards, _edit_text(" ".join(other.primary.text for other in cards)))
            return "Merged"
        if key in _DECISIONS and cards == [card] and triage.needs_project(card, _DECISIONS[key]):
            triage.edit_card(card, approve=True, project=self._ask_for_project())
            return "Approved"
        if key in _DECISIONS:
            self._selected = set()
            return triage.apply_decision(cards, _DECISIONS[key])
        if key == "e":
            if (text := _edit_text(card.primary.text)) == card.primary.text:
                return "Unchanged"
            triage.edit_card(card, approve=True, text=text)
            return "Edited and approved"
        if key == "u":
            restored_id = triage.undo_decision()
            indexes = (index for index, other in enumerate(triage.cards) if restored_id in other)
            self._index = next(indexes, 0)
            return "Undone"
        if key == "g":
            triage.edit_card(card, project=None)
        elif key == "d":
            triage.split_card(card)
        elif key == "x":
            self._selected ^= {card}
            self._index += 1
        elif key in _MOVES:
            self._index += _MOVES[key]
        else:
            click.secho(_HELP, dim=True)
        return None

    def _ask_for_project(self) -> str | None:
        from ultron.kernel.memory import UNASSIGNED

        ids = {label: id_ for id_, label in self._projects.items() if id_ != UNASSIGNED}
        click.echo(sanitize(f"It has no project yet. Type one of {', '.join(ids)}: "), nl=False)
        if (answer := sys.stdin.readline().strip()) not in ids:
            raise InvalidInput(f"There is no project {answer!r}, so it was not approved.")
        return ids[answer]

    def _print_card(self, card: Card) -> None:
        from ultron.curation.review import DELIVERED_AT_START, RELATION_LABELS, UNTRUSTED_ORIGIN

        primary, match = card.primary, self._triage.find_match(card)
        suggestion, probability = self._triage.suggest_decision(card), min(card.probability, 0.99)
        position = f"{self._index + 1} of {len(self._triage.cards)}"
        project = self._projects.get(primary.project, "")
        labels = [position, project, primary.kind, *primary.list_flags()]
        labels += ["selected"] if card in self._selected else []
        click.secho("\n" + sanitize(" · ".join(labels)), dim=True)
        click.secho(sanitize(primary.text), bold=True)
        evidence = EvidencePrinter(self._brain, [primary.id]).build_facts(primary.id)
        advice = suggestion or "none: read it, then press a or r"
        print_facts(
            {
                "Title": primary.title,
                "Tags": ", ".join(primary.tags),
                "Delivery": DELIVERED_AT_START if card.is_delivered_at_start else None,
                **evidence,
                **build_delivery_facts(primary),
                "Said": None if evidence["Excerpts"] else primary.evidence,
                "Also as": "\n".join(other.text for other in card.repeats),
                "Redacted": ", ".join(primary.redacted),
                "Untrusted": UNTRUSTED_ORIGIN if primary.untrusted else None,
                **({RELATION_LABELS[match.relation]: match.memory.text} if match else {}),
                "Which is": ", ".join(match.memory.list_flags()) if match else None,
                "Conflict": self._triage.describe_conflict(card),
                "Suggested": f"{advice} ({probability:.0%} likely to be approved)",
            }
        )


def _read_key() -> str:
    """Read one key press. From a pipe, read the next character that is not a line break."""
    if sys.stdin.isatty():
        try:
            return click.getchar()
        except (KeyboardInterrupt, EOFError):
            return ""
    while (key := sys.stdin.read(1)) in ("\r", "\n"):
        pass
    return key


def _edit_text(text: str) -> str:
    if sys.stdin.isatty():
        return (click.edit(text) or text).strip()
    return sys.stdin.readline().strip() or text


def _serialize_card(triage: Triage, card: Card) -> dict[str, object]:
    match = triage.find_match(card)
    return {
        "ids": [member.id for member in card.members],
        "text": card.primary.text,
        **{name: getattr(card.primary, name) for name in _DELIVERY_FIELDS},
        "suggestion": triage.suggest_decision(card),
        "chance": card.probability,
        "match": match and {"id": match.memory.id, "relation": match.relation},
        **serialize_conflict(triage.find_conflict(card)),
    }


SECTION = "Memory"
COMMANDS = [review]
