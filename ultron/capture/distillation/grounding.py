"""Checks that a lesson from a router zone says only what its evidence says."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pathspec import GitIgnoreSpec

from ultron.base.errors import InvalidInput
from ultron.capture.distillation.inbox import check_lesson_text
from ultron.curation.statements import Statement, parse_statement
from ultron.history.hits import ROLE_LABELS
from ultron.kernel.terms import extract_terms

_MIN_SUPPORTED_FRACTION = 0.7
_MIN_RETAINED_FRACTION = 0.25
_QUOTATION = re.compile(r"`([^`]+)`|\"([^\"]+)\"|“([^”]+)”|(?<!\w)'([^']+)'(?!\w)")
# Options, numbers, paths, identifiers and names: the details that a model must not supply.
_DETAIL = re.compile(
    r"(?<![\w-])--?[A-Za-z][\w-]*|\w+(?:[_/.:=@]\w\w+)+|\w*\d\w*|\b[A-Za-z]+[A-Z]\w*"
    r"|(?<=[a-z,] )[A-Z]\w+",
    re.ASCII,
)
_WORD_START = "(?<![A-Za-z0-9])"
_COMMAND_START = rf"(?:`|(?:{ROLE_LABELS['command']}:|[$&|;]) )"
_PATH = re.compile(r"[\w@./-]+")


def check_text(text: str, evidence: str) -> None:
    """Raise `InvalidInput` if `evidence` does not support `text`. The message quotes neither."""
    check_lesson_text(text)
    evidence = collapse_whitespace(evidence)
    if not all(_contains_phrase(evidence, quotation) for quotation in _list_quotations(text)):
        raise InvalidInput("it quotes a command or an error that is not in the evidence")
    folded = evidence.casefold()
    if not all(_contains_phrase(folded, detail.casefold()) for detail in _DETAIL.findall(text)):
        raise InvalidInput("it has a name, an option or a number that is not in the evidence")
    terms = parse_statement(text).subject
    supported = terms.intersection(extract_terms(evidence))
    if not terms or len(supported) < _MIN_SUPPORTED_FRACTION * len(terms):
        raise InvalidInput("too many of its words are not in the evidence")


def check_rewording(text: str, original: str) -> None:
    """Raise `InvalidInput` if `text` drops a quotation of `original`, or is another lesson."""
    quotations = _list_quotations(text)
    for quotation in _list_quotations(original):
        if quotation not in text and not any(part in quotation for part in quotations):
            raise InvalidInput("it drops a command or an error that the original quotes")
    new, old = _parse_prose(text), _parse_prose(original)
    if len(new.subject & old.subject) < _MIN_RETAINED_FRACTION * len(old.subject):
        raise InvalidInput("it drops most of the original")
    check_polarity(text, original)


def check_polarity(text: str, source: str) -> None:
    """Raise `InvalidInput` if only one of the two denies terms that they share."""
    new, old = _parse_prose(text), _parse_prose(source)
    for first, second in ((new, old), (old, new)):
        if first.denied & second.affirmed and not second.denied:
            raise InvalidInput("it adds or drops a negation")


def check_triggers(triggers: Mapping[str, Sequence[str]], evidence: str) -> None:
    """Raise `InvalidInput` unless each of the validated `triggers` matches `evidence`."""
    evidence = collapse_whitespace(evidence)
    for name, start in (("commands", _COMMAND_START), ("errors", _WORD_START)):
        for pattern in triggers.get(name, ()):
            if not _contains_phrase(evidence, collapse_whitespace(pattern), start):
                raise InvalidInput(f"a trigger in {name} does not match the evidence")
    for glob in triggers.get("paths", ()):
        if not any(map(GitIgnoreSpec.from_lines([glob]).match_file, _iter_paths(evidence))):
            raise InvalidInput("a trigger in paths does not match the evidence")


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _parse_prose(text: str) -> Statement:
    """Each quotation becomes one word, so a "not" in an error message is no negation."""
    return parse_statement(_QUOTATION.sub(lambda match: re.sub(r"[\W\d_]", "", match[0]), text))


def _list_quotations(text: str) -> list[str]:
    """A sentence's own punctuation is often put inside the quotation marks."""
    return [collapse_whitespace("".join(g)).rstrip(".,…") for g in _QUOTATION.findall(text)]


def _contains_phrase(text: str, phrase: str, start: str = _WORD_START) -> bool:
    return bool(re.search(rf"{start}{re.escape(phrase)}(?![A-Za-z0-9])", text))


def _iter_paths(evidence: str) -> Iterator[str]:
    for token in _PATH.findall(evidence):
        if "/" in token or "." in token.rstrip("."):
            yield token.rstrip(".")
