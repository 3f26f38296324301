import ultron
from support.hooks import run_hook, submit_prompt, wait_until
from ultron.delivery.inspection import inspect_logged_recall, list_logged_prompts
from ultron.delivery.recall_log import RecallLog
from ultron.kernel.access import Caller
from ultron.recall.queries import build_query


def log_prompt(brain, prompt):
    log, recall = RecallLog(brain), brain.engine.recall(build_query(brain, prompt, None))
    log.record("prompt", Caller(), prompt, recall, 1)
    return log.get_latest().id, recall


def test_a_logged_recall_shows_the_injected_revision_and_the_current_candidates(brain):
    memory = brain.remember("We always deploy with make ship-blue")
    recall_id, recall = log_prompt(brain, "how do I deploy with ship-blue?")
    brain.memories.edit(memory.id, text="Deploy with make ship-green")
    inspection = inspect_logged_recall(brain, recall_id)
    assert memory.text in inspection.text and inspection.text == recall.text
    assert [(row["id"], row["text"]) for row in inspection.candidates] == [
        (memory.id, "Deploy with make ship-green")
    ]


def test_a_logged_abstention_has_no_text(brain):
    recall_id, _ = log_prompt(brain, "how do I deploy?")
    assert inspect_logged_recall(brain, recall_id).text == ""


def test_logged_prompts_are_paginated_latest_first(brain):
    for prompt in ("first", "second", "third"):
        log_prompt(brain, prompt)
    for options, expected in [
        ({}, ["third", "second", "first"]),
        ({"offset": 1, "limit": 1}, ["second"]),
    ]:
        rows, total = list_logged_prompts(brain, **options)
        assert ([row["prompt"] for row in rows], total) == (expected, 3)


def test_denials_are_listed_in_the_log_and_by_last(brain, home, cli):
    triggers = {"commands": ["git push"]}
    memory = brain.remember("Never push", ultron.GLOBAL, triggers=triggers, enforcement="block")
    submit_prompt(home, "ship the release")
    wait_until(brain.recall_log.get_latest)
    run_hook(home, "PreToolUse", tool_name="Bash", tool_input={"command": "git push"})
    [row] = wait_until(lambda: list_logged_prompts(brain, outcome="denied")[0])
    assert "Never push" in inspect_logged_recall(brain, row["id"]).text
    [delivery] = cli.json("last")["tool_deliveries"]
    assert (delivery["id"], delivery["channel"]) == (memory.id, "block")
    assert "Never push" in cli("last").output
