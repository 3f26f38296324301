"""Computes the field values that revert a decision."""

from collections.abc import Iterator
from typing import Any

from ultron.base.errors import Conflict, NotFound
from ultron.kernel.events import CREATION_EVENTS, replay_events
from ultron.kernel.memory import Memory
from ultron.kernel.reader import MemoryReader


def iter_reversals(reader: MemoryReader, batch: str) -> Iterator[tuple[Memory, dict[str, Any]]]:
    """Yield each memory that `batch` changed, with the values that revert it.

    The order is reversed, so a duplicate is retired before the memory it replaced is reactivated.
    """
    events = reader.events("batch = ? AND memory_id IS NOT NULL", [batch])
    if not events:
        raise NotFound(f"There is no change {batch!r} to undo")
    created = {event.memory_id for event in events if event.type in CREATION_EVENTS}
    for memory_id in dict.fromkeys(event.memory_id or "" for event in reversed(events)):
        memory = reader.get(memory_id)
        if memory.status == "forgotten":
            raise Conflict(f"{memory_id} is forgotten, which cannot be undone")
        history = reader.events("memory_id = ?", [memory_id])
        after = replay_events(event for event in history if event.seq <= events[-1].seq)[memory_id]
        previous_values: dict[str, Any] = {
            "status": "deprecated" if after.status == "active" else "rejected"
        }
        if memory_id not in created:
            before = replay_events(event for event in history if event.seq < events[0].seq)[
                memory_id
            ]
            previous_values = after.find_differences(
                before.as_dict() | {"updated_at": after.updated_at}
            )
        if previous_values.get("text") == "" or memory.find_differences(
            {name: getattr(after, name) for name in previous_values}
        ):
            raise Conflict(f"{memory_id} has changed since, or this was undone already")
        yield memory, previous_values
