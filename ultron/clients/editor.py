"""Read and modify a client's files.

A write is atomic, follows a symlink, keeps the file's permissions and layout, and is refused if
the file changed after it was read. A backup contains the removed values, with secrets masked.
"""

import codecs
import hashlib
import json
import os
import time
import tomllib
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ultron.base.errors import Conflict, InvalidInput, NotFound, Unavailable
from ultron.base.files import translate_read_errors, write_atomic
from ultron.base.home import Home
from ultron.clients import jsonc

MAX_BACKUP_COUNT = 10
BACKUP_SUFFIX = ".masked.bak"
MAX_BYTES = 256 * 2**20

Table = MutableMapping[str, Any]


@dataclass(frozen=True)
class Snapshot:
    """A file's bytes when it was read; `raw` is None if the file did not exist."""

    path: Path
    raw: bytes | None

    @classmethod
    def from_path(cls, path: Path) -> "Snapshot":
        try:
            with translate_read_errors(path):
                if path.stat().st_size > MAX_BYTES:
                    raise InvalidInput(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
                return cls(path, path.read_bytes())
        except NotFound:
            return cls(path, None)

    @property
    def revision(self) -> str:
        return compute_digest(self.raw or b"")

    @property
    def text(self) -> str:
        return self.verbatim_text.replace("\r\n", "\n")

    @property
    def verbatim_text(self) -> str:
        with translate_read_errors(self.path):
            return (self.raw or b"").decode("utf-8-sig")

    def encode(self, text: str) -> bytes:
        """Encode `text` with this file's byte-order mark and line endings."""
        text = text.replace("\r\n", "\n")
        if b"\r\n" in (self.raw or b""):
            text = text.replace("\n", "\r\n")
        return self.encode_verbatim(text)

    def encode_verbatim(self, text: str) -> bytes:
        byte_order_mark = codecs.BOM_UTF8 if (self.raw or b"").startswith(codecs.BOM_UTF8) else b""
        # A settings file can contain a lone surrogate, for which JSON uses the same escape.
        return byte_order_mark + text.encode("utf-8", "backslashreplace")

    def replace(self, home: Home, content: bytes | None) -> None:
        """Back up a text document, then `write` it."""
        if content != self.raw:
            write_backup(home, self.path, self.text)
            self.write(content)

    def write(self, content: bytes | None) -> None:
        """Write `content`, or delete the file if None. Raises `Conflict` if the file changed."""
        if content == self.raw:
            return
        self.require_writable()
        if Snapshot.from_path(self.path) != self:
            raise build_conflict_error(self.path)
        if content is None:
            self.path.unlink()
        else:
            write_atomic(self.path, content)

    def require_writable(self) -> None:
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise Unavailable(f"{self.path} is read-only")


class Config:
    """A JSON or TOML file. Modify `data` in place; `save` preserves the remaining text.

    Set `allow_comments` for a JSON file whose client accepts them.
    """

    def __init__(self, snapshot: Snapshot, *, allow_comments: bool = False) -> None:
        self._allow_comments = allow_comments
        self.snapshot = snapshot
        self.path = snapshot.path
        self._is_toml = self.path.suffix == ".toml"
        self.data = self._parse()

    @classmethod
    def open(cls, path: Path) -> "Config":
        return cls(Snapshot.from_path(path))

    def get(self, *keys: str) -> Any:
        """Return the value under the nested `keys`, or None."""
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def get_table(self, *keys: str, create: bool = False) -> Table:
        """Return the object under the nested `keys`. With `create`, add it if it is missing."""
        table = self.data
        for depth, key in enumerate(keys, start=1):
            if table.get(key) is None:
                if not create:
                    return {}
                table[key] = self._create_table()
            table = table[key]
            if not isinstance(table, MutableMapping):
                raise self.build_type_error(keys[:depth], "an object")
        return table

    def get_array(self, *keys: str, create: bool = False) -> MutableSequence[Any]:
        parent = self.get_table(*keys[:-1], create=create)
        if parent.get(keys[-1]) is None:
            if not create:
                return []
            parent[keys[-1]] = []
        array = parent[keys[-1]]
        if not isinstance(array, MutableSequence):
            raise self.build_type_error(keys, "a list")
        return array

    def build_type_error(self, keys: tuple[str, ...], expected: str) -> InvalidInput:
        return InvalidInput(f"{self.path}: {'.'.join(keys)} should be {expected}")

    def render(self) -> bytes | None:
        """Serialize `data`. Return the original bytes if it is unchanged."""
        if unwrap_toml(self.data) == unwrap_toml(self._parse()):
            return self.snapshot.raw
        if self._is_toml:
            return self.snapshot.encode(self._serialize_toml())
        text = jsonc.update_text(self.snapshot.verbatim_text, dict(self.data))
        return self.snapshot.encode_verbatim(text)

    def save(self, home: Home) -> None:
        content = self.render()
        write_backup(
            home, self.path, _select_removed(unwrap_toml(self._parse()), unwrap_toml(self.data))
        )
        self.snapshot.write(content)

    def _parse(self) -> Table:
        text = self.snapshot.text
        with translate_read_errors(self.path):
            if self._is_toml:
                import tomlkit

                tomllib.loads(text)  # as strict as the assistant's own parser
                return tomlkit.parse(text)
            if self._allow_comments:
                text = jsonc.blank_comments(text)
            data = json.loads(text) if text.strip() else {}
        if not isinstance(data, dict):
            raise InvalidInput(f"{self.path} should hold a JSON object")
        return data

    def _create_table(self) -> Table:
        if not self._is_toml:
            return {}
        import tomlkit

        return tomlkit.table()

    def _serialize_toml(self) -> str:
        import tomlkit

        text = tomlkit.dumps(self.data)
        try:
            written, expected = tomllib.loads(text), unwrap_toml(self.data)
            # A table without a header disappears when its last child is removed.
            is_equivalent = all(
                written.get(key, {}) == expected.get(key) for key in {*written, *expected}
            )
        except ValueError:
            is_equivalent = False
        if not is_equivalent:
            raise InvalidInput(f"{self.path} cannot be edited safely; give its tables [headers]")
        return text


def unwrap_toml(value: Any) -> Any:
    """Convert a tomlkit item to a built-in value, without its comments and layout."""
    return value.unwrap() if hasattr(value, "unwrap") else value


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def compute_short_id(*parts: object) -> str:
    """Return a stable 8-character id for `parts`."""
    return compute_digest(json.dumps(parts, sort_keys=True, default=str).encode())[:8]


def get_backup_directory(home: Home, path: Path) -> Path:
    return home.backups / "assistants" / f"{path.name.lstrip('.')}-{compute_short_id(path)}"


def write_backup(home: Home, path: Path, content: Any) -> None:
    """Add `content`, a text or JSON value from the file at `path`, to that file's backups."""
    if not content:
        return
    home.create()
    directory = get_backup_directory(home, path)
    write_atomic(directory / f"{time.time_ns()}{BACKUP_SUFFIX}", mask_backup(home, content))
    for old in sorted(directory.glob("*.bak"))[:-MAX_BACKUP_COUNT]:
        old.unlink(missing_ok=True)


def mask_backup(home: Home, content: Any) -> bytes:
    from ultron.clients.masking import Mask  # the prompt hook only reads

    mask = Mask(home)
    if isinstance(content, str):
        text = mask.mask_command(content)
    else:
        text = json.dumps(mask.mask_definition(content), indent=2, ensure_ascii=False, default=str)
    return text.encode("utf-8", "backslashreplace")


def _select_removed(old: Any, new: Any) -> Any:
    """Return the parts of `old` that `new` lacks or changes, or None."""
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        parts = {key: _select_removed(value, new.get(key)) for key, value in old.items()}
        return {key: part for key, part in parts.items() if part is not None} or None
    # A list of arguments stays whole, because a flag identifies the next one as a secret.
    if isinstance(old, list) and isinstance(new, list) and all(isinstance(x, dict) for x in old):
        return [item for item in old if item not in new] or None
    return old


def erase_backups(home: Home, contains_memory: Callable[[str], bool]) -> None:
    """Delete each backup for whose text `contains_memory` returns True."""
    for backup in (home.backups / "assistants").glob("*/*.bak"):
        if contains_memory(backup.read_bytes().decode(errors="replace")):
            backup.unlink()


def build_conflict_error(path: Path) -> Conflict:
    return Conflict(f"{path} changed after it was read, so it was left alone; reload and try again")
