"""Groups transcripts into conversations, and reads each as turns in time order."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ultron.base import progress
from ultron.base.errors import UltronError
from ultron.base.files import translate_read_errors
from ultron.clients import records
from ultron.clients.boundaries import Compaction, ResponseStart
from ultron.clients.records import Record
from ultron.clients.transcripts import Transcript
from ultron.kernel.context import Context

_KINDS = (
    *(records.Prompt, records.Interjection, records.Delegation, records.ToolCall),
    *(records.ToolResult, records.DamagedLine, ResponseStart, Compaction),
)


@dataclass(slots=True)
class PastConversation:
    id: str
    client: str
    directory: str
    started_at: float
    paths: list[Path] = field(default_factory=list)
    """The main transcript first, then those of its sub-agents."""


@dataclass(slots=True)
class Turn:
    number: int
    """The first prompt starts turn 1, as in the history."""
    records: list[Record] = field(default_factory=list)
    is_private: bool = False


def list_conversations(paths: Iterable[Path], problems: list[str]) -> list[PastConversation]:
    """Return the conversations of `paths`, oldest first. Unreadable files go to `problems`."""
    conversations: dict[tuple[str, str], PastConversation] = {}
    unique_paths = list(dict.fromkeys(path.resolve() for path in paths))
    for index, path in enumerate(unique_paths):
        progress.report("Listing conversations", index, len(unique_paths))
        try:
            with translate_read_errors(path):
                transcript = Transcript(path)
                first = next(transcript.read(records.Prompt, records.Delegation), None)
        except UltronError as error:
            problems.append(str(error))
            continue
        header = transcript.conversation
        if transcript.client is None or not (first or header.started_at):
            continue
        found = PastConversation(
            header.id or path.stem, transcript.client, header.directory, header.started_at
        )
        conversation = conversations.setdefault((found.client, found.id), found)
        if header.agent:
            conversation.paths.append(path)
        else:
            conversation.paths.insert(0, path)
            conversation.directory, conversation.started_at = found.directory, found.started_at
    return sorted(conversations.values(), key=lambda each: (each.started_at, each.id))


def iter_turns(context: Context, conversation: PastConversation, seen: set[int]) -> Iterator[Turn]:
    """Yield the turns, without the records in `seen`, which a fork or a compaction repeats."""
    turn, prompts = Turn(0), set[int]()
    files = map(_read_records, conversation.paths)
    for record in heapq.merge(*files, key=lambda record: record.at):
        key = hash((type(record), record.at, record.agent, _get_identity(record)))
        if isinstance(record, records.Prompt) and not (record.at and key in prompts):
            prompts.add(key)
            yield turn
            turn = Turn(turn.number + 1)
        turn.is_private |= _is_private(context, record)
        if not record.at or key not in seen:
            seen.add(key)
            turn.records.append(record)
    yield turn


def _read_records(path: Path) -> Iterator[Record]:
    with translate_read_errors(path):
        transcript = Transcript(path)
        for record in transcript.read(*_KINDS):
            # A fork's copy of its parent has no timestamps. Its prompts still number the turns.
            if record.at or not transcript.conversation.parent:
                yield record
            elif isinstance(record, records.Prompt):
                yield records.Prompt(0.0, "", "")


def _get_identity(record: Record) -> str:
    return str(getattr(record, "call_id", getattr(record, "id", getattr(record, "text", ""))))


def _is_private(context: Context, record: Record) -> bool:
    if isinstance(record, records.Prompt | records.Interjection):
        return "private" in record.text.casefold() and any(
            finding.kind == "private" for finding in context.redact(record.text).findings
        )
    return isinstance(record, records.DamagedLine) and not record.agent
