"""Mines the first 60% of each history in `DATA/history`, approves 50 candidates, replays the rest.

The labels decide, not the triggers: `signature` finds a repeat in tool output, and `patterns` find
its lesson in what was given. Only the first occurrence in each conversation counts. The figures
show that a lesson was in context, not that it was heeded.
"""

import re
import shutil
import tarfile
from collections import Counter
from functools import cache

from common import create_parser, isolate_home, open_brain, print_table, read_jsonl

from ultron.application import capture
from ultron.application.replay import replay
from ultron.clients.records import ToolResult
from ultron.clients.transcripts import Transcript, find_transcripts
from ultron.evaluation.replay.conversations import list_conversations

MINED_SHARE = 0.6
APPROVED_COUNT = 50


def count_conversations(conversations, signatures):
    counts = Counter()
    for conversation in conversations:
        outputs = [r.text for path in conversation.paths for r in Transcript(path).read(ToolResult)]
        counts.update(key for key in signatures if any(map(signatures[key].search, outputs)))
    return counts


def replay_history(directory, arguments):
    """Return the report, the number of mined conversations of each label, and its memories."""
    labels = {row["id"]: row for row in read_jsonl(directory / "lessons.jsonl")}
    signatures = {k: re.compile(r["signature"]) for k, r in labels.items() if r.get("signature")}
    with isolate_home() as user_directory, open_brain(embedded=True) as brain:
        with tarfile.open(directory / "transcripts.tar.xz") as archive:
            archive.extractall(user_directory / "all", filter="data")
        conversations = list_conversations(find_transcripts(user_directory / "all"), [])
        mined = conversations[: round(MINED_SHARE * len(conversations))]
        mined_counts = count_conversations(mined, signatures)
        (mined_directory := user_directory / ".claude/projects" / directory.name).mkdir(
            parents=True
        )
        for path in (path for conversation in mined for path in conversation.paths):
            shutil.move(path, mined_directory)
        if arguments.keywords:
            brain.settings.set("recall.profile", "keywords")
        for setting in arguments.set:
            brain.settings.set(*setting.split("=", 1))
        capture.mine_history(brain)
        candidates = brain.inbox()[:APPROVED_COUNT]
        brain.approve([candidate.id for candidate in candidates])

        @cache
        def list_stating_ids(key):
            patterns = [re.compile(pattern, re.IGNORECASE) for pattern in labels[key]["patterns"]]
            return [each.id for each in candidates if all(p.search(each.text) for p in patterns)]

        def find_errors(event, channels):
            for key in mined_counts:
                if signatures[key].search(event.tool_output):
                    given = (channels[each] for each in list_stating_ids(key) if each in channels)
                    yield key, next(given, None)

        report = replay(brain, user_directory / "all", find_errors=find_errors)
        memories = {key: brain.memories.many(list_stating_ids(key)) for key in mined_counts}
    assert not report.problems, report.problems
    return report, mined_counts, memories


def format_share(repeats):
    count = sum(repeat.preceded_by is not None for repeat in repeats)
    return f"{count}/{len(repeats)} ({count / max(len(repeats), 1):.0%})"


def main():
    parser = create_parser(__doc__, data=True)
    parser.add_argument("--only", help="the name of one history")
    parser.add_argument("--keywords", action="store_true", help="use no models")
    parser.add_argument("--misses", action="store_true", help="list the repeats without a lesson")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting")
    arguments = parser.parse_args()
    for directory in sorted((arguments.data / "history").glob(arguments.only or "*")):
        report, mined_counts, memories = replay_history(directory, arguments)
        repeats = [repeat for repeat in report.repeats if repeat.is_first]
        frequent = [repeat for repeat in repeats if mined_counts[repeat.lesson] >= 3]
        channels = dict(Counter(repeat.preceded_by for repeat in repeats if repeat.preceded_by))
        print_table(
            ["Replayed", "Preceded: mined in 3 or more", "Mined in 1 or more", "By channel"],
            [[len(report.conversations), format_share(frequent), format_share(repeats), channels]],
            directory.name,
        )
        tokens = [row.values() for row in report.summarize_tokens()]
        print_table(["Channel", "Median tokens", "p90"], tokens)
        if arguments.misses:
            rows = [
                (
                    *(each.lesson, mined_counts[each.lesson], each.conversation[:8], each.turn),
                    each.subject[:60],
                    [memory.triggers for memory in memories[each.lesson].values()] or "none",
                )
                for each in sorted(repeats, key=lambda each: each.lesson)
                if not each.preceded_by
            ]
            print_table(["Label", "Mined in", "Conversation", "Turn", "Call", "Lessons"], rows)


if __name__ == "__main__":
    main()
