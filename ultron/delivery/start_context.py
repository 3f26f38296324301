"""What is injected at the start of a context: pins, recent work, rules and frequent lessons."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ultron.base.times import DAY
from ultron.delivery.channels import is_standing, plan_channels
from ultron.kernel.access import READABLE
from ultron.kernel.context import Context
from ultron.recall.loaded_files import LoadedFiles, build_file_finder
from ultron.recall.pack import build_pack, pack_to_recall, to_hit
from ultron.recall.results import Recall

MAX_RECENT = 4
RECENT_DAYS = 14
_MAX_CANDIDATES = 300  # more than the shortest memories that a pack's budget holds

# The index hint makes SQLite scan the pinned rows instead of all active rows.
_PINNED = "number IN (SELECT number FROM memories INDEXED BY memories_pinned WHERE pinned)"
_RECENT = "project NOT NULL AND kind IN ('task', 'summary', 'decision') AND updated_at > :since"


class StartContext(NamedTuple):
    recall: Recall
    omitted_ids: list[str]
    """The pins and rules that did not fit the budget."""


def build_start_context(
    context: Context,
    projects: Sequence[str | None],
    given: frozenset[str] = frozenset(),
    *,
    has_recent_work: bool = True,
    loaded_files: LoadedFiles | None = None,
) -> StartContext:
    """A sub-agent has a task of its own, so it is built without `has_recent_work`."""
    now = time.time()
    params = {"now": now, "projects": json.dumps(projects), "since": now - RECENT_DAYS * DAY}
    find_file = build_file_finder(loaded_files or {})

    def list_ids(condition: str, limit: int | None = None) -> list[str]:
        row_limit = _MAX_CANDIDATES if limit and loaded_files else limit or -1
        rows = context.store.query(
            f"SELECT id, text, title FROM memories WHERE {READABLE} AND {condition}"
            f" ORDER BY project IS NULL, updated_at DESC LIMIT {row_limit}",
            params,
        )
        ids = islice((id_ for id_, text, title in rows if not find_file(text, title)), limit)
        return [memory_id for memory_id in ids if memory_id not in given]

    pins, rules = list_ids(_PINNED), list_ids("kind = 'rule'")
    recent = list_ids(_RECENT, MAX_RECENT) if has_recent_work else []
    lessons = [each for each in plan_channels(context, projects).start_ids if each not in given]
    memories = context.memories.many([*pins[:_MAX_CANDIDATES], *recent, *rules, *lessons])
    rules = [memory_id for memory_id in rules if is_standing(memories[memory_id])]
    lessons = [id_ for id_ in lessons if not find_file(memories[id_].text, memories[id_].title)]
    hits = []
    for memory_id in list(dict.fromkeys([*pins, *recent, *rules, *lessons]))[:_MAX_CANDIDATES]:
        label = "Where we left off" if memory_id in recent else None
        title = ": ".join(filter(None, [label, memories[memory_id].title])) or None
        hits.append(replace(to_hit(memories[memory_id]), title=title))
    pack = build_pack(hits)
    omitted_ids = sorted({*pins, *rules} - {hit.id for hit in pack.memories})
    return StartContext(pack_to_recall(pack), omitted_ids)
