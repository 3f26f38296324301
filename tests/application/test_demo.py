import pytest

import ultron
from ultron.application import demo
from ultron.base.home import Home
from ultron.kernel.verification import verify_store
from ultron_widgets import sources_panel


@pytest.fixture
def demo_home(home):
    """The demo's home, configured for keyword recall so that it builds quickly."""
    sibling = Home(f"{home.root}-demo")
    sibling.create()
    sibling.config.write_bytes(home.config.read_bytes())
    return sibling


def test_the_demo_is_a_separate_seeded_home_and_is_built_once(home, demo_home, user_directory):
    demo_home.demo_marker.touch()  # as an interrupted build leaves it
    demo_home.database.write_text("half")
    with ultron.open(demo.prepare()) as brain:
        counts = brain.memories.counts()
        assert counts["proposed"] == 29 and counts["active"] > 180
        assert [project.name for project in brain.projects.list_all()] == [
            "reparto",
            "shop",
            "tianqi",
        ]
        states = set(sources_panel(brain, "Memories").frame["state"])
        assert states == {"active", "waiting", "stale"}
        assert verify_store(brain.store).problems == []
        brain.approve(brain.inbox()[0].id)
        assert demo.prepare().root == demo_home.root
        assert len(brain.inbox()) == 28
    assert not home.database.exists()
    assert {path.name for path in user_directory.iterdir()} == {".ultron", ".ultron-demo"}


def test_an_unrelated_directory_at_the_demo_path_is_not_modified(demo_home):
    (demo_home.root / "thesis.txt").write_text("mine")
    with pytest.raises(ultron.Conflict, match="in use"):
        demo.prepare()
    assert (demo_home.root / "thesis.txt").read_text() == "mine"
