"""The form inputs for a memory's `triggers`, `enforcement` and `example_queries`."""

from typing import Any

from ultron.application.brain import Brain
from ultron.base.constants import GLOBAL
from ultron.base.errors import UltronError
from ultron.kernel.memory import TRIGGER_KINDS, Memory
from ultron_widgets.kit import Content, Editor, Inline, Live, Select, Stack, Text, Toggle, formatted

_LABELS = {
    "paths": "Paths",
    "commands": "Commands",
    "errors": "Errors",
    "example_queries": "Example queries",
}
_PLACEHOLDERS = {
    "paths": "One glob per line",
    "commands": "One prefix per line",
    "errors": "One substring per line",
    "example_queries": "One prompt per line",
}


class DeliveryInputs:
    """The part of a form for these fields, filled from `memory`."""

    def __init__(self, brain: Brain, memory: Memory, project: Select) -> None:
        self._brain, self._project = brain, project
        self._editors = {
            name: Editor(
                name,
                "\n".join(values),
                rows=2,
                mono=name in TRIGGER_KINDS,
                live=name in TRIGGER_KINDS,
                label=_LABELS[name],
                placeholder=_PLACEHOLDERS[name],
            )
            for name, values in _get_lists(memory).items()
        }
        self._block_toggle = Toggle(
            "enforcement",
            memory.enforcement == "block",
            label="Block: deny calls that match a command or path",
        )
        self.content: Content = [
            Inline([self._editors[kind] for kind in TRIGGER_KINDS]),
            self._block_toggle,
            Live(self._render_preview),
            self._editors["example_queries"],
        ]
        for field in (project, self._block_toggle, *(self._editors[k] for k in TRIGGER_KINDS)):
            field.in_preview = True

    def read_changes(self) -> dict[str, Any]:
        """Return the memory fields whose inputs have changed."""
        changed = {name for name, editor in self._editors.items() if editor.value != editor.initial}
        lists = self._read_lists()
        changes: dict[str, Any] = {}
        if changed.intersection(TRIGGER_KINDS):
            changes["triggers"] = {kind: lists[kind] for kind in TRIGGER_KINDS}
        if "example_queries" in changed:
            changes["example_queries"] = lists["example_queries"]
        if self._block_toggle.value != self._block_toggle.initial:
            changes["enforcement"] = "block" if self._block_toggle.value else "inform"
        return changes

    def _read_lists(self) -> dict[str, list[str]]:
        return {
            name: [line for line in editor.value.splitlines() if line.strip()]
            for name, editor in self._editors.items()
        }

    def _render_preview(self) -> Content:
        lists = self._read_lists()
        triggers = {kind: lists[kind] for kind in TRIGGER_KINDS if lists[kind]}
        if not triggers:
            return None
        try:
            preview = self._brain.preview_triggers(triggers, self._project.value or GLOBAL)
        except UltronError as error:  # such as a trigger that is only partly typed
            return Text(str(error), "muted")
        examples = [
            Inline(Text(f"{formatted(e.at, 'date')} {e.role}", "muted"), Text(e.text, "mono"))
            for e in preview.examples
        ]
        summary = preview.summarize(is_blocking=self._block_toggle.value)
        return Stack(Text(summary), examples, tight=True)


def _get_lists(memory: Memory) -> dict[str, list[str]]:
    lists = {kind: memory.triggers.get(kind, []) for kind in TRIGGER_KINDS}
    return lists | {"example_queries": list(memory.example_queries)}
