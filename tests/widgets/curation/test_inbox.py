import ultron
from support.panels import Driver
from ultron.application import demo
from ultron.curation.screening import screen_drafts
from ultron.kernel.memory import Draft
from ultron_widgets import inbox_panel

MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> **bold** $x$"


def propose_candidates(brain, *texts, project=ultron.GLOBAL):
    return [
        brain.propose(text, project, confidence=0.99 - index / 20)
        for index, text in enumerate(texts)
    ]


def get_statuses(brain, memories):
    return [brain.memories.get(memory.id).status for memory in memories]


def test_triage_by_keyboard(screen_on, brain):
    old = brain.remember("Unit tests run with Jest.", "shop")
    cards = propose_candidates(
        brain,
        "We moved from Jest to Vitest.",
        "Answer briefly.",
        "Invoices have no gaps.",
        "Labels are A6.",
        "Try that again.",
        "Still failing.",
        project="shop",
    )
    screen = screen_on(brain).open("inbox")
    assert "May contradict" in screen.text
    assert screen.page.locator("del").all_inner_texts()

    screen.press("Enter", "g", "a", "x", "x", "m")
    screen.fill("Text", "Invoices have no gaps, and labels are A6.").press("Control+Enter")
    screen.press("*", "r", "u", "ArrowDown", "r")

    expected = ["superseded", "active", "active", "active", "superseded", "proposed", "rejected"]
    assert get_statuses(brain, [old, *cards]) == expected
    assert brain.memories.get(cards[1].id).project is None
    assert brain.memories.get(cards[2].id).text == "Invoices have no gaps, and labels are A6."


def test_markup_is_escaped_and_rejected_edit_keeps_input(screen_on, brain):
    brain.remember("Taken.", ultron.GLOBAL)
    brain.propose(MARKUP, ultron.GLOBAL, evidence=MARKUP, title=MARKUP)
    screen = screen_on(brain).open("inbox")
    assert screen.text.count(MARKUP) == 4

    screen.press("e").fill("Text", "Taken.").press("Control+Enter")

    assert "already remembered" in screen.errors[0]
    assert screen.page.get_by_label("Text").input_value() == "Taken."
    screen.press("Escape", "a").open("browser").row("bold").click("Timeline")
    assert screen.text.count(MARKUP) == 4
    assert screen.page.evaluate("window.ran") is None


def test_two_panels_deciding_one_candidate_give_one_decision_and_a_message(brain):
    cards = propose_candidates(brain, "Deploys go through staging.", "Labels are A6.")
    first, second = Driver(inbox_panel(brain)), Driver(inbox_panel(brain))

    first.press("a")
    second.press("r")

    assert second.errors == ["This candidate was already approved elsewhere. Nothing changed."]
    assert get_statuses(brain, cards) == ["active", "proposed"]
    assert "Deploys go" not in second.text


def test_stale_key_press_does_not_apply_to_the_next_card(brain, monkeypatch):
    monkeypatch.setattr("ultron_widgets.curation.inbox.deck._STALE_CLICK_SECONDS", 600)
    cards = propose_candidates(brain, "Deploys go through staging.", "Labels are A6.")
    driver = Driver(inbox_panel(brain))
    brain.reject(cards[0].id)

    driver.send(driver.find_nodes("deck")[0], "look").press("a")

    assert "decided elsewhere" in driver.errors[0]
    assert get_statuses(brain, cards) == ["rejected", "proposed"]


def test_auto_rejected_paraphrase_can_be_approved(brain):
    brain.reject(brain.propose("Always run the linter before committing.", ultron.GLOBAL).id)
    screen_drafts(brain, brain.engine, [Draft("Run the linter before committing")])
    driver = Driver(inbox_panel(brain))
    assert "Nothing waits" in driver.text

    driver.click("Held back").row("linter").click("Approve after all")

    assert brain.memories.counts() == {"active": 1, "rejected": 1}


def test_auto_approval_is_enabled_at_the_previewed_threshold(brain):
    driver = Driver(inbox_panel(brain)).click("Auto-approval")
    driver.fill("Try a threshold", 0.8).click("Turn on at 80%")
    settings = brain.settings
    assert (settings["triage.auto_approve"], settings["triage.auto_approve_threshold"]) == (
        True,
        0.8,
    )
    driver.click("Turn off")
    assert not settings["triage.auto_approve"]


def test_the_demo_takes_fewer_keys_than_it_has_candidates(screen_on, dense_home):
    with ultron.open(demo.build(dense_home.root), embedded=True) as brain:
        brain.engine.load(None)
        candidate_count = len(brain.inbox())
        screen, key_count = screen_on(brain).open("inbox"), 0
        while brain.inbox() and key_count < candidate_count:
            has_suggestion = screen.page.locator(".u-commands .u-primary").count()
            screen.press("Enter" if has_suggestion else "a")
            key_count += 1

        assert (candidate_count, brain.inbox()) == (29, [])
        assert key_count < 29
        assert brain.memories.get("new-08").status == "rejected"
        assert brain.memories.get("shop-07").superseded_by == "new-05"
