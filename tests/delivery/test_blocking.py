"""The tool hook as a process, with and without a daemon."""

import json
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

import ultron
from support.hooks import find_files_containing, run_hook
from ultron.clients.hook_event import HookEvent
from ultron.delivery.matching import match_event
from ultron.delivery.trigger_prefilter import refresh_prefilter
from ultron.hook_prefilter import can_skip
from ultron.rpc import lifecycle

TEXT = "Use pnpm in this repository"
BLOCK = {"triggers": {"commands": ["npm install"]}, "enforcement": "block"}


@pytest.fixture(autouse=True)
def prevent_daemon_start(home):
    home.create()
    home.run.mkdir(exist_ok=True)
    home.startup_marker.mkdir()  # a directory cannot be replaced by a new marker
    os.utime(home.startup_marker, (0, 0))
    yield
    if home.startup_marker.is_dir():
        home.startup_marker.rmdir()


def get_denial(home, command="cd web && npm install", **fields):
    output = run_hook(
        home, "PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields
    )
    return output.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def encode_call(directory, command, output=""):
    fields = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "cwd": str(directory)}
    call = {"tool_input": {"command": command}, "tool_response": {"stdout": output}}
    return json.dumps(fields | call).encode()


@pytest.mark.parametrize("has_daemon", [False, True])
def test_a_block_follows_each_change_at_once(home, brain, has_daemon):
    if has_daemon:
        home.startup_marker.rmdir()
        lifecycle.connect(home).close()
    assert not get_denial(home)
    memory = brain.remember(TEXT, project=ultron.GLOBAL, **BLOCK)
    assert TEXT in get_denial(home)
    assert TEXT in get_denial(home, agent_id="child")
    brain.memories.edit(memory.id, triggers={"commands": ["yarn"]})
    assert TEXT in get_denial(home, "yarn add x")
    change = brain.memories.deprecate(memory.id)
    assert not get_denial(home, "yarn add x")
    brain.memories.undo(change.batch)
    assert TEXT in get_denial(home, "yarn add x")
    brain.memories.edit(memory.id, expires_at=time.time() + 0.01)
    assert not get_denial(home, "yarn add x")


def test_a_private_block_denies_without_its_text_or_trigger(home, brain):
    memory = brain.remember(TEXT, project=ultron.GLOBAL, **BLOCK)
    brain.memories.edit(memory.id, sensitivity="private")
    denial = get_denial(home)
    assert memory.id in denial
    assert "npm" not in denial


def test_a_block_holds_during_a_write_and_a_damaged_database_allows_the_call(home, brain):
    brain.remember(TEXT, project=ultron.GLOBAL, **BLOCK)
    with brain.store.transaction():
        assert not get_denial(home, "ls")
    brain.close()
    home.database.write_bytes(b"damaged" * 1000)
    assert not get_denial(home)


def test_a_call_that_yields_nothing_writes_nothing(home, brain, tmp_path):
    brain.remember(TEXT, project=ultron.GLOBAL, **BLOCK)
    with closing(sqlite3.connect(home.database)) as db:
        version = db.execute("PRAGMA data_version").fetchone()
        assert not run_hook(home, "PostToolUse", tool_name="Bash", tool_input={"command": "ls"})
        assert db.execute("PRAGMA data_version").fetchone() == version
    assert can_skip(str(home.root), encode_call(tmp_path, "ls"))


def test_the_paths_of_a_superproject_are_relative_to_its_own_root(home, brain, tmp_path):
    outer, inner = tmp_path / "outer", tmp_path / "outer" / "library"
    for checkout in (outer, inner):
        subprocess.run(["git", "init", "-q", checkout], check=True)
    (outer / ".gitmodules").write_text('[submodule "library"]\n\tpath = library\n')
    triggers = {"paths": ["/src/", "/library/api/"]}
    brain.remember(TEXT, project=outer, triggers=triggers, enforcement="block")
    assert not get_denial(home, "touch src/a", cwd=inner)
    assert TEXT in get_denial(home, "touch api/a", cwd=inner)


def test_forgetting_clears_the_prefilter(home, brain):
    memory = brain.remember(TEXT, project=ultron.GLOBAL, triggers={"commands": ["zebrafish"]})
    refresh_prefilter(brain)
    assert "zebrafish" in (home.root / "brain.prefilter").read_text()
    brain.forget(memory.id)
    assert find_files_containing(home.root, "zebrafish") == []


def test_the_prefilter_never_skips_a_match(home, brain, tmp_path):
    triggers = {
        "commands": ["npm install", "rm -rf", "deploy --env=prod"],
        "paths": ["src/gen/*.py", "*.lock"],
        "errors": ["Straße not found"],
    }
    brain.remember(TEXT, project=ultron.GLOBAL, triggers=triggers)
    refresh_prefilter(brain)
    (tmp_path / "src/gen").mkdir(parents=True)
    (tmp_path / "src/a link").symlink_to("gen/a.py")
    programs = ("n'p'm", "np\\\nm", "rm -f", "cat", "cd src; cat", "deploy --env", "ls")
    arguments = ("in\\stall", "-r x", "src", "prod", "'a link'", "a\\ link", 'a.lo"ck"', "x")
    outputs = ("", "", "", "STRA\x1b[1mSSE  not\nfound", "not found")
    generator, skipped_count = random.Random(4), 0
    for _ in range(400):
        command = f"{generator.choice(programs)} {generator.choice(arguments)}"
        payload = encode_call(tmp_path, command, generator.choice(outputs))
        if can_skip(str(home.root), payload):
            skipped_count += 1
            assert not match_event(brain, [None], HookEvent.parse(b"claude\0\0" + payload)), command
    assert skipped_count > 100
