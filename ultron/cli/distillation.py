"""`ultron distill`: let an assistant or a router zone write and reword lessons."""

import click

from ultron.cli.support import (
    json_option,
    open_brain,
    print_json,
    print_note,
    print_result,
    print_table,
    project_option,
)

SECTION = "Memory"


@click.group()
@json_option
def distill(as_json: bool) -> None:
    """Have a model write lessons, or reword the inbox."""


@distill.command()
@click.option("--minutes", type=int, default=30, show_default=True, help="Until it expires.")
@project_option
@json_option
def allow(minutes: int, project: str | None, as_json: bool) -> None:
    """Let assistants read and reword this inbox for a while.

    They get the project's pending, non-private candidates. They cannot approve one, or change one
    that you wrote or edited.
    """
    from ultron.base.times import format_iso, format_local
    from ultron.capture.distillation.grants import grant_inbox_access

    brain = open_brain()
    target = brain.projects.require(project or ".")
    expires_at = grant_inbox_access(brain, target.id, minutes)
    print_result(
        as_json,
        {"project": target.name, "expires_at": format_iso(expires_at)},
        f"Assistants in {target.name} may read and reword its candidates until"
        f" {format_local(expires_at)}.",
    )


@distill.command()
@project_option
@json_option
def revoke(project: str | None, as_json: bool) -> None:
    """End the assistants' access to this inbox now."""
    from ultron.capture.distillation.grants import revoke_inbox_access

    brain = open_brain()
    target = brain.projects.require(project or ".")
    revoke_inbox_access(brain, target.id)
    message = f"Assistants in {target.name} may not read its candidates."
    print_result(as_json, {"project": target.name, "expires_at": None}, message)


@distill.command()
@click.option("--candidates", default=20, show_default=True, help="How many to reword.")
@click.option("--conversations", default=5, show_default=True, help="How many of the latest.")
@click.option("--again", is_flag=True, help="Also send what an earlier run sent.")
@project_option
@json_option
def run(
    candidates: int, conversations: int, again: bool, project: str | None, as_json: bool
) -> None:
    """Reword and distil with the zone in distill.zone.

    An answer that its evidence does not support is discarded, and nothing is approved.
    """
    from ultron.application import distillation

    result = distillation.distill(
        open_brain(), project, candidates=candidates, conversations=conversations, again=again
    )
    if as_json:
        print_json(result)
    elif result.attempts or not result.problem:
        rows = (
            (a.outcome, a.id, a.text, f"ultron undo {a.change}" if a.change else a.reason)
            for a in result.attempts
        )
        print_table(["outcome", "id", "text", "note"], rows, "Nothing was revised or proposed.")
    if result.problem:
        print_note(result.problem)
        raise SystemExit(1)


COMMANDS = [distill]
