"""Selects the installed agents and skills that match a prompt."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from ultron.clients.claude.catalog import Entry
from ultron.detectors.phrases import truncate_prompt
from ultron.kernel.terms import extract_terms
from ultron.orchestrator.intents import IntentClassifier, Verdict, load_small_talk

_MIN_SIMILARITY, _MIN_SIMILARITY_WITH_NAME = 0.5, 0.3
_DESCRIPTION_CHARACTERS = 400


class Selection(NamedTuple):
    name: str
    reason: str


def describe_entry(entry: Entry) -> str:
    name = _get_unqualified_name(entry).replace("-", " ")
    return f"{name}: {entry.description[:_DESCRIPTION_CHARACTERS]}"


def select_by_name(entries: Sequence[Entry], names: Sequence[str], reason: str) -> list[Selection]:
    """Select `names` in order. An exact name takes precedence over a plugin's `plugin:name`."""
    existing = {_get_unqualified_name(entry): entry.name for entry in entries}
    existing |= {entry.name: entry.name for entry in entries}
    return [Selection(existing[name], reason) for name in names if name in existing]


def select_by_relevance(
    entries: Sequence[Entry],
    prompt: str,
    verdict: Verdict,
    intents: IntentClassifier,
    similarities: Sequence[float],
) -> list[Selection]:
    """Select the entries whose name or description matches `prompt`, best first."""
    prompt_terms = _extract_terms(truncate_prompt(prompt))
    topics = {i.name for i in (verdict.intent, verdict.subject) if i and i.kind != "fallback"}
    scored = []
    for index, entry in enumerate(entries):
        name_terms, description_terms, name_intents = _extract_features(
            _get_unqualified_name(entry), describe_entry(entry), intents
        )
        similarity = similarities[index] if similarities else 0.0
        shared_count = len(prompt_terms & description_terms)
        name_match_count = len(prompt_terms & name_terms)
        coverage = shared_count / len(prompt_terms) if shared_count >= 3 else 0
        if name_intents & topics:
            reason = f"its name is about {min(name_intents & topics)}"
        elif name_match_count and (
            name_match_count == len(name_terms)
            or coverage >= 0.25
            or similarity >= _MIN_SIMILARITY_WITH_NAME
        ):
            reason = "the prompt uses its name"
        elif similarity >= _MIN_SIMILARITY or coverage >= 0.5:
            reason = "its description is like the prompt"
        else:
            continue
        score = similarity + 0.1 * shared_count + 0.2 * name_match_count
        scored.append((-score, Selection(entry.name, reason)))
    return [selection for _, selection in sorted(scored)]


def select_mentioned(entries: Sequence[Entry], prompt: str) -> list[Entry]:
    """Return the entries whose whole name occurs in `prompt`, with any separator between words."""
    text = _join_words(truncate_prompt(prompt))
    return [entry for entry in entries if _join_words(_get_unqualified_name(entry)) in text]


def _join_words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def take_distinct(selections: Sequence[Selection], limit: int) -> list[Selection]:
    distinct: dict[str, Selection] = {}
    for selection in selections:
        distinct.setdefault(selection.name, selection)
    return list(distinct.values())[:limit]


def _extract_terms(text: str) -> frozenset[str]:
    terms = set(extract_terms(text)) - _load_filler_terms()
    return frozenset(term.removesuffix("s") for term in terms if len(term) > 1)


@cache
def _load_filler_terms() -> frozenset[str]:
    return frozenset(extract_terms(load_small_talk()["other"]["filler"]))


def _get_unqualified_name(entry: Entry) -> str:
    return entry.name.rpartition(":")[2]


@lru_cache(maxsize=4096)
def _extract_features(
    name: str, text: str, intents: IntentClassifier
) -> tuple[frozenset[str], frozenset[str], set[str]]:
    words = name.replace("-", " ").replace("_", " ")
    return _extract_terms(words), _extract_terms(text), intents.find_intent_names(words)
