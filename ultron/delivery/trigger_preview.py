"""Counts the tool calls in the history that a set of triggers would have matched."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ultron.base.constants import GLOBAL
from ultron.base.errors import NotFound
from ultron.base.times import format_local
from ultron.clients.tools import Action
from ultron.delivery.command_triggers import parse_trigger
from ultron.delivery.matching import ParsedCall, TriggerHit, match_triggers
from ultron.history.messages import USER_STOPS, truncate_text
from ultron.kernel.context import Context, ProjectRef
from ultron.kernel.memory import Triggers
from ultron.kernel.principal import detect_assistant
from ultron.kernel.triggers import validate_triggers

if TYPE_CHECKING:
    from ultron.history.service import History

HISTORY_OFF = "To see how often triggers would have fired, run `ultron history index`."
_EXAMPLE_COUNT = 3
_EXAMPLE_CHARACTERS = 100
_MAX_PARSED_MESSAGES = 600
_SOURCE = (
    "FROM messages JOIN conversations ON number = conversation"
    " WHERE role IN ('command', 'edit', 'read', 'error') AND (?1 IS NULL OR project = ?1)"
)
# `call` is a short checksum, so an error belongs to the nearest earlier message that has it.
_CALL_MESSAGE = (
    "coalesce(CASE WHEN role = 'error' AND call THEN (SELECT max(id) FROM messages earlier"
    " WHERE earlier.conversation = messages.conversation AND earlier.turn = messages.turn"
    " AND earlier.call = messages.call AND earlier.id < messages.id) END, messages.id)"
)
_ROLES = {"commands": "'command'", "paths": "'command', 'edit', 'read'", "errors": "'error'"}
_LITERAL = r"[A-Za-z0-9_]+"


class TriggerExample(NamedTuple):
    at: float
    conversation: str
    role: str
    text: str


@dataclass(frozen=True, slots=True)
class TriggerPreview:
    has_history: bool = False
    calls: int = 0
    total_calls: int = 0
    conversations: int = 0
    total_conversations: int = 0
    deniable_calls: int = 0
    """The calls that `enforcement="block"` would have denied."""
    examples: tuple[TriggerExample, ...] = ()
    """The latest distinct matches. Empty in an assistant's shell."""
    since: float | None = None
    """The time from which calls were counted, or None for the whole history."""

    def summarize(self, *, is_blocking: bool) -> str:
        if not self.has_history:
            return HISTORY_OFF
        if not self.total_calls:
            return "The history has no tool calls of this project yet."
        summary = (
            f"Would have fired on {self.calls:,} of {self.total_calls:,} calls, in"
            f" {self.conversations:,} of {self.total_conversations:,} conversations"
        )
        if self.since is not None:
            summary += f" since {format_local(self.since)}"
        return f"{summary}, and denied {self.deniable_calls:,}." if is_blocking else f"{summary}."


def preview_triggers(
    context: Context, history: History, triggers: Any, project: ProjectRef, *, complete: bool
) -> TriggerPreview:
    """Match `triggers` against the calls of `project`, or of every project for `GLOBAL`.

    Unless `complete`, a broad trigger is matched against only the latest calls, to bound the time.
    """
    project_id = context.resolve_project_id(project)
    if project_id is None and project not in (None, GLOBAL):
        raise NotFound(f"There is no project {project!r}.")
    validated = validate_triggers(triggers, lambda name, value, limit: value.strip())
    if not history.exists:
        return TriggerPreview()
    store = history.open_store()
    condition, literals = _build_prefilter(validated)
    rows = store.query(
        f"SELECT {_CALL_MESSAGE} AS message, conversations.id, directory, at, role, text"
        f" {_SOURCE} AND ({condition}) ORDER BY at DESC",
        [project_id, *literals],
    )

    @cache
    def match_message(role: str, text: str, directory: str) -> list[TriggerHit]:
        return match_triggers(validated, _parse_message(role, text, directory))

    calls, denied_calls = set(), set()
    examples: dict[str, TriggerExample] = {}
    since = None
    for previous, row in zip([None, *rows], rows, strict=False):
        is_exhausted = not complete and match_message.cache_info().misses >= _MAX_PARSED_MESSAGES
        if is_exhausted and previous and row["at"] < previous["at"]:
            since = previous["at"]
            break
        if hits := match_message(row["role"], row["text"], row["directory"]):
            calls.add((row["id"], row["message"]))
            if any(hit.is_deniable for hit in hits):
                denied_calls.add(row["message"])
            if len(examples) < _EXAMPLE_COUNT:
                text = truncate_text(" ".join(row["text"].split()), _EXAMPLE_CHARACTERS)
                examples.setdefault(text, TriggerExample(row["at"], row["id"], row["role"], text))
    # An error with a `call` belongs to a command or path that is counted already.
    [(total_calls, total_conversations)] = store.query(
        "SELECT total(role != 'error' OR NOT call), count(DISTINCT conversations.id)"
        f" {_SOURCE} AND at >= ?2",
        [project_id, since or 0],
    )
    return TriggerPreview(
        has_history=bool(total_calls) or history.is_enabled,
        since=since,
        calls=len(calls),
        total_calls=int(total_calls),
        conversations=len({key[0] for key in calls}),
        total_conversations=total_conversations,
        deniable_calls=len(denied_calls),
        examples=() if detect_assistant() else tuple(examples.values()),
    )


def _parse_message(role: str, text: str, directory: str) -> ParsedCall:
    if role == "error":
        return ParsedCall(Action("other"), "" if text in USER_STOPS else text, failed=True)
    if role == "command":
        return ParsedCall(Action("command", text), directory=Path(directory))
    action = Action("edit" if role == "edit" else "read", paths=(text,))
    return ParsedCall(action, directory=Path(directory))


def _build_prefilter(triggers: Triggers) -> tuple[str, list[str]]:
    """Return an SQL condition that every match satisfies, so that few messages are parsed."""
    conditions, patterns = ["0"], list[str]()
    for kind, values in triggers.items():
        for value in values:
            terms = [f"role IN ({_ROLES[kind]})"]
            for literal in sorted(_extract_literals(kind, value), key=len)[-3:]:
                patterns.append(f"%{literal}%")
                terms.append(f"text LIKE ?{len(patterns) + 1}")
            conditions.append(" AND ".join(terms))
            if kind == "paths" and "/" in value and (literals := _extract_literals(kind, value)):
                patterns.append(f"%rm %{literals[0]}%")  # removes a directory above the files
                conditions.append(f"role = 'command' AND text LIKE ?{len(patterns) + 1}")
    return " OR ".join(conditions), patterns


def _extract_literals(kind: str, trigger: str) -> list[str]:
    if kind == "commands":
        # Options have several spellings, so only programs and operands are required.
        words = [
            word
            for each in parse_trigger(trigger)
            for word in (each.program, *(a.text for a in each.arguments if a.kind == "operand"))
        ]
        trigger = " ".join(words)
    elif kind == "paths":
        trigger = re.sub(r"\[.*\]|\{.*\}", "*", trigger)
    return re.findall(_LITERAL, trigger)
