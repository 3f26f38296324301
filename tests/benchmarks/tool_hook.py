"""Times the tool hook as a whole process, with 3,000 memories of which 500 have a trigger."""

import json
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from common import create_parser, isolate_home, measure_ms, open_brain, print_table

import ultron
from ultron.kernel.memory import Draft
from ultron.rpc import lifecycle

REPEATS = 60
PYTHON = [sys.executable, "-I", "-S"]


def build_draft(index):
    triggers = [
        {"commands": [f"task{index} run"]},
        {"paths": [f"src/module{index}/*.py"]},
        {"errors": [f"code E{index} was raised"]},
    ][index % 3]
    return Draft(
        f"Service {index} listens on port {10_000 + index}",
        triggers=triggers if index < 500 else {},
        enforcement="block" if index == 3 else "inform",
    )


def measure_call(home, directory, command, *, output=None, is_new=False):
    """Return the median times of the hook and of an empty interpreter, run alternately."""
    hook = [*PYTHON, str(Path(ultron.__file__).with_name("hook.py")), "claude", str(home.root)]
    fields = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(directory)}
    fields |= {"hook_event_name": "PreToolUse"}
    if output:
        fields |= {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}
    times = []
    for index in range(REPEATS):
        payload = json.dumps(fields | {"session_id": f"s{index * is_new}"}).encode()
        run = partial(subprocess.run, input=payload, capture_output=True, check=True)
        times.append((measure_ms(run, hook), measure_ms(run, [*PYTHON, "-c", ""])))
    hook_ms, empty_ms = map(statistics.median, zip(*times, strict=True))
    return f"{hook_ms:.1f} ms", f"{hook_ms / empty_ms:.2f}x"


def iter_rows(home, directory):
    measure = partial(measure_call, home, directory)
    output = "tests/test_orders.py::test_total PASSED\n" * 100
    for daemon in ("up", "down"):
        lifecycle.connect(home).close()
        if daemon == "down":
            lifecycle.stop(home)
        yield daemon, "No match, command", *measure("cd web && git status --short | head")
        yield daemon, "No match, file", *measure("sed -n 1,80p src/main.py")
        yield daemon, "No match, 4 kB of output", *measure("pytest -v", output=output)
        if daemon == "up":
            yield daemon, "Match", *measure("task6 run", is_new=True)
            yield daemon, "Match, already given", *measure("task6 run")
            yield daemon, "Denial", *measure("task3 run")


def main():
    create_parser(__doc__).parse_args()
    with isolate_home() as directory, open_brain(embedded=True) as brain:
        checkout = directory / "checkout"
        subprocess.run(["git", "init", "-q", checkout], check=True)
        brain.settings.set("recall.profile", "keywords")
        brain.memories.add(map(build_draft, range(3000)), "active")
        headers = ("Daemon", "Call", "Median", "To an empty `python -I -S`")
        print_table(headers, iter_rows(brain.home, checkout))


if __name__ == "__main__":
    main()
