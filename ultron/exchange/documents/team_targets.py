"""The locations in a working tree that memories are shared to, and the form of each."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import reduce
from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.base.files import read_text, translate_read_errors
from ultron.exchange.documents import team_format
from ultron.exchange.documents.team_format import MAX_FILE_BYTES, Entry
from ultron.exchange.documents.team_markers import MarkedFile, find_open_fence
from ultron.kernel.context import Context
from ultron.kernel.memory import Draft
from ultron.kernel.team_origin import TEAM_DIRECTORY

_LOCATIONS = {
    "team": TEAM_DIRECTORY,
    **{name: name for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md")},
    "claude-rules": ".claude/rules",
    "cursor-rules": ".cursor/rules",
}
TARGETS = tuple(_LOCATIONS)

_TRIGGER_LABELS = {"paths": "Files", "commands": "Commands", "errors": "Errors"}
_AT_SIGN = re.compile(r"(?<![^\W_])(?<!\\)\\*@")


class Target(ABC):
    def __init__(self, context: Context, name: str, location: Path) -> None:
        self._context, self.name, self._location = context, name, location

    @abstractmethod
    def get_path(self, key: str) -> Path: ...

    @abstractmethod
    def render_entry(self, entry: Entry) -> str: ...

    @abstractmethod
    def read_entry(self, key: str) -> str | None:
        """Return the entry in the form of `render_entry`, or None if it is absent."""

    def build_files(self, changes: Mapping[str, str | None]) -> dict[Path, bytes | None]:
        """Return the content of each file after `changes`, by key. None deletes."""
        files: dict[Path, bytes | None] = {}
        for key, content in changes.items():
            path = self.get_path(key)
            if content and b"\r\n" in (read_bytes(path) or b""):
                content = content.replace("\n", "\r\n")
            files[path] = content.encode() if content else None
        return files


class _TeamDirectory(Target):
    def get_path(self, key: str) -> Path:
        return self._location / f"{key}.md"

    def render_entry(self, entry: Entry) -> str:
        return team_format.render_team_file(entry.draft)

    def read_entry(self, key: str) -> str | None:
        if not os.path.lexists(path := self.get_path(key)):
            return None
        return team_format.render_team_file(team_format.read_team_file(self._context, path)[0])


class _RulesDirectory(Target):
    def get_path(self, key: str) -> Path:
        return self._location / f"ultron-{key}.{'mdc' if self.name == 'cursor-rules' else 'md'}"

    def render_entry(self, entry: Entry) -> str:
        globs = _convert_to_globs(entry.draft.triggers.get("paths", []))
        marker = f"ultron:generated {entry.key}"
        if self.name == "cursor-rules":  # Cursor reads `globs` as an unquoted, comma-separated list
            scope = (
                f"globs: {','.join(globs)}\nalwaysApply: false" if globs else "alwaysApply: true"
            )
            header = f"---\n{scope}\n---\n<!-- {marker} -->"
        elif globs:
            paths = "".join(f"  - {json.dumps(glob, ensure_ascii=False)}\n" for glob in globs)
            header = f"---\n# {marker}\npaths:\n{paths}---"
        else:
            header = f"<!-- {marker} -->"
        return f"{header}\n\n{_render_list_item(entry.draft)}\n"

    def read_entry(self, key: str) -> str | None:
        path = self.get_path(key)
        return None if read_bytes(path) is None else read_text(path)


class _InstructionFile(Target):
    def __init__(self, context: Context, name: str, location: Path) -> None:
        super().__init__(context, name, location)
        self._file = MarkedFile(location, read_bytes(location) or b"")

    def get_path(self, key: str) -> Path:
        return self._location

    def render_entry(self, entry: Entry) -> str:
        return self._file.format_entry(entry.key, _render_list_item(entry.draft))

    def read_entry(self, key: str) -> str | None:
        return self._file.get_entry(key)

    def build_files(self, changes: Mapping[str, str | None]) -> dict[Path, bytes | None]:
        if not changes:
            return {}
        content = self._file.build_content(changes)
        if len(content) > MAX_FILE_BYTES:
            raise InvalidInput(f"{self._location} would exceed {MAX_FILE_BYTES:,} bytes")
        return {self._location: content or None}


def open_target(context: Context, root: Path, name: str) -> Target:
    """Raises `InvalidInput` if the target is outside `root`, or has damaged markers."""
    if name not in TARGETS:
        raise InvalidInput(f"target must be one of {', '.join(TARGETS)}, not {name!r}")
    path = root / _LOCATIONS[name]
    location = Path(os.path.realpath(path))
    if not location.is_relative_to(root) or ".git" in location.relative_to(root).parts:
        raise InvalidInput(f"{path} resolves to {location}, which is outside the working tree")
    if location.is_relative_to(context.home.root) and not root.is_relative_to(context.home.root):
        raise InvalidInput(f"{path} is inside ULTRON_HOME, {context.home.root}")
    if name == "team":
        if location != path:
            raise InvalidInput(f"{path} is a symlink; it must be a directory")
        return _TeamDirectory(context, name, location)
    if name.endswith("-rules"):
        return _RulesDirectory(context, name, location)
    if location.suffix != ".md" and location != path:
        raise InvalidInput(f"{path} resolves to {location}, which is not a Markdown file")
    # CLAUDE.md is often a symlink to AGENTS.md, and the two are then one target.
    is_alias = location.parent == root and location.name in TARGETS
    return _InstructionFile(context, location.name if is_alias else name, location)


def read_bytes(path: Path) -> bytes | None:
    """Return None if `path` is absent. Raises `InvalidInput` unless it is a regular file."""
    if not os.path.lexists(path):
        return None
    if Path(os.path.realpath(path)) != path or not path.is_file():
        raise InvalidInput(f"{path} is not a regular file of the repository")
    with translate_read_errors(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidInput(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()


def _render_list_item(draft: Draft) -> str:
    lines = (f"{draft.title}: {draft.text}" if draft.title else draft.text).splitlines()
    if find_open_fence("", lines[0]):
        lines.insert(0, "Code:")
    if fence := reduce(find_open_fence, lines, ""):
        lines.append(fence)
    for kind, values in draft.triggers.items():
        is_blocked = draft.enforcement == "block" and kind != "errors"
        label = _TRIGGER_LABELS[kind] + (" (blocked)" if is_blocked else "")
        lines.append(f"{label}: {', '.join(f'`{value}`' for value in values)}")
    text = _escape_directives("\n".join(lines))
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)


def _escape_directives(text: str) -> str:
    """Escape what a client or ULTRON would read as a comment, a marker or an `@path` import."""
    text = re.sub(r"(?i)(ultron):(?=begin|end|id|generated)", r"\1&#58;", text)
    text = text.replace("<!--", "&lt;!--")

    def escape_line(line: str) -> str:
        parts = line.split("`")
        has_simple_spans = len(parts) % 2 and "``" not in line and "\\`" not in line
        for index, part in enumerate(parts):
            # A code span that starts with `@`, such as a decorator, is not an import.
            start = int(bool(has_simple_spans and index % 2 and part.startswith("@")))
            parts[index] = part[:start] + _AT_SIGN.sub(r"\\@", part[start:])
        return "`".join(parts)

    return "\n".join(map(escape_line, text.split("\n")))


def _convert_to_globs(patterns: list[str]) -> list[str]:
    """Convert gitignore `patterns` to globs from the root. Exclusions have no equivalent."""
    globs = []
    for pattern in patterns:
        if pattern.startswith(("!", "~/")):
            continue
        # These would split the list, end the front matter or start a comment.
        glob = re.sub(r"[,\s\"'#:<]|(?<=--)-", "?", pattern.strip("/"))
        if "/" not in pattern.rstrip("/"):
            glob = f"**/{glob}"
        if not pattern.endswith("/"):
            globs.append(glob)
        if pattern.endswith("/") or not re.search(r"[*.]", glob.rpartition("/")[2][1:] or "*"):
            globs.append(f"{glob}/**")
    return list(dict.fromkeys(globs))
