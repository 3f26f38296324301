"""Groups error lines by their rule, their wording or their exact message."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ultron.capture.lessons.errors.lines import (
    ErrorLine,
    parse_error_line,
)
from ultron.history.annotations import Entry, hash_key

MIN_CONVERSATIONS = 3
_MIN_SHARED_OUTPUTS = 0.5


class Keys(NamedTuple):
    """The groups that a line may belong to, from the narrowest. 0 is no group."""

    exact: int
    template: int
    subrule: int
    rule: int


class Failure(NamedTuple):
    message: Entry
    line: ErrorLine
    keys: Keys


@dataclass(slots=True)
class Group:
    key: int
    failures: list[Failure]
    companions: list["Group"]
    """Groups of other lines of the same outputs."""

    @property
    def is_exact(self) -> bool:
        return self.key == self.failures[0].keys.exact

    @property
    def has_location(self) -> bool:
        return bool(self.failures[0].line.path)

    @property
    def has_rule(self) -> bool:
        return self.key in self.failures[0].keys[2:]


@lru_cache(maxsize=4096)
def parse_output(text: str) -> list[tuple[ErrorLine, Keys]]:
    lines = filter(None, map(parse_error_line, text.splitlines()))
    return [(line, _build_keys(line)) for line in lines]


@lru_cache(maxsize=8192)
def _build_keys(line: ErrorLine) -> Keys:
    has_rule = line.rule and line.category != "defect"
    return Keys(
        hash_key(f"exact {line.message}") if line.category != "check" else 0,
        hash_key(f"template {line.template}"),
        hash_key(f"rule {line.rule} {line.subrule}") if has_rule and line.subrule else 0,
        hash_key(f"rule {line.rule}") if has_rule else 0,
    )


def _count_conversations(failures: Iterable[Failure]) -> int:
    return len({failure.message.conversation for failure in failures})


def group_failures(failures: list[Failure]) -> list[Group]:
    """Assign each failure to one group that recurs, and return the groups, largest first."""
    conversations: dict[int, set[str]] = defaultdict(set)
    for failure in failures:
        for key in filter(None, failure.keys):
            conversations[key].add(failure.message.conversation)
    sizes = Counter({key: len(ids) for key, ids in conversations.items()})
    unruled_templates = {failure.keys.template for failure in failures if not failure.line.rule}

    def select_key(keys: Keys) -> int:
        for key in (keys.exact, keys.subrule):
            if sizes[key] >= MIN_CONVERSATIONS:
                return key
        # A linter may pass on a compiler's messages, all under one rule.
        return keys.template if keys.template in unruled_templates else keys.rule or keys.template

    members: dict[int, list[Failure]] = defaultdict(list)
    for failure in failures:
        members[select_key(failure.keys)].append(failure)
    groups = [
        Group(key, key_failures, [])
        for key, key_failures in members.items()
        if _count_conversations(key_failures) >= MIN_CONVERSATIONS
    ]
    return sorted(groups, key=lambda group: -_count_conversations(group.failures))


def _get_lead_priority(group: Group) -> tuple[bool, ...]:
    line = group.failures[0].line
    is_secondary = not line.reports_problem or line.text.startswith("Caused by")
    return not group.has_location, not group.has_rule, is_secondary, not group.is_exact


def merge_companions(groups: list[Group]) -> list[Group]:
    """Merge the groups that are lines of one error, which appear in the same outputs."""
    merged: list[tuple[Group, set[int]]] = []
    # A line with a location leads; a hook's or a runner's line about it is its companion.
    for group in sorted(groups, key=_get_lead_priority):
        ids = {failure.message.id for failure in group.failures}
        for other, other_ids in merged:
            is_wrapper = other.has_location and not group.has_location
            shared = len(ids & other_ids) / len(other_ids if is_wrapper else ids | other_ids)
            if shared >= _MIN_SHARED_OUTPUTS and (is_wrapper or not group.has_rule):
                other.companions.append(group)
                break
        else:
            merged.append((group, ids))
    return [group for group, _ in merged]


def list_identity_keys(group: Group) -> Iterator[int]:
    """Include the key that the group would have after a change between rule and template."""
    for member in (group, *group.companions):
        yield member.key
        if member.has_rule:
            yield Counter(f.keys.template for f in member.failures).most_common(1)[0][0]
