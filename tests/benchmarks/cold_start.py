"""Measures how often the first prompt after a stop or an idle restart is answered by the models."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import create_parser, isolate_home, open_brain, print_table

import ultron
from ultron.rpc import lifecycle

MEMORY = "Database backups run every night and are kept for thirty days"
PROMPT = "¿cuánto tiempo se guardan las copias de seguridad de la base de datos?"


def run_hook(home, event, **fields):
    """Return whether the output has the memory, and the hook's duration in ms."""
    payload = {"hook_event_name": event, "session_id": str(time.time()), **fields}
    hook = Path(ultron.__file__).with_name("hook.py")
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-I", "-S", hook, "claude", home.root], input=json.dumps(payload).encode()
    )
    return MEMORY.encode() in output, (time.perf_counter() - started) * 1000


def start_conversation(brain, delay):
    lifecycle.stop(brain.home)
    run_hook(brain.home, "SessionStart")
    time.sleep(delay)


def wait_for_idle_restart(brain):
    brain.engine.load()
    brain.settings.set("daemon.idle_minutes", 0.01)
    while lifecycle.get_status(brain.home).get("models") != "unloaded":
        time.sleep(0.1)
    brain.settings.set("daemon.idle_minutes", None)


SCENARIOS = {
    "1 s after SessionStart": lambda brain: start_conversation(brain, 1),
    "At once after SessionStart": lambda brain: start_conversation(brain, 0),
    "After an idle restart": wait_for_idle_restart,
    "Daemon stopped": lambda brain: lifecycle.stop(brain.home),
}


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds, rows = parser.parse_args().rounds, []
    with isolate_home(), open_brain() as brain:
        brain.remember(MEMORY, ultron.GLOBAL)
        brain.engine.update_index()
        for name, prepare in SCENARIOS.items():
            results = []
            for _ in range(rounds):
                prepare(brain)
                results.append(run_hook(brain.home, "UserPromptSubmit", prompt=PROMPT))
            found, durations = zip(*results, strict=True)
            rows.append([name, f"{sum(found)}/{rounds}", f"{statistics.median(durations):.0f}"])
    print_table(["First prompt", "With the models", "Median ms"], rows)


if __name__ == "__main__":
    main()
