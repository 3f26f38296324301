"""Writes the anchors with which hook.py rules out a tool call while no daemon runs.

Every decision empties the file before it commits, and the file is written only under the same
lock. So it is never stale, and never holds a word of a forgotten memory.
"""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from ultron.base.shell_programs import REMOVING_PROGRAMS
from ultron.clients.hook_event import TOOL_EVENTS
from ultron.clients.registry import CLIENTS
from ultron.delivery.command_triggers import parse_trigger
from ultron.delivery.error_triggers import normalize_error
from ultron.delivery.matching import HEAD_QUERY, load_active_triggers
from ultron.delivery.path_triggers import list_literals
from ultron.hook_prefilter import SECTION_SEPARATOR, get_stamp
from ultron.kernel.context import Context
from ultron.kernel.memory import Triggers
from ultron.kernel.sqlite_files import get_prefilter_path


def refresh_prefilter(context: Context) -> None:
    """Write the file if it is out of date. A locked or read-only home is left unchanged."""
    store, path = context.store, get_prefilter_path(context.store.path)
    head = store.fetch_scalar(HEAD_QUERY)
    header = SECTION_SEPARATOR.join([get_stamp(str(context.home.root)), str(head), ""]).encode()
    with suppress(OSError):
        content = path.read_bytes()
        if content.startswith(header) and content.endswith(b"\0end"):
            return
    sections = [*_build_event_sections(), *_build_anchors(load_active_triggers(store).values())]
    content = header + SECTION_SEPARATOR.join([*sections, "end"]).encode()
    with suppress(OSError, sqlite3.OperationalError), closing(store.connect("rw")) as db:
        db.execute("PRAGMA busy_timeout = 0")
        db.execute("BEGIN IMMEDIATE")  # only for the lock; closing rolls it back
        if next((row[0] for row in db.execute(HEAD_QUERY)), None) == head:
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)


def _build_event_sections() -> list[str]:
    """Return the native names of the tool events, and the calls that triggers do not decide."""
    events, excluded = set(), set()
    for client in CLIENTS.values():
        names = {name: name for name in TOOL_EVENTS} | dict(client.standard_event_names)
        for native, name in names.items():
            if name in TOOL_EVENTS:
                events.add(native)
                excluded |= {
                    f"{native}:{tool}"
                    for tool, kind in client.tool_kinds.items()
                    # A sub-agent's task is recalled for, and written prose is checked for style.
                    if kind == "delegation" or (kind, name) == ("edit", "PostToolUse")
                }
    return [" ".join(sorted(events)), " ".join(sorted(excluded))]


def _build_anchors(all_triggers: Iterable[Triggers]) -> list[str]:
    commands, paths, errors = set[str](), set[str](), set[str]()
    for triggers in all_triggers:
        commands.update(map(_build_command_anchor, triggers.get("commands", ())))
        paths.update(a for glob in triggers.get("paths", ()) for a in _iter_path_anchors(glob))
        errors.update(_join_words([normalize_error(text)]) for text in triggers.get("errors", ()))
    return ["\n".join(sorted(anchors)) for anchors in (commands, paths, errors)]


def _build_command_anchor(trigger: str) -> str:
    return _join_words(
        text
        for pattern in parse_trigger(trigger)
        for text in (pattern.program, *(argument.text for argument in pattern.arguments))
    )


def _iter_path_anchors(glob: str) -> Iterator[str]:
    if glob.startswith("!"):
        return
    yield _join_words(list_literals(glob))
    parent, _, rest = glob.lstrip("/").partition("/")
    if rest:  # removing a parent directory matches too
        yield from (_join_words([parent, program]) for program in REMOVING_PROGRAMS)


def _join_words(texts: Iterable[str]) -> str:
    """Return the longest words first. Without any, the anchor is a space, which every call has."""
    words = set(re.findall(r"\w+", " ".join(texts).casefold()))
    return " ".join(sorted(words, key=lambda word: (-len(word), word))) or " "
