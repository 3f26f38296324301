"""The sources panel: the followed documents, their memories and their problems."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from ultron.application.brain import Brain
from ultron.base.errors import InvalidInput
from ultron.clients.interface import get_user_directory
from ultron.exchange.documents.registry import Registry
from ultron.exchange.documents.service import SourceStatus
from ultron.exchange.documents.staleness import find_stale_memories
from ultron.exchange.importing import ImportResult
from ultron.kernel.memory import LIVE
from ultron_widgets.exchange.sharing import build_sharing_table
from ultron_widgets.kit import (
    Action,
    Button,
    Column,
    Content,
    Empty,
    Facts,
    Form,
    Goto,
    Notice,
    Panel,
    Row,
    Table,
    Tabs,
    Text,
    TextInput,
    Toast,
    Toggle,
)

_RESULT_LABELS = {
    "added": "new",
    "candidates": "waiting for review",
    "approved": "approved",
    "superseded": "superseded",
    "updated": "updated",
    "restored": "restored",
    "retired": "retired",
}


def sources_panel(brain: Brain, tab: str | None = None) -> Panel:
    """`tab` is Sources, Files, Memories or Team memory. `panel.frame` has that tab's rows."""
    add_source = partial(_build_add_form, brain)
    empty = Empty(
        "No sources yet",
        "Add a repository, and ULTRON follows its CLAUDE.md, AGENTS.md, rules and decisions.",
        Button("Add a source…", add_source, tone="primary"),
    )
    tabs = {
        "Sources": partial(_build_source_table, brain, empty),
        "Files": partial(_build_file_table, brain),
        "Memories": partial(_build_memory_table, brain),
        "Team memory": partial(build_sharing_table, brain),
    }
    if tab is not None and tab not in tabs:
        raise InvalidInput(f"tab must be one of {', '.join(tabs)}, not {tab!r}")
    return Panel(
        brain,
        "Sources",
        Tabs(tabs, tab),
        about="When a followed document changes, its memories change with it.",
        tools=[
            Button("Add…", add_source),
            Button("Check all", lambda: _report_result(brain.sources.check())),
        ],
    )


def _build_source_table(brain: Brain, empty: Empty) -> Table:
    def set_trust(is_trusted: bool, row: Row) -> Toast:
        apply, revert = brain.sources.trust, brain.sources.untrust
        if not is_trusted:
            apply, revert = revert, apply
        apply(row["id"])
        outcome = "become active without review" if is_trusted else "wait for review"
        return Toast(f"New statements {outcome}.", undo=partial(revert, row["id"]))

    return Table(
        partial(_list_source_rows, brain),
        [
            "source",
            Column("state", format="badge"),
            *("trusted", "files", "memories", "waiting", "skipped", "stale"),
            Column("checked_at", "Last read", "ago"),
        ],
        key="id",
        actions=[
            Action("Check now", lambda row: _report_result(brain.sources.check(row["id"]))),
            Action(
                "Trust",
                partial(set_trust, True),
                confirm="Whoever can change these files can then add memories without your review."
                " A block rule still waits for your approval.",
                when=lambda row: not row["trusted"],
            ),
            Action("Stop trusting", partial(set_trust, False), when=lambda row: row["trusted"]),
            Action("Stop following…", partial(_build_remove_form, brain), tone="danger"),
        ],
        detail=_build_source_detail,
        empty=empty,
        export="sources",
    )


def _build_source_detail(row: Row) -> Content:
    waiting_notice = Notice(
        f"Changes that wait for your review: {row['waiting']:,}.",
        Button("Open the inbox", lambda: Goto("inbox")),
    )
    return [
        Facts({"Path": row["path"], "Project": row["project"], "Branch": row["branch"]}),
        [Notice(f"Not followed now: {row['detail']}.", tone="warn")] if row["detail"] else [],
        [waiting_notice] if row["waiting"] else [],
        [Notice(problem, tone="warn") for problem in row["problems"]],
    ]


def _build_file_table(brain: Brain) -> Table:
    def list_rows() -> list[Row]:
        return [
            {
                "path": file.path,
                "source": _format_source(brain, source),
                "file": _format_file(source, file.path),
                "format": file.format,
                "state": file.problem or "ok",
                "statements": len(file.memory_ids),
                "memory_ids": file.memory_ids,
            }
            for source in brain.sources.list_all()
            for file in brain.sources.list_files(source.id)
        ]

    return Table(
        list_rows,
        ["file", "source", "format", Column("state", format="badge"), "statements"],
        key="path",
        filters=["source", "state"],
        actions=[
            Action(
                "Its memories",
                lambda row: Goto("browser", ids=row["memory_ids"]),
                when=lambda row: row["memory_ids"],
            )
        ],
        empty="The files of a source are listed here.",
        export="source-files",
    )


def _build_memory_table(brain: Brain) -> Table:
    return Table(
        lambda: _list_memory_rows(brain, brain.sources.list_all()),
        ["memory", "file", "line", Column("state", format="badge"), "reason"],
        key="key",
        filters=["source", "state"],
        actions=[
            Action(
                "Open in the browser",
                lambda rows: Goto("browser", ids=[row["id"] for row in rows]),
                bulk=True,
            ),
            Action(
                "Review",
                lambda _: Goto("inbox"),
                bulk=True,
                when=lambda row: row["state"] == "waiting",
            ),
        ],
        empty="The memories of a source are listed here, with their lines.",
        export="source-memories",
    )


def _list_source_rows(brain: Brain) -> list[Row]:
    sources = brain.sources.list_all()
    memory_rows = _list_memory_rows(brain, sources)
    stale_ids = {(row["source_id"], row["id"]) for row in memory_rows if row["state"] == "stale"}
    stale_counts = Counter(source_id for source_id, _ in stale_ids)
    project_names = {project.id: project.name for project in brain.projects.list_all()}
    return [
        {
            "id": source.id,
            "source": _format_source(brain, source),
            "path": source.path,
            "project": project_names.get(source.project or ""),
            "branch": source.branch,
            "state": source.state,
            "detail": source.detail,
            "trusted": source.trusted,
            "files": source.file_count,
            "memories": source.active_count,
            "waiting": source.pending_count,
            "skipped": len(source.skipped),
            "stale": stale_counts[source.id],
            "problems": [
                f"{_format_file(source, path)} is skipped: {problem}."
                for path, problem in source.skipped.items()
            ],
            "checked_at": source.checked_at or None,
        }
        for source in sources
    ]


def _list_memory_rows(brain: Brain, sources: list[SourceStatus]) -> list[Row]:
    if not sources:
        return []
    registry = Registry(brain.store)
    reasons = {stale.memory_id: stale.detail for stale in find_stale_memories(brain)}
    rows = []
    for source in sources:
        label = _format_source(brain, source)
        for path in sorted(registry.get_files(source.id)):
            links = registry.list_file_links(path)
            memories = brain.memories.many(link.memory_id for link in links)
            for index, link in enumerate(links):
                if (memory := memories.get(link.memory_id)) is None or memory.status not in LIVE:
                    continue
                state = "stale" if memory.id in reasons else "active"
                rows.append(
                    {
                        "key": f"{path}:{index}:{memory.id}",
                        "id": memory.id,
                        "source_id": source.id,
                        "source": label,
                        "memory": memory.text,
                        "file": _format_file(source, path),
                        "line": link.line,
                        "state": "waiting" if memory.status == "proposed" else state,
                        "reason": reasons.get(memory.id),
                    }
                )
    return rows


def _build_add_form(brain: Brain) -> Form:
    def add_source(values: dict[str, Any]) -> Toast:
        if not (path := values["path"].strip()):
            raise InvalidInput("Enter the path of a repository, a directory or a Markdown file.")
        return _report_result(brain.sources.add(path, approve=values["approve"]))

    return Form(
        TextInput(
            "path", label="Repository, directory or Markdown file", placeholder="~/code/shop"
        ),
        Toggle("approve", label="Approve its present statements without review"),
        on_submit=add_source,
        submit="Follow",
    )


def _build_remove_form(brain: Brain, row: Row) -> Form:
    def remove_source(values: dict[str, Any]) -> str:
        result = brain.sources.remove(row["id"], retire=values["retire"])
        return f"Stopped following {row['source']}. Memories retired: {result.retired:,}."

    return Form(
        Text(f"Changes in {row['source']} will no longer reach its memories."),
        Toggle("retire", label="Also retire the memories that only this source states"),
        on_submit=remove_source,
        submit="Stop following",
        tone="danger",
    )


def _report_result(result: ImportResult) -> Toast:
    counts = {label: getattr(result, name) for name, label in _RESULT_LABELS.items()}
    summary = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    text = f"Memories: {summary}." if summary else "No memory changed."
    if result.blocking:
        text += f" Block rules now active: {', '.join(result.blocking)}."
    if result.skipped:
        first_message = next(iter(result.skipped.values()))
        return Toast(f"{text} Files skipped: {len(result.skipped):,}. {first_message}", "warn")
    return Toast(text)


def _format_source(brain: Brain, source: SourceStatus) -> str:
    path, user_directory = Path(source.path), get_user_directory(brain.home)
    is_inside = path.is_relative_to(user_directory)
    return str("~" / path.relative_to(user_directory) if is_inside else path)


def _format_file(source: SourceStatus, path: str) -> str:
    return os.path.basename(path) if path == source.path else os.path.relpath(path, source.path)
