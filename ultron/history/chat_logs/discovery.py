"""Recognizes chat logs by their content, and finds those of a directory."""

from contextlib import suppress
from pathlib import Path

from ultron.base.files import read_text
from ultron.history.chat_logs import aider, specstory
from ultron.history.chat_logs.model import LoggedConversation

MAX_LOG_BYTES = 256 << 20
_PREFIX_BYTES = 2048
_SPECSTORY_DIRECTORY = ".specstory"


def detect_log_client(path: Path) -> str | None:
    """Return "aider" or "specstory" if `path` is that tool's log, else None."""
    if path.suffix.lower() not in (".md", ".markdown") or not path.is_file():
        return None
    data = b""
    with suppress(OSError), path.open("rb") as file:  # its importer reports an unreadable file
        data = file.read(_PREFIX_BYTES)
    # The markers are ASCII, so this matches them in UTF-16 as well.
    prefix = data.replace(b"\0", b"").decode("ascii", "ignore")
    prefix = prefix.replace("\r", "\n").lstrip()
    if path.name == aider.FILENAME or aider.HEADER.match(prefix):
        return "aider"
    role = specstory.ROLE.search(prefix)
    has_only_headings = role and all(
        line.startswith(("#", "<!--")) for line in prefix[: role.start()].split("\n") if line
    )
    is_in_history = path.absolute().parts[-3:-1] == (_SPECSTORY_DIRECTORY, "history")
    is_specstory = specstory.HEADER.match(prefix) or has_only_headings or is_in_history
    return "specstory" if is_specstory else None


def find_chat_logs(path: Path) -> list[Path]:
    """List `path` if it is a log, or the logs in the directory `path` and its SpecStory history."""
    files = [path]
    if path.is_dir():
        history = "history" if path.resolve().name == _SPECSTORY_DIRECTORY else ".specstory/history"
        files = sorted([*path.glob("*.md"), *path.glob(f"{history}/*.md")])
    return [file for file in files if detect_log_client(file)]


def read_conversations(path: Path) -> list[LoggedConversation]:
    text = read_text(path, limit=MAX_LOG_BYTES)
    if detect_log_client(path) == "aider":
        return list(aider.parse_log(text))
    return list(specstory.parse_log(text, path.name))
