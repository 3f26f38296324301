"""The toast that reports a change to memories and can undo it."""

from ultron.application.brain import Brain
from ultron.kernel.writer import Change
from ultron_widgets.kit import Toast


def build_undo_toast(brain: Brain, verb: str, change: Change) -> Toast:
    def undo() -> str:
        brain.memories.undo(change.batch)
        return "Undone"

    if not change.memories:
        return Toast("Nothing changed", "warn")
    return Toast(f"{verb} {format_memory_count(len(change.memories))}", undo=undo)


def format_memory_count(count: int) -> str:
    return "1 memory" if count == 1 else f"{count:,} memories"
