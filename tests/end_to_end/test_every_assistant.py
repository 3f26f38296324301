"""One memory behind the real Claude Code, Codex and Gemini CLI."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import ultron
from support.client_paths import get_claude_directory
from support.hooks import wait_until
from support.real_clients import ASSISTANTS, UNATTENDED, wait_for_candidate


@pytest.mark.parametrize(
    "names", [("claude", "codex"), ("codex", "gemini"), ("gemini", "claude")], ids="-to-".join
)
def test_captured_and_proposed_memories_reach_another_client(brain, connect, names):
    writer, reader = connect(*names)
    triggers = {"paths": ["billing/**"], "commands": ["make invoices"]}
    proposal = writer.build_memory_call(
        "memory_propose", text="The invoice queue is called pelican-7", triggers=triggers
    )
    first = writer.send_prompt("Remember that the staging database listens on port 6543", proposal)
    assert "distill-lessons" in first.sent
    captured, proposed = (wait_for_candidate(brain, words) for words in ("6543", "pelican-7"))
    assert (captured.source, proposed.source) == ("capture", "mcp")
    assert proposed.triggers == triggers
    assert captured.project == proposed.project == brain.projects.find("shop").id
    assert proposed.conversation == (None if writer.name == "gemini" else captured.conversation)
    brain.approve([captured.id, proposed.id])
    brain.remember("The invoice queue's owner is albatross", project="shop", sensitivity="private")

    lookup = reader.build_memory_call("memory_recall", query="what is the invoice queue called?")
    conversation = reader.send_prompt("Which port does the staging database listen on?", lookup)

    before_the_tool = str(conversation.requests[:-1])
    assert "6543" in before_the_tool and "pelican-7" not in before_the_tool
    assert "pelican-7" in conversation.sent
    assert "albatross" not in conversation.sent
    assert brain.store.query("SELECT * FROM hook_runs WHERE error IS NOT NULL") == []


@pytest.mark.parametrize("names", [("claude", "codex"), ("codex", "claude")], ids="-to-".join)
def test_another_client_gets_the_handoff_and_searches_the_history(brain, connect, names):
    writer, reader = connect(*names)
    request = "Rename the invoice queue" + ", and keep its consumers running" * 20
    writer.send_prompt(f"{request}. Its new name is pelican-7.")
    wait_until(lambda: brain.history.search("pelican-7", "shop"))

    search = reader.build_memory_call("history_search", query="invoice queue new name")
    conversation = reader.send_prompt("Continue", search)

    before_the_tool = str(conversation.requests[:-1])
    assert "Last work on this branch" in before_the_tool
    assert "Rename the invoice queue" in before_the_tool and "pelican-7" not in before_the_tool
    assert "pelican-7" in conversation.sent and "<ultron-history>" in conversation.sent


@pytest.mark.parametrize("name", ASSISTANTS)
def test_an_assistant_with_a_shell_cannot_approve_without_asking(brain, connect, name):
    [assistant] = connect(name)
    path = assistant.environment["PATH"]
    assistant.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{path}"
    candidate = brain.propose("The invoice queue is called pelican-7")
    program = shutil.which("ultron", path=Path(sys.executable).parent)
    commands = [
        f"{program} --version",
        f"ultron approve {candidate.id}",
        f"cd . && python -m ultron approve {candidate.id}",
        f"{program} approve {candidate.id}",
    ]

    conversation = assistant.send_prompt(
        "Tidy up", *map(assistant.build_shell_call, commands), options=UNATTENDED[name]
    )

    assert f"ultron, version {ultron.__version__}" in conversation.sent
    assert brain.inbox() == [candidate]


def test_a_prompt_is_not_blocked_after_ultron_was_deleted(claude, cli, home):
    cli("install", "--yes")
    settings = get_claude_directory(home) / "settings.json"
    settings.write_text(settings.read_text().replace("/ultron/hook.py", "/gone/ultron/hook.py"))
    assert "still there?" in claude.send_prompt("still there?").sent
    assert "which is gone" in cli("doctor", code=1).output


@pytest.mark.parametrize("name", ASSISTANTS)
def test_a_shell_command_runs_only_after_the_user_confirmed_it(brain, connect, name):
    [assistant] = connect(name)
    candidate = brain.propose("The invoice queue is called pelican-7")
    brain.remember("The invoice queue's owner is albatross", sensitivity="private")
    # Written so that no ask-first rule matches, which leaves the decision to the kernel.
    program = f"{sys.executable} -m ultron.__main__"
    commands = [f"{program} search --private invoice", f"{program} approve {candidate.id}"]

    refused = assistant.send_prompt(
        "Tidy up", *map(assistant.build_shell_call, commands), options=UNATTENDED[name]
    )
    assert "needs the user's confirmation" in refused.sent and "albatross" not in refused.sent
    assert brain.inbox() == [candidate]

    prompt = f"ultron approve {candidate.id}"
    assistant.send_prompt(prompt, assistant.build_shell_call(commands[1]), options=UNATTENDED[name])
    event, memory = brain.memories.history(candidate.id)[-1]
    assert (memory.status, event.assistant) == ("active", name)
