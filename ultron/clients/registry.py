"""The supported clients."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ultron.base.errors import InvalidInput
from ultron.clients.interface import Client, ConfigLocation

if TYPE_CHECKING:
    from ultron.base.home import Home
    from ultron.clients.plugin_format import PluginFormat

_MODULES = ("claude", "codex", "gemini")
"""The modules of `ultron.clients` that define a `CLIENT` of the same name."""

CLIENTS: dict[str, Client] = {
    name: import_module(f"ultron.clients.{name}").CLIENT for name in _MODULES
}
DEFAULT_CLIENT = CLIENTS[_MODULES[0]]

_SCOPE_ORDER = {"user": 0, "project": 1, "local": 1, "managed": 2, "plugin": 3}


def get_client(name: str) -> Client:
    if name not in CLIENTS:
        raise InvalidInput(f"Unknown assistant {name!r}; choose from {', '.join(CLIENTS)}")
    return CLIENTS[name]


def resolve_client(name: str | None) -> Client:
    """Return the client called `name`, or the base class's defaults if it is not registered."""
    return CLIENTS.get(name or "") or Client()


def load_plugin_format(client: Client) -> PluginFormat | None:
    if not client.has_plugin_format:
        return None
    module = import_module(f"ultron.clients.{client.name}.plugin_format")
    plugin_format: PluginFormat = module.FORMAT(client)
    return plugin_format


def format_labels(conjunction: str = "or") -> str:
    """Return the clients' labels as a phrase, such as "A, B or C"."""
    *labels, last = (client.label for client in CLIENTS.values())
    return f"{', '.join(labels)} {conjunction} {last}"


def list_hook_locations(home: Home, directory: Path | None) -> list[ConfigLocation]:
    return _merge_locations(c.iter_hook_locations(home, directory) for c in CLIENTS.values())


def list_server_locations(home: Home, directory: Path | None) -> list[ConfigLocation]:
    return _merge_locations(c.iter_server_locations(home, directory) for c in CLIENTS.values())


def select_location(locations: list[ConfigLocation], client: Client, scope: str) -> ConfigLocation:
    for location in locations:
        if location.client is client and location.scope == scope:
            return location
    if scope in client.project_scopes:
        raise InvalidInput(f"Choose a project for the {scope} scope")
    raise InvalidInput(f"{client.label} has no {scope} scope; use user or project")


def _merge_locations(groups: Iterable[Iterable[ConfigLocation]]) -> list[ConfigLocation]:
    """Sort by scope and deduplicate: in the home directory, a project's files are the user's."""
    unique: dict[object, ConfigLocation] = {}
    for group in groups:
        for location in group:
            unique.setdefault((location.path, location.keys, location.plugin), location)
    return sorted(unique.values(), key=lambda location: _SCOPE_ORDER[location.scope])
