"""The server as a process, with the daemon behind it."""

import json
import os

import pytest

import ultron
from support.assistant_files import TOKEN, read_files
from support.mcp_client import McpClient
from support.repositories import create_repository
from ultron.clients.permission_rules import TOOLS
from ultron.mcp.tools import NOTHING, SWITCHED_OFF


@pytest.fixture
def brain(home):
    with ultron.open(home) as opened:
        yield opened


@pytest.fixture
def shop(tmp_path):
    return create_repository(tmp_path / "shop")


def test_the_tools_say_what_they_do_and_none_decides(brain, shop):
    with McpClient(shop) as client:
        tools = {tool["name"]: tool for tool in client.send_request("tools/list")["tools"]}
        assert "memory_propose" in client.initialize_result["instructions"]
        assert client.send_request("no/such/method")["error"]["code"] == -32601
        assert client.call("memory_approve", id="x").startswith("error:")
        assert "needs some text" in client.call("memory_propose", text=" ")
        client.call("memory_propose", text="Builds use Bazel", status="active", pinned=True)
    assert tuple(tools) == TOOLS
    writers = [name for name, tool in tools.items() if not tool["annotations"]["readOnlyHint"]]
    assert writers == ["memory_propose", "inbox_revise"]
    assert [tool["inputSchema"].get("required") for tool in tools.values()] == [
        ["query"],
        ["text"],
        None,
        ["id"],
        ["query"],
        ["conversation"],
        None,
        None,
        ["id"],
    ]
    [candidate] = brain.inbox()
    assert (candidate.source, candidate.pinned) == ("mcp", False)


def test_any_text_survives_a_cp1252_locale_and_is_found_by_keywords(brain, shop):
    chinese, english = "部署前先运行pytest再迁移数据库", "don't edit src/app-config.py"
    locale = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    with McpClient(shop, os.environ | locale) as client:
        ids = [json.loads(client.call("memory_propose", text=t))["id"] for t in (chinese, english)]
        assert client.call("memory_recall", query=chinese).startswith(NOTHING)
        brain.approve(ids)
        assert [brain.memories.get(each).text for each in ids] == [chinese, english]
        for query in ("迁移", "pytest", "don't", "src/app-config.py"):
            right, wrong = (chinese, english) if query in chinese else (english, chinese)
            answer = client.call("memory_recall", query=query)
            assert right in answer and wrong not in answer, query
        for query in ('"', "a:b", "NOT", "(*", ""):
            assert not client.call("memory_recall", query=query).startswith("error:")


def test_a_secret_is_stored_nowhere_and_a_forgotten_memory_is_gone(brain, shop):
    with McpClient(shop) as client:
        text = f"The quokkabot signs in with {TOKEN} <private>my salary</private>"
        memory_id = json.loads(client.call("memory_propose", text=text, evidence=text))["id"]
        brain.approve(memory_id)
        assert "quokkabot" in client.call("memory_recall", query=text)
        stored = b"".join(read_files(brain.home.root).values())
        assert TOKEN.encode() not in stored and b"my salary" not in stored

        brain.forget(memory_id)

        assert b"quokkabot" not in b"".join(read_files(brain.home.root).values())
        assert client.call("memory_recall", query="quokkabot").startswith(NOTHING)
        assert client.call("memory_provenance", id=memory_id).startswith("error:")


def test_claude_codes_launch_directory_and_conversation_are_honoured(brain, shop, tmp_path):
    brain.remember("Deploys go through staging", project=shop)
    launched = {"CLAUDE_PROJECT_DIR": str(shop), "CLAUDE_CODE_SESSION_ID": "talk-1"}
    with McpClient(tmp_path, os.environ | launched) as client:
        assert "staging" in client.call("memory_recall", query="do deploys go through staging?")
        brain.switches.set_state("injection", "conversation", "talk-1", on=False)
        assert client.call("memory_recall", query="do deploys go through staging?") == SWITCHED_OFF
