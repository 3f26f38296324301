"""Finds the requests that the user has to repeat in one conversation after another."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean

from ultron.base.times import DAY
from ultron.capture.lessons.corrections import is_correction
from ultron.capture.lessons.intents import scoring, wording
from ultron.capture.lessons.intents.clustering import Member, iter_clusters
from ultron.capture.lessons.intents.lessons import (
    build_lesson,
    rank_examples,
    select_quotations,
    select_topic,
)
from ultron.capture.lessons.intents.model import INTENTS, LASTING_INTENTS, Intent, extract_words
from ultron.capture.lessons.source import Embed, Lesson
from ultron.history.annotations import Annotation, Entry, ProjectHistory
from ultron.history.messages import Role

_EMBEDDING_BUDGET = 350
_MIN_CONVERSATIONS = 2
_MIN_CONFIDENCE = 0.25
_DEFAULT_SITUATION = "Before reporting a change as done"
# The situation of each topic, and the topic's name as an action. Quotations give the specifics.
_TOPICS = {
    "branching": ("When you start a piece of work", "set up its branch first"),
    "ci": ("After pushing", "check the CI result"),
    "cleanup": (_DEFAULT_SITUATION, "clean up what it leaves behind"),
    "deferred_work": ("When work is left for later", "record it"),
    "documentation": (_DEFAULT_SITUATION, "update the documentation that it affects"),
    "instructions": ("When you learn something that later conversations need", "write it down"),
    "manual_check": (_DEFAULT_SITUATION, "try it out"),
    "other_occurrences": ("When you fix a problem", "look for other instances of it"),
    "parity": ("When you change one of several parallel implementations", "check the others"),
    "reuse": ("Before writing new code", "look for existing code to reuse"),
    "review_threads": ("When a pull request has review comments", "go through them"),
    "static_checks": (_DEFAULT_SITUATION, "run the static checks"),
    "test_quality": ("When you write tests", "check that each one is useful"),
    "tests": (_DEFAULT_SITUATION, "cover it with tests"),
    "tracking": ("When you finish a piece of work", "update the records that track it"),
    "verification": (_DEFAULT_SITUATION, "run the tests"),
}
_INSTANCE_TOPICS = frozenset(
    ("branching", "other_occurrences", "parity", "reuse", "review_threads", "test_quality")
)
"""A request on these topics names one instance, such as "the comment", so it is only quoted."""
_MIN_PHRASE_SHARE = 0.3
"""A phrase is the instruction only if this share of the prompts has most of its terms."""
_UNNAMED_FACTORS = {"step": 0.7, "failure": 0.75, "rule": 0.45}
"""Scale the confidence of a text that only quotes."""


class RepeatedRequests:
    name = "repeated-request"
    roles: tuple[Role, ...] = ("prompt",)

    def __init__(self, history: ProjectHistory, embed: Embed) -> None:
        self._history, self._embed = history, embed

    def annotate(self, messages: Sequence[Entry]) -> Iterator[Annotation]:
        for prompt in messages:
            yield from scoring.annotate_prompt(prompt)

    def build_lessons(self, keys: set[int] | None) -> Iterator[Lesson]:
        scored = scoring.score_annotations(
            self._history, self.name, keys, self._embed, _EMBEDDING_BUDGET
        )
        conversation_ends = sorted(self._history.conversation_times.values()) if scored else []
        for members in iter_clusters(scored, keys, _MIN_CONVERSATIONS):
            intent = max(LASTING_INTENTS, key=lambda each: _average_probability(members, each))
            quotable = [m for m in members if intent == "rule" or not wording.needs_consent(m.text)]
            if not quotable:
                continue
            text, is_named = _WRITERS[intent](members, rank_examples(quotable, intent))
            confidence = _estimate_confidence(members, intent, conversation_ends)
            confidence *= 1 if is_named else _UNNAMED_FACTORS[intent]
            if confidence < _MIN_CONFIDENCE or (intent == "rule" and self._has_correction(members)):
                continue
            yield build_lesson(members, text, "preference", confidence)

    def _has_correction(self, members: list[Member]) -> bool:
        """Whether the corrections source proposes this rule, with its trigger."""
        return any(is_correction(self._history, member.prompts[-1]) for member in members)


def _average_probability(members: list[Member], intent: Intent) -> float:
    return fmean(member.probabilities[intent] for member in members for _ in member.prompts)


def _count_occasions(prompts: list[Entry], conversation_ends: list[float]) -> float:
    """Count the conversations of `prompts`, discounting each that may continue the previous one.

    One task occupies consecutive conversations within a day. `conversation_ends` is sorted.
    """
    timestamps = sorted({prompt.conversation: prompt.at for prompt in prompts}.values())
    count = 1.0
    for earlier, later in pairwise(timestamps):
        ended_count = bisect_left(conversation_ends, later) - bisect_left(
            conversation_ends, earlier
        )
        count += 1 if later - earlier > 0.75 * DAY or ended_count > 2 else 0.3
    return count


def _estimate_confidence(
    members: list[Member], intent: Intent, conversation_ends: list[float]
) -> float:
    prompts = [prompt for member in members for prompt in member.prompts]
    occasion_count = _count_occasions(prompts, conversation_ends)
    cohesion = fmean(member.centrality for member in members for _ in member.prompts)
    # Recurrence is evidence against a one-time task, but none against a routine command.
    likelihood_ratio = max(1.0, 2 * cohesion * (occasion_count - 1))
    lasting = sum(_average_probability(members, each) for each in LASTING_INTENTS)
    routine, once = (_average_probability(members, each) for each in INTENTS[-2:])
    probability = lasting / (lasting + routine + once / likelihood_ratio)
    # Sentences that only share a subject rarely include a clear instance of the intent.
    probability *= min(1.0, max(member.probabilities[intent] for member in members) / 0.8)
    # A step that opens a conversation is its task, not something that the assistant omitted.
    follow_ups = fmean(prompt.turn > 1 for prompt in prompts) if intent == "step" else 1
    return 0.85 * probability * (1 - math.pow(0.55, occasion_count)) * (0.6 + 0.4 * follow_ups)


def _is_shared(phrase: str, members: list[Member]) -> bool:
    terms = set(extract_words(phrase)) - scoring.STOP_WORDS
    shared = (
        len(terms.intersection(extract_words(member.text))) > len(terms) / 2
        for member in members
        for _ in member.prompts
    )
    return fmean(shared) >= _MIN_PHRASE_SHARE


def _write_step(members: list[Member], examples: list[str]) -> tuple[str, bool]:
    topic = select_topic(members)
    situation, action = _TOPICS.get(topic, (_DEFAULT_SITUATION, ""))
    phrases = (
        () if topic in _INSTANCE_TOPICS else filter(None, map(wording.to_imperative, examples))
    )
    if phrase := next((each for each in phrases if _is_shared(each, members)), None):
        return f"{situation}, {phrase} without being asked.", True
    lead = (
        f"{situation}, {action}. The user keeps having to ask:"
        if action
        else "Anticipate this request, which the user makes in many conversations:"
    )
    return wording.append_quotations(lead, select_quotations(examples)), bool(action)


def _write_failure(members: list[Member], examples: list[str]) -> tuple[str, bool]:
    texts = (member.text for member in members for _ in member.prompts)
    for phrase, _ in Counter(filter(None, map(wording.to_check_instruction, texts))).most_common():
        if _is_shared(phrase.partition(" ")[2], members):
            instruction = f"{_DEFAULT_SITUATION}, {phrase} and fix what fails."
            return f"{instruction} The user keeps having to report failures.", True
    lead = f"{_DEFAULT_SITUATION}, run the checks and fix what fails. The user keeps reporting:"
    return wording.append_quotations(lead, select_quotations(examples)), False


def _write_rule(members: list[Member], examples: list[str]) -> tuple[str, bool]:
    if rule := next(filter(None, map(wording.to_rule, examples)), None):
        return f"{rule} The user has had to say this repeatedly.", True
    lead = "Avoid what the user keeps objecting to:"
    return wording.append_quotations(lead, select_quotations(examples)), False


# Each returns a lesson's text, and whether it has an instruction besides the quotations.
_WRITERS = {"step": _write_step, "failure": _write_failure, "rule": _write_rule}
