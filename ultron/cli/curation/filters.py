"""The options that select candidates."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.curation.bulk import Selection

_COUNT = click.IntRange(1, 10**9)
_OPTIONS = (
    click.option("--kind", "kinds", multiple=True, metavar="KIND", help="May be repeated."),
    click.option(
        "--source",
        "sources",
        multiple=True,
        metavar="NAME",
        help="capture, mcp, import or a lesson's source. May be repeated.",
    ),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="May be repeated."),
    click.option("--project", "-p", metavar="P", help="Only this project's. Default: all."),
    click.option("--global", "-g", "everywhere", is_flag=True, help="Only global ones."),
    click.option(
        "--min-conversations", type=_COUNT, metavar="N", help="Seen in at least N conversations."
    ),
    click.option("--since", metavar="DATE", help="Last seen on or after DATE."),
    click.option("--match", "text", metavar="TEXT", help="Containing TEXT, in any case."),
    click.option("--top", type=_COUNT, metavar="N", help="Only the best N that pass the filters."),
)


def add_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def parse_selection(
    brain: Brain,
    kinds: tuple[str, ...],
    project: str | None,
    everywhere: bool,
    since: str | None,
    **filters: Any,
) -> Selection:
    from ultron.base.times import parse_time
    from ultron.cli.support import select_project
    from ultron.curation.bulk import Selection
    from ultron.kernel.memory import KINDS

    # An unset shell variable must not widen a bulk decision to the whole inbox.
    for name, value in {"--project": project, "--match": filters["text"]}.items():
        if value is not None and not value.strip():
            raise click.UsageError(f"{name} must not be empty.")
    projects: tuple[str | None, ...] = ()
    if select_project(project, everywhere):
        projects = (brain.projects.require(project).id if project else None,)
    kind_choice = click.Choice(KINDS, case_sensitive=False)
    return Selection(
        kinds=tuple(kind_choice.convert(kind, None, None) for kind in kinds),
        projects=projects,
        since=None if since is None else parse_time(since),
        **filters,
    )
