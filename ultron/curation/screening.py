"""Routes each proposal: to a memory that states it already, to a rejection, or to the inbox."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ultron.curation import auto_approval
from ultron.curation.comparer import Comparer
from ultron.curation.deadlines import resolve_dates
from ultron.curation.learner import SCREENING_ACTOR
from ultron.curation.restatement import is_restatement, is_reworded
from ultron.curation.statements import classify_relation
from ultron.delivery.error_triggers import contains_error
from ultron.kernel.context import Context
from ultron.kernel.evidence import Occurrence, get_evidence, record_occurrences
from ultron.kernel.memory import LIVE, Draft, Memory
from ultron.recall.engine import Engine

_RECENT_REJECTIONS = 100


@dataclass(frozen=True, slots=True)
class Proposal:
    draft: Draft
    occurrences: tuple[Occurrence, ...] = ()
    """With redacted excerpts."""
    requested: bool = False
    """Whether the user asked for it, which overrides an earlier rejection."""
    error: str = ""
    """For a single fix, the error output. It joins a memory whose error trigger matches that."""


@dataclass(frozen=True, slots=True)
class Screened:
    memory: Memory
    """The new memory, or the existing one that the proposal repeats. It may have any status."""
    is_new: bool
    """Whether the proposal became a candidate that is pending or auto-approved."""


def screen_proposals(
    context: Context, engine: Engine, proposals: Sequence[Proposal], *, assistant: str | None = None
) -> list[Screened]:
    """Return the memory that each of `proposals` went to. A live one gains its occurrences.

    A paraphrase of a rejected candidate is stored as rejected, so that the user can still restore
    it. `assistant` names the client that proposes them.
    """
    if not proposals:
        return []
    memories, comparer = context.memories, Comparer(context, engine)
    proposer = memories.acting_as(proposals[0].draft.source, assistant=assistant)
    results = []
    for proposal in proposals:
        values = memories.admit(proposal.draft) | {"status": "proposed"}
        # These may call the daemon, so they precede the write lock.
        existing = _find_existing(context, comparer, proposal, values)
        is_rejected = not (existing or proposal.requested) and _repeats_rejection(
            context, comparer, _build_memory(values)
        )
        with proposer.decision():
            if existing:
                memory, is_new = memories.get(existing.id), False
            else:
                outcome = proposer.add_admitted(values, requested=proposal.requested)
                memory, is_new = outcome.memory, outcome.added
            if memory.status in LIVE and not is_rejected:
                _add_occurrences(context, memory, proposal)
        if is_new and is_rejected:
            [memory] = memories.acting_as(SCREENING_ACTOR).reject(memory.id).memories
        elif proposal.requested and memory.status == "proposed" and not memory.untrusted:
            confidence = max(memory.confidence, proposal.draft.confidence)
            proposer.edit(memory.id, confidence=confidence)
        results.append(Screened(memory, is_new and not is_rejected))
    if pending := [result.memory for result in results if result.is_new]:
        auto_approval.apply_policy(context, pending, comparer)
    return [replace(result, memory=memories.get(result.memory.id)) for result in results]


def screen_drafts(
    context: Context,
    engine: Engine,
    drafts: Iterable[Draft],
    *,
    requested: bool = False,
    assistant: str | None = None,
) -> list[Memory]:
    """Screen `drafts`, each as one occurrence in its conversation. Returns the new candidates."""
    proposals = [_build_proposal(context, draft, requested) for draft in drafts]
    results = screen_proposals(context, engine, proposals, assistant=assistant)
    return [result.memory for result in results if result.is_new]


def preview_proposals(
    context: Context, engine: Engine, proposals: Iterable[Proposal], previewed: list[Draft]
) -> list[Draft]:
    """Return the drafts that would be new candidates after `previewed`, and store nothing."""
    comparer, drafts = Comparer(context, engine), list[Draft]()
    for proposal in proposals:
        values = context.memories.admit(proposal.draft)
        is_previewed = any(
            other.project == values["project"]
            and (
                is_restatement(values["text"], other.text, lambda: None)
                or contains_error(proposal.error, other.triggers)
            )
            for other in (*previewed, *drafts)
        )
        if is_previewed or _find_existing(context, comparer, proposal, values):
            continue
        if proposal.requested or not _repeats_rejection(context, comparer, _build_memory(values)):
            drafts.append(Draft(**values))
    return drafts


def list_auto_rejected(context: Context, limit: int = 200) -> list[Memory]:
    """List the candidates that `screen_proposals` rejected, latest first."""
    return context.memories.where(
        "status = 'rejected' AND id IN (SELECT memory_id FROM events"
        " WHERE type IN ('approved', 'rejected') AND actor = ?) ORDER BY updated_at DESC LIMIT ?",
        [SCREENING_ACTOR, limit],
    )


def _build_proposal(context: Context, draft: Draft, requested: bool) -> Proposal:
    values = context.memories.admit(draft)
    said_at = draft.created_at or time.time()
    if draft.source == "mcp" and draft.expires_at is None:
        dated = resolve_dates(draft.text, said_at)
        draft = replace(draft, text=dated.text, expires_at=dated.expires_at)
    if not draft.conversation:
        return Proposal(draft, (), requested)
    excerpt = values["evidence"] or values["text"]
    return Proposal(
        draft, (Occurrence(draft.conversation, 0, said_at, excerpt=excerpt),), requested
    )


def _build_memory(values: dict[str, Any]) -> Memory:
    return replace(Memory(**values), id="")


def _find_existing(
    context: Context, comparer: Comparer, proposal: Proposal, values: dict[str, Any]
) -> Memory | None:
    if refusal := context.memories.obstacle(values, requested=proposal.requested):
        return refusal.memory
    candidate, now = _build_memory(values), time.time()
    if proposal.error and (lesson := _find_by_error(context, candidate, proposal.error)):
        return lesson
    for status in ("active", "proposed"):
        for other in comparer.find_by_terms(candidate, status):
            # Review suggests rejecting untrusted text, which would take the user's words with it.
            loses_trust = status == "proposed" and other.untrusted and not candidate.untrusted
            if (
                other.sensitivity == candidate.sensitivity
                and not (loses_trust or other.has_expired(now))
                and other.expires_at in (None, candidate.expires_at)
                and not _has_distinct_triggers(candidate, other)
                and comparer.is_restatement(candidate, other)
            ):
                return other
    return None


def _has_distinct_triggers(first: Memory, second: Memory) -> bool:
    return any(
        set(values).isdisjoint(second.triggers.get(kind, values))
        for kind, values in first.triggers.items()
    )


def _find_by_error(context: Context, candidate: Memory, error: str) -> Memory | None:
    """Return the memory that an error trigger would deliver, or else a rejected one."""
    others = context.memories.where(
        "triggers LIKE '%\"errors\"%' AND status IN ('active', 'proposed', 'rejected')"
        " AND sensitivity = 'normal' AND (project IS NULL OR project = ?)"
        " AND (expires_at IS NULL OR expires_at > ?) ORDER BY status",
        [candidate.project, time.time()],
    )
    return next((other for other in others if contains_error(error, other.triggers)), None)


def _add_occurrences(context: Context, memory: Memory, proposal: Proposal) -> None:
    known = get_evidence(context.store, [memory.id])[memory.id].occurrences
    occurrences = []
    for occurrence in proposal.occurrences:
        is_known = any(
            # A fork repeats its parent's turns, with their times.
            (other.at == occurrence.at and other.conversation != occurrence.conversation)
            # A lesson has counted every failure of that turn, of which a fix is one.
            or (proposal.error and (other.conversation, other.turn) == _get_key(occurrence))
            for other in known
        )
        if not is_known:
            is_hidden = memory.sensitivity != proposal.draft.sensitivity
            occurrences.append(replace(occurrence, excerpt="") if is_hidden else occurrence)
    if occurrences:
        record_occurrences(context.store, memory.id, occurrences)


def _get_key(occurrence: Occurrence) -> tuple[str, int]:
    return occurrence.conversation, occurrence.turn


def _repeats_rejection(context: Context, comparer: Comparer, candidate: Memory) -> bool:
    # Terms find a paraphrase of any age; embeddings find a recent one with different terms.
    rejected = comparer.find_by_terms(candidate, "rejected") + context.memories.where(
        "status = 'rejected' AND (project IS NULL OR project = ?) ORDER BY updated_at DESC LIMIT ?",
        [candidate.project, _RECENT_REJECTIONS],
    )
    return any(
        not _has_distinct_triggers(candidate, other)
        and (comparer.is_restatement(candidate, other) or _is_rewording(comparer, candidate, other))
        and _is_rejected_by_user(context, other)
        for other in rejected
    )


def _is_rewording(comparer: Comparer, new: Memory, old: Memory) -> bool:
    """Less strict than `is_restatement`, since an automatic rejection can be restored."""
    # Only a pair that could repeat at some similarity is embedded.
    if classify_relation(new.text, old.text, 1.0) != "repeats" or not is_reworded(
        new.text, old.text
    ):
        return False
    comparer.load_vectors([new, old])
    return comparer.compare_memories(new, old) == "repeats"


def _is_rejected_by_user(context: Context, memory: Memory) -> bool:
    """Automatic rejections are excluded, so that rejection is not transitive across paraphrases."""
    sql = "SELECT actor FROM events WHERE memory_id = ? ORDER BY seq DESC LIMIT 1"
    return bool(context.store.fetch_scalar(sql, [memory.id]) != SCREENING_ACTOR)
