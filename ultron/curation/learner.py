"""Predicts the probability that the user approves a candidate, from past decisions.

The model is online logistic regression with AdaGrad (Duchi et al., 2011). Each decision is
predicted before it is trained on, so the reported accuracy is on unseen decisions.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

from ultron.kernel.memory import Memory
from ultron.kernel.reader import MemoryReader
from ultron.kernel.terms import extract_terms

POLICY_ACTOR, SCREENING_ACTOR = "policy", "triage"
"""The actors of automatic decisions, which are excluded from training."""

MAX_TRAINING_DECISIONS = 1500
_LEARNING_RATE = 0.6
_DAMPING = 1.0  # keeps the first decision from outweighing the prior
_PRIOR = {"confidence": 2.0, "untrusted": -3.0}
_MAX_TERMS = 60


@dataclass(frozen=True, slots=True)
class Prediction:
    """The predicted probability for a candidate, and the user's actual decision."""

    memory: Memory
    probability: float
    approved: bool


@dataclass(frozen=True, slots=True)
class Agreement:
    decisions: int
    accuracy: float | None
    baseline: float | None
    """The accuracy of always predicting the majority class."""


class Learner:
    def __init__(self) -> None:
        self.predictions: list[Prediction] = []
        self._weights: defaultdict[str, float] = defaultdict(float, _PRIOR)
        self._squared_gradients: defaultdict[str, float] = defaultdict(lambda: _DAMPING)
        self._undo_log: list[dict[str, tuple[float, float]]] = []
        self.lesson_ids: set[str] = set()

    @classmethod
    def from_decisions(cls, memories: MemoryReader) -> "Learner":
        """Train on the latest decisions that have not been undone.

        Bulk decisions are excluded, since they carry little information about each candidate.
        """
        rows = memories.store.query(
            "SELECT memory_id FROM events WHERE type IN ('approved', 'rejected')"
            " AND actor NOT IN (?, ?, 'import', 'sync') GROUP BY +batch HAVING count(*) = 1"
            " ORDER BY seq DESC LIMIT ?",
            [POLICY_ACTOR, SCREENING_ACTOR, MAX_TRAINING_DECISIONS],
        )
        ids = list(dict.fromkeys(memory_id for (memory_id,) in rows))
        decided = memories.many(ids)
        learner = cls()
        learner.load_lesson_ids(memories)
        for memory in (decided[memory_id] for memory_id in reversed(ids)):
            if memory.status not in ("proposed", "forgotten"):
                learner.train_on_decision(memory, approved=memory.status != "rejected")
        return learner

    def load_lesson_ids(self, memories: MemoryReader) -> None:
        rows = memories.store.query("SELECT DISTINCT memory_id FROM lesson_keys")
        self.lesson_ids = {memory_id for (memory_id,) in rows}

    def predict_approval(self, memory: Memory) -> float:
        return self._compute_probability(_extract_features(memory, self.lesson_ids))

    def train_on_decision(self, memory: Memory, *, approved: bool) -> None:
        features = _extract_features(memory, self.lesson_ids)
        probability = self._compute_probability(features)
        self.predictions.append(Prediction(memory, probability, approved))
        self._undo_log.append(
            {name: (self._weights[name], self._squared_gradients[name]) for name in features}
        )
        for name, value in features.items():
            gradient = (approved - probability) * value
            self._squared_gradients[name] += gradient * gradient
            norm = math.sqrt(self._squared_gradients[name])
            self._weights[name] += _LEARNING_RATE * gradient / norm

    def truncate_history(self, decision_count: int) -> None:
        """Revert the model to its state after `decision_count` decisions."""
        while len(self.predictions) > decision_count:
            self.predictions.pop()
            for name, earlier in self._undo_log.pop().items():
                self._weights[name], self._squared_gradients[name] = earlier

    def compute_agreement(self, window_size: int = 200) -> Agreement:
        recent = self.predictions[-window_size:]
        if not recent:
            return Agreement(0, None, None)
        correct_count = sum((p.probability >= 0.5) == p.approved for p in recent)
        approved = sum(prediction.approved for prediction in recent) / len(recent)
        return Agreement(len(recent), correct_count / len(recent), max(approved, 1 - approved))

    def _compute_probability(self, features: dict[str, float]) -> float:
        score = sum(self._weights.get(name, 0) * value for name, value in features.items())
        return 0.5 + 0.5 * math.tanh(score / 2)


def _extract_features(memory: Memory, lesson_ids: set[str]) -> dict[str, float]:
    words = set(extract_terms(memory.text[: 10 * _MAX_TERMS])[:_MAX_TERMS])
    return {
        "bias": 1.0,
        "confidence": 2 * memory.confidence - 1,
        # Most lessons quote tool output, and their confidence already accounts for that.
        "untrusted lesson" if memory.id in lesson_ids else "untrusted": float(memory.untrusted),
        "redacted": float(bool(memory.redacted)),
        f"kind {memory.kind}": 1.0,
        f"source {memory.source}": 0.5,
        f"project {memory.project}": 0.5,
        **dict.fromkeys((f"tag {tag}" for tag in memory.tags), 0.5),
        f"length {len(words).bit_length()}": 0.5,
        **dict.fromkeys((f"term {word}" for word in words), 1 / math.sqrt(len(words) or 1)),
    }
