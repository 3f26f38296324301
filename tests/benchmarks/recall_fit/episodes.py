"""Runs labelled queries through the product's retrieval, in scratch brains."""

import pickle
import random
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from unittest.mock import patch

from common import (
    PROJECT_SETS,
    RETRIEVAL_GROUPS,
    SETS_UNRELATED_TO_PROMPTS,
    read_jsonl,
    read_project_set,
    read_prompts,
    shuffle_copy,
)

import ultron
from ultron.base.files import get_data_path
from ultron.base.times import parse_time
from ultron.kernel.memory import Draft
from ultron.recall import retrieval
from ultron.recall.embedding.encoder import Encoder
from ultron.recall.index.manager import IndexManager
from ultron.recall.results import Query
from ultron.recall.scope import Scope, ScopeViewCache

REPORTED_QUERIES = 300
MAX_QUERIES = 700
SMALL_BRAIN_SIZES = (1, 2, 3, 5, 8, 12, 20, 30)
RESIZED_SETS = ("project-cipherbox", "demo")


@dataclass
class Episode:
    group: str
    """The unit of cross-validation."""
    part: str
    """The report's row; empty for an episode that is used only for training."""
    role: str
    """question (of a retrieval set), prompt (to a project's brain) or unrelated."""
    relevant: set
    related: set
    pools: dict
    conversation: str | None = None

    @property
    def has_examples(self):
        return any(candidate.example_terms for candidate in self.pools["hybrid"].candidates)


@contextmanager
def open_retriever(directory, memories):
    """Yield a function that returns the candidate pools for a query and a project name."""
    with ultron.open(directory, embedded=True) as brain:
        names = {memory.get("project") for memory in memories} - {None}
        projects = {name: brain.projects.ensure_named(name).id for name in names}
        if not brain.store.fetch_scalar("SELECT count(*) FROM memories"):
            drafts = [
                Draft(
                    memory["text"],
                    memory.get("title"),
                    project=projects.get(memory.get("project")),
                    id=memory["id"],
                    example_queries=tuple(memory.get("example_queries", ())),
                    created_at=parse_time(memory.get("created_at", "2026-01-01")),
                )
                for memory in memories
            ]
            brain.memories.add(drafts, "active")
        manager = IndexManager(brain.home, brain.store, brain.settings)
        views = ScopeViewCache(brain.store)
        manager.catch_up()

        def redact(text):
            return brain.redact(text).text

        def retrieve_pools(text, project=None, previous=""):
            view = views.get_view(Scope(projects.get(project), False, False))
            arguments = brain.store, view, Query(text, previous=previous)
            return {
                "hybrid": retrieval.retrieve_hybrid(*arguments, manager.serving.indexer, redact),
                "keywords": retrieval.retrieve_by_keywords(*arguments),
            }

        try:
            yield retrieve_pools
        finally:
            manager.close()


def collect_episodes(data, cache):
    """Return every episode. Each set's are stored in `cache`, and reused from there."""
    prompts = list(read_prompts(data).values())
    golden = {
        name: shuffle_copy(read_jsonl(data / name / "golden.jsonl")) for name in RETRIEVAL_GROUPS
    }
    generators = {
        name: _iter_retrieval_episodes(name, data, cache, golden, prompts)
        for name in RETRIEVAL_GROUPS
    }
    generators["first-days"] = _iter_first_day_episodes(cache)
    for name, memories, queries in _iter_project_sets(data):
        generators[name] = _iter_project_variants(name, data, cache, golden, memories, queries)
    episodes = []
    # The same texts recur in brains of every size.
    with patch.object(Encoder, "_embed", _memoize_embeddings(Encoder._embed)):
        for name, generator in generators.items():
            path = cache / f"{name}.pickle"
            if not path.exists():
                print("Running", name, flush=True)
                path.write_bytes(pickle.dumps(list(generator)))
            episodes += pickle.loads(path.read_bytes())
    return episodes


def _memoize_embeddings(embed):
    embed_cached = lru_cache(5000)(lambda encoder, ids: embed(encoder, list(ids)))
    return lambda encoder, ids: embed_cached(encoder, tuple(ids))


def _iter_project_sets(data):
    for name in PROJECT_SETS:
        memories, queries = read_project_set(data, name)
        yield f"{name}, with examples", memories, queries
        yield name, [memory | {"example_queries": ()} for memory in memories], queries
    yield "demo", *(read_jsonl(get_data_path(f"demo/{n}.jsonl")) for n in ("memories", "golden"))


def _iter_project_variants(name, data, cache, golden, memories, queries):
    distractors = [
        memory | {"id": f"{other}/{memory['id']}"}
        for other in ("xquad-en", "conala")
        for memory in shuffle_copy(read_jsonl(data / other / "memories.jsonl"))[:400]
    ]
    unrelated = [row["query"] for other in ("xquad-es", "locomo") for row in golden[other][:60]]
    yield from _iter_project_episodes(name, cache, memories, queries, unrelated)
    if name.partition(",")[0] in RESIZED_SETS:
        yield from _iter_resized_episodes(name, cache, memories, queries, distractors)


def _iter_first_day_episodes(cache):
    """Yield simple questions to the very small brains of a new user."""
    text = Path(__file__).with_name("first_days.txt").read_text(encoding="utf-8")
    rows = [line.split(" | ") for line in text.splitlines() if not line.startswith("#")]
    rng = random.Random(2)
    brains = [[index] for index in range(len(rows))]
    brains += [rng.sample(range(len(rows)), size) for size in (2, 3, 4, 6, 10, 20) * 4]
    memories = [
        {"id": f"{name}:{index}", "text": rows[index][0], "project": f"b{name}"}
        for name, row_indexes in enumerate(brains)
        for index in row_indexes
    ]
    with open_retriever(cache / "first-days", memories) as retrieve_pools:
        for name, row_indexes in enumerate(brains):
            labelled_queries = [
                (query, {f"{name}:{index}"})
                for index in row_indexes[:4]
                for query in rows[index][1:]
            ]
            others = [
                query
                for index, row in enumerate(rows)
                if index not in row_indexes
                for query in row[1:]
            ]
            labelled_queries += [
                (query, set()) for query in rng.sample(others, 2 * len(labelled_queries))
            ]
            for query, relevant in labelled_queries:
                pools = retrieve_pools(query, f"b{name}")
                yield Episode("first days", "first days", "prompt", relevant, set(), pools)


def _iter_retrieval_episodes(name, data, cache, golden, prompts):
    group, memories = RETRIEVAL_GROUPS[name], read_jsonl(data / name / "memories.jsonl")
    queries = golden[name][: REPORTED_QUERIES if group == "xquad" else MAX_QUERIES]
    with open_retriever(cache / group, memories) as retrieve_pools:
        for index, query in enumerate(queries):
            pools = retrieve_pools(query["query"], query.get("project"))
            part = name if index < REPORTED_QUERIES else ""
            yield Episode(group, part, "question", set(query["relevant"]), set(), pools)
        if name in SETS_UNRELATED_TO_PROMPTS:
            for index, prompt in enumerate(prompts):
                pools = retrieve_pools(prompt, queries[index % len(queries)].get("project"))
                yield Episode(group, name, "unrelated", set(), set(), pools)
        # Well-formed questions without an answer stop the gate from learning the query's style.
        if name not in ("xquad-es", "xquad-zh"):
            prose = group in ("xquad", "locomo")
            for other in ("conala", "gitbugs", "mconala-es") if prose else ("xquad-en", "xquad-zh"):
                for query in golden[other][:60]:
                    pools = retrieve_pools(query["query"], queries[0].get("project"))
                    yield Episode(group, "", "unrelated", set(), set(), pools)


def _iter_project_episodes(name, cache, memories, queries, unrelated_queries):
    group = name.partition(",")[0]
    with open_retriever(cache / name, memories) as retrieve_pools:
        for query in queries:
            pools = retrieve_pools(query["query"], query.get("project"), query.get("previous", ""))
            yield Episode(
                group, name, "prompt", *_get_labels(query), pools, query.get("conversation")
            )
        for query in unrelated_queries:
            pools = retrieve_pools(query, queries[0].get("project"))
            yield Episode(group, "", "unrelated", set(), set(), pools)


def _iter_resized_episodes(name, cache, memories, queries, distractors):
    """Run `queries` on small samples of `memories`, and on all of them plus `distractors`."""
    rng = random.Random(1)
    brains = {}
    for project in sorted({query.get("project") or "" for query in queries}):
        project_memories = [
            memory for memory in memories if memory.get("project", project) == project
        ]
        project_queries = [query for query in queries if (query.get("project") or "") == project]
        for size in SMALL_BRAIN_SIZES * 3:
            sample = rng.sample(project_memories, min(size, len(project_memories)))
            ids = {memory["id"] for memory in sample}
            served = [query for query in project_queries if ids & set(query["relevant"])][:20]
            others = rng.sample(project_queries, min(len(project_queries), 10 + 4 * len(served)))
            brains[f"small{len(brains)}"] = sample, served + [q for q in others if q not in served]
        if name != "demo":
            brains["large"] = shuffle_copy(project_memories + distractors), project_queries
    copies = [
        memory | {"id": f"{brain}:{memory['id']}", "project": brain}
        for brain, (sample, _) in brains.items()
        for memory in sample
    ]
    with open_retriever(cache / f"{name}-resized", copies) as retrieve_pools:
        for brain, (sample, project_queries) in brains.items():
            ids = {memory["id"] for memory in sample}
            part = f"{name}, {'among 800 others' if brain == 'large' else '1 to 30 memories'}"
            for query in project_queries:
                labels = [{f"{brain}:{id_}" for id_ in group & ids} for group in _get_labels(query)]
                pools = retrieve_pools(query["query"], brain, query.get("previous", ""))
                yield Episode(name.partition(",")[0], part, "prompt", *labels, pools)


def _get_labels(query):
    return set(query["relevant"]), set(query.get("related", ()))
