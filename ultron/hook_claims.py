"""Selects one of the two hooks that a client starts if it has both the plugin and `install`.

hook.py loads this as a top-level module, so it imports only built-in ones. Both hooks receive the
same payload, and the first to create the entry named by its hash handles it. No configuration is
read, so a hook that is disabled, untrusted or stale cannot suppress the other.

The plugin's claim is a directory and the other hook's is a file: one system call then both
creates a claim and records its owner, on every platform.
"""

import sys
import time

LIFETIME_SECONDS = 3
"""Equals the hooks' timeout, by which both have started."""

_DIRECTORY_MODE_BIT = 0o040000
_system = __import__("nt" if sys.platform == "win32" else "posix")


def claim_event(directory: str, payload: bytes, is_plugin: bool) -> bool:
    """Return False only if the other hook has claimed `payload` in `directory`."""
    path = f"{directory}/{_compute_key(payload):x}"
    try:
        if not _system.access(directory, _system.F_OK):
            _system.mkdir(directory, 0o700)
        _remove_expired_claims(directory)
        try:
            if is_plugin:
                _system.mkdir(path, 0o700)
            else:
                _system.close(_system.open(path, _system.O_CREAT | _system.O_EXCL, 0o600))
        except (FileExistsError, PermissionError):  # Windows raises the latter for a directory
            if bool(_system.stat(path).st_mode & _DIRECTORY_MODE_BIT) != is_plugin:
                return False
            _system.utime(path)  # a repeated payload keeps its owner
    except OSError:
        pass  # a duplicate response is better than a block rule that is not applied
    return True


def _compute_key(payload: bytes) -> int:
    # If Gemini CLI runs hooks sequentially, it adds one's context to the next one's prompt.
    header = payload.partition(b'"prompt":')[0]
    # Unlike that of bytes, the hash of an int is the same in every process.
    return hash(int.from_bytes(header if b'"timestamp":' in header else payload))


def _remove_expired_claims(directory: str) -> None:
    for name in _system.listdir(directory):
        path = f"{directory}/{name}"
        try:
            status = _system.stat(path)
            if abs(time.time() - status.st_mtime) > LIFETIME_SECONDS:
                (_system.rmdir if status.st_mode & _DIRECTORY_MODE_BIT else _system.unlink)(path)
        except OSError:
            continue  # the other hook removed it first
