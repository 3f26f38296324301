"""Importing and exporting memories."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ultron.cli.support import (
    format_count,
    json_option,
    only_project_option,
    open_brain,
    print_json,
    print_note,
    print_result,
)

if TYPE_CHECKING:
    from ultron.exchange.importing import ImportResult
    from ultron.history.chat_logs.importing import ChatLogResult

SECTION = "Memory"


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--approve", is_flag=True, help="Make them active, instead of candidates.")
@click.option("--project", "-p", metavar="P", help="The project of memories that name none.")
@click.option("--dry-run", is_flag=True, help="Report the result, and store nothing.")
@json_option
def import_command(
    path: Path, approve: bool, project: str | None, dry_run: bool, as_json: bool
) -> None:
    """Import memories from a file or directory.

    PATH is JSON Lines, JSON or CSV; Markdown such as CLAUDE.md or an auto-memory directory;
    the data of mem0, claude-mem, basic-memory, MemPalace, the MCP memory server or ULTRON Control
    Center; assistants' transcripts; or SpecStory and aider logs, which go to the history.
    Importing twice changes nothing. Markdown is followed from then on: see `ultron sources`.
    """
    from ultron.cli.capture import print_mining_result
    from ultron.exchange.sources import import_path

    brain = open_brain()
    imported, capture_result, conversations = import_path(
        brain, brain.engine, path, approve=approve, project=project, dry_run=dry_run
    )
    if imported and capture_result and as_json:
        print_json({"imported": imported, "mined": capture_result})
        raise SystemExit(bool(capture_result.problems))
    if conversations:
        _print_with_conversations(imported, conversations, as_json)
    elif imported:
        _print_result(imported, as_json)
    if capture_result:
        if approve:
            print_note("What is mined from conversations always waits for review.")
        print_mining_result(brain, capture_result, dry_run, as_json)


def _print_with_conversations(
    imported: ImportResult | None, logs: ChatLogResult, as_json: bool
) -> None:
    """Exit with status 1 if a log was unreadable, or the history is off and PATH has only logs."""
    total = format_count(logs.read, "conversation")
    if as_json:
        print_json((asdict(imported) if imported else {}) | {"conversations": logs})
    elif imported:
        _print_result(imported, as_json)
    for problem in logs.problems:
        print_note(problem)
    if not logs.history_enabled:
        print_note(
            f"Did not import {total} from SpecStory or aider logs, because the history is off."
            " Turn it on with `ultron history index`, then import again."
        )
    elif not as_json:
        details = {
            "new messages": logs.messages,
            "forgotten or past history.retention_days": logs.excluded,
            "turns withheld (private, or capture was off)": logs.withheld_turns,
        }
        summary = f"{'Would store' if logs.dry_run else 'Stored'} {logs.stored:,} of {total}"
        parts = (f"; {label}: {count:,}" for label, count in details.items() if count)
        click.echo(f"{summary} in the history{''.join(parts)}.")
    if logs.problems or not (logs.history_enabled or imported):
        raise SystemExit(1)


def _print_result(report: ImportResult, as_json: bool) -> None:
    print_import_notes(report)
    print_result(as_json, report, describe_import(report))


def print_import_notes(report: ImportResult) -> None:
    for message in report.skipped.values():
        print_note(f"Skipped {message}")
    if report.degraded:
        print_note(f"They can be found by keywords only, for now: {report.degraded}")
    for requested_id, new_id in list(report.renamed.items())[:10]:
        print_note(f"The id {requested_id} belongs to another memory, so that row's is {new_id}.")
    if report.blocking:
        print_note(f"Active with enforcement block: {', '.join(report.blocking)}.")
    if report.pending_blocks:
        print_note(
            "An imported block takes effect once you approve it in `ultron review`:"
            f" {', '.join(report.pending_blocks)}."
        )


def describe_import(report: ImportResult) -> str:
    details = {
        "waiting for `ultron review`": report.candidates,
        "with no project yet": report.unassigned,
        "private": report.private,
        "approved from the inbox": report.approved,
        "superseded": report.superseded,
        "retired": report.retired,
        "restored": report.restored,
        "updated": report.updated,
        "known already": report.duplicates,
        "left out as forgotten": report.forgotten,
        "redacted": report.redacted,
        "given a new id": len(report.renamed),
    }
    summary = f"{'Would add' if report.dry_run else 'Added'} {report.added:,} of {report.read:,}"
    parts = [summary, *(f"{count:,} {label}" for label, count in details.items() if count)]
    return "; ".join(parts) + "."


@click.command()
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["jsonl", "markdown", "csv"]),
    default="jsonl",
    help="Default: jsonl.",
)
@only_project_option
@click.option("--include-private", is_flag=True, help="Export private memories too.")
@click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl.")
def export(output_format: str, project: str | None, include_private: bool, as_json: bool) -> None:
    """Write the brain to standard output.

    JSON Lines has memories and candidates with their history, and `ultron import` reads it back.
    Markdown has the active memories. Private memories are omitted and counted on stderr.
    """
    from ultron.exchange.exporting import Exporter

    if as_json and output_format != "jsonl":
        raise click.UsageError(f"Give --json or --format {output_format}, not both.")
    brain = open_brain()
    project_id = brain.projects.require(project).id if project else None
    exporter = Exporter(brain, project_id, include_private=include_private)
    writers = {
        "jsonl": exporter.iter_json_lines,
        "markdown": exporter.iter_markdown,
        "csv": exporter.iter_csv,
    }
    sys.stdout.buffer.writelines(chunk.encode() for chunk in writers[output_format]())
    sys.stdout.buffer.flush()
    if exporter.omitted_count:
        count = format_count(exporter.omitted_count, "private memory", "private memories")
        print_note(f"Omitted {count}; --include-private exports everything.")


COMMANDS = [import_command, export]
