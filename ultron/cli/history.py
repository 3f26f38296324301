"""The `history` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ultron
from ultron.cli.support import (
    confirm,
    format_count,
    json_option,
    open_brain,
    print_facts,
    print_json,
    print_note,
    print_result,
    project_option,
    sanitize,
    yes_option,
)

if TYPE_CHECKING:
    from ultron.history.results import HistoryHit

SECTION = "Recall"


@click.group()
def history() -> None:
    """Search past conversations with your assistants."""


@history.command("index")
@click.option("--keywords-only", is_flag=True, help="Return once it is searchable by keyword.")
@json_option
def index_history(keywords_only: bool, as_json: bool) -> None:
    """Turn the history on, and bring it up to date."""
    report = open_brain().history.index(keywords_only=keywords_only)
    for problem in report.problems:
        print_note(f"Skipped: {problem}")
    if report.skipped_lines:
        print_note(f"Skipped {format_count(report.skipped_lines, 'damaged line')}.")
    if report.degraded:
        print_note(f"Searchable by keywords only: {report.degraded}")
    messages = format_count(report.messages, "new message")
    transcripts = format_count(report.transcripts, "transcript")
    summary = f"Stored {messages} from {transcripts}." if report.transcripts else "Up to date."
    print_result(as_json, report, summary)


@history.command("search")
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option("-k", type=int, default=8, show_default=True, help="At most this many conversations.")
@project_option
@click.option("--all", "-a", "all_projects", is_flag=True, help="Search every project.")
@click.option("--since", metavar="DATE", help="Only what was said from this date on.")
@click.option("--until", metavar="DATE", help="Only what was said up to and on this date.")
@click.option("--branch", metavar="NAME", help="Only what was said on this git branch.")
@click.option("--client", metavar="NAME", help="Only conversations with this assistant.")
@click.option("--file", metavar="PATH", help="Only conversations that changed this path.")
@json_option
def search_history(
    words: tuple[str, ...], project: str | None, all_projects: bool, as_json: bool, **options: Any
) -> None:
    """Find the conversations that answer QUERY.

    With --file and no QUERY, list the conversations that changed PATH, and why.
    """
    if project and all_projects:
        raise click.UsageError("Give --project or --all, not both.")
    brain = open_brain()
    service = brain.history
    query = service.build_query(" ".join(words), ultron.ALL if all_projects else project, **options)
    ranking = service.rank(query)
    if ranking.degraded:
        print_note(ranking.degraded)
    if as_json:
        print_json(ranking.hits)
        return
    if service.exists and not any(hit.confident for hit in ranking.hits):
        predicate = "seems to answer this" if query.text else f"changed {query.file}"
        scope = "" if query.projects is None else " in this project"
        hint = " --all searches every project." if scope else ""
        closest = " The closest:" if ranking.hits else ""
        click.echo(sanitize(f"No conversation{scope} {predicate}.{hint}{closest}"))
    project_names = brain.projects.get_names() if query.projects is None else {}
    for hit in ranking.hits:
        _print_hit(hit, project_names.get(hit.project))


def _print_hit(hit: HistoryHit, project_name: str | None) -> None:
    import textwrap

    details = [_format_time(hit.timestamp), project_name, hit.client, hit.branch]
    details += [] if hit.confident else ["weak match"]
    click.secho(sanitize(hit.title), bold=hit.confident)
    summary = f"{hit.conversation} --turn {hit.turn}  ({', '.join(filter(None, details))})"
    click.secho(sanitize(summary), dim=True)
    text = hit.text if hit.confident else textwrap.shorten(hit.text, 200, placeholder="…")
    click.echo(textwrap.indent(sanitize(text), "    ") + "\n")


def _format_time(timestamp: str) -> str:
    from ultron.base.times import format_local, parse_time

    seconds = parse_time(timestamp)
    return format_local(seconds) if seconds else "no date"


@history.command("show")
@click.argument("conversation", metavar="ID")
@click.option("--turn", type=int, metavar="N", help="Only this turn.")
@json_option
def show_conversation(conversation: str, turn: int | None, as_json: bool) -> None:
    """Print a stored conversation. ID may be a unique prefix."""
    from ultron.history.hits import ROLE_LABELS

    stored = open_brain().history.show(conversation, turn)
    if as_json:
        print_json(stored)
        return
    print_facts(
        {
            "Conversation": f"{stored.conversation} ({stored.client})",
            "Title": stored.title,
            "Branch": stored.branch,
            "Continues": stored.parent,
            "Turns": stored.turn_count,
        }
    )
    current_turn = None
    for message in stored.messages:
        if message.turn != current_turn:
            current_turn = message.turn
            click.secho(f"\nTurn {message.turn}, {_format_time(message.timestamp)}", bold=True)
        label = ROLE_LABELS[message.role] + (" (sub-agent)" if message.agent else "")
        click.echo(click.style(f"{label}: ", dim=True) + sanitize(message.text))


@history.command("forget")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@project_option
@yes_option
@json_option
def forget_conversations(
    ids: tuple[str, ...], project: str | None, yes: bool, as_json: bool
) -> None:
    """Erase conversations and their backups, irreversibly.

    ID may be a unique prefix. With --project and no ID, erase all of that project's.
    """
    service = open_brain().history
    count = len(service.get_eraser().resolve_ids(ids, project))
    confirm(f"Erase {format_count(count, 'conversation')}? This cannot be undone.", yes)
    forgotten = service.forget(ids, project)
    for copy in forgotten.unreached:
        print_note(f"A copy may remain in {copy}.")
    summary = (
        f"Forgot {format_count(len(forgotten.ids), 'conversation')}. The assistant's own"
        " transcripts and any captured memories are unchanged."
    )
    print_result(as_json, forgotten, summary)


@history.command("restore")
@click.argument("source", type=click.Path(path_type=Path), required=False)
@json_option
def restore_conversations(source: Path | None, as_json: bool) -> None:
    """Restore the backup's conversations, and repair damage.

    SOURCE is a path that was given to `ultron backup`. Memories are not changed.
    """
    from ultron.application.restoring import restore_history

    count, damaged_path = restore_history(open_brain(), source)
    kept = f" The damaged history is {damaged_path}." if damaged_path else ""
    summary = f"Restored {format_count(count, 'conversation')}.{kept}"
    print_result(as_json, {"conversations": count, "kept": damaged_path}, summary)


COMMANDS = [history]
