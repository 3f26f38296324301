"""Shared by the benchmarks. Importing it makes `tests/support` importable.

Only the standard library is imported at the top, because peer tools run in other environments.
"""

import argparse
import gzip
import json
import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).parents[1]))

# Sets with the same memories are in one group, and are held out of a fit together.
RETRIEVAL_GROUPS = {
    "conala": "conala",
    "mconala-es": "mconala",
    "gitbugs": "gitbugs",
    "tldr-crosslingual": "tldr",
    "xquad-en": "xquad",
    "xquad-es": "xquad",
    "xquad-zh": "xquad",
    "locomo": "locomo",
}
# A real prompt may concern a shell command or a bug report, but none of these sets' memories.
SETS_UNRELATED_TO_PROMPTS = ("conala", "xquad-en", "locomo")
PROJECT_SETS = ("project-cipherbox", "project-minsky", "project")
# The number of consecutive prompts that stand in for a conversation where a set records none.
CONVERSATION_LENGTH = 8


def create_parser(description, *, data=False):
    """Create an argument parser; with `data`, it requires the option `--data`."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    if data:
        parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    return parser


def read_jsonl(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_prompts(data_directory):
    """Return the texts of the `prompts` set by id."""
    return {row["id"]: row["text"] for row in read_jsonl(data_directory / "prompts/prompts.jsonl")}


def read_project_set(data_directory, name):
    """Return a project's memories with their example queries, and its labelled prompts in order."""
    directory, prompts = data_directory / name, read_prompts(data_directory)
    if (directory / "prompts.jsonl").exists():
        prompts = {row["id"]: row["text"] for row in read_jsonl(directory / "prompts.jsonl")}
    examples = {row["id"]: row for row in read_jsonl(directory / "example_queries.jsonl")}
    memories = [row | examples[row["id"]] for row in read_jsonl(directory / "memories.jsonl")]
    queries = [
        {"query": prompts[row["id"]], "conversation": str(index // CONVERSATION_LENGTH)} | row
        for index, row in enumerate(read_jsonl(directory / "labels.jsonl"))
    ]
    for earlier, later in pairwise(queries):
        if earlier["conversation"] == later["conversation"]:
            later["previous"] = earlier["query"]
    return memories, queries


def shuffle_copy(items):
    items = list(items)
    random.Random(0).shuffle(items)
    return items


@contextmanager
def isolate_home():
    """Yield a temporary directory that holds every client's home. The model caches stay shared."""
    from ultron.base.home import get_model_cache_directory

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        variables = {
            "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache" / "huggingface"),
            "XDG_CACHE_HOME": get_model_cache_directory().parents[1],
            **dict.fromkeys(("HOME", "USERPROFILE", "GEMINI_CLI_HOME"), directory),
            "ULTRON_HOME": directory / ".ultron",
            "CLAUDE_CONFIG_DIR": directory / ".claude",
            "CODEX_HOME": directory / ".codex",
        }
        with patch.dict(os.environ, {key: str(value) for key, value in variables.items()}):
            yield directory


@contextmanager
def open_brain(home=None, *, embedded=False):
    """Open a brain inside `isolate_home`, and stop its daemon afterwards."""
    import ultron
    from ultron.rpc import lifecycle

    with ultron.open(home, embedded=embedded) as brain:
        try:
            yield brain
        finally:
            lifecycle.stop(brain.home)


def measure_ms(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def compute_percentiles(values):
    """Return the 50th and 95th percentiles."""
    # Doubled, because `quantiles` requires two values.
    return statistics.quantiles([*values] * 2, n=20, method="inclusive")[9::9]


def print_table(headers, rows, title=None):
    """Print a Markdown table, each row as soon as `rows` yields it."""
    print(f"\n### {title}\n" if title else "")
    print("|", " | ".join(headers), "|")
    print("|---" * len(headers) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
