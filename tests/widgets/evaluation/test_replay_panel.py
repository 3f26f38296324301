import time

import ultron
from support.panels import Driver
from ultron.application import demo
from ultron_widgets import replay_panel


def wait_for_job(driver):
    while nodes := driver.find_nodes("mining"):
        time.sleep(0.05)
        driver.send(nodes[0], "poll")
    assert not driver.errors
    return driver


def test_demo_has_a_plot_undoable_actions_and_a_timeline(home):
    with ultron.open(demo.build(home.root), embedded=True) as brain:
        [lesson] = brain.memories.where("text LIKE '`make snapshots`%'")
        driver = wait_for_job(Driver(replay_panel(brain)))
        series = driver.find_nodes("chart")[0]["series"]
        assert [each["name"] for each in series] == ["before approval", "after approval"]

        driver.row("make snapshots").click("Block")
        assert "run make snapshots" in driver.text
        driver.click("Block")
        assert brain.memories.get(lesson.id).enforcement == "block"
        driver.undo().click("Retire")
        assert brain.memories.get(lesson.id).status == "deprecated"
        driver.undo()
        restored = brain.memories.get(lesson.id)
        assert (restored.status, restored.enforcement) == ("active", "inform")

        assert "SeedVersionError" in driver.row("make fixtures").find_nodes("text")[0]["text"]
        assert "SessionStart" in wait_for_job(driver.click("Conversations")).text


def test_empty_home(brain):
    driver = wait_for_job(Driver(replay_panel(brain)))
    assert "No approved lesson" in driver.text
    assert "No conversations" in wait_for_job(driver.click("Conversations")).text
