"""Chooses when each recurring lesson is given, from its frequency and within a token budget.

Context from a tool hook arrives with the call's result, too late for that call. So a frequent
lesson is given earlier: with the first file that it concerns, or else at the start.
"""

import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ultron.kernel.access import READABLE
from ultron.kernel.context import Context
from ultron.kernel.evidence import get_evidence, get_latest_times, weigh_conversations
from ultron.kernel.memory import Memory
from ultron.recall.pack import count_tokens

Channel = Literal["start", "prompt", "file", "command", "error"]

MIN_CONVERSATIONS = 3
"""A memory with fewer has no measured frequency, and its triggers always apply."""
_MIN_START_WEIGHT = 1.0
_FAILURE_FACTOR = 4
_LINE_TOKENS = 6  # the bullet and the id


@dataclass(frozen=True, slots=True)
class ChannelPlan:
    start_ids: tuple[str, ...] = ()
    """The lessons that are given at the start, the most frequent first."""
    deferred_ids: frozenset[str] = frozenset()
    """The lessons that did not fit their files' budget, and arrive with their error."""

    def list_channels(self, memory: Memory) -> list[Channel]:
        """Return the channels of `memory`, earliest first."""
        triggers = memory.triggers
        applies: dict[Channel, object] = {
            "start": memory.id in self.start_ids or is_standing(memory),
            "prompt": True,
            "file": triggers.get("paths") and memory.id not in self.deferred_ids,
            "command": triggers.get("commands"),
            "error": triggers.get("errors"),
        }
        return [channel for channel, is_used in applies.items() if is_used]


def is_standing(memory: Memory) -> bool:
    """Return whether `memory` is given at every start, whatever its frequency.

    A rule about certain files or errors waits for them. One about a command cannot, since it would
    arrive after the command has run.
    """
    is_scoped = bool(memory.triggers) and (
        "paths" in memory.triggers or "commands" not in memory.triggers
    )
    return memory.pinned or (memory.kind == "rule" and not is_scoped)


def plan_channels(context: Context, projects: Sequence[str | None]) -> ChannelPlan:
    """Plan the recurring lessons that `projects` may read."""
    lessons = context.memories.where(
        "id IN (SELECT memory_id FROM occurrences GROUP BY memory_id"
        f" HAVING count(DISTINCT conversation) >= {MIN_CONVERSATIONS}) AND {READABLE}",
        {"now": time.time(), "projects": json.dumps(projects)},
    )
    lessons = [lesson for lesson in lessons if not is_standing(lesson)]
    if not lessons:
        return ChannelPlan()
    weights = _weigh_lessons(context, lessons)
    sizes = {lesson.id: count_tokens(lesson.text) + _LINE_TOKENS for lesson in lessons}
    lessons.sort(key=lambda lesson: (-weights[lesson.id] / sizes[lesson.id], lesson.id))
    start_ids, deferred_ids = [], set()
    # A conversation pays for the start, and usually for one kind of file.
    budget, spent_by_glob = context.settings["delivery.lesson_tokens"], Counter[str]()
    for lesson in lessons:
        size, largest_file_size = sizes[lesson.id], max(spent_by_glob.values(), default=0)
        if globs := lesson.triggers.get("paths"):
            fits = all(spent_by_glob[glob] + size <= budget for glob in globs)
            if fits or "errors" not in lesson.triggers or lesson.enforcement == "block":
                spent_by_glob.update(dict.fromkeys(globs, size))
            else:
                deferred_ids.add(lesson.id)
        elif weights[lesson.id] >= _MIN_START_WEIGHT and size + largest_file_size <= budget:
            start_ids.append(lesson.id)
            budget -= size
    return ChannelPlan(tuple(start_ids), frozenset(deferred_ids))


def _weigh_lessons(context: Context, lessons: list[Memory]) -> dict[str, float]:
    """Return each lesson's recent conversations, with more weight where calls failed.

    Age stops at approval, since a lesson that works ends its own occurrences.
    """
    evidence = get_evidence(context.store, (lesson.id for lesson in lessons))
    latest, weights = get_latest_times(context.store), {}
    for lesson in lessons:
        until = min(latest[lesson.project], lesson.updated_at)
        factor = _FAILURE_FACTOR if evidence[lesson.id].failed_calls else 1
        weights[lesson.id] = factor * weigh_conversations(evidence[lesson.id].occurrences, until)
    return weights
