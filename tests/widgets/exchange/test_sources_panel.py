"""The sources panel, on a real repository."""

import pytest

from support.panels import Driver
from support.repositories import create_repository
from ultron_widgets import sources_panel

INSTRUCTIONS = "# Shop\n\n- Prices are stored in cents.\n- Seed the data with `tools/seed.py`.\n"


@pytest.fixture
def shop(tmp_path):
    directory = create_repository(tmp_path / "shop")
    (directory / "CLAUDE.md").write_text(INSTRUCTIONS)
    (directory / "tools").mkdir()
    (directory / "tools/build.py").touch()
    return directory


def test_a_source_is_added_checked_trusted_and_removed(brain, shop):
    panel = sources_panel(brain)
    driver = Driver(panel)
    assert "No sources yet" in driver.text
    driver.click("Add a source…").fill("path", str(shop)).fill("approve", True).click("Follow")
    assert panel.frame[["files", "memories", "waiting", "stale"]].values.tolist() == [[1, 2, 0, 1]]

    (shop / "CLAUDE.md").write_text(f"{INSTRUCTIONS}- Invoices are sent on Mondays.\n")
    driver.row("shop").click("Check now")
    assert "1 waiting for review" in driver.text
    driver.click("Memories")
    expected = [[3, "active"], [4, "stale"], [5, "waiting"]]
    assert panel.frame[["line", "state"]].values.tolist() == expected

    driver.click("Sources").click("Trust").click("Trust")
    assert brain.sources.list_all()[0].trusted
    driver.click("Stop following…").fill("retire", True).click("Stop following")
    assert "No sources yet" in driver.text
    assert brain.memories.where("status = 'active'") == []


def test_an_unreadable_file_and_a_missing_path_are_named(brain, shop):
    (shop / "AGENTS.md").write_bytes(bytes(range(256)))
    brain.sources.add(shop)
    driver = Driver(sources_panel(brain)).row("shop")
    assert "AGENTS.md is skipped: unreadable" in driver.text
    driver.click("Add…").fill("path", str(shop / "absent")).click("Follow")
    assert "absent" in driver.errors[0]


def test_team_memory_is_written_after_a_preview(brain, shop):
    brain.projects.register(shop)
    brain.remember("Refunds need two approvals", project="shop")
    brain.remember("My salary review is in May", project="shop", sensitivity="private")
    panel = sources_panel(brain, "Team memory")
    driver = Driver(panel)
    assert panel.frame["memory"].tolist() == ["Refunds need two approvals"]
    driver.row("Refunds").click("Share…").fill("target", "AGENTS.md").click("Preview")
    assert not (shop / "AGENTS.md").exists()
    driver.click("Write files")
    assert "Refunds need two approvals" in (shop / "AGENTS.md").read_text()
    assert panel.frame["shared_in"].tolist() == ["AGENTS.md"]
    driver.click("Unshare…").click("Write files")
    assert not (shop / "AGENTS.md").exists()


def test_a_memory_made_private_after_the_preview_is_not_written(brain, shop):
    brain.projects.register(shop)
    memory = brain.remember("Refunds need two approvals", project="shop")
    driver = Driver(sources_panel(brain, "Team memory"))
    driver.row("Refunds").click("Share…").click("Preview")
    brain.memories.edit(memory.id, sensitivity="private")
    assert driver.click("Write files").errors
    assert not (shop / ".ultron-team").exists()
