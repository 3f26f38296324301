"""The command-line options for `triggers`, `enforcement` and `example_queries`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ultron.kernel.memory import Triggers

_TRIGGER_OPTIONS = (
    ("--path", "paths", "GLOB", "Trigger on matching files."),
    ("--command", "commands", "PREFIX", "Trigger on commands that start with this."),
    ("--error", "errors", "TEXT", "Trigger on errors that contain this."),
)
_TRIGGER_KINDS = [kind for _, kind, _, _ in _TRIGGER_OPTIONS]

clear_option = click.option(
    "--clear",
    multiple=True,
    type=click.Choice([*_TRIGGER_KINDS, "triggers", "examples"]),
    help="Remove these values. May be repeated.",
)


def add_delivery_options(command: Callable[..., None]) -> Callable[..., None]:
    help_text = "A prompt that should recall it. May be repeated."
    add_example = click.option(
        "--example", "example_queries", multiple=True, metavar="PROMPT", help=help_text
    )
    return add_trigger_options(add_example(command))


def add_trigger_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--block/--inform",
        default=None,
        help="Deny calls that match a command or path trigger, or only inform (the default).",
    )(command)
    for flag, name, metavar, summary in reversed(_TRIGGER_OPTIONS):
        help_text = f"{summary} May be repeated."
        command = click.option(flag, name, multiple=True, metavar=metavar, help=help_text)(command)
    return command


def parse_delivery_options(
    options: dict[str, Any], current_triggers: Triggers | None = None
) -> dict[str, Any]:
    """Convert the delivery options in `options` to memory fields, and keep its other items.

    A trigger option replaces only its own key of `current_triggers`.
    """
    fields = dict(options)
    cleared = fields.pop("clear", ())
    triggers: Triggers = {}
    for kind in _TRIGGER_KINDS:
        if (values := fields.pop(kind, ())) or kind in cleared or "triggers" in cleared:
            triggers[kind] = list(values)
    if triggers:
        fields["triggers"] = (current_triggers or {}) | triggers
    if "examples" in cleared:
        fields.setdefault("example_queries", ())
    if (is_block := fields.pop("block", None)) is not None:
        fields["enforcement"] = "block" if is_block else "inform"
    return fields
