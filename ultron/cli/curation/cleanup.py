"""`ultron cleanup`: list the clean-up queues."""

import click

from ultron.cli.support import json_option, open_brain, print_json, print_table

SECTION = "Upkeep"

_QUEUES = ("duplicates", "conflicts", "expired", "never-recalled", "missing-files")


@click.command()
@click.argument("queue", required=False, type=click.Choice(_QUEUES), metavar="[QUEUE]")
@click.option("--keep", metavar="ID", help="Take this memory out of QUEUE, changing nothing else.")
@json_option
def cleanup(queue: str | None, keep: str | None, as_json: bool) -> None:
    """List memories that may be redundant or out of date.

    QUEUE is duplicates, conflicts, expired, never-recalled or missing-files; without it, count
    each. `ultron deprecate ID` retires a memory.
    """
    from ultron.curation.cleanup import compare_memories
    from ultron.curation.cleanup_queues import PAIR_QUEUES, QUEUES, dismiss_memory, list_items
    from ultron.exchange.documents.staleness import list_queue_items

    if keep and not queue:
        raise click.UsageError("--keep needs a QUEUE.")
    brain = open_brain()
    if queue is None or queue in PAIR_QUEUES:
        compare_memories(brain, brain.engine)
    if queue is None:
        counts = {name: len(list_items(brain.store, name)) for name in QUEUES}
        rows = ([name, count, QUEUES[name]] for name, count in counts.items())
        print_json(counts) if as_json else print_table(["queue", "items", "holds"], rows)
        return
    if keep:
        dismiss_memory(brain.store, queue, brain.memories.complete(keep))
    items = list_queue_items(brain, queue)
    if as_json:
        print_json(items)
        return
    names = [name for name in (items[0] if items else ()) if not name.endswith("_at")]
    cells = ([_format_cell(item[name]) for name in names] for item in items)
    print_table(names, cells, "Nothing to tidy here.")


def _format_cell(value: object) -> object:
    return ", ".join(value) if isinstance(value, list) else value


COMMANDS = [cleanup]
