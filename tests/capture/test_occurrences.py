import time

import pytest

from support.repositories import create_repository
from support.transcripts import Claude, append_lines
from ultron.application.capture import capture
from ultron.base.times import DAY
from ultron.capture import mining
from ultron.kernel.evidence import get_evidence

DEPLOY = "we always deploy with make ship-blue, never by hand"


@pytest.fixture
def shop(tmp_path):
    return create_repository(tmp_path / "shop", None)


def mine_prompts(brain, shop, session, *prompts, at=None):
    chat = Claude(shop, session)
    chat.timestamp = at
    path = append_lines(shop.parent / f"{session}.jsonl", *map(chat.build_prompt, prompts))
    return capture(brain, [path]).found


def list_occurrences(brain, memory):
    return get_evidence(brain.store, [memory.id])[memory.id].occurrences


def test_each_occurrence_has_its_conversation_turn_and_time(brain, shop):
    said_at = float(int(time.time() - 30 * DAY))
    mine_prompts(brain, shop, "first", "hello", "<private>x</private>", at=said_at - 60)
    mining._collectors.clear()  # as in a new process
    [memory] = mine_prompts(brain, shop, "first", DEPLOY, at=said_at)
    assert mine_prompts(brain, shop, "second", DEPLOY, at=said_at + DAY) == []
    assert mine_prompts(brain, shop, "fork", DEPLOY, at=said_at) == []
    assert memory.created_at == said_at
    assert [(o.conversation, o.turn, o.at, o.excerpt) for o in list_occurrences(brain, memory)] == [
        ("second", 1, said_at + DAY, DEPLOY),
        ("first", 3, said_at, DEPLOY),
    ]


def test_a_deadline_expires_and_an_expired_statement_is_not_proposed(brain, shop):
    prompt = "remember that main is frozen until Friday"
    assert mine_prompts(brain, shop, "old", prompt, at=time.time() - 9 * DAY) == []
    [memory] = mine_prompts(brain, shop, "new", prompt)
    assert memory.text.startswith("main is frozen until Friday (20")
    assert 0 < memory.expires_at - time.time() <= 7 * DAY + 3600


def test_what_the_instructions_state_is_proposed_only_on_request(brain, shop):
    (shop / "CLAUDE.md").write_text("- Never push without asking me.\n")
    assert mine_prompts(brain, shop, "first", "never push without asking me") == []
    assert mine_prompts(brain, shop, "second", "from now on never push without asking me")


def test_a_fix_has_triggers_and_gains_the_same_error_of_another_command(brain, shop):
    for session, command in (("first", "pytest -q"), ("second", "pytest tests/a.py")):
        chat = Claude(shop, session)
        lines = chat.build_shell_call(command, "(eval):1: command not found: pytest", failed=True)
        lines += chat.build_shell_call(f"uv run {command}")
        capture(brain, [append_lines(shop.parent / f"{session}.jsonl", *lines)])
    [fix] = brain.inbox()
    assert fix.triggers == {"commands": ["pytest"], "errors": ["command not found: pytest"]}
    assert [occurrence.failed_calls for occurrence in list_occurrences(brain, fix)] == [1, 1]
