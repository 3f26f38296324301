"""Predicts what a sentence asks for, from its n-grams and, if there is one, its embedding."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple, get_args
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ultron.base.files import get_data_path, read_toml
from ultron.capture.lessons.source import Embed
from ultron.kernel.terms import extract_terms

Matrix = NDArray[np.float32]
Intent = Literal["step", "failure", "rule", "routine", "once"]
"""Defined in `CASES_PATH`."""

INTENTS: tuple[Intent, ...] = get_args(Intent)
LASTING_INTENTS = INTENTS[:3]
CASES_PATH, WEIGHTS_PATH = "capture/requests/cases.toml", "capture/requests/weights.npz"
PROBE = "Run the tests."
"""Its embedding identifies the encoder."""
_APOSTROPHE = re.compile("['’]")
_BACKGROUND_STRIDE = 16
_DENSE_WEIGHT = 0.6


class Weights(NamedTuple):
    labels: NDArray[np.str_]
    """Each of `INTENTS`, and `step.TOPIC` for each topic."""
    ngrams: NDArray[np.str_]
    lexical: Matrix
    """A row for each n-gram, then the bias. A column for each of `labels`."""
    dense: Matrix
    """A row for each dimension of the default encoder, then the bias."""
    probe: Matrix
    mean: Matrix


class Prediction(NamedTuple):
    logits: Matrix
    coverage: float
    """The share of the sentence's words that the cases contain; low in another language."""


class Encoding(NamedTuple):
    encoder_id: int
    vectors: Matrix
    """Centered, so that unrelated sentences have a cosine near 0 with any encoder."""
    logits: Matrix | None
    """None unless the weights were fitted to this encoder."""


def load_cases() -> dict[str, str]:
    """Map each training sentence to its label."""
    tables = read_toml(get_data_path(CASES_PATH))
    steps = tables.pop("step")
    tables["step"] = steps.pop("other")
    tables |= {f"step.{topic}": lines for topic, lines in steps.items()}
    return {line: label for label, lines in tables.items() for line in lines.strip().splitlines()}


@cache
def load_weights() -> Weights:
    with np.load(get_data_path(WEIGHTS_PATH)) as arrays:
        return Weights(**arrays)


@cache
def _load_vocabulary() -> dict[str, int]:
    return {ngram: row for row, ngram in enumerate(load_weights().ngrams.tolist())}


@cache
def _load_intent_matrix() -> Matrix:
    intents = [label.partition(".")[0] for label in load_weights().labels]
    return np.equal.outer(intents, INTENTS).astype(np.float32)


@cache
def _load_topic_mask() -> NDArray[np.bool_]:
    return np.isin(load_weights().labels, INTENTS, invert=True)


def sum_by_intent(probabilities: Matrix) -> Matrix:
    """Convert a probability for each label to one for each of `INTENTS`."""
    return probabilities @ _load_intent_matrix()


def select_topic(probabilities: Matrix) -> tuple[str, float]:
    """Return the most likely topic of a step, and its probability."""
    topics = probabilities * _load_topic_mask()
    return str(load_weights().labels[topics.argmax()]).partition(".")[2], float(topics.max())


def extract_words(sentence: str) -> list[str]:
    return extract_terms(_APOSTROPHE.sub("", sentence))


def extract_ngrams(words: list[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(["^", *words, "$"]))}


def predict_from_words(words: list[str]) -> Prediction:
    vocabulary, weights, ngrams = _load_vocabulary(), load_weights().lexical, extract_ngrams(words)
    rows = [vocabulary[ngram] for ngram in ngrams if ngram in vocabulary]
    logits = weights.take(rows, axis=0).sum(axis=0) * len(ngrams) ** -0.5 + weights[-1]
    return Prediction(logits, sum(map(vocabulary.__contains__, words)) / max(len(words), 1))


def compute_probabilities(prediction: Prediction, dense_logits: Matrix | None = None) -> Matrix:
    logits = prediction.logits
    if dense_logits is not None:
        lexical_weight = (1 - _DENSE_WEIGHT) * prediction.coverage
        logits = lexical_weight * logits + (1 - lexical_weight) * dense_logits
    odds = np.exp(logits)
    return np.asarray(odds / odds.sum(), np.float32)


def center_vectors(vectors: Matrix, mean: Matrix) -> Matrix:
    centered = vectors - mean
    return np.asarray(centered / (np.linalg.norm(centered, axis=1, keepdims=True) + 1e-9))


_means_by_encoder: dict[int, Matrix] = {}


def encode_sentences(sentences: Sequence[str], embed: Embed) -> Encoding | None:
    if not sentences or (embedded := embed([PROBE, *sentences])) is None:
        return None
    weights, probe = load_weights(), embedded[0]
    if probe.shape == weights.probe.shape and probe @ weights.probe > 0.99:
        vectors = center_vectors(embedded[1:], weights.mean)
        return Encoding(1, vectors, vectors @ weights.dense[:-1] + weights.dense[-1])
    encoder_id = crc32(np.packbits(probe[:32] > 0).tobytes() + str(len(probe)).encode())
    if encoder_id not in _means_by_encoder:
        if (background := embed(list(load_cases())[::_BACKGROUND_STRIDE])) is None:
            return None
        _means_by_encoder[encoder_id] = background.mean(axis=0)
    return Encoding(encoder_id, center_vectors(embedded[1:], _means_by_encoder[encoder_id]), None)
