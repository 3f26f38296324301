"""`ultron replay`: what the hooks would have given in past conversations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ultron.base.constants import ALL
from ultron.cli.support import (
    format_count,
    json_option,
    open_brain,
    print_json,
    print_note,
    print_table,
)

if TYPE_CHECKING:
    from ultron.evaluation.replay.report import ReplayReport
    from ultron.evaluation.replay.trends import TrendReport

SECTION = "Recall"


@click.command("replay")
@click.argument("transcripts", nargs=-1, metavar="[TRANSCRIPT]...")
@click.option("--history", is_flag=True, help="Replay this project's past conversations.")
@click.option("--lessons", is_flag=True, help="Show error rates before and after each approval.")
@click.option("--project", "-p", metavar="P", help="Use this project, not the current one.")
@click.option("--all", "everywhere", is_flag=True, help="Use every project.")
@click.option("--as-of", metavar="TIME", help="Use the memories of TIME; `then`: each one's start.")
@click.option("--limit", "-n", type=click.IntRange(1), help="Only the latest N conversations.")
@click.option("--keywords", is_flag=True, help="Match prompts without the models, which is faster.")
@json_option
def replay_command(
    transcripts: tuple[str, ...],
    history: bool,
    lessons: bool,
    project: str | None,
    everywhere: bool,
    as_of: str | None,
    limit: int | None,
    keywords: bool,
    as_json: bool,
) -> None:
    """Show what past conversations would have been given.

    Each TRANSCRIPT is a file or a directory. Nothing is changed or logged. One conversation is
    shown as a timeline, and several as a table.
    """
    from ultron.application.replay import measure_lessons, replay

    if bool(transcripts) + history + lessons != 1:
        raise click.UsageError("Give one of: transcripts, --history, --lessons.")
    if lessons and (as_of or limit or keywords):
        raise click.UsageError("--as-of, --limit and --keywords do not apply to --lessons.")
    if project and everywhere:
        raise click.UsageError("Give --project or --all, not both.")
    brain, project = open_brain(), ALL if everywhere else project
    if lessons:
        trends = measure_lessons(brain, project)
        print_json(trends.as_dict()) if as_json else _print_trends(trends)
        return
    report = replay(
        brain, transcripts or None, project=project, as_of=as_of, limit=limit, keywords=keywords
    )
    print_json(report.as_dict()) if as_json else _print_report(report)
    for problem in report.problems:
        print_note(problem)
    if report.problems:
        raise SystemExit(1)


def _print_report(report: ReplayReport) -> None:
    from ultron.base.times import format_local
    from ultron.evaluation.replay.report import CAVEAT

    if len(report.conversations) == 1:
        columns = ["turn", "agent", "event", "channel", "tokens", "subject", "memories"]
        timeline = report.build_timeline(report.conversations[0].conversation)
        rows = [[row[column] for column in columns] for row in timeline]
        print_table(columns, rows, "Nothing would have been given.")
    else:
        rows = [
            [each.conversation, format_local(each.started_at), each.turns, each.tokens]
            for each in report.conversations
        ]
        print_table(["conversation", "started", "turns", "tokens"], rows, "No conversations.")
    if not report.conversations:
        return
    summary = report.summarize()
    click.echo()
    print_table(["channel", "median tokens", "p90"], [[*r.values()] for r in summary["tokens"]])
    click.echo(
        f"\n{summary['repeats_preceded']:,} of {format_count(summary['repeats'], 'repeat')} of a"
        " known error had the lesson in context beforehand (the first in each conversation)."
        f"\n{format_count(summary['denied_calls'], 'call')} would have been denied.\n{CAVEAT}"
    )


def _print_trends(trends: TrendReport) -> None:
    rows = [
        [
            each.id,
            "" if each.rate_before is None else f"{each.failed_before}/{each.conversations_before}",
            "" if each.rate_after is None else f"{each.failed_after}/{each.conversations_after}",
            each.delivered,
            each.suggestion,
            each.text,
        ]
        for each in trends.lessons
    ]
    headers = ["id", "failed before", "failed after", "given", "suggestion", "text"]
    print_table(headers, rows, "No approved lesson has a trigger.")
    if rows:
        print_note(
            "Counts are of conversations. A lower rate does not show that a lesson caused it."
        )


COMMANDS = [replay_command]
