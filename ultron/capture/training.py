"""Fits the statement classifier to data/capture/cases: `python -m ultron.capture.training`."""

import io
import threading
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ultron.base.files import get_data_path, read_toml, write_atomic
from ultron.capture import classifier, cues
from ultron.capture.classifier import BATCH_SIZE, KINDS, Matrix
from ultron.recall.embedding.encoder import load_encoder
from ultron.recall.embedding.profiles import load_builtin_profiles

_PROFILE = "multilingual"
_MIN_NGRAM_COUNT = 2
_VECTOR_SCALE, _L2_PENALTY = 0.55, 0.12


def load_cases() -> dict[str, str]:
    """Map each training sentence to its label: a kind, or "none"."""
    return {
        cues.strip_filler(sentence): label
        for path in sorted(get_data_path("capture/cases").glob("*.toml"))
        for label, lines in read_toml(path).items()
        for sentence in lines.strip().splitlines()
    }


def list_features(sentences: Sequence[str]) -> list[str]:
    """Return the names of the bias, the signals, and the n-grams that recur in `sentences`."""
    texts = map(cues.normalize_text, sentences)
    counts = Counter(ngram for text in texts for ngram in classifier.extract_ngrams(text))
    ngrams = sorted(ngram for ngram, count in counts.items() if count >= _MIN_NGRAM_COUNT)
    return ["#", *(f"#{name}" for name in cues.get_signals()), *ngrams]


def fit_weights(cases: dict[str, str], vectors: Matrix | None = None) -> Matrix:
    """Return a column for durability and one for each of `KINDS`. `vectors` embed the `cases`."""
    columns = {name: column for column, name in enumerate(list_features(list(cases)))}
    features = sparse.lil_matrix((len(cases), len(columns)))
    for row, sentence in enumerate(cases):
        values = classifier.extract_features(sentence, columns)
        features[row, list(values)] = list(values.values())
    labels = list(cases.values())
    if vectors is None:
        return _fit_classifiers(features.tocsr(), labels)
    # Standardized, so that the penalty weighs the embedding against the lexical features.
    mean = vectors.mean(axis=0)
    scale = _VECTOR_SCALE / np.linalg.norm(vectors - mean, axis=1).mean()
    weights = _fit_classifiers(sparse.hstack([features, (vectors - mean) * scale], "csr"), labels)
    weights[len(columns) :] *= scale
    weights[0] -= mean @ weights[len(columns) :]
    return weights


def _fit_classifiers(features: sparse.csr_matrix, labels: Sequence[str]) -> Matrix:
    names = np.array(labels)
    is_durable = np.isin(names, KINDS)
    problems = [(features, is_durable)]
    problems += [(features[is_durable], names[is_durable] == kind) for kind in KINDS]
    model = LogisticRegression(C=1 / _L2_PENALTY, fit_intercept=False, tol=1e-6, max_iter=1000)
    return np.column_stack([model.fit(*problem).coef_[0] for problem in problems]).astype("f4")


def write_model() -> None:
    cases = load_cases()
    sentences = list(cases)
    encoder = load_encoder(load_builtin_profiles()[_PROFILE], threading.Event())
    starts = range(0, len(sentences), BATCH_SIZE)
    vectors = np.vstack([encoder.embed_queries(sentences[i : i + BATCH_SIZE]) for i in starts])
    np.savez_compressed(
        content := io.BytesIO(),
        features=np.frombuffer("\n".join(list_features(sentences)).encode(), np.uint8),
        lexical_weights=fit_weights(cases).astype(np.float16),
        encoder_weights=fit_weights(cases, vectors).astype(np.float16),
        probe=encoder.embed_queries([classifier.PROBE])[0],
    )
    write_atomic(get_data_path(classifier.MODEL_PATH), content.getvalue())


if __name__ == "__main__":
    write_model()
