"""Sharing memories through a repository."""

from dataclasses import replace
from textwrap import indent
from typing import Any

import click

from ultron.cli.curation.filters import add_filter_options, parse_selection
from ultron.cli.support import (
    confirm,
    format_count,
    json_option,
    open_brain,
    print_json,
    sanitize,
    yes_option,
)

SECTION = "Memory"


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "select_all", is_flag=True, help="Every approved, non-private memory.")
@add_filter_options
@click.option(
    "--to",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="team (the default), AGENTS.md, CLAUDE.md, GEMINI.md, claude-rules or cursor-rules."
    " May be repeated.",
)
@click.option("--remove", is_flag=True, help="Stop sharing the IDs, and remove their entries.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and write nothing.")
@yes_option
@json_option
def share(
    ids: tuple[str, ...],
    select_all: bool,
    targets: tuple[str, ...],
    remove: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Write memories to the repository, for your team.

    Select them by ID, by filters or with --all. Each run also updates what was shared before, and
    removes what was retired.
    """
    from ultron.curation.bulk import Selection
    from ultron.exchange.documents.team_sharing import apply_share, plan_share

    if filters["everywhere"]:
        raise click.UsageError("Global memories cannot be shared; move them to the project first.")
    brain = open_brain()
    selection = replace(parse_selection(brain, **filters), projects=())
    has_selection = select_all or selection != Selection()
    if ids and has_selection:
        raise click.UsageError("Give IDs, or filters or --all, not both.")
    if remove and not ids:
        raise click.UsageError("--remove needs the IDs to stop sharing.")
    plan = plan_share(
        brain,
        () if remove else ids,
        selection=selection if has_selection else None,
        project=filters["project"],
        targets=targets,
        remove=ids if remove else (),
    )
    needs_confirmation = plan.has_writes and not (dry_run or yes)
    for change in plan.changes if needs_confirmation or not as_json else ():
        if change.action != "unchanged":
            reason = f": {change.reason}" if change.reason else ""
            heading = f"{change.action} {change.path} ({change.memory_id}){reason}"
            click.echo(sanitize(f"{heading}\n{indent(change.content or '', '    ')}"), err=as_json)
    file_count = format_count(len(plan.files), "file")
    if needs_confirmation:
        confirm(sanitize(f"Change {file_count} in {plan.root}?"), yes)
    if not dry_run:
        apply_share(brain, plan)
    if as_json:
        print_json({"root": plan.root, "dry_run": dry_run, "changes": plan.changes})
    elif plan.has_writes:
        click.echo(f"Would change {file_count}." if dry_run else f"Changed {file_count}.")
    else:
        hint = "" if plan.changes or ids else " Select memories by ID, by filters or with --all."
        click.echo(f"Nothing to change.{hint}")


for _option in share.params:
    if isinstance(_option, click.Option):  # two of the inbox's filters differ here
        _option.hidden = _option.name == "everywhere"
        if _option.name == "project":
            _option.help = (
                "A project's name or a directory in it. Default: the working directory's."
            )

COMMANDS = [share]
