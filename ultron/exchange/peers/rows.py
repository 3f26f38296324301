"""Validation and row construction that the readers share."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from ultron.base.errors import InvalidInput
from ultron.base.records import Record
from ultron.exchange.documents.kinds import infer_kind
from ultron.kernel.memory import Kind
from ultron.kernel.redaction.private_tags import find_private_spans

T = TypeVar("T")

_CATEGORIES: dict[Kind, str] = {
    "preference": "preference user_preference",
    "rule": "rule convention constraint requirement principle policy guideline standard",
    "decision": "decision architecture design",
    "fix": "fix bugfix solution workaround",
    "task": "task todo action action_item next_step",
    "summary": "summary diary",
    "fact": "fact",
}
_KINDS = {name: kind for kind, names in _CATEGORIES.items() for name in names.split()}
# These tools describe the user in the third person.
_TASTE = re.compile(r"(?i)(?:(?:the )?user )?(?:prefers|likes|dislikes|loves|hates)\b")


def convert_row(location: str, row: Any, row_type: type[T]) -> T:
    """Validate `row` as `row_type`. The error names `location` and the invalid field."""
    try:
        return msgspec.convert(row, row_type)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{location}: {error}") from error


def map_kind(*categories: object) -> Kind | None:
    """Return the kind of the first of `categories` that corresponds to one."""
    names = (re.sub(r"[\s-]+", "_", str(name).lower()).removesuffix("s") for name in categories)
    return next((_KINDS[name] for name in names if name in _KINDS), None)


def build_records(location: str, text: str, subject: str = "", /, **row: Any) -> Iterator[Record]:
    """Yield the row for `text`, prefixed with `subject`; nothing if `text` is empty or private."""
    text = text.strip()
    if not text or (0, len(text)) in find_private_spans(text):
        return
    row["kind"] = row.get("kind") or infer_kind(
        text, "preference" if _TASTE.match(text) else "fact"
    )
    names_subject = re.search(rf"(?i)(?<!\w){re.escape(subject)}(?!\w)", text[: len(subject) + 4])
    row["text"] = f"{subject}: {text}" if subject and not names_subject else text
    yield Record(location, {name: value for name, value in row.items() if value not in ("", None)})


def format_relation(source: str, relation: str, target: str) -> str:
    """Return a sentence such as "cart depends on orders" for `depends_on` or `dependsOn`."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", relation).lower()
    return f"{source} {words} {target}"
