"""Times the history on one directory of `DATA/history`, repeated `--copies` times.

Each copy has new conversation ids and dates. Only the first copy is embedded: the others get its
vectors with noise, since embedding gigabytes takes hours. Commands are timed as whole processes.
"""

import json
import re
import subprocess
import sys
import tarfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from common import (
    compute_percentiles,
    create_parser,
    isolate_home,
    measure_ms,
    open_brain,
    print_table,
    read_jsonl,
)

import ultron
from support.hooks import run_hook
from ultron.recall.embedding.encoder import Embedding, Encoder, normalize_vectors
from ultron.rpc import lifecycle

ULTRON = Path(sys.executable).with_name("ultron")


def write_copies(archive_path, directory, copy_count):
    directory.mkdir(parents=True)
    with tarfile.open(archive_path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            data, session = archive.extractfile(member).read(), Path(member.name).stem
            for copy in range(copy_count):
                renamed = data.replace(session.encode(), f"{session}-{copy}".encode())
                year = rb'"timestamp":"%d' % (2200 - copy)
                renamed = re.sub(rb'"timestamp": ?"\d{4}', year, renamed) if copy else renamed
                (directory / f"{session}-{copy}.jsonl").write_bytes(renamed)


def parse_all_lines(paths):
    for path in paths:
        with path.open("rb") as file:
            for line in file:
                json.loads(line)


def run_command(*arguments):
    subprocess.run([ULTRON, *arguments], check=True, capture_output=True)


def embed_distinct_passages(home):
    """Embed each distinct text once, and give its repeats the same vector with noise."""
    embed, known, rng = Encoder.embed_passages, {}, np.random.default_rng(0)

    def embed_with_cache(encoder, texts):
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, (each.vector for each in embed(encoder, new)), strict=True))
        vectors = np.stack([known[text] for text in texts]) if texts else np.zeros((0, 1))
        noisy = normalize_vectors(vectors + rng.normal(0, 0.003, vectors.shape).astype("f4"))
        return [Embedding(vector, None, None) for vector in noisy]

    with open_brain(home, embedded=True) as brain:
        brain.engine.load()
        Encoder.embed_passages = embed_with_cache
        assert brain.history.embed_all() is None


def measure_hook_p95(home, prompts, is_running=lambda: True):

    def submit(prompt):
        return run_hook(home, "UserPromptSubmit", prompt=prompt, has_timeouts=True)

    return compute_percentiles([measure_ms(submit, text) for text in prompts if is_running()])[1]


def measure_disk_bytes(paths):
    return sum(path.stat().st_blocks * 512 for path in paths if path.is_file())


def iter_measurements(source, copy_count):
    queries = [row["query"] for row in read_jsonl(source / "questions.jsonl")][:60]
    with isolate_home() as directory, open_brain() as brain:
        home, transcripts = brain.home, directory / ".claude/projects/copies"
        write_copies(source / "transcripts.tar.xz", transcripts, copy_count)
        paths = list(transcripts.iterdir())
        raw_bytes = sum(path.stat().st_size for path in paths)
        yield "Transcripts, MB", round(raw_bytes / 1e6)
        parse_ms = measure_ms(parse_all_lines, paths)
        index_ms = measure_ms(run_command, "history", "index", "--keywords-only")
        yield "json.loads of every line, s", round(parse_ms / 1000, 2)
        yield "index --keywords-only, s", f"{index_ms / 1000:.2f} ({index_ms / parse_ms:.1f}x)"

        brain.remember("Deploys go through staging first")
        brain.engine.load()
        time.sleep(2)
        yield "Hook p95 while embedding, ms", round(measure_hook_p95(home, queries), 1)
        lifecycle.stop(home)
        embed_distinct_passages(home)
        files = [*home.root.glob("history.db*"), *home.index.glob("*/history/**/*")]
        yield "Disk, share of transcripts", f"{measure_disk_bytes(files) / raw_bytes:.1%}"

        search = partial(run_command, "history", "search", "--all", "--json")
        search(queries[0])
        percentiles = compute_percentiles([measure_ms(search, query) for query in queries])
        yield "history search, p50 / p95 ms", " / ".join(f"{each:.0f}" for each in percentiles)
        search = partial(brain.history.search, project=ultron.ALL)
        percentiles = compute_percentiles([measure_ms(search, query) for query in queries])
        yield "From Python, p50 / p95 ms", " / ".join(f"{each:.0f}" for each in percentiles)
        daemon = psutil.Process(lifecycle.get_status(home)["pid"])
        yield "Daemon memory, MB", round(daemon.memory_info().rss / 1e6)
        yield "Hook p95 when idle, ms", round(measure_hook_p95(home, queries), 1)

        lifecycle.stop(home)
        for path in home.root.glob("history.db*"):
            path.unlink()
        brain.engine.load()
        is_indexing = psutil.Process(lifecycle.get_status(home)["pid"]).children
        if is_indexing():
            yield (
                "Hook p95 while reading, ms",
                round(measure_hook_p95(home, queries, is_indexing), 1),
            )


def main():
    parser = create_parser(__doc__, data=True)
    parser.add_argument("--history", default="entire")
    parser.add_argument("--copies", type=int, default=1)
    arguments = parser.parse_args()
    source = arguments.data / "history" / arguments.history
    print_table(["Measure", "Result"], iter_measurements(source, arguments.copies))


if __name__ == "__main__":
    main()
