"""An installation without the hooks of tool calls and sub-agents, and their sample events."""

import json
import sys

import pytest

from support.assistant_files import build_command_hook, read_json, write_file
from support.panels import Driver
from ultron.application.hooks import handle_hook
from ultron.assistants import installation
from ultron.assistants.hook_manager import HookManager
from ultron.clients.hook_event import TRIAL_PREFIX, HookEvent
from ultron.clients.records import ToolCall
from ultron.clients.registry import CLIENTS
from ultron.clients.tools import describe_call
from ultron_widgets.console.health import health_panel

ADDED_EVENTS = ("PreToolUse", "BeforeTool", "PostToolUseFailure", "SubagentStart")
OLD_MATCHERS = {
    "claude": {"PostToolUse": "Write|Edit|MultiEdit"},
    "codex": {"PostToolUse": "apply_patch"},
    "gemini": {"AfterTool": "^(write_file|replace)$"},
}


def install(brain, name):
    installation.plan_install(brain.home, clients=[name]).apply()


def start_session(brain, name, conversation="one"):
    outputs = []
    event = HookEvent(name, "SessionStart", conversation)
    handle_hook(brain, event, lambda output: outputs.append(output) or True)
    return json.loads(outputs[0] or "{}").get("systemMessage", "")


@pytest.mark.parametrize("name", CLIENTS)
def test_an_old_installation_is_reported_once_and_upgraded(brain, monkeypatch, name):
    client = CLIENTS[name]
    path = next(client.iter_hook_locations(brain.home, None)).path
    user_hooks = {event: [build_command_hook("echo mine")] for event in client.events}
    write_file(path, {"hooks": user_hooks})
    old_events = {event: None for event in client.events if event not in ADDED_EVENTS}
    with monkeypatch.context() as patch:
        patch.setattr(client, "events", old_events | OLD_MATCHERS[name])
        install(brain, name)
        assert "ultron install" not in start_session(brain, name)

    command = f"`ultron install --client {name}`"
    assert any("no hook for" in f and command in f for f in installation.list_faults(brain))
    assert command in Driver(health_panel(brain)).text
    assert command in start_session(brain, name, f"{TRIAL_PREFIX}1")
    assert command in start_session(brain, name)
    assert command not in start_session(brain, name, "two")

    install(brain, name)
    assert installation.list_faults(brain) == []
    for event, (user_group, group) in read_json(path)["hooks"].items():
        assert ([user_group], group.get("matcher")) == (user_hooks[event], client.events[event])

    installation.plan_uninstall(brain.home).apply()
    assert read_json(path) == {"hooks": user_hooks}


def test_a_disabled_hook_is_not_reported_as_outdated(brain):
    install(brain, "claude")
    HookManager(brain).set_enabled("SubagentStart", False)
    assert "ultron install" not in start_session(brain, "claude")


@pytest.mark.skipif(sys.platform == "win32", reason="The hook is a POSIX command")
@pytest.mark.parametrize(
    ("name", "event", "matcher", "expected"),
    [
        ("claude", "PreToolUse", "Read", ("read", "", False)),
        ("claude", "PreToolUse", "Agent", ("delegation", "", False)),
        ("claude", "PostToolUse", "*", ("edit", "", False)),
        ("claude", "PostToolUseFailure", "Bash", ("command", "Exit code 1\nsample error", True)),
        ("claude", "SubagentStart", "", ("edit", "", False)),
        ("codex", "PostToolUse", "Bash", ("command", "sample", False)),
        ("codex", "PreToolUse", "apply_patch", ("edit", "", False)),
        ("gemini", "AfterTool", "run_.*", ("command", "Output: sample", False)),
    ],
)
def test_a_sample_event_suits_the_client_and_matcher(brain, name, event, matcher, expected):
    hooks = HookManager(brain)
    payload = hooks.run_trial(hooks.add(event, "cat", matcher, name).id).stdout
    parsed = HookEvent.parse(f"{name}\0\0{payload}".encode())
    action = describe_call(ToolCall(0, "", "", parsed.tool_name, parsed.tool_input))
    assert (action.kind, parsed.tool_output, parsed.tool_failed) == expected
    assert action.text or action.paths
    assert bool(parsed.agent) == (event == "SubagentStart")
