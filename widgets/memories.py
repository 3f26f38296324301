"""The rows, badges and edit form of a memory, shared by all panels."""

from collections.abc import Callable, Iterable
from typing import Any

from ultron.application.brain import Brain
from ultron.base.records import to_list
from ultron.base.times import parse_time
from ultron.curation.browsing import get_project_labels
from ultron.kernel.memory import KINDS, Memory
from ultron_widgets.delivery_fields import DeliveryInputs
from ultron_widgets.kit import (
    Badge,
    Editor,
    Form,
    Inline,
    Outcome,
    Row,
    Select,
    TextInput,
    Toggle,
    formatted,
)


def build_memory_rows(brain: Brain, memories: Iterable[Memory]) -> list[Row]:
    labels = get_project_labels(brain)
    return [
        memory.as_dict()
        | {
            "project": labels.get(memory.project, memory.project),
            "state": [memory.status, *memory.list_flags()],
        }
        for memory in memories
    ]


def build_badges(brain: Brain, memory: Memory, *extra_labels: str) -> Inline:
    project = get_project_labels(brain).get(memory.project, str(memory.project))
    return Inline(
        Badge(project, "info"),
        [Badge(label) for label in (memory.kind, *extra_labels, *memory.list_flags())],
    )


def build_edit_form(
    brain: Brain, memory: Memory, save: Callable[[dict[str, Any]], Outcome], submit: str = "Save"
) -> Form:
    """`save` receives only the changed fields, so it preserves concurrent edits to others."""
    expiry = formatted(memory.expires_at, "date") if memory.expires_at else ""
    text_editor = Editor("text", memory.text, rows=4, hint=f"Ctrl+Enter: {submit.lower()}")
    project_select = Select("project", get_project_labels(brain), memory.project)
    inline_fields = [
        project_select,
        Select("kind", KINDS, memory.kind),
        TextInput("tags", ", ".join(memory.tags), placeholder="comma, separated"),
        TextInput("expires_at", expiry, kind="date", label="Expires"),
    ]
    private_toggle = Toggle(
        "sensitivity",
        memory.sensitivity == "private",
        label="Private: never give it to an assistant",
    )
    delivery_inputs = DeliveryInputs(brain, memory, project_select)
    parsers: dict[str, Callable[[Any], Any]] = {
        "tags": to_list,
        "expires_at": lambda day: parse_time(f"{day}T23:59:59") if day else None,
        "sensitivity": lambda checked: "private" if checked else "normal",
    }

    def submit_changes(_: object) -> Outcome:
        fields = (text_editor, *inline_fields, private_toggle)
        changes = {field.name: field.value for field in fields if field.value != field.initial}
        parsed = {name: parse(changes[name]) for name, parse in parsers.items() if name in changes}
        return save(changes | parsed | delivery_inputs.read_changes())

    return Form(
        text_editor,
        Inline(inline_fields),
        delivery_inputs.content,
        private_toggle,
        on_submit=submit_changes,
        submit=submit,
    )
