import pytest

import ultron
from support.history_transcripts import ClaudeWriter
from support.panels import Driver
from ultron.base.errors import NotFound, PermissionDenied
from ultron_widgets.kit import Panel
from ultron_widgets.memories import build_edit_form


@pytest.fixture
def history_brain(brain):
    for session, command in [("one", "cd web && git push origin --force"), ("two", "git push")]:
        writer = ClaudeWriter(session)
        writer.add_prompt(f"ship release {session}")
        writer.add_command(command, "error: failed to push some refs", 1)
        writer.add_command("echo git push --force", "")
        writer.add_command("cat db/001.sql", "")
        writer.add_edit("db/002.sql")
        writer.save()
    brain.history.index(keywords_only=True)
    return brain


@pytest.mark.parametrize(
    ("triggers", "expected"),
    [
        ({"commands": ["git push --force"]}, (1, 1, 1)),
        ({"paths": ["db/00[0-9].sql"]}, (4, 2, 2)),
        ({"errors": ["Failed to  PUSH"]}, (2, 2, 0)),
        ({"errors": ["failed to push"], "commands": ["git push"]}, (2, 2, 2)),
        ({"commands": ["npm publish"]}, (0, 0, 0)),
    ],
)
def test_each_matching_call_is_counted_once(history_brain, triggers, expected):
    preview = history_brain.preview_triggers(triggers, ultron.GLOBAL)
    assert (preview.calls, preview.conversations, preview.deniable_calls) == expected
    assert (preview.total_calls, preview.total_conversations) == (8, 2)


def test_a_broad_trigger_is_counted_in_the_latest_calls_unless_complete(brain):
    writer = ClaudeWriter()
    writer.add_prompt("check every commit")
    for number in range(700):
        writer.add_command(f"git show {number}", "")
    writer.save()
    brain.history.index(keywords_only=True)
    latest = brain.preview_triggers({"commands": ["git"]}, ultron.GLOBAL)
    assert (latest.calls, latest.total_calls) == (600, 600)
    assert " since " in latest.summarize(is_blocking=False)
    assert brain.preview_triggers({"commands": ["git"]}, ultron.GLOBAL, complete=True).calls == 700


def test_another_project_has_no_calls(history_brain):
    history_brain.remember("Use tabs", "other")
    assert history_brain.preview_triggers({"commands": ["git"]}, "other").total_calls == 0
    with pytest.raises(NotFound):
        history_brain.preview_triggers({"commands": ["git"]}, "unknown")


def test_without_a_history_the_summary_names_the_command(brain):
    summary = brain.preview_triggers({"commands": ["git"]}).summarize(is_blocking=False)
    assert "ultron history index" in summary and not brain.history.exists


def test_the_commands_print_the_preview_and_the_channels(history_brain, cli):
    output = cli("remember", "Never force", "--global", "--command", "git push --force").output
    assert "1 of 8 calls, in 1 of 2 conversations." in output and "cd web" in output
    memory_id = output.split()[0]
    assert "and denied 1." in cli("edit", memory_id, "--block").output
    assert cli.json("preview", memory_id, "--command", "git push")["calls"] == 2
    assert cli.json("show", memory_id)["channels"][-2:] == ["prompt", "command"]


def test_an_assistant_gets_no_history_text(history_brain, cli, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "cd web" not in cli("propose", "Never force", "--command", "git push").output
    with ultron.open() as brain, pytest.raises(PermissionDenied):
        brain.preview_triggers({"commands": ["git push"]})


def test_the_editor_updates_the_preview(history_brain):
    form = build_edit_form(history_brain, history_brain.remember("No force", ultron.GLOBAL), str)
    driver = Driver(Panel(history_brain, "Edit", form))
    assert "2 of 8 calls" in driver.fill("commands", "git push").text
    assert "and denied 2." in driver.fill("enforcement", True).text
    assert "too broad" in driver.fill("paths", "*").text
