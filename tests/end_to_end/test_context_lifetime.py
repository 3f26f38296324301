"""Resume, fork, rewind and delegation in the real clients."""

import json

import pytest

import ultron
from support.client_paths import get_claude_directory
from support.hooks import wait_until
from support.model_api import ToolCall
from support.real_clients import Codex, Gemini

RULE, FACT = "Answer in Spanish", "The invoice queue is called pelican-7"
QUESTION = "what is the invoice queue called?"


@pytest.fixture
def brain(home):
    with ultron.open(home) as opened:
        opened.remember(RULE, kind="rule")
        opened.remember(FACT)
        yield opened


def start_conversation(assistant, brain, cli, prompt, *calls):
    cli("install", "--yes", f"--client={assistant.name}")
    cli("daemon", "start")
    assistant.send_prompt(prompt, *calls)
    return wait_until(brain.recall_log.get_latest).conversation


def count_memories(request):
    return json.dumps(request).count(RULE), json.dumps(request).count(FACT)


def test_claude_code_keeps_memories_on_resume_and_loses_them_on_rewind(claude, brain, cli):
    session = start_conversation(claude, brain, cli, "hello")
    [path] = get_claude_directory(brain.home).glob(f"projects/*/{session}.jsonl")
    lines = map(json.loads, path.read_text().splitlines())
    [reply_id] = [line["uuid"] for line in lines if line["type"] == "assistant"]

    def resume(prompt, *options, calls=()):
        conversation = claude.send_prompt(prompt, *calls, options=["--resume", session, *options])
        return count_memories(conversation.requests[-1])

    assert [resume(QUESTION), resume(QUESTION)] == [(1, 1), (1, 1)]
    rewind = ["--resume-session-at", reply_id]
    assert resume("hello again", *rewind) == (1, 0)
    assert resume(QUESTION) == (1, 1)
    # The client flushes its transcript on a timer, which a real model's latency covers.
    prompt_count = path.read_text().count('"type":"user"')
    claude.api.before_response = lambda _: wait_until(
        lambda: path.read_text().count('"type":"user"') > prompt_count
    )
    assert resume(QUESTION, *rewind, calls=[claude.build_shell_call("ls")]) == (1, 1)


def test_a_claude_code_subagent_starts_with_the_recall_for_its_task(claude, brain, cli):
    arguments = {"description": "look", "prompt": QUESTION, "subagent_type": "general-purpose"}
    start_conversation(claude, brain, cli, "hello", ToolCall("Agent", arguments))
    counts = [count_memories(request) for request in claude.api.requests]
    assert counts.count((1, 1)) == 1 and set(counts) == {(1, 0), (1, 1)}


def test_a_codex_fork_inherits_its_memories(api, brain, shop, cli):
    codex = Codex(api, brain.home, shop)
    session = start_conversation(codex, brain, cli, QUESTION)
    for command in ("resume", "fork"):
        codex.run("exec", "--dangerously-bypass-hook-trust", command, session, QUESTION)
        assert count_memories(api.requests[-1]) == (1, 1)


def test_gemini_gets_its_memories_again_on_resume(api, brain, shop, cli):
    gemini = Gemini(api, brain.home, shop)
    start_conversation(gemini, brain, cli, QUESTION)
    brain.remember("List files with their sizes", triggers={"commands": ["ls"]})
    calls = [gemini.build_shell_call(command) for command in ("ls", "ls -l")]
    options = ["--resume", "latest", "--allowed-tools", "run_shell_command"]
    conversation = gemini.send_prompt(QUESTION, *calls, options=options)
    assert json.dumps(conversation.requests[-1]).count("with their sizes") == 1
    assert count_memories(conversation.requests[-1]) == (1, 1)
