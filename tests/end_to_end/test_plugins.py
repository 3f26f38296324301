"""The generated plugins, installed by the real clients with the commands that ULTRON prints."""

import json
import re
import shlex
import sys
from collections import Counter

import pytest

from support.client_paths import get_codex_directory
from support.hooks import wait_until
from support.model_api import ToolCall
from support.real_clients import ASSISTANTS, UNATTENDED
from ultron.assistants.installation import list_statuses
from ultron.clients.claude.plugin_format import SERVER_RULE
from ultron.clients.registry import CLIENTS, load_plugin_format

PROMPT = "Which port does the staging database listen on?"
BLOCK_RULE = "Create files with the scaffold-heron script"
OPTIONS = {
    "claude": [*UNATTENDED["claude"], SERVER_RULE],
    "codex": UNATTENDED["codex"],
    "gemini": ["--allowed-tools", "run_shell_command,mcp_ultron_memory_recall"],
}


@pytest.fixture
def assistant(name, api, home, shop, brain, cli):
    assistant = ASSISTANTS[name](api, home, shop)
    if name == "codex":
        config = get_codex_directory(home) / "config.toml"
        config.write_text(config.read_text().replace("plugins = false", "remote_plugin = false"))
    brain.projects.register(shop)
    brain.remember("The staging database listens on port 6543", project="shop")
    triggers = {"commands": ["touch"]}
    brain.remember(BLOCK_RULE, kind="rule", project="shop", triggers=triggers, enforcement="block")
    cli("daemon", "start")
    return assistant


def run_commands(assistant, commands):
    for command in commands:
        arguments = shlex.split(command)[1:]
        if arguments[:2] == ["extensions", "install"]:
            arguments.append("--consent")
        assistant.run(*arguments, stdin="y\n")


def install_plugin(assistant, cli):
    [package] = cli.json("package", "--client", assistant.name)
    run_commands(assistant, package["commands"])


def count_hook_runs(brain):
    return Counter(row["event"] for row in brain.store.query("SELECT event FROM hook_runs"))


def count_offered_servers(conversation, name):
    # Codex defers MCP tools, and lists only their namespace.
    pattern = r"mcp_\w*ultron\w*" if name == "codex" else r"mcp_\w*_memory_recall"
    return len(set(re.findall(pattern, json.dumps(conversation.requests[0]))))


def send_prompt_once(assistant, brain, *calls):
    """Send `PROMPT`, and assert that one hook handled each event."""
    previous_counts = count_hook_runs(brain)
    conversation = assistant.send_prompt(PROMPT, *calls, options=OPTIONS[assistant.name])
    wait_until(lambda: "Stop" in count_hook_runs(brain) - previous_counts)
    counts = count_hook_runs(brain) - previous_counts
    assert [counts[event] for event in ("SessionStart", "UserPromptSubmit", "Stop")] == [1, 1, 1]
    assert counts["PreToolUse"] <= len(calls)
    first_request = next(request for request in conversation.requests if request.get("tools"))
    assert json.dumps(first_request).count("listens on port 6543") == 1
    return conversation


@pytest.mark.parametrize("name", ASSISTANTS)
def test_plugin_works_alone_and_with_install(assistant, brain, cli, home, shop, name):
    brain.remember("The invoice queue is called pelican-7", project="shop")
    brain.remember("The invoice queue's owner is albatross", project="shop", sensitivity="private")
    candidate = brain.propose("Releases are tagged on Fridays")
    install_plugin(assistant, cli)
    lookup = assistant.build_memory_call("memory_recall", query="what is the invoice queue called?")
    plugin_lookup = lookup
    if name == "claude":
        plugin_lookup = ToolCall(f"{SERVER_RULE}__memory_recall", lookup.arguments)
    blocked = assistant.build_shell_call("touch blocked.txt")
    approval = f"{sys.executable} -m ultron.__main__ approve {candidate.id}"

    alone = send_prompt_once(
        assistant, brain, plugin_lookup, blocked, assistant.build_shell_call(approval)
    )

    assert "distill-lessons" in json.dumps(alone.requests[0])
    assert "pelican-7" in alone.sent and "albatross" not in alone.sent
    assert "pelican-7" not in json.dumps(alone.requests[0])
    assert BLOCK_RULE in json.dumps(alone.requests[-1]) and not (shop / "blocked.txt").exists()
    assert "needs the user's confirmation" in alone.sent and brain.inbox() == [candidate]
    [status] = [status for status in list_statuses(home) if status.client == name]
    assert status.state == "installed"
    rows = [row for row in cli.json("hooks") if row["ours"] and row["scope"] == "plugin"]
    assert {row["event"] for row in rows} == set(CLIENTS[name].events)

    cli("install", "--yes", "--client", name)
    both = send_prompt_once(assistant, brain, lookup, blocked)

    assert "pelican-7" in both.sent and not (shop / "blocked.txt").exists()
    assert f"{SERVER_RULE}__" not in both.sent
    assert count_offered_servers(alone, name) == count_offered_servers(both, name) == 1


@pytest.mark.parametrize("name", ["claude"])
def test_either_installation_works_after_the_other_is_disabled(assistant, brain, cli, name):
    cli("install", "--yes", "--client", name)
    install_plugin(assistant, cli)
    [hook] = [
        row
        for row in cli.json("hooks")
        if (row["scope"], row["event"]) == ("user", "UserPromptSubmit")
    ]
    cli("hooks", "disable", hook["id"])
    send_prompt_once(assistant, brain)

    cli("hooks", "enable", hook["id"])
    run_commands(assistant, load_plugin_format(CLIENTS[name]).remove_commands)
    send_prompt_once(assistant, brain)
    assert {row["scope"] for row in cli.json("hooks")} == {"user"}


@pytest.mark.parametrize("name", ["claude"])
def test_stale_plugin_blocks_no_prompt_and_can_be_regenerated(
    assistant, cli, home, name, monkeypatch, tmp_path
):
    with monkeypatch.context() as patch:
        patch.setattr("ultron.assistants.commands.__file__", f"{tmp_path}/ultron/gone/commands.py")
        install_plugin(assistant, cli)

    assert "still there?" in assistant.send_prompt("still there?").sent
    assert "which is gone" in cli("doctor", code=1).output

    cli("package", "--client", name)
    assert "broken" not in [status.state for status in list_statuses(home)]
