"""The generated plugins, their validation, and the selection of one hook among two."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.assistant_files import read_json, write_file
from support.hooks import build_hook_command
from ultron import hook_claims
from ultron.application.hooks import handle_hook
from ultron.assistants import installation
from ultron.assistants.commands import HOOK_TIMEOUT_SECONDS, HookCommand
from ultron.assistants.hooks import list_hooks
from ultron.assistants.packaging import write_packages
from ultron.base.errors import Conflict
from ultron.clients.hook_event import HookEvent
from ultron.clients.registry import CLIENTS, load_plugin_format

PLUGIN_ID = "ultron@ultron-local"


def install_plugin(home, name, *, enabled=True, output_directory=None):
    """Write the files that the client's own commands write. Returns the plugin's directory."""
    [package] = write_packages(home, [name], output_directory)
    root, source = CLIENTS[name].get_directory(home), package.directory / "ultron"
    if name == "gemini":
        path = root / "extensions/ultron"
        shutil.copytree(source, path, dirs_exist_ok=True)
        metadata = {"source": str(source), "type": "local"}
        write_file(path / ".gemini-extension-install.json", json.dumps(metadata))
        rules = {"ultron": {"overrides": [f"{'' if enabled else '!'}{root.parent}/*"]}}
        write_file(root / "extensions/extension-enablement.json", json.dumps(rules))
        return path
    path = root / "plugins/cache/ultron-local/ultron/1"
    shutil.copytree(source, path, dirs_exist_ok=True)
    if name == "codex":
        write_file(
            root / "config.toml",
            f"[marketplaces.ultron-local]\nsource = {json.dumps(str(package.directory))}\n"
            f'[plugins."{PLUGIN_ID}"]\nenabled = {json.dumps(enabled)}\n',
        )
        return path
    record = {"installPath": str(path), "entryDeclarations": {"relativeSource": "./ultron"}}
    marketplace = {"source": {"source": "directory", "path": str(package.directory)}}
    for filename, document in {
        "plugins/installed_plugins.json": {"plugins": {PLUGIN_ID: [record]}},
        "plugins/known_marketplaces.json": {"ultron-local": marketplace},
        "settings.json": {"enabledPlugins": {PLUGIN_ID: enabled}},
    }.items():
        write_file(root / filename, json.dumps(document))
    return source


def get_state(home, name):
    return next(row.state for row in installation.list_statuses(home) if row.client == name)


@pytest.mark.parametrize("name", CLIENTS)
def test_plugin_has_the_hooks_of_install_and_outlives_uninstall(brain, cli, home, name):
    install_plugin(home, name)
    assert get_state(home, name) == "installed" and installation.list_faults(brain) == []

    assert "no hook runs twice" in cli("install", "--yes", "--client", name).output
    entries = {
        scope: sorted(
            (hook.event, hook.group.get("matcher"), hook.handler["timeout"])
            for hook in list_hooks(home)
            if hook.location.scope == scope and hook.ultron_command.is_plugin == (scope == "plugin")
        )
        for scope in ("user", "plugin")
    }
    assert entries["user"] == entries["plugin"] and len(entries["user"]) == len(
        CLIENTS[name].events
    )
    assert (CLIENTS[name].get_directory(home) / "skills/distill-lessons/SKILL.md").exists()

    output = cli("uninstall", "--yes").output
    assert load_plugin_format(CLIENTS[name]).remove_commands[0] in output
    assert get_state(home, name) == "installed"
    assert cli.json("config", "get", "history.enabled")["value"] is True


@pytest.mark.parametrize("name", CLIENTS)
def test_disabled_plugin_is_not_an_installation(home, name):
    install_plugin(home, name, enabled=False)
    assert get_state(home, name) == "not installed" and list_hooks(home) == []


@pytest.mark.parametrize("name", CLIENTS)
def test_outdated_plugin_is_reported_and_gets_a_new_version(brain, monkeypatch, tmp_path, name):
    client, home = CLIENTS[name], brain.home
    plugin_format = load_plugin_format(client)
    with monkeypatch.context() as patch:
        patch.setattr(type(client), "events", {"SessionStart": None})
        path = install_plugin(home, name, output_directory=tmp_path)
    old_version = read_json(path / plugin_format.manifest_filename)["version"]

    [fault] = installation.list_faults(brain)
    assert "is outdated" in fault and f"package --client {name} --output {tmp_path}" in fault
    outputs = []
    handle_hook(brain, HookEvent(name, "SessionStart", "one"), outputs.append)
    assert f"ultron package --client {name}" in json.loads(outputs[0])["systemMessage"]
    assert write_packages(home, [name], tmp_path)[0].commands == [plugin_format.update_command]
    assert write_packages(home, [name])[0].commands[0] == plugin_format.remove_commands[0]

    install_plugin(home, name, output_directory=tmp_path)
    assert installation.list_faults(brain) == []
    assert read_json(path / plugin_format.manifest_filename)["version"] != old_version


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.parametrize("content", ["", "{", "[]", '{"hooks": {"Stop": 1}}'])
def test_corrupt_plugin_is_a_fault(home, name, content):
    (install_plugin(home, name) / "hooks/hooks.json").write_text(content)
    assert get_state(home, name) == "broken"


def test_unrelated_output_directory_is_not_overwritten(home, tmp_path):
    write_file(tmp_path / "codex/notes.md", "Mine")
    with pytest.raises(Conflict, match="has other files"):
        write_packages(home, output_directory=tmp_path)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["notes.md"]


def test_gemini_can_disable_each_hook_by_its_name(home):
    install_plugin(home, "gemini")
    installation.plan_install(home, clients=["gemini"]).apply()
    assert {hook.handler["name"] for hook in list_hooks(home)} == {"ultron", "ultron-plugin"}


@pytest.mark.parametrize("shell", ["sh", "powershell"])
@pytest.mark.parametrize("is_plugin", [False, True])
def test_hook_command_round_trips(tmp_path, shell, is_plugin):
    paths = (tmp_path / "a b/python", tmp_path / "ultron/hook.py", tmp_path / "plugin")
    command = HookCommand(*paths, is_plugin)
    assert HookCommand.from_handler(command.build_handler(CLIENTS["codex"], shell)) == command


@pytest.mark.parametrize("is_plugin", [False, True])
def test_first_hook_owns_a_payload_until_its_claim_expires(tmp_path, is_plugin):
    def claim(payload, is_plugin):
        return hook_claims.claim_event(str(tmp_path), payload, is_plugin)

    assert hook_claims.LIFETIME_SECONDS == HOOK_TIMEOUT_SECONDS
    results = [claim(b"one", is_plugin == is_first) for is_first in (True, False, True, False)]
    assert results == [True, False, True, False]
    assert claim(b"two", not is_plugin)

    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert claim(b"one", not is_plugin)
    assert len(list(tmp_path.iterdir())) == 1


def test_context_appended_to_a_gemini_prompt_does_not_change_the_claim(tmp_path):
    payload = b'{"session_id":"a","timestamp":"2027-01-01T00:00:00.001Z","prompt":"Deploy%s"}'
    assert hook_claims.claim_event(str(tmp_path), payload % b"", False)
    assert not hook_claims.claim_event(str(tmp_path), payload % b" <hook_context>", True)


def test_concurrent_claims_have_one_owner(tmp_path):
    with ThreadPoolExecutor(2) as executor:
        for index in range(100):
            arguments = ([str(tmp_path)] * 2, [b"%d" % index] * 2, [False, True])
            assert sum(executor.map(hook_claims.claim_event, *arguments)) == 1


def test_unusable_claim_directory_suppresses_no_hook(tmp_path):
    write_file(tmp_path / "claims", "")
    for is_plugin in (False, True):
        assert hook_claims.claim_event(str(tmp_path / "claims"), b"one", is_plugin)


def test_one_of_two_hook_processes_responds_without_a_daemon(brain, home):
    brain.remember("The staging database listens on port 6543")
    write_packages(home)
    prompt = "Which port does the staging database listen on?"
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": prompt}

    def run_hook(arguments):
        command = [*build_hook_command(home, has_timeouts=False), *arguments]
        return subprocess.check_output(command, input=json.dumps(payload), text=True, timeout=60)

    with ThreadPoolExecutor(2) as executor:
        empty, response = sorted(executor.map(run_hook, [[], ["plugin"]]))
    assert empty == "" and "6543" in response
