"""The rules for `triggers`, `enforcement` and `example_queries`: validity and inheritance."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ultron.base.errors import InvalidInput
from ultron.base.validation import check_type, to_strings
from ultron.kernel.memory import TRIGGER_KINDS, Memory, Triggers

MAX_TRIGGERS = 50
"""The limit for each of `TRIGGER_KINDS`."""
MAX_TRIGGER_CHARACTERS = 500
MAX_EXAMPLE_QUERIES = 50
MAX_EXAMPLE_CHARACTERS = 1_000

_BLOCKING_KINDS = ("paths", "commands")
_MIN_ERROR_BYTES = 3
_GENERIC_ERRORS = frozenset(
    ("err", "error", "errors", "fail", "failed", "failure", "fatal", "warn", "warning", "exception")
)

TextCleaner = Callable[[str, Any, int], str]
"""Takes a field's name, a value and its length limit, and returns the redacted value."""


def validate_triggers(triggers: Any, clean_text: TextCleaner) -> Triggers:
    """Return `triggers` with a list for each non-empty key, in the order of `TRIGGER_KINDS`."""
    keys = ", ".join(TRIGGER_KINDS)
    check_type("triggers", triggers, Mapping | None, f"a mapping with the keys {keys}")
    triggers = triggers or {}
    if unknown := [key for key in triggers if key not in TRIGGER_KINDS]:
        raise InvalidInput(f"triggers has the unknown key {unknown[0]!r}; its keys are {keys}")
    validated = {}
    for kind in TRIGGER_KINDS:
        name = f"triggers.{kind}"
        values = _to_limited_list(name, triggers.get(kind), MAX_TRIGGERS)
        values = [clean_text(name, value, MAX_TRIGGER_CHARACTERS) for value in values]
        for value in values:
            if problem := find_trigger_problem(kind, value):
                raise InvalidInput(f"{name} cannot contain {value[:60]!r}: {problem}")
        if values:
            validated[kind] = list(dict.fromkeys(values))
    return validated


def validate_example_queries(queries: Any, clean_text: TextCleaner) -> tuple[str, ...]:
    values = _to_limited_list("example_queries", queries, MAX_EXAMPLE_QUERIES)
    if not all(map(str.strip, values)):
        raise InvalidInput("example_queries cannot contain an empty query")
    cleaned = (clean_text("example query", value, MAX_EXAMPLE_CHARACTERS) for value in values)
    # One line each, because editors and CSV cells separate the queries by line breaks.
    return tuple(dict.fromkeys(" ".join(query.split()) for query in cleaned if query))


def find_trigger_problem(kind: str, value: str) -> str | None:
    """Return why `value` is not a valid trigger of `kind`, or None if it is valid."""
    value = value.strip()
    if not value:
        return "it is empty"
    if len(value) > MAX_TRIGGER_CHARACTERS:
        return f"it is longer than {MAX_TRIGGER_CHARACTERS} characters"
    if len(value.splitlines()) > 1:
        return "a trigger is a single line"
    is_broad = not (value.strip("*?/\\.!~ ") if kind == "paths" else any(map(str.isalnum, value)))
    if kind == "errors":
        is_broad |= len(value.encode()) < _MIN_ERROR_BYTES
        is_broad |= value.casefold().strip(":![] ") in _GENERIC_ERRORS
    return f"it is too broad to select specific {kind}" if is_broad else None


def can_block(triggers: Triggers) -> bool:
    """Return whether `triggers` can match a tool call before it runs."""
    return any(triggers.get(kind) for kind in _BLOCKING_KINDS)


def check_enforcement(values: Mapping[str, Any]) -> None:
    """Check the complete fields `values` of one memory."""
    if values["enforcement"] == "block" and not can_block(values["triggers"]):
        raise InvalidInput(
            "enforcement 'block' needs a command or path trigger; add one, or use 'inform'"
        )


def combine_delivery_fields(successor: Memory, replaced: Sequence[Memory]) -> dict[str, Any]:
    """Return the union of the fields of `successor` and `replaced`, before they are retired.

    The result blocks only the calls that `successor` or an active memory already blocks.
    """
    memories = [successor, *replaced]
    approved = [successor, *(memory for memory in replaced if memory.status == "active")]
    blocking = [memory for memory in approved if memory.enforcement == "block"]
    triggers = {}
    for kind in TRIGGER_KINDS:
        sources = blocking if blocking and kind in _BLOCKING_KINDS else memories
        if values := _merge_lists(memory.triggers.get(kind, ()) for memory in sources):
            triggers[kind] = _to_limited_list(f"triggers.{kind}", values, MAX_TRIGGERS)
    queries = _merge_lists(memory.example_queries for memory in memories)
    return {
        "triggers": triggers,
        "enforcement": "block" if blocking else "inform",
        "example_queries": tuple(queries[:MAX_EXAMPLE_QUERIES]),
    }


def filter_triggers(triggers: Triggers, is_excluded: Callable[[str], bool]) -> Triggers:
    """Return `triggers` without the values that satisfy `is_excluded`."""
    return {
        kind: remaining
        for kind, values in triggers.items()
        if (remaining := [value for value in values if not is_excluded(value)])
    }


def _merge_lists(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(value for values in lists for value in values))


def _to_limited_list(name: str, value: Any, max_count: int) -> list[str]:
    if isinstance(value, Mapping):
        raise InvalidInput(f"{name} must be a string or a list of strings, not a mapping")
    values = [] if value is None else to_strings(name, value)
    if len(values) > max_count:
        raise InvalidInput(f"{name} can have {max_count} values; this has {len(values):,}")
    return values
