"""Refits the shipped weights: `python -m ultron.capture.lessons.intents.fitting`."""

import threading

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from ultron.base.files import get_data_path
from ultron.capture.lessons.intents import model
from ultron.recall.embedding.encoder import load_encoder
from ultron.recall.embedding.profiles import load_builtin_profiles


def fit_classifier(features: model.Matrix, labels: list[str], penalty: float) -> model.Matrix:
    """Return a row of weights for each feature, then the bias. Prints the held-out accuracy."""
    classifier = LogisticRegression(C=1 / penalty, max_iter=500)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    accuracy = cross_val_score(classifier, features, labels, cv=folds).mean()
    print(f"{features.shape[1]} features: cross-validated accuracy {accuracy:.2f}")
    classifier.fit(features, labels)
    return np.vstack([classifier.coef_.T, classifier.intercept_]).astype(np.float32).round(3)


def fit_weights() -> model.Weights:
    cases = model.load_cases()
    labels = list(cases.values())
    rows = [model.extract_ngrams(model.extract_words(sentence)) for sentence in cases]
    vectorizer = DictVectorizer()
    features = vectorizer.fit_transform(dict.fromkeys(row, len(row) ** -0.5) for row in rows)
    encoder = load_encoder(load_builtin_profiles()["multilingual"], threading.Event())
    embedded = encoder.embed_queries([model.PROBE, *cases])
    mean = embedded[1:].mean(axis=0)
    lexical = fit_classifier(features, labels, penalty=0.01)
    dense = fit_classifier(model.center_vectors(embedded[1:], mean), labels, penalty=0.04)
    return model.Weights(
        np.unique(labels), np.array(vectorizer.feature_names_), lexical, dense, embedded[0], mean
    )


if __name__ == "__main__":
    np.savez_compressed(get_data_path(model.WEIGHTS_PATH), **fit_weights()._asdict())
