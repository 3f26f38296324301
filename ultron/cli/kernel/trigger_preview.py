"""Shows how often triggers would have fired in the history."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ultron.cli.kernel.delivery_options import add_trigger_options, parse_delivery_options
from ultron.cli.support import (
    global_option,
    json_option,
    open_brain,
    print_json,
    print_note,
    project_option,
    select_project,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.delivery.trigger_preview import TriggerPreview
    from ultron.kernel.memory import Memory

SECTION = "Memory"


def print_memory_preview(brain: Brain, memory: Memory) -> None:
    """Print to stderr after a write, which a history that cannot be read must not fail."""
    from ultron.base.constants import GLOBAL
    from ultron.base.errors import PermissionDenied, UltronError

    if not memory.triggers:
        return
    try:
        preview = brain.preview_triggers(memory.triggers, memory.project or GLOBAL)
    except PermissionDenied:
        return
    except UltronError as error:
        print_note(f"The triggers were not previewed: {error}")
        return
    for line in _format_preview(preview, memory.enforcement == "block"):
        print_note(line)


def _format_preview(preview: TriggerPreview, is_blocking: bool) -> list[str]:
    from ultron.base.times import format_local

    examples = (f"  {format_local(e.at)}  {e.role}  {e.text}" for e in preview.examples)
    return [preview.summarize(is_blocking=is_blocking), *examples]


@click.command("preview")
@click.argument("memory_id", metavar="[ID]", required=False)
@project_option
@global_option
@add_trigger_options
@json_option
def preview_command(
    memory_id: str | None, project: str | None, everywhere: bool, as_json: bool, **options: Any
) -> None:
    """Count the past tool calls that triggers would match.

    With ID, the options replace that memory's triggers as in `edit`. Nothing is stored.
    """
    from dataclasses import asdict

    from ultron.base.constants import GLOBAL
    from ultron.base.times import format_iso

    brain, target = open_brain(), select_project(project, everywhere)
    fields: dict[str, Any] = {}
    if memory_id:
        memory = brain.memories.get(brain.memories.complete(memory_id))
        fields = {"triggers": memory.triggers, "enforcement": memory.enforcement}
        target = target or memory.project or GLOBAL
    fields |= parse_delivery_options(options, fields.get("triggers"))
    if not fields.get("triggers"):
        raise click.UsageError("Give --path, --command, --error or a memory that has triggers.")
    preview = brain.preview_triggers(fields["triggers"], target, complete=True)
    if as_json:
        examples = [e._asdict() | {"at": format_iso(round(e.at))} for e in preview.examples]
        print_json(asdict(preview) | {"examples": examples})
    else:
        click.echo("\n".join(_format_preview(preview, fields.get("enforcement") == "block")))


COMMANDS = [preview_command]
