"""Check that the entries that `install` wrote, and the plugins, can still run."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from ultron.assistants import hooks
from ultron.assistants.commands import HookCommand, format_command
from ultron.assistants.installer import list_skill_files, open_receipt
from ultron.assistants.packaging import build_plugin_files, iter_installed_plugins
from ultron.assistants.registration import Registration
from ultron.base.errors import InvalidInput
from ultron.base.home import Home
from ultron.clients.editor import Config, Snapshot
from ultron.clients.interface import Client, Shell
from ultron.clients.plugin_format import HOOKS_FILENAME, InstalledPlugin, PluginFormat
from ultron.clients.registry import CLIENTS

_MUTED_NOTE = "disableAllHooks turns its hooks off"


@dataclass(frozen=True)
class ValidationResult:
    client: Client
    installed: bool
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Deviations that the user chose, which are not faults."""
    plugin_faults: list[str] = field(default_factory=list)
    """Each includes its remedy, since `install` does not repair a plugin."""


def validate_clients(home: Home) -> list[ValidationResult]:
    all_hooks = hooks.list_hooks(home)
    results = {
        client.name: _validate_client(Registration(home, client), all_hooks)
        for client in CLIENTS.values()
    }
    for plugin_format, plugin in iter_installed_plugins(home):
        name = plugin_format.client.name
        results[name] = _add_plugin_result(home, results[name], plugin_format, plugin)
    return list(results.values())


def _add_plugin_result(
    home: Home, result: ValidationResult, plugin_format: PluginFormat, plugin: InstalledPlugin
) -> ValidationResult:
    noun, client = plugin_format.noun, result.client
    if not plugin.enabled:
        return replace(result, notes=[*result.notes, f"the {noun} is disabled"])
    try:
        faults, notes = _validate_plugin(home, plugin_format, plugin.path)
    except InvalidInput as error:
        faults, notes = [str(error)], []
    if not result.installed and client.are_hooks_muted(home, None):
        notes.append(_MUTED_NOTE)
    arguments = ["ultron", "package", "--client", client.name]
    if plugin.package_directory and plugin.package_directory.parent != home.plugins.resolve():
        arguments += ["--output", str(plugin.package_directory.parent)]
    remedy = f"Run `{format_command(arguments)}`, then `{plugin_format.update_command}`"
    return replace(
        result,
        installed=True,
        notes=[*result.notes, f"the {noun} is enabled", *notes],
        plugin_faults=[f"{fault}. {remedy}" for fault in faults],
    )


def _validate_plugin(
    home: Home, plugin_format: PluginFormat, directory: Path
) -> tuple[list[str], list[str]]:
    """Return the faults and the notes of the plugin in `directory`."""
    subject = f"its {plugin_format.noun}"
    items = hooks.list_items(Config.open(directory / HOOKS_FILENAME))
    if not items or not (command := HookCommand.from_handler(items[0]["handler"])):
        return [f"{subject} has no ULTRON hooks in {directory}"], []
    faults, notes = _validate_command(home, command, f"{subject}'s hooks")
    if not faults and any(
        Snapshot.from_path(directory / name).raw != content
        for name, content in build_plugin_files(command, plugin_format).items()
    ):
        faults.append(f"{subject} is outdated")
    return faults, notes


def _validate_command(
    home: Home, command: HookCommand, subject: str
) -> tuple[list[str], list[str]]:
    """Return the faults and the notes of the paths in `command`."""
    expected = HookCommand.from_home(home)
    missing_paths = [path for path in (command.python, command.script) if not path.is_file()]
    faults = [f"{subject} run {path}, which is gone" for path in missing_paths[:1]]
    if command.home != expected.home:
        return faults, [f"{subject} serve another home, {command.home}"]
    if not missing_paths and not command.script.samefile(expected.script):
        faults.append(f"{subject} run another installation of ULTRON, {command.script.parent}")
    return faults, []


def _validate_client(registration: Registration, all_hooks: list[hooks.Hook]) -> ValidationResult:
    try:
        server = registration.get_ultron_server(registration.server_location.open_config())
        has_outdated_rules = _has_outdated_rules(registration)
        has_outdated_skill = _has_outdated_skill(registration)
    except InvalidInput as error:
        is_installed = _contains_ultron_hook(registration)
        return ValidationResult(
            registration.client, is_installed, [str(error)] if is_installed else []
        )
    location = registration.hook_location
    ultron_hooks = [hook for hook in all_hooks if hook.location == location and hook.ultron_command]
    if not ultron_hooks and not server:
        return ValidationResult(registration.client, installed=False)
    faults, notes = [], []
    enabled_hooks = [hook for hook in ultron_hooks if hook.enabled]
    for command in filter(None, dict.fromkeys(hook.ultron_command for hook in enabled_hooks)):
        command_faults, command_notes = _validate_command(registration.home, command, "its hooks")
        faults += command_faults
        notes += command_notes
    if any(_is_outdated(registration, hook) for hook in enabled_hooks):
        faults.append("its hook commands are outdated")
    if ultron_hooks and has_outdated_rules:
        faults.append("its ask-first rules are outdated")
    if has_outdated_skill:
        faults.append("its skills are outdated")
    if server and not shutil.which(str(server["command"])):
        faults.append(f"its MCP server runs {server['command']}, which is gone")
    configured_events = {hook.event for hook in ultron_hooks}
    if missing := [event for event in registration.client.events if event not in configured_events]:
        (faults if ultron_hooks else notes).append(f"it has no hook for {', '.join(missing)}")
    if disabled := [hook.event for hook in ultron_hooks if not hook.enabled]:
        notes.append(f"disabled: {', '.join(disabled)}")
    if any(hook.muted for hook in ultron_hooks):
        notes.append(_MUTED_NOTE)
    if not server:
        notes.append("the MCP server is not registered")
    return ValidationResult(registration.client, True, faults, notes)


def _is_outdated(registration: Registration, hook: hooks.Hook) -> bool:
    """Compare event, matcher and command; other fields, such as `timeout`, are the user's."""
    is_powershell = hook.handler.get("shell") == "powershell"
    shell: Shell = "powershell" if is_powershell else registration.client.select_shell()
    return hook.ultron_command is not None and not any(
        (hook.event, hook.group.get("matcher"), hook.handler["command"])
        == (item["event"], item["group"].get("matcher"), item["handler"]["command"])
        for item in registration.build_hooks(hook.ultron_command, shell)
    )


def _has_outdated_rules(registration: Registration) -> bool:
    receipt = open_receipt(registration.home)
    for path, content in registration.client.build_rule_files(registration.home).items():
        if _is_file_outdated(receipt, path, content.encode()):
            return True
    recorded = receipt.get("settings", str(registration.hook_location.path), "rules")
    return registration.has_outdated_rules(registration.hook_location.open_config(), recorded)


def _has_outdated_skill(registration: Registration) -> bool:
    receipt = open_receipt(registration.home)
    return any(
        _is_file_outdated(receipt, target, source.read_bytes())
        for source, target in list_skill_files(registration.home, registration.client).items()
        if receipt.get("files", str(target))
    )


def _is_file_outdated(receipt: Config, path: Path, expected: bytes) -> bool:
    """Return whether `path` is unmodified since its installation, and differs from `expected`."""
    current = Snapshot.from_path(path)
    return current.revision == receipt.get("files", str(path), "digest") and current.raw != expected


def _contains_ultron_hook(registration: Registration) -> bool:
    try:
        return b"ultron/hook.py" in (Snapshot.from_path(registration.hook_location.path).raw or b"")
    except InvalidInput:
        return False
