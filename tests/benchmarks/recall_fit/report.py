"""Scores fitted models on episodes, with the product's gate."""

from collections import defaultdict
from statistics import mean

from common import RETRIEVAL_GROUPS, print_table

from ultron.recall.gate import apply_gate
from ultron.recall.ranking import RERANK_DEPTH, RankedPool, sort_indexes

COLUMNS = ("recall@8", "MRR", "answers kept", "served", "needless", "on topic", "in context")


class MetricTable:
    def __init__(self):
        self.parts = defaultdict(lambda: defaultdict(list))
        self.injected_ids = defaultdict(set)

    def add(self, episode, family, scorers, threshold=0.5):
        pool, row = episode.pools[family], self.parts[episode.part]
        scores = pool.signals.get("score", [])
        ranked = RankedPool(pool, scores, sort_indexes(scores))
        verdict = apply_gate(
            ranked, threshold, scorers[f"{family}-gate"], scorers[f"{family}-relevance"]
        )
        injected = [
            pool.candidates[index].id for index in ranked.order if index in verdict.accepted_indexes
        ][:8]
        served = not episode.relevant.isdisjoint(injected)
        hits = self._add_ranking(episode, pool, ranked.order)
        if episode.role == "question" and hits:
            row["answers kept"].append(served)
        if episode.role == "prompt":
            row["on topic"] += [id_ in episode.relevant | episode.related for id_ in injected]
            row["served"] += [served] if episode.relevant else []
        if episode.conversation:
            context = self.injected_ids[episode.part, episode.conversation]
            context.update(injected)
            row["in context"] += [bool(context & episode.relevant)] if episode.relevant else []
        if not episode.relevant and not episode.related:
            row["needless"].append(bool(injected))

    def add_deep(self, episode, ranker):
        pool = episode.pools["hybrid"]
        top_indexes = sort_indexes(pool.signals["fused"])[:RERANK_DEPTH]
        scores = ranker.score_pool(pool)
        self._add_ranking(episode, pool, sorted(top_indexes, key=lambda index: -scores[index]))

    def _add_ranking(self, episode, pool, order):
        hits = [pool.candidates[index].id in episode.relevant for index in order[:8]]
        if episode.relevant:
            row = self.parts[episode.part]
            row["recall@8"].append(sum(hits) / min(8, len(episode.relevant)))
            row["MRR"].append(1 / (hits.index(True) + 1) if any(hits) else 0)
        return any(hits)

    def print(self, title):
        rows = {
            part: {name: mean(values) for name, values in self.parts[part].items() if values}
            for part in [*RETRIEVAL_GROUPS, *sorted(self.parts.keys() - RETRIEVAL_GROUPS.keys())]
        }
        sets = [rows[part] for part in RETRIEVAL_GROUPS]
        if all(sets):
            rows["Mean of the eight"] = {n: mean(row[n] for row in sets) for n in COLUMNS[:2]}
        columns = [name for name in COLUMNS if any(name in row for row in rows.values())]
        lines = []
        for part, row in rows.items():
            lines.append([part, *(f"{row[name]:.3f}" if name in row else "" for name in columns)])
        print_table(["Set", *columns], lines, title)
