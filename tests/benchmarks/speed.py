"""Latency of each feature through each interface, in one brain that grows to each size.

    python tests/benchmarks/speed.py --data DATA [--sizes 300 3300 100000] [--prompts 50000]

Memories are the `bulk` set, and prompts are the `prompts` set.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import chdir
from functools import partial
from itertools import chain, count, cycle, pairwise
from pathlib import Path

import psutil
from common import (
    compute_percentiles,
    create_parser,
    isolate_home,
    measure_ms,
    open_brain,
    print_table,
    read_jsonl,
    read_prompts,
    shuffle_copy,
)

from support.hooks import build_hook_command, find_daemons
from support.mcp_client import McpClient
from support.panels import Driver
from ultron.rpc import lifecycle, protocol
from ultron.rpc.protocol import Endpoint
from ultron_widgets.catalog import PAGES, open_panel

COMMAND = str(Path(sys.executable).with_name("ultron"))


def run(*command, input=None):
    return subprocess.run(command, input=input, capture_output=True, check=True).stdout


def measure_median(action, repeats, get_arguments=list):
    """Return the median time of `action(*get_arguments())`, after one warm-up call."""
    times = [measure_ms(action, *get_arguments()) for _ in range(repeats + 1)]
    return format_ms(statistics.median(times[1:]))


def format_ms(ms):
    return f"{ms:,.0f}" if ms >= 20 else f"{ms:.1f}"


def format_percentiles(times):
    return " / ".join(map(format_ms, compute_percentiles(times)))


class Benchmark:
    def __init__(self, brain, directory, prompts):
        self.brain, self.directory = brain, directory
        self.prompts, self.numbers = cycle(prompts), count()

    def build_payload(self, event, **fields):
        # Conversations of ten prompts, so that the previous turn and injected memories are used.
        conversation = f"c{next(self.numbers) // 10}"
        fields |= {"hook_event_name": event, "session_id": conversation, "cwd": str(self.directory)}
        return json.dumps(fields).encode()

    def run_hook(self, event, **fields):
        return run(*build_hook_command(self.brain.home), input=self.build_payload(event, **fields))

    def run_prompt_hook(self):
        return self.run_hook("UserPromptSubmit", prompt=next(self.prompts))

    def get_short_prompt(self):
        return next(text for text in self.prompts if len(text) < 2000 and text[0] != "-")

    def generate_fact(self):
        return f"Service {next(self.numbers)} reads from queue {os.urandom(3).hex()}"

    def measure_import(self, rows):
        """Import `rows`, and measure the prompt hook while the import runs."""
        path = self.directory / "import.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        started, times = time.perf_counter(), []
        with subprocess.Popen([COMMAND, "import", path, "--approve"], stdout=sys.stderr) as job:
            while job.poll() is None:
                times.append(measure_ms(self.run_prompt_hook))
                time.sleep(0.25)
        assert job.returncode == 0
        seconds = time.perf_counter() - started
        yield "CLI", "`import --approve` from the previous size (s)", f"{seconds:.1f}"
        yield "Hook", "prompt during that import, p50 / p95", format_percentiles(times)

    def measure_hooks(self):
        empty_times, prompt_times = [], []
        for _ in range(300):
            empty_times.append(measure_ms(run, sys.executable, "-I", "-S", "-c", ""))
            prompt_times.append(measure_ms(self.run_prompt_hook))
        yield "Hook", "empty `python -I -S`, p50 / p95", format_percentiles(empty_times)
        yield "Hook", "prompt, p50 / p95", format_percentiles(prompt_times)
        log = "".join(f"{n} ERROR worker {n % 97} timed out\n" for n in range(31_000))
        submit_log = partial(
            self.run_hook, "UserPromptSubmit", prompt=f"why does this fail?\n{log}"
        )
        yield "Hook", "prompt with a 1 MB log", measure_median(submit_log, 5)
        yield "Hook", "session start", measure_median(partial(self.run_hook, "SessionStart"), 20)
        transcript = self.directory / "transcript.jsonl"
        transcript.touch()
        stop = partial(self.run_hook, "Stop", transcript_path=str(transcript))
        yield "Hook", "stop", measure_median(stop, 20)
        yield "Daemon", "memory, loaded (MB)", lifecycle.get_status(self.brain.home)["memory_mb"]

    def measure_python(self):
        brain = self.brain
        calls = {
            "search": lambda: brain.search(next(self.prompts)),
            "recall": lambda: brain.recall(next(self.prompts)),
            "orchestrate": lambda: brain.orchestrate(next(self.prompts)),
            "remember": lambda: brain.remember(self.generate_fact()),
            "propose` and `approve": lambda: brain.approve(brain.propose(self.generate_fact()).id),
            "sql": lambda: brain.sql("SELECT kind, count(*) FROM memories GROUP BY kind"),
        }
        for name, call in calls.items():
            repeats = 100 if name in ("search", "recall") else 10
            yield "Python", f"`{name}`", measure_median(call, repeats)

    def measure_mcp(self):
        with McpClient(str(self.directory), dict(os.environ)) as client:
            calls = {
                "memory_recall": lambda: client.call("memory_recall", query=next(self.prompts)),
                "memory_propose": lambda: client.call("memory_propose", text=self.generate_fact()),
                "memory_stats": lambda: client.call("memory_stats"),
            }
            for name, call in calls.items():
                yield "MCP", f"`{name}`", measure_median(call, 100 if "recall" in name else 10)

    def measure_commands(self):
        note = self.directory / "note.md"
        note.write_text("The worker retries three times and then gives up.\n" * 20)
        repeated = {
            "--help": list,
            "inbox": list,
            "list": list,
            "last": list,
            "remember": lambda: [self.generate_fact()],
            "search": lambda: [self.get_short_prompt()],
            "recall": lambda: [self.get_short_prompt()],
            "orchestrate": lambda: [self.get_short_prompt()],
            "detect": lambda: [note],
            "usage": list,
            "sql": lambda: ["SELECT kind, count(*) FROM memories GROUP BY kind"],
        }
        for name, get_arguments in repeated.items():
            yield "CLI", f"`{name}`", measure_median(partial(run, COMMAND, name), 5, get_arguments)
        memory_id = self.brain.remember(self.generate_fact()).id
        for args in (
            ["forget", memory_id, "--yes"],
            ["export"],
            ["verify"],
            ["doctor"],
            ["backup", self.directory],
        ):
            yield "CLI", f"`{args[0]}`", format_ms(measure_ms(run, COMMAND, *args))

    def measure_panels(self):
        def show_panel(name):
            Driver(open_panel(name, self.brain))

        times = {page.title: measure_ms(show_panel, page.name) for page in PAGES}
        median, slowest = statistics.median(times.values()), max(times, key=times.get)
        yield "Panel", "open, in the kernel: median of all", format_ms(median)
        yield "Panel", "open, in the kernel: slowest", f"{format_ms(times[slowest])} ({slowest})"

    def measure_cold(self):
        keyword, full = [], []
        for _ in range(3):
            lifecycle.stop(self.brain.home)
            keyword.append(measure_ms(self.run_prompt_hook))
            run(COMMAND, "daemon", "start")
            lifecycle.stop(self.brain.home)
            full.append(measure_ms(run, COMMAND, "recall", self.get_short_prompt()))
        yield "Hook", "prompt with no daemon (keywords)", format_ms(statistics.median(keyword))
        yield "CLI", "`recall` with no daemon (full)", format_ms(statistics.median(full))
        self.brain.settings.set("daemon.idle_minutes", 0.02)
        while (state := lifecycle.get_status(self.brain.home)).get("models") != "unloaded":
            time.sleep(0.2)
        self.brain.settings.set("daemon.idle_minutes", None)
        yield "Daemon", "memory, idle (MB)", str(state["memory_mb"])
        run(COMMAND, "daemon", "start")

    def measure_memory_growth(self, prompts):
        """Send `prompts` hook requests directly, without starting a process for each."""
        self.brain.engine.load()  # while the models load, the daemon sends `protocol.WAIT` first
        endpoint, sizes = Endpoint.from_home(self.brain.home), []
        daemon = psutil.Process(int(endpoint.pid))
        for number in range(1, prompts + 1):
            text = f"{next(self.prompts)} {number}"
            with endpoint.connect(protocol.HOOK, 10) as connection:
                protocol.send_frame(
                    connection, b"claude\0\0" + self.build_payload("UserPromptSubmit", prompt=text)
                )
                protocol.receive_frame(connection)
                connection.send(b"!")
            if number % (prompts // 5) == 0:
                sizes.append(f"{daemon.memory_info().rss / 1e6:.0f}")
        return f"Daemon's MB after each fifth of {prompts:,} prompts: {', '.join(sizes)}"


def main():
    parts = ["hooks", "python", "mcp", "commands", "panels", "cold"]
    parser = create_parser(__doc__, data=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 3300, 100_000])
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--prompts", type=int, help="then track daemon memory over this many")
    options = parser.parse_args()
    rows = shuffle_copy(read_jsonl(options.data / "bulk/bulk.jsonl.gz"))
    prompts = shuffle_copy(read_prompts(options.data).values())

    table = defaultdict(list)
    with isolate_home() as directory, chdir(directory):
        with open_brain() as brain:
            benchmark = Benchmark(brain, directory, prompts)
            run(COMMAND, "daemon", "start")
            for previous_size, size in pairwise([0, *options.sizes]):
                for interface, feature, value in chain(
                    benchmark.measure_import(rows[previous_size:size]),
                    *(getattr(benchmark, f"measure_{name}")() for name in options.only),
                ):
                    table[interface, feature].append(value)
                    print(size, interface, feature, value, file=sys.stderr)
            growth = benchmark.measure_memory_growth(options.prompts) if options.prompts else ""
        assert not find_daemons(brain.home)

    print_table(
        ["Interface", "Median ms, unless stated", *(f"{size:,}" for size in options.sizes)],
        ([*key, *table[key]] for key in sorted(table, key=lambda key: key[0])),
    )
    print(f"\n{growth}")


if __name__ == "__main__":
    main()
