"""Commands that list and manage the followed documents."""

import click

from ultron.cli.exchange.files import describe_import, print_import_notes
from ultron.cli.support import (
    json_option,
    open_brain,
    print_json,
    print_note,
    print_result,
    print_table,
)

SECTION = "Memory"


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def sources(context: click.Context, as_json: bool) -> None:
    """List the documents that are followed.

    `ultron import` registers a repository, a directory or a Markdown file. SOURCE, in the
    subcommands, is its id or its path.
    """
    if context.invoked_subcommand:
        return
    statuses = open_brain().sources.list_all()
    if as_json:
        print_json(statuses)
        return
    rows = (
        [
            *(item.id, item.path, item.branch or "", item.state, "yes" if item.trusted else "no"),
            *(item.file_count, item.active_count, item.pending_count),
        ]
        for item in statuses
    )
    headers = ["id", "path", "branch", "state", "trusted", "files", "active", "to review"]
    print_table(headers, rows, "No documents are followed. `ultron import .` adds a repository.")
    for item in statuses:
        if item.detail:
            print_note(f"{item.path} is not followed now: {item.detail}.")
        for path, problem in item.skipped.items():
            print_note(f"Skipped {path}: {problem}.")


@sources.command()
@click.argument("source", required=False)
@json_option
def check(source: str | None, as_json: bool) -> None:
    """Apply the changes of SOURCE, or of all sources, now."""
    result = open_brain().sources.check(source)
    print_import_notes(result)
    has_changes = result.read or result.retired or result.updated
    print_result(as_json, result, describe_import(result) if has_changes else "No changes.")


@sources.command()
@click.argument("source")
@json_option
def trust(source: str, as_json: bool) -> None:
    """Activate the future text of SOURCE without review.

    A block still needs your approval, and so do the candidates that are already waiting.
    """
    open_brain().sources.trust(source)
    message = "Its new and edited statements will be active without review, except blocks."
    print_result(as_json, {"source": source, "trusted": True}, message)


@sources.command()
@click.argument("source")
@json_option
def untrust(source: str, as_json: bool) -> None:
    """Review the future text of SOURCE again."""
    open_brain().sources.untrust(source)
    message = "Its new and edited statements will wait for `ultron review`."
    print_result(as_json, {"source": source, "trusted": False}, message)


@sources.command()
@click.argument("source")
@click.option("--retire", is_flag=True, help="Also retire the memories that only it states.")
@json_option
def remove(source: str, retire: bool, as_json: bool) -> None:
    """Stop following SOURCE, and keep its memories."""
    retired_count = open_brain().sources.remove(source, retire=retire).retired
    outcome = f"{retired_count:,} retired" if retire else "its memories are kept"
    value = {"source": source, "removed": True, "retired": retired_count}
    print_result(as_json, value, f"No longer followed; {outcome}.")


COMMANDS = [sources]
