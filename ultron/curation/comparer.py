"""Finds the memories related to a candidate, by terms and, with an encoder, by embeddings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

from ultron.curation import embeddings
from ultron.curation.restatement import has_distinct_details, is_restatement
from ultron.curation.statements import (
    Relation,
    classify_relation,
    compute_overlap,
    is_replacement,
    load_cues,
    parse_statement,
)
from ultron.kernel.context import Context
from ultron.kernel.evidence import get_evidence
from ultron.kernel.memory import Memory, Status
from ultron.recall.engine import Engine

_RELATION_PRIORITY: tuple[Relation, ...] = ("repeats", "contradicts", "extends", "resembles")
_PROBE_TERMS = 6
_PROBE_ROWS = 6


@dataclass(frozen=True, slots=True)
class Match:
    memory: Memory
    relation: Relation
    is_newer: bool = False
    """Whether `memory` was last stated after the candidate, which must then not supersede it."""

    @property
    def order(self) -> Literal["later", "outdated"] | None:
        """The candidate's position in a conflict with `memory`; None for any other relation."""
        if self.relation != "contradicts":
            return None
        return "outdated" if self.is_newer else "later"


def compute_baseline_similarity(vectors: embeddings.Vectors) -> float:
    """Return the mean cosine similarity between distinct `vectors`."""
    count = len(vectors)
    return float(((vectors @ vectors.T).sum() - count) / (count * count - count))


def have_different_errors(first: Memory, second: Memory) -> bool:
    """Whether both have error triggers, and those differ. Their texts may share a template."""
    errors = [set(memory.triggers.get("errors", ())) for memory in (first, second)]
    return all(errors) and errors[0] != errors[1]


class Comparer:
    def __init__(self, context: Context, engine: Engine | None) -> None:
        """With no `engine`, only terms are compared, and no model is loaded."""
        self._context, self._engine = context, engine
        self._vectors: dict[str, embeddings.Vectors] = {}

    @cached_property
    def _baseline_similarity(self) -> float | None:
        """The encoder's mean cosine similarity for unrelated texts; None without an encoder."""
        if not (self._engine and embeddings.is_encoder_available(self._engine)):
            return None
        vectors = self._engine.embed(load_cues()["unrelated"])
        return None if vectors is None else compute_baseline_similarity(vectors)

    @property
    def has_encoder(self) -> bool:
        return self._baseline_similarity is not None

    def load_vectors(self, memories: Iterable[Memory]) -> None:
        """Fetch the vectors of `memories` in one batch, for `compute_similarity`."""
        missing = {memory.text: memory for memory in memories if memory.text not in self._vectors}
        if missing and self._engine and self.has_encoder:
            vectors = embeddings.get_memory_vectors(self._engine, list(missing.values()))
            self._vectors.update(zip(missing, () if vectors is None else vectors, strict=False))

    def compute_similarity(self, first: str, second: str) -> float | None:
        """Return about 0 for unrelated texts and 1 for equal ones; None if a vector is missing."""
        baseline, vectors = self._baseline_similarity, self._vectors
        if baseline is None or first not in vectors or second not in vectors:
            return None
        return (float(vectors[first] @ vectors[second]) - baseline) / (1 - baseline)

    def classify_relation(self, new: str, old: str) -> Relation | None:
        relation = classify_relation(new, old, self.compute_similarity(new, old))
        # A replacement is recognized only in the text that states it, which may be either.
        if relation != "contradicts" and is_replacement(parse_statement(old), parse_statement(new)):
            return "contradicts" if relation in (None, "resembles") else relation
        return "resembles" if relation == "repeats" and has_distinct_details(new, old) else relation

    def compare_memories(self, new: Memory, old: Memory) -> Relation | None:
        return (
            None if have_different_errors(new, old) else self.classify_relation(new.text, old.text)
        )

    def is_restatement(self, new: Memory, old: Memory) -> bool:
        """Whether both state the same claim. The encoder is called only if terms cannot decide."""

        def compute_similarity() -> float | None:
            self.load_vectors([new, old])
            return self.compute_similarity(new.text, old.text)

        return not have_different_errors(new, old) and is_restatement(
            new.text, old.text, compute_similarity
        )

    def find_conflict(self, candidate: Memory) -> Match | None:
        """Return the last stated of the active or pending memories that contradict `candidate`."""
        others = self._list_active_neighbors(candidate) + self.find_by_terms(candidate, "proposed")
        others = [other for other in others if other.id != candidate.id]
        self.load_vectors([candidate, *others] if others else ())
        conflicts = [
            other for other in others if self.compare_memories(candidate, other) == "contradicts"
        ]
        latest = max(conflicts, key=self.get_stated_at, default=None)
        return self._build_match(candidate, latest, "contradicts") if latest else None

    def get_stated_at(self, memory: Memory) -> float:
        """Return when `memory` was last stated: its latest occurrence, or else its creation."""
        last_seen = get_evidence(self._context.store, [memory.id])[memory.id].last_seen
        return max(memory.created_at, last_seen or 0.0)

    def _build_match(self, candidate: Memory, other: Memory, relation: Relation) -> Match:
        return Match(other, relation, self.get_stated_at(other) > self.get_stated_at(candidate))

    def find_nearest(self, candidate: Memory) -> Match | None:
        """Return the best match among the active memories visible from the candidate's project."""
        return self.select_best_match(candidate, self._list_active_neighbors(candidate))

    def _list_active_neighbors(self, candidate: Memory) -> list[Memory]:
        others = self.find_by_terms(candidate, "active")
        if self._engine and self.has_encoder:
            ids = embeddings.find_nearest_ids(self._engine, candidate.text, candidate.project)
            others += self._context.memories.many(ids).values()
        return others

    def select_best_match(self, candidate: Memory, others: Sequence[Memory]) -> Match | None:
        text = candidate.text
        others = [other for other in others if other.id != candidate.id]
        self.load_vectors([candidate, *others] if others else ())

        def get_priority(match: Match) -> tuple[int, float]:
            old = match.memory.text
            similarity = compute_overlap(parse_statement(text), parse_statement(old))
            similarity += self.compute_similarity(text, old) or 0
            return _RELATION_PRIORITY.index(match.relation), -similarity

        related = ((other, self.compare_memories(candidate, other)) for other in others)
        matches = [Match(other, relation) for other, relation in related if relation]
        best = min(matches, key=get_priority, default=None)
        return self._build_match(candidate, best.memory, best.relation) if best else None

    def find_by_terms(self, candidate: Memory, status: Status) -> list[Memory]:
        statement = parse_statement(candidate.text)
        # Long terms are rare, and requiring two of them keeps the query fast on a large table.
        terms = statement.subject - statement.numbers
        longest = sorted(terms, key=lambda term: (-len(term), term))[:_PROBE_TERMS]
        probes = [f'("{first}" "{second}")' for first, second in combinations(longest, 2)]
        single_terms = statement.replaced | (statement.denied & statement.names)
        probes += [f'"{term}"' for term in (longest if len(longest) <= 2 else sorted(single_terms))]
        if not probes:
            return []
        rows = self._context.store.query(
            "SELECT memories.* FROM memory_terms CROSS JOIN memories ON number = memory_terms.rowid"
            " WHERE memory_terms MATCH ? AND status = ? AND (project IS NULL OR project = ?)"
            " ORDER BY bm25(memory_terms) LIMIT ?",
            [" OR ".join(probes), status, candidate.project, _PROBE_ROWS],
        )
        return [Memory.from_row(row) for row in rows]
