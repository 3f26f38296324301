"""Classifies whether one statement repeats, extends or contradicts another.

Embeddings detect a shared topic, but barely distinguish 5432 from 5433, or "never" from "always".
Differences are therefore taken from the terms, and only similarity from the embeddings.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

from ultron.base.files import get_data_path, read_toml
from ultron.kernel.terms import extract_terms

Relation = Literal["repeats", "extends", "contradicts", "resembles"]
Terms = frozenset[str]

# Thresholds on the Dice overlap of terms, and on embedding similarity (0 is unrelated).
DUPLICATE_OVERLAP, SUBJECT_OVERLAP, MIN_OVERLAP = 0.7, 0.5, 0.3
SYNONYM_SIMILARITY, PARAPHRASE_SIMILARITY = 0.95, 0.8
DUPLICATE_SIMILARITY, RELATED_SIMILARITY, MIN_SIMILARITY = 0.7, 0.55, 0.4
MAX_CHARACTERS = 2000
_STEM_LETTERS = 6

# Capitals inside a sentence, code in backticks, identifiers, paths, and Latin words among Chinese.
_NAME = re.compile(
    r"(?<=[^.!?\s] )[A-Z]\w+|\b[A-Za-z]+[A-Z]\w*|`[^`]+`|\b[A-Za-z]\w*[_/.-][A-Za-z][\w/.-]*"
    r"|(?<=[\u3400-\u9fff]) ?[A-Za-z]+",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Statement:
    subject: Terms
    denied: Terms
    replaced: Terms
    names: Terms
    numbers: Terms
    earlier: Terms
    later: Terms
    sequence: tuple[str, ...]

    @property
    def is_negative(self) -> bool:
        return len(self.denied) > len(self.subject) / 3

    @property
    def affirmed(self) -> Terms:
        return self.subject - self.denied - self.replaced


@cache
def load_cues() -> dict[str, Any]:
    return read_toml(get_data_path("triage/cues.toml"))


@cache
def _get_filler_terms() -> Terms:
    return frozenset(extract_terms(load_cues()["filler"]))


def _extract_terms(text: str) -> Terms:
    return frozenset(extract_terms(text)) - _get_filler_terms()


@lru_cache(maxsize=4096)
def parse_statement(text: str) -> Statement:
    text = text[:MAX_CHARACTERS]
    numbers = frozenset(re.findall(load_cues()["number"], text.casefold()))
    lower = re.sub(load_cues()["number"], " ", text.casefold())
    denial = "|".join(load_cues()["denial"])
    affirmed: set[str] = set()
    denied: set[str] = set()
    for clause in re.split(load_cues()["clause_end"], lower):
        before, *after = re.split(denial, clause)
        affirmed |= _extract_terms(before)
        # "Never commit without tests" denies committing, and asks for tests.
        denied |= _extract_terms(" ".join(after[::2]))
        affirmed |= _extract_terms(" ".join(after[1::2]))
    replaced_phrases = (
        match[1] for cue in load_cues()["replacement"] for match in re.finditer(cue, lower)
    )
    earlier, later = _extract_order(lower)
    return Statement(
        subject=frozenset(affirmed | denied | numbers),
        denied=frozenset(denied - affirmed),
        replaced=_extract_terms(" ".join(replaced_phrases)),
        names=_extract_terms(" ".join(_NAME.findall(text))),
        numbers=numbers,
        earlier=earlier,
        later=later,
        sequence=tuple(dict.fromkeys(extract_terms(lower))),
    )


def _extract_order(text: str) -> tuple[Terms, Terms]:
    for cue, step in (("earlier", 1), ("later", -1)):
        sides = re.split(load_cues()[cue], text, maxsplit=1)
        if len(sides) == 2:
            left, right = map(_extract_terms, sides[::step])
            return left - right, right - left
    return frozenset(), frozenset()


def compute_overlap(first: Statement, second: Statement) -> float:
    return 2 * len(first.subject & second.subject) / (len(first.subject) + len(second.subject) or 1)


def classify_relation(
    new_text: str, old_text: str, similarity: float | None = None
) -> Relation | None:
    """Return the relation of `new_text` to `old_text`. `similarity` is None without an encoder."""
    new, old = parse_statement(new_text), parse_statement(old_text)
    if is_replacement(new, old):
        return "contradicts"
    shared, score = compute_overlap(new, old), similarity or 0.0
    has_same_subject = shared >= SUBJECT_OVERLAP and (similarity is None or score >= MIN_SIMILARITY)
    is_related = score >= DUPLICATE_SIMILARITY or (score >= RELATED_SIMILARITY and shared)
    if not (has_same_subject or is_related):
        return "resembles" if shared >= MIN_OVERLAP or score >= RELATED_SIMILARITY else None
    if _is_negation(new, old) or _is_negation(old, new) or _is_order_reversed(new, old):
        return "contradicts"

    added, dropped = _find_unique_terms(new, old), _find_unique_terms(old, new)
    new_numbers, old_numbers = new.numbers - old.numbers, old.numbers - new.numbers
    if new_numbers and old_numbers:
        # Different numbers for different subjects (test port, development port) do not conflict.
        return "resembles" if added and dropped else "contradicts"
    new_details, old_details = new_numbers or new.names & added, old_numbers or old.names & dropped
    if new_details and old_details:
        return "contradicts" if shared >= SUBJECT_OVERLAP else "resembles"
    if len(added) == len(dropped) == 1 and not _is_paraphrase(new, old, score):
        return "contradicts"
    qualified = added and not dropped and (len(added) > 1 or score < PARAPHRASE_SIMILARITY)
    if new_details or qualified or len(new.subject) > 1.5 * len(old.subject) + 1:
        return "resembles" if old_details or len(dropped) > len(old.subject) / 3 else "extends"
    has_same_terms = shared >= DUPLICATE_OVERLAP and not (added and dropped)
    is_similar = has_same_terms or score >= DUPLICATE_SIMILARITY
    return "repeats" if is_similar and new.is_negative == old.is_negative else "resembles"


def _find_unique_terms(first: Statement, second: Statement) -> Terms:
    """Return the terms of `first` that `second` lacks. Terms with a common prefix are equal."""
    prefixes = {term[:_STEM_LETTERS] for term in second.subject if term.isalpha()}
    return frozenset(
        term
        for term in first.subject - second.subject - first.numbers
        if not (term.isalpha() and term[:_STEM_LETTERS] in prefixes)
    )


def _is_paraphrase(new: Statement, old: Statement, similarity: float) -> bool:
    """With unchanged term order a substitution is usually a new value, so the bar is higher."""
    new_order = [term for term in new.sequence if term in old.subject]
    old_order = [term for term in old.sequence if term in new.subject]
    return similarity >= (SYNONYM_SIMILARITY if new_order == old_order else PARAPHRASE_SIMILARITY)


def is_replacement(new: Statement, old: Statement) -> bool:
    """Whether `new` replaces or bans what `old` affirms, as "we moved from Jest to Vitest"."""
    if replaced := new.replaced & old.affirmed:
        return len(replaced) >= len(new.replaced) / 2
    banned = new.denied & new.names
    return bool(banned) and banned <= old.affirmed and len(new.denied) <= 2


def _is_negation(first: Statement, second: Statement) -> bool:
    conflicts = first.denied & second.affirmed
    return len(conflicts) > len(first.denied) / 2 or (len(conflicts) > 1 and not second.denied)


def _is_order_reversed(first: Statement, second: Statement) -> bool:
    return bool(first.earlier & second.later and first.later & second.earlier)
