"""Predicts whether a sentence is a durable statement, and its kind.

The weights of two logistic regressions ship in data/capture/classifier.npz: one on lexical
features, and one on those and the default encoder's embedding. `training.py` fits them.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ultron.base.files import get_data_path
from ultron.capture import cues
from ultron.capture.signals import find_signals
from ultron.kernel.memory import Kind

Matrix = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Matrix | None]

KINDS: tuple[Kind, ...] = ("rule", "preference", "decision", "fact")
MODEL_PATH = "capture/classifier.npz"
PROBE = "We always run the tests before a release."
"""Its embedding identifies the encoder."""
BATCH_SIZE = 512
"""Bounds the encoder's memory use, which grows with the number of tokens in a call."""
_TOKEN = re.compile(r"[a-z]+|[\u3400-\u9fff]|[,:?]")
_MAX_CHARACTERS = 500
_SIGNAL_SCALE = 0.5
_MIN_PROBE_SIMILARITY = 0.98
_ENCODER_WEIGHT = 0.7
"""Below 1 because an embedding reflects a sentence's topic more than its durability."""
_NO_SIGNAL_PENALTY = 0.7


class Prediction(NamedTuple):
    log_odds: float
    kind: Kind


class Model(NamedTuple):
    """Each matrix has a column for durability and one for each of `KINDS`."""

    columns: dict[str, int]
    """The row of each feature in the matrices."""
    lexical_weights: Matrix
    encoder_weights: Matrix
    """The features' rows, followed by the embedding's."""
    probe: Matrix


@lru_cache(maxsize=4096)
def classify_sentence(sentence: str) -> Prediction:
    """Classify `sentence` by its lexical features."""
    return _build_prediction(sentence, _compute_scores(sentence, load_model().lexical_weights))


def classify_with_encoder(sentences: Sequence[str], embed: Embed) -> dict[str, Prediction]:
    """Classify `sentences` with their embeddings; none unless `embed` is the fitted encoder."""
    model, predictions = load_model(), {}
    for start in range(0, len(sentences), BATCH_SIZE):
        batch = sentences[start : start + BATCH_SIZE]
        vectors = embed([PROBE, *(sentence[:_MAX_CHARACTERS] for sentence in batch)])
        if vectors is None or vectors[0].shape != model.probe.shape:
            break
        if vectors[0] @ model.probe < _MIN_PROBE_SIMILARITY:
            break
        vector_scores = vectors[1:] @ model.encoder_weights[len(model.columns) :]
        for sentence, row in zip(batch, vector_scores, strict=True):
            lexical = _compute_scores(sentence, model.lexical_weights)
            dense = _compute_scores(sentence, model.encoder_weights) + row
            scores = lexical + _ENCODER_WEIGHT * (dense - lexical)
            predictions[sentence] = _build_prediction(sentence, scores)
    return predictions


def extract_features(sentence: str, columns: Mapping[str, int]) -> dict[int, float]:
    """Return values by column: a bias, the matching signals, and known 1- and 2-grams."""
    normalized = cues.normalize_text(sentence[:_MAX_CHARACTERS])
    ngrams = extract_ngrams(normalized)
    # Normalized, so that the score does not grow with the sentence's length.
    features = dict.fromkeys(filter(None, map(columns.get, ngrams)), len(ngrams) ** -0.5)
    features |= {columns[f"#{name}"]: _SIGNAL_SCALE for name in find_signals(normalized)}
    return features | {0: 1.0}


def extract_ngrams(normalized: str) -> set[str]:
    words = ["^", *_TOKEN.findall(normalized.replace("'", ""))]  # "dont" is "don't"
    return {*words, *map(" ".join, pairwise(words))}


@cache
def load_model() -> Model:
    with np.load(get_data_path(MODEL_PATH)) as saved:
        names = saved["features"].tobytes().decode().split("\n")
        arrays = (saved[name].astype(np.float32) for name in Model._fields[1:])
        return Model({name: column for column, name in enumerate(names)}, *arrays)


def _compute_scores(sentence: str, weights: Matrix) -> Matrix:
    features = extract_features(sentence, load_model().columns)
    values = np.fromiter(features.values(), np.float32, len(features))
    return values @ weights.take(list(features), axis=0)


def _build_prediction(sentence: str, scores: Matrix) -> Prediction:
    log_odds, *by_kind = scores.tolist()
    # Corrects the prior: durable statements without a signal are over-represented in the cases.
    signals = find_signals(cues.normalize_text(sentence[:_MAX_CHARACTERS]))
    if signals.isdisjoint(cues.list_durable_signals()):
        log_odds -= _NO_SIGNAL_PENALTY
    return Prediction(log_odds, KINDS[by_kind.index(max(by_kind))])
