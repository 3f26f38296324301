"""Computes the candidates' signals that depend on the encoder."""

import numpy as np

from ultron.recall.candidates import Candidate, Pool
from ultron.recall.embedding.encoder import Embedding, Encoder
from ultron.recall.embedding.network import Floats
from ultron.recall.embedding.passages import find_best_passage, split_passages
from ultron.recall.index.backend import CorruptIndex
from ultron.recall.index.binary_vectors import compute_token_similarities, quantize_tokens
from ultron.recall.index.indexer import Indexer, to_point_id

_MAX_ON_DEMAND_EMBEDDINGS = 6
_SESSION_GAP_SECONDS = 600
# The mean token similarity is smoothed towards a prior, since a pool can be small.
_PRIOR_COUNT, _PRIOR_SIMILARITY = 4, 0.25
_NEIGHBOUR_OFFSETS = (-2, -1, 1, 2)


def add_dense_signals(
    pool: Pool, indexer: Indexer, query: Embedding, example_ids: dict[int, int]
) -> None:
    """`example_ids` has the point id of the nearest example query, by memory number."""
    vectors, binary_vectors = _load_vectors(pool, indexer)
    if pool.candidates:
        _add_passage_signals(pool, indexer.encoder, query, vectors)
        _add_token_signals(pool, query, binary_vectors)
        _add_neighbour_signal(pool, indexer.encoder, vectors)
        _add_example_signals(pool, indexer, query, example_ids)


def _load_vectors(pool: Pool, indexer: Indexer) -> tuple[Floats, list[bytes]]:
    """Return the passage and token vectors. Embeds a few unindexed candidates; drops the rest."""
    for candidate in pool.candidates:
        if candidate.passage is None:
            parts = split_passages(candidate.text, candidate.title)
            candidate.passage = find_best_passage(parts, pool.keywords.weights)
    ids = [to_point_id(candidate.number, candidate.passage or 0) for candidate in pool.candidates]
    vectors, binary_vectors = indexer.backend.fetch_vectors(ids), indexer.binary_vectors.read(ids)
    by_id = dict(zip(ids, pool.candidates, strict=True))
    unindexed_ids = [id_ for id_ in ids if id_ not in vectors or id_ not in binary_vectors]
    unindexed_ids = unindexed_ids[:_MAX_ON_DEMAND_EMBEDDINGS]
    embeddings = indexer.encoder.embed_passages(
        [by_id[id_].get_matched_passage() for id_ in unindexed_ids]
    )
    for id_, embedding in zip(unindexed_ids, embeddings, strict=True):
        vectors[id_], binary_vectors[id_] = embedding.vector, quantize_tokens(embedding)
    ids = [id_ for id_ in ids if id_ in vectors and id_ in binary_vectors]
    pool.candidates = [by_id[id_] for id_ in ids]
    matrix = np.array([vectors[id_] for id_ in ids])
    if not np.all(np.abs(matrix) <= 1):
        raise CorruptIndex("The index has vectors with components outside [-1, 1]")
    return matrix, [binary_vectors[id_] for id_ in ids]


def _add_passage_signals(pool: Pool, encoder: Encoder, query: Embedding, vectors: Floats) -> None:
    dense = encoder.rescale_similarities(vectors @ query.vector)
    noise = np.sort(encoder.rescale_similarities(encoder.background_memories @ query.vector))
    idle = np.sort(encoder.rescale_similarities(encoder.background_prompts @ query.vector))
    # Background memories give a small store enough samples for the `crowd` statistic.
    all_similarities = np.sort(np.concatenate([dense, noise]))[::-1]
    idle_similarities = np.sort(
        encoder.rescale_similarities(vectors @ encoder.background_prompts.T), axis=1
    )
    pool.add_signals(
        dense=dense,
        hub=idle_similarities[:, -5:].mean(axis=1),
    )
    pool.context |= {
        "noise": float(noise[-8:].mean()),
        "idle": float(idle[-2:].mean()),
        "crowd": float(all_similarities[4:16].mean()),
    }


def _add_token_signals(pool: Pool, query: Embedding, binary_vectors: list[bytes]) -> None:
    """Late interaction (ColBERT, Khattab and Zaharia, 2020): each token finds its best match."""
    similarities, weights, starts = compute_token_similarities(query, binary_vectors)
    best = np.maximum.reduceat(similarities, starts, axis=1)
    shares = query.weights / query.weights.sum()
    query_coverage = shares @ best
    # Reward a token that one candidate matches better than the others do.
    mean_similarity = (best.sum(axis=1) + _PRIOR_SIMILARITY * _PRIOR_COUNT) / (
        len(binary_vectors) + _PRIOR_COUNT
    )
    excess = np.maximum(best - mean_similarity[:, None], 0) * query.weights[:, None]
    token_coverage = (similarities * np.sqrt(query.weights)[:, None]).max(axis=0) * weights
    covered = np.add.reduceat(token_coverage, starts) / np.add.reduceat(weights, starts)
    pool.add_signals(
        tokens=query_coverage,
        tokens_strong=shares @ np.maximum(best - 0.4, 0),
        tokens_peak=np.sort(best * query.weights[:, None], axis=0)[-3:].mean(axis=0),
        tokens_excess=np.sqrt((excess**2).sum(axis=0)),
        covered=covered.astype(np.float32),
    )
    pool.context["query_tokens"] = float(np.log1p(query.weights.sum()))


def _add_example_signals(
    pool: Pool, indexer: Indexer, query: Embedding, example_ids: dict[int, int]
) -> None:
    """Add the similarity with each candidate's nearest example, or 0 if none was retrieved."""
    dense, tokens, hub = np.zeros((3, len(pool.candidates)), np.float32)
    ids = {
        index: example_ids[candidate.number]
        for index, candidate in enumerate(pool.candidates)
        if candidate.number in example_ids and candidate.example_terms
    }
    if ids:
        vectors = indexer.backend.fetch_vectors(list(ids.values()))
        binary_vectors = indexer.binary_vectors.read(list(vectors))
        ids = {index: id_ for index, id_ in ids.items() if id_ in binary_vectors}
    if ids:
        encoder, indexes = indexer.encoder, list(ids)
        matrix = np.array([vectors[id_] for id_ in ids.values()])
        dense[indexes] = encoder.rescale_similarities(matrix @ query.vector)
        idle = encoder.rescale_similarities(matrix @ encoder.background_prompts.T)
        hub[indexes] = np.sort(idle, axis=1)[:, -5:].mean(axis=1)
        similarities, weights, starts = compute_token_similarities(
            query, [binary_vectors[id_] for id_ in ids.values()]
        )
        matched = np.add.reduceat(similarities.max(axis=0) * weights, starts)
        tokens[indexes] = matched / np.add.reduceat(weights, starts)
    pool.add_signals(example_dense=dense, example_tokens=tokens, example_hub=hub)


def _add_neighbour_signal(pool: Pool, encoder: Encoder, vectors: Floats) -> None:
    """Score the memories created just before or after a strong match, which often continue it."""
    match = np.add(pool.signals["dense"], pool.signals["tokens"])
    strength = np.exp(8 * (match - match.max()))
    similarities = encoder.rescale_similarities(vectors @ vectors.T)
    indexes = {candidate.number: index for index, candidate in enumerate(pool.candidates)}
    neighbour_scores = [0.0] * len(indexes)
    for index in np.flatnonzero(strength > 0.02).tolist():
        anchor = pool.candidates[index]
        for offset in _NEIGHBOUR_OFFSETS:
            other = indexes.get(anchor.number + offset)
            if other is not None and _is_same_session(anchor, pool.candidates[other]):
                neighbour_scores[other] += float(strength[index] * similarities[index, other])
    pool.signals["beside"] = [min(value, 1.0) for value in neighbour_scores]


def _is_same_session(first: Candidate, second: Candidate) -> bool:
    return (first.project, first.conversation) == (second.project, second.conversation) and (
        abs(first.created_at - second.created_at) < _SESSION_GAP_SECONDS
    )
