"""Scores the first 50 candidates of `capture --history` on each directory of `DATA/history`.

A directory has `transcripts.tar.xz` and `lessons.jsonl` with `kind` and `patterns`. A candidate
states a lesson if it has at most 600 characters and matches all of its patterns.
"""

import re
import tarfile
import time
from collections import Counter
from contextlib import contextmanager

from common import create_parser, isolate_home, open_brain, print_table, read_jsonl

from ultron.application import capture


@contextmanager
def open_history(directory):
    with isolate_home() as user_directory, open_brain(embedded=True) as brain:
        with tarfile.open(directory / "transcripts.tar.xz") as archive:
            archive.extractall(user_directory / ".claude/projects" / directory.name, filter="data")
        brain.history.index(keywords_only=True)
        yield brain


def states_lesson(text, lesson):
    return len(text) <= 600 and all(re.search(p, text, re.IGNORECASE) for p in lesson["patterns"])


def score_history(directory, shown_count):
    lessons = read_jsonl(directory / "lessons.jsonl")
    with open_history(directory) as brain:
        started = time.perf_counter()
        candidates = capture.mine_history(brain).found[:50]
        seconds = time.perf_counter() - started
    matches = [
        [lesson["id"] for lesson in lessons if states_lesson(candidate.text, lesson)]
        for candidate in candidates
    ]
    for rank, (candidate, ids) in enumerate(zip(candidates[:shown_count], matches, strict=False)):
        mark = "*" if ids else " "
        print(f"{rank + 1:2}{mark} {candidate.confidence:.2f} {candidate.tags} {candidate.text}")
    stated_ids = {lesson_id for ids in matches for lesson_id in ids}
    totals = Counter(lesson["kind"] for lesson in lessons)
    stated = Counter(lesson["kind"] for lesson in lessons if lesson["id"] in stated_ids)
    errors = f"{stated.pop('recurring-error', 0)}/{totals.pop('recurring-error', 0)}"
    kinds = ", ".join(f"{kind} {stated[kind]}/{count}" for kind, count in totals.items())
    others = f"{stated.total()}/{totals.total()} ({kinds})"
    return directory.name, errors, others, sum(map(bool, matches[:20])) / 20, f"{seconds:.1f}"


def main():
    parser = create_parser(__doc__, data=True)
    parser.add_argument("--only", help="the name of one history")
    parser.add_argument("--show", type=int, default=0, help="print this many candidates")
    arguments = parser.parse_args()
    directories = sorted((arguments.data / "history").glob(arguments.only or "*"))
    rows = [score_history(directory, arguments.show) for directory in directories]
    print_table(["History", "Recurring errors", "Other lessons", "First 20", "Seconds"], rows)


if __name__ == "__main__":
    main()
