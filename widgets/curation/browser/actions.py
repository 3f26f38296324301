"""The browser's actions on memories. All except Forget can be undone."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ultron.application.forgetting import describe_extent
from ultron.curation.browsing import get_project_labels
from ultron.kernel.memory import KINDS, Draft, Memory
from ultron_widgets.delivery_fields import DeliveryInputs
from ultron_widgets.kit import (
    Action,
    Editor,
    Form,
    Inline,
    Notice,
    Outcome,
    Row,
    Select,
    Stack,
    Table,
    Toast,
)
from ultron_widgets.memories import build_edit_form
from ultron_widgets.undo_toast import build_undo_toast, format_memory_count

if TYPE_CHECKING:
    from ultron.application.brain import Brain
    from ultron.kernel.writer import Change


def build_actions(brain: Brain, is_enabled: Callable[[], bool]) -> list[Action]:
    memories = brain.memories

    def build_bulk_action(
        label: str, verb: str, operation: Callable[[list[str]], Change], when: Any
    ) -> Action:
        return Action(
            label,
            lambda rows: build_undo_toast(brain, verb, operation(_list_ids(rows))),
            bulk=True,
            when=lambda row: is_enabled() and when(row),
        )

    def edit(row: Row) -> Form:
        def save(changes: dict[str, Any]) -> Toast:
            return build_undo_toast(brain, "Edited", memories.edit(row["id"], **changes))

        return build_edit_form(brain, memories.get(row["id"]), save)

    def move(rows: list[Row]) -> Form:
        def save(values: dict[str, Any]) -> Toast:
            return build_undo_toast(
                brain, "Moved", memories.move(_list_ids(rows), values["project"])
            )

        return Form(Select("project", get_project_labels(brain)), on_submit=save, submit="Move")

    def build_forget_question(rows: list[Row]) -> Stack:
        extent = describe_extent(brain, _list_ids(rows))
        question = Notice(
            f"Erase {format_memory_count(len(extent))}, with every revision and every copy"
            " that ULTRON holds? This cannot be undone. To keep the history, deprecate instead.",
            tone="warn",
        )
        return Stack(question, Table(extent, key="id", search=False, export=None))

    def forget(rows: list[Row]) -> Outcome:
        forgotten = memories.forget(_list_ids(rows))
        message = f"Forgot {format_memory_count(len(forgotten.ids))}."
        if forgotten.unreached:
            return Toast(
                f"{message} Copies may remain in: {'; '.join(forgotten.unreached)}", "warn"
            )
        return message

    def is_active(row: Row) -> bool:
        return bool(row["status"] == "active")

    def is_proposed(row: Row) -> bool:
        return bool(row["status"] == "proposed")

    def is_retired(row: Row) -> bool:
        expired = is_active(row) and (row["expires_at"] or time.time() + 1) < time.time()
        return expired or row["status"] not in ("active", "proposed")

    return [
        Action("Edit", edit, when=lambda _: is_enabled()),
        build_bulk_action("Approve", "Approved", memories.approve, is_proposed),
        build_bulk_action(
            "Pin", "Pinned", memories.pin, lambda row: is_active(row) and not row["pinned"]
        ),
        build_bulk_action(
            "Unpin",
            "Unpinned",
            partial(memories.pin, pinned=False),
            lambda row: is_active(row) and row["pinned"],
        ),
        Action("Move", move, bulk=True, when=lambda _: is_enabled()),
        build_bulk_action("Deprecate", "Deprecated", memories.deprecate, is_active),
        build_bulk_action("Restore", "Restored", memories.restore, is_retired),
        Action(
            "Forget",
            forget,
            bulk=True,
            tone="danger",
            when=lambda _: is_enabled(),
            confirm=build_forget_question,
        ),
    ]


def build_new_memory_form(brain: Brain) -> Form:
    project_select = Select("project", get_project_labels(brain))
    delivery_inputs = DeliveryInputs(brain, Memory(""), project_select)

    def save(values: dict[str, Any]) -> str:
        fields = {name: values[name] for name in ("text", "project", "kind")}
        memory = brain.memories.remember(Draft(**fields, **delivery_inputs.read_changes()))
        removed = (
            f" Removed before saving: {', '.join(memory.redacted)}." if memory.redacted else ""
        )
        return f"Remembered.{removed}"

    return Form(
        Editor("text", rows=3, placeholder="Deploys go through staging first."),
        Inline(project_select, Select("kind", KINDS, "fact")),
        delivery_inputs.content,
        on_submit=save,
        submit="Remember",
    )


def _list_ids(rows: list[Row]) -> list[str]:
    return [row["id"] for row in rows]
