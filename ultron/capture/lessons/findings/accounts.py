"""Assembles the account of a cause or a decision from the sentences of one reply."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from ultron.capture.lessons.findings import markdown
from ultron.capture.lessons.findings.prefilter import find_cue_sets, may_state_remedy
from ultron.capture.lessons.findings.sentences import (
    clean_sentence,
    extract_content_terms,
    find_cue,
    match_cue,
)
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS

Basis = Literal["cause", "insight", "behavior", "decision", "causation"]
"""What marks a sentence as the core of an account."""

MAX_EXPLANATION_CHARACTERS = 420
_MIN_BYTES = 60
_MIN_LINE_CHARACTERS = 55
_MAX_EXCLAMATION_CHARACTERS = 50
_REMEDY_LINE_COUNT = 8
_SYMPTOM_LINE_COUNT = 3
_MARKED_REMEDY_BONUS = 2
_MAX_RESTATED_SHARE = 0.4
_TEST_NAME = re.compile(r"`(?:Test[A-Z]|test_)")


class Account(Struct, array_like=True):
    basis: Basis
    explanation: str
    remedy: str = ""

    @property
    def text(self) -> str:
        return f"{self.explanation} {self.remedy}".strip()


class ParsedLine(NamedTuple):
    label: str
    role: str
    """The role that `label` names: cause, symptom, remedy, insight or decision, or none."""
    sentences: list[str]


def extract_accounts(text: str) -> Iterator[Account]:
    """Yield at most one account for each line of the Markdown `text`."""
    if len(text.encode()) < _MIN_BYTES or not find_cue_sets(text):
        return
    lines = markdown.split_lines(text)
    for index, line in enumerate(lines):
        if _has_account_cues(line) and (account := _build_account(lines, index)):
            yield account


def find_remedies(lines: Sequence[markdown.Line]) -> Iterator[str]:
    """Yield the sentences of `lines` that state a remedy and can be quoted."""
    for line in lines:
        if not may_state_remedy(f"{line.label} {line.text}") or is_tentative(line):
            continue
        label, role, sentences = parse_line(line)
        for index, sentence in enumerate(sentences):
            is_labelled = role == "remedy" and index == 0
            if (is_labelled or match_cue("remedy", sentence)) and (
                remedy := clean_sentence(sentence)
            ):
                yield f"{label}: {remedy}" if is_labelled else remedy


def select_remedy(account: Account, remedies: Iterable[str], min_relevance: int) -> str:
    """Return the one of `remedies` that is most relevant to `account` and fits beside it, or ""."""
    terms = extract_content_terms(account.explanation)
    has_remedy = find_cue("stated_remedy", account.explanation)
    best, best_relevance = "", min_relevance - 1
    for remedy in remedies:
        fits = len(account.explanation) + len(remedy) < MAX_TEXT_CHARACTERS
        if not fits or match_cue("housekeeping", remedy):
            continue
        remedy_terms = extract_content_terms(remedy)
        max_overlap = _MAX_RESTATED_SHARE if has_remedy else 1
        if len(remedy_terms & terms) >= max_overlap * len(remedy_terms) or _TEST_NAME.search(
            remedy
        ):
            continue
        is_marked = match_cue("label_remedy", remedy) or find_cue("choice", remedy)
        relevance = len(terms & remedy_terms) + _MARKED_REMEDY_BONUS * bool(is_marked)
        if relevance > best_relevance:
            best, best_relevance = remedy, relevance
    return best


@lru_cache(maxsize=256)
def parse_line(line: markdown.Line) -> ParsedLine:
    label, rest = markdown.split_label(line.text)
    if role := _classify_label(label):
        return ParsedLine(label, role, markdown.split_plain_sentences(rest))
    # A bold label is the subject of a sentence that starts in lower case, and otherwise a title.
    is_title = line.text.startswith("**") and not rest[:1].islower()
    sentences = markdown.split_plain_sentences(rest if is_title else line.text)
    return ParsedLine(line.label, _inherit_role(line), sentences)


def is_tentative(line: markdown.Line) -> bool:
    """Whether a label or heading marks `line` as an option, a guess or a review comment."""
    return any(map(_is_tentative_label, (line.heading, markdown.split_label(line.text)[0])))


@lru_cache(maxsize=256)
def _is_tentative_label(label: str) -> bool:
    return bool(find_cue("label_tentative", label)) and not _classify_label(label)


def _has_account_cues(line: markdown.Line) -> bool:
    if len(line.text) < _MIN_LINE_CHARACTERS and line.text.isascii():
        return False
    cue_sets = find_cue_sets(f"{line.heading} {line.label} {line.text}")
    return (
        bool(cue_sets)
        and not is_tentative(line)
        and (
            _has_role(line)
            or any(
                all(find_cue(name, line.text) for name in names)
                for names in cue_sets
                if not names[0].startswith("label")
            )
        )
    )


def _has_role(line: markdown.Line) -> bool:
    return bool(_inherit_role(line) or _classify_label(markdown.split_label(line.text)[0]))


def _inherit_role(line: markdown.Line) -> str:
    """Return the role that the preceding line, or the heading of a list of findings, gives."""
    if role := _classify_label(line.label):
        return role
    if line.label and find_cue("discovery", line.label):
        return "cause"
    role = _classify_label(line.heading)
    # An item under a cause is usually one step of a sequence.
    return role if role in ("insight", "decision") or (role == "cause" and not line.is_item) else ""


@lru_cache(maxsize=256)
def _classify_label(label: str) -> str:
    for role in ("cause", "symptom", "remedy", "insight", "decision") if label else ():
        if (match := match_cue(f"label_{role}", label)) and match.end() == len(label):
            return role
    return ""


def _build_account(lines: Sequence[markdown.Line], index: int) -> Account | None:
    line = lines[index]
    _, role, sentences = parse_line(line)
    for position, sentence in enumerate(sentences):
        previous = sentences[position - 1] if position else ""
        basis = _classify_sentence(sentence, previous, "" if position else role)
        following = "".join(sentences[position + 1 : position + 2])
        if not basis and match_cue("rationale", following) and find_cue("choice", sentence):
            basis = "decision"
        if basis is None or not (core := clean_sentence(sentence)):
            continue
        parts = [core]
        if role == "cause" and (symptom := _find_symptom(lines, index)):
            parts.insert(0, symptom)
        elif match_cue("anaphor", core):
            parts.insert(0, clean_sentence(previous))
        if not parts[0] or match_cue("anaphor", parts[0]):
            continue
        continuation = [*sentences[position + 1 :], *_read_section(lines, index, role)]
        account = Account(basis, _append_continuation(" ".join(parts), continuation))
        if len(account.text) <= MAX_TEXT_CHARACTERS and len(account.text.encode()) >= _MIN_BYTES:
            rest = line._replace(text=" ".join(sentences[position + 1 :]), label="")
            later = [rest, *lines[index + 1 : index + 1 + _REMEDY_LINE_COUNT]]
            account.remedy = select_remedy(account, find_remedies(later), 2)
            return account
    return None


def _read_section(lines: Sequence[markdown.Line], index: int, role: str) -> list[str]:
    """Return the sentences of the line after `index` if both are under one heading of a cause."""
    for line in lines[index + 1 : index + 2] if role == "cause" else ():
        if line.heading == lines[index].heading and _classify_label(line.heading) == "cause":
            return [] if markdown.split_label(line.text)[0] else parse_line(line).sentences
    return []


def _append_continuation(text: str, sentences: Sequence[str]) -> str:
    """Append `sentences` until one changes the subject or exceeds the length limit."""
    for sentence in sentences:
        part = clean_sentence(sentence, keeps_lead_in=True)
        terms, known_terms = extract_content_terms(part), extract_content_terms(text)
        is_related = (
            match_cue("anaphor", part)
            or find_cue("causation", part)
            or find_cue("failure", part)
            or len(terms & known_terms) > 1
        )
        fits = len(text) + len(part) < MAX_EXPLANATION_CHARACTERS
        if not (is_related and fits) or terms <= known_terms or match_cue("remedy", sentence):
            break
        text = f"{text} {part}"
    return text


def _classify_sentence(sentence: str, previous: str, role: str) -> Basis | None:
    if role == "cause" or find_cue("announces_cause", sentence):
        return "cause"
    if role == "insight" or find_cue("announces_insight", sentence):
        return "insight"
    if role == "decision":
        return (
            "decision"
            if find_cue("justification", sentence) or find_cue("choice", sentence)
            else "insight"
        )
    if 0 < len(previous) < _MAX_EXCLAMATION_CHARACTERS and find_cue("discovery", previous):
        return "cause"
    if find_cue("behavior", sentence):
        return "behavior"
    if find_cue("choice", sentence) and find_cue("justification", sentence):
        return "causation" if find_cue("malfunction", sentence) else "decision"
    if find_cue("mismatch", sentence):
        return "causation"
    if role == "symptom" and (find_cue("contrast", sentence) or find_cue("causation", sentence)):
        return "cause"
    return (
        "causation" if find_cue("causation", sentence) and find_cue("failure", sentence) else None
    )


def _find_symptom(lines: Sequence[markdown.Line], index: int) -> str:
    for line in reversed(lines[max(0, index - _SYMPTOM_LINE_COUNT) : index]):
        _, role, sentences = parse_line(line)
        if role == "symptom" and sentences:
            return clean_sentence(sentences[0])
    return ""
