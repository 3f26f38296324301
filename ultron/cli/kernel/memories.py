"""Commands that create, edit and retire memories."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ultron.cli.kernel.delivery_options import (
    add_delivery_options,
    clear_option,
    parse_delivery_options,
)
from ultron.cli.kernel.trigger_preview import print_memory_preview
from ultron.cli.support import (
    format_count,
    global_option,
    json_option,
    open_brain,
    print_json,
    print_note,
    print_result,
    project_option,
    read_stdin,
    select_project,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.kernel.memory import Memory
    from ultron.kernel.writer import Change

SECTION = "Memory"

ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")


def _add_field_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--expires", metavar="DATE", help="Not recalled from then on; or `never`."),
        click.option("--private/--no-private", default=None, help="Never given to an assistant."),
        click.option("--tag", "tags", multiple=True, help="May be repeated."),
        click.option("--title", help="A short heading."),
        click.option("--kind", help="preference, rule, decision, fact, fix, task or summary."),
    ):
        command = option(command)
    return command


def _parse_field_options(
    expires: str | None, private: bool | None, **options: Any
) -> dict[str, Any]:
    from ultron.base.times import parse_time

    fields = {name: value for name, value in options.items() if value not in (None, ())}
    if "kind" in fields:
        fields["kind"] = fields["kind"].lower()
    if expires:
        fields["expires_at"] = None if expires == "never" else parse_time(expires)
    if private is not None:
        fields["sensitivity"] = "private" if private else "normal"
    return fields


def _expand_ids(brain: Brain, ids: Sequence[str]) -> list[str]:
    return [brain.memories.complete(memory_id) for memory_id in ids]


def warn_about_omitted_pins(brain: Brain, memories: Sequence[Memory]) -> None:
    """Warn of pins and rules that exceed the start context after `memories` are pinned."""
    projects = {
        memory.project for memory in memories if memory.pinned and memory.status == "active"
    }
    if not projects:
        return
    from ultron.delivery.start_context import build_start_context

    if None in projects:
        projects.update(project.id for project in brain.projects.list_all())
    contexts = (build_start_context(brain, [project]) for project in projects)
    if omitted := sorted({memory_id for context in contexts for memory_id in context.omitted_ids}):
        print_note(
            f"{len(omitted):,} of your pins and rules do not fit the start of a conversation and"
            f" will be left out: {', '.join(omitted[:20])}{', …' * (len(omitted) > 20)}."
            " Unpin or shorten some."
        )


def report_change(brain: Brain, verb: str, change: Change, as_json: bool) -> None:
    warn_about_omitted_pins(brain, change.memories)
    if as_json:
        print_json({"ids": [memory.id for memory in change.memories], "change": change.batch})
    elif change.memories:
        count = format_count(len(change.memories), "memory", "memories")
        click.echo(f"{verb} {count}. To take it back: ultron undo {change.batch}")
    else:
        click.echo("Nothing changed.")


def _build_write_command(name: str, summary: str) -> click.Command:
    @click.command(name, help=f"{summary}\n\nWith - for TEXT, it is read from standard input.")
    @click.argument("text")
    @project_option
    @global_option
    @_add_field_options
    @add_delivery_options
    @click.option("--pin", "pinned", is_flag=True, help="Give it to every new conversation.")
    @json_option
    def command(
        text: str, project: str | None, everywhere: bool, as_json: bool, **options: Any
    ) -> None:
        from ultron.exchange.portable import build_serializer

        brain = open_brain()
        write = brain.remember if name == "remember" else brain.propose
        text = read_stdin() if text == "-" else text
        fields = parse_delivery_options(_parse_field_options(**options))
        memory = write(text, select_project(project, everywhere), **fields)
        row = build_serializer(brain.projects)(memory.as_dict())
        scope = row["project"] or "every project"
        print_result(as_json, row, f"{memory.id} is {memory.status} for {scope}.")
        if memory.redacted:
            print_note(f"Removed before storing: {', '.join(memory.redacted)}.")
        warn_about_omitted_pins(brain, [memory])
        if not as_json:
            print_memory_preview(brain, memory)
        if memory.similar_to:
            similar = brain.memories.get(memory.similar_to)
            is_private = similar.sensitivity == "private"
            print_note(
                f"It resembles {similar.id}: {'(private)' if is_private else similar.text[:200]}"
            )
            print_note(f"If it replaces that: ultron supersede {memory.similar_to} {memory.id}")

    return command


def _build_decision_command(
    name: str, verb: str, summary: str, apply_decision: Callable[[Brain, list[str]], Change]
) -> click.Command:
    @click.command(name, help=summary)
    @ids_argument
    @json_option
    def command(ids: Sequence[str], as_json: bool) -> None:
        brain = open_brain()
        report_change(brain, verb, apply_decision(brain, _expand_ids(brain, ids)), as_json)

    return command


@click.command()
@click.argument("memory_id", metavar="ID")
@click.argument("text", required=False)
@project_option
@global_option
@_add_field_options
@add_delivery_options
@clear_option
@json_option
def edit(
    memory_id: str, project: str | None, everywhere: bool, as_json: bool, **options: Any
) -> None:
    """Change a memory's text, project or other fields."""
    brain = open_brain()
    fields = _parse_field_options(**options)
    with brain.memories.decision():
        if target := select_project(project, everywhere):
            fields["project"] = brain.resolve_project_id(target, create=True)
        if not fields:
            raise click.UsageError("Give the new text, or an option for the field to change.")
        memory = brain.memories.get(brain.memories.complete(memory_id))
        change = brain.memories.edit(memory.id, **parse_delivery_options(fields, memory.triggers))
    report_change(brain, "Edited", change, as_json)
    edited = brain.memories.get(memory.id)
    fields_with_effect = ("triggers", "enforcement", "project")
    if not as_json and any(getattr(edited, f) != getattr(memory, f) for f in fields_with_effect):
        print_memory_preview(brain, edited)


@click.command()
@click.argument("old")
@click.argument("new")
@json_option
def supersede(old: str, new: str, as_json: bool) -> None:
    """Supersede the memory OLD with NEW."""
    brain = open_brain()
    old, new = _expand_ids(brain, [old, new])
    report_change(brain, "Changed", brain.memories.supersede(old, new), as_json)


@click.command()
@click.argument("change")
@json_option
def undo(change: str, as_json: bool) -> None:
    """Undo a change, by the id that its command printed."""
    brain = open_brain()
    report_change(brain, "Changed back", brain.memories.undo(change), as_json)


COMMANDS = [
    _build_write_command("remember", "Store a memory of your own, active at once."),
    _build_write_command("propose", "Put a candidate in the inbox."),
    edit,
    supersede,
    _build_decision_command(
        "deprecate",
        "Deprecated",
        "Stop recalling memories, but keep them.",
        lambda brain, ids: brain.memories.deprecate(ids),
    ),
    _build_decision_command(
        "reinstate",
        "Reinstated",
        "Make rejected or retired memories active again.",
        lambda brain, ids: brain.memories.restore(ids),
    ),
    _build_decision_command(
        "pin",
        "Pinned",
        "Give memories to every new conversation.",
        lambda brain, ids: brain.memories.pin(ids),
    ),
    _build_decision_command(
        "unpin",
        "Unpinned",
        "Unpin memories; they can still be recalled.",
        lambda brain, ids: brain.memories.pin(ids, False),
    ),
    undo,
]
