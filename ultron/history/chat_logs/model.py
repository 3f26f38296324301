"""One conversation of a chat log, before redaction."""

from dataclasses import dataclass, field
from hashlib import sha256
from zlib import crc32

from ultron.clients import records


@dataclass(slots=True)
class LoggedConversation:
    client: str
    started_at: float = 0.0
    """Unix seconds, or 0.0 if the log has no date."""
    id: str = ""
    """The assistant's session id, if the log records it."""
    title: str = ""
    entries: list[records.Record] = field(default_factory=list)
    """They start with a prompt. `at` is 0.0 where the log has no timestamp."""

    def add_entry(self, record: records.Record) -> None:
        if self.entries or isinstance(record, records.Prompt):
            self.entries.append(record)

    def add_reply(self, at: float, text: str) -> None:
        if text := text.strip():
            self.add_entry(records.Reply(at, "", text))

    def add_tool_call(self, at: float, tool_name: str, target: str) -> None:
        """`tool_name` is Claude Code's Bash, Edit or Read; `target` is the command or the path."""
        call_id, key = str(len(self.entries)), "command" if tool_name == "Bash" else "file_path"
        self.add_entry(records.ToolCall(at, "", call_id, tool_name, {key: target}))
        self.add_entry(records.ToolResult(at, "", call_id, "", False))


def derive_conversation_id(start_label: str, first_prompt: str) -> str:
    """Return an id that is stable when the log grows or moves.

    The id outlives a forget, so only 16 bits of `first_prompt` contribute to it.
    """
    checksum = crc32(first_prompt.encode()) & 0xFFFF
    return sha256(f"{start_label} {checksum}".encode()).hexdigest()[:32]
