"""Tool and sub-agent payloads, in the shapes that the real clients send."""

import json
from pathlib import Path

import pytest

from ultron.clients.hook_event import MAX_TOOL_OUTPUT_CHARACTERS, HookEvent
from ultron.clients.registry import CLIENTS

BLOCKS = [{"type": "text", "text": "a"}, {"type": "image"}, {"type": "text", "text": "b"}]
GEMINI_FAILURE = "Output: no\nExit Code: 3\nProcess Group PGID: 7"


def parse_event(client, name, launch_directory="", **fields):
    payload = {"hook_event_name": name, "session_id": "one", "cwd": "/shop", **fields}
    return HookEvent.parse("\0".join([client, launch_directory, json.dumps(payload)]).encode())


def get_native_name(client, name):
    return HookEvent(client, name).native_name


@pytest.mark.parametrize(
    ("client", "tool", "response", "expected_output", "expected_failure"),
    [
        ("claude", "Bash", {"stdout": "a", "stderr": "b"}, "a\nb", False),
        ("claude", "Read", {"type": "text", "file": {"content": "a"}}, "", False),
        ("claude", "Write", {"type": "create", "content": "a"}, "", False),
        ("claude", "Agent", {"prompt": "task", "content": BLOCKS}, "a\nb", False),
        ("claude", "mcp__db__query", BLOCKS, "a\nb", False),
        ("claude", "mcp__db__query", '{"rows": 1}', '{"rows": 1}', False),
        ("codex", "Bash", "a\r\nb", "a\nb", False),
        ("codex", "apply_patch", "Exit code: 0\nOutput:\nSuccess.", "", False),
        ("codex", "mcp__db__query", {"content": BLOCKS, "isError": True}, "a\nb", True),
        ("gemini", "run_shell_command", {"llmContent": "Output: a"}, "Output: a", False),
        ("gemini", "run_shell_command", {"llmContent": GEMINI_FAILURE}, GEMINI_FAILURE, True),
        ("gemini", "read_file", {"llmContent": GEMINI_FAILURE}, "", False),
        ("gemini", "replace", {"llmContent": "Here is the updated code:\na"}, "", False),
        ("gemini", "read_file", {"llmContent": "a", "error": {"message": "b"}}, "b", True),
        ("gemini", "mcp_db_query", {"llmContent": [{"text": "a"}]}, "a", False),
        *((client, "other", value, "", False) for client in CLIENTS for value in (None, 1, [2])),
    ],
)
def test_tool_output_is_what_the_model_sees_except_file_content(
    client, tool, response, expected_output, expected_failure
):
    name = get_native_name(client, "PostToolUse")
    event = parse_event(client, name, tool_name=tool, tool_response=response)
    assert (event.tool_output, event.tool_failed) == (expected_output, expected_failure)


def test_a_long_error_keeps_its_start_and_end():
    error = f"first{'.' * 1_000_000}last"
    event = parse_event("claude", "PostToolUseFailure", tool_name="Read", error=error)
    assert event.tool_failed and len(event.tool_output) == MAX_TOOL_OUTPUT_CHARACTERS
    assert event.tool_output.startswith("first") and event.tool_output.endswith("last")


def test_the_working_directory_follows_the_call_and_the_directory_does_not():
    codex = parse_event("codex", "PreToolUse", cwd="/shop/web")
    events = [
        parse_event("claude", "PreToolUse", "/shop", cwd="/shop/web"),
        codex.restore_directory({"one": "/shop"}.get),
        parse_event("gemini", "BeforeTool", tool_input={"command": "pwd", "dir_path": "web"}),
    ]
    for event in events:
        assert (event.directory, event.working_directory) == (Path("/shop"), Path("/shop/web"))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_reply_has_a_decision_only_to_deny(client):
    event = parse_event(client, get_native_name(client, "PreToolUse"))
    assert event.accepts_context == (client != "gemini")
    assert b"decision" not in event.encode_reply("context", "message").lower()
    assert b'ecision": "deny"' in event.encode_reply("", "", "Use pnpm")


def test_gemini_gives_a_subagent_its_context_in_the_task():
    arguments = {"agent_name": "generalist", "prompt": "Fix it"}
    event = parse_event("gemini", "BeforeTool", tool_name="invoke_agent", tool_input=arguments)
    assert (event.name, event.prompt, event.agent_type) == ("SubagentStart", "Fix it", "generalist")
    assert event.agent and event.encode_reply("", "") == b""
    assert json.loads(event.encode_reply("Use pnpm", "")) == {
        "hookSpecificOutput": {
            "hookEventName": "BeforeTool",
            "tool_input": {"agent_name": "generalist", "prompt": "Fix it\n\nUse pnpm"},
        }
    }
