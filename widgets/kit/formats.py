"""Value formatting shared by all panels."""

import time
from collections.abc import Callable
from datetime import date, datetime
from typing import Any, Literal

Format = Literal[
    "auto", "text", "code", "badge", "number", "compact", "money", "percent", "ms", "bytes",
    "duration", "ago", "time", "date",
]  # fmt: skip

NUMERIC_FORMATS = {"number", "compact", "money", "percent", "ms", "bytes", "duration"}
MISSING = "\N{EN DASH}"

_WORDS_BY_TONE = {
    "good": "active approved ok healthy enabled on yes running live ready installed connected "
    "kept injected served success passed clean current useful hit done",
    "warn": "proposed pending waiting warning warn degraded stale cooldown expired untrusted "
    "private modified changed dirty outdated behind timeout resting rate_limited empty "
    "cancelled interrupted paused",
    "bad": "error failed failing broken invalid rejected forgotten missing down conflict wrong "
    "critical miss bad_key no_credit no_model wrong_address unreachable server_error bad_reply "
    "malformed placeholder unreadable conflicted unavailable",
    "info": "pinned info new available",
}
_TONE_BY_WORD = {word: tone for tone, words in _WORDS_BY_TONE.items() for word in words.split()}


def get_status_tone(word: str) -> str:
    """Return the tone of a status `word`, or "" (grey) if it is unknown."""
    return _TONE_BY_WORD.get(word.lower().replace(" ", "_"), "")


def formatted(value: Any, style: Format = "auto") -> str:
    """Format `value` for display. Times are Unix seconds or datetimes; percentages are 0 to 1."""
    if value is None or (isinstance(value, float) and value != value):
        return MISSING
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple | set | frozenset):
        return ", ".join(formatted(item, style) for item in value)
    if style == "auto" and isinstance(value, int | float | datetime):
        style = "time" if isinstance(value, datetime) else "number"
    return _FORMATTERS.get(style, str)(value)


def to_unix_seconds(timestamp: date | float) -> float:
    if isinstance(timestamp, datetime):
        # pandas' timestamp() treats a naive time as UTC; datetime's treats it as local time.
        return datetime.combine(timestamp.date(), timestamp.timetz()).timestamp()
    if isinstance(timestamp, date):
        return datetime(timestamp.year, timestamp.month, timestamp.day).timestamp()
    return float(timestamp)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:.3g}"


def _format_with_unit(value: float, units: dict[str, float]) -> str:
    for unit, size in units.items():
        if abs(value) >= size:
            return _format_number(round(value / size, 1)) + unit
    return _format_number(value) + unit


def _format_duration(value: float) -> str:
    return _format_with_unit(value, {" d": 86400, " h": 3600, " min": 60, " s": 1})


def _format_relative_time(timestamp: date | float) -> str:
    elapsed = time.time() - to_unix_seconds(timestamp)
    for unit, size in (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("min", 60)):
        if count := int(abs(elapsed) // size):
            return f"{count} {unit} ago" if elapsed > 0 else f"in {count} {unit}"
    return "just now"


_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "number": _format_number,
    "compact": lambda value: _format_with_unit(value, {"B": 1e9, "M": 1e6, "k": 1e3, "": 1}),
    "money": lambda value: f"${value:.4f}" if 0 < abs(value) < 0.01 else f"${value:,.2f}",
    "percent": lambda value: f"{value:.1%}".replace(".0%", "%"),
    "ms": lambda value: f"{_format_number(round(value, 1))} ms",
    "bytes": lambda value: _format_with_unit(value, {" GB": 1e9, " MB": 1e6, " kB": 1e3, " B": 1}),
    "duration": _format_duration,
    "ago": _format_relative_time,
    "time": lambda timestamp: (
        f"{datetime.fromtimestamp(to_unix_seconds(timestamp)):%Y-%m-%d %H:%M}"
    ),
    "date": lambda timestamp: f"{datetime.fromtimestamp(to_unix_seconds(timestamp)):%Y-%m-%d}",
}
