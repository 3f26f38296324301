"""Finds where a project's instruction files, such as CLAUDE.md, already state a candidate."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ultron.base.home import Home
from ultron.capture.classifier import Embed
from ultron.capture.cues import get_cue, normalize_text
from ultron.capture.instruction_files import Passage, iter_passages
from ultron.capture.prose import split_clauses, split_sentences
from ultron.curation.comparer import compute_baseline_similarity
from ultron.curation.restatement import is_restatement, replace_synonyms, strip_reason
from ultron.curation.statements import load_cues, parse_statement
from ultron.kernel.terms import extract_terms

_MIN_SHARED_TERMS = 0.3
"""The fraction of a claim's terms that a passage needs before it is compared."""
_MIN_QUOTED_ERROR_WORDS = 3
_CODE_SPAN = re.compile(r"`([^`]+)`")
_WORD = re.compile(r"[\w@./:=+-]*\w")
# A diagnostic's code (E501, TS2345), or the name of a rule at the end or in brackets.
_RULE_NAME = re.compile(
    r"\b([A-Z]{1,5}\d{3,5})\b|[(\[]([a-z@][\w:/@-]{3,})[)\]]$"
    r"|(?<!\S)(@?[a-z-]+(?:/|::)[a-z]+(?:[-_][a-z]+)+|no(?:-[a-z]+)+)$"
)
_DIRECTIVE = re.compile(
    r"(?i)(?<![\w-])(?:always|never|must|should|don['’]?t|do not|avoid|use|prefer|instead|add|fix"
    r"|siempre|nunca|debe\w*|usa|evita)(?![\w-])|必须|不要|禁止|请|改用"
)


@dataclass(frozen=True, slots=True)
class Instruction:
    file: Path
    line: int
    """From 1."""


def find_instruction(
    directory: str | os.PathLike[str] | None,
    text: str,
    triggers: Mapping[str, Sequence[str]] | None = None,
    embed: Embed | None = None,
    *,
    home: Home | None = None,
) -> Instruction | None:
    """Return the passage that already states `text`, in the files loaded for `directory`.

    With error `triggers`, a passage also qualifies if it gives an instruction about the same rule
    or error, or names the same tool and remedy. `embed` finds paraphrases with other terms.
    """
    passages = list(iter_passages(Path(directory) if directory else None, home or Home()))
    if not passages:
        return None
    if triggers and triggers.get("errors"):
        lesson = _ErrorLesson(text, triggers["errors"], triggers.get("commands", ()))
        for path, passage in passages:
            if lesson.is_stated_in(passage):
                return Instruction(path, passage.line)
    # Every claim must be stated, though not necessarily in one passage.
    instructions = [_find_claim(claim, passages, embed) for claim in _list_claims(text)]
    return instructions[0] if instructions and all(instructions) else None


def _list_claims(text: str) -> list[str]:
    sentences = [sentence.text for sentence in split_sentences(text)]
    return [
        strip_reason(sentence)
        for index, sentence in enumerate(sentences)
        if not (index and get_cue("reason").match(normalize_text(sentence)))
    ]


def _find_claim(
    claim: str, passages: list[tuple[Path, Passage]], embed: Embed | None
) -> Instruction | None:
    terms = parse_statement(claim).subject | parse_statement(replace_synonyms(claim)).subject
    for path, passage in passages:
        if not passage.is_code and len(terms & passage.terms) >= _MIN_SHARED_TERMS * len(terms):
            for statement in _iter_statements(passage.text):
                if is_restatement(
                    claim, statement, partial(_compute_similarity, claim, statement, embed)
                ):
                    return Instruction(path, passage.line)
    return None


def _iter_statements(text: str) -> Iterator[str]:
    for sentence in split_sentences(text):
        yield sentence.text
        yield from split_clauses(sentence.text)


def _compute_similarity(first: str, second: str, embed: Embed | None) -> float | None:
    vectors = embed([first, second, *load_cues()["unrelated"]]) if embed else None
    if vectors is None:
        return None
    baseline = compute_baseline_similarity(vectors[2:])
    return (float(vectors[0] @ vectors[1]) - baseline) / (1 - baseline)


class _ErrorLesson:
    def __init__(self, text: str, errors: Sequence[str], commands: Sequence[str]) -> None:
        self._errors = [
            error.casefold() for error in errors if len(error.split()) >= _MIN_QUOTED_ERROR_WORDS
        ]
        names = {
            name
            for error in errors
            for groups in _RULE_NAME.findall(error.strip())
            for name in groups
            if name
        }
        self._rules = names | {re.split("/|::", name)[-1] for name in names}
        self._tools = {word for command in commands for word in command.split()[:1]}
        spans = _CODE_SPAN.findall(text)
        # The first span that runs a trigger's command is the call that fails.
        failing = next((span for span in spans if span.startswith(tuple(commands))), "")
        known_words = set(_WORD.findall(" ".join([failing, *errors, *commands])))
        remedies = (set(_WORD.findall(span)) - known_words for span in spans)
        self._remedies = [remedy for remedy in remedies if remedy]

    def is_stated_in(self, passage: Passage) -> bool:
        words = set(_WORD.findall(passage.text))
        lowered = passage.text.casefold()
        names_error = bool(self._rules & words) or any(error in lowered for error in self._errors)
        if names_error and _DIRECTIVE.search(passage.text):
            return True
        if not (self._remedies and (names_error or self._tools & words)):
            return False
        remedy = set().union(*self._remedies)
        denied = parse_statement(passage.text).denied
        return remedy <= words and denied.isdisjoint(extract_terms(" ".join(remedy)))
