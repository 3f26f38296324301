"""`ultron stale`: list stale memories and document lines."""

from pathlib import Path

import click

from ultron.cli.support import json_option, open_brain, print_json, print_table

SECTION = "Upkeep"


@click.command()
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@json_option
def stale(path: Path | None, as_json: bool) -> None:
    """List memories and document lines that are out of date.

    A memory is stale if it names a path, script or target that its project no longer has, or if
    a later memory contradicts it. With PATH, check the lines of that document, or of that
    directory's documents. Nothing is changed.
    """
    from ultron.exchange.documents.staleness import find_stale_lines, find_stale_memories

    brain = open_brain()
    engine = brain.engine
    items = find_stale_lines(brain, path, engine) if path else find_stale_memories(brain, engine)
    if as_json:
        print_json(items)
        return
    headers = ["id", "source", "problem", "text"]
    rows = [[item.memory_id, item.location, item.detail, item.text] for item in items]
    first_column = 1 if path else 0
    print_table(headers[first_column:], (row[first_column:] for row in rows), "Nothing is stale.")


COMMANDS = [stale]
