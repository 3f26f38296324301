"""Fits the ranker and the gate, and writes them to data/recall/scorers.

    python tests/benchmarks/fit_recall.py --data DATA --cache CACHE [--held-out [GROUP...]] [--deep]

The `project` set and its prompts are never fitted. `--held-out` also scores each other set, or
those named, with models that were fitted without it. `--deep` refits the reranking too, which
takes several minutes the first time. CACHE keeps the scratch brains, the signals and the
cross-encoder's scores between runs; delete its *.pickle files after changing a signal.
"""

import gc
import json
import shelve
import threading
from dataclasses import asdict
from pathlib import Path

from common import create_parser, read_project_set
from recall_fit.episodes import collect_episodes
from recall_fit.learning import fit_family, fit_ranker
from recall_fit.report import MetricTable

from ultron.base.files import get_data_path
from ultron.base.settings import get_setting
from ultron.recall.embedding.passages import truncate_prompt
from ultron.recall.embedding.reranker import Reranker
from ultron.recall.ranking import RERANK_DEPTH, add_reranker_signal, sort_indexes

TEST_SET = "project"


def add_reranker_scores(episodes, cache):
    reranker = Reranker(get_setting("recall.reranker").default, threading.Event())
    with shelve.open(str(cache / "reranker")) as cached:
        for episode in episodes:
            pool = episode.pools["hybrid"]
            top_indexes = sort_indexes(pool.signals["fused"])[:RERANK_DEPTH]
            keys = {
                index: f"{pool.text}\0{pool.candidates[index].get_matched_passage()}"
                for index in top_indexes
            }
            new = [key for key in keys.values() if key not in cached]
            scores = reranker.score_passages(pool.text, [key.partition("\0")[2] for key in new])
            cached.update(zip(new, scores, strict=True))
            add_reranker_signal(pool, {index: cached[key] for index, key in keys.items()})


def fit_scorers(family, episodes, held_out_group, metrics, test_prompts):
    training = [
        episode
        for episode in episodes
        if episode.group not in (held_out_group, TEST_SET)
        and not (episode.role == "unrelated" and episode.pools["hybrid"].text in test_prompts)
    ]
    testing = [e for e in episodes if e.part and held_out_group in (None, e.group)]
    if family == "deep":
        scorers = {"deep-rank": fit_ranker("deep-rank", training, "hybrid")}
        for episode in testing:
            metrics.add_deep(episode, scorers["deep-rank"])
    else:
        scorers = fit_family(training, family, episodes)
        for episode in testing:
            metrics.add(episode, family, scorers)
    return scorers


def run_fit(family, episodes, held_out, test_prompts):
    if held_out is not None:
        metrics = MetricTable()
        for group in held_out or sorted({episode.group for episode in episodes} - {TEST_SET}):
            fit_scorers(family, episodes, group, metrics, test_prompts)
        metrics.print(f"{family}, each set held out of its fit")
    metrics = MetricTable()
    for name, scorer in fit_scorers(family, episodes, None, metrics, test_prompts).items():
        text = json.dumps(asdict(scorer)).replace("], [", "],\n[")
        get_data_path(f"recall/scorers/{name}.json").write_text(text + "\n", encoding="utf-8")
    metrics.print(f"{family}, fitted on every set but {TEST_SET}")


def main():
    parser = create_parser(__doc__, data=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--held-out", nargs="*", metavar="GROUP")
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--families", nargs="+", default=["keywords", "hybrid"])
    options = parser.parse_args()
    gc.disable()  # collections would scan millions of live objects
    episodes = collect_episodes(options.data, options.cache)
    test_prompts = {
        truncate_prompt(q["query"]) for q in read_project_set(options.data, TEST_SET)[1]
    }
    for family in options.families:
        run_fit(family, episodes, options.held_out, test_prompts)
    if options.deep:
        answerable = [e for e in episodes if e.relevant and e.part and "," not in e.part]
        add_reranker_scores(answerable, options.cache)
        run_fit("deep", answerable, options.held_out, test_prompts)


if __name__ == "__main__":
    main()
