import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import ultron
from support.hooks import build_hook_command, find_daemons, submit_prompt, wait_until
from ultron.base.files import get_data_path
from ultron.base.home import Home
from ultron.rpc import lifecycle, protocol
from ultron.rpc.protocol import Endpoint


@pytest.mark.parametrize("rounds", [3, pytest.param(10, marks=pytest.mark.soak)])
def test_a_crowd_of_hooks_settles_at_one_daemon_also_after_a_kill(home, cli, rounds):
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "one"}).encode()
    for _ in range(rounds):
        hooks = [
            subprocess.Popen(build_hook_command(home), stdin=subprocess.PIPE) for _ in range(20)
        ]
        for hook in hooks:
            hook.stdin.write(payload)
            hook.stdin.close()
        assert {hook.wait() for hook in hooks} == {0}
        wait_until(lambda: submit_prompt(home, "hello") or lifecycle.get_status(home)["running"])
        wait_until(lambda: len(find_daemons(home)) == 1)
        find_daemons(home)[0].kill()
        wait_until(lambda: not find_daemons(home))
    cli("daemon", "start")
    assert cli.json("daemon", "stop")["stopped"]
    assert find_daemons(home) == []
    assert cli.json("daemon", "status") == {"running": False, "pid": None}


def test_strangers_get_nothing_and_change_nothing(home, cli):
    pid = cli.json("daemon", "start")["pid"]
    endpoint = Endpoint.from_home(home)
    web = (
        f"POST /X HTTP/1.1\r\nHost: example.com\r\nOrigin: null\r\nToken: {endpoint.token}\r\n\r\n"
    )
    kinds = [protocol.HOOK, protocol.CALL, protocol.STATUS, protocol.STOP]
    for greeting in [web.encode(), *(b"0" * 32 + kind for kind in kinds)]:
        with socket.create_connection(("127.0.0.1", int(endpoint.port))) as link:
            link.sendall(greeting)
            with pytest.raises(ConnectionError):
                protocol.receive(link, 1)
    assert lifecycle.get_status(home)["pid"] == pid
    listening = [c.laddr.ip for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    assert sys.platform == "win32" or not (home.run / "endpoint").stat().st_mode & 0o077


def test_it_exits_when_its_home_is_gone(home, cli):
    cli("daemon", "start")
    shutil.rmtree(home.root, ignore_errors=True)
    wait_until(lambda: not find_daemons(home))


def test_a_daemon_from_before_an_upgrade_is_replaced(home, cli):
    old = cli.json("daemon", "start")["pid"]
    (home.run / "endpoint").write_text(" ".join(Endpoint.from_home(home)._replace(build="older")))
    cli("search", "anything")
    assert lifecycle.get_status(home)["pid"] not in (old, None)
    assert len(find_daemons(home)) == 1


@pytest.fixture
def checkout(tmp_path):
    """A second installation of ULTRON, whose files a test may change."""
    package = tmp_path / "checkout" / "ultron"
    shutil.copytree(Path(ultron.__file__).parent, package)
    shutil.copytree(get_data_path(""), package / "data", dirs_exist_ok=True)
    return package


def start_daemon_from(checkout, home):
    environment = os.environ | {"PYTHONPATH": str(checkout.parent)}
    command = [sys.executable, "-P", "-m", "ultron.daemon", str(home.root)]
    process = subprocess.Popen(command, env=environment)
    wait_until(lambda: lifecycle.get_status(home)["pid"] == process.pid)
    return process


@pytest.mark.parametrize("name", ["kernel/store.py", "data/rules/workflows.toml"])
def test_the_daemon_exits_when_any_code_or_data_file_changes(home, checkout, name):
    process = start_daemon_from(checkout, home)
    with open(checkout / name, "a") as file:
        file.write("\n")
    assert process.wait(timeout=30) == 0


def test_a_starting_daemon_replaces_that_of_another_checkout(home, checkout):
    process = start_daemon_from(checkout, home)
    lifecycle.start_in_background(home)
    assert process.wait(timeout=30) == 0
    wait_until(lambda: lifecycle.get_status(home)["running"])
    assert Endpoint.from_home(home).build == protocol.compute_build_id()


def test_a_frozen_daemon_can_be_stopped(home, cli):
    psutil.Process(cli.json("daemon", "start")["pid"]).suspend()
    assert cli.json("daemon", "stop")["stopped"]
    assert find_daemons(home) == []


def test_a_stale_pid_that_is_now_someone_elses_is_left_alone(home):
    home.run.mkdir()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (home.run / "endpoint").write_text(f"{closed.getsockname()[1]} {os.getpid()} a b c")
        assert lifecycle.stop(home) is False


def test_idle_it_frees_the_models_and_wakes_for_the_next_search(dense_home, cli):
    with ultron.open(dense_home) as brain:
        memory = brain.remember("Releases go out on Mondays")
        loaded = cli.json("daemon", "start")
        assert not any("torch" in each.path for each in psutil.Process(loaded["pid"]).memory_maps())
        brain.settings.set("daemon.idle_minutes", 0.01)
        wait_until(lambda: lifecycle.get_status(dense_home).get("models") == "unloaded")
        brain.settings.set("daemon.idle_minutes", None)
        assert lifecycle.get_status(dense_home)["memory_mb"] < 80
        recall = brain.recall("which day do releases go out?")
        assert ([hit.id for hit in recall.memories], recall.degraded) == ([memory.id], False)


def test_stop_also_ends_a_daemon_that_is_still_starting(home):
    lifecycle.start_in_background(home)
    try:
        assert lifecycle.stop(home)
    finally:
        wait_until(lambda: not (home.run / "starting").exists())
    assert find_daemons(home) == []


def test_the_daemon_does_not_take_the_identity_of_the_assistant_that_starts_it(home, monkeypatch):
    identities = {"CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI"}
    for name in (*identities, "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, "1")
    lifecycle.connect(home).close()
    environment = find_daemons(home)[0].environ()
    assert identities.isdisjoint(environment) and "GEMINI_CLI_HOME" in environment


def test_the_log_of_a_running_daemon_stays_small(home, cli):
    cli("daemon", "start")
    log = home.run / "daemon.log"
    with log.open("ab") as file:
        file.write(b"a failure\n" * 200_000)
    wait_until(lambda: log.stat().st_size < 1_000, timeout=10)


def test_after_the_first_run_the_hub_is_never_asked(dense_home, cli, tmp_path, monkeypatch):
    cli("remember", "Releases go out on Mondays")
    cli("daemon", "start")
    cli("daemon", "stop")
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
        recall = cli.json("recall", "which day do releases go out?")
        assert (len(recall["memories"]), recall["degraded"]) == (1, False)
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


def spawn_suspended_daemon(home):
    """Start a daemon as a hook does, and suspend it before it tries to acquire the lock."""
    lifecycle.start_in_background(home)
    (process,) = wait_until(lambda: find_daemons(home))
    process.suspend()
    return process


@pytest.mark.parametrize("has_second_daemon", [True, False])
def test_stop_ends_a_daemon_that_has_not_reached_the_lock(home, monkeypatch, has_second_daemon):
    monkeypatch.setattr(lifecycle, "_STOP_TIMEOUT", 1.0)
    process = spawn_suspended_daemon(home)
    try:
        if has_second_daemon:
            lifecycle.connect(home).close()
        else:
            os.utime(home.startup_marker, (0, 0))  # as after a start-up of more than 5 s
        was_running = lifecycle.stop(home)
        assert (was_running, find_daemons(home)) == (True, [])
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_stop_leaves_the_daemon_of_another_home_running(home, tmp_path):
    other_home = Home(tmp_path / "other")
    other_home.create()
    shutil.copy(home.config, other_home.config)
    lifecycle.connect(other_home).close()
    assert lifecycle.stop(home) is False
    assert lifecycle.get_status(other_home)["running"]
