"""The hook that assistants run: `python -I -S hook.py CLIENT HOME [plugin]`.

It relays bytes to the daemon and imports only built-in modules, since it runs before every prompt.
Whatever happens, it prints JSON or nothing and exits 0 by the deadline.
"""

import _socket
import _thread
import sys
import time

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from types import ModuleType

DEADLINE = 0.85
HANDSHAKE_TIMEOUT = 0.2
RESPONSE_TIMEOUT = 0.35
RESPONSE_RESERVE = 0.2  # seconds before `DEADLINE` at which a prompt stops waiting for the models
STARTED = time.monotonic()
MAX_INPUT = 32 << 20

# `os` takes longer to import than the daemon takes to answer.
system = __import__("nt" if sys.platform == "win32" else "posix")


def send_to_daemon(home: str, request: bytes) -> None:
    """Send the request to the daemon; ultron/rpc/protocol.py describes the exchange."""
    with open(f"{home}/run/endpoint", "rb") as file:
        port, _pid, token, proof, build = file.read().split()
    if not build.startswith(b"%d-" % system.stat(__file__).st_mtime_ns):
        raise ConnectionError  # the daemon runs another version or checkout
    connection = _socket.socket()
    connection.settimeout(HANDSHAKE_TIMEOUT)
    connection.connect(("127.0.0.1", int(port)))
    connection.sendall(token + b"H")
    if receive(connection, len(proof)) != proof:
        raise ConnectionError
    connection.settimeout(RESPONSE_TIMEOUT)
    connection.sendall(len(request).to_bytes(4) + request)
    if (header := receive(connection, 4)) == b"\xff" * 4:  # protocol.WAIT
        timeout = max(0.0, STARTED + DEADLINE - RESPONSE_RESERVE - time.monotonic())
        connection.settimeout(DEADLINE)
        connection.sendall(int(timeout * 1000).to_bytes(4))
        header = receive(connection, 4)
    emit(receive(connection, int.from_bytes(header)))
    try:
        connection.send(b"!")
    finally:
        system._exit(0)


def receive(connection: _socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (chunk := connection.recv(size - len(data))):
            raise ConnectionError
        data += chunk
    return data


def import_sibling(name: str) -> "ModuleType":
    sys.path.append(__file__.removesuffix("hook.py"))  # the `ultron` package is slower to import
    module = __import__(name)
    sys.path.pop()
    return module


def is_ruled_out(home: str, payload: bytes) -> bool:
    return b'"tool_name"' in payload and import_sibling("hook_prefilter").can_skip(home, payload)


def is_duplicate(home: str, payload: bytes) -> bool:
    directory, is_plugin = f"{home}/hook-claims", "plugin" in sys.argv[3:]
    if not is_plugin and not system.access(directory, system.F_OK):  # no plugin was generated
        return False
    return not import_sibling("hook_claims").claim_event(directory, payload, is_plugin)


def handle_in_process(home: str, request: bytes) -> None:
    import gc
    import site

    gc.disable()  # imports trigger collections, and the process exits by `DEADLINE`
    site.main()
    sys.path.append(__file__.removesuffix("hook.py") + "..")  # -I hides a per-user install
    if b'"prompt"' in request and time.monotonic() < STARTED + HANDSHAKE_TIMEOUT:
        from ultron.rpc.cold_start import forward_prompt

        forward_prompt(home, request, lambda: send_to_daemon(home, request), STARTED + DEADLINE / 2)
    from ultron.application.hooks import handle_hook_without_daemon

    handle_hook_without_daemon(home, request, emit)


def emit(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


def exit_at_deadline() -> None:
    time.sleep(DEADLINE)
    system._exit(0)


def main() -> None:
    _thread.start_new_thread(exit_at_deadline, ())
    client, home = sys.argv[1:3]
    if sys.platform == "win32":
        launch_directory = system.environ.get("CLAUDE_PROJECT_DIR", "").encode()
    else:
        launch_directory = system.environ.get(b"CLAUDE_PROJECT_DIR", b"")
    payload = sys.stdin.buffer.read(MAX_INPUT)
    if is_duplicate(home, payload):
        return
    request = b"\0".join([client.encode(), launch_directory, payload])
    try:
        send_to_daemon(home, request)
    except (OSError, ValueError):
        if not is_ruled_out(home, payload):
            handle_in_process(home, request)


if __name__ == "__main__":
    try:
        main()
    finally:
        system._exit(0)
