"""Scores sentences within an embedding budget, and stores the results as annotations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from zlib import crc32

import msgspec
import numpy as np

from ultron.capture.lessons.intents import model
from ultron.capture.lessons.intents.sentences import (
    Sentence,
    find_sentence,
    list_sentences,
    mask_paths,
)
from ultron.capture.lessons.intents.wording import is_unrequested_action
from ultron.capture.lessons.source import Embed
from ultron.history.annotations import Annotation, Entry, ProjectHistory

_MIN_PROBABILITY = 0.08
"""A sentence that is less likely to have a lasting intent is not stored."""
_MIN_PRIORITY = 0.02
_MIN_COVERAGE = 0.5
_UNKNOWN_LANGUAGE_PRIORITY = 0.15
STOP_WORDS = frozenset(
    model.extract_words(
        "a an the this that these those it its they them i me my we us our you your is are was were"
        " be been do does did have has can could would should will to of for in on at by with as"
        " and or but if so then now here there also too again still some any please just lets well"
    )
)


class Features(msgspec.Struct, array_like=True, gc=False):
    probabilities: list[float]
    """One for each of `model.INTENTS`."""
    terms: list[int]
    """Checksums of the words, without stop words."""
    topic: str
    topic_probability: float
    encoder_id: int = 0
    vector: bytes = b""
    """Signed bytes. Empty if the sentence was not embedded."""

    @property
    def label(self) -> str:
        """The most likely lasting intent, with its topic if it is a step."""
        _, intent = max(zip(self.probabilities, model.LASTING_INTENTS, strict=False))
        return f"step.{self.topic}" if intent == "step" else intent

    @property
    def lasting_probability(self) -> float:
        return sum(self.probabilities[: len(model.LASTING_INTENTS)])


_DECODER = msgspec.msgpack.Decoder(Features)


def decode_features(annotation: Annotation) -> Features:
    return _DECODER.decode(annotation.data)


def _estimate_priority(sentence: Sentence) -> float:
    """Estimate, without the encoder, the probability that `sentence` has a lasting intent."""
    prediction = model.predict_from_words(sentence.words)
    by_intent = _predict_intents(sentence, model.compute_probabilities(prediction))
    probability = sum(by_intent[: len(model.LASTING_INTENTS)])
    is_unknown = prediction.coverage < _MIN_COVERAGE
    return max(probability, _UNKNOWN_LANGUAGE_PRIORITY) if is_unknown else probability


def _predict_intents(sentence: Sentence, by_label: model.Matrix) -> list[float]:
    probabilities = model.sum_by_intent(by_label)
    if is_unrequested_action(sentence.text):  # an embedding reflects the action, not the objection
        probabilities = 0.3 * probabilities + 0.7 * np.equal(model.INTENTS, "rule")
    return list(probabilities.tolist())


def annotate_prompt(prompt: Entry) -> Iterator[Annotation]:
    """Yield the sentences that are worth scoring, with their priority as one byte of `data`."""
    for sentence in list_sentences(prompt):
        if (priority := _estimate_priority(sentence)) >= _MIN_PRIORITY:
            yield Annotation(prompt, sentence.key, bytes([round(priority * 255)]))


def score_annotations(
    history: ProjectHistory, source: str, keys: set[int] | None, embed: Embed, budget: int
) -> list[Annotation]:
    """Score the annotations of `source` with `keys`, and return them with related earlier ones.

    At most `budget` sentences are embedded. `annotate` cannot choose them, as it sees one batch.
    Scores are stored under one source name for each label, so a further turn reads a fraction.
    """
    pending = history.list_annotations(source, keys)
    priorities = Counter[int]()
    for annotation in pending:
        priorities[annotation.key] += annotation.data[0]
    stored = _list_scored(history, source, model.load_weights().labels, keys)
    scores = {each.key: found for each in stored if (found := decode_features(each)).vector}
    prompts = {annotation.key: annotation.message for annotation in pending}
    ranked = [key for key, _ in priorities.most_common(3 * budget) if key not in scores]
    sentences = list(filter(None, (find_sentence(prompts[key], key) for key in ranked)))
    scores |= _score_sentences(sentences[:budget], embed)
    scores |= _score_sentences(sentences[budget:], lambda _: None)
    by_label: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in pending:
        if features := scores.get(annotation.key):
            scored = annotation._replace(data=msgspec.msgpack.encode(features))
            by_label[features.label].append(scored)
    for label, annotations in by_label.items():
        history.save_annotations(f"{source} {label}", annotations)
    return _list_scored(history, source, by_label)


def _list_scored(
    history: ProjectHistory, source: str, labels: Iterable[str], keys: set[int] | None = None
) -> list[Annotation]:
    return [
        each for label in labels for each in history.list_annotations(f"{source} {label}", keys)
    ]


def _score_sentences(sentences: Sequence[Sentence], embed: Embed) -> dict[int, Features]:
    encoding = model.encode_sentences([mask_paths(each.text) for each in sentences], embed)
    scores = {}
    for row, sentence in enumerate(sentences):
        key, _, words = sentence
        logits = encoding.logits[row] if encoding and encoding.logits is not None else None
        by_label = model.compute_probabilities(model.predict_from_words(words), logits)
        terms = sorted({crc32(word.encode()) for word in words if word not in STOP_WORDS})
        features = Features(
            _predict_intents(sentence, by_label), terms, *model.select_topic(by_label)
        )
        if features.lasting_probability < _MIN_PROBABILITY:
            continue
        if encoding:
            vector = encoding.vectors[row]
            features.encoder_id = encoding.encoder_id
            features.vector = (vector * 127 / (abs(vector).max() or 1)).astype(np.int8).tobytes()
        scores[key] = features
    return scores
