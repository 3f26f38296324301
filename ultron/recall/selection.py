"""Selects the accepted candidates that fit the budget, and traces each decision."""

from dataclasses import dataclass
from typing import Any

from ultron.recall import pack
from ultron.recall.gate import GATE_DEPTH, GateDecision
from ultron.recall.loaded_files import build_file_finder
from ultron.recall.ranking import RankedPool, sort_indexes
from ultron.recall.results import Hit, Query

_SOURCES = {"keyword": "bm25", "dense": "dense", "tokens": "tokens", "reranker": "reranker"}


@dataclass(frozen=True, slots=True)
class Budget:
    memories: int
    tokens: int


def select_memories(
    ranked: RankedPool, decision: GateDecision, query: Query, budget: Budget
) -> tuple[pack.Pack, dict[str, Any]]:
    """Return the pack, and the `candidates` and `budget` entries of its trace."""
    selected: list[Hit] = []
    reasons: dict[int, str] = {}
    selected_indexes = set()
    find_file = build_file_finder(query.loaded_files)
    for index in ranked.order[:GATE_DEPTH]:
        candidate = ranked.pool.candidates[index]
        if index not in decision.accepted_indexes:
            reasons[index] = "not relevant enough" if decision.is_open else "the gate is closed"
        elif filename := find_file(candidate.text, candidate.title):
            reasons[index] = f"the client loads it from {filename}"
        elif candidate.id in query.given:
            reasons[index] = "already given to this conversation"
        elif len(selected) == budget.memories:
            reasons[index] = "the pack is full"
        elif any(hit.text == candidate.text and hit.title == candidate.title for hit in selected):
            reasons[index] = "the same text is in the pack"
        else:
            hit = candidate.to_hit(ranked.scores[index])
            if not pack.is_within_budget([hit], budget.tokens):
                hit = pack.to_excerpt(hit, candidate.get_matched_passage())
            reasons[index] = "over the budget"
            if pack.is_within_budget([*selected, hit], budget.tokens):
                selected.append(hit)
                selected_indexes.add(index)
                reasons[index] = "relevant"
    text = pack.render_pack(selected)
    result = pack.Pack(selected, text, pack.count_tokens(text))
    return result, {
        "candidates": _trace_candidates(ranked, decision, reasons, selected_indexes),
        "budget": {
            "memories": len(selected),
            "max_memories": budget.memories,
            "tokens": result.tokens,
            "max_tokens": budget.tokens,
            "bytes": len(text.encode(errors="replace")),
            "max_bytes": pack.MAX_BYTES,
        },
    }


def _trace_candidates(
    ranked: RankedPool, decision: GateDecision, reasons: dict[int, str], selected_indexes: set[int]
) -> list[dict[str, Any]]:
    signals = ranked.pool.signals
    columns = {s: signals[name] for s, name in _SOURCES.items() if name in signals}
    orders = {source: sort_indexes(column) for source, column in columns.items()}
    return [
        {
            "id": ranked.pool.candidates[index].id,
            "rank": rank,
            "score": round(ranked.scores[index], 4),
            "relevance": round(decision.relevance.get(index, 0), 3),
            "kept": index in selected_indexes,
            "reason": reasons[index],
            "sources": {
                source: {"rank": orders[source].index(index) + 1, "score": round(column[index], 3)}
                for source, column in columns.items()
                if column[index]
            },
        }
        for rank, index in enumerate(ranked.order, 1)
        if rank <= GATE_DEPTH
    ]
