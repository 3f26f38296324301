"""Starting, finding and stopping a home's daemon."""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from ultron.base.errors import Unavailable
from ultron.base.files import open_owner_only
from ultron.base.home import Home
from ultron.kernel.principal import ASSISTANT_VARIABLES
from ultron.rpc import protocol
from ultron.rpc.protocol import Endpoint

if TYPE_CHECKING:
    import psutil

START_TIMEOUT = 30.0
HANDSHAKE_TIMEOUT = 10.0
_STOP_TIMEOUT = 10.0
_STARTING_SECONDS = 5.0


def get_status(home: Home) -> dict[str, Any]:
    """Return the daemon's status; `running` is False if none responds."""
    if endpoint := Endpoint.from_home(home):
        with suppress(OSError), endpoint.connect(protocol.STATUS, HANDSHAKE_TIMEOUT) as connection:
            return {"running": True, **json.loads(protocol.receive_frame(connection))}
    return {"running": False, "pid": None}


def connect(home: Home) -> socket.socket:
    """Connect for one call, starting or replacing the daemon if needed. Raises `Unavailable`."""
    deadline = time.monotonic() + START_TIMEOUT
    exit_code: Callable[[], int | None] | None = None
    while time.monotonic() < deadline:
        if endpoint := Endpoint.from_home(home):
            # Not `stop`, which would also end the replacement that another caller has spawned.
            if _is_outdated(endpoint):
                _stop_process(home, endpoint)
            else:
                try:
                    return endpoint.connect(protocol.CALL, HANDSHAKE_TIMEOUT)
                except OSError as error:
                    if isinstance(error.__cause__, TimeoutError):
                        _stop_process(home, endpoint)
        # A daemon exits 0 at once if another holds the home, which may be shutting down.
        if exit_code is None or exit_code() == 0:
            exit_code = _spawn(home)
        elif exit_code():
            break
        time.sleep(0.02)
    raise Unavailable(f"The daemon did not start; see {home.run / 'daemon.log'}")


def start_in_background(home: Home) -> None:
    """Start a daemon without waiting for it, unless another caller has just done so."""
    with suppress(OSError, Unavailable):
        if not is_starting(home):
            home.startup_marker.unlink(missing_ok=True)
            home.run.mkdir(mode=0o700, exist_ok=True)
            home.startup_marker.touch(mode=0o600, exist_ok=False)
            _spawn(home)


def restart_lazily(home: Home) -> None:
    """Replace this process with a daemon that loads the models on demand."""
    if sys.platform == "win32":  # whose `exec` splits arguments at their spaces
        _spawn(home, "--lazy")
    else:
        os.execv(sys.executable, _build_command(home, "--lazy"))


def stop(home: Home) -> bool:
    """Stop every daemon of `home`, running or starting, and wait for it. False if none ran."""
    import psutil

    while is_starting(home):  # the marker's process may not be in the process table yet
        time.sleep(0.02)
    # A daemon that is still starting has no endpoint, and would acquire the lock once it is free.
    processes = _find_spawned_processes(home)
    for process in processes:
        with suppress(psutil.Error):
            if not ((endpoint := Endpoint.from_home(home)) and endpoint.pid == str(process.pid)):
                process.terminate()
    endpoint = Endpoint.from_home(home)
    was_serving = endpoint is not None and _stop_process(home, endpoint)
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()  # its endpoint may have disappeared since the first loop
            _wait_for_exit(process)
    return was_serving or bool(processes)


def stop_outdated(home: Home) -> bool:
    """Stop the daemon if it runs other code than this installation's. Returns whether it did."""
    endpoint = Endpoint.from_home(home)
    return endpoint is not None and _is_outdated(endpoint) and _stop_process(home, endpoint)


@cache
def _get_cached_build_id() -> str:
    return protocol.compute_build_id()


def _is_outdated(endpoint: Endpoint) -> bool:
    """A match is cached for the process's lifetime, since the daemon polls its own files."""
    if endpoint.build != _get_cached_build_id():
        _get_cached_build_id.cache_clear()
    return endpoint.build != _get_cached_build_id()


def _stop_process(home: Home, endpoint: Endpoint) -> bool:
    import psutil

    with suppress(psutil.Error, ValueError, OSError):
        process = psutil.Process(int(endpoint.pid))
        try:
            endpoint.connect(protocol.STOP, 2.0).close()
        except OSError:
            # After a crash the pid may be someone else's; only the daemon holds the lock open.
            if str(home.run / "daemon.lock") not in (file.path for file in process.open_files()):
                raise
            process.kill()
        _wait_for_exit(process)
        _remove_endpoint(home, endpoint)
        return True
    _remove_endpoint(home, endpoint)
    return False


def _wait_for_exit(process: "psutil.Process") -> None:
    """Wait until `process` has exited, and kill it after `_STOP_TIMEOUT` seconds."""
    import psutil

    deadline = time.monotonic() + _STOP_TIMEOUT
    with suppress(psutil.NoSuchProcess):
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(0.01)


def _find_spawned_processes(home: Home) -> list["psutil.Process"]:
    """Return the processes that run the command of `_build_command` for `home`."""
    import psutil

    arguments = _build_command(home)[1:]
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if (process.info["cmdline"] or [])[1 : len(arguments) + 1] == arguments
    ]


def is_starting(home: Home) -> bool:
    try:
        return abs(time.time() - home.startup_marker.stat().st_mtime) < _STARTING_SECONDS
    except OSError:
        return False


def _build_command(home: Home, *options: str) -> list[str]:
    return [sys.executable, "-P", "-m", "ultron.daemon", str(home.root), *options]


def _remove_endpoint(home: Home, endpoint: Endpoint) -> None:
    if Endpoint.from_home(home) == endpoint:
        with suppress(OSError):
            (home.run / "endpoint").unlink()


def _spawn(home: Home, *options: str) -> Callable[[], int | None]:
    import subprocess

    from ultron.clients.registry import CLIENTS

    # The daemon outlives the conversation that starts it, so it must not inherit its identity.
    prefixes = tuple(
        p for client in CLIENTS.values() for p in client.conversation_variable_prefixes
    )
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ASSISTANT_VARIABLES and not name.startswith(prefixes)
    }
    environment["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, on the cores that ours need
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        home.run.mkdir(mode=0o700, exist_ok=True)
        with open(home.run / "daemon.log", "ab", opener=open_owner_only) as log:
            process = subprocess.Popen(
                _build_command(home, *options),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home.root.anchor,
                env=environment,
                start_new_session=True,
                creationflags=flags,
            )
    except OSError as error:
        raise Unavailable(f"The daemon cannot start in {home.root}: {error.strerror}") from error
    # Reaped here, so that a notebook or server that started it leaves no zombie.
    threading.Thread(target=process.wait, daemon=True).start()
    return lambda: process.returncode
