"""The sources panel's tab that writes chosen memories to their repository."""

import time
from collections import defaultdict
from functools import partial
from typing import Any

from ultron.application.brain import Brain
from ultron.base.errors import Conflict
from ultron.exchange.documents.team_sharing import SharePlan, apply_share, list_copies, plan_share
from ultron.exchange.documents.team_targets import TARGETS
from ultron.kernel.memory import SHAREABLE
from ultron_widgets.kit import (
    Action,
    Column,
    Content,
    Empty,
    Form,
    Notice,
    Row,
    Select,
    Table,
    Text,
    confirmation,
)


def build_sharing_table(brain: Brain) -> Table:
    return Table(
        partial(_list_rows, brain),
        ["memory", "project", "kind", Column("shared_in", "Shared in")],
        key="id",
        filters=["project", "kind"],
        actions=[
            Action("Share…", partial(_build_share_form, brain), bulk=True),
            Action(
                "Unshare…",
                lambda rows: _build_preview(brain, rows, remove=[row["id"] for row in rows]),
                bulk=True,
                when=lambda row: row["shared_in"],
            ),
        ],
        empty=Empty("Nothing to share", "A project's approved memories can be shared from here."),
        export="team-memory",
    )


def _list_rows(brain: Brain) -> list[Row]:
    targets = defaultdict(set)
    for copy in list_copies(brain, "1", []):
        targets[copy.memory_id].add(copy.target)
    project_names = {project.id: project.name for project in brain.projects.list_all()}
    memories = brain.memories.where(
        f"{SHAREABLE} AND project IS NOT NULL ORDER BY updated_at DESC", {"now": time.time()}
    )
    return [
        {
            "id": memory.id,
            "memory": memory.text,
            "project_id": memory.project,
            "project": project_names.get(memory.project or ""),
            "kind": memory.kind,
            "shared_in": ", ".join(sorted(targets.get(memory.id, ()))) or None,
        }
        for memory in sorted(memories, key=lambda memory: memory.id not in targets)
    ]


def _build_share_form(brain: Brain, rows: list[Row]) -> Form:
    def show_preview(values: dict[str, Any]) -> Content:
        ids = [row["id"] for row in rows]
        return _build_preview(brain, rows, ids=ids, targets=[values["target"]])

    labels = {name: name for name in TARGETS} | {"team": "Team memory (.ultron-team/)"}
    return Form(
        Select("target", labels, label="Write to"), on_submit=show_preview, submit="Preview"
    )


def _build_preview(brain: Brain, rows: list[Row], **options: Any) -> Content:
    if len({row["project_id"] for row in rows}) > 1:
        return Notice("Select the memories of one project.", tone="warn")
    build_plan = partial(plan_share, brain, project=rows[0]["project_id"], **options)
    plan = build_plan()

    def write_files() -> str:
        # A memory may have been edited or made private while the preview was open.
        if (current_plan := build_plan()).files != plan.files:
            raise Conflict("The memories or files changed after this preview; open it again.")
        apply_share(brain, current_plan)
        return f"Files changed in {plan.root}: {len(plan.files):,}. Review and commit them."

    return [
        _build_change_table(brain, plan),
        confirmation(f"These files are in {plan.root}.", "Write files", write_files, "primary")
        if plan.has_writes
        else Text("No file would change."),
    ]


def _build_change_table(brain: Brain, plan: SharePlan) -> Table:
    memories = brain.memories.many(change.memory_id for change in plan.changes)
    rows = [
        {
            "action": change.action,
            "file": change.path,
            "memory": memories[change.memory_id].text if change.memory_id in memories else None,
            "reason": change.reason,
        }
        for change in plan.changes
        if change.action != "unchanged"
    ]
    columns: list[Column | str] = [Column("action", format="badge"), "file", "memory", "reason"]
    return Table(rows, columns, page_size=6, search=False, export=None, empty="Up to date.")
