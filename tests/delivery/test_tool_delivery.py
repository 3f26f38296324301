"""Delivery at tool calls, through the hook process, with and without the daemon."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from filelock import FileLock

from support.context_events import build_command, list_ids, send_event
from support.hooks import find_files_containing, get_context, run_hook, wait_until


@pytest.fixture(params=["daemon", "no daemon"])
def hook(request, brain, cli, tmp_path):
    run = partial(run_hook, brain.home, cwd=tmp_path)
    if request.param == "daemon":
        cli("daemon", "start")
        yield run
    else:
        with FileLock(brain.home.run / "daemon.lock"):  # no daemon can start
            yield run
            assert not (brain.home.run / "endpoint").exists()


def test_each_channel_delivers_once_and_is_logged(brain, hook, cli, tmp_path):
    command, path, error = (
        brain.remember(text, triggers=triggers).id
        for text, triggers in {
            "Build with four jobs": {"commands": ["make"]},
            "Migrations are append-only": {"paths": ["db/**"]},
            "Stop the old server first": {"errors": ["EADDRINUSE"]},
        }.items()
    )
    make = build_command("make zanzibar")
    write = {"tool_name": "Write", "tool_input": {"file_path": str(tmp_path / "db/1.sql")}}
    outputs = [
        hook("PreToolUse", **make),
        hook("PostToolUse", tool_response={"stdout": "zanzibar"}, **make),
        hook("PreToolUse", **write),
        hook("PostToolUseFailure", error="zanzibar: EADDRINUSE", **make),
        hook("PreToolUse", agent_id="a", **make),
    ]
    delivered = [list_ids(get_context(output)) for output in outputs]
    assert delivered == [[command], [], [path], [error], [command]]
    wait_until(lambda: brain.store.fetch_scalar("SELECT count(*) FROM injections") == 4)
    rows = cli.json("sql", "SELECT channel, agent FROM injections ORDER BY recall_id")
    expected = [("command", None), ("file", None), ("error", None), ("command", "a")]
    assert [tuple(row.values()) for row in rows] == expected
    assert brain.recall_log.get_latest() is None
    assert find_files_containing(brain.home.root, "zanzibar") == []


def test_every_blocked_call_is_denied_and_logged(brain, hook, cli):
    triggers = {"commands": ["git push --force"]}
    memory = brain.remember("Never force-push", triggers=triggers, enforcement="block")
    for _ in range(2):
        output = hook("PreToolUse", **build_command("git push --force"))["hookSpecificOutput"]
        assert output["permissionDecision"] == "deny" and memory.id in json.dumps(output)
    wait_until(lambda: brain.store.fetch_scalar("SELECT count(*) FROM injections") == 2)
    assert cli.json("sql", "SELECT denied FROM injections") == [{"denied": True}] * 2


def test_parallel_hooks_deliver_a_memory_once(brain, hook):
    memory = brain.remember("Build with four jobs", triggers={"commands": ["make"]})
    hook("PreToolUse", session="warm-up", **build_command("make"))
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda i: hook("PreToolUse", **build_command(f"make {i}")), range(4))
    assert [id_ for output in outputs for id_ in list_ids(get_context(output))] == [memory.id]


def test_silent_tool_hooks_are_not_logged(brain):
    for _ in range(50):
        send_event(brain, "PreToolUse", **build_command("ls"))
    for table, row_count in {"hook_runs": 0, "recalls": 0, "contexts": 0}.items():
        assert brain.store.fetch_scalar(f"SELECT count(*) FROM {table}") == row_count
    record = partial(brain.recall_log.record_hook_run, "claude", "PreToolUse", 1)
    assert [record("OSError"), record("OSError"), record(None)] == [True, False, True]
