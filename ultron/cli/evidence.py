"""Formats the evidence of memories for a terminal and for JSON."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.curation.comparer import Match
    from ultron.kernel.evidence import Occurrence
    from ultron.kernel.memory import Memory


def build_delivery_facts(memory: Memory) -> dict[str, object]:
    from ultron.curation.presentation import describe_delivery

    return {name: "\n".join(values) for name, values in describe_delivery(memory).items()}


def serialize_conflict(conflict: Match | None) -> dict[str, Any]:
    return {"conflict": conflict and {"id": conflict.memory.id, "order": conflict.order}}


class EvidencePrinter:
    def __init__(self, brain: Brain, memory_ids: Iterable[str]) -> None:
        from ultron.curation.presentation import HistoryLinks, get_visible_evidence

        self.evidence = get_visible_evidence(brain.store, memory_ids)
        self._links = HistoryLinks(brain.history, self.evidence.values())

    def serialize(self, memory_id: str) -> dict[str, Any]:
        return {"occurrences": self._links.serialize_evidence(self.evidence[memory_id])}

    def build_facts(self, memory_id: str) -> dict[str, object]:
        from ultron.curation.presentation import summarize_evidence

        evidence = self.evidence[memory_id]
        return {
            "Seen in": summarize_evidence(evidence),
            "Excerpts": "\n".join(map(self._format_excerpt, evidence.excerpts)),
        }

    def _format_excerpt(self, occurrence: Occurrence) -> str:
        from ultron.curation.presentation import format_date

        command = f"ultron history show {shlex.quote(occurrence.conversation)}"
        command += f" --turn {occurrence.turn}" if occurrence.turn else ""
        location = self._links.explain_missing(occurrence) or command
        return (
            f"“{' '.join(occurrence.excerpt.split())}”\n  {format_date(occurrence.at)}: {location}"
        )
