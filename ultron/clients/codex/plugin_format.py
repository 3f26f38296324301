"""ULTRON as a Codex plugin in a local marketplace."""

from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.base.home import Home
from ultron.clients.editor import Config
from ultron.clients.interface import Json
from ultron.clients.plugin_format import (
    MARKETPLACE_NAME,
    PLUGIN_ID,
    PLUGIN_NAME,
    InstalledPlugin,
    PluginFormat,
)


class CodexPluginFormat(PluginFormat):
    manifest_filename = ".codex-plugin/plugin.json"
    update_command = f"codex plugin add {PLUGIN_ID}"
    remove_commands = (
        f"codex plugin remove {PLUGIN_ID}",
        f"codex plugin marketplace remove {MARKETPLACE_NAME}",
    )
    permission_note = "it has no ask-first rules"

    def build_marketplace_files(self, description: str) -> dict[str, Json]:
        plugin = {"name": PLUGIN_NAME, "source": {"source": "local", "path": f"./{PLUGIN_NAME}"}}
        return {".agents/plugins/marketplace.json": {"name": MARKETPLACE_NAME, "plugins": [plugin]}}

    def list_install_commands(self, package_directory: Path) -> list[list[str]]:
        return [
            ["codex", "plugin", "marketplace", "add", str(package_directory)],
            self.update_command.split(),
        ]

    def find_installed(self, home: Home, directory: Path | None) -> InstalledPlugin | None:
        client_directory = self.client.get_directory(home)
        cache = client_directory / "plugins" / "cache" / MARKETPLACE_NAME / PLUGIN_NAME
        if not (versions := list(cache.glob("*/"))):
            return None
        try:
            config = Config.open(client_directory / "config.toml")
        except InvalidInput:  # the list of servers reports the invalid file
            return None
        if config.get("plugins", PLUGIN_ID) is None:
            return None
        flags = (config.get("plugins", PLUGIN_ID, "enabled"), config.get("features", "plugins"))
        latest = max(versions, key=lambda path: path.stat().st_mtime_ns)
        source = config.get("marketplaces", MARKETPLACE_NAME, "source")
        return InstalledPlugin(latest, False not in flags, Path(str(source)) if source else None)


FORMAT = CodexPluginFormat
