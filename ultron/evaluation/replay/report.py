"""The result of a replay. It shows what was in context, not whether the assistant heeded it."""

from __future__ import annotations

import math
import statistics
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from pandas import DataFrame

CAVEAT = "Replay shows that a warning was in context, not that it would have been heeded."


@dataclass(frozen=True, slots=True)
class Position:
    conversation: str
    turn: int
    agent: str
    """The sub-agent's id; empty in the main conversation."""
    at: float
    subject: str
    """The redacted start of the prompt, command or path; empty where capture was off."""


@dataclass(frozen=True, slots=True)
class Delivery(Position):
    event: str
    channel: str
    """That of the delivery log, where `block` is a denied call; or `hint`, without a memory."""
    tokens: int
    memory_ids: tuple[str, ...]
    text: str


@dataclass(frozen=True, slots=True)
class Repeat(Position):
    """A tool call whose output has a known error."""

    lesson: str
    is_first: bool
    """Whether it is this error's first occurrence in the conversation."""
    preceded_by: str | None
    """The channel that put the lesson in context before the call was made, if any did."""

    def describe_warning(self) -> str:
        return f"In context, by {self.preceded_by}" if self.preceded_by else "Not in context"


@dataclass(slots=True)
class ReplayedConversation:
    conversation: str
    client: str
    directory: str
    started_at: float
    turns: int = 0
    private_turns: int = 0
    tool_calls: int = 0
    tokens: int = 0


@dataclass(slots=True)
class ReplayReport:
    conversations: list[ReplayedConversation] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    repeats: list[Repeat] = field(default_factory=list)
    lessons: dict[str, str] = field(default_factory=dict)
    """The text of each memory in `deliveries` or `repeats`, by id."""
    problems: list[str] = field(default_factory=list)

    @property
    def denials(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries if delivery.channel == "block"]

    def summarize_tokens(self) -> list[dict[str, Any]]:
        """Return the median and p90 tokens per conversation, for each channel and for `all`."""
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for delivery in self.deliveries:
            totals[delivery.channel][delivery.conversation] += delivery.tokens
        totals["all"] = Counter({each.conversation: each.tokens for each in self.conversations})
        rows = []
        for channel, tokens in totals.items():
            values = sorted(tokens[each.conversation] for each in self.conversations) or [0]
            median, p90 = statistics.median(values), values[math.ceil(0.9 * len(values)) - 1]
            rows.append({"channel": channel, "median": round(median), "p90": p90})
        return rows

    def summarize(self) -> dict[str, Any]:
        """`repeats` counts the first occurrence of each error in each conversation."""
        firsts = [repeat for repeat in self.repeats if repeat.is_first]
        return {
            "conversations": len(self.conversations),
            "repeats": len(firsts),
            "repeats_preceded": sum(repeat.preceded_by is not None for repeat in firsts),
            "denied_calls": len(self.denials),
            "tokens": self.summarize_tokens(),
        }

    def build_timeline(self, conversation: str) -> list[dict[str, Any]]:
        """Return the deliveries and repeats of `conversation`, in time order."""
        rows = [
            asdict(each)
            | {"event": "Known error", "channel": "", "tokens": None}
            | {"memories": f"{each.describe_warning()}: {self._describe_lessons([each.lesson])}"}
            | {"text": self.lessons.get(each.lesson, "")}
            for each in self.repeats
            if each.conversation == conversation
        ]
        rows += [
            asdict(each) | {"memories": self._describe_lessons(each.memory_ids)}
            for each in self.deliveries
            if each.conversation == conversation
        ]
        return sorted(rows, key=lambda row: (row["turn"], row["at"]))

    def _describe_lessons(self, ids: Sequence[str]) -> str:
        first = (
            textwrap.shorten(self.lessons.get(ids[0], ids[0]), 70, placeholder="…") if ids else ""
        )
        return f"{first} (+{len(ids) - 1} more)" if len(ids) > 1 else first

    def as_dict(self) -> dict[str, Any]:
        return {"summary": self.summarize(), **asdict(self)}

    def to_frame(self, table: Literal["conversations", "deliveries", "repeats"]) -> DataFrame:
        row_types = {"conversations": ReplayedConversation, "deliveries": Delivery}
        return build_frame(getattr(self, table), row_types.get(table, Repeat))


def build_frame(rows: Sequence[Any], row_type: type) -> DataFrame:
    """Convert dataclass `rows`. The columns named `at` or `*_at` become UTC timestamps."""
    import pandas as pd

    frame = pd.DataFrame(map(asdict, rows), columns=[each.name for each in fields(row_type)])
    for name in frame.filter(regex="(?:^|_)at$").columns:
        frame[name] = pd.to_datetime(frame[name].astype(float), unit="s", utc=True)
    return frame
