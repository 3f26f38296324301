"""Fits the ranker, the relevance model and the gate; each uses the previous one's output."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from ultron.recall.gate import GATE_DEPTH, compute_gate_signals, is_small_talk
from ultron.recall.ranking import RERANK_DEPTH, add_example_scores, add_fusion_signals, sort_indexes
from ultron.recall.scoring import Scorer

# In a linear scorer, the lexical and dense signals are constrained to non-negative weights.
LEXICAL_SIGNALS = "bm25 coverage rarest lead pairs literal exact action occasion rule dated"
DENSE_SIGNALS = "dense tokens tokens_strong tokens_excess beside"
EXAMPLE_TERM_SIGNALS = "example_overlap example_coverage"
EXAMPLE_SIGNALS = f"{EXAMPLE_TERM_SIGNALS} example_dense example_tokens"
RANK_SIGNALS = "fused verbatim all_words behind share matches length bm25_share"
QUERY_SIGNALS = "query_terms topical known best_bm25 bm25_margin brain_size urge"
SIGNALS = {
    "keywords-rank": f"{LEXICAL_SIGNALS} earlier length",
    "keywords-relevance": f"{LEXICAL_SIGNALS} {RANK_SIGNALS} {QUERY_SIGNALS}"
    f" {EXAMPLE_TERM_SIGNALS} has_examples",
    "keywords-example-rank": f"fused {EXAMPLE_TERM_SIGNALS}",
    "hybrid-example-rank": f"fused {EXAMPLE_SIGNALS}",
    "hybrid-rank": f"{LEXICAL_SIGNALS} {DENSE_SIGNALS} earlier covered",
    "hybrid-relevance": f"{LEXICAL_SIGNALS} {DENSE_SIGNALS} {RANK_SIGNALS} {QUERY_SIGNALS}"
    " covered hub tokens_peak noise idle crowd query_tokens"
    f" {EXAMPLE_SIGNALS} example_hub has_examples",
    "deep-rank": "fused reranker",
}
# A hidden layer did not help the rankers on held-out sets.
HIDDEN_UNITS = {"keywords-relevance": 10, "hybrid-relevance": 20}
DECAY = {"rank": 0.004, "relevance": 0.002, "gate": 0.002}
DECAY_OVERRIDES = {"hybrid-rank": 0.001, "hybrid-example-rank": 0.002, "hybrid-relevance": 0.004}
ROLE_WEIGHTS = {"question": 1.0, "prompt": 2.0, "unrelated": 2.0}
# The project sets have many more subsets than the retrieval sets. With `ROLE_WEIGHTS` they
# dominate these fits, and the gate rejects the answers to direct questions.
ROLE_WEIGHT_OVERRIDES = {
    "hybrid-rank": {"question": 8.0},
    "keywords-relevance": {"question": 3.0, "unrelated": 4.0},
    "keywords-gate": {"question": 4.0, "unrelated": 8.0},
    "hybrid-relevance": {"question": 3.0, "unrelated": 4.0},
    "hybrid-gate": {"question": 4.0, "unrelated": 8.0},
}
# Direct questions to very small brains are one subset, but every new user asks them.
GROUP_WEIGHTS = {("hybrid-gate", "first days"): 3.0, ("keywords-gate", "first days"): 3.0}
# Lower bounds, because the sets rarely query an identifier or an error string.
MIN_WEIGHTS = {"exact": 3.0, "literal": 1.5}
# Subtracted from the gate's log-odds, because a false positive costs more than a miss.
GATE_BIAS_OFFSETS = {"hybrid": 0.2, "keywords": 0.3}
RELATED, ON_TOPIC = 0.35, 0.8


class VectorizedScorer(Scorer):
    """Scores a pool with numpy, which the product's keyword path cannot import."""

    @cached_property
    def _hidden_matrix(self):
        return np.array(self.hidden)

    def score_pool(self, pool, indexes=None):
        rows = _build_matrix(pool, self.weights)[slice(None) if indexes is None else indexes]
        scores = rows @ np.array(list(self.weights.values())) + self.bias
        if self.hidden:
            hidden = self._hidden_matrix
            scores += np.tanh(rows @ hidden[:, :-2].T + hidden[:, -2]) @ hidden[:, -1]
        return scores.tolist()


def compute_grades(episode, pool):
    ids = [candidate.id for candidate in pool.candidates]
    return np.array([(id_ in episode.relevant) + RELATED * (id_ in episode.related) for id_ in ids])


def fit_ranker(name, episodes, family):
    """Minimize the listwise softmax cross-entropy over each query's candidates."""
    names = SIGNALS[name].split()
    rows, targets, used = [], [], []
    for episode in episodes:
        pool = episode.pools[family]
        grade = compute_grades(episode, pool) ** 2
        if (
            episode.relevant
            and pool.candidates
            and (name != "deep-rank" or "reranker" in pool.signals)
        ):
            kept = (
                sort_indexes(pool.signals["fused"])[:RERANK_DEPTH]
                if name == "deep-rank"
                else slice(None)
            )
            if grade[kept].max() >= 1:
                rows.append(_build_matrix(pool, names)[kept])
                targets.append(grade[kept] / grade[kept].sum())
                used.append(episode)

    def compute_loss(scores, target, mask):
        return -(target * scores.masked_fill(~mask, -1e4).log_softmax(1)).sum(1)

    ranker = _fit(name, names, rows, targets, _compute_sample_weights(used, name), compute_loss)
    raised = {signal: max(w, MIN_WEIGHTS.get(signal, w)) for signal, w in ranker.weights.items()}
    return replace(ranker, weights=raised)


def fit_example_ranker(name, episodes, family):
    """Fit the bonus for examples in units of the fused score, 0 for a typical off-topic example."""
    weights = fit_ranker(name, episodes, family).weights
    scale = weights.pop("fused")
    ranker = Scorer({signal: round(weight / scale, 4) for signal, weight in weights.items()})
    off_topic_bonuses = [
        bonus
        for episode in _iter_gated_episodes(episodes, family)
        for pool in [episode.pools[family]]
        for bonus, grade in zip(ranker.score_pool(pool), compute_grades(episode, pool), strict=True)
        if bonus and not grade
    ]
    return replace(ranker, bias=-round(float(np.median(off_topic_bonuses)), 4))


def fit_relevance(name, episodes, family):
    names = SIGNALS[name].split()
    rows, targets, used = [], [], []
    for episode in _iter_gated_episodes(episodes, family):
        pool = episode.pools[family]
        order = sort_indexes(pool.signals["score"])[:GATE_DEPTH]
        grade = compute_grades(episode, pool)
        if episode.role == "question":
            # These sets label only the answer. Candidates with similar scores count as on topic.
            order = order if grade[order].any() else []
            grade = np.maximum(grade, 0.7 * np.minimum(1, np.array(pool.signals["share"]) / 0.02))
        else:
            grade = np.where(grade == RELATED, ON_TOPIC, grade)
        if order:
            rows.append(_build_matrix(pool, names)[order])
            targets.append(grade[order])
            used.append(episode)
    return _fit(name, names, rows, targets, _compute_sample_weights(used, name), _compute_log_loss)


def fit_gate(name, episodes, family, relevance):
    """Positive: a relevant memory is in the top 8. Negative: no memory is relevant or related."""
    rows, targets, used, names = [], [], [], []
    for episode in _iter_gated_episodes(episodes, family):
        pool = episode.pools[family]
        order = sort_indexes(pool.signals["score"])[:GATE_DEPTH]
        findable = compute_grades(episode, pool)[order[:8]].max() >= 1
        if findable or not (episode.relevant or episode.related):
            signals = compute_gate_signals(pool, relevance.score_pool(pool, order))
            names = list(signals)
            rows.append(np.array([list(signals.values())]))
            targets.append(np.array([findable]))
            used.append(episode)
    gate = _fit(name, names, rows, targets, _compute_sample_weights(used, name), _compute_log_loss)
    return replace(gate, bias=round(gate.bias - GATE_BIAS_OFFSETS[family], 4))


def fit_family(episodes, family, all_episodes):
    """Train on `episodes`, and update the fused scores of `all_episodes` with the new ranker."""
    pools = [e.pools[family] for e in all_episodes if e.pools[family].candidates]
    ranker = fit_ranker(f"{family}-rank", [e for e in episodes if not e.has_examples], family)
    for pool in pools:
        add_fusion_signals(pool, ranker)
    example_ranker = fit_example_ranker(
        f"{family}-example-rank", [e for e in episodes if e.has_examples], family
    )
    for pool in pools:
        pool.signals["score"] = add_example_scores(pool, example_ranker)
    relevance = fit_relevance(f"{family}-relevance", episodes, family)
    gate = fit_gate(f"{family}-gate", episodes, family, relevance)
    return {
        f"{family}-rank": ranker,
        f"{family}-example-rank": example_ranker,
        f"{family}-relevance": relevance,
        f"{family}-gate": gate,
    }


def _iter_gated_episodes(episodes, family):
    for episode in episodes:
        pool = episode.pools[family]
        if pool.candidates and not is_small_talk(pool.keywords.sequence):
            yield episode


def _build_matrix(pool, names):
    count = len(pool.candidates)
    columns = [[pool.context[n]] * count if n in pool.context else pool.signals[n] for n in names]
    return np.array(columns, np.float32).T


def _compute_sample_weights(episodes, name):
    """Weight each subset sublinearly in its size."""
    keys = [(e.group, e.role, e.role == "prompt" and e.part) for e in episodes]
    sizes = Counter(keys)
    role_weights = ROLE_WEIGHTS | ROLE_WEIGHT_OVERRIDES.get(name, {})
    weights = [
        role_weights[role] * GROUP_WEIGHTS.get((name, group), 1) / sizes[group, role, part] ** 0.7
        for group, role, part in keys
    ]
    return np.array(weights, np.float32)


def _compute_log_loss(scores, target, mask):
    losses = torch.nn.functional.binary_cross_entropy_with_logits(scores, target, reduction="none")
    return (losses * mask).sum(1)


def _pad_arrays(arrays):
    tensors = [torch.as_tensor(array, dtype=torch.float32) for array in arrays]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)


def _fit(name, names, rows, targets, weights, compute_loss, steps=900, batch=192):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the batches are too small to gain from threads
    stacked = np.concatenate(rows)
    mean, std = stacked.mean(0), np.maximum(stacked.std(0), 0.05)
    inputs, target = _pad_arrays([(row - mean) / std for row in rows]), _pad_arrays(targets)
    mask = _pad_arrays([np.ones(len(row)) for row in rows]) > 0
    units = HIDDEN_UNITS.get(name, 0)
    direct = torch.zeros(len(names), requires_grad=True)
    inner = (0.1 * torch.randn(len(names), units)).requires_grad_()
    outer = (0.3 * torch.randn(units)).requires_grad_()
    shift, bias = torch.zeros(units, requires_grad=True), torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.Adam([direct, inner, outer, shift, bias], lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    decay = DECAY_OVERRIDES.get(name, DECAY[name.rpartition("-")[2]])
    monotonic = f"{LEXICAL_SIGNALS} {DENSE_SIGNALS} {EXAMPLE_SIGNALS} earlier".split()
    non_negative = torch.tensor([not units and signal in monotonic for signal in names])
    for _ in range(steps):
        indexes = torch.multinomial(torch.from_numpy(weights), batch, replacement=True)
        x = inputs[indexes]
        scores = x @ direct + torch.tanh(x @ inner + shift) @ outer + bias
        squared_norm = sum(parameter.square().sum() for parameter in (direct, inner, outer))
        optimiser.zero_grad()
        loss = compute_loss(scores, target[indexes], mask[indexes]).mean() + decay * squared_norm
        loss.backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            direct[non_negative] = direct[non_negative].clamp(min=0)
    # Fold the standardisation into the weights, so that the product reads raw signals.
    direct, inner = direct.detach().numpy() / std, inner.detach().numpy().T / std
    hidden = np.column_stack([inner, shift.detach().numpy() - inner @ mean, outer.detach()])
    return VectorizedScorer(
        dict(zip(names, direct.astype(float).round(4).tolist(), strict=True)),
        round(float(bias.item() - direct @ mean), 4),
        hidden.astype(float).round(4).tolist() or None,
    )
