"""The browser's editor with triggers, enforcement and example queries."""

from support.panels import Driver
from ultron_widgets import browser_panel


def test_the_editor_changes_only_the_edited_fields(brain):
    memory = brain.remember(
        "Use pnpm", triggers={"paths": "*.lock"}, example_queries="add a package"
    )
    driver = Driver(browser_panel(brain)).row("Use pnpm").click("Edit")
    driver.fill("Commands", "npm i\n\nyarn").fill("enforcement", True).click("Save")
    edited = brain.memories.get(memory.id)
    assert edited.triggers == {"paths": ["*.lock"], "commands": ["npm i", "yarn"]}
    assert (edited.enforcement, edited.example_queries) == ("block", ("add a package",))
