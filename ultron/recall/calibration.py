"""Fits the gate to a user's labelled prompts, and stores it in the home."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ultron.base.errors import InvalidInput, UltronError
from ultron.base.files import read_json, write_atomic
from ultron.base.home import Home
from ultron.recall.scoring import Scorer, load_scorer, to_probability

Example = tuple[dict[str, float], bool]
"""A trace's `gate.signals`, and whether that prompt should have recalled a memory."""

# The weight of the built-in gate as a prior, in labelled examples.
_PRIOR_STRENGTH = 3.0
_STEPS = 200


def load_builtin_gate() -> Scorer:
    return load_scorer("hybrid-gate")


def compute_confidence(gate: Scorer, signals: dict[str, float]) -> float:
    """Return the value to compare with `recall.threshold`; 0 if `signals` is incomplete."""
    return (
        to_probability(gate.score_signals(signals))
        if gate.weights.keys() <= signals.keys()
        else 0.0
    )


def refit_gate(examples: Sequence[Example]) -> Scorer:
    """Fit a logistic regression to `examples`, regularized towards the built-in gate."""
    import numpy as np

    builtin = load_builtin_gate()
    names = list(builtin.weights)
    usable = [(signals, label) for signals, label in examples if signals.keys() >= set(names)]
    if len({label for _, label in usable}) < 2:
        raise InvalidInput(
            "Calibration needs prompts that have an answer and prompts that have none,"
            " run with the models loaded"
        )
    inputs = np.array([[*(signals[name] for name in names), 1] for signals, _ in usable])
    labels = np.array([label for _, label in usable], float)
    weights = prior = np.array([*builtin.weights.values(), builtin.bias])
    penalty = np.diag([*(_PRIOR_STRENGTH * (inputs[:, :-1].var(axis=0) + 0.1)), 0.5])
    for _ in range(_STEPS):
        predicted = 0.5 + np.tanh(inputs @ weights / 2) / 2
        gradient = inputs.T @ (predicted - labels) + penalty @ (weights - prior)
        # An upper bound on the Hessian, unlike Newton's method, never overshoots.
        weights = weights - np.linalg.solve(inputs.T @ inputs / 4 + penalty, gradient)
    return Scorer(dict(zip(names, weights[:-1].tolist(), strict=True)), float(weights[-1]))


def save_gate(home: Home, profile: str, gate: Scorer | None) -> None:
    """Store `gate` for `profile`; None restores the built-in gate."""
    if gate is None:
        _get_gate_path(home).unlink(missing_ok=True)
    else:
        record = {"profile": profile, "weights": gate.weights, "bias": gate.bias}
        write_atomic(_get_gate_path(home), json.dumps(record, indent=2))


def load_custom_gate(home: Home, profile: str) -> Scorer | None:
    """Return the stored gate, or None if it is for another profile or has unknown signals."""
    if _get_gate_path(home).exists():
        with suppress(UltronError, KeyError, TypeError, ValueError):
            record = read_json(_get_gate_path(home))
            weights = {name: float(weight) for name, weight in dict(record["weights"]).items()}
            # A gate that was fitted on a subset of the current signals is still valid.
            is_compatible = weights and weights.keys() <= load_builtin_gate().weights.keys()
            if record["profile"] == profile and is_compatible:
                return Scorer(weights, float(record["bias"]))
    return None


def _get_gate_path(home: Home) -> Path:
    return home.root / "gate.json"
