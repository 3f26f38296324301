"""The state of one review session, shared by the inbox panel and `ultron review`."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from ultron.base.errors import Conflict, InvalidInput
from ultron.curation.comparer import Comparer, Match, have_different_errors
from ultron.curation.learner import Learner
from ultron.curation.presentation import describe_conflict
from ultron.curation.ranking import list_inbox
from ultron.curation.statements import (
    DUPLICATE_SIMILARITY,
    MIN_OVERLAP,
    compute_overlap,
    parse_statement,
)
from ultron.kernel.context import Context
from ultron.kernel.memory import UNASSIGNED, Memory
from ultron.kernel.team_origin import find_original
from ultron.recall.engine import Engine

Decision = Literal["approve", "reject", "supersede", "merge"]

DECISION_LABELS = {
    "approve": "Approved",
    "reject": "Rejected",
    "supersede": "Superseded",
    "merge": "Merged",
}
RELATION_LABELS = {
    "repeats": "Repeats",
    "extends": "Adds to",
    "contradicts": "May contradict",
    "resembles": "Resembles",
}
DELIVERED_AT_START = "Once approved, it is given at the start of every conversation."
UNTRUSTED_ORIGIN = "from a web page, a tool's output or an assistant, not from you"
FIRST_REVIEW_SIZE = 20
PAGE_SIZE = 100
"""The number of candidates that are grouped and shown at a time."""
_MIN_DECISIONS_TO_OVERRULE = 5
_ENCODER_POLL_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Card:
    """A candidate and its duplicates, which are decided together."""

    primary: Memory
    repeats: tuple[Memory, ...]
    probability: float
    """The predicted probability of approval."""

    @property
    def members(self) -> tuple[Memory, ...]:
        return (self.primary, *self.repeats)

    @property
    def is_delivered_at_start(self) -> bool:
        return self.primary.pinned or self.primary.kind == "rule"

    def __contains__(self, memory_id: object) -> bool:
        return any(member.id == memory_id for member in self.members)


@dataclass(frozen=True, slots=True)
class _UndoEntry:
    """A decision's batch, and the session's state before it."""

    batch: str
    first_id: str
    cards: list[Card]
    prediction_count: int
    generation: int


class Triage:
    def __init__(
        self, context: Context, engine: Engine, ids: Collection[str] | None = None
    ) -> None:
        """`ids` restricts the session to those candidates."""
        self._engine, self._ids = engine, ids
        self._context, self._memories = context, context.memories
        self.learner = Learner.from_decisions(self._memories)
        self.cards: list[Card] = []
        self.pending_count = 0
        self._comparer = Comparer(context, engine)
        self._matches: dict[Memory, Match | None] = {}
        self._conflicts: dict[Memory, Match | None] = {}
        self._ungrouped_ids: set[str] = set()
        self._undo_stack: list[_UndoEntry] = []
        self._generation = 0
        self._last_event_seq: int | None = None
        self._next_encoder_poll = time.monotonic() + _ENCODER_POLL_SECONDS
        self.refresh()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    def refresh(self) -> None:
        """Rebuild `cards` if another writer changed the store or the page is used up."""
        if not self._comparer.has_encoder and time.monotonic() > self._next_encoder_poll:
            self._next_encoder_poll = time.monotonic() + _ENCODER_POLL_SECONDS
            if (comparer := Comparer(self._context, self._engine)).has_encoder:
                self._comparer, self._last_event_seq = comparer, None
        if self._is_up_to_date() and (self.cards or not self.pending_count):
            return
        self._update_state()
        self._matches, self._generation = {}, self._generation + 1
        self._conflicts = {}
        self.cards = next(self._iter_pages(), [])

    def iter_all_cards(self) -> Iterator[Card]:
        """Yield a card for every candidate, in the order in which they would be shown."""
        for page in self._iter_pages():
            yield from page

    def needs_project(self, card: Card, decision: Decision | None) -> bool:
        is_approval = (decision or self.suggest_decision(card)) in ("approve", "supersede")
        return is_approval and card.primary.project == UNASSIGNED

    def _iter_pages(self) -> Iterator[list[Card]]:
        self.learner.load_lesson_ids(self._memories)
        ranked = list_inbox(self._memories, self.learner)
        if self._ids is not None:
            ranked = [candidate for candidate in ranked if candidate.id in self._ids]
        for start in range(0, len(ranked), PAGE_SIZE):
            yield self._group_candidates(ranked[start : start + PAGE_SIZE])

    def _group_candidates(self, page: list[Memory]) -> list[Card]:
        self._comparer.load_vectors(page)
        groups: list[list[Memory]] = []
        for candidate in page:
            for group in groups:
                if self._is_duplicate(candidate, group[0]):
                    group.append(candidate)
                    break
            else:
                groups.append([candidate])
        predict = self.learner.predict_approval
        return [Card(first, tuple(others), predict(first)) for first, *others in groups]

    def find_match(self, card: Card) -> Match | None:
        """Return the active memory that `card` repeats, extends, contradicts or resembles."""
        if card.primary not in self._matches:
            self._matches[card.primary] = self._comparer.find_nearest(card.primary)
        return self._matches[card.primary]

    def find_conflict(self, card: Card) -> Match | None:
        """Return the last stated memory or candidate that contradicts `card`."""
        if card.primary not in self._conflicts:
            self._conflicts[card.primary] = self._comparer.find_conflict(card.primary)
        return self._conflicts[card.primary]

    def describe_conflict(self, card: Card) -> str | None:
        return describe_conflict(self._comparer, self.find_conflict(card))

    def suggest_decision(self, card: Card) -> Decision | None:
        """Return None for an untrusted lesson, which only an explicit decision may approve."""
        match = self.find_match(card)
        if card.primary.untrusted:
            return None if card.primary.id in self.learner.lesson_ids else "reject"
        if find_original(self._memories, card.primary.origin, card.primary.project):
            return "approve"  # a merge would discard the teammate's edit
        if match and match.relation == "repeats":
            return "merge"
        conflict = self.find_conflict(card)
        is_outdated = conflict and conflict.is_newer and conflict.memory.scope == card.primary.scope
        # A few decisions are too little to advise against a candidate that its source is sure of.
        is_trained = len(self.learner.predictions) >= _MIN_DECISIONS_TO_OVERRULE
        is_unlikely = card.probability < 0.5 and (is_trained or card.primary.confidence < 0.5)
        if is_unlikely or is_outdated:
            return "reject"
        # A project's memory must not supersede a global one, which other projects use.
        if match and match.relation != "resembles" and match.memory.scope == card.primary.scope:
            return "approve" if match.is_newer else "supersede"
        return "approve"

    def apply_decision(self, cards: Sequence[Card], decision: Decision | None = None) -> str:
        """Decide `cards` in one undoable batch; each as suggested if `decision` is None."""
        steps = [(card, decision or self._require_suggestion(card)) for card in cards]
        for card, step in steps:
            if step in ("supersede", "merge"):
                self.find_match(card)  # may call the daemon, so it precedes the write lock
        with self._record_undo(cards):
            for card, step in steps:
                self._execute_decision(card, step, learn=len(steps) == 1)
        if len(steps) > 1:
            return f"{DECISION_LABELS[decision] if decision else 'Decided'} {len(steps)} cards"
        return DECISION_LABELS[steps[0][1]]

    def _require_suggestion(self, card: Card) -> Decision:
        if suggestion := self.suggest_decision(card):
            return suggestion
        raise InvalidInput("An untrusted lesson has no suggested decision. Press a or r.")

    def merge_cards(self, cards: Sequence[Card], text: str) -> None:
        """Approve `cards` as one memory with the given `text`."""
        members = [member for card in cards for member in card.members]
        if len({(member.project, member.sensitivity) for member in members}) > 1:
            raise InvalidInput(
                "Only candidates with the same project and sensitivity can be merged."
            )
        with self._record_undo(cards):
            self._memories.merge([member.id for member in members], members[0].id, text=text)

    def edit_card(self, card: Card, *, approve: bool = False, **changes: Any) -> None:
        """Apply `changes` to the card's primary memory, and approve the card if `approve`."""
        with self._record_undo([card]):
            self._memories.edit(card.primary.id, **changes)
            edited = replace(card, primary=self._memories.get(card.primary.id))
            if approve:
                self._execute_decision(edited, "approve")
            elif edited == card:
                raise Conflict("That would change nothing.")
            elif card in self.cards:
                self.cards.insert(self.cards.index(card), edited)

    def split_card(self, card: Card) -> None:
        """Replace `card` with a card for each of its members."""
        self._ungrouped_ids.update(member.id for member in card.members)
        index = self.cards.index(card)
        self.cards[index : index + 1] = [
            Card(member, (), self.learner.predict_approval(member)) for member in card.members
        ]

    def undo_decision(self) -> str:
        """Undo the session's latest decision, and return the id of its first candidate."""
        if not self._undo_stack:
            raise Conflict("There is nothing to undo.")
        step = self._undo_stack.pop()
        with self._open_transaction():
            self._memories.undo(step.batch)
            self.learner.truncate_history(step.prediction_count)
            self.cards = [self._reload_card(card) for card in step.cards]
        if step.generation != self._generation:
            self._last_event_seq = None
            self.refresh()
        return step.first_id

    def _reload_card(self, card: Card) -> Card:
        primary, *repeats = (self._memories.get(member.id) for member in card.members)
        return Card(primary, tuple(repeats), card.probability)

    @contextmanager
    def _record_undo(self, cards: Sequence[Card]) -> Iterator[None]:
        state = (list(self.cards), len(self.learner.predictions), self._generation)
        with self._open_transaction() as batch:
            self._check_pending([member for card in cards for member in card.members])
            yield
            self.cards = [card for card in self.cards if card not in cards]
        self._undo_stack.append(_UndoEntry(batch, cards[0].primary.id, *state))

    @contextmanager
    def _open_transaction(self) -> Iterator[str]:
        """Yield a batch id. The order of `cards` is kept unless another writer intervened."""
        prediction_count = len(self.learner.predictions)
        try:
            with self._memories.decision() as writer:
                is_up_to_date = self._is_up_to_date()
                yield writer.batch
                self._invalidate_matches(writer.change.memories)
                if is_up_to_date:
                    self._update_state()
        except BaseException:
            self.learner.truncate_history(prediction_count)
            raise
        self.refresh()

    def _invalidate_matches(self, changed: list[Memory]) -> None:
        """Drop the cached matches that involve, or may be displaced by, a memory in `changed`."""
        ids = {memory.id for memory in changed}
        active = [memory for memory in changed if memory.status == "active"]
        self._conflicts = {
            primary: conflict
            for primary, conflict in self._conflicts.items()
            if not (conflict and conflict.memory.id in ids)
            and all(
                self._comparer.compare_memories(primary, other) != "contradicts"
                for other in changed
            )
        }
        self._matches = {
            primary: match
            for primary, match in self._matches.items()
            if not (match and match.memory.id in ids)
            and not any(self._comparer.compare_memories(primary, other) for other in active)
        }

    def _execute_decision(self, card: Card, decision: Decision, *, learn: bool = True) -> None:
        ids = [member.id for member in card.members]
        if learn and decision != "merge":
            self.learner.train_on_decision(card.primary, approved=decision != "reject")
        if decision == "reject":
            # One `rejected` event, since this is one decision for the learner.
            self._memories.reject(card.primary.id, repeats=ids[1:])
            return
        if decision == "approve":
            self._memories.merge(ids, card.primary.id)
            return
        if (match := self.find_match(card)) is None:
            raise InvalidInput(
                f"No existing memory is like this one, so there is none to {decision}."
            )
        if self._memories.get(match.memory.id).text != match.memory.text:
            raise Conflict("The existing memory has changed meanwhile. Look at it again.")
        if decision == "merge":
            self._memories.merge(ids, match.memory.id)
        else:
            self._memories.supersede(match.memory.id, card.primary.id)
            self._memories.merge(ids, card.primary.id)

    def _check_pending(self, shown: Sequence[Memory]) -> None:
        """Raise `Conflict` if a memory in `shown` has changed since it was displayed."""
        for memory in shown:
            current = self._memories.get(memory.id)
            if current.status != "proposed":
                labels = {"active": "approved", "superseded": "merged"}
                outcome = labels.get(current.status, current.status)
                raise Conflict(f"This candidate was already {outcome} elsewhere. Nothing changed.")
            if current != memory:
                raise Conflict("This candidate was edited elsewhere. Look at it again.")

    def _is_duplicate(self, candidate: Memory, primary: Memory) -> bool:
        first, second = candidate.text, primary.text
        return (
            self._ungrouped_ids.isdisjoint((candidate.id, primary.id))
            and candidate.enforcement != "block"
            and not have_different_errors(candidate, primary)
            and (candidate.project, candidate.list_flags())
            == (primary.project, primary.list_flags())
            and (
                compute_overlap(parse_statement(first), parse_statement(second)) >= MIN_OVERLAP
                or (self._comparer.compute_similarity(first, second) or 0) >= DUPLICATE_SIMILARITY
            )
            and self._comparer.classify_relation(first, second) == "repeats"
        )

    def _update_state(self) -> None:
        self._last_event_seq = self._get_last_event_seq()
        self.pending_count = count_pending(self._context)

    def _is_up_to_date(self) -> bool:
        return self._get_last_event_seq() == self._last_event_seq

    def _get_last_event_seq(self) -> int:
        return self._context.store.fetch_scalar("SELECT max(seq) FROM events") or 0


def count_pending(context: Context) -> int:
    sql = "SELECT count(*) FROM memories WHERE status = 'proposed'"
    return int(context.store.fetch_scalar(sql))
