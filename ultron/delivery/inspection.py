"""Explains a recall, for a typed query or a logged prompt."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

from ultron.base.constants import GLOBAL
from ultron.base.errors import InvalidInput, NotFound
from ultron.delivery.channels import plan_channels
from ultron.delivery.recall_log import LoggedRecall, RecallLog
from ultron.kernel.context import Context
from ultron.kernel.events import replay_events
from ultron.kernel.memory import Memory
from ultron.recall.engine import Engine
from ultron.recall.pack import render_pack, to_hit
from ultron.recall.queries import build_query
from ultron.recall.results import Trace

TOOL_CHANNELS = ("file", "command", "error", "block")
_OUTCOME = (
    "CASE WHEN channel = 'block' THEN 'denied' WHEN abstained THEN 'silent' ELSE 'injected' END"
)
_SORTS = ("at", "channel", "prompt", "project", "client", "outcome", "tokens", "latency_ms")


@dataclass(frozen=True)
class Inspection:
    prompt: str
    project: str | None
    trace: Trace
    text: str
    """What was injected; empty if nothing was."""
    candidates: list[dict[str, Any]]
    """The trace's candidates, each with its `text`, and a rank and a score for each source."""
    conversation: str | None = None
    channel: str = "prompt"


def inspect_query(
    context: Context, engine: Engine, prompt: str, project: str | None, **options: Any
) -> Inspection:
    if not prompt.strip():
        raise InvalidInput("Type a prompt first.")
    recall = engine.recall(build_query(context, prompt, project or GLOBAL, **options))
    return Inspection(
        prompt, project, recall.trace, recall.text, _to_candidate_rows(context, recall.trace)
    )


def inspect_logged_recall(context: Context, number: int) -> Inspection:
    """The log holds no memory's text, so the pack is rebuilt from the revisions of that time."""
    if (logged := RecallLog(context).get(number)) is None:
        raise NotFound(f"There is no logged prompt number {number}.")
    hits = []
    for memory_id, score in logged.injected.items():
        events = context.memories.events("memory_id = ? AND at <= ?", [memory_id, logged.at])
        revision = replay_events(events).get(memory_id) or context.memories.get(memory_id)
        text = revision.text or "(forgotten)"
        hits.append(to_hit(replace(revision, text=text), score))
    trace = logged.trace or {}
    text = render_pack(hits) if hits else ""
    return Inspection(
        logged.prompt,
        logged.project,
        trace,
        text,
        _to_candidate_rows(context, trace),
        logged.conversation,
        logged.channel,
    )


def list_memory_channels(context: Context, memory: Memory) -> list[str]:
    """Return the channels through which `memory` is delivered, earliest first."""
    is_deliverable = memory.status == "active" and memory.sensitivity == "normal"
    if not is_deliverable or (memory.expires_at is not None and memory.expires_at <= time.time()):
        return []
    return list(plan_channels(context, [memory.project]).list_channels(memory))


def list_tool_deliveries(context: Context, prompt: LoggedRecall) -> list[dict[str, Any]]:
    """Return the memories that tool hooks gave or denied with after `prompt`, oldest first."""
    rows = context.store.query(
        "SELECT memory_id AS id, at, coalesce(injections.channel, recalls.channel) AS channel,"
        " agent FROM recalls JOIN injections ON recall_id = recalls.id WHERE conversation = ?"
        f" AND recalls.id > ? AND recalls.channel IN {TOOL_CHANNELS} ORDER BY recalls.id, rank",
        [prompt.conversation, prompt.id],
    )
    memories = context.memories.many(row["id"] for row in rows)
    return [dict(row) | {"text": memories[row["id"]].text or "(forgotten)"} for row in rows]


def find_latest_project(context: Context) -> str | None:
    """Return the project of the most recently changed memory."""
    project: str | None = context.store.fetch_scalar(
        "SELECT project FROM memories WHERE project IS NOT NULL ORDER BY updated_at DESC LIMIT 1"
    )
    return project


def list_logged_prompts(
    context: Context,
    search: str = "",
    outcome: str | None = None,
    *,
    sort: str | None = None,
    descending: bool = True,
    offset: int = 0,
    limit: int | None = None,
) -> tuple[list[dict[str, Any]], int]:
    """Return one page of the retained prompts and tool deliveries, and the total count."""
    source = (
        f"FROM recalls WHERE (prompt != '' OR channel IN {TOOL_CHANNELS})"
        " AND (:search = '' OR instr(lower(prompt), lower(:search)))"
        f" AND (:outcome IS NULL OR {_OUTCOME} = :outcome)"
    )
    order = f"{sort if sort in _SORTS else 'at'} {'DESC' if descending or not sort else 'ASC'}"
    params = {"search": search, "outcome": outcome}
    rows = context.store.query(
        "SELECT id, at, channel, prompt, project, client, tokens, latency_ms,"
        f" {_OUTCOME} AS outcome"
        f" {source} ORDER BY {order} LIMIT :limit OFFSET :offset",
        params | {"limit": -1 if limit is None else limit, "offset": offset},
    )
    return [dict(row) for row in rows], context.store.fetch_scalar(
        f"SELECT count(*) {source}", params
    )


def _to_candidate_rows(context: Context, trace: Trace) -> list[dict[str, Any]]:
    candidates = trace.get("candidates", [])
    memories = context.memories.many(candidate["id"] for candidate in candidates)
    return [
        {name: value for name, value in candidate.items() if name != "sources"}
        | {"text": memories[candidate["id"]].text or "(forgotten)"}
        | {
            f"{source}_{measure}": value
            for source, measures in candidate.get("sources", {}).items()
            for measure, value in measures.items()
        }
        for candidate in candidates
        if candidate["id"] in memories
    ]
