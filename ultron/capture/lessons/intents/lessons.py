"""Builds a lesson from a cluster of sentences."""

from collections import Counter, defaultdict

from ultron.capture.lessons.intents.clustering import Member
from ultron.capture.lessons.intents.model import Intent, extract_words, predict_from_words
from ultron.capture.lessons.intents.scoring import STOP_WORDS
from ultron.capture.lessons.intents.wording import is_question, is_request, names_instance
from ultron.capture.lessons.source import Lesson, build_occurrence
from ultron.kernel.memory import Kind

_MAX_QUOTATIONS = 2
_MIN_NEW_TERMS = 2
_MIN_TOPIC_SHARE = 0.3
_REQUEST_BONUS = 0.35
_INSTANCE_PENALTY = 0.4
_SHARED_WEIGHT = 0.5
_MAX_SCORE_DIFFERENCE = 0.55
_MAX_EXAMPLE_QUERIES = 8


def rank_examples(members: list[Member], intent: Intent) -> list[str]:
    """Return the general sentences of `members`, the most general first."""
    topic = select_topic(members)
    scores = {member.text: _score_generality(member, intent, topic) for member in members}
    # Terms that no other sentence of the cluster has describe one task.
    terms = {text: set(extract_words(text)) - STOP_WORDS for text in scores}
    counts = Counter(term for each in terms.values() for term in each)
    for text, each in terms.items():
        scores[text] += _SHARED_WEIGHT * sum(counts[term] > 1 for term in each) / max(len(each), 1)
    min_score = max(scores.values()) - _MAX_SCORE_DIFFERENCE
    return sorted((text for text in scores if scores[text] >= min_score), key=lambda t: -scores[t])


def select_quotations(examples: list[str], stated: str = "") -> list[str]:
    """Return the first `examples` that add terms to `stated` and to each other."""
    quotations: list[str] = []
    seen = set(extract_words(stated))
    for example in examples:
        terms = set(extract_words(example)) - STOP_WORDS
        if not seen or len(terms - seen) >= max(_MIN_NEW_TERMS, len(terms) / 2):
            quotations.append(example)
            seen |= terms
    return quotations[:_MAX_QUOTATIONS]


def select_topic(members: list[Member]) -> str:
    """Return the topic that `members` share, or "" if there is none."""
    shares: dict[str, float] = defaultdict(float)
    for member in members:
        shares[member.topic] += member.topic_probability / len(members)
    topic = max(shares, key=shares.__getitem__)
    return topic if shares[topic] >= _MIN_TOPIC_SHARE else ""


def _score_generality(member: Member, intent: Intent, topic: str) -> float:
    """Words that no training case contains are mostly the names of one task."""
    coverage = predict_from_words(extract_words(member.text)).coverage
    probability = member.probabilities[intent]
    if topic:
        probability = (probability + member.topic_probability * (member.topic == topic)) / 2
    if intent == "step" and (is_request(member.text) or is_question(member.text)):
        probability += _REQUEST_BONUS
    if names_instance(member.text):
        probability -= _INSTANCE_PENALTY
    return member.centrality + probability + coverage / 2 - len(member.text) / 400


def build_lesson(members: list[Member], text: str, kind: Kind, confidence: float) -> Lesson:
    occurrences = {
        (prompt.conversation, prompt.turn): build_occurrence(prompt, member.text)
        for member in reversed(members)
        for prompt in member.prompts
    }
    return Lesson(
        tuple(member.key for member in members),
        text,
        kind,
        round(confidence, 2),
        tuple(occurrences.values()),
        untrusted=False,
        example_queries=tuple(member.text for member in members[:_MAX_EXAMPLE_QUERIES]),
    )
