from contextlib import ExitStack

import pytest

import ultron
from support.browser import Screen, launch_chromium
from support.client_paths import get_claude_directory
from support.hooks import make_fake_key
from support.transcripts import Claude, append_lines
from ultron_widgets.app.server import AppServer


@pytest.fixture(scope="module")
def browser():
    """Module-scoped: while Playwright runs, no other test can start an event loop."""
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def screen_on(browser):
    """Opens the app on a brain. The test fails on a script error or a non-loopback request."""
    screens = []
    with ExitStack() as stack:

        def open_screen(brain, **options):
            server = stack.enter_context(AppServer(brain))
            screens.append(Screen(browser, server.url, **options))
            stack.callback(screens[-1].page.context.close)
            return screens[-1]

        yield open_screen
    for screen in screens:
        assert screen.script_errors == []
        assert screen.external_requests == []


@pytest.fixture(scope="session")
def demo_brain(tmp_path_factory):
    """Shared by all panel tests: a test must not modify data that others read."""
    from ultron.application.demo import prepare
    from ultron.rpc import lifecycle

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ULTRON_HOME", str(tmp_path_factory.mktemp("demo") / "ultron"))
        home = prepare()
    with ultron.open(home.root, embedded=True) as brain:
        yield brain
    lifecycle.stop(home)


@pytest.fixture
def app(screen_on, demo_brain):
    return screen_on(demo_brain)


@pytest.fixture
def transcript(brain, tmp_path):
    (tmp_path / "shop").mkdir()
    claude = Claude(tmp_path / "shop")
    return append_lines(
        get_claude_directory(brain.home) / "projects" / "-shop" / "conversation-1.jsonl",
        claude.build_prompt(f"<script>alert(1)</script> Why is {make_fake_key()} refused?"),
        *claude.build_shell_call("cat .env", f"GITHUB_TOKEN={make_fake_key()}"),
        claude.build_prompt("From now on, always run the linter before you commit."),
        claude.build_reply("Will do.", output=100_000),
    )
