import json
import time

import pytest

import ultron
from support.history_transcripts import DIRECTORY, START, WRITERS, ClaudeWriter, CodexWriter
from ultron.application.replay import measure_lessons, replay
from ultron.kernel.access import Caller
from ultron.recall.pack import build_pack, pack_to_recall, to_hit

ERROR = "ValueError: the schema is stale"
TRIGGERS = {"commands": ["make check"], "errors": ["schema is stale"]}


@pytest.fixture
def lesson(brain):
    return brain.remember("Regenerate before validating.", ultron.GLOBAL, triggers=TRIGGERS)


def write_failures(writer, count=2):
    writer.add_prompt("Go on")
    for _ in range(count):
        writer.add_command("make check", ERROR, 1)
    return writer


def list_warnings(report):
    return [repeat.preceded_by for repeat in report.repeats]


@pytest.mark.parametrize("writer_type", WRITERS)
def test_tool_context_counts_from_the_next_response_until_compaction(brain, lesson, writer_type):
    writer = write_failures(writer_type())
    writer.add_compaction()
    writer.add_command("make check", ERROR, 1)
    report = replay(brain, writer.save())
    assert [bool(channel) for channel in list_warnings(report)] == [False, True, False]
    assert [repeat.is_first for repeat in report.repeats] == [True, False, False]
    assert report.deliveries[0].memory_ids == (lesson.id,)
    assert report.conversations[0].tokens == sum(each.tokens for each in report.deliveries) > 0
    assert not report.problems


def test_calls_of_one_response_are_not_warned_by_each_other(brain, lesson):
    writer = write_failures(ClaudeWriter())
    for line in writer.lines:
        if line["type"] == "assistant":
            line["message"]["id"] = "one-response"
    assert list_warnings(replay(brain, writer.save())) == [None, None]


@pytest.mark.parametrize("writer_type", WRITERS)
def test_sub_agent_has_its_own_context(brain, lesson, writer_type):
    paths = [
        write_failures(writer_type()).save(),
        write_failures(writer_type(is_agent=True, start=START + 100), 1).save(),
    ]
    report = replay(brain, paths)
    assert len(report.conversations) == 1
    assert (report.repeats[-1].agent, report.repeats[-1].preceded_by) == ("child", None)


def test_fork_does_not_repeat_its_parent(brain, lesson):
    parent = write_failures(CodexWriter())
    fork = CodexWriter("fork", start=START + 500, original=parent)
    report = replay(brain, [parent.save(), fork.save()])
    assert {repeat.conversation for repeat in report.repeats} == {"main"}


@pytest.mark.parametrize("writer_type", WRITERS)
def test_denied_call_has_no_result(brain, lesson, writer_type):
    brain.memories.edit(lesson.id, enforcement="block")
    report = replay(brain, write_failures(writer_type()).save())
    assert [denial.subject for denial in report.denials] == ["make check"] * 2
    assert not report.repeats


def test_replay_changes_nothing(brain, lesson):
    def dump_database():
        with brain.store.connection() as db:
            return list(db.iterdump())

    path, before = write_failures(ClaudeWriter()).save(), dump_database()
    assert replay(brain, path) == replay(brain, path)
    replay(brain, path, as_of="then")
    assert dump_database() == before
    assert not list(brain.home.run.glob("scratch/*"))


def test_past_memories(brain, lesson):
    edited_at = time.time()
    brain.memories.edit(lesson.id, text="Run the generator first.")
    paths = [
        write_failures(ClaudeWriter("early", start=edited_at - 1000)).save(),
        write_failures(ClaudeWriter("late", start=edited_at + 1000)).save(),
    ]
    assert {each.conversation for each in replay(brain, paths, as_of="then").deliveries} == {"late"}
    assert replay(brain, paths, as_of=edited_at).lessons == {lesson.id: lesson.text}
    brain.memories.edit(lesson.id, sensitivity="private")
    assert not replay(brain, paths, as_of=edited_at).lessons


def test_private_turns_and_secrets_are_omitted(brain, lesson, cli):
    writer = ClaudeWriter()
    writer.add_prompt("Go on <private>LEAK</private>")
    writer.add_command("make check LEAK", ERROR, 1)
    writer.add_prompt("Again")
    writer.add_command("make check T=ghp_" + "LEAK8Zq3Lm9Xw2Rt7Yb4Nc6Vd1Kf5Hj0Gs3P", ERROR, 1)
    result = cli.json("replay", writer.save())
    assert "LEAK" not in json.dumps(result)
    assert [repeat["turn"] for repeat in result["repeats"]] == [2]
    assert "0 of 1 repeat" in cli("replay", "--history", "--all").stdout
    assert "missing.jsonl" in cli("replay", "missing.jsonl", code=1).output


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize(
    ("count", "failures", "delivery_delay", "expected"),
    [
        (4, 1, 0, "too few conversations"),
        (4, 3, 0, "block"),
        (10, 3, 60, "keep"),
        (29, 0, None, "keep"),
        (30, 0, None, "retire"),
    ],
)
def test_suggestions(brain, lesson, has_history, count, failures, delivery_delay, expected):
    write_failures(ClaudeWriter("before", start=time.time() - 5000)).save()
    recall = pack_to_recall(build_pack([] if delivery_delay is None else [to_hit(lesson)]))
    for index in range(count):
        start = time.time() + 100 * (index + 1)
        write_failures(ClaudeWriter(f"after-{index}", start=start), int(index < failures)).save()
        caller = Caller("claude", f"after-{index}", None, DIRECTORY)
        brain.recall_log.record("prompt", caller, "", recall, 1, at=start + (delivery_delay or 0))
    if has_history:
        brain.history.index(keywords_only=True)
    trends = measure_lessons(brain, ultron.ALL)
    [trend] = trends.lessons
    assert (trend.rate_before, trend.rate_after) == (1.0, failures / count)
    assert trend.suggestion == expected
    assert trends.to_frame("periods")["conversations"].sum() == count + 1
