"""The opt-in policy that approves candidates with a high predicted probability of approval."""

from dataclasses import dataclass

from ultron.curation.comparer import Comparer
from ultron.curation.learner import POLICY_ACTOR, Learner, Prediction
from ultron.kernel.context import Context
from ultron.kernel.memory import UNASSIGNED, Memory

MIN_DECISIONS = 30


@dataclass(frozen=True, slots=True)
class Backtest:
    """The policy's result on past decisions, each predicted from the earlier ones."""

    decisions: int
    approvals: list[Prediction]

    @property
    def mistakes(self) -> list[Prediction]:
        return [prediction for prediction in self.approvals if not prediction.approved]


def is_eligible(candidate: Memory) -> bool:
    """Whether `candidate` is the user's own text, which an assistant cannot have written."""
    return (
        candidate.source == "capture"
        and not (candidate.untrusted or candidate.redacted)
        and candidate.enforcement != "block"
        and candidate.similar_to is None
        and candidate.project != UNASSIGNED
    )


def apply_policy(context: Context, candidates: list[Memory], comparer: Comparer) -> list[Memory]:
    """Approve those of `candidates` that reach the threshold, and return all of them reloaded."""
    if not context.settings["triage.auto_approve"]:
        return candidates
    learner = Learner.from_decisions(context.memories)
    threshold = context.settings["triage.auto_approve_threshold"]
    for candidate in candidates if len(_list_capture_decisions(learner)) >= MIN_DECISIONS else ():
        if is_eligible(candidate) and learner.predict_approval(candidate) >= threshold:
            match = comparer.find_nearest(candidate)
            if match is None or match.relation == "resembles":
                context.memories.acting_as(POLICY_ACTOR).approve(candidate.id)
    return [context.memories.get(candidate.id) for candidate in candidates]


def run_backtest(learner: Learner, threshold: float) -> Backtest:
    predictions = _list_capture_decisions(learner)[MIN_DECISIONS:]
    approvals = [p for p in predictions if p.probability >= threshold and is_eligible(p.memory)]
    return Backtest(len(predictions), approvals)


def list_approved(context: Context, limit: int = 500) -> list[Memory]:
    """List the policy's approvals that have not changed since, latest first."""
    return context.memories.where(
        "id IN (SELECT memory_id FROM events AS approval"
        " WHERE type IN ('approved', 'rejected') AND actor = ? AND seq ="
        " (SELECT max(seq) FROM events WHERE memory_id = approval.memory_id))"
        " ORDER BY updated_at DESC LIMIT ?",
        [POLICY_ACTOR, limit],
    )


def undo_approvals(context: Context, memory_ids: list[str]) -> None:
    """Return automatic approvals to the inbox."""
    memories = context.memories
    with memories.decision():
        for memory_id in memory_ids:
            for event in memories.events("memory_id = ? AND actor = ?", [memory_id, POLICY_ACTOR]):
                memories.undo(event.batch)


def _list_capture_decisions(learner: Learner) -> list[Prediction]:
    """Decisions on imported or hand-written memories do not predict those on captured ones."""
    return [
        prediction for prediction in learner.predictions if prediction.memory.source == "capture"
    ]
