"""The `inbox`, `approve` and `reject` commands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ultron.base.errors import InvalidInput
from ultron.cli.curation.filters import add_filter_options, parse_selection
from ultron.cli.evidence import EvidencePrinter, build_delivery_facts, serialize_conflict
from ultron.cli.kernel.memories import report_change, warn_about_omitted_pins
from ultron.cli.support import (
    confirm,
    format_count,
    json_option,
    open_brain,
    print_facts,
    print_json,
    print_note,
    sanitize,
    select_project,
    yes_option,
)

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.kernel.memory import Memory

SECTION = "Memory"


@click.command()
@add_filter_options
@json_option
def inbox(as_json: bool, **filters: Any) -> None:
    """List the waiting candidates, best first."""
    from ultron.curation.bulk import select_candidates
    from ultron.curation.comparer import Comparer
    from ultron.curation.presentation import describe_conflict
    from ultron.curation.review import PAGE_SIZE, count_pending
    from ultron.exchange.portable import build_serializer

    brain = open_brain()
    candidates = select_candidates(brain.memories, parse_selection(brain, **filters))
    printer = EvidencePrinter(brain, (candidate.id for candidate in candidates))
    comparer = Comparer(brain, None)
    conflicts = {each.id: comparer.find_conflict(each) for each in candidates[:PAGE_SIZE]}
    if as_json:
        to_portable = build_serializer(brain.projects)
        print_json(
            [
                to_portable(candidate.as_dict())
                | {"evidence": candidate.evidence or ""}
                | printer.serialize(candidate.id)
                | serialize_conflict(conflicts.get(candidate.id))
                for candidate in candidates
            ]
        )
        return
    names = brain.projects.get_names()
    for candidate in candidates:
        conflict = describe_conflict(comparer, conflicts.get(candidate.id))
        _print_candidate(
            brain, candidate, names.get(candidate.project, "global"), printer, conflict
        )
    pending_count = count_pending(brain)
    count = format_count(pending_count, "candidate")
    count = count if len(candidates) == pending_count else f"{len(candidates):,} of {count}"
    hint = "Decide with `ultron review`, or `ultron approve ID` and `ultron reject ID`."
    click.echo(f"{count}. {hint}" if pending_count else "The inbox is empty.")


def _print_candidate(
    brain: Brain, memory: Memory, project: str, printer: EvidencePrinter, conflict: str | None
) -> None:
    from ultron.curation.comparer import have_different_errors

    labels = [project, memory.kind, *memory.list_flags(), *(f"#{tag}" for tag in memory.tags)]
    similar = brain.memories.find(memory.similar_to) if memory.similar_to else None
    if similar and not have_different_errors(memory, similar):
        labels.append(f"resembles {memory.similar_to}")
    styled_labels = click.style(sanitize(" · ".join(labels)), dim=True)
    click.echo(f"{click.style(memory.id, fg='cyan')}  {styled_labels}")
    if memory.title:
        click.secho(f"  {sanitize(memory.title)}", bold=True)
    click.echo("  " + sanitize(memory.text).replace("\n", "\n  "))
    facts = build_delivery_facts(memory) | printer.build_facts(memory.id) | {"Conflict": conflict}
    if memory.evidence and memory.evidence != memory.text and not facts["Excerpts"]:
        click.secho(f"  “{' '.join(sanitize(memory.evidence).split())[:300]}”", dim=True)
    print_facts({f"  {name}": value for name, value in facts.items()})
    click.echo()


def _add_decision_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        json_option,
        yes_option,
        click.option("--dry-run", is_flag=True, help="List the selection and decide nothing."),
        click.option("--all", "everything", is_flag=True, help="The whole inbox."),
        add_filter_options,
        click.argument("ids", nargs=-1, metavar="[ID]..."),
    ):
        command = decorate(command)
    return command


@click.command()
@_add_decision_options
def approve(ids: Sequence[str], **options: Any) -> None:
    """Approve candidates, making them available to recall.

    Give ids, or filters or --all, which list the selection and ask first. With ids, --project and
    --global move the candidates first. A duplicate of a memory is reported and stays in the inbox.
    """
    target = select_project(options["project"], options["everywhere"]) if ids else None
    if ids:
        options |= {"project": None, "everywhere": False}
    brain = open_brain()

    def approve_candidate(memory_id: str) -> None:
        if not ids and brain.memories.get(memory_id).enforcement == "block":
            raise InvalidInput("It blocks tool calls, so it can be approved only by its id")
        if target:
            brain.memories.move(memory_id, brain.resolve_project_id(target, create=True))
        brain.approve(memory_id)

    _run_decision(brain, ("Approve", "Approved"), approve_candidate, ids, **options)


@click.command()
@_add_decision_options
def reject(ids: Sequence[str], **options: Any) -> None:
    """Reject candidates.

    Give ids, or filters or --all, which list the selection and ask first.
    """
    brain = open_brain()
    _run_decision(brain, ("Reject", "Rejected"), brain.reject, ids, **options)


def _run_decision(
    brain: Brain,
    verbs: tuple[str, str],
    decide: Callable[[str], object],
    ids: Sequence[str],
    everything: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    from ultron.curation.bulk import Selection, decide_candidates, select_candidates

    selection = parse_selection(brain, **filters)
    if bool(ids) == (everything or selection != Selection()):
        raise click.UsageError("Give either ids, or filters or --all.")
    if ids:
        expanded_ids = dict.fromkeys(map(brain.memories.complete, ids))
        candidates = [brain.memories.get(memory_id) for memory_id in expanded_ids]
    else:
        candidates = select_candidates(brain.memories, selection)
    summary = format_count(len(candidates), "candidate")
    if untrusted_count := sum(candidate.untrusted for candidate in candidates):
        summary += f" ({untrusted_count:,} untrusted)"
    if dry_run or not (ids or (yes and as_json)):
        _print_preview(brain, candidates)
    if dry_run:
        print_note(f"Would {verbs[0].lower()} {summary}.")
        if as_json:
            print_json({"ids": [each.id for each in candidates], "change": None, "skipped": {}})
        return
    if candidates and not ids:
        confirm(f"{verbs[0]} {summary}?", yes)
    with brain.memories.decision():
        change, skipped = decide_candidates(brain.memories, candidates, decide)
        # An id that is not a candidate is a mistake in the command, so the batch is rolled back.
        for candidate in candidates:
            if candidate.id in skipped and (candidate.status != "proposed" or len(ids) == 1):
                raise skipped[candidate.id]
    for memory_id, error in skipped.items():
        print_note(f"Skipped {memory_id}: {error}")
    if as_json:
        warn_about_omitted_pins(brain, change.memories)
        decided_ids = [memory.id for memory in change.memories]
        print_json({"ids": decided_ids, "change": change.batch, "skipped": skipped})
    else:
        report_change(brain, verbs[1], change, as_json)
    if skipped and not change.memories:
        raise SystemExit(1)


def _print_preview(brain: Brain, candidates: Sequence[Memory]) -> None:
    names = brain.projects.get_names()
    for memory in candidates:
        labels = [names.get(memory.project, "global"), memory.kind, *memory.list_flags()]
        print_note(f"{memory.id}  {' · '.join(labels)}\n  {' '.join(memory.text.split())}")


COMMANDS = [inbox, approve, reject]
