"""Commands that list and show memories."""

import click

from ultron.cli.evidence import EvidencePrinter
from ultron.cli.support import (
    json_option,
    limit_option,
    only_project_option,
    open_brain,
    print_facts,
    print_json,
    print_note,
    print_table,
)

SECTION = "Memory"


@click.command("list")
@only_project_option
@click.option(
    "--status",
    default="active",
    show_default=True,
    help="Or proposed, rejected, superseded, deprecated or forgotten.",
)
@limit_option(default=50)
@json_option
def list_memories(project: str | None, status: str, limit: int, as_json: bool) -> None:
    """List memories, the latest first."""
    from ultron.exchange.portable import build_serializer
    from ultron.kernel.memory import STATUSES

    status = click.Choice(STATUSES, case_sensitive=False).convert(status, None, None)
    brain = open_brain()
    memories = brain.memories.where(
        "+status = ?1 AND (?2 IS NULL OR project = ?2) ORDER BY updated_at DESC LIMIT ?3",
        [status, project and brain.projects.require(project).id, limit + 1],
    )
    rows = list(
        map(build_serializer(brain.projects), (memory.as_dict() for memory in memories[:limit]))
    )
    if len(memories) > limit:
        print_note(f"These are the latest {limit:,}; --limit shows more.")
    if as_json:
        print_json(rows)
        return
    print_table(
        ["id", "project", "kind", "text"],
        ([row["id"], row["project"] or "global", row["kind"], row["text"][:300]] for row in rows),
        empty=f"No memory is {status}. `ultron remember TEXT` stores one.",
    )


@click.command()
@click.argument("memory_id", metavar="ID")
@json_option
def show(memory_id: str, as_json: bool) -> None:
    """Show a memory with its origin and history."""
    from ultron.base.times import format_iso
    from ultron.delivery.inspection import list_memory_channels
    from ultron.exchange.documents.positions import find_positions
    from ultron.exchange.portable import build_serializer
    from ultron.kernel.restricted_store import RestrictedStore

    brain = open_brain()
    revisions = brain.memories.history(brain.memories.complete(memory_id))
    row = build_serializer(brain.projects)(revisions[-1][1].as_dict())
    history = [
        {"at": format_iso(round(event.at)), "event": event.type, "actor": event.actor}
        | {"assistant": event.assistant, "change": event.batch, "text": event.changes.get("text")}
        for event, _ in revisions
    ]
    # Channels are planned from the evidence, which an assistant cannot read.
    is_restricted = isinstance(brain.store, RestrictedStore)
    row["channels"] = [] if is_restricted else list_memory_channels(brain, revisions[-1][1])
    evidence = EvidencePrinter(brain, [row["id"]])
    positions = find_positions(brain.store, row["id"])
    if as_json:
        row |= {"line": positions[0].line if positions else None, "positions": positions}
        print_json(row | evidence.serialize(row["id"]) | {"history": history})
        return
    row["origin"] = "\n".join(map(str, positions)) or row["origin"]
    row.pop("project_aliases", None)
    row |= {name: ", ".join(row[name]) for name in ("tags", "redacted", "channels")}
    lists = row.pop("triggers") | {"example_queries": row.pop("example_queries")}
    row |= {name: "\n".join(values) for name, values in lists.items()}
    print_facts({name.replace("_", " "): value or None for name, value in row.items()})
    print_facts(evidence.build_facts(row["id"]))
    click.echo()
    print_table(list(history[0]), (list(entry.values()) for entry in history))


COMMANDS = [list_memories, show]
