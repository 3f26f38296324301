"""Every panel, in the order of the app's navigation."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ultron.application.brain import Brain
from ultron.base.errors import NotFound
from ultron_widgets.kit import Panel


@dataclass(frozen=True)
class Page:
    """The function `<name>_panel` of `ultron_widgets.<module>`; `module` defaults to `name`."""

    group: str
    name: str
    title: str
    module: str | None = None


PAGES = (
    Page("", "dashboard", "Dashboard", "console.dashboard"),
    Page("", "notifications", "Notifications", "console.notifications"),
    Page("Memory", "inbox", "Inbox", "curation.inbox"),
    Page("Memory", "browser", "Browser", "curation.browser"),
    Page("Memory", "inspector", "Inspector", "delivery.inspector"),
    Page("Memory", "replay", "Replay", "evaluation.replay"),
    Page("Memory", "health", "Health", "console.health"),
    Page("Memory", "sources", "Sources", "exchange.sources"),
    Page("Memory", "notes", "Notes", "console.notes"),
    Page("Activity", "usage", "Usage", "usage.usage"),
    Page("Activity", "sessions", "Sessions", "usage.sessions"),
    Page("Activity", "projects", "Projects", "console.projects"),
    Page("Activity", "router", "Router"),
    Page("Labs", "evals", "Evaluation", "evaluation"),
    Page("Labs", "labs", "Detectors", "detectors"),
    Page("Labs", "analytics", "SQL"),
    Page("Assistants", "hooks", "Hooks", "assistants.hooks"),
    Page("Assistants", "mcps", "MCP servers", "assistants.mcps"),
    Page("Assistants", "library", "Library", "assistants.library"),
    Page("Assistants", "installer", "Installer", "assistants.installer"),
    Page("System", "schedules", "Schedules", "console.schedules"),
    Page("System", "settings", "Settings", "console.settings"),
    Page("System", "learn", "Learn"),
)


def load_panel_function(name: str) -> Callable[..., Panel]:
    modules = {page.name: page.module or page.name for page in PAGES}
    if name not in modules:
        raise NotFound(f"There is no panel called {name!r}. The panels are: {', '.join(modules)}.")
    module = import_module(f"ultron_widgets.{modules[name]}")
    function: Callable[..., Panel] = getattr(module, f"{name}_panel")
    return function


def open_panel(name: str, brain: Brain, /, **options: Any) -> Panel:
    """Build a panel by name; `options` are passed to its function."""
    return load_panel_function(name)(brain, **options)
