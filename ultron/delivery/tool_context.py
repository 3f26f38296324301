"""What an assistant is told at a tool call: a denial, or the memories that it triggers."""

from collections.abc import Sequence
from typing import NamedTuple

from ultron.delivery.channels import plan_channels
from ultron.delivery.matching import TriggerChannel, TriggerMatch
from ultron.kernel.context import Context
from ultron.recall.pack import build_pack, pack_to_recall, to_hit
from ultron.recall.results import Hit, Recall

_CHANNEL_ORDER: tuple[TriggerChannel, ...] = ("error", "command", "file")
_SUBJECTS = {"command": "running", "file": "changing"}
_PRIVATE_RULE_TEXT = "This rule is private. Tell the user its id, and ask them how to proceed."


class Triggered(NamedTuple):
    recall: Recall
    channels: dict[str, TriggerChannel]
    """The channel of each memory in `recall`."""


def build_denial(matches: Sequence[TriggerMatch]) -> Recall | None:
    """Return the reason to deny a call, if one of `matches` blocks it."""
    blocking = {match.memory.id: match for match in matches if match.is_blocking}
    if not blocking:
        return None
    first = min(blocking.values(), key=_is_private)
    subject = "this call" if _is_private(first) else f"{_SUBJECTS[first.channel]} `{first.trigger}`"
    lead = (
        f"Denied: the user has a rule against {subject}."
        " Do what it says instead, or ask them; do not reach the same effect another way."
    )
    hits = (
        Hit(m.memory.id, _PRIVATE_RULE_TEXT, 1.0, "", "rule", m.memory.project)
        if _is_private(m)
        else to_hit(m.memory)
        for m in blocking.values()
    )
    pack = build_pack(hits, cuts_long_texts=True)
    return pack_to_recall(pack, lead)


def select_triggered(
    context: Context,
    projects: Sequence[str | None],
    matches: Sequence[TriggerMatch],
    given_ids: frozenset[str],
) -> Triggered | None:
    """Pack the matched memories that are not in `given_ids`. Those left over wait for a match."""
    matches = [match for match in matches if match.memory.id not in given_ids]
    if not (matches := [match for match in matches if not _is_private(match)]):
        return None
    if any(match.channel == "file" and "errors" in match.memory.triggers for match in matches):
        deferred_ids = plan_channels(context, projects).deferred_ids
        matches = [m for m in matches if m.channel != "file" or m.memory.id not in deferred_ids]
    # The most specific come first: an error, a command, then the longest path pattern.
    matches.sort(key=lambda m: (_CHANNEL_ORDER.index(m.channel), -len(m.trigger)))
    firsts: dict[str, TriggerMatch] = {}
    for match in matches:
        firsts.setdefault(match.memory.id, match)
    pack = build_pack((to_hit(match.memory) for match in firsts.values()), cuts_long_texts=True)
    if not pack.memories:
        return None
    return Triggered(pack_to_recall(pack), {h.id: firsts[h.id].channel for h in pack.memories})


def _is_private(match: TriggerMatch) -> bool:
    return match.memory.sensitivity != "normal"
