"""Plan and apply an installation or an uninstallation.

A plan reads every file before anything is written, so a client with an invalid file is skipped
entirely and the others proceed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from ultron.assistants.packaging import CORE_SKILL, iter_installed_plugins
from ultron.assistants.registration import Registration
from ultron.assistants.restore_points import (
    delete_restore_point,
    load_restore_point,
    save_restore_point,
)
from ultron.assistants.upgrade import migrate_assistant_files
from ultron.base.errors import InvalidInput, UltronError
from ultron.base.files import get_data_path, write_atomic
from ultron.base.front_matter import Kind
from ultron.base.home import Home
from ultron.base.settings import Settings
from ultron.clients.claude import catalog
from ultron.clients.claude.catalog import DISABLED_SUFFIX
from ultron.clients.editor import Config, Snapshot, compute_digest
from ultron.clients.interface import Client
from ultron.clients.registry import CLIENTS, DEFAULT_CLIENT
from ultron.kernel.principal import detect_assistant

Action = Literal["create", "update", "delete", "keep", "unchanged"]

_ENABLE_HISTORY = (
    "History: turn on. Stores past and new prompts, replies, commands, errors and file paths,"
    " redacted, on this machine"
)
_DISABLE_HISTORY = "History: turn off. What is stored is kept"


@dataclass(frozen=True)
class Change:
    description: str
    before: Snapshot = field(repr=False)
    after: bytes | None = field(repr=False)
    keep_reason: str = ""

    @property
    def path(self) -> Path:
        return self.before.path

    @property
    def writes(self) -> bool:
        return self.after != self.before.raw

    @property
    def action(self) -> Action:
        if not self.writes:
            return "keep" if self.keep_reason else "unchanged"
        if self.after is None:
            return "delete"
        return "create" if self.before.raw is None else "update"


def open_receipt(home: Home) -> Config:
    return Config.open(home.receipt)


def list_skill_files(home: Home, client: Client) -> dict[Path, Path]:
    """Map the file of each built-in skill to its path in the directory of `client`."""
    return {
        source: client.get_directory(home) / "skills" / source.parent.name / source.name
        for source in sorted(get_data_path("skills").glob("*/SKILL.md"))
    }


class Plan:
    """Pending changes, and the receipt by which `uninstall` identifies the installed files."""

    def __init__(self, home: Home) -> None:
        migrate_assistant_files(home)
        self.home = home
        self.changes: list[Change] = []
        self.skipped: dict[str, UltronError] = {}
        """The error for each client, by name, that is left unchanged."""
        self._receipt = open_receipt(home)
        self._files = self._receipt.get_table("files", create=True)
        self._settings = self._receipt.get_table("settings", create=True)
        self._directories = self._receipt.get_array("folders", create=True)
        self._removing = False
        self._before_write: list[Callable[[], None]] = []
        self._after_write: list[Callable[[], None]] = []

    @contextmanager
    def isolate_client(self, client: Client) -> Iterator[None]:
        """On an error, roll back what the block planned and record `client` in `skipped`."""
        files, settings = deepcopy((self._files, self._settings))
        change_count, before_count, after_count = (
            len(self.changes),
            len(self._before_write),
            len(self._after_write),
        )
        try:
            yield
            for change in self.changes[change_count:]:
                if change.writes:
                    change.before.require_writable()
        except UltronError as error:
            self.skipped[client.name] = error
            del (
                self.changes[change_count:],
                self._before_write[before_count:],
                self._after_write[after_count:],
            )
            self._files = self._receipt.data["files"] = files
            self._settings = self._receipt.data["settings"] = settings

    def add_core(self, client: Client) -> None:
        registration = Registration(self.home, client)
        for path in registration.files:
            self._add_registration(registration, Snapshot.from_path(path))
        self._after_write.append(registration.clear_disabled_entries)
        for path, content in client.build_rule_files(self.home).items():
            self.add_file(f"{client.label}: ask-first rules", path, content.encode())

    def enable_history(self) -> None:
        """Turn the history on, unless the person has set `history.enabled` or is not the caller."""
        settings = Settings(self.home)
        if settings["history.enabled"]:
            return
        if settings.is_set("history.enabled"):
            reason = "you set history.enabled = false"
        elif detect_assistant():
            reason = "run `ultron history index` yourself to turn it on"
        else:
            self._add_setting(_ENABLE_HISTORY, "history.enabled", True)
            return
        config = Snapshot.from_path(self.home.config)
        self.changes.append(Change("History: stays off", config, config.raw, reason))

    def disable_history(self) -> None:
        """Unset `history.enabled` if no client stays installed, so that `install` sets it again."""
        if any(plugin.enabled for _, plugin in iter_installed_plugins(self.home)):
            return
        with suppress(InvalidInput):  # nothing is indexed while config.toml is invalid
            if not self._settings and Settings(self.home)["history.enabled"]:
                self._add_setting(_DISABLE_HISTORY, "history.enabled", None)

    def add_skills(self, client: Client, *, include_optional: bool = True) -> None:
        """Add `CORE_SKILL`, and update the optional skills that are installed."""
        for source, target in list_skill_files(self.home, client).items():
            name = source.parent.name
            is_installed = str(target) in self._files and target.exists()
            if include_optional or is_installed or name == CORE_SKILL:
                self._add_builtin(client, "skill", name, source, target)

    def add_agents(self, client: Client = DEFAULT_CLIENT) -> None:
        for source in sorted(get_data_path("agents").glob("*.md")):
            target = client.get_directory(self.home) / "agents" / source.name
            self._add_builtin(client, "agent", source.stem, source, target)

    def add_file(self, description: str, path: Path, content: bytes) -> None:
        """Create `path`, or update it if it is unmodified since the last installation."""
        before = Snapshot.from_path(path)
        recorded = self._files.get(str(path), {})
        if before.raw is None or recorded.get("digest") == before.revision:
            self._files[str(path)] = {"what": description, "digest": compute_digest(content)}
            self.changes.append(Change(description, before, content))
        else:
            reason = "" if before.raw == content else "the file is yours"
            self.changes.append(Change(description, before, before.raw, reason))

    def remove(self, clients: list[Client]) -> None:
        self._removing = True
        for client in clients:
            with self.isolate_client(client):
                self._remove_settings(client)
        self._remove_files([client for client in clients if client.name not in self.skipped])

    def apply(self) -> None:
        self.home.create()
        writes = [change for change in self.changes if change.writes]
        for change in writes:
            missing = (directory for directory in change.path.parents if not directory.exists())
            self._directories.extend(str(f) for f in missing if str(f) not in self._directories)
        for step in self._before_write:
            step()
        # The receipt must list every installed file, even if this is interrupted.
        if not self._removing:
            self._save_receipt()
        for change in writes:
            change.before.write(change.after)
        for step in self._after_write:
            step()
        self._save_receipt()

    def _add_setting(self, description: str, key: str, value: bool | None) -> None:
        before = Snapshot.from_path(self.home.config)
        before.require_writable()
        text = Settings(self.home).render_update(key, value)
        self.changes.append(Change(description, before, before.encode(text)))

    def _remove_settings(self, client: Client) -> None:
        registration = Registration(self.home, client)
        for path in registration.files:
            before = Snapshot.from_path(path)
            try:
                after = self._render_uninstalled(registration, before)
            except InvalidInput:
                if b"ultron" in (before.raw or b""):
                    raise
                continue  # invalid, but it has no ULTRON entry
            self._settings.pop(str(path), None)
            self._after_write.append(partial(delete_restore_point, self.home, path))
            if after != before.raw:
                self.changes.append(Change(registration.describe(path), before, after))
        self._after_write.append(registration.clear_disabled_entries)

    def _remove_files(self, clients: list[Client]) -> None:
        remaining_labels = [client.label for client in CLIENTS.values() if client not in clients]
        for name, record in list(self._files.items()):
            owner = record["what"].partition(":")[0]
            if owner in remaining_labels or (remaining_labels and ":" not in record["what"]):
                continue
            del self._files[name]
            for before in map(Snapshot.from_path, (Path(name), Path(name + DISABLED_SUFFIX))):
                if before.raw is not None:
                    is_unmodified = before.revision == record["digest"]
                    after, reason = (None, "") if is_unmodified else (before.raw, "you changed it")
                    self.changes.append(Change(record["what"], before, after, reason))
        self._after_write.append(self._remove_empty_directories)

    def _add_registration(self, registration: Registration, before: Snapshot) -> None:
        config, path = registration.client.parse_config(before), before.path
        original = self._render_uninstalled(registration, before)
        rules = registration.add(config, self._settings.get(str(path), {}).get("rules"))
        after = config.render() or b""
        self._settings[str(path)] = {"rules": rules}
        self._before_write.append(partial(save_restore_point, self.home, path, after, original))
        self.changes.append(Change(registration.describe(path), before, after))

    def _render_uninstalled(self, registration: Registration, snapshot: Snapshot) -> bytes | None:
        """Return the restore point's bytes, or else the file without ULTRON's entries."""
        if original := load_restore_point(self.home, snapshot):
            return original.raw
        config = registration.client.parse_config(snapshot)
        registration.remove(config, self._settings.get(str(snapshot.path), {}).get("rules"))
        return config.render()

    def _add_builtin(self, client: Client, kind: Kind, name: str, source: Path, path: Path) -> None:
        description = f"{client.label}: {kind} {name}"
        entries = catalog.discover_entries(self.home, None, kind) if client.has_library else []
        for entry in entries:
            if entry.name == name and entry.path != path:
                existing = Snapshot.from_path(entry.path)
                reason = "you have one of this name" if entry.enabled else "you disabled it"
                self.changes.append(Change(description, existing, existing.raw, reason))
                return
        self.add_file(description, path, source.read_bytes())

    def _remove_empty_directories(self) -> None:
        for directory in sorted(self._directories, key=len, reverse=True):
            with suppress(OSError):  # the directory is not empty
                Path(directory).rmdir()
            if not Path(directory).exists():
                self._directories.remove(directory)

    def _save_receipt(self) -> None:
        if self._files or self._settings:
            write_atomic(self._receipt.path, self._receipt.render() or b"")
        else:
            self._receipt.path.unlink(missing_ok=True)
