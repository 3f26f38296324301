"""Runs the hook in a subprocess, as a client does, and inspects the resulting state."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

import ultron

HOOK = str(Path(ultron.__file__).with_name("hook.py"))
# Runs hook.py as `__main__`, with 60 s in place of each of its three time limits.
_WITHOUT_TIMEOUTS = """
import re, sys
__file__ = sys.argv.pop(1)
with open(__file__, encoding="utf-8") as file:
    source, count = re.subn(r"(?m)^(DEADLINE|\\w+_TIMEOUT) = .*", r"\\1 = 60", file.read())
assert count == 3, f"Expected 3 time limits in hook.py, found {count}"
exec(compile(source, __file__, "exec"))
"""


def build_hook_command(home, client="claude", *, has_timeouts=True):
    options = [] if has_timeouts else ["-c", _WITHOUT_TIMEOUTS]
    return [sys.executable, "-I", "-S", *options, HOOK, client, str(home.root)]


def run_hook(
    home, event, *, client="claude", session="one", cwd=None, has_timeouts=False, **fields
):
    """Return the hook's JSON output, or {} if it printed nothing. Asserts exit code 0.

    On a loaded machine the hook's time limits discard its output, so they apply only with
    `has_timeouts`. Without them, a hook that blocks fails the test after 30 s.
    """
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(cwd or Path.cwd())}
    process = subprocess.run(
        build_hook_command(home, client, has_timeouts=has_timeouts),
        input=json.dumps(payload | fields).encode(),
        capture_output=True,
        timeout=30,
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout or "{}")


def get_context(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def submit_prompt(home, prompt, **fields):
    return get_context(run_hook(home, "UserPromptSubmit", prompt=prompt, **fields))


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Condition still false after {timeout} s"
        time.sleep(0.05)
    return result


def find_daemons(home):
    """Return the daemon processes of `home` from the process table, without connecting."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if {"ultron.daemon", str(home.root)} <= set(process.info["cmdline"] or [])
    ]


def find_files_containing(directory, word):
    """Search in a subprocess: closing a database file in this one would drop SQLite's locks."""
    script = (
        "import pathlib, sys\n"
        "for path in pathlib.Path(sys.argv[1]).rglob('*'):\n"
        "    if path.is_file() and sys.argv[2].lower().encode() in path.read_bytes().lower():\n"
        "        print(path)"
    )
    command = [sys.executable, "-c", script, str(directory), word]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def make_fake_key():
    return "gh" + "p_" + "Zx9Qm2Lk7Rt4Vb8Nw1Yc5Hd3Jf6Sg0PaEu2T"
