"""ULTRON as a Claude Code plugin in a local marketplace."""

from pathlib import Path

from ultron.base.home import Home
from ultron.clients.claude.plugins import find_marketplace_directory, list_installed
from ultron.clients.interface import Json
from ultron.clients.permission_rules import SERVER_NAME
from ultron.clients.plugin_format import (
    AUTHOR,
    MARKETPLACE_NAME,
    PLUGIN_ID,
    PLUGIN_NAME,
    InstalledPlugin,
    PluginFormat,
)

SERVER_RULE = f"mcp__plugin_{PLUGIN_NAME}_{SERVER_NAME}"
"""The permission rule that matches every tool of the plugin's server."""


class ClaudePluginFormat(PluginFormat):
    manifest_filename = ".claude-plugin/plugin.json"
    update_command = f"claude plugin update {PLUGIN_ID}"
    remove_commands = (
        f"claude plugin uninstall {PLUGIN_ID}",
        f"claude plugin marketplace remove {MARKETPLACE_NAME}",
    )
    permission_note = (
        "it has no ask-first rules, and its MCP tools need permission unless you allow"
        f" {SERVER_RULE} in /permissions"
    )

    def build_marketplace_files(self, description: str) -> dict[str, Json]:
        marketplace = {
            "name": MARKETPLACE_NAME,
            "description": description,
            "owner": AUTHOR,
            "plugins": [{"name": PLUGIN_NAME, "source": f"./{PLUGIN_NAME}"}],
        }
        return {".claude-plugin/marketplace.json": marketplace}

    def list_install_commands(self, package_directory: Path) -> list[list[str]]:
        return [
            ["claude", "plugin", "marketplace", "add", str(package_directory)],
            ["claude", "plugin", "install", PLUGIN_ID],
        ]

    def find_installed(self, home: Home, directory: Path | None) -> InstalledPlugin | None:
        for plugin in list_installed(home, directory):
            if plugin.id == PLUGIN_ID:
                source = find_marketplace_directory(home, MARKETPLACE_NAME)
                return InstalledPlugin(plugin.path, plugin.enabled, source)
        return None


FORMAT = ClaudePluginFormat
