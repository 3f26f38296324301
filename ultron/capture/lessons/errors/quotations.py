"""Selects the lines that speak for a group of errors, and the substrings that detect it."""

import re
from collections import Counter
from itertools import compress

from ultron.capture.lessons.errors.grouping import Group
from ultron.capture.lessons.errors.lines import (
    MASK,
    ErrorLine,
    get_longest_literal,
)

_LONG_NAME = re.compile(r"`[^`]{22,}`|(?<![^\s(])(?=\S*(?:[/._]\w|[a-z][A-Z]))\S{21,}[^\s,:)]")
_MAX_QUOTATIONS = 3
_OPENING_CHARACTERS = 25
_MIN_TRIGGER_CHARACTERS = 7


def _list_usual_lines(group: Group) -> list[ErrorLine]:
    """Return the distinct lines: those of the usual template first, then frequent and short."""
    lines = {(f.message.conversation, f.line.text): f.line for f in group.failures}.values()
    starts = Counter(line.template[:_OPENING_CHARACTERS] for line in lines)
    texts = Counter(line.text for line in lines)
    return sorted(
        {line.text: line for line in lines}.values(),
        key=lambda line: (
            -starts[line.template[:_OPENING_CHARACTERS]],
            -texts[line.text],
            len(line.text),
        ),
    )


def list_variants(group: Group, first: ErrorLine | None = None) -> list[ErrorLine]:
    """Return `first` or the most usual line, and the lines that say something else."""
    lines = _list_usual_lines(group)
    first = first or lines[0]
    others = [line for line in lines if line.text != first.text]
    if first.template == MASK or "command not found" in first.template:
        return [first, *others]  # each names another missing option or program
    words = set(first.template.split())
    is_new = (len(words & {*line.template.split()}) < min(2, len(words)) for line in others)
    return [first, *compress(others, is_new)]


def select_quotations(group: Group, first: ErrorLine | None) -> list[str]:
    lines = list_variants(group, first)[: 1 if group.companions else _MAX_QUOTATIONS]
    for companion in group.companions:
        line = _list_usual_lines(companion)[0]
        if len(lines) < _MAX_QUOTATIONS and all(
            line.text[:12] != o.text[:12] or companion.is_exact for o in lines
        ):
            lines.append(line)
    return [_mask_instance(line.text, group) if line.rule else line.text for line in lines]


def _mask_instance(text: str, group: Group) -> str:
    """Mask the long names and paths that occur in one conversation, and so do not generalize."""

    def replace_name(name: re.Match[str]) -> str:
        conversations = {f.message.conversation for f in group.failures if name[0] in f.line.text}
        return MASK if len(conversations) == 1 and not text.endswith(name[0]) else name[0]

    return _LONG_NAME.sub(replace_name, text)


def build_error_triggers(group: Group) -> list[str]:
    triggers = []
    # A runner's line about the failure also follows other errors, so it is no trigger.
    for member in (group, *(c for c in group.companions[:2] if c.is_exact)):
        _, line, keys = member.failures[-1]
        literal = get_longest_literal(line.template)
        # The program's own label makes a common phrase specific: "cd: no such file".
        starts = Counter(
            "".join(f.line.message.partition(literal or MASK)[:2]) for f in member.failures
        )
        start, count = starts.most_common(1)[0]
        if count > len(member.failures) / 2 and start.endswith(f": {literal}"):
            literal = start
        if member.has_rule:
            # A snake_case name is specific without brackets, which the output may not have.
            rule = line.rule.strip("()") if "_" in line.rule else line.rule
            triggers.append(line.subrule if member.key == keys.subrule else rule)
        elif not line.path and len({f.line.message for f in member.failures}) == 1:
            triggers.append(line.message[:200])
        elif not member.is_exact and len(literal) >= _MIN_TRIGGER_CHARACTERS:
            triggers.append(literal)
        else:
            triggers += [line.message[:200] for line in _list_usual_lines(member)[:4]]
    return list(dict.fromkeys(triggers))
