"""Exports memories as JSON Lines, Markdown or CSV. Forgotten memories are never included."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ultron.base.markdown_text import escape_line, format_list_item
from ultron.base.records import format_csv
from ultron.base.times import format_iso
from ultron.exchange.portable import build_serializer
from ultron.exchange.private_filter import PrivateFilter
from ultron.kernel.context import Context
from ultron.kernel.events import Event
from ultron.kernel.memory import FIELDS, KINDS, RECALLABLE, Memory

_PAGE_SIZE = 2_000
_HEADINGS = {kind: f"{kind.title()}s" for kind in KINDS} | {"fix": "Fixes", "summary": "Summaries"}
_IN_PROJECT = "(:project IS NULL OR project = :project)"
_IN_PAGE = f"number BETWEEN :first AND :last AND status != 'forgotten' AND {_IN_PROJECT}"


class Exporter:
    def __init__(
        self, context: Context, project: str | None = None, *, include_private: bool = False
    ) -> None:
        """`project` is a project id, or None for all memories."""
        self._context, self._project, self._include_private = context, project, include_private
        self.omitted_count = 0
        """The number of private memories omitted so far."""

    def iter_json_lines(self) -> Iterator[str]:
        encode = json.JSONEncoder(ensure_ascii=False).encode
        for row in self.iter_rows():
            # Some readers treat these characters as line separators.
            line = encode(row).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
            yield line.replace("\x85", "\\u0085") + "\n"

    def iter_csv(self) -> Iterator[str]:
        columns, rows = (*FIELDS, "project_aliases"), self.iter_rows(history=False)
        yield format_csv(
            {name: _format_cell(name, row.get(name)) for name in columns} for row in rows
        )

    def iter_markdown(self) -> Iterator[str]:
        """Yield the recallable memories, grouped by project and kind."""
        names = self._context.projects.get_names() | {None: "Everywhere"}
        memories = self._context.memories.where(
            f"{RECALLABLE} AND {_IN_PROJECT} ORDER BY project, kind, created_at",
            {"now": time.time(), "project": self._project},
        )
        included = [m for m in memories if self._include_private or m.sensitivity != "private"]
        self.omitted_count += len(memories) - len(included)
        yield "# Memories\n"
        for project_id, project_memories in groupby(included, lambda memory: memory.project):
            yield f"\n## {escape_line(names[project_id])}\n"
            for kind, kind_memories in groupby(project_memories, lambda memory: memory.kind):
                yield f"\n### {_HEADINGS[kind]}\n\n"
                yield from (format_list_item(memory.text, memory.title) for memory in kind_memories)

    def iter_rows(self, *, history: bool = True) -> Iterator[dict[str, Any]]:
        """Yield each memory and candidate in portable form, with its events if `history`."""
        context = self._context
        serialize = build_serializer(context.projects)
        with context.store.snapshot():
            private_filter = None if self._include_private else PrivateFilter(context.memories)
            for memory, events in self._iter_memories(history):
                if private_filter:
                    if private_filter.is_private(memory):
                        self.omitted_count += 1
                        continue
                    memory, events = private_filter.strip_private_text(memory, events)
                fields = serialize(memory.as_dict())
                row = {name: value for name, value in fields.items() if value not in (None, (), {})}
                if events:
                    row["history"] = [_format_event(e, serialize(e.changes)) for e in events]
                yield row

    def _iter_memories(self, history: bool) -> Iterator[tuple[Memory, list[Event]]]:
        memories = self._context.memories
        max_number = self._context.store.fetch_scalar("SELECT max(number) FROM memories") or 0
        event_condition = f"memory_id IN (SELECT id FROM memories WHERE {_IN_PAGE})"
        for first in range(1, max_number + 1, _PAGE_SIZE):
            params = {"first": first, "last": first + _PAGE_SIZE - 1, "project": self._project}
            events_by_id = defaultdict(list)
            for event in memories.events(event_condition, params) if history else []:
                events_by_id[event.memory_id].append(event)
            for memory in memories.where(f"{_IN_PAGE} ORDER BY number", params):
                yield memory, events_by_id[memory.id]


def _format_cell(name: str, value: Any) -> Any:
    """Encode as JSON the fields whose values can contain any list separator."""
    is_json = value and name in ("triggers", "example_queries")
    return json.dumps(value, ensure_ascii=False) if is_json else value


def _format_event(event: Event, changes: dict[str, Any]) -> dict[str, Any]:
    entry = {"type": event.type, "at": format_iso(event.at), "actor": event.actor}
    entry |= {"assistant": event.assistant} if event.assistant else {}
    return {**entry, "changes": changes}
