import random
import time

import pytest

from support.history_transcripts import ClaudeWriter
from ultron.capture.lessons.findings import source as finding_source
from ultron.capture.lessons.findings.accounts import extract_accounts
from ultron.capture.lessons.findings.descriptions import extract_description_accounts
from ultron.capture.lessons.findings.source import FindingSource
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS
from ultron.history.annotations import ProjectHistory, list_projects_after

PROMPT = "Why do deleted orders leave their line items behind in the database?"
CAUSE = (
    "SQLite doesn't honor foreign keys by default, so the cascade on `orders` was silently ignored."
)
REMEDY = "Changed `connect()` to turn on foreign keys for each SQLite connection."
REPLY = f"Found it! The issue was that **{CAUSE}**\n\nI c{REMEDY[1:]}\n\nLet me run the tests."


class Miner:
    """Runs the source as `LessonMiner` does, on the messages since its last run."""

    def __init__(self, brain):
        self.brain, self.position = brain, 0

    def mine(self, *writers):
        for writer in writers:
            writer.save()
        self.brain.history.index(keywords_only=True)
        store = self.brain.history.open_store()
        history = ProjectHistory(store, *list_projects_after(store, 0))
        source, keys = FindingSource(history, lambda texts: None), set()
        last = store.get_last_id("messages")
        for batch in history.iter_batches(source.roles, self.position, last):
            annotations = list(source.annotate(batch))
            history.save_annotations(source.name, annotations)
            keys |= {annotation.key for annotation in annotations}
        self.position = last
        return list(source.build_lessons(keys))


@pytest.fixture
def miner(brain):
    return Miner(brain)


def write_investigation(session="main", reply=REPLY, start=1_700_000_000.0):
    writer = ClaudeWriter(session, start=start)
    writer.add_prompt(PROMPT)
    writer.add_command("make check", "AssertionError: cascade left orders with 3 items", 1)
    writer.add_edit("src/database.py")
    writer.add_edit("tests/test_database.py")
    writer.add_reply(reply)
    return writer


def extract_texts(reply):
    return [account.text for account in extract_accounts(reply)]


def test_a_cause_becomes_an_untrusted_fact_with_triggers(miner):
    [lesson] = miner.mine(write_investigation())
    assert (lesson.text, lesson.kind, lesson.untrusted) == (f"{CAUSE} {REMEDY}", "fact", True)
    assert lesson.example_queries == (PROMPT,)
    assert lesson.triggers == {
        "paths": ["src/database.py"],
        "errors": ["AssertionError: cascade left orders with"],
    }


def test_a_choice_with_its_reason_becomes_a_decision(miner):
    reason = "Postgres rather than Redis for the job queue, because a job must survive a restart."
    [lesson] = miner.mine(write_investigation(reply=f"We chose {reason}"))
    assert (lesson.text, lesson.kind) == (f"We chose {reason}", "decision")


@pytest.mark.parametrize(
    "prompt", ["No, that's not it.", "it still fails", "Sigue fallando", "不对，还是报错"]
)
def test_a_disputed_account_is_dropped(miner, prompt):
    writer = write_investigation()
    writer.add_prompt(prompt)
    assert miner.mine(writer) == []


def test_a_retracted_account_is_dropped(miner):
    writer = write_investigation()
    writer.add_reply("I was wrong about that.")
    assert miner.mine(writer) == []


@pytest.mark.parametrize(("prompt", "lesson_count"), [("Next task", 1), ("That's wrong", 0)])
def test_a_recent_account_waits_for_the_next_prompt(miner, prompt, lesson_count):
    writer = write_investigation(start=time.time() - 100)
    assert miner.mine(writer) == []
    writer.add_prompt(prompt)
    assert len(miner.mine(writer)) == lesson_count


def test_an_unanswered_account_stands_after_the_timeout(miner, monkeypatch):
    assert miner.mine(write_investigation(start=time.time() - 100)) == []
    monkeypatch.setattr(finding_source, "RESPONSE_TIMEOUT_SECONDS", 0)
    other = ClaudeWriter("other", start=time.time() - 10)
    other.add_prompt("Add a changelog")
    assert len(miner.mine(other)) == 1


def test_a_retelling_adds_an_occurrence_and_keeps_the_key(miner):
    [first] = miner.mine(write_investigation())
    retelling = "It turns out SQLite ignores the cascade, because foreign keys are off by default."
    [second] = miner.mine(write_investigation("later", retelling, 1_700_100_000.0))
    assert {each.conversation for each in second.occurrences} == {"main", "later"}
    assert set(first.keys) < set(second.keys)
    assert second.confidence > first.confidence


def test_the_remedy_may_come_from_the_next_turn(miner):
    writer = write_investigation(reply=f"The problem is that {CAUSE} Should I fix it?")
    writer.add_prompt("yes")
    writer.add_reply(f"Added a test for SQLite foreign keys and the cascade on `orders`. {REMEDY}")
    assert [lesson.text for lesson in miner.mine(writer)] == [f"{CAUSE} {REMEDY}"]


@pytest.mark.parametrize(
    "reply",
    [
        "The test is failing because the fixture `buildOrder` was missing the `unitPrice` field.",
        "The issue is that `loadCart` doesn't pass `userId` to `fetchItems`, so the list is wrong.",
        "The problem is that SQLite probably doesn't honor foreign keys by default, so rows stay.",
        f"## Possible causes\n\n- {CAUSE}",
        f"```\n{CAUSE}\n```",
        "The issue is that it doesn't support them by default, so the whole import silently fails.",
    ],
)
def test_slips_guesses_and_fragments_are_not_proposed(miner, reply):
    assert miner.mine(write_investigation(reply=reply)) == []


def test_labelled_sections_are_joined_without_markdown_or_line_numbers():
    reply = (
        "**Problem**: Uploads above one megabyte were rejected.\n\n### Root Cause\n\n"
        "✅ The [proxy](https://example.com/a) limits request bodies in `site.conf:12` (line 12)."
        "\n\n```\nlimit 1m;\n```\n\n**Fix:** Raised the limit for request bodies."
    )
    assert extract_texts(reply) == [
        "Uploads above one megabyte were rejected. The proxy limits request bodies in `site.conf`."
        " Fix: Raised the limit for request bodies."
    ]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            "Resulta que MySQL no admite índices parciales, por lo que la migración fallaba.",
            "MySQL no admite índices parciales, por lo que la migración fallaba.",
        ),
        (
            "根本原因是 MySQL 不支持部分索引，导致迁移在生产环境失败。解决方法是改用生成列。",
            "MySQL 不支持部分索引，导致迁移在生产环境失败。 解决方法是改用生成列。",
        ),
    ],
)
def test_spanish_and_chinese_accounts(miner, reply, expected):
    assert [lesson.text for lesson in miner.mine(write_investigation(reply=reply))] == [expected]


@pytest.mark.parametrize(
    "template",
    [
        "git add . && git commit -m \"$(cat <<'EOF'\n{0}\n\n{1}\n\nCo-Authored-By: A\nEOF\n)\"",
        'git commit -m "{0}" -m "{1}"',
        'gh pr create --title "{0}" --body "## Summary\n- {1}\n\n## Test plan\n- Ran it for a day"',
    ],
)
def test_a_commit_or_pull_request_gives_the_cause_and_its_subject_the_remedy(template):
    body = "Cron starts jobs with an empty PATH, so the backup\nscript failed to find its tools."
    command = template.format("fix(ops): set PATH in the backup script", body)
    assert [account.text for account in extract_description_accounts(command)] == [
        f"{' '.join(body.split())} Fix: Set PATH in the backup script."
    ]


def test_backticks_of_code_blocks_do_not_hide_the_text_between_them():
    reply = f"✅ Done\n\n```\nbefore\n```\n\n{CAUSE.replace('`', '')}\n\n```\nafter\n```"
    assert extract_texts(reply) == [CAUSE.replace("`", "")]


def test_random_markdown_gives_single_lines_within_the_limit():
    generator = random.Random(7)
    pieces = [
        CAUSE,
        REMEDY,
        "**Root cause:**",
        "\n",
        "\n\n",
        "- ",
        "## ",
        "`",
        "(",
        "**",
        "İ",
        "原因是",
    ]
    texts = [
        text
        for _ in range(500)
        for text in extract_texts(" ".join(generator.choices(pieces, k=generator.randint(1, 30))))
    ]
    assert texts
    assert [t for t in texts if len(t) > MAX_TEXT_CHARACTERS or "\n" in t or "**" in t] == []


def test_a_remedy_that_the_explanation_already_states_is_omitted():
    body = (
        "Cron starts jobs with an empty PATH, so the backup script failed to find its tools. "
        "Now the backup script exports PATH itself."
    )
    command = f'git commit -m "fix: export PATH in the nightly backup script" -m "{body}"'
    assert [account.text for account in extract_description_accounts(command)] == [body]
