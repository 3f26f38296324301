"""Generate ULTRON's plugin for each client from the definitions that `install` uses."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from ultron.assistants import commands, hooks
from ultron.assistants.commands import HookCommand
from ultron.assistants.registration import Registration
from ultron.base.errors import Conflict, InvalidInput, Unavailable
from ultron.base.files import get_data_path, write_atomic
from ultron.base.home import Home
from ultron.clients.editor import Config, Snapshot, compute_short_id
from ultron.clients.interface import SERVER_KEYS, Json
from ultron.clients.permission_rules import SERVER_NAME
from ultron.clients.plugin_format import (
    AUTHOR,
    HOOKS_FILENAME,
    PLUGIN_NAME,
    InstalledPlugin,
    PluginFormat,
)
from ultron.clients.registry import CLIENTS, get_client, load_plugin_format

CORE_SKILL = "distill-lessons"
_DESCRIPTION = "A local, governed memory for coding assistants"


@dataclass(frozen=True)
class Package:
    client: str
    directory: Path
    commands: list[str]
    """The client's commands that install the plugin, or update it if it is installed."""
    note: str


def write_packages(
    home: Home, clients: Collection[str] = (), output_directory: str | Path | None = None
) -> list[Package]:
    """Write the plugin of each of `clients` (default: all) to `output_directory`/CLIENT.

    `output_directory` defaults to `plugins` in `home`. No client's configuration is changed.
    """
    root = Path(output_directory or home.plugins).expanduser().resolve()
    formats = {}
    for client in map(get_client, clients or CLIENTS):
        if plugin_format := load_plugin_format(client):
            formats[root / client.name] = plugin_format
        elif clients:
            raise InvalidInput(f"{client.label} has no plugin format; use `ultron install`")
    home.create()
    try:
        for directory, plugin_format in formats.items():
            _require_package_directory(directory, plugin_format)
        home.hook_claims.mkdir(mode=0o700, exist_ok=True)
        return [_write_package(home, *entry) for entry in formats.items()]
    except OSError as error:
        raise Unavailable(f"Cannot write the plugins to {root}: {error.strerror}") from error


def build_plugin_files(command: HookCommand, plugin_format: PluginFormat) -> dict[str, bytes]:
    """Return the files of a plugin with the paths in `command`, by path relative to the plugin."""
    client, home = plugin_format.client, Home(command.home)
    command = replace(command, is_plugin=True)
    hook_config = Config(Snapshot(Path(HOOKS_FILENAME), None))
    for item in Registration(home, client).build_hooks(command, client.select_shell()):
        hooks.add_item(hook_config, item)
    # The name and the command equal those of `install`, so that a client starts one server.
    server = commands.build_server_definition(home, client, command.python)
    documents: dict[str, Json] = {
        HOOKS_FILENAME: dict(hook_config.data),
        plugin_format.server_filename: {SERVER_KEYS[0]: {SERVER_NAME: server}},
    }
    skill = f"skills/{CORE_SKILL}/SKILL.md"
    files = {name: text.encode() for name, text in plugin_format.build_rule_files(home).items()}
    files[skill] = get_data_path(skill).read_bytes()
    manifest = documents[plugin_format.manifest_filename] = {
        "name": PLUGIN_NAME,
        "description": _DESCRIPTION,
        "author": AUTHOR,
        **documents.get(plugin_format.manifest_filename, {}),
    }
    # A client updates its copy only if the version differs.
    manifest["version"] = f"{version('ultron-workbench')}-g{compute_short_id(documents, files)}"
    return files | {name: _serialize(document) for name, document in documents.items()}


def iter_installed_plugins(
    home: Home, clients: Collection[str] = ()
) -> Iterator[tuple[PluginFormat, InstalledPlugin]]:
    """Yield ULTRON's plugin in each of `clients` (default: all) that has it."""
    for client in map(get_client, dict.fromkeys(clients or CLIENTS)):
        plugin_format = load_plugin_format(client)
        if plugin_format and (plugin := plugin_format.find_installed(home, None)):
            yield plugin_format, plugin


def _require_package_directory(directory: Path, plugin_format: PluginFormat) -> None:
    is_package = (directory / PLUGIN_NAME / plugin_format.manifest_filename).is_file()
    if directory.exists() and not is_package and any(directory.iterdir()):
        raise Conflict(f"{directory} has other files; choose another output directory")


def _write_package(home: Home, directory: Path, plugin_format: PluginFormat) -> Package:
    files = build_plugin_files(HookCommand.from_home(home), plugin_format)
    # The manifest is first, since it identifies the directory after an interrupted write.
    for name in sorted(files, key=lambda name: name != plugin_format.manifest_filename):
        write_atomic(directory / PLUGIN_NAME / name, files[name])
    for name, document in plugin_format.build_marketplace_files(_DESCRIPTION).items():
        write_atomic(directory / name, _serialize(document))
    client = plugin_format.client
    lines = list(map(commands.format_command, plugin_format.list_install_commands(directory)))
    if plugin := plugin_format.find_installed(home, None):
        is_same_source = plugin.package_directory == directory
        lines = (
            [plugin_format.update_command]
            if is_same_source
            else [*plugin_format.remove_commands, *lines]
        )
    note = f"Then {client.next_step}. Unlike `ultron install`, {plugin_format.permission_note}."
    return Package(client.name, directory, lines, note)


def _serialize(document: Json) -> bytes:
    return f"{json.dumps(document, indent=2)}\n".encode()
