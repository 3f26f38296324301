"""Recurring errors, from transcripts to the inbox, in several tool chains."""

import os
import random
import subprocess
import time

import pytest

from support.client_paths import get_claude_directory
from support.transcripts import Claude, append_lines
from ultron.application import capture
from ultron.base.times import DAY
from ultron.capture import runner
from ultron.capture.lessons import annotation
from ultron.capture.lessons.errors.lines import parse_error_line
from ultron.history.tool_text import extract_error_lines
from ultron.kernel.evidence import get_evidence

NAMES = ("orders", "invoices", "carts", "refunds", "coupons", "parcels")
NO_PYTHON = [("python -m shop.{}", "zsh: command not found: python", True), "python3 -m shop.{}"]
BARE_EXCEPT = [
    ("make lint 2>&1 | tail", "shop/{}.py:12:5: E722 Do not use bare `except`", False),
    {"file_path": "shop/{}.py"},
    "make lint",
]


@pytest.fixture
def write_conversations(home, tmp_path):
    """Each step is a command that succeeds, (command, output, failed), an edit or [reply]."""
    (directory := tmp_path / "shop").mkdir()
    paths = []

    def write(steps, count=3, days_ago=1, prompt="Carry on with {}"):
        for name in NAMES[:count]:
            claude = Claude(directory, f"conversation-{len(paths)}")
            claude.timestamp = time.time() - days_ago * DAY + 100 * len(paths)
            lines = [claude.build_prompt(prompt.format(name))]
            for step in steps:
                claude.timestamp += 1
                if isinstance(step, dict):
                    arguments = {"file_path": step["file_path"].format(name)}
                    lines += claude.build_tool_call("Edit", arguments, "ok")
                elif isinstance(step, list):
                    lines.append(claude.build_reply(step[0]))
                else:
                    command, output, failed = (
                        (step, "done", False) if isinstance(step, str) else step
                    )
                    command, output = (text.replace("{}", name) for text in (command, output))
                    lines += claude.build_shell_call(command, output, failed=failed)
            path = get_claude_directory(home) / "projects" / "shop" / f"{claude.session}.jsonl"
            paths.append(append_lines(path, *lines, claude.build_reply("Finished.")))

    write.directory = directory
    return write


def mine_lessons(brain, **options):
    return [c for c in capture.mine_history(brain, **options).found if "recurring-error" in c.tags]


def get_conversation_count(brain, memory):
    return get_evidence(brain.store, [memory.id])[memory.id].conversation_count


def test_a_replaced_command_becomes_one_lesson_with_its_evidence(brain, write_conversations):
    write_conversations(NO_PYTHON)
    [lesson] = capture.mine_history(brain).found
    assert lesson.text == (
        "Commands like `python -m shop.carts` keep failing with “command not found: python”."
        " Use what worked instead: `python3 -m shop.carts`."
    )
    assert lesson.triggers == {"commands": ["python -m"], "errors": ["command not found: python"]}
    assert (lesson.untrusted, lesson.status) == (True, "proposed")
    evidence = get_evidence(brain.store, [lesson.id])[lesson.id]
    assert (evidence.conversation_count, evidence.failed_calls, len(evidence.excerpts)) == (3, 3, 3)
    assert lesson.created_at == pytest.approx(time.time() - DAY, abs=1000)
    assert not brain.history.exists, "the history is off, so only the candidates are kept"


@pytest.mark.parametrize(
    ("output", "trigger", "glob"),
    [
        ("shop/{}.py:12:5: E722 Do not use bare `except`", "E722", "*.py"),
        ("shop/{}.py:3: error: Function is missing a type annotation  [no-untyped-def]",
         "[no-untyped-def]", "*.py"),
        ("src/{}.ts\n  4:7  error  Missing await in '{}'  shop/require-await",
         "shop/require-await", "*.py"),
        ("web:lint: src/{}.ts(1,8): error TS6133: '{}' is declared but its value is never read.",
         "TS6133", "*.ts"),
        ("[ERROR] src/{}.java:4:1: Import order is wrong for 'shop.{}'. [ImportOrder]",
         "[ImportOrder]", "*.java"),
        ("lib/{}.rb:1:1: C: [Correctable] Style/FrozenStringLiteralComment: Missing frozen comment",
         "Missing frozen comment", "*.rb"),
        ("src/{}.c:9:3: error: implicit declaration of '{}' [-Werror=implicit-function]",
         "[-Werror=implicit-function]", "*.c"),
        ("error: this `if` statement in {}_id can be collapsed\n --> src/{}.rs:4:5",
         "can be collapsed", "*.rs"),
        ("error: needless borrow\n --> src/{}.rs:4:5\n  |\n4 | f(&a)\n  = help: see a.html#ref_arg",
         "ref_arg", "*.rs"),
        ("src/{}.ts:4:9 lint/style/noBang ━━━━\n\n  × Forbidden non-null assertion.\n  > 4 │ a!",
         "lint/style/noBang", "*.ts"),
        ("In {}.sh line 3:\nrm $a\n   ^-- SC2086 (info): Quote the variable.", "SC2086", "*.sh"),
        ("   info • Remove this print call • lib/{}.dart:4:3 • no_print", "no_print", "*.dart"),
        ("src/{}.ts\n  4:7  error  Unexpected console statement  no-console", "no-console", "*.py"),
    ],
)  # fmt: skip
def test_a_broken_rule_is_found_although_a_pipe_hid_the_exit_status(
    brain, write_conversations, output, trigger, glob
):
    write_conversations([("make lint 2>&1 | tail", output, False), *BARE_EXCEPT[1:]])
    [lesson] = mine_lessons(brain)
    assert lesson.text.endswith(f"” in `{glob}` files: they keep failing `make lint`.")
    assert lesson.triggers["paths"] == [glob]
    assert all(any(t in output.replace("{}", n) for t in lesson.triggers["errors"]) for n in NAMES)
    assert trigger in lesson.triggers["errors"][0]


@pytest.mark.parametrize(
    "steps",
    [
        [("pytest", "FAILED tests/test_{}.py::test_total - assert 3 == 4\n1 failed in 0.1s", True)],
        [("go test ./...", "--- FAIL: TestTotal (0.1s)\n a_test.go:9: total is off\nFAIL", True)],
        [("cargo build", "error[E0425]: cannot find value `{}` in this scope", True)],
        [("npm run build", "npm ERR! code ELIFECYCLE\nnpm ERR! Exit status 1", True)],
        [("cat {}.py", "cat: {}.py: No such file or directory", True)],
        [("pytest -k {}", "no tests ran in 0.01s", True), "pytest -k total"],
        [("cat log.txt", "started\nbash: python: command not found\nstopped", False)],
        [("cargo build", "error[E0308]: mismatched types\n --> src/{}.rs:3:5", True)],
        [("cargo test", "thread '{}' panicked at a.rs:3:5:\nerror: test failed, to rerun", True)],
        [("swift build", "{}.swift:3:1: error: cannot find '{}' in scope", True)],
        [("make", "make: *** [Makefile:3: all] Error 1", True)],
        [("gradle test", "Execution failed for task ':test'.\n> There were failing tests.", True)],
        [("git commit -m {}", "On branch main\nnothing to commit, working tree clean", True)],
        [("dotnet test", "  Failed Shop.{}Test [3 ms]", True)],
        [("docker logs api | tail", "ERROR: upstream closed the connection", False)],
        [("npm test", "Error: simulated network outage\n9 passed", False)],
    ],
)
def test_ordinary_work_is_no_lesson(brain, write_conversations, steps):
    write_conversations(steps, count=5)
    assert mine_lessons(brain) == []


@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize(
    ("command", "output", "steps", "expected"),
    [
        ("fmt --check .", "Would reformat: {}.py", ["fmt .", "fmt --check ."],
         "Run `fmt .` first."),
        ("./gradlew :{}:test", "Unable to locate a Java Runtime.",
         ["JAVA_HOME=$(jdk -v 21) ./gradlew :{}:test"],
         "Use what worked instead: `JAVA_HOME=$(jdk -v 21) ./gradlew :carts:test`."),
        ("gradle check", "BUILD FAILED\n* What went wrong:\nTask failed.\n> Headers are outdated",
         ["gradle headerApply", "gradle check"], "are outdated”. Run `gradle headerApply` first."),
        ("grep -r {} --include=*.rs .", "zsh: no matches found: --include=*.rs",
         ["grep -r {} --include='*.rs' ."], "which worked: `'--include=*.rs'`."),
        ("npm run types", 'npm error Missing script: "types"', ["npx tsc"],
         "What usually ran next, without an error: `npx tsc`."),
        ("git push", "fatal: The current branch {} has no upstream branch.",
         ["git push -u origin HEAD"], "instead: `git push -u origin HEAD`."),
        ("npm run seed", "Error: connect ECONNREFUSED ::1:5432", ["docker ps"], "::1:5432”."),
        ("gh pr view {} --json merged", 'Unknown JSON field: "merged"',
         ["gh pr view {} --json state"], "instead: `gh pr view carts --json state`."),
    ],
)  # fmt: skip
def test_a_lesson_ends_with_the_observed_remedy(
    brain, write_conversations, command, output, steps, expected, is_piped
):
    write_conversations([(command + " 2>&1 | tail" * is_piped, output, not is_piped), *steps])
    [lesson] = mine_lessons(brain)
    assert lesson.text.endswith(expected)
    assert lesson.triggers["errors"][0] in output.replace("{}", "labels")


def test_each_denial_of_a_hook_is_a_separate_lesson(brain, write_conversations):
    prefix = "PreToolUse:Bash hook error: [./guard.sh]: "
    write_conversations([("npm install {}", prefix + "This repository uses pnpm", True)])
    write_conversations([("git push -f", prefix + "Force pushes are forbidden", True)])
    assert sorted(lesson.triggers["errors"] for lesson in mine_lessons(brain)) == [
        ["Force pushes are forbidden"],
        ["This repository uses pnpm"],
    ]


@pytest.mark.parametrize(
    "output",
    [
        '  File "a.py", line 1, in <module>\n    import private\nImportError: no such module',
        "A.java:3: error: bad operand\n    int private = 1;\n        ^",
        "private rows: 3\nUnable to open the database",
        "Diff in a.rs:1:\n-fn private(){\n+fn private() {",
    ],
)
def test_quoted_source_and_ordinary_output_are_not_stored(output):
    lines = extract_error_lines(output, failed=True)
    assert lines
    assert "private" not in "".join(lines)


def test_two_conversations_are_not_yet_a_recurrence(brain, write_conversations):
    write_conversations(NO_PYTHON * 4, count=2)
    assert mine_lessons(brain) == []


def test_no_remedy_is_told_when_the_retry_failed_too(brain, write_conversations):
    error = "Error: connect ECONNREFUSED 127.0.0.1:5432"
    write_conversations([("npm run seed", error, True), ("npm run seed --force", error, True)])
    [lesson] = mine_lessons(brain)
    assert lesson.text == (
        "Commands like `npm run seed` keep failing with “connect ECONNREFUSED 127.0.0.1:5432”."
    )
    assert get_evidence(brain.store, [lesson.id])[lesson.id].failed_calls == 6


def test_a_set_up_step_and_the_stated_cause_are_told(brain, write_conversations):
    write_conversations(
        [
            ("npm run seed", "Error: connect ECONNREFUSED 127.0.0.1:5432", True),
            ["The issue is that the seed script requires the database container."],
            "docker compose up -d db",
            "npm run seed",
        ]
    )
    [lesson] = mine_lessons(brain)
    assert lesson.text.endswith(
        "The seed script requires the database container. Run `docker compose up -d db` first."
    )


@pytest.mark.parametrize("decision", ["approve", "reject", "forget", "edit"])
def test_a_further_occurrence_never_makes_a_second_candidate(brain, write_conversations, decision):
    brain.history.index(keywords_only=True)
    write_conversations(BARE_EXCEPT)
    [lesson] = mine_lessons(brain)
    options = {"text": "Catch named exceptions"} if decision == "edit" else {}
    getattr(brain.memories, decision)(lesson.id, **options)
    write_conversations(BARE_EXCEPT, count=4)
    brain.history.index(keywords_only=True)
    runner.mine_new_messages(brain, brain.engine, brain.history)
    [memory] = brain.memories.where("true")
    expected_count = {"approve": 7, "edit": 7, "reject": 3, "forget": 0}[decision]
    assert get_conversation_count(brain, memory) == expected_count
    assert mine_lessons(brain) == []
    assert decision != "edit" or brain.memories.get(memory.id).text == options["text"]


def test_a_candidate_gains_a_remedy_that_is_seen_later(brain, write_conversations):
    write_conversations(NO_PYTHON[:1])
    [lesson] = mine_lessons(brain)
    write_conversations(NO_PYTHON, count=1)
    capture.mine_history(brain)
    assert "python3" not in lesson.text
    assert [memory.id for memory in brain.memories.inbox()] == [lesson.id]
    assert "`python3 -m shop.orders`" in brain.memories.get(lesson.id).text


def test_an_error_that_stopped_long_ago_ranks_below_a_rarer_current_one(brain, write_conversations):
    write_conversations(NO_PYTHON, count=6, days_ago=200)
    write_conversations(BARE_EXCEPT)
    previewed = [draft.text for draft in mine_lessons(brain, dry_run=True)]
    assert brain.memories.inbox() == []
    assert not brain.projects.find_by_directory(str(write_conversations.directory))
    assert [lesson.text for lesson in mine_lessons(brain)] == previewed
    assert ["E722" in text for text in previewed] == [True, False]


@pytest.mark.parametrize(("written_days_ago", "is_broken"), [(10, True), (0, False)])
def test_what_claude_md_says_is_proposed_only_if_it_is_still_broken(
    brain, write_conversations, written_days_ago, is_broken
):
    directory = write_conversations.directory
    (directory / "CLAUDE.md").write_text("- Never write a bare `except`: E722 fails the lint.\n")
    date = f"@{int(time.time() - written_days_ago * DAY)} +0000"
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add rules", "--date", date]):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        subprocess.run(git, cwd=directory, check=True, capture_output=True, env=os.environ)
    write_conversations(BARE_EXCEPT)
    note = "CLAUDE.md already says this, but it keeps being broken."
    assert [lesson.text.endswith(note) for lesson in mine_lessons(brain)] == [True] * is_broken


def test_private_turns_and_periods_with_capture_off_are_not_mined(brain, write_conversations):
    write_conversations(NO_PYTHON, prompt="<private>the merger</private> Carry on with {}")
    brain.switches.set_state("capture", "everywhere", on=False)
    write_conversations(BARE_EXCEPT, days_ago=-1)
    assert mine_lessons(brain) == []


def test_forgetting_a_conversation_removes_its_evidence(brain, write_conversations):
    write_conversations(BARE_EXCEPT)
    brain.history.index(keywords_only=True)
    [lesson] = mine_lessons(brain)
    brain.history.forget("conversation-0")
    assert get_conversation_count(brain, lesson) == 2
    sql = "SELECT count(*) FROM annotations WHERE message NOT IN (SELECT id FROM messages)"
    assert brain.history.open_store().fetch_scalar(sql) == 0


def test_any_line_is_parsed_or_skipped():
    rng = random.Random(0)
    pieces = [*"[]():'`\"/\\ \t-…é错", "error", "a.py:1:2: ", "E501 ", "(rule)", "zsh:", "x_y", "1"]
    lines = ["".join(rng.choices(pieces, k=60))[:240] for _ in range(3000)]
    lines += [(piece * 240)[:240] + "!" for piece in pieces]
    parsed = list(filter(None, map(parse_error_line, lines)))
    assert parsed
    assert all("\n" not in line.text and line.template for line in parsed)


def test_a_backlog_is_annotated_by_a_child_process(brain, write_conversations, monkeypatch):
    write_conversations(NO_PYTHON)
    brain.history.index(keywords_only=True)
    monkeypatch.setattr(annotation, "_MAX_INLINE_MESSAGES", 1)
    store = brain.history.open_store()
    with annotation.annotate_in_child(brain.home, store):
        pass
    assert annotation.read_position(store, "annotated") == store.get_last_id("messages") > 0
    runner.mine_new_messages(brain, brain.engine, brain.history)
    assert [memory.tags for memory in brain.memories.inbox()] == [("recurring-error",)]


def test_a_lesson_replaces_the_pending_fixes_of_its_error(brain, write_conversations):
    write_conversations(NO_PYTHON, count=2)
    assert [fix.kind for fix in capture.mine_history(brain).found] == ["fix"]
    write_conversations(NO_PYTHON, count=1)
    capture.mine_history(brain)
    assert [memory.tags for memory in brain.memories.inbox()] == [("recurring-error",)]
