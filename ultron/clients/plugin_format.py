"""The base class of a client's plugin format: its manifests, commands and installed copy."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ultron.base.home import Home
from ultron.clients.interface import HOOK_KEYS, SERVER_KEYS, Client, ConfigLocation, Json

PLUGIN_NAME = "ultron"
"""Also the plugin's directory in a package, beside the marketplace's manifest."""
MARKETPLACE_NAME = "ultron-local"
PLUGIN_ID = f"{PLUGIN_NAME}@{MARKETPLACE_NAME}"
AUTHOR = {"name": "ULTRON"}
HOOKS_FILENAME = "hooks/hooks.json"


@dataclass(frozen=True)
class InstalledPlugin:
    path: Path
    """The directory from which the client loads ULTRON's plugin."""
    enabled: bool
    package_directory: Path | None
    """The directory from which it was installed, if the client recorded it."""


class PluginFormat:
    noun = "plugin"
    manifest_filename = ""
    server_filename = ".mcp.json"
    update_command = ""
    remove_commands: tuple[str, ...] = ()
    permission_note = ""
    """What `install` configures and the plugin cannot."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def build_marketplace_files(self, description: str) -> dict[str, Json]:
        """Return the marketplace's documents, by path relative to the package."""
        return {}

    def build_rule_files(self, home: Home) -> dict[str, str]:
        """Return the ask-first rules that a plugin can contain, by path relative to it."""
        return {}

    def list_install_commands(self, package_directory: Path) -> list[list[str]]:
        raise NotImplementedError

    def find_installed(self, home: Home, directory: Path | None) -> InstalledPlugin | None:
        """Find ULTRON's plugin; `enabled` applies to the project in `directory`."""
        raise NotImplementedError

    def iter_hook_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        return self._iter_locations(home, directory, HOOKS_FILENAME, HOOK_KEYS)

    def iter_server_locations(self, home: Home, directory: Path | None) -> Iterator[ConfigLocation]:
        return self._iter_locations(home, directory, self.server_filename, SERVER_KEYS)

    def _iter_locations(
        self, home: Home, directory: Path | None, filename: str, keys: tuple[str, ...]
    ) -> Iterator[ConfigLocation]:
        if (plugin := self.find_installed(home, directory)) and plugin.enabled:
            path = plugin.path / filename
            yield ConfigLocation(self.client, "plugin", path, keys, PLUGIN_NAME, plugin.path)
