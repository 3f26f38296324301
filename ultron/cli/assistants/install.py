"""The `install` and `uninstall` commands."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from ultron.cli.assistants.options import CLIENT_CHOICE
from ultron.cli.support import (
    confirm,
    format_count,
    json_option,
    open_brain,
    print_json,
    print_note,
    print_table,
    yes_option,
)
from ultron.clients.registry import CLIENTS, DEFAULT_CLIENT

if TYPE_CHECKING:
    from collections.abc import Callable

    from ultron.assistants.installer import Plan

SECTION = "Assistants"

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
_OTHER_CLIENTS = [name for name in CLIENTS if name != DEFAULT_CLIENT.name]


def _add_client_flags(command: Callable[..., None]) -> Callable[..., None]:
    for name in reversed(_OTHER_CLIENTS):
        option = click.option(f"--{name}", is_flag=True, help=f"Also for {CLIENTS[name].label}.")
        command = option(command)
    return command


@click.command()
@click.option("--core", is_flag=True, help="Hooks, MCP, history, ask-first rules. The default.")
@click.option("--skills", is_flag=True, help="Skills for working with memory.")
@click.option("--agents", is_flag=True, help="The agents that the built-in workflows name.")
@click.option("--tones", is_flag=True, help="The sample tones, as a file to edit.")
@click.option("--all", "everything", is_flag=True, help="All four.")
@click.option(
    "--client",
    "clients",
    type=CLIENT_CHOICE,
    multiple=True,
    help=f"May be repeated. Default: {DEFAULT_CLIENT.name}.",
)
@_add_client_flags
@dry_run_option
@yes_option
@json_option
def install(
    everything: bool,
    clients: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **flags: bool,
) -> None:
    """Connect Claude Code, and other assistants on request.

    Your own settings and files are kept. An assistant whose settings are invalid is skipped, and
    the exit code is then 1.
    """
    from ultron.assistants import installation
    from ultron.base.home import Home
    from ultron.rpc import lifecycle

    parts = [part for part in installation.PARTS if everything or flags[part]] or ["core"]
    names = [*(clients or [DEFAULT_CLIENT.name]), *(name for name in _OTHER_CLIENTS if flags[name])]
    if "core" in parts and not dry_run:
        open_brain()  # reports an unusable home before any hook refers to it
    if "core" in parts and (notice := installation.build_download_notice(Home())):
        print_note(notice)
    plan, changed = _execute_plan(
        lambda: installation.plan_install(Home(), parts, names), dry_run, yes, as_json
    )
    for note in installation.describe_plugins(Home(), names):
        print_note(note)
    if changed and "core" in parts:
        lifecycle.stop_outdated(Home())
        print_note("\n".join(installation.list_next_steps(set(names) - plan.skipped.keys())))
        _offer_first_review(ask=not (yes or as_json or plan.skipped))
    _fail_if_skipped(plan)


@click.command()
@click.option(
    "--client", "clients", type=CLIENT_CHOICE, multiple=True, help="Only from this assistant."
)
@dry_run_option
@yes_option
@json_option
def uninstall(clients: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove what install added. Memories are kept."""
    from ultron.assistants import installation
    from ultron.base.home import Home
    from ultron.rpc import lifecycle

    home = Home()
    plan, changed = _execute_plan(
        lambda: installation.plan_uninstall(home, clients), dry_run, yes, as_json
    )
    plugin_notes = installation.describe_plugins(home, clients)
    for note in plugin_notes:
        print_note(note)
    if changed and not clients and not plugin_notes:
        lifecycle.stop(home)
        print_note(f"Your memories are still in {home.root}.")
    _fail_if_skipped(plan)


def _fail_if_skipped(plan: Plan) -> None:
    from ultron.assistants.installation import describe_skipped

    if messages := describe_skipped(plan):
        raise click.ClickException("\n".join(messages))


def _execute_plan(
    make_plan: Callable[[], Plan], dry_run: bool, yes: bool, as_json: bool
) -> tuple[Plan, bool]:
    """Print, confirm and apply the plan. Return it, and whether any file changed."""
    from ultron.assistants.installation import list_steps

    plan = make_plan()
    count = sum(change.writes for change in plan.changes)
    visible_steps = [step for step in list_steps(plan) if step.action != "unchanged"]
    if visible_steps and not as_json:
        rows = [
            (s.action, f"{s.what} ({s.note})" if s.note else s.what, s.path) for s in visible_steps
        ]
        print_table(["action", "what", "file"], rows)
    if not dry_run:
        if count and not yes:
            confirm(f"Change {format_count(count, 'file')}?", yes)
            plan = make_plan()  # a running client may have written during the prompt
        plan.apply()
    if as_json:
        skipped = {name: str(error) for name, error in plan.skipped.items()}
        changed = 0 if dry_run else count
        print_json(
            {"dry_run": dry_run, "changed": changed, "steps": list_steps(plan), "skipped": skipped}
        )
    elif not count:
        click.echo("Nothing to change.")
    else:
        click.echo(f"{'Would change' if dry_run else 'Changed'} {format_count(count, 'file')}.")
    return plan, bool(count) and not dry_run


def _offer_first_review(*, ask: bool) -> None:
    from ultron.capture.runner import count_uncaptured_transcripts
    from ultron.cli.curation.review import review
    from ultron.kernel.principal import detect_assistant

    if not (count := count_uncaptured_transcripts(open_brain())):
        return
    count_text = format_count(count, "past conversation")
    question = f"Find lessons in {count_text} and review the best? It all stays on this machine"
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty() and detect_assistant() is None
    try:
        is_confirmed = ask and is_interactive and click.confirm(question, default=True, err=True)
    except click.Abort:  # the installation has already succeeded
        is_confirmed = False
    if is_confirmed:
        with review.make_context("review", ["--history"], click.get_current_context()) as context:
            review.invoke(context)
    else:
        print_note(f"Next: `ultron review --history` finds the lessons in {count_text}.")


COMMANDS = [install, uninstall]
