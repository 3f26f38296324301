"""Describes a memory's evidence in the same words for the CLI and the panels."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from ultron.base.times import format_iso
from ultron.curation.comparer import Comparer, Match
from ultron.history.service import History
from ultron.kernel.evidence import Evidence, Occurrence, get_evidence
from ultron.kernel.memory import Memory
from ultron.kernel.principal import detect_assistant
from ultron.kernel.restricted_store import RestrictedStore
from ultron.kernel.store import Store


def get_visible_evidence(store: Store, memory_ids: Iterable[str]) -> dict[str, Evidence]:
    """Return the evidence that this process may display.

    Excerpts are unreviewed text, so an assistant gets none, even from a confirmed command.
    """
    if isinstance(store, RestrictedStore):
        return {memory_id: Evidence() for memory_id in memory_ids}
    evidence = get_evidence(store, memory_ids)
    if detect_assistant() is None:
        return evidence
    return {
        memory_id: Evidence(tuple(replace(each, excerpt="") for each in found.occurrences))
        for memory_id, found in evidence.items()
    }


def summarize_evidence(evidence: Evidence) -> str:
    """Return one line with the recurrence and its cost; empty without occurrences."""
    if not (count := evidence.conversation_count):
        return ""
    parts = [f"{count:,} conversation{'s' * (count != 1)}"]
    if evidence.last_seen:
        parts.append(f"last on {format_date(evidence.last_seen)}")
    if failed_calls := evidence.failed_calls:
        parts.append(f"{failed_calls:,} failed call{'s' * (failed_calls != 1)}")
    if evidence.tokens:
        parts.append(f"about {evidence.tokens:,} tokens")
    return " · ".join(parts)


def describe_delivery(memory: Memory) -> dict[str, Sequence[str]]:
    """Return the non-empty triggers and example queries, by label."""
    groups: dict[str, Sequence[str]] = {
        f"On {kind.removesuffix('s')}": values for kind, values in memory.triggers.items()
    }
    return groups | ({"For prompts": memory.example_queries} if memory.example_queries else {})


def describe_conflict(comparer: Comparer, conflict: Match | None) -> str | None:
    if conflict is None:
        return None
    other = conflict.memory
    noun = "memory" if other.status == "active" else "candidate"
    reference = f"the {noun} {other.id} of {format_date(comparer.get_stated_at(other))}"
    order = "May be outdated by" if conflict.is_newer else "Later than, and may contradict,"
    return f"{order} {reference}: {other.text[:200]}"


def format_date(timestamp: float) -> str:
    return date.fromtimestamp(timestamp).isoformat() if timestamp else "an unknown date"


class HistoryLinks:
    """Tells which occurrences can be opened in the history."""

    def __init__(self, history: History, evidence: Iterable[Evidence]) -> None:
        ids = {excerpt.conversation for each in evidence for excerpt in each.excerpts}
        self._stored_ids: set[str] = set()
        if ids and history.exists:
            sql = "SELECT id FROM conversations WHERE id IN (SELECT value FROM json_each(?))"
            rows = history.open_store().query(sql, [json.dumps(list(ids))])
            self._stored_ids = {row[0] for row in rows}
        self._is_enabled = bool(ids) and history.is_enabled

    def explain_missing(self, occurrence: Occurrence) -> str | None:
        """Return why `occurrence` cannot be opened, or None if it can."""
        if occurrence.conversation in self._stored_ids:
            return None
        return (
            "not in the history"
            if self._is_enabled
            else "the history is off; `ultron history index` turns it on"
        )

    def serialize_evidence(self, evidence: Evidence) -> dict[str, Any]:
        return {
            "conversations": evidence.conversation_count,
            "last_seen": format_iso(int(evidence.last_seen)) if evidence.last_seen else None,
            "failed_calls": evidence.failed_calls,
            "estimated_tokens": evidence.tokens,
            "excerpts": [
                {
                    "conversation": occurrence.conversation,
                    "turn": occurrence.turn or None,
                    "timestamp": format_iso(int(occurrence.at)),
                    "text": occurrence.excerpt,
                    "in_history": occurrence.conversation in self._stored_ids,
                }
                for occurrence in evidence.excerpts
            ],
        }
