"""Groups scored sentences by meaning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ultron.capture.lessons.intents import model
from ultron.capture.lessons.intents.scoring import Features, decode_features
from ultron.capture.lessons.intents.sentences import find_sentence
from ultron.history.annotations import Annotation, Entry

_MAX_SENTENCES = 2000
_DENSE_WEIGHT = 0.7
_TOPIC_WEIGHT = 0.6
_MIN_SIMILARITY = 0.44
_MIN_MEAN_SIMILARITY = 0.42
"""A sentence this similar, on average, to a cluster's core joins the cluster."""
_MIN_RELATED_SIMILARITY = 0.3
_MAX_MEMBERS = 40


class Member(NamedTuple):
    key: int
    text: str
    prompts: list[Entry]
    probabilities: dict[model.Intent, float]
    topic: str
    topic_probability: float
    centrality: float
    """The mean similarity to the other prompts of its cluster."""


class _Index:
    def __init__(self, features: Sequence[Features]) -> None:
        terms, columns = np.unique([t for f in features for t in f.terms], return_inverse=True)
        rows = np.repeat(np.arange(len(features)), [len(each.terms) for each in features])
        values = np.log(1 + (len(features) + 50) / (np.bincount(columns) + 5))[columns]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        shape = (len(features), len(terms))
        self._terms = sparse.csr_array((values, (rows, columns)), shape, np.float32)
        # Only the vectors of the encoder that was used last are comparable.
        latest = next((each for each in reversed(features) if each.vector), features[-1])
        padding = bytes(len(latest.vector))
        data = (
            each.vector if each.encoder_id == latest.encoder_id else padding for each in features
        )
        vectors = np.frombuffer(b"".join(data), np.int8).reshape(len(features), len(padding))
        self._vectors = vectors.astype(np.float32)
        norms = np.linalg.norm(self._vectors, axis=1)
        self._vectors /= norms[:, None] + 1e-9
        self._has_vector = norms > 0
        self._topics = np.array([each.topic for each in features])
        self._topic_weights = np.sqrt([each.topic_probability for each in features])

    def compute_similarities(self, rows: Sequence[int], columns: Sequence[int]) -> model.Matrix:
        lexical = (self._terms[rows] @ self._terms[columns].T).toarray()
        dense = self._vectors[rows] @ self._vectors[columns].T
        has_vectors = np.outer(self._has_vector[rows], self._has_vector[columns])
        similarities = np.where(has_vectors, lexical + _DENSE_WEIGHT * (dense - lexical), lexical)
        is_same_topic = np.equal.outer(self._topics[rows], self._topics[columns])
        topical = is_same_topic * np.outer(self._topic_weights[rows], self._topic_weights[columns])
        return np.asarray(similarities + _TOPIC_WEIGHT * topical * (1 - similarities), np.float32)


def iter_clusters(
    annotations: Sequence[Annotation], keys: set[int] | None, min_conversations: int
) -> Iterator[list[Member]]:
    """Yield each cluster that contains one of `keys`, or with None all, the densest first."""
    groups: dict[int, list[Annotation]] = defaultdict(list)
    # A resumed conversation repeats its original's prompts, with their timestamps.
    # Of two scores of one sentence, the longer has a vector and is kept.
    ordered = sorted(annotations, key=lambda each: (each.message.at, len(each.data)))
    for annotation in {(each.key, each.message.at): each for each in ordered}.values():
        groups[annotation.key].append(annotation)
    if not groups:
        return
    latest = sorted(groups.values(), key=lambda group: group[-1].message.at)[-_MAX_SENTENCES:]
    features = [decode_features(group[-1]) for group in latest]
    index, rows = _Index(features), list(range(len(latest)))
    if keys is not None:
        new_rows = [row for row in rows if latest[row][0].key in keys]
        is_related = index.compute_similarities(new_rows, rows) >= _MIN_RELATED_SIMILARITY
        rows = sorted({*new_rows, *np.flatnonzero(is_related.any(axis=0)).tolist()})
    similarities = index.compute_similarities(rows, rows)
    np.fill_diagonal(similarities, 1)
    counts = np.array([len({each.message.conversation for each in latest[row]}) for row in rows])
    weights = np.sqrt(counts) * [features[row].lasting_probability for row in rows]
    for cluster in _partition(similarities, weights):
        cluster_groups = [latest[rows[position]] for position in cluster]
        conversations = {each.message.conversation for group in cluster_groups for each in group}
        is_selected = keys is None or any(group[0].key in keys for group in cluster_groups)
        if not is_selected or len(conversations) < min_conversations:
            continue
        centralities = similarities[np.ix_(cluster, cluster)] @ counts[cluster]
        centralities = (centralities - 1) / max(counts[cluster].sum() - 1, 1)
        members = map(_build_member, cluster_groups[:_MAX_MEMBERS], centralities.tolist())
        if found := list(filter(None, members)):
            yield found


def _partition(similarities: model.Matrix, weights: model.Matrix) -> Iterator[list[int]]:
    """Repeatedly remove the sentence with the densest neighborhood, together with its neighbors."""
    edges = np.where(similarities >= _MIN_SIMILARITY, similarities, 0)
    densities, is_free = edges @ weights, np.ones(len(weights), bool)
    while is_free.any():
        center = np.argmax(np.where(is_free, densities, -1))
        core = np.flatnonzero(is_free & (edges[center] > 0))
        means = similarities[core].mean(axis=0)
        is_member = is_free & (means >= (_MIN_MEAN_SIMILARITY if len(core) > 2 else np.inf))
        is_member[core] = True
        cluster = np.flatnonzero(is_member)
        is_free[cluster] = False
        densities -= weights[cluster] @ edges[cluster]
        yield cluster[np.argsort(-means[cluster], kind="stable")].tolist()


def _build_member(group: list[Annotation], centrality: float) -> Member | None:
    latest = group[-1]
    if not (sentence := find_sentence(latest.message, latest.key)):
        return None
    features = decode_features(latest)
    probabilities = dict(zip(model.INTENTS, features.probabilities, strict=True))
    topic = features.topic, features.topic_probability
    prompts = [annotation.message for annotation in group]
    return Member(latest.key, sentence.text, prompts, probabilities, *topic, centrality)
