import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import ultron
from support.history_transcripts import (
    EXPECTED_MESSAGES,
    START,
    WRITERS,
    ClaudeWriter,
    CodexWriter,
    add_script,
)
from support.transcripts import write_long_conversation
from ultron.history import reading

for_each_client = pytest.mark.parametrize("writer_type", WRITERS)
MESSAGES = (
    "SELECT conversations.id, turn, role, text, agent, at FROM messages"
    " JOIN conversations ON number = conversation ORDER BY 1, turn, at, messages.id"
)
# Small transactions, so that a kill or a second process comes between two of them.
INDEXER = """
import ultron
from ultron.history import indexing, reading
indexing._TRANSACTION_BYTES = reading.STEP_BYTES = 20_000
ultron.open().history.index(keywords_only=True)
"""


def index_history(brain):
    return brain.history.index(keywords_only=True)


def query_rows(home, sql):
    with closing(sqlite3.connect(home.history)) as db:
        return db.execute(sql).fetchall()


def list_messages(home, conversation="main"):
    return [row[1:4] for row in query_rows(home, MESSAGES) if row[0] == conversation]


def dump_history(home):
    """Passage boundaries depend on where a read ended, so each turn's terms are compared."""
    with closing(sqlite3.connect(home.history)) as db:
        db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, passage_terms, instance)")
        queries = (
            MESSAGES,
            "SELECT * FROM conversations",
            "SELECT * FROM turns",
            "SELECT DISTINCT conversation, turn, term FROM terms JOIN passages ON id = doc"
            " ORDER BY 1, 2, 3",
            "SELECT path, turn, skipped_lines, problem FROM transcripts",
        )
        return [db.execute(sql).fetchall() for sql in queries]


def delete_history(brain, home):
    brain.history.close()
    for path in home.root.glob("history.db*"):
        path.unlink()


def assert_no_leak(home):
    data = b"".join(path.read_bytes() for path in home.root.glob("history.db*")).lower()
    index = data.find(b"leak")
    assert data
    assert index < 0, data[index - 40 : index + 40]


@for_each_client
def test_stores_the_conversation_and_no_excluded_text(brain, home, writer_type):
    add_script(writer_type()).save()
    assert index_history(brain).messages == len(EXPECTED_MESSAGES)
    assert list_messages(home) == EXPECTED_MESSAGES
    assert query_rows(home, "SELECT client, title FROM conversations") == [
        (writer_type.client, "Why does the cart test fail?")
    ]
    assert_no_leak(home)
    assert index_history(brain).transcripts == 0


@for_each_client
def test_history_survives_deletion_of_the_transcript(brain, home, writer_type):
    path = add_script(writer_type()).save()
    index_history(brain)
    shutil.rmtree(path.parent)
    assert index_history(brain).problems == []
    assert list_messages(home) == EXPECTED_MESSAGES
    assert len(brain.history.search("size key missing", ultron.ALL)) == 1


@for_each_client
def test_a_moved_transcript_is_stored_once(brain, home, writer_type):
    path = add_script(writer_type()).save()
    index_history(brain)
    path.rename(path.with_stem("moved"))
    assert index_history(brain).messages == 0
    assert query_rows(home, "SELECT count(*) FROM turns") == [(3,)]


@for_each_client
@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_appends_gives_the_same_rows(brain, home, writer_type, seed):
    path = add_script(writer_type()).save()
    data, rng = path.read_bytes(), random.Random(seed)
    index_history(brain)
    expected = dump_history(home)
    delete_history(brain, home)
    line_ends = [index for index, byte in enumerate(data) if byte == ord("\n")]
    offsets = rng.sample(range(len(data)), 4**seed) + rng.sample(line_ends, 3 * seed)
    for offset in [*sorted(offsets), len(data)]:
        path.write_bytes(data[:offset])
        index_history(brain)
    assert dump_history(home) == expected
    assert_no_leak(home)


@for_each_client
def test_step_size_does_not_change_the_rows(brain, home, writer_type, monkeypatch):
    monkeypatch.setattr(reading, "STEP_BYTES", 1)
    add_script(writer_type()).save()
    index_history(brain)
    assert list_messages(home) == EXPECTED_MESSAGES


@for_each_client
@pytest.mark.parametrize("is_private", [False, True])
def test_a_sub_agent_joins_the_turn_that_started_it(brain, home, writer_type, is_private):
    parent, child = writer_type(), writer_type(is_agent=True, start=START + 15)
    parent.add_prompt("Hello")
    parent.add_prompt("<private>LEAK</private>" if is_private else "Audit the cart")
    child.add_prompt("Find LEAK" if is_private else "Find the callers")
    child.add_reply("LEAK" if is_private else "There are two.")
    child.save(modified_at=START + 30)
    parent.save(modified_at=START + 60)
    index_history(brain)
    expected = [(2, "delegation", "Find the callers"), (2, "reply", "There are two.")]
    stored = [row[1:4] for row in query_rows(home, MESSAGES) if row[4] == "child"]
    assert stored == ([] if is_private else expected)
    assert_no_leak(home)


def test_a_codex_sub_agent_does_not_store_its_copy_of_the_parent(brain, home):
    parent = add_script(CodexWriter())
    child = CodexWriter(is_agent=True, start=START + 900, original=parent)
    child.add_reply("Audited.")
    parent.save(), child.save()
    index_history(brain)
    assert list_messages(home) == [*EXPECTED_MESSAGES, (3, "reply", "Audited.")]


def fork_conversation(original):
    if original.client == "codex":
        fork = CodexWriter("fork", start=START + 900, original=original)
    else:
        fork = ClaudeWriter("fork", start=START + 900)
        fork.lines = [line | {"sessionId": "fork"} for line in original.lines]
    fork.add_prompt("Now roll it back")
    return fork


@pytest.mark.parametrize("writer_type", [ClaudeWriter, CodexWriter])
@pytest.mark.parametrize("fork_age", [-60, 60])
def test_a_fork_is_stored_once(brain, home, writer_type, fork_age):
    original = add_script(writer_type())
    original.save(modified_at=START)
    fork_conversation(original).save(modified_at=START - fork_age)
    index_history(brain)
    stored = list_messages(home) + list_messages(home, "fork")
    assert sorted(stored) == sorted([*EXPECTED_MESSAGES, (4, "prompt", "Now roll it back")])
    assert_no_leak(home)


@pytest.mark.parametrize("writer_type", [ClaudeWriter, CodexWriter])
@pytest.mark.parametrize("step_bytes", [1, 1 << 20])
def test_a_fork_omits_an_original_with_capture_off(
    brain, home, writer_type, step_bytes, monkeypatch
):
    monkeypatch.setattr(reading, "STEP_BYTES", step_bytes)
    brain.switches.set_state("capture", "conversation", "main", on=False)
    original = writer_type()
    original.add_prompt("LEAK")
    original.add_reply("LEAK")
    original.save(modified_at=START + 60)
    fork_conversation(original).save(modified_at=START)
    index_history(brain)
    assert_no_leak(home)


@for_each_client
@pytest.mark.parametrize(
    ("scope", "target"), [("everywhere", ""), ("folder", "/home/user"), ("conversation", "main")]
)
def test_turns_said_while_capture_was_off_are_omitted(
    brain, home, writer_type, scope, target, monkeypatch
):
    writer = writer_type(start=START - 1000)
    writer.add_prompt("Before")
    for start, text in [(START + 10, "LEAK"), (START + 1000, "After")]:
        later = writer_type(start=start)
        later.lines = writer.lines
        later.add_prompt(text)
        later.add_reply(text)
    writer.save()
    for timestamp, is_on in [(START, False), (START + 500, True)]:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda timestamp=timestamp: timestamp)
            brain.switches.set_state("capture", scope, target, on=is_on)
    index_history(brain)
    expected = [(1, "prompt", "Before"), (3, "prompt", "After"), (3, "reply", "After")]
    assert list_messages(home) == expected
    assert_no_leak(home)


@for_each_client
@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(
    "damage",
    [lambda line: line[:30], lambda line: bytes(len(line)), lambda line: b"[%s]" % line],
    ids=["truncated", "zeroed", "unknown_schema"],
)
def test_the_turn_of_a_damaged_prompt_is_withheld(brain, home, writer_type, damage, is_resumed):
    def save_and_index():
        lines = writer.save().read_bytes().splitlines()
        lines = [damage(line) if b"<private>" in line else line for line in lines]
        writer.path.write_bytes(b"\n".join([*lines, b""]))
        index_history(brain)

    writer = writer_type()
    writer.add_prompt("First question")
    writer.add_reply("First answer")
    writer.add_prompt("Use <private>LEAKprivate</private>")
    if is_resumed:
        save_and_index()
    writer.add_command("grep LEAKprivate .", "")
    agent = writer_type(is_agent=True, start=getattr(writer, "claude", writer).timestamp)
    agent.add_reply("The sub-agent found LEAKprivate")
    agent.save()
    writer.add_reply("I used LEAKprivate")
    writer.add_prompt("Last question")
    writer.add_reply("Last answer")
    save_and_index()
    assert list_messages(home) == [
        (1, "prompt", "First question"),
        (1, "reply", "First answer"),
        (3, "prompt", "Last question"),
        (3, "reply", "Last answer"),
    ]
    assert_no_leak(home)


@for_each_client
def test_damaged_lines_and_files_are_skipped_and_counted(brain, home, writer_type):
    path = add_script(writer_type()).save()
    lines = path.read_bytes().splitlines(keepends=True)
    lines[3:3] = [b"[]\n", b"\n"]
    lines += [b'{"type": "user", "mess\n', b"\x00\xff\xfe\n", b"[" * 50_000 + b"\n"]
    path.write_bytes(b"".join(lines))
    path.with_stem("binary").write_bytes(random.Random(0).randbytes(3000))
    path.with_stem("empty").touch()
    report = index_history(brain)
    assert report.skipped_lines == 4
    assert ["binary.jsonl" in problem for problem in report.problems] == [True]
    assert list_messages(home) == EXPECTED_MESSAGES


@pytest.mark.parametrize(
    "fields",
    [
        {"cwd": "/home/\0/shop"},
        {"cwd": "/" + "long" * 2000},
        {"cwd": None, "sessionId": None},
        {"timestamp": "0001-01-01T00:00:00"},
        {"timestamp": None},
    ],
)
def test_invalid_metadata_does_not_stop_indexing(brain, home, fields):
    damaged = add_script(ClaudeWriter("damaged", start=START - 9000))
    damaged.lines = [line | fields for line in damaged.lines]
    damaged.save(), add_script(ClaudeWriter()).save()
    index_history(brain)
    assert list_messages(home) == EXPECTED_MESSAGES
    assert_no_leak(home)


def test_tool_results_lose_injected_context_and_multi_line_secrets(brain, home):
    writer, context = ClaudeWriter(), "<system-reminder>Error: LEAK</system-reminder>"
    key = "\n".join(["LEAKAgEAAoIBAQC7VJTUt9Us8cKjMzEfYyjiWA4R4M2bS1GB4t7NXp98C3SC6dVM"] * 4)
    writer.add_prompt("Check it")
    writer.add_command("./keygen", f"-----BEGIN PRIVATE KEY-----\n{key}\n", 1)
    writer.add_command("./report", "<private>\nError: LEAK\n</private>", 1)
    writer.add_command("make", context)
    for tool in ("Task", "AskUserQuestion"):
        writer.add_lines(*writer.claude.build_tool_call(tool, {}, f"{tool} result{context}"))
    writer.save()
    index_history(brain)
    expected = [(1, "reply", "Task result"), (1, "prompt", "AskUserQuestion result")]
    assert list_messages(home)[-2:] == expected
    assert_no_leak(home)


def test_a_private_slash_command_withholds_its_turn(brain, home):
    writer, arguments = ClaudeWriter(), "<command-args><private>LEAK</private></command-args>"
    writer.add_prompt("Hello")
    writer.add_prompt(f"<command-name>/review</command-name>{arguments}")
    writer.add_reply("LEAK")
    writer.save()
    index_history(brain)
    assert list_messages(home) == [(1, "prompt", "Hello")]


def test_a_fork_of_a_codex_fork_is_stored_once(brain, home):
    original = add_script(CodexWriter())
    fork = fork_conversation(original)
    second_fork = CodexWriter("second", start=START + 2000, original=fork)
    second_fork.add_prompt("Deploy again")
    second_fork.save(START), fork.save(START + 1), original.save(START + 2)
    assert index_history(brain).messages == len(EXPECTED_MESSAGES) + 2
    assert list_messages(home, "second") == [(5, "prompt", "Deploy again")]


@pytest.fixture
def expected_backlog(brain, home, user_directory):
    """The messages of a backlog that is large enough to be read by worker processes."""
    for seed in range(3):
        path = user_directory / f".claude/projects/backlog/{seed}.jsonl"
        write_long_conversation(path, 1_500_000, seed)
    index_history(brain)
    expected = query_rows(home, MESSAGES)
    delete_history(brain, home)
    brain.history.open_store()
    return expected


def count_messages(home):
    return query_rows(home, "SELECT count(*) FROM messages")[0][0]


def test_a_killed_indexer_loses_and_repeats_nothing(brain, home, expected_backlog):
    for _ in range(2):
        count = count_messages(home)
        with subprocess.Popen([sys.executable, "-c", INDEXER]) as process:
            while count_messages(home) == count and process.poll() is None:
                time.sleep(0.002)
            process.kill()
    assert 0 < count_messages(home) < len(expected_backlog)
    index_history(brain)
    assert query_rows(home, MESSAGES) == expected_backlog
    assert query_rows(home, "PRAGMA integrity_check") == [("ok",)]


def test_two_indexers_lose_and_repeat_nothing(home, expected_backlog):
    processes = [subprocess.Popen([sys.executable, "-c", INDEXER]) for _ in range(2)]
    assert [process.wait(100) for process in processes] == [0, 0]
    assert query_rows(home, MESSAGES) == expected_backlog


def test_the_background_indexer_stores_the_given_transcripts(home):
    add_script(CodexWriter("other")).save()
    path = add_script(ClaudeWriter()).save()
    command = [sys.executable, "-m", "ultron.history", str(home.root), str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.wait(100)
    assert process.returncode == 0
    assert [row[1:4] for row in query_rows(home, MESSAGES)] == EXPECTED_MESSAGES
