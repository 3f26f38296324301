"""ULTRON as a Gemini CLI extension."""

from contextlib import suppress
from pathlib import Path

from ultron.base.errors import InvalidInput
from ultron.base.home import Home
from ultron.clients.editor import Config
from ultron.clients.plugin_format import PLUGIN_NAME, InstalledPlugin, PluginFormat


class GeminiPluginFormat(PluginFormat):
    noun = "extension"
    manifest_filename = server_filename = "gemini-extension.json"
    update_command = f"gemini extensions update {PLUGIN_NAME}"
    remove_commands = (f"gemini extensions uninstall {PLUGIN_NAME}",)
    permission_note = "its MCP tools need permission"

    def build_rule_files(self, home: Home) -> dict[str, str]:
        return {
            path.relative_to(self.client.get_directory(home)).as_posix(): content
            for path, content in self.client.build_rule_files(home).items()
        }

    def list_install_commands(self, package_directory: Path) -> list[list[str]]:
        return [["gemini", "extensions", "install", str(package_directory / PLUGIN_NAME)]]

    def find_installed(self, home: Home, directory: Path | None) -> InstalledPlugin | None:
        extensions = self.client.get_directory(home) / "extensions"
        path, enabled, package_directory = extensions / PLUGIN_NAME, True, None
        if not path.is_dir():
            return None
        with suppress(InvalidInput):  # the client also ignores these files if they are invalid
            metadata = Config.open(path / ".gemini-extension-install.json")
            if isinstance(source := metadata.get("source"), str):
                package_directory = Path(source).parent
                path = Path(source) if metadata.get("type") == "link" else path
            enablement = Config.open(extensions / "extension-enablement.json")
            for rule in map(str, enablement.get_array(PLUGIN_NAME, "overrides")):
                if _matches_directory(rule.removeprefix("!"), directory or extensions.parents[1]):
                    enabled = not rule.startswith("!")
        return InstalledPlugin(path, enabled, package_directory)


def _matches_directory(pattern: str, directory: Path) -> bool:
    """`pattern` is a path between slashes, followed by `*` if it includes subdirectories."""
    path = f"/{directory.as_posix().strip('/')}/"
    return path.startswith(pattern[:-1]) if pattern.endswith("*") else path == pattern


FORMAT = GeminiPluginFormat
