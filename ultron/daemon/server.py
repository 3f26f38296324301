"""The daemon: one process for each home, which serves hooks and calls."""

import hmac
import json
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

import ultron
from ultron.application.brain import Brain
from ultron.application.hooks import build_response, handle_hook
from ultron.base.errors import UltronError
from ultron.base.fault_log import log_fault
from ultron.base.files import write_atomic
from ultron.base.home import Home
from ultron.clients.hook_event import HookEvent
from ultron.clients.registry import DEFAULT_CLIENT
from ultron.daemon.background_jobs import BackgroundJobs
from ultron.daemon.dispatch import serve_call
from ultron.delivery.responder import Responder
from ultron.recall.local_engine import LocalEngine
from ultron.rpc import lifecycle, protocol
from ultron.rpc.cold_start import has_cached_encoder
from ultron.rpc.protocol import Endpoint

_HANDSHAKE_TIMEOUT = 2.0
_LOCK_RELEASE_TIMEOUT = 5.0
_BUILD_CHECK_SECONDS = 3.0
_MAX_LOG_BYTES = 1 << 20


def serve(home: Home, *, lazy: bool = False) -> bool:
    """Run until stopped, then end the process. Returns False if the home has a daemon already.

    A `lazy` daemon loads the models only when a request needs them.
    """
    os.umask(0o077)
    home.create()
    home.run.mkdir(exist_ok=True)
    lock = FileLock(home.run / "daemon.lock", mode=0o600)
    try:
        # A stopped process holds its lock until its last thread has exited.
        lock.acquire(timeout=_LOCK_RELEASE_TIMEOUT if lifecycle.stop_outdated(home) else 0)
        daemon = Daemon(Brain(home, embedded=True))
    except Timeout:
        return False
    finally:
        home.startup_marker.unlink(missing_ok=True)
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: daemon.stopping.set())
    is_idle = daemon.run(lazy=lazy)
    sys.stderr.flush()
    if is_idle:
        # Native libraries do not release all their memory, so the process is replaced.
        lock.release()
        lifecycle.restart_lazily(home)
    os._exit(0)  # worker threads hold no uncommitted state that matters


class Daemon:
    def __init__(self, brain: Brain) -> None:
        self._brain = brain
        self._engine = brain.engine = LocalEngine(brain)  # set before any thread starts
        self._background_jobs = BackgroundJobs(brain)
        self._loader = self._engine.loader
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self._endpoint = Endpoint(
            port=str(self._listener.getsockname()[1]),
            pid=str(os.getpid()),
            token=os.urandom(protocol.SECRET_LENGTH // 2).hex(),
            proof=os.urandom(protocol.SECRET_LENGTH // 2).hex(),
            build=protocol.compute_build_id(),
        )
        self._started = self._last_request = self._last_build_check = time.monotonic()
        self._connections: set[socket.socket] = set()
        self._open_transcripts: set[Path] = set()
        self._database = brain.home.database.stat().st_ino
        self.stopping = threading.Event()
        write_atomic(brain.home.run / "endpoint", " ".join(self._endpoint))

    def run(self, *, lazy: bool) -> bool:
        """Serve until stopped, outdated or idle. Returns True if it was idle."""
        threading.Thread(target=self._accept, name="accept", daemon=True).start()
        if not lazy:
            threading.Thread(target=self._preload, name="preload", daemon=True).start()
        self._background_jobs.start()
        self._migrate_assistant_files()
        is_idle = False
        while not is_idle and not self.stopping.wait(0.5) and self._is_current():
            self._trim_log()
            is_idle = self._is_idle()
        if is_idle:
            self._brain.home.startup_marker.touch()
        if Endpoint.from_home(self._brain.home) == self._endpoint:
            (self._brain.home.run / "endpoint").unlink(missing_ok=True)
        self._shut_down()
        return is_idle and not self.stopping.is_set()

    def _preload(self) -> None:
        for timeout in (0, None):  # once on keywords, and once with the models
            self._engine.load(timeout)
            self._warm_up()

    def _warm_up(self) -> None:
        """Respond to an unlogged prompt, so that imports and regexes are ready for a real one."""
        event = HookEvent(
            DEFAULT_CLIENT.name, "UserPromptSubmit", prompt="why does the deploy test fail?"
        )
        build_response(self._brain, event, Responder(self._brain, event))

    def _migrate_assistant_files(self) -> None:
        """Runs here too, because an upgrade need not be followed by `ultron install`."""
        if not self._brain.home.backups.exists():
            return
        try:
            from ultron.assistants.upgrade import migrate_assistant_files

            migrate_assistant_files(self._brain.home)
        except Exception as error:
            log_fault("migrating the assistants' backups", error)

    def _trim_log(self) -> None:
        log = self._brain.home.run / "daemon.log"
        with suppress(OSError):
            if log.stat().st_size > _MAX_LOG_BYTES:
                os.truncate(log, 0)

    def _is_current(self) -> bool:
        """False once the home is gone, brain.db replaced or ULTRON upgraded."""
        try:
            if self._brain.home.database.stat().st_ino != self._database:
                return False
            if Endpoint.from_home(self._brain.home) != self._endpoint:
                # With the lock file gone too, another daemon may hold a new one.
                return False
        except OSError:
            return False
        if self._connections or time.monotonic() - self._last_build_check < _BUILD_CHECK_SECONDS:
            return True
        self._last_build_check = time.monotonic()
        return protocol.compute_build_id() == self._endpoint.build

    def _is_idle(self) -> bool:
        if self._connections or self._background_jobs.busy or self._loader.loading:
            return False
        with suppress(UltronError):
            limit: float = self._brain.settings["daemon.idle_minutes"] * 60
            has_models = "numpy" in sys.modules
            is_unused = has_models and time.monotonic() - self._last_request > limit
            return is_unused and not self._has_active_conversation(limit)
        return False

    def _has_active_conversation(self, max_age: float) -> bool:
        """A long turn may send no hook, but it appends to its transcript."""
        for transcript in list(self._open_transcripts):
            with suppress(OSError, ValueError):
                if abs(time.time() - transcript.stat().st_mtime) < max_age:
                    return True
            self._open_transcripts.discard(transcript)
        return False

    def _shut_down(self) -> None:
        """Close the index within 3 seconds, and kill a model conversion in progress."""
        closing = threading.Thread(target=self._engine.unload, daemon=True)
        closing.start()
        closing.join(3)
        if self._loader.loading:
            import psutil

            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()
            except (OSError, RuntimeError):  # out of descriptors or threads, for now
                time.sleep(0.1)

    def _serve(self, connection: socket.socket) -> None:
        try:
            connection.settimeout(_HANDSHAKE_TIMEOUT)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handshake = protocol.receive(connection, protocol.SECRET_LENGTH + 1)
            if hmac.compare_digest(handshake[:-1], self._endpoint.token.encode()):
                connection.sendall(self._endpoint.proof.encode())
                self._connections.add(connection)
                self._dispatch(handshake[-1:], connection)
        except (ConnectionError, TimeoutError):
            pass  # the client disconnected
        except Exception as error:
            log_fault("a request", error)
        finally:
            self._connections.discard(connection)
            connection.close()

    def _dispatch(self, kind: bytes, connection: socket.socket) -> None:
        if kind == protocol.STOP:
            self.stopping.set()
        elif kind == protocol.STATUS:
            protocol.send_frame(connection, json.dumps(self._build_status(), default=str).encode())
        elif kind == protocol.HOOK:
            self._serve_hook(connection)
            self._last_request = time.monotonic()
        elif kind == protocol.CALL:
            connection.settimeout(None)
            serve_call(self._brain, connection)
            self._last_request = time.monotonic()

    def _serve_hook(self, connection: socket.socket) -> None:
        try:
            event = HookEvent.parse(protocol.receive_frame(connection))
        except (ValueError, AttributeError, RecursionError):
            protocol.send_frame(connection, b"")
            return

        def send(output: bytes) -> bool:
            with suppress(OSError):
                protocol.send_frame(connection, output)
                return bool(connection.recv(1))
            return False

        if event.name == "UserPromptSubmit":
            self._wait_for_models(connection)
        handle_hook(self._brain, event, send)
        if event.name != "SessionEnd":  # the conversation is open, so a prompt may follow
            self._engine.load(0)
            if event.transcript:
                self._open_transcripts.add(event.transcript)
        elif event.transcript:
            self._open_transcripts.discard(event.transcript)
        if event.name in ("Stop", "SessionEnd", "PreCompact"):
            self._background_jobs.trigger_capture()
            self._background_jobs.trigger_history(event.transcript)

    def _wait_for_models(self, connection: socket.socket) -> None:
        """Wait for a load that needs no download, for as long as the hook's deadline allows."""
        if self._engine.ready or not has_cached_encoder(self._brain.settings):
            return
        self._engine.load(0)
        connection.sendall(protocol.WAIT)
        timeout_ms = int.from_bytes(protocol.receive(connection, 4))
        started = time.monotonic()
        self._warm_up()
        # Subtracted twice: on a busy machine, the response is as slow as the warm-up.
        self._loader.wait_unless_stalled(timeout_ms / 1000 - 2 * (time.monotonic() - started))

    def _build_status(self) -> dict[str, object]:
        import psutil

        from ultron.capture.queue import Queue

        health = Queue(self._brain.store).get_health()
        state = "ready" if self._engine.ready else "loading" if self._loader.loading else "unloaded"
        return {
            "pid": os.getpid(),
            "version": ultron.__version__,
            "models": state,
            "model_failure": self._loader.failure,
            "memory_mb": round(psutil.Process().memory_info().rss / 1e6),
            "uptime_seconds": round(time.monotonic() - self._started),
            "healthy": health.ok and not self._loader.failure,
            "capture": asdict(health) | {"ok": health.ok, "summary": health.summary},
            "index": self._engine.get_status(),
        }
