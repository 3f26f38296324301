"""Proposes one project's new lessons, and adds occurrences to the ones that it has already."""

import json
import os
from pathlib import Path

from ultron.capture.candidate import find_redacted_kinds
from ultron.capture.lessons.documented import check_instructions
from ultron.capture.lessons.source import Lesson
from ultron.curation.learner import SCREENING_ACTOR
from ultron.curation.screening import Proposal, preview_proposals, screen_proposals
from ultron.delivery.error_triggers import contains_error
from ultron.history.annotations import ProjectHistory
from ultron.kernel.context import Context
from ultron.kernel.evidence import estimate_benefit, record_occurrences
from ultron.kernel.memory import LIVE, Draft, Memory
from ultron.recall.engine import Engine

MAX_LESSONS = 60
"""Of one project's lessons in one run, only this many of the best may be proposed."""
_MIN_CONFIDENCE_GAIN = 0.1

Ranked = tuple[float, Memory | Draft]
"""A new candidate, after its expected benefit."""


def covers_fix(lesson: Memory | Draft, fix: Memory | Draft) -> bool:
    """Return whether `fix` is about an error that triggers `lesson`."""
    is_fix = fix.kind == "fix" and fix.untrusted and fix.project == lesson.project
    return is_fix and contains_error(fix.evidence or "", lesson.triggers)


class LessonProposer:
    def __init__(
        self, context: Context, engine: Engine, history: ProjectHistory, *, dry_run: bool
    ) -> None:
        self._context, self._engine, self._history = context, engine, history
        self._dry_run = dry_run
        self._previewed: list[Draft] = []

    def propose_lessons(self, lessons: list[tuple[str, Lesson]]) -> list[Ranked]:
        """`lessons` pairs each with its source's name."""
        latest = max(self._history.conversation_times.values())
        ranked = [
            (estimate_benefit(lesson.confidence, lesson.occurrences, latest), source, lesson)
            for source, lesson in lessons
        ]
        ranked.sort(key=lambda row: -row[0])
        found: list[Ranked] = []
        for rank, (benefit, source, lesson) in enumerate(ranked):
            fingerprint = self._context.memories.duplicates.compute_fingerprint
            keys = [fingerprint(f"{source} {key}") for key in lesson.keys]
            if known := self._find_memory(keys):
                if not self._dry_run:
                    self._update_memory(known, source, lesson, keys)
            elif rank < MAX_LESSONS:
                found += [(benefit, new) for new in self._propose_lesson(source, lesson, keys)]
        return found

    def _propose_lesson(self, source: str, lesson: Lesson, keys: list[str]) -> list[Memory | Draft]:
        if not (draft := self._build_draft(source, lesson)):
            return []
        proposals = [Proposal(draft, lesson.occurrences)]
        if self._dry_run:
            drafts = preview_proposals(self._context, self._engine, proposals, self._previewed)
            self._previewed += drafts
            return list(drafts)
        [result] = screen_proposals(self._context, self._engine, proposals)
        self._save_keys(result.memory, keys)
        if not result.is_new:
            return []
        if "errors" in lesson.triggers:
            self._withdraw_fixes(result.memory)
        return [result.memory]

    def _withdraw_fixes(self, lesson: Memory) -> None:
        """Hold back the untouched candidates that tell single occurrences of `lesson`."""
        memories = self._context.memories.acting_as(SCREENING_ACTOR)
        with memories.decision():
            fixes = memories.where(
                "status = 'proposed' AND project = ? AND kind = 'fix' AND source = 'capture'"
                " AND id NOT IN (SELECT memory_id FROM lesson_keys) AND NOT EXISTS"
                " (SELECT 1 FROM events WHERE memory_id = memories.id AND actor != 'capture')",
                [lesson.project],
            )
            memories.reject([], repeats=[fix.id for fix in fixes if covers_fix(lesson, fix)])

    def _find_memory(self, keys: list[str]) -> Memory | None:
        """Return the memory that shares most of `keys`, or the one that has replaced it."""
        memory_id = self._context.store.fetch_scalar(
            "SELECT memory_id FROM json_each(?) CROSS JOIN lesson_keys ON lesson_keys.key = value"
            " AND project = ? GROUP BY memory_id ORDER BY count(*) DESC, memory_id LIMIT 1",
            [json.dumps(keys), self._history.project],
        )
        memory = self._context.memories.find(memory_id) if memory_id else None
        visited_ids = set()
        while memory and memory.superseded_by and memory.id not in visited_ids:
            visited_ids.add(memory.id)
            memory = self._context.memories.find(memory.superseded_by) or memory
        return memory

    def _update_memory(self, memory: Memory, source: str, lesson: Lesson, keys: list[str]) -> None:
        """Add the occurrences, and reword an untouched candidate once more is known."""
        memories = self._context.memories.acting_as("capture")
        is_better = lesson.confidence >= memory.confidence + _MIN_CONFIDENCE_GAIN
        is_revisable = is_better and memory.status == "proposed" and memory.untrusted
        draft = self._build_draft(source, lesson) if is_revisable else None
        with memories.decision():
            self._save_keys(memory, keys)
            if memories.get(memory.id).status in LIVE:
                record_occurrences(self._context.store, memory.id, lesson.occurrences)
            events = memories.events("memory_id = ?", [memory.id]) if draft else []
            if draft and source in memory.tags and all(e.actor == "capture" for e in events):
                fields = ("text", "confidence", "triggers", "example_queries")
                memories.edit(memory.id, **{name: getattr(draft, name) for name in fields})

    def _save_keys(self, memory: Memory, keys: list[str]) -> None:
        with self._context.store.transaction() as db:
            db.executemany(
                "INSERT OR IGNORE INTO lesson_keys VALUES (?, ?, ?)",
                [(self._history.project, key, memory.id) for key in keys],
            )

    def _build_draft(self, source: str, lesson: Lesson) -> Draft | None:
        """Return None if the project's instruction files make the lesson needless."""
        directory = next(filter(os.path.isdir, self._history.directories), None)
        if not (text := check_instructions(self._context.home, directory, lesson)):
            return None
        last = max(lesson.occurrences, key=lambda occurrence: occurrence.at)
        project = self._history.project
        return Draft(
            text,
            kind=lesson.kind,
            project=Path(project).name if self._dry_run else project,
            source="capture",
            confidence=round(lesson.confidence, 3),
            tags=(source,),
            untrusted=lesson.untrusted,
            # A stored candidate has its excerpts as occurrences, which no assistant can read.
            evidence=(last.excerpt or None) if self._dry_run else None,
            conversation=last.conversation,
            redacted=find_redacted_kinds(lesson.text),
            triggers=lesson.triggers,
            example_queries=lesson.example_queries,
            created_at=last.at or None,
        )
