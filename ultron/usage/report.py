"""Aggregate the ledger's tokens and cost by period, model, client, project or conversation."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, NamedTuple, Self

from ultron.base.errors import InvalidInput
from ultron.base.times import HOUR, parse_time
from ultron.delivery.statistics import list_injection_sizes
from ultron.kernel.context import Context
from ultron.kernel.store import Store
from ultron.router.prices import get_overrides_path, load_prices

Row = dict[str, Any]

WINDOW_SECONDS = 5 * HOUR
GROUPINGS = ("day", "month", "model", "client", "project", "conversation", "window")
_MAX_DATE = date(3000, 1, 1)  # some platforms cannot convert later dates to timestamps

# Every UTC offset is a multiple of 15 minutes, so no 900-second cell spans two local days.
_CELLS = """
    SELECT c.quarter * 900, t.client, c.conversation, c.model, t.project,
           coalesce(p.name, nullif(t.folder, '')),
           calls, input, output, cache_write, cache_read, cost_usd, unpriced_calls
    FROM (
        SELECT CAST(at / 900 AS INTEGER) AS quarter, transcript, conversation, model,
               count(*) AS calls, sum(input) AS input, sum(output) AS output,
               sum(cache_write) AS cache_write, sum(cache_read) AS cache_read,
               total(cost_usd) AS cost_usd, sum(cost_usd IS NULL) AS unpriced_calls
        FROM usage_calls WHERE at >= :since AND at < :until GROUP BY 1, 2, 3, 4
    ) c
    JOIN usage_transcripts t ON t.id = c.transcript
    LEFT JOIN projects p ON p.id = t.project
    WHERE (:project IS NULL OR t.project = :project) AND (:client IS NULL OR t.client = :client)
    ORDER BY 1
"""
_PROJECT_USAGE = """
    SELECT p.id, coalesce(activity.conversations, 0) AS conversations,
           coalesce(totals.tokens, 0) AS tokens, coalesce(totals.cost_usd, 0.0) AS cost_usd,
           coalesce(activity.ended_at, p.created_at) AS last_active_at
    FROM projects p
    LEFT JOIN (SELECT project, count(DISTINCT conversation) AS conversations,
                      nullif(max(ended_at), 0) AS ended_at
               FROM usage_transcripts GROUP BY project) activity ON activity.project = p.id
    LEFT JOIN (SELECT t.project, sum(input + output + cache_write + cache_read) AS tokens,
                      total(cost_usd) AS cost_usd
               FROM usage_calls c JOIN usage_transcripts t ON t.id = c.transcript
               GROUP BY t.project) totals ON totals.project = p.id
"""


@dataclass(frozen=True)
class Scope:
    """A filter on calls. `since` is inclusive and `until` exclusive; `project` is an id."""

    since: float = 0.0
    until: float = float("inf")
    project: str | None = None
    client: str | None = None

    @classmethod
    def from_dates(
        cls, first: str | None, last: str | None, project: str | None, client: str | None
    ) -> Self:
        """Parse the local dates `first` and `last`, both inclusive."""
        since = get_day_start(_parse_date(first)) if first else cls.since
        until = get_day_start(_parse_date(last), days_later=1) if last else cls.until
        if since >= until:
            raise InvalidInput(f"The period ends ({last}) before it starts ({first}).")
        return cls(since, until, project, client)


class _Cell(NamedTuple):
    at: int
    client: str
    conversation: str
    model: str
    project_id: str | None
    project: str | None
    calls: int
    input: int
    output: int
    cache_write: int
    cache_read: int
    cost_usd: float
    unpriced_calls: int


_SUMMED_FIELDS = _Cell._fields[_Cell._fields.index("calls") :]


class UsageReport:
    """The calls in `scope`, as of the last `refresh`."""

    def __init__(self, context: Context, scope: Scope | None = None) -> None:
        self._store, self._home = context.store, context.home
        self._scope = scope or Scope()
        self._find_price = cache(load_prices(context.home).find)

    @cached_property
    def _cells(self) -> list[_Cell]:
        return [_Cell(*row) for row in self._store.query(_CELLS, vars(self._scope))]

    def totals(self) -> Row:
        """Return the call count, token counts, cache hit rate and `cost_usd`."""
        return _sum_cells(self._cells)

    def list_unpriced_models(self) -> list[str]:
        """Return the models whose tokens are counted but whose cost is unknown."""
        return sorted({cell.model or "(unnamed)" for cell in self._cells if cell.unpriced_calls})

    def list_problems(self) -> list[Row]:
        """Return the `path` and `problem` of each transcript that could not be read completely."""
        rows = self._store.query(
            "SELECT path, problem FROM usage_transcripts WHERE problem IS NOT NULL AND stamp != ''"
        )
        return [dict(row) for row in rows]

    def list_warnings(self) -> list[str]:
        """Return a message for each reason why the totals may be too low."""
        warnings = []
        if models := self.list_unpriced_models():
            warnings.append(
                f"The cost excludes {', '.join(models)}: no price is configured. "
                f"Add it in {get_overrides_path(self._home)}."
            )
        if problems := self.list_problems():
            others = f" (and {len(problems) - 1} more transcripts)" if problems[1:] else ""
            warnings.append(f"{problems[0]['path']}: {problems[0]['problem']}{others}.")
        return warnings

    def summarize(self) -> Row:
        """Return the output of `ultron usage --json`."""
        return {
            "totals": self.totals(),
            **{f"by_{grouping}": self.group_by(grouping) for grouping in GROUPINGS},
            "injections": self.injections(),
            "unpriced_models": self.list_unpriced_models(),
            "problems": self.list_problems(),
        }

    def group_by(self, *groupings: str) -> list[Row]:
        """Return one row per group: chronological for periods, else by descending cost."""
        labels: dict[str, Callable[[_Cell], Row]] = {
            "day": lambda cell: {"day": str(date.fromtimestamp(cell.at))},
            "month": lambda cell: {"month": f"{date.fromtimestamp(cell.at):%Y-%m}"},
            "model": lambda cell: {"model": cell.model},
            "client": lambda cell: {"client": cell.client},
            "project": lambda cell: {"project": cell.project, "project_id": cell.project_id},
            "conversation": lambda cell: {"conversation": cell.conversation, "client": cell.client},
            "window": _make_window_labeller(),
        }
        if unknown := set(groupings) - labels.keys():
            raise InvalidInput(f"Cannot group by {min(unknown)!r}; use {', '.join(GROUPINGS)}.")
        groups: defaultdict[tuple[tuple[str, Any], ...], list[_Cell]] = defaultdict(list)
        for cell in self._cells:
            key = tuple(item for name in groupings for item in labels[name](cell).items())
            groups[key].append(cell)
        rows = [dict(label) | _sum_cells(cells) for label, cells in groups.items()]
        if "conversation" in groupings:
            for row, cells in zip(rows, groups.values(), strict=True):
                row["project"] = cells[0].project
        if {"day", "month", "window"}.isdisjoint(groupings):
            rows.sort(key=lambda row: -row["cost_usd"])
        return rows

    def injections(self) -> Row:
        """Estimate the tokens and cost that injected memories added.

        Injected text is billed once as new input, then as a cache read in every later call of
        its conversation, until a compaction removes it.
        """
        packs: defaultdict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
        for name, agent, at, tokens in list_injection_sizes(self._store, **vars(self._scope)):
            packs[name, agent].append((at, tokens))
        costs = [
            cost
            for key, entries in packs.items()
            for cost in self._compute_injection_costs(*key, entries)
        ]
        count, spent = sum(map(len, packs.values())), self.totals()["cost_usd"]
        return {
            "packs": count,
            "tokens": sum(tokens for entries in packs.values() for _, tokens in entries),
            "cost_usd": round(sum(costs), 8),
            "share_of_cost": sum(costs) / spent if spent else None,
            "packs_without_usage": count - len(costs),
        }

    def _compute_injection_costs(
        self, conversation: str, agent: str, packs: list[tuple[float, int]]
    ) -> Iterable[float]:
        # A key with "#" is a nested call, such as an advisor's, which has a context of its own.
        calls = self._store.query(
            "SELECT at, model, input + cache_write + cache_read, cache_write, modifiers"
            " FROM usage_calls WHERE conversation = ? AND agent = ? AND at < ?"
            " AND NOT instr(key, '#') ORDER BY at",
            [conversation, agent, self._scope.until],
        )
        # rates[i] is the total USD per million tokens of text that enters the context at call i.
        rates, reread_rate, next_context = [0.0] * len(calls), 0.0, 0
        for index in reversed(range(len(calls))):
            _, model, context, cache_write, modifiers = calls[index]
            if next_context < context / 2:  # a context halves only when it is compacted
                reread_rate = 0.0
            if price := self._find_price(model):
                multiplier = price.get_multiplier(modifiers)
                first_rate = price.cache_write if cache_write else price.input
                rates[index] = first_rate * multiplier + reread_rate
                reread_rate += price.cache_read * multiplier
            next_context = context
        times = [call[0] for call in calls]
        for at, tokens in packs:
            if (first := bisect_left(times, at)) < len(calls):
                yield tokens * rates[first] / 1e6


def get_usage_by_project(store: Store) -> dict[str, Row]:
    """Return each project's all-time usage and latest activity, by project id."""
    return {row["id"]: dict(row) for row in store.query(_PROJECT_USAGE)}


def get_day_start(day: date, *, days_later: int = 0) -> float:
    """Return the timestamp of local midnight, `days_later` days after `day`."""
    midnight = datetime.combine(min(day, _MAX_DATE), datetime.min.time())
    return (midnight + timedelta(days_later)).timestamp()


def _parse_date(text: str) -> date:
    return date.fromtimestamp(parse_time(text))


def _make_window_labeller() -> Callable[[_Cell], Row]:
    """A client's five-hour window opens on the hour of its first call after the last one closed."""
    starts: dict[str, float] = {}
    now = time.time()

    def get_label(cell: _Cell) -> Row:
        if cell.at >= starts.get(cell.client, -WINDOW_SECONDS) + WINDOW_SECONDS:
            starts[cell.client] = cell.at // HOUR * HOUR
        start = starts[cell.client]
        end = start + WINDOW_SECONDS
        return {"start": start, "end": end, "client": cell.client, "open": start <= now < end}

    return get_label


def _sum_cells(cells: Sequence[_Cell]) -> Row:
    row = {name: sum(map(attrgetter(name), cells)) for name in _SUMMED_FIELDS}
    prompt = row["input"] + row["cache_write"] + row["cache_read"]
    return row | {
        "cost_usd": round(float(row["cost_usd"]), 8),
        "tokens": prompt + row["output"],
        "cache_hit_rate": row["cache_read"] / prompt if prompt else None,
    }
