import pytest

import ultron
from support.hooks import make_fake_key
from ultron.evaluation.feedback import apply_feedback
from ultron.kernel.access import Caller


@pytest.fixture
def memory(brain):
    return brain.remember("Deploy with make ship", ultron.GLOBAL, example_queries=["written"])


def mark_prompt(brain, memory, prompt, useful=True):
    apply_feedback(brain, prompt, Caller(), [memory.id], useful=useful)
    return brain.memories.get(memory.id).example_queries


def test_useful_adds_a_redacted_query_once_and_wrong_removes_it(brain, memory):
    prompt = f"release it\nwith {make_fake_key()} " + "and then wait " * 100
    _, query = mark_prompt(brain, memory, prompt)
    assert query.startswith("release it with") and len(query) <= 300
    assert make_fake_key() not in query
    assert mark_prompt(brain, memory, prompt) == ("written", query)
    assert mark_prompt(brain, memory, prompt, useful=False) == ("written",)


def test_the_change_can_be_undone(brain, memory):
    change = apply_feedback(brain, "release it", Caller(), [memory.id], useful=True)
    brain.memories.undo(change.batch)
    assert brain.memories.get(memory.id).example_queries == ("written",)


def test_the_limit_drops_the_oldest_learnt_query(brain, memory):
    for number in range(51):
        queries = mark_prompt(brain, memory, f"prompt {number}")
    assert queries == ("written", *(f"prompt {number}" for number in range(2, 51)))


def test_nothing_is_learnt_from_a_private_prompt_or_without_capture(brain, memory, cli):
    assert mark_prompt(brain, memory, "release <private>Acme</private>") == ("written",)
    cli("off", "capture", "--global")
    assert mark_prompt(brain, memory, "release it") == ("written",)
