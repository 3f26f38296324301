"""Proposes a lesson that a language model wrote."""

from collections.abc import Sequence
from dataclasses import replace

from ultron.curation.deadlines import resolve_dates
from ultron.curation.screening import Proposal, screen_drafts, screen_proposals
from ultron.kernel.context import Context
from ultron.kernel.evidence import Occurrence
from ultron.kernel.memory import Draft, Memory
from ultron.recall.engine import Engine

BLOCK_SUGGESTION_TAG = "suggested-block"


def propose_lesson(
    context: Context,
    engine: Engine,
    draft: Draft,
    occurrences: Sequence[Occurrence],
    assistant: str | None = None,
) -> Memory | None:
    """Return the new candidate. A duplicate only adds `occurrences` to the existing memory."""
    if draft.enforcement == "block":
        # Validated as the user's own, because a block without a suitable trigger is an error.
        tags = context.memories.admit(replace(draft, source="user"))["tags"]
        draft = replace(draft, enforcement="inform", tags=(*tags, BLOCK_SUGGESTION_TAG))
    if not occurrences:
        return next(iter(screen_drafts(context, engine, [draft], assistant=assistant)), None)
    said_at = max(occurrence.at for occurrence in occurrences)
    if draft.expires_at is None:  # "until Friday" counts from the cited turn, not from now
        dated = resolve_dates(draft.text, said_at)
        draft = replace(draft, text=dated.text, expires_at=dated.expires_at)
    proposal = Proposal(replace(draft, created_at=said_at), tuple(occurrences))
    [result] = screen_proposals(context, engine, [proposal], assistant=assistant)
    return result.memory if result.is_new else None
