"""Times the change check of a repository with 500 documents and 5,000 other files."""

import time

from common import (
    compute_percentiles,
    create_parser,
    isolate_home,
    measure_ms,
    open_brain,
    print_table,
)

from support.repositories import create_repository

DOCUMENT_COUNT = 500
REPEATS = 20


def write_document(repository, index, port=0):
    directory = repository / f"packages/service{index}"
    (directory / "src").mkdir(parents=True, exist_ok=True)
    lines = (
        f"- Worker {worker} of service {index} listens on port {port + worker}\n"
        for worker in range(5)
    )
    (directory / "AGENTS.md").write_text("".join(lines))
    return directory


def measure_checks(brain, prepare):
    times = []
    for index in range(REPEATS):
        prepare(index)
        time.sleep(0.01)
        times.append(measure_ms(brain.sources.check))
    return [f"{value:.0f}" for value in compute_percentiles(times)]


def main():
    create_parser(__doc__).parse_args()
    with isolate_home() as home, open_brain(embedded=True) as brain:
        repository = create_repository(home / "monorepo")
        for index in range(DOCUMENT_COUNT):
            directory = write_document(repository, index)
            for number in range(10):
                (directory / f"src/module{number}.py").touch()
        print(f"First import: {measure_ms(brain.sources.add, repository):.0f} ms")
        cases = {
            "Nothing changed": lambda index: None,
            "One document edited": lambda index: write_document(repository, index, 100),
            "A source file added": lambda index: (directory / f"src/new{index}.py").touch(),
        }
        rows = ([name, *measure_checks(brain, prepare)] for name, prepare in cases.items())
        print_table(["Check", "p50 ms", "p95 ms"], rows)


if __name__ == "__main__":
    main()
