import json
import random
from types import SimpleNamespace

import pytest

from support.recall import FACTS, add_memories, generate_filler_texts, recall_ids
from ultron.base.errors import InvalidInput
from ultron.recall.calibration import (
    compute_confidence,
    load_builtin_gate,
    load_custom_gate,
    refit_gate,
    save_gate,
)
from ultron.recall.candidates import Candidate, Pool
from ultron.recall.gate import apply_gate
from ultron.recall.ranking import RankedPool
from ultron.recall.results import Query
from ultron.recall.scoring import Scorer

UNRELATED_PROMPTS = [
    "thanks",
    "stop",
    "never",
    "ok, go ahead",
    "好的",
    "vale, gracias",
    "what is the capital of Australia?",
    "write a haiku about autumn",
    "make the heading a little bigger",
]


@pytest.mark.parametrize("others", [0, 300])
def test_a_prompt_gets_its_memory_and_an_unrelated_one_gets_nothing(any_brain, others):
    add_memories(any_brain, FACTS)
    add_memories(any_brain, generate_filler_texts(others))
    any_brain.engine.update_index()
    assert recall_ids(any_brain, "how do I deploy this?") == ["deploy"]
    assert recall_ids(any_brain, "what port is the dev database on") == ["port"]
    assert {prompt: recall_ids(any_brain, prompt) for prompt in UNRELATED_PROMPTS} == {
        p: [] for p in UNRELATED_PROMPTS
    }


def test_a_brain_of_one_memory_is_gated_like_any_other(any_brain):
    assert any_brain.engine.recall(Query("how do I deploy this?")).abstained
    add_memories(any_brain, {"deploy": FACTS["deploy"]})
    assert recall_ids(any_brain, "how do I deploy this?") == ["deploy"]
    assert not any(recall_ids(any_brain, prompt) for prompt in UNRELATED_PROMPTS)


def test_an_action_recalls_the_rule_about_it(dense_brain):
    add_memories(
        dense_brain,
        FACTS | {"checks": "Before every commit, run `just check` and fix what it finds"},
    )
    assert recall_ids(dense_brain, "looks good, commit it") == ["checks"]


def test_a_memory_already_injected_is_not_replaced_by_a_worse_one(any_brain):
    add_memories(any_brain, FACTS)
    recall = any_brain.engine.recall(Query("how do I deploy this?", given=frozenset(["deploy"])))
    assert (recall.abstained, recall.text, recall.tokens) == (True, "", 0)
    assert recall.trace["candidates"][0]["reason"] == "already given to this conversation"


def test_the_trace_explains_without_quoting(dense_brain):
    add_memories(dense_brain, FACTS)
    trace = dense_brain.engine.recall(Query("zebra, how do I deploy with make?")).trace
    best = trace["candidates"][0]
    assert (best["id"], best["kept"]) == ("deploy", True)
    assert best["sources"]["dense"]["rank"] == best["sources"]["keyword"]["rank"] == 1
    assert not {"zebra", "ship-blue"} & set(json.dumps(trace).replace('"', " ").split())


def test_a_setting_can_be_overridden_for_one_query(dense_brain):
    add_memories(dense_brain, FACTS)
    assert recall_ids(dense_brain, "how do I deploy this?", overrides={"recall.threshold": 1}) == []
    assert recall_ids(dense_brain, "how do I deploy this?") == ["deploy"]


def test_a_gate_refitted_to_strict_labels_is_used_for_its_profile_only(dense_brain):
    add_memories(dense_brain, FACTS)
    prompt = "how do I deploy this?"
    signals = dense_brain.engine.recall(Query(prompt)).trace["gate"]["signals"]
    rng = random.Random(0)
    shifts = [rng.uniform(-2, 6) for _ in range(200)]
    gate = refit_gate([(signals | {"relevance": signals["relevance"] + s}, s > 2) for s in shifts])
    assert (
        compute_confidence(gate, signals) < 0.5 < compute_confidence(load_builtin_gate(), signals)
    )

    save_gate(dense_brain.home, "multilingual", gate)
    assert recall_ids(dense_brain, prompt) == []
    save_gate(dense_brain.home, "english", gate)
    assert recall_ids(dense_brain, prompt) == ["deploy"]
    with pytest.raises(InvalidInput, match="have none"):
        refit_gate([(signals, True)])


@pytest.mark.parametrize(
    ("prompt", "expected_indexes"),
    [("which port?", {0, 1, 2}), ("哪个端口\uff1f", {0, 1, 2}), ("change the port", {0, 1})],
)
def test_the_logit_margin_does_not_apply_to_a_question(prompt, expected_indexes):
    logits = [4.0, 1.0, 0.0, -1.0]
    candidates = [Candidate(n, str(n), "", None, "fact", None, 0, None, "") for n in range(4)]
    signals = {"logit": logits, "example_overlap": [0.0] * 4}
    pool = Pool(prompt, SimpleNamespace(sequence=["port"]), 4, candidates, signals)
    ranked = RankedPool(pool, logits, [0, 1, 2, 3])
    decision = apply_gate(ranked, 0.5, Scorer({"relevance": 1.0}), Scorer({"logit": 1.0}))
    assert decision.accepted_indexes == expected_indexes


def test_a_stored_gate_may_omit_signals_but_not_add_any(dense_brain):
    gate = Scorer({"relevance": 1.0, "known": 0.5}, -1.0)
    save_gate(dense_brain.home, "default", gate)
    assert load_custom_gate(dense_brain.home, "default") == gate
    save_gate(dense_brain.home, "default", Scorer({"relevance": 1.0, "unknown_signal": 0.5}))
    assert load_custom_gate(dense_brain.home, "default") is None
