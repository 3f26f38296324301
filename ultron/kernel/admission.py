"""Decides whether an incoming memory is new, a duplicate or forgotten."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from ultron.kernel.duplicates import DuplicateIndex, is_same_text
from ultron.kernel.memory import LIVE, Memory
from ultron.kernel.reader import MemoryReader
from ultron.kernel.team_origin import get_team_key


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of adding a draft. If `refused` is set, `memory` is the conflicting memory."""

    memory: Memory
    refused: Literal["twin", "forgotten", "id taken"] | None = None

    @property
    def added(self) -> bool:
        return self.refused is None


def find_refusal(
    reader: MemoryReader,
    duplicate_index: DuplicateIndex,
    values: dict[str, Any],
    *,
    requested: bool = False,
) -> Outcome | None:
    """With `requested`, the user asked for this text, which overrides an earlier decision."""
    duplicates = duplicate_index.find_historical(values["text"])
    if requested:
        duplicates = [
            duplicate for duplicate in duplicates if _is_live_duplicate(duplicate, values["text"])
        ]
    if values["id"] and (existing := reader.find(values["id"])):
        if existing.status == "forgotten":
            return Outcome(existing, "forgotten")
        return Outcome(existing, "twin" if existing in duplicates else "id taken")
    for duplicate in duplicates:
        if duplicate.status == "forgotten":
            return Outcome(duplicate, "forgotten")
    return next(
        (
            Outcome(duplicate, "twin")
            for duplicate in duplicates
            if _is_redundant(values, duplicate)
        ),
        None,
    )


def _is_live_duplicate(memory: Memory, text: str) -> bool:
    is_live = memory.status in LIVE and not memory.has_expired(time.time())
    return is_live and is_same_text(memory.text, text)


def _is_redundant(values: dict[str, Any], duplicate: Memory) -> bool:
    """Return whether `values` add nothing to `duplicate`, which has or had the same text."""
    if values["id"]:
        if get_team_key(values["origin"]) == duplicate.id:  # a teammate edited its other fields
            return False
        # Rows with distinct explicit ids are distinct unless these fields are all equal.
        identity_fields = {
            name: values[name] for name in ("project", "text", "title", "expires_at")
        }
        return (
            not duplicate.find_differences(identity_fields)
            and values["status"] in LIVE
            and duplicate.status in LIVE
        )
    is_retired = duplicate.status in ("superseded", "deprecated") or (
        duplicate.status == "active" and duplicate.has_expired(time.time())
    )
    if duplicate.project != values["project"]:
        is_global = duplicate.project is None and duplicate.status == "active" and not is_retired
        return is_global and values["status"] == "proposed"
    is_new_conversation = values["conversation"] not in (None, duplicate.conversation)
    return not (is_retired and is_new_conversation)
