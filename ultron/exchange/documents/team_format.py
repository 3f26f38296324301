"""The file format of team memory: one Markdown file for each memory, named by its key."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ultron.base.errors import InvalidInput
from ultron.base.files import read_text
from ultron.base.front_matter import compose_front_matter, split_front_matter
from ultron.base.times import parse_time
from ultron.kernel.context import Context
from ultron.kernel.memory import Draft, Memory
from ultron.kernel.team_origin import TEAM_DIRECTORY, get_team_key
from ultron.kernel.triggers import check_enforcement, find_trigger_problem
from ultron.kernel.validation import validate_fields

MAX_FILE_BYTES = 5 * 2**20
KEY = re.compile(r"\w+(?:[.-]\w+)*")
CONFLICT_MARKER = re.compile(r"^(?=(?:<{7}|>{7})(?: |\r?$))", re.MULTILINE)

_GENERATED_ID = re.compile(r"[0-9a-z]{6,40}")
_PATH_START, _PATH_END = r"(?:file://|(?<![\w.~/-]))", r"(?![\w-]|\.\w)"
_USER_DIRECTORY = r"(?:/home/|/Users/|[A-Za-z]:[\\/]Users[\\/])[\w-]+(?:\.[\w-]+)*"


@dataclass(frozen=True, slots=True)
class Entry:
    """A memory as a repository holds it."""

    key: str
    draft: Draft


def list_team_files(root: Path) -> list[Path]:
    """List the team files of the working tree `root`, without following a symlink."""
    directory = root / TEAM_DIRECTORY
    paths = [] if directory.is_symlink() else directory.glob("*.md")
    return sorted(path for path in paths if get_team_key(path) and not path.is_symlink())


def get_key(memory: Memory) -> str:
    if key := get_team_key(memory.origin):
        return key
    # An imported id is arbitrary text, which is unsafe as a filename.
    return memory.id if _GENERATED_ID.fullmatch(memory.id) else compute_digest(memory.id)[:16]


def compute_digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def build_entry(context: Context, memory: Memory, root: Path) -> Entry:
    """Return the shareable fields of `memory`, redacted and without this machine's paths."""
    project = context.projects.find(memory.project) if memory.project else None
    roots = {str(root), project.folder if project and project.folder else str(root)}
    root_pattern = "|".join(map(re.escape, sorted(roots, key=len, reverse=True)))
    home_pattern = f"{re.escape(str(Path.home()))}|{_USER_DIRECTORY}"

    def clean_text(text: str, prefix: str = "") -> str:
        text = context.redact(text).text.replace("\r", "\n")
        text = re.sub(rf"{_PATH_START}(?:{root_pattern})[\\/](?=[\w.*])", prefix, text)
        text = re.sub(rf"{_PATH_START}(?:{root_pattern}){_PATH_END}", ".", text)
        return re.sub(rf"{_PATH_START}(?:{home_pattern}){_PATH_END}", "~", text)

    triggers = {}
    for kind, values in memory.triggers.items():
        cleaned = (clean_text(value, "/" if kind == "paths" else "") for value in values)
        if valid := [value for value in cleaned if not find_trigger_problem(kind, value)]:
            triggers[kind] = list(dict.fromkeys(valid))
    draft = Draft(
        CONFLICT_MARKER.sub(r"\\", clean_text(memory.text)),
        title=clean_text(memory.title or "") or None,
        kind=memory.kind,
        triggers=triggers,
        enforcement=memory.enforcement if triggers.keys() - {"errors"} else "inform",
        expires_at=memory.expires_at,
    )
    return Entry(get_key(memory), draft)


def render_team_file(draft: Draft) -> str:
    """Return the canonical form. It has no timestamp or digest, which would conflict in merges."""
    fields: dict[str, Any] = {
        "title": " ".join((draft.title or "").split()),
        "kind": draft.kind,
        "triggers": draft.triggers,
        "enforcement": draft.enforcement,
    }
    if draft.expires_at is not None:
        fields["expires"] = datetime.fromtimestamp(int(draft.expires_at), UTC).isoformat()
    fields = {name: value for name, value in fields.items() if value}
    return compose_front_matter(fields, draft.text)


def read_team_file(context: Context, path: Path) -> tuple[Draft, int]:
    """Return the draft and its text's line number. Other fields, such as `pinned`, are ignored."""
    if path.is_symlink() or path.parent.is_symlink() or (path.exists() and not path.is_file()):
        raise InvalidInput(f"{path} is not a regular file of the repository")
    text = read_text(path, limit=MAX_FILE_BYTES)
    try:
        if not KEY.fullmatch(path.stem):
            raise InvalidInput("the filename must be words joined by '-' or '.'")
        if CONFLICT_MARKER.search(text):
            raise InvalidInput("it has an unresolved merge conflict")
        header, body = split_front_matter(text)
        expiry = header.get("expires")
        values = {
            "text": body,
            "title": None if header.get("title") is None else str(header["title"]),
            "kind": header.get("kind", "fact"),
            "triggers": header.get("triggers"),
            "enforcement": header.get("enforcement", "inform"),
            "expires_at": None if expiry is None else parse_time(str(expiry)),
        }
        values = validate_fields(values, context.redact)
        check_enforcement(values)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from error
    line = text.count("\n", 0, len(text) - len(body.lstrip())) + 1
    return Draft(**values, source="import", origin=str(path)), line
