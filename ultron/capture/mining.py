"""Reads the unread part of one transcript in steps: collect turns, extract, propose."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.base.files import translate_read_errors
from ultron.capture.extraction import Extractor
from ultron.capture.proposals import Proposer
from ultron.capture.queue import Job, Queue
from ultron.capture.result import MiningResult
from ultron.capture.turns import RECORD_TYPES, USER_RECORD_TYPES, TurnCollector
from ultron.clients.records import Conversation, Cursor, DamagedLine, Interjection, Record
from ultron.clients.transcripts import Transcript
from ultron.history.location import Location, list_off_periods, resolve_location
from ultron.kernel.context import Context
from ultron.kernel.switches import OffPeriod
from ultron.recall.engine import Engine

STEP_BYTES = 8 * 2**20
"""The cursor is saved after each step. The step size also bounds memory use."""
_PROMPT_COUNT_KEY = "prompt_count"
_MAX_CACHED_COLLECTORS = 32
_collectors: dict[tuple[Path, Path, int], TurnCollector] = {}
"""By home, path and offset. They hold the previous turn, which "remember this" can refer to."""


class TranscriptProcessor:
    def __init__(
        self, context: Context, engine: Engine, *, dry_run: bool, project: str | None
    ) -> None:
        self.result = MiningResult()
        self._context, self._dry_run, self._project = context, dry_run, project
        self._includes_scripted = context.settings["capture.scripted_prompts"]
        self._queue = Queue(context.store)
        zone = "" if dry_run else context.settings["capture.zone"]  # a dry run calls no provider
        self._extractor = Extractor(context, engine, zone, self.result.notes.append)
        self._proposer = Proposer(
            context, engine, self._extractor.embed_texts, dry_run=dry_run, project=project
        )

    def process_job(self, job: Job) -> None:
        with translate_read_errors(job.path):
            job, transcript = self._resume_transcript(job)
            is_unknown_format = transcript.size and transcript.client is None
            if is_unknown_format and job.queued_at and not job.is_settling:
                raise InvalidInput(f"{job.path} is in a format that this version cannot read")
            conversation = _read_conversation(transcript)
        periods = self._list_off_periods(job, conversation)
        self.result.transcripts += bool(transcript.client and not _is_off_now(periods))
        collector = self._get_collector(job, transcript)
        while not _is_off_now(periods):
            if not transcript.client:
                break
            if not self._process_until_relocation(job, transcript, collector, periods):
                break
            periods = self._list_off_periods(job, transcript.conversation)
        else:
            self.result.switched_off += 1
        if not self._dry_run:
            self._queue.finish_job(job)

    def _list_off_periods(self, job: Job, conversation: Conversation) -> list[OffPeriod]:
        # Resolving the project is slow, and most users have never switched capture off.
        if not self._context.switches.list_all_periods("capture"):
            return []
        return list_off_periods(self._context, job, conversation, self._project)

    def _resume_transcript(self, job: Job) -> tuple[Job, Transcript]:
        """Open the file at the furthest cursor saved under this path or a previous one."""
        # A JSON document is rewritten whole, so its cursor cannot be checked against another file.
        for copy in self._queue.list_copies(job.path) if job.path.suffix != ".json" else ():
            if not (transcript := Transcript(job.path, copy.cursor)).replaced:
                if not job.directory:
                    project = job.project or copy.project
                    job = replace(job, directory=copy.directory, project=project)
                return replace(job, cursor=copy.cursor), transcript
        return job, Transcript(job.path, job.cursor)

    def _get_collector(self, job: Job, transcript: Transcript) -> TurnCollector:
        offset = transcript.cursor.offset
        collector = _collectors.pop((self._context.home.root, job.path, offset), None)
        collector = collector or TurnCollector(self._context.redact)
        # A cursor that an earlier version saved has no count.
        saved = json.loads(job.cursor or "{}").get(_PROMPT_COUNT_KEY)
        collector.prompt_count = saved if offset else 0
        return collector

    def _save_cursor(self, job: Job, transcript: Transcript, collector: TurnCollector) -> None:
        fields = json.loads(transcript.serialize_cursor())
        fields[_PROMPT_COUNT_KEY] = collector.prompt_count
        self._queue.save_cursor(job.path, json.dumps(fields, separators=(",", ":")))

    def _process_until_relocation(
        self, job: Job, transcript: Transcript, collector: TurnCollector, periods: list[OffPeriod]
    ) -> bool:
        """Process up to the next `/cd` and return True, or to the end and return False."""
        cursor, cache_key = transcript.cursor, (self._context.home.root, job.path)
        conversation, directory = cursor.conversation, cursor.conversation.relocated_directory
        is_minable = partial(self._is_minable, cursor, periods)
        while True:
            start = cursor.offset
            with translate_read_errors(job.path):
                records = self._read_step(transcript, collector)
                turns, fixes = collector.collect_turns(records, is_minable)
            has_moved = conversation.relocated_directory != directory
            candidates = self._extractor.extract_candidates(turns)
            if self._context.settings["capture.fixes"]:
                candidates += fixes
            if candidates:
                location = (
                    Location(directory or conversation.directory)
                    if has_moved
                    else resolve_location(self._context, job, conversation)
                )
                self.result.found += self._proposer.propose_candidates(
                    candidates, location, transcript
                )
            self.result.prompts += len(turns)
            self.result.bytes_read += max(0, cursor.offset - start)
            # Saved last: a crash before this repeats the step, and the duplicates are refused.
            if not self._dry_run and (turns or cursor.offset != start):
                self._save_cursor(job, transcript, collector)
            if has_moved:
                return True
            if cursor.offset - start < STEP_BYTES:
                break
        _collectors[*cache_key, cursor.offset] = collector
        for oldest in list(_collectors)[:-_MAX_CACHED_COLLECTORS]:
            _collectors.pop(oldest, None)
        return False

    def _read_step(self, transcript: Transcript, collector: TurnCollector) -> Iterator[Record]:
        for record in transcript.read(
            *RECORD_TYPES, DamagedLine, max_bytes=STEP_BYTES, until_relocation=True
        ):
            if isinstance(record, USER_RECORD_TYPES) and not self._includes_scripted:
                self.result.scripted_prompts += transcript.cursor.scripted
            if isinstance(record, DamagedLine) and not record.agent:
                # It counts as a private prompt, and the numbers of later turns are uncertain.
                collector.prompt_count = None
                record = Interjection(record.at, "", "<private></private>")
            yield record

    def _is_minable(self, cursor: Cursor, periods: list[OffPeriod], timestamp: float) -> bool:
        """Whether the record last read through `cursor`, written at `timestamp`, may be used."""
        if cursor.scripted and not self._includes_scripted:
            return False
        if not periods:
            return True
        # A record without a timestamp may be from any period in which capture was off.
        return not any(not timestamp or period.includes_time(timestamp) for period in periods)


def _is_off_now(periods: list[OffPeriod]) -> bool:
    return any(period.includes_time(None) for period in periods)


def _read_conversation(transcript: Transcript) -> Conversation:
    """Return the conversation's identity, reading ahead if nothing has been read yet."""
    if not transcript.conversation.started_at:
        transcript = Transcript(transcript.path)
        next(transcript.read(*RECORD_TYPES), None)
    return transcript.conversation
