"""Parses the period that a query names, such as "in March 2026" or "yesterday"."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from ultron.base.patterns import compile_lazily

Period = tuple[float, float]
_Date = tuple[int | None, int, str | None]
"""Year, month and day."""

_DAY = 86_400
_ENGLISH = "january february march april may june july august september october november december"
_SPANISH = (
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
)
_MONTHS = {name: n for names in (_ENGLISH, _SPANISH) for n, name in enumerate(names.split(), 1)}
_FIRST_NAMES = ("april", "may", "june", "august", "abril", "julio")

# A date is not part of an identifier, a path, a version or a longer number.
_START = r"(?<![a-z0-9_#@$=/\\-])(?<![a-z0-9][.:])(?<!\d,)"
_END = r"(?![a-z0-9_%(=]|[-./:][a-z0-9])"
_NO_UNIT = r"(?! (?:[kmg]i?b|ms|px|bits?|bytes|tokens|times|veces|chars|rows|lines|filas)\b)"
_ORDINAL = r"(?:st|nd|rd|th|º)"
_SPELLED = compile_lazily(
    rf"(?:{_START}(?:\d\d?-)?(?P<day>\d\d?)(?P<ordinal>{_ORDINAL})? (?P<link>of |de )?)?"
    rf"(?:(?<=mid-)|{_START})\b(?P<month>{'|'.join(_MONTHS)})\b{_END}"
    rf"(?: (?P<late_day>\d\d?)(?P<late_ordinal>{_ORDINAL})?(?:-\d\d?)?{_END}{_NO_UNIT})?"
    rf"(?:,? (?:del? |of )?(?P<year>20\d\d){_END}{_NO_UNIT})?",
    re.IGNORECASE | re.ASCII,
)
_ISO = compile_lazily(rf"(?i){_START}(20\d\d)-(\d\d?)(?:-(\d\d?))?{_END}{_NO_UNIT}(?! \d\d:)")
_CHINESE = compile_lazily(r"(?<![\d.])(20\d\d) ?年 ?(\d\d?) ?月(?: ?(\d\d?) ?(?:[日号號]|(?!\w)))?")

# These match the end of the text before a candidate.
_NUMBER_LABEL = compile_lazily(
    r"(?i)(?:\b(?:versions?|versi[oó]n(?:es)?|ver|v|rev|revision|ports?|puertos?|steps?|pasos?"
    r"|lines?|l[ií]neas?|ticket|pr|cve|rfc|id|error|sprint|page|p[aá]gina|python|node|java)"
    r"|版本号?|端口号?|编号)[ :：是为`\"']*$"
)
_DAY_PREPOSITION = compile_lazily(
    r"(?i)\b(?:on|since|until|till|by|from|before|after|the|el|del) $"
)
_ENGLISH_PREPOSITION = compile_lazily(r"(?i)(?<![\w-])(?:in|of|during) $")
_SPANISH_PREPOSITION = compile_lazily(r"(?i)\ben $")
# These match the start of the text after it.
_NO_VERB = compile_lazily(
    r"(?i)\s*(?:$|[^\w\s])| (?:i|we|you|they|he|she|it|the|a|an|our|my|and|or|but|about|for|to|at"
    r"|when|what|which|who|why|how|that|this|last|was|were|is|did|there|regarding|with|from)\b"
)
_PLURAL_NOUN = compile_lazily(r"(?i) (?!(?:was|is|has|this|as|es|nos|los|las)\b)[a-z]+s\b")
_PERSON = compile_lazily(r"['’]s\b| [A-Z][a-zá-ú]+\b")

# Each pattern has the first and last day of its period, in days before today.
_RELATIVE = tuple(
    (compile_lazily(rf"(?i){_START}\b(?:{words})\b{_END}|{chinese}"), earliest, latest)
    for words, chinese, earliest, latest in (
        ("yesterday|ayer", "昨天", 1, 1),
        ("last week(?! of )|semana pasada", "(?<![线以加])上周(?![期边围转])", 13, 3),
        ("last month(?! of )|mes pasado", "上个月", 60, 14),
    )
)
_RELATIVE_CUES = ("yesterday", "ayer", "last ", "pasad", "昨天", "上")
"""Every match of `_RELATIVE` contains one of these."""


def parse_period(text: str, now: float) -> Period | None:
    text = text[:400]
    today = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    for year, month, day in (*_find_numeric_dates(text, today.year), *_find_spelled_dates(text)):
        with suppress(ValueError):  # there is no such day
            return _build_period(year or today.year - (month > today.month), month, day)
    for pattern, earliest, latest in _RELATIVE if _contains_any(text, _RELATIVE_CUES) else ():
        if pattern.search(text):
            return today.timestamp() - earliest * _DAY, today.timestamp() - (latest - 1) * _DAY
    return None


def _contains_any(text: str, words: Iterable[str]) -> bool:
    """Most prompts name no date, and this test spares a new process compiling the patterns."""
    folded = text.casefold()
    return any(word in folded for word in words)


def _find_numeric_dates(text: str, current_year: int) -> Iterator[_Date]:
    if "20" not in text:
        return
    for match in _CHINESE.finditer(text):
        yield int(match[1]), int(match[2]), match[3]
    for match in _ISO.finditer(text):
        year, month, day = match.groups()
        # Without a day, "2048-1" and "2080-10" are arithmetic or ranges.
        is_plausible = day or (len(month) == 2 and int(year) <= current_year + 1)
        if is_plausible and not _NUMBER_LABEL.search(text, 0, match.start()):
            yield int(year), int(month), day


def _find_spelled_dates(text: str) -> Iterator[_Date]:
    if not _contains_any(text, _MONTHS):
        return
    for match in _SPELLED.finditer(text):
        day = _get_day(match)
        if day or match["year"] or _is_bare_month(match):
            year = int(match["year"]) if match["year"] else None
            yield year, _MONTHS[match["month"].lower()], day


def _get_day(match: re.Match[str]) -> str | None:
    """Return the number beside the month name, unless it counts or labels something else."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    has_preposition = _DAY_PREPOSITION.search(before)
    if match["day"] and not _NUMBER_LABEL.search(before):
        is_verb = match["month"] == "may" or (match["month"] == "march" and not has_preposition)
        is_marked = match["year"] or match["link"]
        if is_marked or not is_verb or (_NO_VERB.match(after) and not match["late_day"]):
            return match["day"]
    if match["late_day"]:
        is_marked = match["year"] or match["late_ordinal"] or (has_preposition and not match["day"])
        is_question = match["month"].lower() == "may" and "?" in after and not _NO_VERB.match(after)
        if is_marked or not (is_question or _PLURAL_NOUN.match(after)):
            return match["late_day"]
    return None


def _is_bare_month(match: re.Match[str]) -> bool:
    """Return whether a lone month name is a date: "in May", but not "log in may fail"."""
    name = match["month"].lower()
    before, after = match.string[: match.start("month")], match.string[match.end("month") :]
    preposition = _SPANISH_PREPOSITION if name in _SPANISH.split() else _ENGLISH_PREPOSITION
    if not preposition.search(before) or (name in _FIRST_NAMES and _PERSON.match(after)):
        return False
    return match["month"] != "may" or bool(_NO_VERB.match(after))


def widen_period(period: Period) -> Period:
    """Extend `period`, since a memory is often created days after its event."""
    return period[0] - _DAY, period[1] + 7 * _DAY


def score_date_match(timestamp: float, period: Period | None) -> float:
    if period is None:
        return 0.0
    start, end = widen_period(period)
    return 1.0 if period[0] <= timestamp < period[1] else 0.6 * (start <= timestamp < end)


def _build_period(year: int, month: int, day: str | None) -> Period:
    start = datetime(year, month, int(day or 1))
    end = start + timedelta(1) if day else (start + timedelta(31)).replace(day=1)
    return start.timestamp(), end.timestamp()
