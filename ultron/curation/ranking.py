"""The order of the inbox."""

from collections.abc import Sequence
from dataclasses import replace

from ultron.curation.learner import Learner
from ultron.kernel.evidence import estimate_benefits
from ultron.kernel.memory import Memory
from ultron.kernel.reader import MemoryReader

_EQUAL_WEIGHT_DECISIONS = 20
"""With this many decisions, the learner counts as much as a candidate's own confidence."""


def rank_candidates(
    memories: MemoryReader, candidates: Sequence[Memory], learner: Learner | None = None
) -> list[Memory]:
    """Sort `candidates` by expected benefit, best first. The sort is stable."""
    if not candidates:
        return []
    learner = learner or Learner.from_decisions(memories)
    adjusted = candidates
    if decision_count := len(learner.predictions):
        weight = decision_count / (decision_count + _EQUAL_WEIGHT_DECISIONS)
        adjusted = [
            replace(
                candidate,
                confidence=(1 - weight) * candidate.confidence
                + weight * learner.predict_approval(candidate),
            )
            for candidate in candidates
        ]
    benefits = estimate_benefits(memories.store, adjusted)
    return sorted(candidates, key=lambda candidate: -benefits[candidate.id])


def list_inbox(memories: MemoryReader, learner: Learner | None = None) -> list[Memory]:
    """Return the candidates of all projects, best first."""
    return rank_candidates(memories, memories.inbox(), learner)
