import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import ultron
from support.assistant_files import build_command_hook, read_files, read_json, write_file
from support.client_paths import get_claude_directory, get_gemini_directory
from ultron.assistants import installation, installer
from ultron.assistants.commands import HookCommand
from ultron.assistants.hook_manager import HookManager
from ultron.assistants.library_manager import Library
from ultron.assistants.server_manager import ServerManager
from ultron.base.errors import Conflict, InvalidInput
from ultron.base.files import get_data_path, read_toml
from ultron.clients import permission_rules
from ultron.clients.registry import CLIENTS, DEFAULT_CLIENT
from ultron.rpc import lifecycle

USER_SETTINGS = {
    "env": {"EDITOR": "vim"},
    "hooks": {
        event: [build_command_hook(f"echo {event}")] for event in DEFAULT_CLIENT.known_events
    },
    "permissions": {"ask": ["Bash(git push *)", "Bash(*ultron forget*)"], "allow": []},
    "futureKey": {"ñ": [1.5, None]},
}


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home directory whose name requires shell quoting."""
    directory = tmp_path / "Test Usér's home"
    directory.mkdir()
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(directory))
    return directory


@pytest.fixture
def brain(user):
    with ultron.open(user / ".ultron", embedded=True) as opened:
        opened.settings.set("recall.profile", "keywords")
        yield opened


def read_user_files(user):
    return {p: raw for p, raw in read_files(user).items() if ".ultron" not in p.parts}


def install(brain, parts=installation.PARTS, clients=tuple(CLIENTS)):
    plan = installation.plan_install(brain.home, parts, clients)
    plan.apply()
    return plan


def uninstall(brain, clients=()):
    installation.plan_uninstall(brain.home, clients).apply()


def list_ultron_commands(settings):
    handlers = (h for groups in settings["hooks"].values() for g in groups for h in g["hooks"])
    return [handler["command"] for handler in handlers if "hook.py" in handler["command"]]


def test_install_is_idempotent_and_uninstall_restores_every_byte(brain, user):
    path = write_file(
        user / ".claude/settings.json", json.dumps(USER_SETTINGS, separators=(" ,", ":"))
    )
    write_file(user / ".claude.json", {"mcpServers": {}, "oauthAccount": {"id": 1}})
    write_file(user / ".codex/config.toml", '# mine\nmodel = "x"')
    before = read_user_files(user)

    install(brain)
    after_first_install = read_user_files(user)
    assert not any(change.writes for change in install(brain).changes)
    assert read_user_files(user) == after_first_install

    settings = read_json(path)
    assert settings.keys() == USER_SETTINGS.keys()
    assert all(settings[key] == USER_SETTINGS[key] for key in ("env", "futureKey"))
    assert all(
        settings["hooks"][event][0] == group for event, [group] in USER_SETTINGS["hooks"].items()
    )
    assert len(list_ultron_commands(settings)) == 9
    assert settings["permissions"]["ask"][:2] == USER_SETTINGS["permissions"]["ask"]
    assert settings["permissions"]["ask"].count("Bash(*ultron forget*)") == 1

    uninstall(brain)
    assert read_user_files(user) == before
    assert sorted(p.name for p in user.iterdir()) == [
        ".claude",
        ".claude.json",
        ".codex",
        ".ultron",
    ]


def test_uninstall_keeps_what_was_added_after_installing(brain, user):
    path = write_file(user / ".claude/settings.json", USER_SETTINGS)
    install(brain)
    settings = read_json(path) | {"model": "opus"}
    settings["hooks"]["Stop"][1]["hooks"].append({"type": "command", "command": "later"})
    write_file(path, settings)
    codex = user / ".codex/config.toml"
    write_file(codex, f'# later\nmodel = "x"\n{codex.read_text()}')
    install(brain)

    uninstall(brain)

    assert read_json(path) == {
        **USER_SETTINGS,
        "model": "opus",
        "hooks": {
            **USER_SETTINGS["hooks"],
            "Stop": [build_command_hook("echo Stop"), build_command_hook("later")],
        },
        "permissions": {"ask": USER_SETTINGS["permissions"]["ask"]},
    }
    assert codex.read_text().strip() == '# later\nmodel = "x"'


def test_uninstall_needs_no_receipt_for_hooks_servers_and_rules(brain, user):
    write_file(user / ".claude/settings.json", {"model": "opus"})
    install(brain, ["core"], ["claude"])
    (brain.home.root / "installed.json").unlink()
    shutil.rmtree(brain.home.backups)
    uninstall(brain)
    assert read_json(user / ".claude/settings.json") == {"model": "opus"}
    assert read_json(user / ".claude.json") == {}


@pytest.mark.parametrize(
    ("client", "name", "content"),
    [
        ("claude", ".claude/settings.json", "// Claude Code ignores this file\n{}"),
        ("claude", ".claude.json", '{"a": 1,}'),
        ("codex", ".codex/config.toml", "a ="),
        ("gemini", ".gemini/settings.json", '{"a": 1,}'),
    ],
)
def test_an_invalid_file_skips_its_client_only(brain, user, client, name, content):
    write_file(user / name, content)
    before = read_user_files(user)
    with pytest.raises(InvalidInput, match=Path(name).name):
        install(brain, clients=[client])
    assert read_user_files(user) == before

    assert list(install(brain).skipped) == [client]

    installed = {s.client for s in installation.list_statuses(brain.home) if s.state == "installed"}
    assert installed == CLIENTS.keys() - {client}
    assert [path for path in read_user_files(user) if f".{client}" in str(path)] == [user / name]
    uninstall(brain)
    assert read_user_files(user) == before


def test_the_command_reports_a_skipped_client_and_exits_1(cli, home):
    write_file(get_gemini_directory(home) / "settings.json", "{oops")
    assert "Gemini CLI was skipped" in cli("install", "--gemini", "--yes", code=1).stderr
    assert len(list_ultron_commands(read_json(get_claude_directory(home) / "settings.json"))) == 9


COMMENTED_SETTINGS = """\ufeff// header\r
{\r
   "ui" : {"theme": "a // b"}, /* inline */\r
   "mcpServers": {\r
      "db": {"command": "db"} // last server\r
   }\r
   // footer\r
}"""


def test_every_command_preserves_the_comments_in_gemini_settings(brain, user):
    path = write_file(user / ".gemini/settings.json", COMMENTED_SETTINGS)
    install(brain, ["core"], ["gemini"])
    assert installation.list_faults(brain) == []
    path.write_bytes(path.read_bytes() + b" // later")  # invalidates the restore point
    hooks, servers = HookManager(brain), ServerManager(brain)
    hook_id = hooks.add("BeforeTool", "true", client="gemini").id
    for enabled in (False, True):
        hooks.set_enabled(hook_id, enabled)
        servers.set_enabled("ultron", enabled)
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    hooks.remove(hook_id)
    uninstall(brain)
    assert path.read_bytes() == f"{COMMENTED_SETTINGS} // later".encode()


@pytest.mark.parametrize("has_receipt", [True, False])
def test_reinstalling_replaces_outdated_rules_and_hooks(brain, user, monkeypatch, has_receipt):
    path = write_file(
        user / ".claude/settings.json", {"permissions": {"ask": ["Bash(git push *)"]}}
    )
    claude, codex = CLIENTS["claude"], CLIENTS["codex"]
    [(rules_path, codex_rules)] = codex.build_rule_files(brain.home).items()
    with monkeypatch.context() as patch:
        patch.setattr(claude, "build_settings_rules", lambda: {"ask": ["Bash(*ultron obsolete*)"]})
        patch.setattr(codex, "build_rule_files", lambda home: {rules_path: "# obsolete"})
        for client in (claude, codex):
            patch.setattr(client, "select_shell", lambda: "powershell")
        install(brain, ["core"], ["claude", "codex"] if has_receipt else ["claude"])
    if not has_receipt:
        (brain.home.root / "installed.json").unlink()
    faults = installation.list_faults(brain)
    assert len(faults) == (4 if has_receipt else 2)
    assert all("outdated. Run `ultron install" in fault for fault in faults)

    install(brain, ["core"])

    assert installation.list_faults(brain) == []
    assert read_json(path)["permissions"]["ask"] == [
        "Bash(git push *)",
        *claude.build_settings_rules()["ask"],
    ]
    commands = list_ultron_commands(read_json(path))
    assert [command.endswith("|| exit 0") for command in commands] == [True] * 9
    assert (user / ".codex/rules/ultron.rules").read_text() == codex_rules


def test_a_rule_that_the_user_deleted_is_no_fault(brain, user):
    install(brain, ["core"], ["claude"])
    settings = read_json(user / ".claude/settings.json")
    settings["permissions"]["ask"].pop()
    write_file(user / ".claude/settings.json", settings)
    assert installation.list_faults(brain) == []


def test_a_third_party_server_named_ultron_is_not_overwritten(brain, user):
    write_file(
        user / ".claude.json", {"mcpServers": {"ultron": {"command": "node", "args": ["x.js"]}}}
    )
    before = read_user_files(user)
    with pytest.raises(Conflict, match="another MCP server"):
        install(brain, clients=["claude"])
    uninstall(brain)
    assert read_user_files(user) == before


def test_user_files_are_never_overwritten_or_removed(brain, user):
    agents = user / ".claude/agents"
    custom_agent = write_file(agents / "debugger.md", "Mine.")
    same_name_agent = write_file(
        agents / "team/review.md", "---\nname: code-reviewer\ndescription: Ours\n---\n"
    )
    install(brain, ["agents", "skills"], ["claude"])
    edited = write_file(agents / "qa-expert.md", (agents / "qa-expert.md").read_text() + "More.")
    Library(brain).set_enabled("cpp-pro", False)

    assert not any(c.writes for c in install(brain, ["agents", "skills"], ["claude"]).changes)
    uninstall(brain)

    assert set(read_user_files(user)) == {custom_agent, same_name_agent, edited}
    assert custom_agent.read_text() == "Mine."


def test_an_unmodified_file_is_updated_by_a_later_version(brain, user):
    for content in (b"old", b"new"):
        plan = installer.Plan(brain.home)
        plan.add_file("sample", user / "shipped.md", content)
        plan.apply()
    assert (user / "shipped.md").read_bytes() == b"new"


def test_builtin_agents_and_skills_pass_validation(brain):
    install(brain, ["agents", "skills"], ["claude"])
    rows = Library(brain).list_rows()
    assert {(row.kind, row.state) for row in rows} == {("agent", "enabled"), ("skill", "enabled")}


def test_every_agent_that_a_workflow_names_is_installed(brain):
    install(brain, ["agents"], ["claude"])
    workflows = read_toml(get_data_path("rules/workflows.toml")).values()
    required_agents = {agent for workflow in workflows for agent in workflow["steps"]}
    assert required_agents == {row.name for row in Library(brain).list_rows()}


def test_one_assistant_can_be_uninstalled_alone(brain, user):
    install(brain)
    uninstall(brain, ["codex"])
    assert not (user / ".codex").exists()
    assert [row.client for row in ServerManager(brain).list_rows()] == ["claude", "gemini"]
    assert (brain.home.root / "personality.json").exists()


def test_uninstall_removes_disabled_entries(brain):
    install(brain, ["core"], ["claude"])
    HookManager(brain).set_enabled("Stop", False)
    ServerManager(brain).set_enabled("ultron", False)
    assert installation.list_faults(brain) == []
    uninstall(brain)
    assert (HookManager(brain).list_rows(), ServerManager(brain).list_rows()) == ([], [])


def test_reinstalling_repairs_a_moved_environment(brain, user, monkeypatch):
    assert installation.list_faults(brain) == []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(user / "old env" / "python"))
        install(brain, ["core"])
    faults = installation.list_faults(brain)
    assert len(faults) == 6 and all("old env" in fault for fault in faults)

    install(brain, ["core"])

    assert installation.list_faults(brain) == []
    assert len(list_ultron_commands(read_json(user / ".claude/settings.json"))) == 9
    codex = tomllib.loads((user / ".codex/config.toml").read_text(encoding="utf-8"))
    assert codex["mcp_servers"]["ultron"]["command"] == sys.executable


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_each_installed_hook_runs_through_a_real_shell(brain, user, shell):
    if os.name == "nt" or not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    brain.memories.pin(brain.remember("Deploys go through staging first").id)
    install(brain, ["core"], ["claude"])
    replies = {}
    lifecycle.connect(brain.home).close()
    for event, [group] in read_json(user / ".claude/settings.json")["hooks"].items():
        payload = {"hook_event_name": event, "session_id": shell, "cwd": str(user), "prompt": "hi"}
        command = [shell, "-c", group["hooks"][0]["command"]]
        result = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        replies[event] = result.stdout
    assert "staging first" in replies["SessionStart"]


@pytest.mark.skipif(os.name == "nt", reason="runs sh")
@pytest.mark.parametrize("gone", ["python", "script"])
def test_a_hook_exits_0_after_its_environment_was_deleted(user, gone):
    python = user / "python" if gone == "python" else Path(sys.executable)
    command = HookCommand(python, user / "ultron" / "hook.py", user).format(DEFAULT_CLIENT, "sh")
    result = subprocess.run(command, shell=True, input=b"{}", capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"")


def test_the_ask_first_rules_name_real_commands(cli):
    listed = {line.split()[0] for line in cli("--help").stdout.splitlines() if line.strip()}
    assert {command.split()[0] for command in permission_rules.ASK_FIRST_COMMANDS} <= listed
