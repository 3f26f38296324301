"""Estimates the probability that a developer approves an account as a memory, unedited."""

import math
import re

from ultron.capture.lessons.findings.accounts import Account
from ultron.capture.lessons.findings.sentences import find_cue, match_cue
from ultron.recall.language import get_stop_words

# The weights and `_SLOPE` were set by reading ranked candidates. They are not fitted.
_BIAS = -2.6
_BASIS_WEIGHTS = {"cause": 0.6, "insight": 0.8, "behavior": 0.0, "decision": 0.4, "causation": 0.2}
_CUE_WEIGHTS = {
    "behavior": 0.7,
    "limitation": 0.6,
    "environment": 0.6,
    "invariant": 0.5,
    "deliberation": 1.0,
    "causation": 0.4,
    "failure": 0.4,
    "data_loss": 0.5,
    "past": -0.2,
    "slip": -0.5,
    "status": -0.8,
}
_TEXT_WEIGHTS = {
    "product_subject": 1.1,
    "interfaces": 0.3,
    "identifier_subject": -0.7,
    "test_subject": -1.0,
    "identifiers": -0.2,
    "example_values": -0.4,
    "nameless": -1.0,
    "short": -0.7,
    "enumeration": -1.5,
}
_EVIDENCE_WEIGHTS = {
    "remedy": 1.0,
    "retellings": 0.6,
    "committed": 0.4,
    "effort": 0.4,
    "confirmed": 0.3,
    "documented": 0.3,
    "routine": -0.6,
    "unapplied": -0.7,
    "unresolved": -0.9,
    "fixed_defect": -0.5,
}
_SHORT_BYTES = 110
_HIGH_EFFORT_MESSAGES = 25
_MAX_CONFIDENCE = 0.92
_SLOPE = 1.6

_IDENTIFIER = re.compile(r"\b(?:[a-z]+|[A-Z][a-z]+)(?:[A-Z][a-z\d]+|_[a-z\d]+)+", re.ASCII)
_IDENTIFIER_SUBJECT = re.compile(r"(?:The |In )?`[\w.]*[a-z][A-Z_]\w*(?:\(\))?`")
# An acronym, an environment variable, a flag or a command line.
_INTERFACE = re.compile(
    r"\b(?:[A-Z][A-Z\d]{2,4}|[A-Z]+_[A-Z_\d]+)\b|(?<![\w-])--?[a-z][\w-]*|`[a-z-]+ [a-z-][^`]*`",
    re.ASCII,
)
_NAME = re.compile(
    r"`|[a-z][A-Z_]|\w[./]\w|[a-z,] [A-Z]|[A-Z]{2}|^[a-z]+-\w|[^\0-\u2fff] ?[A-Za-z]"
)
_EXAMPLE_VALUE = re.compile(r"(?<![\w.-])\d{1,2}(?![\w.])|(?<=[a-z] )[A-E](?![\w-])")
_ENUMERATION = re.compile(r"(?:[^,.:()`]{1,50}, ){4}")
# A product is named without an article or code formatting; the project's own code has either.
_SUBJECT = re.compile(r"(?:^|(?<=\. ))(?:[A-Z][\w/+#.-]*|[a-z]+[-._][\w.-]+)(?:'s \S+)? ?", re.A)


def score_text(account: Account) -> float:
    """Return the score of the explanation alone."""
    text = account.explanation
    interfaces = {name.lower() for name in _INTERFACE.findall(text)} - get_stop_words()
    features = {
        "product_subject": _has_product_subject(text),
        "interfaces": min(2, len(interfaces)),
        "identifier_subject": bool(_IDENTIFIER_SUBJECT.match(text)),
        "test_subject": bool(match_cue("test_subject", text)),
        "identifiers": min(4, len(set(_IDENTIFIER.findall(text)))),
        "example_values": min(3, len(_EXAMPLE_VALUE.findall(text))),
        "nameless": not _NAME.search(text),
        "short": len(text.encode()) < _SHORT_BYTES,
        "enumeration": bool(_ENUMERATION.match(text)),
    }
    score = _BIAS + _BASIS_WEIGHTS[account.basis]
    score += sum(weight for name, weight in _CUE_WEIGHTS.items() if find_cue(name, text))
    return score + sum(_TEXT_WEIGHTS[name] * value for name, value in features.items())


def score_evidence(
    account: Account,
    *,
    telling_count: int,
    is_committed: bool,
    is_confirmed: bool,
    is_documented: bool,
    is_routine: bool,
    is_applied: bool,
    effort: int,
) -> float:
    """Return the score that the history adds. `effort` counts the investigation's messages."""
    text = account.explanation
    is_fixed = bool(account.remedy or find_cue("stated_remedy", text))
    has_remedy = bool(is_fixed or account.basis == "decision" or find_cue("prescription", text))
    is_about_product = _has_product_subject(text)
    features = {
        "remedy": has_remedy,
        "retellings": math.log2(min(telling_count, 4)),
        "committed": is_committed,
        "effort": min(1.0, effort / _HIGH_EFFORT_MESSAGES),
        "confirmed": is_confirmed,
        "documented": is_documented,
        "unapplied": bool(account.remedy) and not (is_applied or is_committed),
        "routine": is_routine and not is_about_product,
        # A defect in the project's own code does not recur once it is fixed.
        "fixed_defect": is_fixed
        and not is_about_product
        and bool(_IDENTIFIER.search(text))
        and not (find_cue("limitation", text) or find_cue("invariant", text)),
        # Without its fix, a defect in the project's own code reads as if it were still there.
        "unresolved": not (has_remedy or is_about_product)
        and bool(_IDENTIFIER.search(text) or find_cue("malfunction", text)),
    }
    return sum(_EVIDENCE_WEIGHTS[name] * value for name, value in features.items())


def to_confidence(score: float) -> float:
    return _MAX_CONFIDENCE / (1 + math.exp(-_SLOPE * score))


def _has_product_subject(text: str) -> bool:
    """Whether a sentence of `text` starts with the name of a product, followed by its behavior."""
    for subject in _SUBJECT.finditer(text):
        predicate = text[subject.end() :]
        if match_cue("determiner", subject[0]) or match_cue("anaphor", subject[0]):
            continue
        if (behavior := find_cue("behavior", predicate)) and predicate.count(
            " ", 0, behavior.start()
        ) <= 1:
            return True
    return False
