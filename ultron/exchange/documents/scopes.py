"""Converts a rule's directory and front matter globs to path triggers (gitignore patterns)."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from ultron.kernel.triggers import MAX_TRIGGER_CHARACTERS, MAX_TRIGGERS, find_trigger_problem

_GLOB_KEYS = ("paths", "globs", "applyTo")
_LIST_ITEM = re.compile(r"(?:\{(?:[^{}]|\{[^{}]*+\})*+\}|[^,\n])++")
_BRACES = re.compile(r"\{([^{}]*+)\}")


def build_path_triggers(header: Mapping[str, Any], directory: str) -> list[str]:
    """Return the triggers of a file that applies to `directory`; none for the whole repository."""
    prefix = re.sub(r"[\[\]*?\\]|^[!#]", r"\\\g<0>", directory)
    globs = _read_globs(header)
    expanded = list(islice((g for glob in globs for g in _expand_braces(glob)), MAX_TRIGGERS + 1))
    if len(expanded) > MAX_TRIGGERS:  # a wider scope, rather than a part of it
        expanded = [re.sub(r"\{.*\}\**", "*", glob) for glob in globs if glob[0] != "!"]
    expanded = list(dict.fromkeys(expanded))
    is_usable = 0 < len(expanded) <= MAX_TRIGGERS
    if not is_usable or any(find_trigger_problem("paths", glob) for glob in expanded):
        return [f"{prefix}**"] if prefix else []
    if all(glob[0] == "!" for glob in expanded):
        return [f"{prefix}**"] if prefix else []
    return [_add_prefix(prefix, glob) for glob in expanded]


def _read_globs(header: Mapping[str, Any]) -> list[str]:
    if str(header.get("alwaysApply")).lower() == "true" or header.get("trigger") == "always_on":
        return []
    values: list[Any] = []
    for value in map(header.get, _GLOB_KEYS):
        values += value if isinstance(value, list) else [value]
    globs: list[str] = []
    for value in (value.strip() for value in values if isinstance(value, str)):
        value = re.sub(r"""\s#.*|^\[(.*)\](?:\s+#.*)?$""", r"\1", value)
        globs += (item.strip(" \t\"'").removeprefix("./") for item in _LIST_ITEM.findall(value))
    return [glob for glob in globs if glob]


def _expand_braces(glob: str) -> Iterator[str]:
    match = _BRACES.search(glob) if len(glob) <= MAX_TRIGGER_CHARACTERS else None
    if match is None:
        yield glob
        return
    for option in match[1].split(","):
        yield from _expand_braces(glob[: match.start()] + option.strip() + glob[match.end() :])


def _add_prefix(prefix: str, glob: str) -> str:
    if glob.startswith("!"):
        return "!" + _add_prefix(prefix, glob[1:])
    if not prefix or glob.startswith(prefix):
        return glob
    return prefix + (glob.lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}")
