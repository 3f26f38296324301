"""Converts a conversation's records to redacted user turns and error fixes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ultron.capture.candidate import Candidate
from ultron.capture.fixes import FixFinder
from ultron.clients.interruptions import Refusal
from ultron.clients.records import Interjection, Prompt, Record, Reply, ToolCall, ToolResult
from ultron.kernel.redaction.redactor import Redacted

USER_RECORD_TYPES = (Prompt, Interjection)
RECORD_TYPES = (*USER_RECORD_TYPES, Reply, ToolCall, ToolResult, Refusal)
_CONTEXT_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Turn:
    """A redacted prompt, with the prompt and the reply that precede it."""

    prompt: str
    timestamp: float = 0.0
    previous_prompt: str = ""
    previous_reply: str = ""
    number: int = 0
    """The history's number of the turn; 0 if unknown."""


class TurnCollector:
    """Replies are used only as context, so a memory that a reply repeats is not captured again."""

    def __init__(self, redact: Callable[[str], Redacted]) -> None:
        self._redact = redact
        self.prompt_count: int | None = 0
        """The prompts read so far, which is the turn's number in the history; None if unknown."""
        self._reset_state()

    def _reset_state(self) -> None:
        self._fixes = FixFinder(self._redact)
        self._prompt = self._reply = self._refusable_call_id = ""
        self._turn_is_private = False

    def collect_turns(
        self, records: Iterable[Record], is_minable: Callable[[float], bool]
    ) -> tuple[list[Turn], list[Candidate]]:
        """Return the turns and fixes among the `records` whose timestamp passes `is_minable`."""
        turns, fixes = [], []
        for record in records:
            if isinstance(record, Prompt) and self.prompt_count is not None:
                self.prompt_count += 1
            if record.agent:
                continue
            if not is_minable(record.at):
                self._reset_state()
            elif user_text := self._get_user_text(record):
                turns.append(self._build_turn(user_text, record.at))
            elif self._turn_is_private:
                continue  # the reply and the commands may repeat the private passage
            elif isinstance(record, Reply):
                self._reply = record.text[:_CONTEXT_CHARACTERS]
            elif isinstance(record, ToolCall):
                self._fixes.record_call(record)
                # An MCP server controls its error text, and could forge a refusal by the user.
                self._refusable_call_id = "" if record.name.startswith("mcp_") else record.id
            elif isinstance(record, ToolResult) and (fix := self._fixes.record_result(record)):
                fixes.append(replace(fix, turn=self.prompt_count or 0))
        return turns, fixes

    def _get_user_text(self, record: Record) -> str:
        if isinstance(record, USER_RECORD_TYPES):
            return record.text
        if not isinstance(record, Refusal) or record.call_id != self._refusable_call_id:
            return ""
        return record.feedback

    def _build_turn(self, user_text: str, timestamp: float) -> Turn:
        redacted = self._redact(user_text)
        turn = Turn(redacted.text, timestamp, self._prompt, self._reply, self.prompt_count or 0)
        self._prompt, self._reply = redacted.text[:_CONTEXT_CHARACTERS], ""
        self._turn_is_private = any(finding.kind == "private" for finding in redacted.findings)
        return turn
