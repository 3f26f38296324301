"""`ultron capture`: process transcripts, and report the state of the queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ultron.cli.support import (
    format_count,
    json_option,
    open_brain,
    print_json,
    print_note,
    print_table,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.capture.queue import Health
    from ultron.capture.result import MiningResult

SECTION = "Memory"
_RESULT_FIELDS = ("transcripts", "prompts", "bytes_read", "switched_off", "problems")
_CANDIDATE_FIELDS = ("id", "project", "kind", "text", "evidence", "confidence", "untrusted")


@click.command("capture")
@click.argument("transcripts", nargs=-1, metavar="[TRANSCRIPT]...")
@click.option("--history", is_flag=True, help="Mine all past conversations of the assistants.")
@click.option("--project", "-p", metavar="P", help="Use this project, not each conversation's.")
@click.option("--dry-run", is_flag=True, help="Show what would be proposed, and store nothing.")
@click.option("--status", is_flag=True, help="Only report what is waiting or failing.")
@click.option("--dismiss", is_flag=True, help="Remove failing transcripts from the queue.")
@json_option
def capture_command(
    transcripts: tuple[str, ...],
    history: bool,
    project: str | None,
    dry_run: bool,
    status: bool,
    dismiss: bool,
    as_json: bool,
) -> None:
    """Propose memories from transcripts, or directories of them.

    Only the unread part of each is processed. With no TRANSCRIPT, the queue is processed.
    """
    from ultron.application import capture
    from ultron.capture import runner
    from ultron.capture.queue import Queue

    if bool(transcripts) + history + (status or dismiss) > 1:
        raise click.UsageError("Give one of: transcripts, --history, --status, --dismiss.")
    if (project and not transcripts) or (dry_run and not (transcripts or history)):
        raise click.UsageError("--project needs transcripts; --dry-run needs them or --history.")
    brain = open_brain()
    if dismiss:
        print_note(f"Dismissed {format_count(Queue(brain.store).dismiss_failing(), 'transcript')}.")
    if status or dismiss:
        _print_health(capture.health(brain), as_json)
        return
    if transcripts:
        project_id = brain.resolve_project_id(project, create=not dry_run) if project else None
        result = capture.capture(brain, transcripts, dry_run=dry_run, project=project_id)
    elif history:
        result = capture.mine_history(brain, dry_run=dry_run)
    else:
        result = runner.drain_queue(brain, brain.engine, now=True)
    print_mining_result(brain, result, dry_run, as_json)


def print_mining_result(brain: Brain, result: MiningResult, dry_run: bool, as_json: bool) -> None:
    """Print `result`, and exit with status 1 if a transcript failed."""
    from ultron.curation.ranking import rank_candidates
    from ultron.kernel.memory import Memory

    if not dry_run:
        stored = [candidate for candidate in result.found if isinstance(candidate, Memory)]
        result.found = [*rank_candidates(brain.memories, stored)]
    names = brain.projects.get_names()
    rows = [
        {name: getattr(candidate, name) for name in _CANDIDATE_FIELDS}
        | {"project": names.get(candidate.project, candidate.project)}
        for candidate in (result.found if as_json else result.best)
    ]
    if as_json:
        fields = {name: getattr(result, name) for name in _RESULT_FIELDS}
        print_json({**fields, "dry_run": dry_run, "candidates": rows})
    else:
        columns = ["id", "project", "kind", "text"][dry_run:]
        cells = ([row[column] for column in columns] for row in rows)
        print_table(columns, cells, "Nothing new to propose.")
        print_note(_format_summary(result, dry_run))
    for message in (*result.notes, *result.problems):
        print_note(message)
    if result.problems:
        raise SystemExit(1)


def _format_summary(result: MiningResult, dry_run: bool) -> str:
    summary = f"Read {format_count(result.prompts, 'new prompt')}"
    summary += f" in {format_count(result.transcripts, 'transcript')}."
    if result.switched_off:
        summary += f" Capture is switched off for {result.switched_off:,} more."
    if result.found:
        shown = f" (the best {len(result.best)} are above)" if result.best != result.found else ""
        outcome = "would be proposed" if dry_run else "proposed; `ultron review` goes through them"
        summary += f" {format_count(len(result.found), 'candidate')}{shown} {outcome}."
    return summary


def _print_health(health: Health, as_json: bool) -> None:
    from dataclasses import asdict

    if as_json:
        print_json({"ok": health.ok, **asdict(health)})
    else:
        click.echo(f"{health.summary}.")
        if health.skipped_lines:
            count = format_count(health.skipped_lines, "line")
            print_note(f"Skipped so far as damaged or too long: {count}.")
    if not health.ok:
        raise SystemExit(1)


COMMANDS = [capture_command]
