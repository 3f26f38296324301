"""Converts candidates to proposals for a project, and screens them or previews the result."""

import time
from pathlib import Path

from ultron.capture.candidate import Candidate, find_redacted_kinds
from ultron.capture.classifier import Embed
from ultron.capture.instructions import find_instruction
from ultron.capture.references import PathRewriter
from ultron.clients.transcripts import Transcript
from ultron.curation.deadlines import DatedText, resolve_dates
from ultron.curation.screening import Proposal, preview_proposals, screen_proposals
from ultron.history.location import Location
from ultron.kernel.context import Context
from ultron.kernel.evidence import Occurrence
from ultron.kernel.memory import UNASSIGNED, Draft, Memory
from ultron.recall.engine import Engine

_TIMESTAMP_RESOLUTION_SECONDS = 0.001


class Proposer:
    def __init__(
        self, context: Context, engine: Engine, embed: Embed, *, dry_run: bool, project: str | None
    ) -> None:
        self._context, self._engine, self._embed = context, engine, embed
        self._dry_run, self._project = dry_run, project
        self._previewed: list[Draft] = []

    def propose_candidates(
        self, candidates: list[Candidate], location: Location, transcript: Transcript
    ) -> list[Memory | Draft]:
        """Return the new memories or, in a dry run, the drafts that would be proposed."""
        project = self._resolve_project(location)
        rewriter = PathRewriter(location.directory) if location.directory else None
        proposals = []
        for candidate in sorted(candidates, key=lambda candidate: candidate.timestamp):
            text = rewriter.rewrite_paths(candidate) if rewriter else candidate.text
            dated = DatedText(text) if candidate.error else resolve_dates(text, candidate.timestamp)
            if dated.expires_at is not None and dated.expires_at <= time.time():
                continue
            if candidate.requested or not find_instruction(
                location.directory, text, candidate.triggers, self._embed, home=self._context.home
            ):
                proposals.append(self._build_proposal(candidate, dated, project, transcript))
        if self._dry_run:
            drafts = preview_proposals(self._context, self._engine, proposals, self._previewed)
            self._previewed += drafts
            return [*drafts]
        results = screen_proposals(self._context, self._engine, proposals)
        return [result.memory for result in results if result.is_new]

    def _build_proposal(
        self, candidate: Candidate, dated: DatedText, project: str, transcript: Transcript
    ) -> Proposal:
        # A transcript from a machine whose clock is ahead must not date a memory in the future.
        said_at = min(candidate.timestamp or transcript.conversation.ended_at, time.time()) or None
        draft = Draft(
            dated.text,
            kind=candidate.kind,
            project=project,
            source="capture",
            confidence=candidate.confidence,
            tags=candidate.tags,
            untrusted=candidate.untrusted,
            evidence=candidate.evidence,
            origin=str(transcript.path),
            conversation=transcript.conversation.id or None,
            redacted=find_redacted_kinds(candidate.text),
            expires_at=dated.expires_at,
            created_at=said_at,
            triggers=candidate.triggers,
        )
        occurrence = Occurrence(
            transcript.conversation.id or transcript.path.name.partition(".")[0],
            candidate.turn,
            said_at or time.time(),
            failed_calls=int(bool(candidate.error)),
            tokens=candidate.tokens,
            excerpt=self._context.redact(candidate.evidence).text,
        )
        requested = self._is_new_request(candidate, draft)
        return Proposal(draft, (occurrence,), requested, candidate.error)

    def _resolve_project(self, location: Location) -> str:
        if (project_id := self._project or location.project) or not location.directory:
            return project_id or UNASSIGNED
        if not self._dry_run:
            return self._context.projects.register(location.directory).id
        project = self._context.projects.find_by_directory(location.directory)
        return project.id if project else Path(location.directory).name or UNASSIGNED

    def _is_new_request(self, candidate: Candidate, draft: Draft) -> bool:
        """Whether this is an explicit request, made after every change to the same text.

        The timestamp distinguishes a repeated request from an old one that is read again.
        """
        if not candidate.requested or not candidate.timestamp:
            return False
        memories = self._context.memories
        return all(
            duplicate.updated_at < candidate.timestamp + _TIMESTAMP_RESOLUTION_SECONDS
            for duplicate in memories.duplicates.find_historical(memories.admit(draft)["text"])
        )
