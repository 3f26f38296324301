"""Reads one step of a transcript. It touches no database, so it can run in a worker process."""

from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import msgspec

from ultron.base.errors import InvalidInput, UltronError
from ultron.base.files import translate_read_errors
from ultron.clients.records import Conversation, DamagedLine
from ultron.clients.transcripts import Transcript
from ultron.history.extraction import RECORD_KINDS, ExtractionState, Extractor, Turn
from ultron.history.messages import Passage, build_passages
from ultron.kernel.redaction.redactor import RULES
from ultron.kernel.switches import OffPeriod

STEP_BYTES = 16 << 20
"""Each step is one transaction, which also bounds the memory that indexing takes."""


@dataclass(frozen=True, slots=True)
class ReadRequest:
    path: Path
    signature: str
    size: int
    """Bytes to read up to; later lines are left for the next run."""
    cursor: str | None
    state: str | None
    off_periods: list[OffPeriod] = field(default_factory=list)
    directory: str | None = None
    project: str | None = None
    previous_size: int = 0

    def count_unread_bytes(self) -> int:
        has_grown = self.path.suffix == ".jsonl" and self.size > self.previous_size
        return self.size - self.previous_size if has_grown else self.size


@dataclass(slots=True)
class ReadResult:
    request: ReadRequest
    client: str = ""
    conversation: Conversation = field(default_factory=Conversation)
    directory: str = ""
    """Where this step's messages were said, which differs from the latest after a `/cd`."""
    title: str = ""
    turns: list[Turn] = field(default_factory=list)
    passages: list[list[Passage]] = field(default_factory=list)
    """For each of `turns`."""
    cursor: str | None = None
    state: str | None = None
    skipped_lines: int = 0
    byte_count: int = 0
    is_complete: bool = True
    problem: str | None = None


def read_step(root: Path, request: ReadRequest) -> ReadResult:
    """`root` is the home, whose redaction rules apply. A damaged file is reported, not raised."""
    redact = cache(RULES.load(root).redact)  # broken rules must stop the run, not skip a file
    try:
        with translate_read_errors(request.path):
            transcript = Transcript(request.path, request.cursor)
            if transcript.client is None and transcript.size:
                raise InvalidInput(f"{request.path} is not a transcript that ULTRON can read")
            state = ExtractionState()
            if request.state and not transcript.replaced:
                state = msgspec.json.decode(request.state, type=ExtractionState)
            is_enabled_at = partial(_is_enabled_at, request.off_periods)
            extractor = Extractor(state, transcript.cursor, redact, is_enabled_at)
            start, relocated = transcript.cursor.offset, transcript.conversation.relocated_directory
            end = transcript.size if request.path.suffix != ".jsonl" else request.size
            max_bytes = max(1, min(STEP_BYTES, end - start))
            for record in transcript.read(
                *RECORD_KINDS, DamagedLine, max_bytes=max_bytes, until_relocation=True
            ):
                if not isinstance(record, DamagedLine):
                    extractor.add_record(record)
                elif not record.agent and not state.is_withheld:
                    # It counts as a private prompt, since the replies may repeat a private passage.
                    state.is_withheld = state.has_withheld_turn = True
                    extractor.turns.append(Turn(record.at, transcript.conversation.branch, 0, True))
    except UltronError as error:
        return ReadResult(request, cursor=request.cursor, state=request.state, problem=str(error))
    offset, conversation = transcript.cursor.offset, transcript.conversation
    has_more = offset - start >= STEP_BYTES or conversation.relocated_directory != relocated
    return ReadResult(
        request,
        client=transcript.client or "",
        conversation=conversation,
        directory=relocated or conversation.directory,
        title=extractor.title,
        turns=extractor.turns,
        passages=[build_passages(turn.messages) for turn in extractor.turns],
        cursor=transcript.serialize_cursor(),
        state=msgspec.json.encode(state).decode(),
        skipped_lines=transcript.cursor.skipped,
        byte_count=max(0, offset - start),
        is_complete=not has_more or offset >= end,
    )


def _is_enabled_at(periods: list[OffPeriod], at: float) -> bool:
    # A record with no timestamp may have been said while capture was off.
    return not any(not at or period.includes_time(at) for period in periods)
