import pytest

from support.client_paths import get_claude_directory
from support.occurrences import propose_lesson
from support.panels import Driver
from support.transcripts import Claude, append_lines
from ultron.kernel.evidence import Occurrence, record_occurrences
from ultron_widgets import inbox_panel
from ultron_widgets.catalog import open_panel


@pytest.fixture
def past_conversation(home):
    client = Claude()
    prompts = ["Show the basket page", "Remember that the staging database listens on port 6543"]
    path = get_claude_directory(home) / "projects" / "shop" / "talk.jsonl"
    for prompt in prompts:
        append_lines(path, client.build_prompt(prompt))


def test_an_excerpt_opens_its_turn_while_the_history_has_it(brain, cli, past_conversation):
    brain.history.index(keywords_only=True)
    [conversation] = brain.sql("FROM history_conversations")["id"]
    lesson = propose_lesson(brain, "disk full", 1, days_ago=1)
    record_occurrences(brain.store, lesson.id, [Occurrence(conversation, 2, 1e9, excerpt="Port")])
    assert f"ultron history show {conversation} --turn 2" in cli("inbox").stdout

    inbox = Driver(inbox_panel(brain))
    for expected in ("Seen in 2 conversations", "raw output 0", "not in the history", "On error"):
        assert expected in inbox.text
    by_key, by_click = inbox.press("o").click("Open conversation").gotos
    assert by_key.options == by_click.options
    reader = Driver(open_panel(by_key.panel, brain, **by_key.options))
    assert [card["title"] for card in reader.find_nodes("card") if card["highlighted"]] == [
        "Turn 2"
    ]


def test_the_browser_shows_the_evidence_of_an_active_memory(brain):
    brain.approve(propose_lesson(brain, "disk full", 4).id)
    text = Driver(open_panel("browser", brain)).row("disk full").text
    assert "Seen in 4 conversations" in text and "raw output 0" in text


@pytest.mark.parametrize("panel", ["inbox", "dashboard"])
def test_one_button_mines_the_history_and_opens_review(screen_on, brain, past_conversation, panel):
    screen = screen_on(brain).open(panel).click("Find lessons in past conversations")
    screen.page.locator(".u-candidate", has_text="6543").wait_for()
    assert "Found 1 new candidate" in screen.text


def test_the_card_editor_changes_triggers(brain):
    lesson = propose_lesson(brain, "disk full", 2)
    Driver(inbox_panel(brain)).press("e").fill("Commands", "make image").click("Save and approve")
    expected = {"commands": ["make image"], "errors": ["disk full"]}
    assert brain.memories.get(lesson.id).triggers == expected
