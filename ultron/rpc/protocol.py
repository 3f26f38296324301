"""The transport between a process and a home's daemon.

The daemon listens on a loopback port, which works on every system, and publishes the port with
two secrets in `run/endpoint`, a file that only the owner can read. A caller sends the first secret
and one letter for the kind of request; the daemon answers with the second. Nothing else is read
before that, so an unauthenticated client gets nothing, and another program on a stale port gets
no prompt. Then both send frames: four bytes of length and the content.
"""

import os
import socket
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ultron.base.files import get_data_path
from ultron.base.home import Home

SECRET_LENGTH = 32
HOOK, CALL, STATUS, STOP = b"H", b"C", b"S", b"X"
WAIT = b"\xff" * 4
"""Sent before a hook's response while the models load. The hook replies with a timeout in ms."""
MAX_FRAME = 1 << 30


class Endpoint(NamedTuple):
    port: str
    pid: str
    token: str
    proof: str
    build: str

    @classmethod
    def from_home(cls, home: Home) -> "Endpoint | None":
        try:
            return cls(*(home.run / "endpoint").read_text(encoding="ascii").split())
        except (OSError, TypeError, ValueError):
            return None

    def connect(self, kind: bytes, timeout: float) -> socket.socket:
        """Connect and authenticate within `timeout` seconds. Raises `ConnectionError`."""
        connection = socket.socket()
        try:
            connection.settimeout(timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect(("127.0.0.1", int(self.port)))
            connection.sendall(self.token.encode() + kind)
            if receive(connection, SECRET_LENGTH) != self.proof.encode():
                raise ConnectionError("The process on the daemon's port failed to authenticate")
        except (OSError, ValueError, OverflowError) as error:
            connection.close()
            raise ConnectionError(error) from error
        return connection


def compute_build_id() -> str:
    """A fingerprint of the path, size and mtime of every code and data file.

    It starts with the mtime of hook.py, which is all that the hook has time to compare.
    """
    package_directory = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    try:
        directories = {package_directory, os.path.realpath(get_data_path(""))}
        listing = sorted({line for directory in directories for line in _list_files(directory)})
        hook_mtime = os.stat(os.path.join(package_directory, "hook.py")).st_mtime_ns
    except (OSError, ImportError):
        return "removed"
    return f"{hook_mtime}-{zlib.crc32(os.fsencode(''.join(listing))):08x}"


def _list_files(directory: str) -> Iterator[str]:
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.name.startswith((".", "__pycache__")):
                continue
            if entry.is_dir():
                yield from _list_files(entry.path)
            else:
                status = entry.stat(follow_symlinks=False)
                yield f"{entry.path} {status.st_size} {status.st_mtime_ns}\n"


def send_frame(connection: socket.socket, content: bytes) -> None:
    connection.sendall(len(content).to_bytes(4) + content)


def receive_frame(connection: socket.socket) -> bytes:
    size = int.from_bytes(receive(connection, 4))
    if size > MAX_FRAME:
        raise ConnectionError(f"A frame of {size:,} bytes exceeds the limit of {MAX_FRAME:,}")
    return receive(connection, size)


def receive(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(min(size - len(data), 1 << 20))):
            raise ConnectionError(f"Connection closed after {len(data):,} of {size:,} bytes")
        data += chunk
    return bytes(data)
