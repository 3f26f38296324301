"""Converts fields to and from their portable form: project names and ISO 8601 times."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from ultron.base.errors import InvalidInput
from ultron.base.records import to_flag, to_list
from ultron.base.times import format_iso, infer_day_first, parse_time
from ultron.kernel.memory import FIELDS, TRIGGER_KINDS, UNASSIGNED
from ultron.kernel.projects.registry import Projects

TEXT_COLUMNS = ("text", "memory", "content")
_FIELDS = frozenset(FIELDS)
_SOURCE = re.compile(r"[A-Za-z][a-z_-]{0,23}")
_TIMES = ("created_at", "updated_at", "expires_at")
# Common spellings of a missing number or time.
_PLACEHOLDERS = frozenset(("-", "n/a", "#n/a", "na", "nan", "nat", "none", "null", "never"))
_NUMERIC_FIELDS = (*_TIMES, "confidence")
_COLUMN_ALIASES = {
    "memory": "text",
    "content": "text",
    "tag": "tags",
    "created": "created_at",
    "createdat": "created_at",
    "date": "created_at",
    "date_created": "created_at",
    "updated": "updated_at",
    "updatedat": "updated_at",
    "expires": "expires_at",
    "expiresat": "expires_at",
    "project_id": "project",
    "project_name": "project",
    "examplequeries": "example_queries",
}
_TRIGGER_COLUMNS = {
    f"{prefix}{kind}": kind
    for prefix in ("triggers.", "triggers_", "trigger_")
    for kind in TRIGGER_KINDS
}
"""Columns that hold one kind of trigger, as a spreadsheet or `pandas.json_normalize` has them."""


class ProjectName(NamedTuple):
    """A project's name and aliases in a file, before they are resolved to an id."""

    name: str
    aliases: tuple[str, ...] = ()


def resolve_project_id(
    projects: Projects, project: ProjectName, *, match_paths: bool = False
) -> str:
    """Return the id for `project`, creating it if it is new. `UNASSIGNED` is no project's name."""
    if project.name == UNASSIGNED:
        return UNASSIGNED
    return projects.ensure_named(*project, match_paths=match_paths).id


def build_serializer(projects: Projects) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """Return a function that converts stored fields to portable ones."""
    names = {project.id: project.name for project in projects.list_all()}
    aliases = cache(projects.list_aliases)

    def serialize_fields(values: Mapping[str, Any]) -> dict[str, Any]:
        row = dict(values)
        row |= {name: format_iso(row[name]) for name in _TIMES if row.get(name) is not None}
        if project := row.get("project"):
            # `UNASSIGNED` and a merged project's id have neither a name nor aliases.
            row["project"] = names.get(project, project)
            row["project_aliases"] = aliases(project) if project in names else []
        return row

    return serialize_fields


def infer_day_orders(rows: Sequence[Mapping[str, Any]]) -> dict[str, bool | None]:
    """Return `day_first` for each time field, from its own column or else from all of them."""
    values_by_field: dict[str, list[Any]] = {name: [] for name in _TIMES}
    for row in rows:
        for column, value in row.items():
            if (name := _COLUMN_ALIASES.get(column, column)) in values_by_field:
                values_by_field[name].append(value)
    file_order = infer_day_first(chain.from_iterable(values_by_field.values()))
    orders = {name: infer_day_first(values) for name, values in values_by_field.items()}
    return {name: file_order if order is None else order for name, order in orders.items()}


def parse_fields(
    row: Mapping[str, Any], day_orders: Mapping[str, bool | None] | None = None
) -> dict[str, Any]:
    """Parse the memory fields of `row`. In the result, `project` is a `ProjectName` or None."""
    named = {name: row[alias] for alias, name in _COLUMN_ALIASES.items() if alias in row} | dict(
        row
    )
    values: dict[str, Any] = {}
    for name in filter(_FIELDS.__contains__, named):
        value = named[name]
        is_numeric = name in _NUMERIC_FIELDS and value is not None
        if is_numeric and str(value).strip().lower() in _PLACEHOLDERS:
            continue
        try:
            convert: Callable[[Any], Any] = _CONVERTERS.get(name, _parse_text)
            if day_orders and name in day_orders:
                convert = partial(parse_time, day_first=day_orders[name])
            values[name] = None if value is None else convert(value)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from error
    for column, kind in _TRIGGER_COLUMNS.items():
        if column in row and isinstance(triggers := values.get("triggers") or {}, dict):
            values["triggers"] = triggers | {kind: _parse_lines(row[column])}
    # A forget does not erase `source`, so free text moves to `origin`, which it does erase.
    if values.get("source") and not _SOURCE.fullmatch(values["source"]):
        values |= {"source": "import", "origin": values.get("origin") or values["source"]}
    if name := (values.get("project") or "").strip():
        values["project"] = ProjectName(name, _parse_labels(row.get("project_aliases")))
    elif "project" in values:
        values["project"] = None
    return values


def _parse_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput(f"expected text, not {type(value).__name__}")
    return str(value)


def _parse_keyword(value: Any) -> str:
    return unicodedata.normalize("NFKC", _parse_text(value)).strip().lower()


def _parse_labels(value: Any) -> tuple[str, ...]:
    return tuple(to_list(value))


def _parse_triggers(value: Any) -> Any:
    """Decode a CSV cell. `validate_fields` checks the structure."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        example = '{"commands": ["git push"]}'
        raise InvalidInput(f"expected a JSON object such as {example}") from error


def _parse_lines(value: Any) -> Any:
    """Decode a JSON list, or one value per line. Commas and `|` occur inside the values."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(value), list) and all(
            isinstance(item, str) for item in items
        ):
            return items
    return [line for line in value.splitlines() if line.strip()]


def _parse_fraction(value: Any) -> float:
    number = _parse_keyword(value).replace(",", ".")
    try:
        return float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError as error:
        raise InvalidInput(f"{value!r} is not a number") from error


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_TIMES, parse_time),
    **dict.fromkeys(("kind", "status", "sensitivity", "enforcement"), _parse_keyword),
    **dict.fromkeys(("pinned", "untrusted"), to_flag),
    **dict.fromkeys(("tags", "redacted"), _parse_labels),
    "confidence": _parse_fraction,
    "triggers": _parse_triggers,
    "example_queries": _parse_lines,
}
