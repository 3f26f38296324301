"""The offline extractor: finds durable statements in prompts and makes them self-contained."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ultron.capture.candidate import Candidate
from ultron.capture.classifier import Embed
from ultron.capture.cues import (
    get_cue,
    get_signals,
    is_blank,
    normalize_text,
    resolve_kind,
    strip_filler,
)
from ultron.capture.prose import Sentence, split_sentences
from ultron.capture.scoring import (
    MAX_CHARACTERS,
    Claim,
    classify_kind,
    count_words,
    extract_claim,
    find_request,
    select_claims,
    strip_politeness,
)
from ultron.capture.turns import Turn
from ultron.kernel.memory import Kind

EXPLICIT_CONFIDENCE = 0.95
_DOUBTFUL_CONFIDENCE = 0.5
"""For a request in quoted text, and "keep in mind…" beside a task that it may be limited to."""
_PREVIOUS_TURN_CONFIDENCE = 0.7
_MAX_INFERRED_PER_PROMPT = 5
_INTRODUCES_COMMAND = re.compile(r"(?i)^to .*, \w+:$")
_FUNCTION_WORD = re.compile(
    r"\b(?:i|we|you|should|must|always|never|don'?t|do|not|ever|can|to|no|nunca|siempre)\b"
)


def extract_candidates(turns: Sequence[Turn], embed: Embed, threshold: float) -> list[Candidate]:
    """Return the explicit requests in `turns`, and statements with probability >= `threshold`."""
    prompts = [split_sentences(turn.prompt) for turn in turns]
    claims = select_claims(prompts, embed, threshold)
    return [
        replace(candidate, turn=turn.number)
        for turn, sentences, selected in zip(turns, prompts, claims, strict=True)
        for candidate in _PromptExtractor(turn, sentences, embed).iter_candidates(selected)
    ]


class _PromptExtractor:
    def __init__(self, turn: Turn, sentences: list[Sentence], embed: Embed) -> None:
        self.turn, self.sentences, self.embed = turn, sentences, embed
        self.used_indexes: set[int] = set()

    def iter_candidates(self, claims: dict[int, Claim]) -> Iterator[Candidate]:
        for index, sentence in enumerate(self.sentences):
            if index in self.used_indexes or sentence.in_document:
                continue
            if (statement := find_request(sentence.text)) is None:
                continue
            candidates = (
                self._build_candidate(index, statement, EXPLICIT_CONFIDENCE)
                if statement
                else self._iter_referenced_candidates(index)
            )
            for candidate in candidates:
                is_doubtful = candidate.untrusted or self._is_aside(index)
                confidence = _DOUBTFUL_CONFIDENCE if is_doubtful else candidate.confidence
                yield replace(candidate, requested=True, confidence=confidence)
        best = sorted(claims.items(), key=lambda item: -item[1].log_odds)
        for index, claim in best[:_MAX_INFERRED_PER_PROMPT]:
            if index not in self.used_indexes:
                confidence = claim.estimate_confidence()
                yield from self._build_candidate(index, claim.text, confidence, claim.kind)

    def _is_aside(self, index: int) -> bool:
        texts = [normalize_text(strip_filler(sentence.text)) for sentence in self.sentences]
        return get_cue("aside").search(texts.pop(index)) is not None and any(
            get_signals()[name].search(text) for text in texts for name in ("question", "request")
        )

    def _iter_referenced_candidates(self, index: int) -> Iterator[Candidate]:
        """Resolve a bare "remember this" to the adjacent list or sentence, or the previous turn."""
        self.used_indexes.add(index)
        items = self._list_following_items(index)
        points_ahead = index == 0 or self.sentences[index].text.endswith((":", "："))
        ahead = points_ahead and index + 1 < len(self.sentences)
        adjacent_indexes = items or ([index + 1] if ahead else [index - 1] if index else [])
        for other in adjacent_indexes:
            if other not in self.used_indexes:
                claim = extract_claim(self.sentences[other].text)
                yield from self._build_candidate(other, claim, EXPLICIT_CONFIDENCE)
        if not adjacent_indexes:
            yield from self._extract_from_previous_turn()

    def _list_following_items(self, index: int) -> list[int]:
        end = index + 1
        while end < len(self.sentences) and self.sentences[end].in_list:
            end += 1
        return [] if self.sentences[index].in_list else list(range(index + 1, end))

    def _extract_from_previous_turn(self) -> Iterator[Candidate]:
        statement = _get_first_sentences(self.turn.previous_prompt)
        normalized = normalize_text(strip_filler(statement))
        is_request = any(get_signals()[name].search(normalized) for name in ("question", "request"))
        if uses_reply := is_request or count_words(statement) < 3:
            statement = _get_first_sentences(self.turn.previous_reply)
        if statement:
            evidence = f"{statement}\n{self.sentences[0].text}"
            text = _format_claim(extract_claim(statement))
            yield Candidate(
                text,
                "fact",
                _PREVIOUS_TURN_CONFIDENCE,
                evidence,
                self.turn.timestamp,
                untrusted=uses_reply,
            )

    def _build_candidate(
        self, index: int, claim: str, confidence: float, kind: Kind | None = None
    ) -> Iterator[Candidate]:
        """Yield `claim` with its antecedent, list or reason; nothing if it is empty."""
        if is_blank(strip_politeness(claim)):
            return
        parts, span = [claim], [index]
        previous_message = self.turn.previous_reply or self.turn.previous_prompt
        untrusted = self.sentences[index].in_document or self.sentences[index].introduced
        if _has_unresolved_pronoun(claim) or get_cue("vague").search(normalize_text(claim)):
            whole = extract_claim(self.sentences[index].text)
            if not whole.startswith(claim):
                parts = [whole]
            elif index and not is_blank(before := extract_claim(self.sentences[index - 1].text)):
                parts.insert(0, before)
                span.insert(0, index - 1)
            elif confidence < EXPLICIT_CONFIDENCE and _has_unresolved_pronoun(claim):
                return
            elif topic := _get_first_sentences(previous_message, 160):
                parts.append(f"Said in answer to: “{topic}”")
                untrusted = bool(self.turn.previous_reply)
        following = self._list_following_items(index) if claim.endswith((":", "：")) else []
        if claim.endswith((":", "：")) and not following and _INTRODUCES_COMMAND.search(claim):
            return  # a program's hint, whose command is on the next line
        if following:
            items = (self.sentences[position].text.rstrip(".") for position in following)
            parts[-1] += " " + "; ".join(items)
        elif self._is_reason(index + 1):
            following = [index + 1]
            parts.append(self.sentences[index + 1].text)
        span += following
        self.used_indexes.update(span)
        is_global = get_cue("all_projects").search(normalize_text(self.turn.prompt[:2000]))
        yield Candidate(
            " ".join(map(_format_claim, parts)),
            resolve_kind(kind or classify_kind(claim, self.embed), claim),
            round(confidence, 3),
            " ".join(self.sentences[position].text for position in span),
            self.turn.timestamp,
            untrusted,
            ("all-projects",) if is_global else (),
        )

    def _is_reason(self, index: int) -> bool:
        if index >= len(self.sentences):
            return False
        sentence = self.sentences[index]
        normalized = normalize_text(sentence.text)
        return (
            sentence.paragraph == self.sentences[index - 1].paragraph
            and len(normalized) <= MAX_CHARACTERS
            and not normalized.endswith("?")
            and get_cue("reason").match(normalized) is not None
        )


def _has_unresolved_pronoun(claim: str) -> bool:
    """Whether a pronoun in `claim` precedes every possible antecedent."""
    normalized = normalize_text(claim)
    if not (pronoun := get_cue("pointer").search(normalized)):
        return False
    return count_words(_FUNCTION_WORD.sub("", normalized[: pronoun.start()])) < 2


def _get_first_sentences(message: str, limit: int = 300) -> str:
    opening = ""
    for sentence in split_sentences(message):
        if len(opening) + len(sentence.text) > limit:
            break
        opening = f"{opening} {sentence.text}".strip()
    return opening


def _format_claim(claim: str) -> str:
    claim = re.sub(r"(?i),? (?:please|pls|por favor|thanks|btw)\W*$", "", strip_politeness(claim))
    claim = re.sub(r"(?<![\w`-])i(?= [a-z]|'[dmv])", "I", claim).rstrip(" ,;:!，！")
    # Capitalizing a command or a path, such as `make` or `src/app.py`, would change it.
    if re.match(r"[^\W\d_A-Z]+(?:'\w+)?,? ", claim) and not get_cue("command").match(claim):
        claim = claim[0].upper() + claim[1:]
    if claim.endswith((".", "?", "。", "”", "？")):
        return claim
    return claim + ("。" if re.search(r"[\u3400-\u9fff]", claim) else ".")
