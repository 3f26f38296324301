"""Asking the brain, and seeing what a prompt was given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

import ultron
from ultron.cli.support import (
    json_option,
    open_brain,
    print_facts,
    print_json,
    print_note,
    print_table,
    project_option,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.recall.results import Hit

SECTION = "Recall"

deep_option = click.option("--deep", is_flag=True, help="Rerank with the cross-encoder; slower.")


def _check_project(brain: Brain, project: str | None) -> None:
    if (
        project
        and project not in (ultron.ALL, ultron.GLOBAL)
        and not brain.resolve_project_id(project)
    ):
        print_note(f"Nothing is stored for {project!r} yet, so only global memories are searched.")


def _to_rows(brain: Brain, hits: list[Hit]) -> list[dict[str, Any]]:
    names = brain.projects.get_names()
    return [
        {"id": hit.id, "text": hit.text, "score": hit.score, "title": hit.title, "kind": hit.kind}
        | {"project": names.get(hit.project)}
        for hit in hits
    ]


def _print_hits(rows: list[dict[str, Any]], empty: str) -> None:
    cells = ([row["id"], f"{row['score']:.2f}", row["text"][:600]] for row in rows)
    print_table(["id", "score", "text"], cells, empty)


def _print_trace(brain: Brain, trace: Mapping[str, Any]) -> None:
    gate, budget = trace.get("gate", {}), trace.get("budget")
    click.echo()
    print_facts(
        {
            "gate": gate.get("reason"),
            "degraded": trace.get("degraded"),
            "budget": budget and f"{budget['tokens']} of {budget['max_tokens']} tokens",
        }
    )
    candidates = trace.get("candidates", [])[:12]
    memories = brain.memories.many(candidate["id"] for candidate in candidates)
    click.echo()
    print_table(
        ["id", "score", "ranks", "outcome", "text"],
        (
            [
                each["id"],
                f"{each['score']:.2f}",
                ", ".join(f"{name} {source['rank']}" for name, source in each["sources"].items()),
                each["reason"],
                memories[each["id"]].text[:80] if each["id"] in memories else "",
            ]
            for each in candidates
        ),
        empty="No memory came near.",
    )


@click.command()
@click.argument("query")
@project_option
@click.option("--explain", is_flag=True, help="Show each source's ranks and the gate's reason.")
@deep_option
@json_option
def recall(query: str, project: str | None, explain: bool, deep: bool, as_json: bool) -> None:
    """Show what a prompt would be given."""
    brain = open_brain()
    _check_project(brain, project)
    result = brain.recall(query, project, deep=deep)
    rows = _to_rows(brain, result.memories)
    if result.degraded:
        print_note(f"Degraded: {result.trace.get('degraded')}")
    if as_json:
        summary = {"abstained": result.abstained, "degraded": result.degraded, "memories": rows}
        print_json(
            summary | {"tokens": result.tokens} | ({"trace": result.trace} if explain else {})
        )
        return
    _print_hits(rows, "Nothing: no memory is relevant enough.")
    if explain:
        _print_trace(brain, result.trace)


@click.command()
@click.argument("query")
@project_option
@click.option("-k", "k", type=click.IntRange(1), default=8, show_default=True, help="How many.")
@click.option("--all", "everywhere", is_flag=True, help="Search every project.")
@click.option("--private", is_flag=True, help="Include private memories.")
@deep_option
@json_option
def search(
    query: str, project: str | None, everywhere: bool, as_json: bool, **options: Any
) -> None:
    """Rank memories for a query, with no gate."""
    brain = open_brain()
    _check_project(brain, project)
    ranking = brain.rank(query, ultron.ALL if everywhere else project, **options)
    if ranking.degraded:
        print_note("Degraded: searched by keywords alone. `ultron doctor` says why.")
    if as_json:
        print_json(_to_rows(brain, ranking.hits))
    else:
        _print_hits(_to_rows(brain, ranking.hits), "No memory matches.")


@click.command()
@json_option
def last(as_json: bool) -> None:
    """Show what the latest prompt was given, and why."""
    from dataclasses import asdict

    from ultron.base.times import format_iso, format_local
    from ultron.delivery.inspection import list_tool_deliveries

    brain = open_brain()
    if (logged := brain.recall_log.get_latest()) is None:
        if as_json:
            print_json({"prompt": None, "memories": []})
        else:
            click.echo("No prompt has come through the hook yet. `ultron install` sets it up.")
        return
    memories = brain.memories.many(logged.injected)
    rows = [
        {"id": memory_id, "text": memories[memory_id].text or "(forgotten)", "score": score}
        for memory_id, score in logged.injected.items()
    ]
    project = brain.projects.get_names().get(logged.project)
    deliveries = list_tool_deliveries(brain, logged)
    if as_json:
        print_json(
            asdict(logged)
            | {"at": format_iso(round(logged.at)), "project": project, "memories": rows}
            | {"tool_deliveries": [d | {"at": format_iso(round(d["at"]))} for d in deliveries]}
        )
        return
    took = f"{logged.latency_ms:.0f} ms"
    prompt = logged.prompt[:400] or "(not kept)"
    print_facts({"prompt": prompt, "at": format_local(logged.at), "project": project, "took": took})
    click.echo()
    _print_hits(rows, "It was given nothing.")
    if logged.trace:
        _print_trace(brain, logged.trace)
    if deliveries:
        click.echo("\nAt tool calls since then:")
        print_table(
            ["id", "at", "channel", "text"],
            ([d["id"], format_local(d["at"]), d["channel"], d["text"][:80]] for d in deliveries),
        )


COMMANDS = [recall, search, last]
