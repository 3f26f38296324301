"""Selects the claims of a prompt that are likely to be durable, and estimates their approval."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ultron.capture.classifier import Embed, classify_sentence, classify_with_encoder
from ultron.capture.cues import get_cue, list_durable_signals, normalize_text, strip_filler
from ultron.capture.explicit import extract_requested_text
from ultron.capture.prose import Sentence, split_clauses
from ultron.capture.signals import find_signals, may_be_request
from ultron.kernel.memory import Kind

MAX_CHARACTERS = 500
"""A longer sentence is kept only on an explicit request."""
# The penalties are in log-odds. A rule in a pasted plan usually applies to that task alone.
_DOCUMENT_PENALTY, _QUOTATION_PENALTY = 4.0, 2.0
_LENGTH_PENALTY = 0.35
"""For each doubling of the sentence count, since each sentence can be a false positive."""
_CLAUSE_PENALTY = 1.0
"""A clause is selected only if it outscores its whole sentence by this much."""
_REVIEW_PENALTY = 4.0
"""For an impersonal description of code, which is mostly a pasted review."""
_TASK_PENALTY, _HEDGE_PENALTY, _FRAGMENT_PENALTY = 1.5, 3.0, 3.0
_RAMBLING_CHARACTERS, _RAMBLING_PENALTY = 160, 0.02
"""The penalty is for each character beyond that length."""
_IMPERATIVE_BONUS, _MIN_IMPERATIVE_LOG_ODDS = 2.5, 1.0
"""For "Always…" and "Never…", which are durable whatever their topic."""
_MAX_ENCODER_GAIN, _MAX_ENCODER_LOSS = 1.0, 2.5
"""Further than this from the threshold, an embedding rarely changes the outcome."""
_STANDING_SIGNALS = frozenset(
    {"standing_order", "our_habit", "taste", "decided", "convention", "setting", "about_me"}
)
_CONFIDENCE_RANGES = {True: (0.4, 0.75), False: (0.15, 0.4)}
"""At probabilities 0.5 and 1, by whether the claim has a standing signal."""
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff,.:;!?。]+")
_SYMBOL = re.compile(
    r"\b[A-Za-z][a-z]*(?:[A-Z][a-z]+){2,}\b|\w\(\)|[a-z]\.[A-Z][a-z]|\w\.[a-z]{1,4}:\d"
    r"|\w_test\.\w|\blines? \d"
)


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    kind: Kind
    log_odds: float
    adjustment: float
    """The part of `log_odds` that is not the classifier's."""

    @property
    def probability(self) -> float:
        """That it is durable, at the prior of the training cases."""
        return 0.5 + math.tanh(self.log_odds / 2) / 2

    def estimate_confidence(self) -> float:
        """Return the probability that the user approves it unedited, which is much lower."""
        signals = find_signals(normalize_text(self.text))
        is_standing = _is_imperative(self.text) or not signals.isdisjoint(_STANDING_SIGNALS)
        low, high = _CONFIDENCE_RANGES[is_standing]
        return max(0.05, low + (high - low) * (2 * self.probability - 1))


def select_claims(
    prompts: Sequence[list[Sentence]], embed: Embed, threshold: float
) -> list[dict[int, Claim]]:
    """Return each prompt's claims with probability >= `threshold`, by their sentence's index."""
    if threshold >= 1:
        return [{} for _ in prompts]
    minimum = math.log(threshold / (1 - threshold))
    selected = [_score_prompt(sentences, minimum - _MAX_ENCODER_GAIN) for sentences in prompts]
    uncertain = (
        claim.text
        for claims in selected
        for claim in claims.values()
        if claim.log_odds < minimum + _MAX_ENCODER_LOSS and not _is_imperative(claim.text)
    )
    predictions = classify_with_encoder(list(dict.fromkeys(uncertain)), embed)
    for claims in selected:
        for index, claim in list(claims.items()):
            if prediction := predictions.get(claim.text):
                log_odds = prediction.log_odds + claim.adjustment
                claims[index] = replace(claim, kind=prediction.kind, log_odds=log_odds)
            if claims[index].log_odds < minimum:
                del claims[index]
    return selected


def classify_kind(text: str, embed: Embed) -> Kind:
    """Return the kind of a requested `text`. An imperative's needs no embedding."""
    predictions = {} if _is_imperative(text) else classify_with_encoder([text], embed)
    return (predictions.get(text) or classify_sentence(text)).kind


@lru_cache(maxsize=4096)
def find_request(sentence: str) -> str | None:
    """As `extract_requested_text`, but faster over many sentences."""
    return extract_requested_text(sentence) if may_be_request(normalize_text(sentence)) else None


def extract_claim(sentence: str) -> str:
    return find_request(sentence) or strip_filler(sentence)


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def strip_politeness(claim: str) -> str:
    prefix = get_cue("plea").match(normalize_text(claim))
    return claim[prefix.end() :].strip(" ?") if prefix else claim


def _score_prompt(sentences: list[Sentence], minimum: float) -> dict[int, Claim]:
    """Return the best claim of each sentence whose lexical log-odds reach `minimum`."""
    claims = {}
    for index, sentence in enumerate(sentences):
        request = find_request(sentence.text)
        if request is not None and not sentence.in_document:
            continue  # it is proposed whatever its score
        if len(whole := request or strip_filler(sentence.text)) > MAX_CHARACTERS:
            continue
        penalty = (
            _DOCUMENT_PENALTY * sentence.in_document
            + _QUOTATION_PENALTY * sentence.introduced
            + _LENGTH_PENALTY * math.log2(len(sentences))
        )
        penalties = dict.fromkeys(split_clauses(whole), penalty + _CLAUSE_PENALTY)
        scored = [
            claim
            for text, text_penalty in ({whole: penalty} | penalties).items()
            if (claim := _score_claim(text, text_penalty, minimum, sentences, index))
        ]
        if scored:
            claims[index] = max(scored, key=lambda claim: claim.log_odds)
    return claims


def _score_claim(
    text: str, penalty: float, minimum: float, sentences: list[Sentence], index: int
) -> Claim | None:
    if text.endswith((":", "：")) or count_words(text) < 3:
        return None
    if text.endswith(("?", "？")) and strip_politeness(text).endswith(("?", "？")):
        return None
    prediction = classify_sentence(text)
    log_odds = prediction.log_odds
    if _is_imperative(text):
        log_odds = max(log_odds + _IMPERATIVE_BONUS, _MIN_IMPERATIVE_LOG_ODDS)
    elif log_odds - penalty >= minimum:  # otherwise the remaining penalties cannot matter
        penalty += _compute_penalty(text, sentences, index)
    if log_odds - penalty < minimum:
        return None
    return Claim(text, prediction.kind, log_odds - penalty, -penalty)


def _is_imperative(text: str) -> bool:
    return get_cue("order").match(normalize_text(text)) is not None


def _compute_penalty(text: str, sentences: list[Sentence], index: int) -> float:
    """Return the penalty for the forms that real prompts have and the training cases lack."""
    normalized = normalize_text(text)
    signals = find_signals(normalized)
    neighbors = sentences[max(0, index - 2) : index + 3]
    is_review = get_cue("review").search(normalized) or (
        not get_cue("person").search(normalized)
        and any(_SYMBOL.search(sentence.text) for sentence in neighbors)
    )
    is_in_request = "request" in signals or (
        "request" in find_signals(normalize_text(extract_claim(sentences[index].text)))
        and not get_cue("person").search(normalized)
    )
    # In a request, "again" and "future" describe the task.
    is_task = is_in_request and (signals - {"for_later"}).isdisjoint(list_durable_signals())
    is_fragment = text.startswith("(") or text.count("(") != text.count(")")
    return (
        _REVIEW_PENALTY * bool(is_review)
        + _TASK_PENALTY * is_task
        + _HEDGE_PENALTY * bool(get_cue("hedge").search(normalized))
        + _FRAGMENT_PENALTY * is_fragment
        + _RAMBLING_PENALTY * max(0, len(text) - _RAMBLING_CHARACTERS)
    )
