"""The `package` command."""

from pathlib import Path

import click

from ultron.cli.assistants.options import CLIENT_CHOICE
from ultron.cli.support import json_option, open_brain, print_note, print_result
from ultron.clients.registry import CLIENTS

SECTION = "Assistants"


@click.command()
@click.option(
    "--client", "clients", type=CLIENT_CHOICE, multiple=True, help="May be repeated. Default: all."
)
@click.option(
    "--output",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="The directory to write to. Default: plugins in ULTRON's home.",
)
@json_option
def package(clients: tuple[str, ...], output_directory: Path | None, as_json: bool) -> None:
    """Generate ULTRON as a plugin for each assistant.

    Prints the assistants' own commands that install it, and changes none of their settings.
    """
    from ultron.assistants.installation import build_download_notice
    from ultron.assistants.packaging import write_packages

    brain = open_brain()
    packages = write_packages(brain.home, clients, output_directory)
    sections = (
        "\n".join([f"# {CLIENTS[entry.client].label}", *entry.commands, f"# {entry.note}"])
        for entry in packages
    )
    print_result(as_json, packages, "\n\n".join(sections))
    if not brain.settings.is_set("history.enabled"):
        print_note("The history is off; `ultron history index` turns it on.")
    if notice := build_download_notice(brain.home):
        print_note(notice)


COMMANDS = [package]
