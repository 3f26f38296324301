"""Resolves a statement's relative dates against the time it was said, and derives its expiry."""

import re
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple

from ultron.base.files import get_data_path, read_toml
from ultron.recall.dates import parse_period

_MAX_CHARACTERS = 2000
_ABSOLUTE_DATE_CHARACTERS = 26
_CHARACTER_MAP = str.maketrans("áéíóúñİ’", "aeiouni'")
_QUOTED = re.compile(r'`[^`]+`|"[^"]+"|“[^”]+”|「[^」]+」')
_RESOLVED = re.compile(r"[ ,]*[(（]?\d{4}-\d\d[\d –至-]*[)）]?")


@dataclass(frozen=True, slots=True)
class DatedText:
    text: str
    expires_at: float | None = None


class _Mention(NamedTuple):
    start: int
    end: int
    first_day: date
    last_day: date
    can_recur: bool = False
    """Whether it may name every such day, as "Friday" does."""


def resolve_dates(text: str, said_at: float) -> DatedText:
    """Add the date after each relative one in `text`. `said_at` is 0 if unknown.

    The statement expires at the end of its last date, in local time, unless it outlasts that date:
    a habit, a past event, or a change that starts then.
    """
    if not said_at or len(text) > _MAX_CHARACTERS:
        return DatedText(text)
    normalized = text.translate(_CHARACTER_MAP).lower()
    normalized = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), normalized)
    today = date.fromtimestamp(said_at)
    is_periodic = bool(_get_pattern("periodic").search(normalized))
    is_habit = is_periodic or bool(_get_pattern("habit").search(normalized))
    is_lasting = is_habit or bool(_get_pattern("lasting").search(normalized))
    last_days = [] if is_periodic else list(_iter_absolute_deadlines(text, normalized, today))
    for mention in reversed(_find_mentions(normalized, today)):
        before, after = normalized[: mention.start], normalized[mention.end :]
        if resolved := _RESOLVED.match(after):
            after = after[resolved.end() :]
        is_until = _has_marker("until", before, after)
        is_start = not is_until and _has_marker("start", before, after)
        is_due = not is_habit and _has_marker("due", before, after)
        if mention.can_recur and (is_periodic or not (is_until or is_due or is_start)):
            continue
        if not resolved:
            text = f"{text[: mention.end]}{_format_days(mention, text)}{text[mention.end :]}"
        is_past = mention.last_day < today
        # A bare "today" mostly dates an event, rather than limiting the statement.
        is_event = is_lasting or is_start or mention.last_day == today
        if not is_past and (is_until or not is_event):
            last_days.append(mention.last_day)
    if not last_days or _get_pattern("sequel").search(normalized):
        return DatedText(text)
    return DatedText(text, datetime.combine(max(last_days) + timedelta(1), time()).timestamp())


def _find_mentions(normalized: str, today: date) -> list[_Mention]:
    """Return the mentions in order of position. Of two that overlap, the longer is kept."""
    mentions: list[_Mention] = []
    for mention in sorted(_iter_mentions(normalized, today), key=lambda m: m.start - m.end):
        if all(mention.end <= other.start or other.end <= mention.start for other in mentions):
            mentions.append(mention)
    return sorted(mentions)


def _iter_mentions(normalized: str, today: date) -> Iterator[_Mention]:
    for period in _load_patterns()["periods"]:
        for match in _compile_pattern(period["pattern"]).finditer(normalized):
            first_day, last_day = _compute_period(period["unit"], period["offset"], today)
            first_day = last_day if period.get("is_end") else first_day
            yield _Mention(*match.span(), first_day, last_day, period.get("can_recur", False))
    monday = today - timedelta(today.weekday())
    for weekday, names in enumerate(_load_patterns()["weekdays"]):
        if not re.search(names, normalized):
            continue
        days = {
            "plain": today + timedelta((weekday - today.weekday()) % 7),
            "this": today + timedelta((weekday - today.weekday()) % 7),
            "next": today + timedelta((weekday - today.weekday() - 1) % 7 + 1),
            "next_week": monday + timedelta(7 + weekday),
            "last": today - timedelta((today.weekday() - weekday - 1) % 7 + 1),
            "last_week": monday + timedelta(weekday - 7),
        }
        for form, pattern in _load_patterns()["weekday_forms"].items():
            for match in _compile_pattern(pattern.replace("DAY", names)).finditer(normalized):
                day = days[form]
                if form == "plain" and _get_pattern("since").search(normalized, 0, match.start()):
                    day = days["last"]
                yield _Mention(*match.span(), day, day, form == "plain")
    for match in _compile_pattern(_load_patterns()["duration"]).finditer(normalized):
        number, unit = filter(None, match.groups())
        count = int(number) if number.isdigit() else _load_patterns()["numbers"].get(number)
        if count:
            day_count = count * _load_patterns()["unit_days"][unit]
            yield _Mention(*match.span(), today, today + timedelta(day_count))


def _compute_period(unit: str, offset: int, today: date) -> tuple[date, date]:
    """Return the first and last day of the `unit` that is `offset` units from today's."""
    if unit == "day":
        return today + timedelta(offset), today + timedelta(offset)
    if unit == "week":
        monday = today + timedelta(7 * offset - today.weekday())
        return monday, monday + timedelta(6)
    length = {"month": 1, "quarter": 3, "year": 12}[unit]
    year, month = divmod(today.year * 12 + ((today.month - 1) // length + offset) * length, 12)
    last_month = month + length
    return date(year, month + 1, 1), date(year, last_month, monthrange(year, last_month)[1])


def _iter_absolute_deadlines(text: str, normalized: str, today: date) -> Iterator[date]:
    """Yield the last day of each "until March 15". Without a year, it is the next such day."""
    for match in _get_pattern("until_date").finditer(normalized):
        start = match.start(match.lastindex or 0)
        fragment = f"until {text[start : start + _ABSOLUTE_DATE_CHARACTERS]}"
        for year in (today.year, today.year + 1):
            period = parse_period(fragment, datetime(year, 12, 31).timestamp())
            if period and (last_day := date.fromtimestamp(period[1] - 1)) >= today:
                yield last_day
                break


def _has_marker(name: str, before: str, after: str) -> bool:
    return bool(
        _get_pattern(f"{name}_before").search(before) or _get_pattern(f"{name}_after").match(after)
    )


def _format_days(mention: _Mention, text: str) -> str:
    days = [day.isoformat() for day in dict.fromkeys((mention.first_day, mention.last_day))]
    if re.match(r"[\u3400-\u9fff]", text[mention.end - 1]):
        return f"（{'至'.join(days)}）"
    return f" ({' – '.join(days)})"


@cache
def _load_patterns() -> dict[str, Any]:
    return read_toml(get_data_path("triage/dates.toml"))


def _get_pattern(name: str) -> re.Pattern[str]:
    return re.compile(_load_patterns()[name], re.ASCII)


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Match `pattern` outside identifiers and paths, such as `next-week.md` or `today()`."""
    chinese = r"[\u3400-\u9fff]"
    start, end = rf"(?:(?={chinese})|(?<![\w/.-]))", rf"(?:(?<={chinese})|(?![\w/(']|[.-]\w))"
    return re.compile(f"{start}(?:{pattern}){end}", re.ASCII)
