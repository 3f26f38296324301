"""Triggers, block rules and sub-agents, as the real clients' requests show them."""

import json

import pytest

from support.hooks import wait_until
from support.model_api import ToolCall
from support.real_clients import ASSISTANTS, UNATTENDED
from ultron.clients.registry import CLIENTS

BLOCK_RULE = "Create files with the scaffold-heron script"
PROMPT = "Carry on with the quarterly cleanup"


@pytest.fixture(autouse=True)
def use_keywords(brain, shop):
    brain.settings.set("recall.profile", "keywords")
    brain.projects.register(shop)


def add_block_rule(brain):
    triggers = {"commands": ["touch"], "paths": ["generated/**"]}
    brain.remember(BLOCK_RULE, kind="rule", project="shop", triggers=triggers, enforcement="block")


def count_in_turns(conversation, text):
    """Return the occurrences of `text` in each request that offers tools."""
    requests = [request for request in conversation.requests if request.get("tools")]
    return [json.dumps(request).count(text) for request in requests]


def delegate_task(assistant, task):
    """Return the sub-agent's first request, which lacks the parent's prompt, as JSON text."""

    def list_subagent_requests():
        texts = (json.dumps(request) for request in assistant.api.requests if request.get("tools"))
        return [text for text in texts if task in text and PROMPT not in text]

    def wait_for_subagent(body):
        # Codex runs a sub-agent in the background, and exits when the parent has replied.
        if assistant.name == "codex" and PROMPT in (text := json.dumps(body)) and task in text:
            wait_until(list_subagent_requests, timeout=30)

    assistant.api.before_response = wait_for_subagent
    assistant.send_prompt(PROMPT, assistant.build_delegation_call(task))
    return list_subagent_requests()[0]


@pytest.mark.parametrize("name", ASSISTANTS)
def test_each_trigger_delivers_once_and_a_block_rule_denies(brain, connect, shop, name):
    [assistant] = connect(name)
    (shop / "billing").mkdir()
    (shop / "billing/tax.py").write_text("raise SystemExit('ledger is locked')\n")
    lessons = {
        "pelican": {"paths": ["billing/**"]},
        "albatross": {"errors": ["ledger is locked"]},
        "cormorant": {"paths": ["docs/**"]},
        "kingfisher": {"commands": ["git status"]},
    }
    for word, triggers in lessons.items():
        brain.remember(f"Ask {word} first", project="shop", triggers=triggers)
    add_block_rule(brain)
    (shop / "billing/rates.py").write_text("RATE = 1\n")

    conversation = assistant.send_prompt(
        PROMPT,
        assistant.build_read_call(shop / "billing/rates.py"),
        assistant.build_shell_call("python3 billing/tax.py"),
        assistant.build_write_call(shop / "docs/a.md", "Hello."),
        assistant.build_shell_call("cd billing && git status"),
        assistant.build_shell_call("cd billing && CI=1 touch denied"),
        assistant.build_write_call(shop / "generated/a.md", "Hello."),
        options=UNATTENDED[name],
    )

    for index, word in enumerate(lessons, start=1):
        assert count_in_turns(conversation, f"Ask {word}") == [0] * index + [1] * (7 - index), word
    assert (shop / "docs/a.md").exists()
    assert not (shop / "billing/denied").exists() and not (shop / "generated").exists()
    before, after_command, after_write = count_in_turns(conversation, BLOCK_RULE)[-3:]
    assert before < after_command < after_write
    assert brain.store.query("SELECT * FROM hook_runs WHERE error IS NOT NULL") == []


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_block_rule_denies_while_the_daemon_is_stopped(brain, api, cli, home, shop, name):
    assistant = ASSISTANTS[name](api, home, shop)
    cli("install", "--yes", f"--client={name}")
    add_block_rule(brain)
    # Any earlier hook, or the MCP server, would start the daemon.
    cli("mcps", "remove", "ultron", "--yes")
    path = next(CLIENTS[name].iter_hook_locations(home, None)).path
    settings = json.loads(path.read_text())
    hooks = {"PreToolUse": settings["hooks"]["PreToolUse"]}
    path.write_text(json.dumps(settings | {"hooks": hooks}))
    cli("daemon", "stop")

    call = assistant.build_shell_call("touch denied")
    conversation = assistant.send_prompt(PROMPT, call, options=UNATTENDED[name])

    assert not (shop / "denied").exists()
    assert count_in_turns(conversation, BLOCK_RULE) == [0, 1]


def test_a_trigger_does_not_bypass_the_permission_prompt(brain, connect, shop):
    [claude] = connect("claude")
    brain.remember("Ask pelican first", project="shop", triggers={"commands": ["python3"]})
    call = claude.build_shell_call("python3 -c \"open('unapproved', 'w')\"")
    claude.send_prompt(PROMPT, call, options=["--permission-mode", "default"])
    assert brain.store.query("SELECT * FROM hook_runs WHERE event = 'PreToolUse'")
    assert not (shop / "unapproved").exists()


def test_codex_keeps_its_project_when_a_call_runs_elsewhere(brain, connect, tmp_path):
    [codex] = connect("codex")
    add_block_rule(brain)
    call = ToolCall("exec_command", {"cmd": "touch denied", "workdir": str(tmp_path)})
    codex.send_prompt(PROMPT, call, options=UNATTENDED["codex"])
    assert not (tmp_path / "denied").exists()


def test_a_subagent_task_does_not_confirm_a_command(brain, connect):
    [codex] = connect("codex")
    candidate = brain.propose("The invoice queue is called pelican-7")
    assert "has confirmed it" not in delegate_task(codex, f"ultron approve {candidate.id}")


@pytest.mark.parametrize("name", ASSISTANTS)
def test_a_subagent_gets_the_rules_and_what_bears_on_its_task(brain, connect, name):
    [assistant] = connect(name)
    brain.remember("Never push to the heron branch", kind="rule", project="shop")
    brain.remember("The staging database listens on port 6543", project="shop")
    brain.remember("The invoice queue is called pelican-7", project="shop")

    request = delegate_task(assistant, "Which port does the staging database listen on?")

    assert request.count("heron branch") == request.count("port 6543") == 1
    assert "pelican-7" not in request
