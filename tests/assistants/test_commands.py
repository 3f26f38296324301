import subprocess
import sys

from support.assistant_files import TOKEN, build_command_hook, read_files, read_json, write_file
from support.client_paths import get_claude_directory, get_codex_directory
from support.repositories import create_repository


def test_install_asks_first_and_a_dry_run_writes_nothing(cli, home):
    planned = cli.json("install", "--all", "--codex", "--dry-run")
    assert {step["action"] for step in planned["steps"]} == {"create", "update"}
    assert [path.name for path in home.root.iterdir()] == ["config.toml"]
    assert "settings.json" in cli("install", input="n\n", code=1).stdout
    cli("install", input="", code=1)
    assert not get_claude_directory(home).exists() and not get_codex_directory(home).exists()

    assert "Changed 4 files" in cli("install", input="y\n").stdout
    assert (
        not get_codex_directory(home).exists()
        and not (get_claude_directory(home) / "agents").exists()
    )
    assert cli.json("install")["changed"] == 0

    installed = read_files(get_claude_directory(home))
    assert "Would change 4 files" in cli("uninstall", "--dry-run").stdout
    assert read_files(get_claude_directory(home)) == installed
    cli("uninstall", "--yes")
    assert not get_claude_directory(home).exists()


def test_install_states_the_download_that_its_hooks_will_start(cli, home, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "downloads" not in cli("install", "--dry-run").stderr
    home.config.unlink()
    assert "MB, once" in cli("install", "--dry-run").stderr


def test_a_part_is_installed_without_the_core(cli, home):
    cli("install", "--skills", "--yes")
    assert [path.name for path in get_claude_directory(home).iterdir()] == ["skills"]


def test_invalid_settings_stop_install_with_the_line(cli, home):
    write_file(get_claude_directory(home) / "settings.json", '{\n"a": 1,,\n}')
    assert "line 2" in cli("install", "--yes", code=1).stderr


def test_hooks_are_added_tested_toggled_and_removed(cli, home):
    hook = cli.json("hooks", "add", "Stop", "echo done")["id"]
    assert cli.json("hooks", "test", hook)["stdout"].strip() == "done"
    cli("hooks", "disable", hook)
    assert [row["state"] for row in cli.json("hooks")] == ["disabled"]
    cli("hooks", "enable", hook)
    assert read_json(get_claude_directory(home) / "settings.json") == {
        "hooks": {"Stop": [build_command_hook("echo done")]}
    }
    assert "no event" in cli("hooks", "add", "Stpo", "x", code=1).stderr
    cli("hooks", "remove", hook, "--yes")
    assert "No hooks" in cli("hooks").stdout


def test_ultron_hooks_report_their_last_run_and_latency(cli, brain):
    cli("install", "--yes", "--client", "gemini")
    for latency, error in ((30, None), (10, "OSError"), (20, None)):
        brain.recall_log.record_hook_run("gemini", "UserPromptSubmit", latency, error)
    [row] = [row for row in cli.json("hooks") if row["last_fired"]]
    assert (row["event"], row["runs"], row["failures"]) == ("BeforeAgent", 3, 1)
    assert (row["p50_ms"], row["p95_ms"]) == (20, 30)


def test_servers_are_managed_from_a_subdirectory_and_never_show_a_secret(
    cli, tmp_path, monkeypatch
):
    shop = create_repository(tmp_path / "shop")
    monkeypatch.chdir(write_file(shop / "src" / "a.py", "").parent)
    cli("mcps", "add", "db", "--scope", "project", "-e", f"KEY={TOKEN}", "--", "serve", "--slow")
    output = cli("mcps", "show", "db").stdout
    cli("mcps", "edit", "db", "--from", "-", input=output.replace("slow", "fast"))
    assert TOKEN not in output + cli("mcps").stdout + cli("mcps", "--json").stdout
    saved = read_json(shop / ".mcp.json")["mcpServers"]["db"]
    assert (saved["args"], saved["env"]) == (["--fast"], {"KEY": TOKEN})

    cli("mcps", "add", "db", "https://db.example/mcp")
    assert "give an id" in cli("mcps", "disable", "db", code=1).stderr


def test_a_trial_of_ultron_hooks_recalls_but_registers_no_project(cli, brain):
    memory = brain.remember("The staging database listens on port 6543")
    cli("install", "--yes")
    cli("daemon", "start")
    prompt = "which port does the staging database listen on?"
    assert (
        memory.text in cli.json("hooks", "test", "UserPromptSubmit", "--prompt", prompt)["stdout"]
    )
    cli("hooks", "test", "Stop")
    assert (brain.projects.list_all(), brain.inbox()) == ([], [])


def test_the_installed_server_completes_a_handshake(cli):
    cli("install", "--yes")
    tools = {
        tool["name"]: tool["read_only"] for tool in cli.json("mcps", "connect", "ultron")["tools"]
    }
    assert (tools["memory_recall"], tools["memory_propose"]) == (True, False)


def test_the_library_is_written_searched_and_checked(cli, home):
    cli("library", "new", "skill", "ship", "-d", "Ships", "--from", "-", input="Run make.")
    text = cli("library", "show", "ship").stdout
    cli("library", "edit", "ship", "--from", "-", input=text.replace("make", "bazel"))
    assert [row["name"] for row in cli.json("library", "--search", "bazel")] == ["ship"]
    assert "sound" in cli("library", "check").stdout
    write_file(get_claude_directory(home) / "agents" / "bad.md", "No front matter.")
    assert "needs a name" in cli("library", "check", code=1).stdout


def test_finding_agents_imports_nothing_heavy():
    code = "import sys, ultron.clients.claude.catalog\n"
    code += "print({'yaml', 'tomlkit', 'mcp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
