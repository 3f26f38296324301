"""The records of a transcript, independent of the client, and the interface of a reader."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, field


class Record(Struct, gc=False):
    at: float
    """Unix seconds, or 0.0 if the transcript has no timestamp."""
    agent: str
    """The sub-agent's id; empty in the main conversation."""


class Prompt(Record):
    """The user's text that starts a turn, without the context that the client added."""

    text: str


class Interjection(Record):
    """The user's text sent during a turn."""

    text: str


class Delegation(Record):
    """An assistant's instruction to a sub-agent."""

    text: str


class Reply(Record):
    text: str


class Title(Record):
    """A title that the client assigned to the conversation. The last one applies."""

    text: str


class ToolCall(Record):
    id: str
    name: str
    arguments: dict[str, Any]


class ToolResult(Record):
    call_id: str
    text: str
    failed: bool


class Usage(Record):
    """Tokens of one response. Of records with one `key`, in any files, only the largest counts."""

    key: str
    """Contains "#" if the usage is nested in another response's, as an advisor's is."""
    conversation: str
    model: str
    input: int
    """Without cached tokens."""
    output: int
    """With reasoning tokens."""
    cache_write: int
    cache_read: int
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, at a higher price."""
    modifiers: str = ""
    """Space-separated names of the price multipliers that apply, such as `fast us`."""


Kinds = frozenset[type[Record]]
ALL_KINDS: Kinds = frozenset(Record.__subclasses__())


class DamagedLine(Record):
    """A skipped line that may have been a private prompt. It is read only if requested by name."""


class Conversation(Struct, rename={"directory": "folder", "directory_hash": "folder_hash"}):
    id: str = ""
    """For a sub-agent's file, the id of the conversation that started it."""
    agent: str = ""
    """Set when the whole file is a sub-agent's."""
    directory: str = ""
    """The launch directory; empty if the transcript does not record it."""
    relocated_directory: str = ""
    """The directory of the latest `/cd`; empty before the first."""
    parent: str = ""
    """The thread whose history this one may replay."""
    directory_hash: str = ""
    """SHA-256 of the launch directory, for formats that record only the hash."""
    branch: str = ""
    version: str = ""
    started_at: float = 0.0
    ended_at: float = 0.0

    def record_timestamp(self, timestamp: str | None) -> float:
        """Extend the time range to the ISO `timestamp`, and return it in Unix seconds."""
        try:
            seconds = datetime.fromisoformat(timestamp or "").timestamp()
        except ValueError:
            return self.ended_at
        self.started_at = self.started_at or seconds
        if seconds > self.ended_at:
            self.ended_at = seconds
        return seconds


class Cursor(Struct, omit_defaults=True):
    """The state needed to resume reading a file. It contains no conversation text."""

    client: str | None = None
    offset: int = 0
    opening: tuple[int, int] = (0, 0)
    """Length and checksum of the file's first bytes, to detect that it was replaced."""
    conversation: Conversation = field(default_factory=Conversation)
    skipped: int = 0
    """The number of lines that were invalid or longer than the limit."""
    scripted: bool = False
    """Whether a program, and not the user, sent the latest prompt."""


class Reader(Struct, frozen=True):
    """The parser of one client's transcripts."""

    matches_line: Callable[[dict[str, Any]], bool]
    """Whether a decoded line near the start of a file identifies this format."""
    parse_line: Callable[[bytes, Any, Kinds], Iterator[Record]]
    """Yields a line's records and updates the cursor. Raises `ValueError` for an invalid line."""
    cursor_type: type[Cursor] = Cursor
    """A subclass holds the state that the parser needs between lines."""
    document_marker: re.Pattern[bytes] | None = None
    """Identifies a file that is one indented JSON document, which is parsed as a single line."""
    read_path_metadata: Callable[[Path, Conversation], None] | None = None
