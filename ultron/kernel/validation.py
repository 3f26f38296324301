"""Checks the limits and types of a memory's fields, and redacts them, before every write."""

import unicodedata
from collections.abc import Callable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from ultron.base.errors import InvalidInput
from ultron.base.times import MAX_TIMESTAMP, MIN_TIMESTAMP
from ultron.base.validation import check_type, to_strings
from ultron.kernel.memory import ENFORCEMENTS, KINDS, SENSITIVITIES, STATUSES
from ultron.kernel.triggers import validate_example_queries, validate_triggers

if TYPE_CHECKING:
    from ultron.kernel.redaction.redactor import Redacted

Redactor = Callable[[str], "Redacted"]

MAX_CHARACTERS = {"text": 100_000, "evidence": 100_000, "title": 1_000, "origin": 4_096}
MAX_NAME_CHARACTERS = 256
MAX_TAGS = 100
_CHOICES = {
    "kind": KINDS,
    "status": STATUSES,
    "sensitivity": SENSITIVITIES,
    "enforcement": ENFORCEMENTS,
}


def validate_fields(values: Mapping[str, Any], redact: Redactor) -> dict[str, Any]:
    """Return the redacted `values`, with the kinds of removed value added to `redacted`."""
    validated = dict(values)
    removed = set(to_strings("redacted", values.get("redacted", ())))

    def clean_text(name: str, value: Any, limit: int) -> str:
        if not isinstance(value, str):
            raise InvalidInput(f"A memory's {name} must be text, not {type(value).__name__}")
        if len(value) > limit:
            raise InvalidInput(
                f"A memory's {name} can have {limit:,} characters; this has {len(value):,}"
            )
        result = redact(sanitize_text(value))
        removed.update(finding.kind for finding in result.findings)
        return result.text.strip()

    for name, limit in MAX_CHARACTERS.items():
        if values.get(name) is not None:
            validated[name] = clean_text(name, values[name], limit) or None
    if "text" in values and not validated["text"]:
        raise InvalidInput("A memory needs some text outside <private> tags")
    if "tags" in values:
        raw_tags = to_strings("tags", values["tags"])
        if len(raw_tags) > MAX_TAGS:
            raise InvalidInput(f"A memory can have {MAX_TAGS} tags; this has {len(raw_tags):,}")
        tags = (clean_text("tag", tag, MAX_NAME_CHARACTERS) for tag in raw_tags)
        validated["tags"] = tuple(dict.fromkeys(filter(None, tags)))
    if "triggers" in values:
        validated["triggers"] = validate_triggers(values["triggers"], clean_text)
    if "example_queries" in values:
        queries = values["example_queries"]
        validated["example_queries"] = validate_example_queries(queries, clean_text)
    validated["redacted"] = tuple(sorted(removed))
    _check_fields(validated)
    return validated


def sanitize_text(text: str) -> str:
    """Normalize to NFC and LF line endings, remove NULs and replace lone surrogates."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return text.replace("\r\n", "\n").replace("\0", "")


def _check_fields(values: dict[str, Any]) -> None:
    for name, choices in _CHOICES.items():
        if name in values and values[name] not in choices:
            raise InvalidInput(f"{name} must be one of {', '.join(choices)}, not {values[name]!r}")
    check_type("confidence", values.get("confidence", 1), Real, "a number")
    if not 0 <= values.get("confidence", 1) <= 1:
        raise InvalidInput(f"confidence must be between 0 and 1, not {values['confidence']}")
    for name in ("id", "source", "conversation", "similar_to", "superseded_by"):
        value = values.get(name)
        check_type(name, value, str if name == "source" and name in values else str | None, "text")
        if value is not None and not (
            0 < len(value) <= MAX_NAME_CHARACTERS and value.isprintable()
        ):
            raise InvalidInput(
                f"{name} must be 1 to {MAX_NAME_CHARACTERS} printable characters: {value[:40]!r}"
            )
    for name in ("created_at", "updated_at", "expires_at"):
        value = values.get(name)
        if value is not None and not (
            isinstance(value, int | float) and MIN_TIMESTAMP <= value <= MAX_TIMESTAMP
        ):
            raise InvalidInput(f"{name} must be a time in Unix seconds, not {value!r}")
    for name in values.keys() & {"pinned", "untrusted"}:
        if values[name] not in (True, False, None):  # the string "false" must not pin
            raise InvalidInput(f"{name} must be True or False, not {values[name]!r}")
        values[name] = bool(values[name])
