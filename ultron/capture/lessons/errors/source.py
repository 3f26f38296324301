"""Builds a lesson from each group of errors that recurs."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ultron.capture.lessons.errors import wording
from ultron.capture.lessons.errors.episodes import (
    Episode,
    are_slips,
    find_common_successor,
    format_command,
    read_episode,
)
from ultron.capture.lessons.errors.grouping import (
    Failure,
    Group,
    group_failures,
    list_identity_keys,
    merge_companions,
    parse_output,
)
from ultron.capture.lessons.errors.lines import (
    ErrorLine,
    has_identifier,
)
from ultron.capture.lessons.errors.quotations import (
    build_error_triggers,
    list_variants,
    select_quotations,
)
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS, Embed, Lesson
from ultron.history.annotations import Annotation, Entry, ProjectHistory
from ultron.history.messages import Role, truncate_text
from ultron.kernel.evidence import Occurrence

_MIN_CONFIDENCE = 0.3
_MAX_EPISODES = 10
# A message that says what to do, or what was left out, is a lesson by itself.
_PRESCRIPTION = re.compile(
    r"(?i)\b(?:use|make|must|should|rewrite|replace|remove|consider|prefer|specify|avoid|instead"
    r"|missing|do not|not (?:checked|allowed|handled)|un[a-z]+ed(?! for)|required|forbidden)\b"
)


class RecurringErrors:
    name = "recurring-error"
    roles: tuple[Role, ...] = ("error",)

    def __init__(self, history: ProjectHistory, embed: Embed) -> None:
        self._history = history

    def annotate(self, messages: Sequence[Entry]) -> Iterator[Annotation]:
        for message in messages:
            keys = {key for _, line_keys in parse_output(message.text) for key in line_keys}
            yield from (Annotation(message, key) for key in keys - {0})

    def build_lessons(self, keys: set[int] | None) -> Iterator[Lesson]:
        annotations = self._history.list_annotations(self.name, keys)
        messages = {annotation.message.id: annotation.message for annotation in annotations}
        failures = [
            Failure(message, line, line_keys)
            for message in messages.values()
            for line, line_keys in parse_output(message.text)
            if keys is None or not keys.isdisjoint(line_keys)
        ]
        groups = [g for g in group_failures(failures) if keys is None or g.key in keys]
        # A compiler's complaint about a different name each time is ordinary work.
        groups = [g for g in groups if g.is_exact or g.failures[-1].line.category != "defect"]
        lessons = map(self._build_lesson, merge_companions(groups))
        return (lesson for lesson in lessons if lesson.confidence >= _MIN_CONFIDENCE)

    def _build_lesson(self, group: Group) -> Lesson:
        failures, lines = group.failures, [failure.line for failure in group.failures]
        message_ids = {failure.message.id for failure in failures}
        firsts = {failure.message.conversation: failure for failure in reversed(failures)}
        episodes = [
            read_episode(self._history, message, line, lambda other: other.id in message_ids)
            for message, line, _ in list(firsts.values())[:_MAX_EPISODES]
        ]
        command = wording.find_common_command(episodes)
        is_mixed = group.has_rule and len(list_variants(group)) > len(firsts) / 2
        explanation = "" if is_mixed else wording.find_explanation(episodes, lines)
        triggers = {"errors": build_error_triggers(group)}
        example = wording.select_example(episodes)
        if is_in_code := _is_in_code(lines, episodes):
            glob = wording.find_common_glob(lines, episodes)
            quotations = select_quotations(group, None)
            text = wording.describe_code_error(quotations, command, glob, explanation)
            triggers["paths"] = [glob] if glob else []
        else:
            quotations = select_quotations(group, example.line)
            successor = find_common_successor(episodes)
            text = wording.describe_command_error(quotations, example, successor, explanation)
            # A program's name alone would match its every use, which is right if it is missing.
            is_precise = len(command) > 1 or (command and "command not found" in lines[-1].text)
            triggers["commands"] = [format_command(command)] if is_precise else []
        text = wording.strip_directories(text, self._history.directories)
        return Lesson(
            keys=tuple(list_identity_keys(group)),
            text=truncate_text(text, MAX_TEXT_CHARACTERS - 1),
            kind="fix",
            # A linter's name on unrelated messages does not say what to avoid.
            confidence=0.4
            if is_mixed
            else _estimate_confidence(
                group,
                episodes,
                is_in_code=is_in_code,
                is_explained=bool(explanation) or example.has_command_remedy,
            ),
            occurrences=tuple(_list_occurrences(failures)),
            triggers={name: values for name, values in triggers.items() if values},
            example_queries=(lines[-1].text[:200],),
        )


def _is_in_code(lines: Sequence[ErrorLine], episodes: Sequence[Episode]) -> bool:
    """Return whether the error is fixed by editing code, as against running another command."""
    edit_count = sum(bool(episode.edited_paths) and episode.is_resolved for episode in episodes)
    command_count = sum(episode.has_command_remedy for episode in episodes)
    has_location = sum(bool(line.path) for line in lines) > len(lines) / 2
    if lines[-1].category == "environment" and not has_location:
        return False
    return edit_count > command_count or (has_location and not command_count)


def _estimate_confidence(
    group: Group, episodes: Sequence[Episode], *, is_in_code: bool, is_explained: bool
) -> float:
    category = group.failures[-1].line.category
    if all(failure.line.is_warning and not failure.message.is_failed for failure in group.failures):
        is_heeded = sum(episode.is_resolved for episode in episodes) >= len(episodes) / 2
        if not is_heeded:
            return 0.15
    if not any(episode.is_reported_failure or episode.is_resolved for episode in episodes):
        return 0.15
    is_neutral = not group.failures[-1].line.reports_problem
    if is_neutral and any(e.commands for e in episodes) and not is_explained:
        return 0.15
    if is_in_code:
        if category == "defect" and not has_identifier(group.failures[-1].line):
            return 0.15
        says_remedy = is_explained or _PRESCRIPTION.search(group.failures[-1].line.message)
        return (0.85 if says_remedy else 0.6) - (0 if group.has_rule else 0.1)
    if sum(bool(episode.commands) for episode in episodes) < len(episodes) / 2:
        return 0.45
    if not group.has_rule and are_slips(episodes):
        return 0.15
    is_specific = group.is_exact or group.has_rule or category == "check"
    return 0.6 + 0.1 * is_specific + 0.2 * is_explained


def _list_occurrences(failures: Sequence[Failure]) -> Iterator[Occurrence]:
    def get_turn(failure: Failure) -> tuple[str, int]:
        return failure.message.conversation, failure.message.turn

    for (conversation, turn), members in groupby(sorted(failures, key=get_turn), get_turn):
        by_message = {failure.message.id: failure for failure in members}.values()
        *_, last = by_message
        excerpt = f"{last.line.path}: {last.line.text}" if last.line.path else last.line.text
        tokens = sum(failure.message.tokens for failure in by_message)
        yield Occurrence(conversation, turn, last.message.at, len(by_message), tokens, excerpt)
