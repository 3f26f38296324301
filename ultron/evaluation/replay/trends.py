"""How often each lesson's error occurred before and after approval, and what that suggests."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ultron.base import progress
from ultron.evaluation.replay.report import build_frame
from ultron.history.service import History
from ultron.history.store import HistoryStore
from ultron.history.temporary import open_current_store
from ultron.kernel.context import Context
from ultron.kernel.memory import SHAREABLE, Memory

if TYPE_CHECKING:
    from pandas import DataFrame

Suggestion = Literal["block", "reword", "retire", "keep", "too few conversations"]

MIN_CONVERSATIONS = 10
MIN_FAILURES_AFTER_DELIVERY = 3
MIN_RECENT_FAILURE_RATE = 0.1
MIN_CONVERSATIONS_TO_RETIRE = 30
_MIN_PERIOD_CONVERSATIONS = 5
_MAX_PERIODS = 6


@dataclass(frozen=True, slots=True)
class LessonTrend:
    """Every count is of conversations. A lesson without an error trigger has no rates."""

    id: str
    text: str
    approved_at: float
    conversations_before: int
    failed_before: int
    rate_before: float | None
    conversations_after: int
    failed_after: int
    rate_after: float | None
    delivered: int
    failed_after_delivery: int
    suggestion: Suggestion
    reason: str


@dataclass(frozen=True, slots=True)
class Period:
    """Consecutive conversations, all on one side of a lesson's approval."""

    id: str
    phase: Literal["before approval", "after approval"]
    at: float
    """The start of the middle conversation."""
    conversations: int
    failed: int
    rate: float
    delivered: int


@dataclass(slots=True)
class TrendReport:
    lessons: list[LessonTrend] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_frame(self, table: Literal["lessons", "periods"] = "lessons") -> DataFrame:
        return build_frame(getattr(self, table), LessonTrend if table == "lessons" else Period)


class _Outcome(NamedTuple):
    started_at: float
    has_failed: bool
    is_delivered: bool
    has_failed_after_delivery: bool
    has_hooks: bool


def measure_trends(context: Context, history: History, project_id: str | None) -> TrendReport:
    """Measure the active memories that have triggers. A `project_id` of None selects all."""
    lessons = context.memories.where(
        f"{SHAREABLE} AND triggers != '{{}}'"
        " AND (:project IS NULL OR project IS NULL OR project = :project)",
        {"now": time.time(), "project": project_id},
    )
    report = TrendReport()
    if not lessons:
        return report
    with (
        nullcontext(history.open_store())
        if history.is_enabled and history.exists
        else open_current_store(context, history, dry_run=True)
    ) as store:
        reader = _OutcomeReader(context, store)
        for index, lesson in enumerate(lessons):
            progress.report("Counting errors", index, len(lessons))
            revisions = context.memories.history(lesson.id)
            approved_at = next(event.at for event, state in revisions if state.status == "active")
            outcomes = reader.list_outcomes(lesson, lesson.project or project_id)
            before = [outcome for outcome in outcomes if outcome.started_at < approved_at]
            after = outcomes[len(before) :]
            report.lessons.append(_build_trend(lesson, approved_at, before, after))
            if "errors" in lesson.triggers:
                report.periods += _split_periods(lesson, "before approval", before)
                report.periods += _split_periods(lesson, "after approval", after)
    actionable = ("block", "reword", "retire")
    report.lessons.sort(
        key=lambda each: (
            each.suggestion not in actionable,
            -each.failed_after,
            -each.failed_before,
        )
    )
    return report


class _OutcomeReader:
    def __init__(self, context: Context, store: HistoryStore) -> None:
        self._context, self._store = context, store
        self._conversations = store.query(
            "SELECT id, project, min(started_at) FROM conversations GROUP BY 1, 2 ORDER BY 3"
        )
        self._errors: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        for conversation, message_id, text in store.query(
            "SELECT conversations.id, messages.id, text FROM messages"
            " CROSS JOIN conversations ON number = conversation WHERE role = 'error'"
        ):
            self._errors[conversation].append((message_id, text.casefold()))
        rows = context.store.query("SELECT DISTINCT conversation FROM recalls")
        self._hooked_conversations = {conversation for (conversation,) in rows}

    def list_outcomes(self, lesson: Memory, project_id: str | None) -> list[_Outcome]:
        rows = self._context.store.query(
            "SELECT conversation, min(at) FROM injections JOIN recalls ON recalls.id = recall_id"
            " WHERE memory_id = ? GROUP BY 1",
            [lesson.id],
        )
        delivery_times: dict[str, float] = dict(map(tuple, rows))
        triggers = [trigger.casefold() for trigger in lesson.triggers.get("errors", ())]
        outcomes: dict[str, _Outcome] = {}
        for conversation, project, started_at in self._conversations:
            if project_id not in (None, project) or conversation in outcomes:
                continue
            errors = self._errors[conversation]
            ids = [number for trigger in triggers for number, text in errors if trigger in text]
            is_delivered = conversation in delivery_times
            outcomes[conversation] = _Outcome(
                started_at,
                bool(ids),
                is_delivered,
                bool(ids and is_delivered)
                and delivery_times[conversation] < self._get_call_time(max(ids)),
                conversation in self._hooked_conversations,
            )
        return list(outcomes.values())

    def _get_call_time(self, error_id: int) -> float:
        """A delivery that the failing call itself triggered is later than this time."""
        at: float = self._store.fetch_scalar(
            "SELECT coalesce((SELECT max(at) FROM messages WHERE conversation = error.conversation"
            " AND turn = error.turn AND agent = error.agent AND id < error.id AND role != 'error'"
            " AND call IN (error.call, 0)), at) FROM messages AS error WHERE id = ?",
            [error_id],
        )
        return at


def _build_trend(
    lesson: Memory, approved_at: float, before: Sequence[_Outcome], after: Sequence[_Outcome]
) -> LessonTrend:
    def count_failures(outcomes: Sequence[_Outcome]) -> tuple[int, int, float | None]:
        count = sum(outcome.has_failed for outcome in outcomes)
        has_rate = outcomes and "errors" in lesson.triggers
        return len(outcomes), count, count / len(outcomes) if has_rate else None

    return LessonTrend(
        lesson.id,
        lesson.text,
        approved_at,
        *count_failures(before),
        *count_failures(after),
        sum(outcome.is_delivered for outcome in after),
        sum(outcome.has_failed_after_delivery for outcome in after),
        *_suggest_action(lesson, after),
    )


def _suggest_action(lesson: Memory, after: Sequence[_Outcome]) -> tuple[Suggestion, str]:
    recent = after[-round(MIN_FAILURES_AFTER_DELIVERY / MIN_RECENT_FAILURE_RATE) :]
    failures = sum(outcome.has_failed_after_delivery for outcome in recent)
    if failures >= MIN_FAILURES_AFTER_DELIVERY and lesson.enforcement != "block":
        # A block on `*.go` would deny every edit of that language.
        is_broad = any(glob.startswith("*") for glob in lesson.triggers.get("paths", ()))
        can_block = not is_broad and bool(lesson.triggers.keys() & {"commands", "paths"})
        reason = f"It was given and the error still followed in {failures} of the last"
        return "block" if can_block else "reword", f"{reason} {len(recent)} conversations."
    if len(after) < MIN_CONVERSATIONS:
        reason = f"Conversations since approval: {len(after)} of the {MIN_CONVERSATIONS} needed."
        return "too few conversations", reason
    # Without hooks nothing can fire, so only conversations in the delivery log are evidence.
    hooked_count = sum(outcome.has_hooks for outcome in after)
    has_fired = any(outcome.is_delivered or outcome.has_failed for outcome in after)
    is_protected = lesson.pinned or lesson.enforcement == "block"
    if hooked_count >= MIN_CONVERSATIONS_TO_RETIRE and not (has_fired or is_protected):
        return "retire", f"It never fired in {hooked_count} conversations since approval."
    if not hooked_count:
        return "keep", "No hook has run since approval, so it could not be given."
    return "keep", "The conversations since approval suggest no change."


def _split_periods(
    lesson: Memory,
    phase: Literal["before approval", "after approval"],
    outcomes: Sequence[_Outcome],
) -> list[Period]:
    total, periods = len(outcomes), []
    count = min(_MAX_PERIODS, total // _MIN_PERIOD_CONVERSATIONS) or min(total, 1)
    for index in range(count):
        part = outcomes[math.ceil(index * total / count) : math.ceil((index + 1) * total / count)]
        failed = sum(outcome.has_failed for outcome in part)
        delivered = sum(outcome.is_delivered for outcome in part)
        at = part[len(part) // 2].started_at
        periods.append(
            Period(lesson.id, phase, at, len(part), failed, failed / len(part), delivered)
        )
    return periods
