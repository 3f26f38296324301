"""Claude Code's installed plugins."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ultron.base.errors import InvalidInput, NotFound
from ultron.base.home import Home
from ultron.clients.claude.paths import get_directory, iter_settings_files
from ultron.clients.editor import Config
from ultron.clients.interface import Scope


@dataclass(frozen=True)
class Plugin:
    id: str
    """`name@marketplace`"""
    path: Path
    scope: str = "user"
    version: str = ""
    commit: str = ""
    enabled: bool = False
    problem: str | None = None

    @property
    def name(self) -> str:
        return self.id.partition("@")[0]

    @property
    def marketplace(self) -> str:
        return self.id.partition("@")[2]

    def list_config_paths(self, filename: str, key: str) -> list[Path]:
        """List the default file, `filename`, and the files that the manifest names under `key`."""
        manifest = self.path / ".claude-plugin" / "plugin.json"
        paths = [self.path / filename]
        try:
            declared = Config.open(manifest).get(key)
        except InvalidInput:
            declared = {}  # includes the manifest, so that its error is listed
        for entry in declared if isinstance(declared, list) else [declared]:
            if isinstance(entry, str | dict):
                paths.append(self.path / entry if isinstance(entry, str) else manifest)
        return paths


def list_installed(home: Home, directory: Path | None = None) -> list[Plugin]:
    """List the installed plugins; `enabled` applies to the project in `directory`."""
    registry = get_directory(home) / "plugins" / "installed_plugins.json"
    try:
        records = Config.open(registry).get_table("plugins")
    except InvalidInput as error:
        return [Plugin(registry.name, registry, problem=str(error))]
    enabled_flags = _read_enabled_flags(home, directory) if records else {}
    plugins = []
    for plugin_id, installs in records.items():
        record = _select_install(installs, directory)
        if not isinstance(record.get("installPath"), str):
            plugins.append(Plugin(plugin_id, registry, problem=f"{registry} has no installPath"))
            continue
        path = _find_source_path(home, plugin_id, record) or Path(str(record["installPath"]))
        plugins.append(
            Plugin(
                plugin_id,
                path,
                scope=str(record.get("scope", "user")),
                version=str(record.get("version", "")),
                commit=str(record.get("gitCommitSha", "")),
                enabled=plugin_id in enabled_flags and enabled_flags[plugin_id][0],
                problem=None if path.is_dir() else f"{path} is missing",
            )
        )
    return plugins


def list_active(home: Home, directory: Path | None) -> list[Plugin]:
    return [
        plugin
        for plugin in list_installed(home, directory)
        if plugin.enabled and not plugin.problem
    ]


def set_enabled(home: Home, directory: Path | None, plugin_id: str, enabled: bool) -> None:
    """Write `enabled` to the settings file whose value currently takes precedence."""
    if plugin_id not in {plugin.id for plugin in list_installed(home, directory)}:
        raise NotFound(f"No plugin {plugin_id} is installed; the format is name@marketplace")
    default = (False, *next(iter_settings_files(home, None)))
    _, scope, path = _read_enabled_flags(home, directory).get(plugin_id, default)
    if scope == "managed":
        raise InvalidInput(f"{path} is managed by your administrator")
    config = Config.open(path)
    config.get_table("enabledPlugins", create=True)[plugin_id] = enabled
    config.save(home)


def find_marketplace_directory(home: Home, marketplace: str) -> Path | None:
    """Return the directory of `marketplace`, or None unless it is a local one."""
    with suppress(InvalidInput):
        known = Config.open(get_directory(home) / "plugins" / "known_marketplaces.json")
        if known.get(marketplace, "source", "source") == "directory":
            return Path(str(known.get(marketplace, "source", "path")))
    return None


def _find_source_path(home: Home, plugin_id: str, record: dict[str, object]) -> Path | None:
    """Claude Code loads a local marketplace's plugin from its source, not from `installPath`."""
    declarations = record.get("entryDeclarations")
    source = declarations.get("relativeSource") if isinstance(declarations, dict) else None
    if not isinstance(source, str):
        return None
    directory = find_marketplace_directory(home, plugin_id.partition("@")[2])
    return directory / source if directory else None


def _read_enabled_flags(home: Home, directory: Path | None) -> dict[str, tuple[bool, Scope, Path]]:
    enabled_flags = {}
    for scope, path in iter_settings_files(home, directory):
        with suppress(InvalidInput):  # the list of hooks reports the invalid file
            for plugin_id, is_enabled in Config.open(path).get_table("enabledPlugins").items():
                enabled_flags[plugin_id] = (bool(is_enabled), scope, path)
    return enabled_flags


def _select_install(installs: object, directory: Path | None) -> dict[str, object]:
    """A plugin can be installed once for the user and once for each project."""
    candidates = installs if isinstance(installs, list) else [installs]
    records = [record for record in candidates if isinstance(record, dict)]
    return min(
        records,
        key=lambda record: (
            directory is None or record.get("projectPath") != str(directory),
            record.get("scope") != "user",
        ),
        default={},
    )
