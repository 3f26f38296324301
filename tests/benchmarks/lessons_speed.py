"""Times `capture --history` on an indexed history, and the mining of one further turn.

The history is one of `DATA/history`, copied with new ids and dates until it has `--megabytes`.
Its prompts and replies get a word of their own in each copy, so that no cache serves the copies.
These histories have no file contents, and so about four times the usual prompts in a megabyte;
`--padding` adds that many bytes of file content to each tool result.
"""

import json
import statistics
import tarfile
import uuid
from datetime import datetime, timedelta
from itertools import count

from common import create_parser, isolate_home, measure_ms, open_brain, print_table

from ultron.application import capture
from ultron.capture import runner

HELD_BACK_TURNS = 30


def copy_lines(source, copy_number):
    conversation = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{source.stem} {copy_number}"))
    for line in map(json.loads, source.read_bytes().splitlines()):
        line["sessionId"] = conversation
        if timestamp := line.get("timestamp"):
            shifted = datetime.fromisoformat(timestamp) + timedelta(days=copy_number, seconds=1)
            line["timestamp"] = shifted.isoformat()
        message = line.get("message") or {}
        if isinstance(content := message.get("content"), str):
            message["content"] = content.replace(" the ", f" the v{copy_number} ")
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "text":
                block["text"] = block["text"].replace(" the ", f" the v{copy_number} ")
        yield conversation, line


def write_copies(sources, directory, megabytes, padding):
    size = 0
    for copy_number in count():
        for source in sources:
            lines = list(copy_lines(source, copy_number))
            for _, line in lines:
                if '"tool_result"' in json.dumps(line.get("message")):
                    line["toolUseResult"] = {"content": "x = 1\n" * (padding // 7)}
            text = "".join(json.dumps(line) + "\n" for _, line in lines)
            size += (directory / f"{lines[0][0]}.jsonl").write_text(text)
            if size >= megabytes * 2**20:
                return


def iter_turns(sources):
    """Yield the conversation and the lines of each turn of a copy that is not yet written."""
    for source in sources:
        turn = []
        for conversation, line in copy_lines(source, 100):
            is_prompt = isinstance((line.get("message") or {}).get("content"), str)
            if is_prompt and len(turn) > 1:
                yield conversation, turn
                turn = []
            turn.append(line)


def main():
    parser = create_parser(__doc__, data=True)
    parser.add_argument("--history", default="entire")
    parser.add_argument("--megabytes", type=int, default=350)
    parser.add_argument("--padding", type=int, default=0)
    arguments = parser.parse_args()
    with isolate_home() as user_directory, open_brain(embedded=True) as brain:
        with tarfile.open(
            arguments.data / "history" / arguments.history / "transcripts.tar.xz"
        ) as archive:
            archive.extractall(user_directory / "sources", filter="data")
        sources = sorted((user_directory / "sources").rglob("*.jsonl"))
        (directory := user_directory / ".claude/projects/copies").mkdir(parents=True)
        write_copies(sources, directory, arguments.megabytes, arguments.padding)
        brain.history.index(keywords_only=True)
        brain.engine.load()
        first, second = (measure_ms(capture.mine_history, brain) / 1000 for _ in range(2))
        turn_ms = []
        for _, (conversation, lines) in zip(
            range(HELD_BACK_TURNS), iter_turns(sources), strict=False
        ):
            with (path := directory / f"{conversation}.jsonl").open("a") as file:
                file.writelines(json.dumps(line) + "\n" for line in lines)
            brain.history.index(keywords_only=True)
            turn_ms.append(
                measure_ms(runner.mine_new_messages, brain, brain.engine, brain.history)
                + measure_ms(capture.capture, brain, [path])
            )
    row = [
        f"{first:.1f}",
        f"{second:.1f}",
        f"{statistics.median(turn_ms):.0f}",
        f"{max(turn_ms):.0f}",
    ]
    print_table(["First run, s", "Second run, s", "A turn, median ms", "Slowest ms"], [row])


if __name__ == "__main__":
    main()
