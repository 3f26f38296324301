"""Finds the reasoned answers that the user types instead of choosing one of the offered options."""

import re
from collections.abc import Iterable, Iterator

from ultron.capture.cues import get_signals, normalize_text
from ultron.capture.lessons.findings.sentences import find_cue
from ultron.capture.lessons.intents import wording
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS, Lesson, build_occurrence
from ultron.history.annotations import Annotation, Entry, hash_key

_REPORT = re.compile(r'[^"\n]{0,60}(?="[^"]+"=")')
_PAIR = re.compile(r'"([^"\n]+)"="([^"\n]+)"')
_SENTENCE_END = re.compile(r"(?<=[.!。]) ")
_ANSWER_BYTES = range(50, 320)
_CONFIDENCE = 0.55


def annotate_answers(prompt: Entry) -> Iterator[Annotation]:
    for key in _build_texts(prompt):
        yield Annotation(prompt, key)


def build_answer_lessons(annotations: Iterable[Annotation]) -> Iterator[Lesson]:
    # A resumed conversation repeats its original's prompts.
    for key, prompt in {each.key: each.message for each in annotations}.items():
        if text := _build_texts(prompt).get(key):
            # Untrusted, because the assistant wrote the question.
            yield Lesson((key,), text, "decision", _CONFIDENCE, (build_occurrence(prompt, text),))


def _build_texts(prompt: Entry) -> dict[int, str]:
    """Return a lesson's text for each reasoned answer in a client's report of answers, by key."""
    if prompt.is_scripted or prompt.agent or not _REPORT.match(prompt.text):
        return {}
    texts = (
        f"Asked “{_SENTENCE_END.split(question)[-1]}”, the user answered: “{answer.strip()}”"
        for question, answer in _PAIR.findall(prompt.text)
        if _is_reasoned(answer)
    )
    return {hash_key(text): text for text in texts if len(text) <= MAX_TEXT_CHARACTERS}


def _is_reasoned(answer: str) -> bool:
    """Whether `answer` gives a reason, and is neither a question, a guess nor temporary."""
    return (
        len(answer.encode()) in _ANSWER_BYTES
        and find_cue("answer_reason", answer) is not None
        and not wording.is_question(answer)
        and not find_cue("answer_doubt", answer)
        and not get_signals()["for_now"].search(normalize_text(answer))
    )
