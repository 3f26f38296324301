"""Rules out a tool call that no trigger can match, without opening the database.

hook.py loads this as a top-level module, so it imports only built-in ones. It never decides that
a trigger matches; delivery/matching.py does, and delivery/trigger_prefilter.py writes the file.
An anchor is a line of words, all of which occur in any call that matches its trigger.
"""

import sys

FILENAME = "brain.prefilter"
SECTION_SEPARATOR = "\0"
_MAX_PATHS, _MAX_DIRECTORIES, _MAX_PATH_CHARACTERS = 200, 8, 4096
_QUOTES = dict.fromkeys(map(ord, "'\"`\\$"))
_OPERATORS = dict.fromkeys(map(ord, ";&|()<>=`'\""), "\n")
_CONTENT_KEYS = ("content", "old_string", "new_string", "edits")

_system = __import__("nt" if sys.platform == "win32" else "posix")


class _DecoderOptions:
    """What `_json.make_scanner` reads. Importing `json` would double the hook's run time."""

    strict, object_hook, object_pairs_hook = False, None, None
    parse_float = parse_int = parse_constant = float


def get_stamp(home: str) -> str:
    """Identify the installed version and the database file."""
    return f"{_system.stat(__file__).st_mtime_ns}-{_system.stat(f'{home}/brain.db').st_ino}"


def strip_ansi(text: str) -> str:
    """Remove the terminal's control sequences from `text`."""
    if "\x1b" not in text:
        return text
    import re

    return re.sub(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|\(B)", "", text)


def can_skip(home: str, payload: bytes) -> bool:
    """Return whether `payload` is a tool event that certainly yields nothing."""
    try:
        with open(f"{home}/{FILENAME}", "rb") as file:
            sections = file.read().decode().split(SECTION_SEPARATOR)
        stamp, _head, events, excluded, commands, paths, errors, _end = sections
        if stamp != get_stamp(home):
            return False
        from _json import make_scanner

        fields = make_scanner(_DecoderOptions)(payload.decode(), 0)[0]  # type: ignore[arg-type]
        event, tool, arguments = (
            fields[key] for key in ("hook_event_name", "tool_name", "tool_input")
        )
        if event not in events.split() or f"{event}:{tool}" in excluded.split():
            return False
        if fields.get("agent_id"):  # a sub-agent's first call brings the memories for its task
            return False
        if "file_path" in arguments:
            arguments = {key: arguments[key] for key in arguments if key not in _CONTENT_KEYS}
        inputs, directory = _list_strings(arguments), fields["cwd"]
        line = "\n".join([directory, *inputs]).replace("\\\n", "").replace("`\n", "")
        output = "\n".join(_list_strings([fields.get("tool_response"), fields.get("error")]))
        return not (
            _has_anchor(commands + "\n" + paths, line.translate(_QUOTES))
            or _has_anchor(errors, strip_ansi(output))
            or (paths and _may_name_symlink(directory, inputs))
        )
    except Exception:  # the complete handler deals with a missing file or an unusual payload
        return False


def _list_strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _list_strings(item)]
    return [value] if isinstance(value, str) else []


def _has_anchor(anchors: str, text: str) -> bool:
    if not text:
        return False
    contains = text.casefold().__contains__
    return any(anchor and all(map(contains, anchor.split())) for anchor in anchors.split("\n"))


def _may_name_symlink(directory: str, inputs: list[str]) -> bool:
    """A link's target can match a path trigger whose anchor is not in the call."""
    lines = "\n".join(inputs).translate(_OPERATORS).replace("\\ ", "\0")
    words = dict.fromkeys([directory, *inputs, *lines.split(), *lines.split("\n")])
    if len(words) > _MAX_PATHS:
        return True
    directories, visited = [directory], set()
    for word in words:
        if not word or len(word) > _MAX_PATH_CHARACTERS:
            continue
        word = word.replace("\0", " ").replace("\\", "/")
        if word.startswith(("~", "$HOME", "${HOME", "$PWD", "${PWD")):
            return True
        is_absolute = word[0] == "/" or word[1:3] == ":/"
        for path in [word] if is_absolute else [f"{base}/{word}" for base in directories]:
            prefix = path
            while prefix and prefix not in visited:
                visited.add(prefix)
                try:
                    file_type = _system.lstat(prefix).st_mode >> 12
                except OSError:
                    file_type = 0
                if file_type == 0o12:  # S_IFLNK
                    return True
                if file_type == 0o04 and prefix == path != directory:  # S_IFDIR, as after `cd`
                    directories.append(path)
                prefix = prefix.rpartition("/")[0]
        if len(directories) > _MAX_DIRECTORIES:
            return True
    return False
