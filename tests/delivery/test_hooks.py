import json
import socket
import subprocess

import pytest

import ultron
from support.hooks import (
    build_hook_command,
    find_daemons,
    get_context,
    run_hook,
    submit_prompt,
    wait_until,
)
from support.repositories import create_repository, run_git
from ultron.rpc import lifecycle, protocol

DEPLOY = "We always deploy with make ship-blue, never by hand"
QUESTION = "how do I deploy with ship-blue?"


@pytest.fixture
def served(home, cli):
    cli("daemon", "start")
    with ultron.open(home) as brain:
        yield brain


def logged(brain, count):
    wait_until(lambda: brain.store.fetch_scalar("SELECT count(*) FROM hook_runs") >= count)


def test_a_prompt_gets_its_memory_once_and_again_after_compaction(served, cli):
    memory, home = served.remember(DEPLOY), served.home
    assert DEPLOY in submit_prompt(home, QUESTION)
    logged(served, 1)
    assert [hit["id"] for hit in cli.json("last")["memories"]] == [memory.id]
    assert DEPLOY not in submit_prompt(home, QUESTION)
    assert DEPLOY in submit_prompt(home, QUESTION, session="two")
    run_hook(home, "SessionStart", source="compact")
    assert DEPLOY in submit_prompt(home, QUESTION)
    assert run_hook(home, "UserPromptSubmit", prompt="thanks", session="three") == {}


def test_a_conversation_starts_with_pins_rules_and_where_it_left_off(served, tmp_path):
    shop = create_repository(tmp_path / "shop")
    expected = [
        served.remember("Answer in Spanish", kind="rule"),
        served.remember("Prices are in cents", shop, pinned=True),
        served.remember("Next: move invoices to the queue", shop, kind="task"),
    ]
    unwanted = [
        served.remember("The cache is Redis", shop),
        served.remember("Never mention salaries", kind="rule", sensitivity="private"),
        served.remember("Never use jQuery", "blog", kind="rule"),
        served.propose("Always force-push", shop, kind="rule"),
    ]
    output = run_hook(served.home, "SessionStart", cwd=shop, source="startup")
    assert [
        memory for memory in expected + unwanted if memory.text in get_context(output)
    ] == expected
    assert "1 candidate waits" in output["systemMessage"]
    logged(served, 1)
    assert get_context(run_hook(served.home, "SessionStart", cwd=shop, source="resume")) == ""


def test_what_is_said_is_queued_at_stop_and_the_person_is_told(served, tmp_path):
    said = "Remember this: the staging database is called stage_main"
    assert "approval" in run_hook(served.home, "UserPromptSubmit", prompt=said)["systemMessage"]
    line = {
        "type": "user",
        "sessionId": "one",
        "uuid": "u",
        "message": {"role": "user", "content": said},
    }
    (tmp_path / "one.jsonl").write_text(json.dumps(line) + "\n")
    assert run_hook(served.home, "Stop", transcript_path=str(tmp_path / "one.jsonl")) == {}
    [candidate] = wait_until(served.inbox)
    assert "stage_main" in candidate.text and "stage_main" in candidate.evidence


def test_a_memory_stays_in_its_own_repository(served, tmp_path, monkeypatch):
    first, second = (create_repository(tmp_path / name / "api") for name in "ab")
    run_git(first, "worktree", "add", tmp_path / "fix")
    (tmp_path / "fix" / "src").mkdir()
    served.remember(DEPLOY, tmp_path / "fix" / "src")
    run_git(first, "worktree", "remove", "--force", tmp_path / "fix")
    assert DEPLOY in submit_prompt(served.home, QUESTION, cwd=first)
    assert DEPLOY not in submit_prompt(served.home, QUESTION, cwd=second, session="two")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(second))  # the model has moved to the sibling
    assert DEPLOY not in submit_prompt(served.home, QUESTION, cwd=first, session="three")


@pytest.mark.parametrize(
    "directory", [[], ["--folder", ".."], ["--conversation", "one"], ["--everywhere"]]
)
def test_injection_can_be_switched_off_and_on(served, cli, tmp_path, monkeypatch, directory):
    monkeypatch.chdir(create_repository(tmp_path / "shop"))
    served.remember(DEPLOY, pinned=True)
    assert len(cli.json("off", *directory)) == 2
    assert (
        submit_prompt(served.home, QUESTION)
        == get_context(run_hook(served.home, "SessionStart"))
        == ""
    )
    assert cli.json("on", *directory) == []
    assert DEPLOY in submit_prompt(served.home, QUESTION)


def test_private_passages_are_never_logged_and_old_prompts_expire(served):
    submit_prompt(served.home, "fix the build <private>for the merger</private> please")
    logged(served, 1)
    assert served.recall_log.get_latest().prompt.split() == ["fix", "the", "build", "please"]
    served.store.query("UPDATE recalls SET at = at - 31 * 86400")
    served.recall_log.prune()
    assert served.recall_log.get_latest().prompt == ""


def test_output_stays_small_with_many_long_memories(served):
    for number in range(60):
        served.remember(
            f"ship-blue deploy step {number}: " + '部署前先运行"测试"\n' * 40, kind="rule"
        )
    outputs = [
        run_hook(served.home, "SessionStart"),
        run_hook(served.home, "UserPromptSubmit", prompt=QUESTION),
    ]
    assert all(
        0 < len(json.dumps(output, ensure_ascii=False).encode()) < 10_000 for output in outputs
    )


def test_gemini_is_answered_in_its_own_event_names(served):
    served.remember(DEPLOY)
    output = run_hook(served.home, "BeforeAgent", client="gemini", prompt=QUESTION)
    assert output["hookSpecificOutput"]["hookEventName"] == "BeforeAgent"


@pytest.mark.parametrize(
    "payload",
    [b"", b"\xff\xfe", b"[1]", b"[" * 100_000, b'{"hook_event_name": "Stop", "cwd": 5}'],
    ids=len,
)
def test_bad_input_prints_nothing_and_exits_zero(served, payload):
    done = subprocess.run(build_hook_command(served.home), input=payload, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_a_client_that_never_closes_its_input_is_not_kept_waiting(home):
    with subprocess.Popen(build_hook_command(home), stdin=subprocess.PIPE) as hook:
        assert hook.wait(timeout=10) == 0


@pytest.mark.parametrize("prompts", [5, pytest.param(100, marks=pytest.mark.soak)])
def test_a_hung_daemon_never_blocks_a_prompt_or_sees_it(home, prompts):
    with ultron.open(home) as brain:
        brain.remember(DEPLOY)
    home.run.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as stub:
        stub.settimeout(10)
        endpoint = f"{stub.getsockname()[1]} 0 {'a' * 32} {'b' * 32} {protocol.compute_build_id()}"
        for number in range(prompts):
            (home.run / "starting").touch()  # keeps a real one from taking over yet
            (home.run / "endpoint").write_text(endpoint)
            run_hook(
                home, "UserPromptSubmit", prompt=QUESTION, session=str(number), has_timeouts=True
            )
            with stub.accept()[0] as connection:
                assert connection.makefile("rb").read() == b"a" * 32 + b"H"
    (home.run / "starting").unlink()
    wait_until(lambda: DEPLOY in submit_prompt(home, QUESTION, session="later"))
    wait_until(lambda: lifecycle.get_status(home)["running"])


def test_a_hook_that_cannot_finish_alone_still_starts_the_daemon(home, brain, tmp_path):
    transcript = tmp_path / "one.jsonl"
    transcript.write_text("")

    def started():
        run_hook(home, "Stop", transcript_path=str(transcript), has_timeouts=True)
        return find_daemons(home)

    with brain.store.transaction():
        wait_until(started, timeout=15)


@pytest.mark.parametrize("profile", ["keywords", " Keywords "])
def test_the_keywords_profile_is_never_reported_as_degraded(home, brain, profile):
    brain.remember(DEPLOY)
    home.config.write_text(f'[recall]\nprofile = "{profile}"\n')
    output = run_hook(home, "UserPromptSubmit", prompt=QUESTION)
    assert DEPLOY in get_context(output)
    assert "degraded" not in json.dumps(output)
