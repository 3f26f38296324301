"""The first prompt after a stop or an idle restart. Hooks run without time limits."""

import os
import time

import pytest

import ultron
from support.hooks import get_context, run_hook, submit_prompt, wait_until
from ultron.rpc import lifecycle

MEMORY = "Database backups run every night and are kept for thirty days"
PROMPT = "¿cuánto tiempo se guardan las copias de seguridad de la base de datos?"


@pytest.fixture
def stopped_home(dense_home):
    with ultron.open(dense_home, embedded=True) as brain:
        brain.remember(MEMORY, ultron.GLOBAL)
        brain.engine.update_index()
    yield dense_home
    lifecycle.stop(dense_home)


@pytest.mark.parametrize("has_session_start", [True, False])
def test_the_first_prompt_after_a_stop_uses_the_models(stopped_home, has_session_start):
    if has_session_start:
        run_hook(stopped_home, "SessionStart")
    assert MEMORY in submit_prompt(stopped_home, PROMPT)


def test_the_models_stay_until_the_transcript_is_idle_and_load_for_a_prompt(stopped_home, tmp_path):
    transcript = tmp_path / "one.jsonl"
    transcript.touch()
    submit_prompt(stopped_home, "hello", transcript_path=str(transcript))
    with ultron.open(stopped_home) as brain:
        brain.settings.set("daemon.idle_minutes", 0.04)
        for _ in range(40):
            os.utime(transcript, (time.time() + 1,) * 2)
            time.sleep(0.1)
        assert lifecycle.get_status(stopped_home)["models"] == "ready"
        wait_until(lambda: lifecycle.get_status(stopped_home).get("models") == "unloaded")
        brain.settings.set("daemon.idle_minutes", None)
    assert MEMORY in submit_prompt(stopped_home, PROMPT)


def test_a_prompt_does_not_wait_for_a_download(home, brain, tmp_path, monkeypatch):
    from filelock import FileLock

    from ultron.recall.embedding.models import get_model_directory

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    brain.remember(MEMORY, ultron.GLOBAL)
    model = str(tmp_path / "model")
    brain.settings.set("recall.profile", model)
    with FileLock(f"{get_model_directory(model)}.lock"):  # as another process's download does
        for session in ("without daemon", "with daemon"):
            prompt = "how long are database backups kept?"
            assert MEMORY in submit_prompt(home, prompt, session=session)
            wait_until(lambda: lifecycle.get_status(home).get("models") == "loading")
        lifecycle.stop(home)


def test_the_first_tool_hook_completes_a_recall_from_keywords(stopped_home):
    with ultron.open(stopped_home) as brain:
        brain.settings.set("recall.profile", "keywords")
        assert MEMORY not in submit_prompt(stopped_home, PROMPT)
        lifecycle.stop(stopped_home)
        brain.settings.set("recall.profile", None)
        assert brain.engine.load()
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
    assert not run_hook(stopped_home, "PreToolUse", agent_id="sub-agent", **call)
    assert MEMORY in get_context(run_hook(stopped_home, "PreToolUse", **call))
    with ultron.open(stopped_home) as brain:
        wait_until(lambda: brain.recall_log.get_latest().injected)
        assert brain.recall_log.get_latest().prompt == PROMPT
    assert not run_hook(stopped_home, "PreToolUse", **call)
