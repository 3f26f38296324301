"""One replica's file in a shared directory: a signed header line, then a line for each memory.

A line has an encrypted part for the author's other replicas and, if the memory is active, a
plaintext part for teammates. Lines are authenticated one by one, so anyone can delete one.

Each replica writes its own file, so a file-syncing service never has two writers to reconcile.
The exception is retraction, which removes forgotten and private content from every file.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag

from ultron.base.errors import InvalidInput
from ultron.base.files import read_text, translate_read_errors, write_atomic
from ultron.exchange.sync.identity import Identity, verify_signature
from ultron.exchange.sync.versions import (
    VERSIONED_FIELDS,
    Record,
    Version,
    decode_versions,
    encode_versions,
)

FORMAT = 2
FILE_PATTERN = "*.ultron-sync*"  # also the "conflicted copies" that such services make
PROVENANCE = ("evidence", "origin", "conversation")
"""Fields that are never written in plaintext, nor to a project's directory."""
_encode_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


@dataclass(frozen=True, slots=True)
class Entry:
    """The encrypted part of a row, for the author's replicas: some or all portable fields."""

    fields: dict[str, Any]
    record: Record
    is_format_1: bool = False


@dataclass(frozen=True, slots=True)
class Offer:
    """The plaintext part of a row, for teammates: an active memory."""

    fields: dict[str, Any]
    owner: str | None
    tick: int
    """When it last became active in this scope; compared with `Header.retired`."""


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    entry: Entry | None
    """None if it is encrypted with another author's key."""
    offer: Offer | None
    raw: dict[str, Any] | None = None
    """The JSON object that was read, which is written back unchanged."""


@dataclass(frozen=True, slots=True)
class Header:
    replica: str
    project: dict[str, Any] | None
    """The label of the one project that the file holds; None for a whole brain."""
    withdrawn: list[str] = field(default_factory=list)
    """The forgotten ids that this author wrote. Teammates forget only these."""
    retired: dict[str, int] = field(default_factory=dict)
    """By id, the tick at which a memory that this author wrote stopped being offered."""
    deprecated: dict[str, int] = field(default_factory=dict)
    """The same for teammates' memories that this author deprecated."""
    forgotten: list[str] = field(default_factory=list)
    """All forgotten ids. Encrypted."""
    projects: list[dict[str, Any]] = field(default_factory=list)
    """Each project's name, aliases and the tick of its last rename. Encrypted."""


@dataclass(slots=True)
class ReplicaFile:
    path: Path
    header: Header
    rows: list[Row]
    authors: list[str]
    """The ids whose signatures were verified, the current one first. Format 1 has none."""
    is_own: bool
    """Whether it was written with this replica's `sync.author`."""
    raw_header: dict[str, Any] | None = None
    """The JSON object that was read, which is written back unchanged."""

    @property
    def is_format_1(self) -> bool:
        return not self.authors

    @classmethod
    def read(cls, path: Path, identity: Identity) -> "ReplicaFile":
        with _translate_errors(path):
            lines = read_text(path, encoding="utf-8").split("\n")
            header, *rows = map(json.loads, filter(None, lines))
            if header["format"] > FORMAT:
                raise InvalidInput(f"{path} is from a newer ULTRON; upgrade this one")
            if header["format"] == 1:
                return _parse_format_1(path, header, rows, identity)
            file = _parse_header(path, header, identity)
            file.rows = [file._parse_row(row, identity) for row in rows]
            return file

    def write(self, identity: Identity) -> None:
        rows = [self.raw_header or self._encode_header(identity)]
        rows += (row.raw or self._encode_row(row, identity) for row in self.rows)
        text = "".join(_encode_json(row) + "\n" for row in rows)
        is_new = not self.path.exists()
        if is_new or self.path.read_bytes() != text.encode():
            write_atomic(self.path, text)
        if is_new:  # the file inherits the directory's permissions
            self.path.chmod(self.path.parent.stat().st_mode & 0o666)

    def replace_header(self, **changes: Any) -> None:
        """Change fields of the header. Only its author can sign the result."""
        self.header = replace(self.header, **changes)
        self.raw_header = (
            self.raw_header | changes if self.raw_header and self.is_format_1 else None
        )

    def replace_evidence(self, row: Row, evidence: str, replica: str) -> Row:
        """`row` with `evidence` as a change by `replica`, so that every other replica takes it."""
        assert row.entry is not None
        record = row.entry.record
        version = record.get_version("evidence").advance_clock(replica)
        record = replace(record, versions=record.versions | {"evidence": version})
        fields = row.entry.fields | {"evidence": evidence}
        raw = row.raw | {"fields": fields} if row.raw and self.is_format_1 else None
        return replace(row, entry=replace(row.entry, fields=fields, record=record), raw=raw)

    def _get_context(self, memory_id: str = "") -> str:
        """Associated data that keeps a ciphertext from being valid in another file or line."""
        return _encode_json([self.header.replica, self.header.project, memory_id])

    def _encode_header(self, identity: Identity) -> dict[str, Any]:
        header = asdict(self.header) | {"format": FORMAT, "author": identity.key.id}
        plaintext = _encode_json({name: header.pop(name) for name in ("forgotten", "projects")})
        header["encrypted"] = identity.key.encrypt_text(plaintext, self._get_context())
        signatures = {
            key.id: key.sign_message(_encode_json(header)) for key in identity.signing_keys
        }
        return header | {"signatures": signatures}

    def _encode_row(self, row: Row, identity: Identity) -> dict[str, Any]:
        assert row.entry is not None
        record = row.entry.record
        plaintext = _encode_json(
            [row.entry.fields, encode_versions(record.versions), record.owner, record.retirements]
        )
        encoded: dict[str, Any] = {
            "id": row.id,
            "encrypted": identity.key.encrypt_text(plaintext, self._get_context(row.id)),
        }
        if offer := row.offer:
            encoded |= {"fields": offer.fields, "owner": offer.owner, "tick": offer.tick}
        return encoded

    def _parse_row(self, raw: dict[str, Any], identity: Identity) -> Row:
        memory_id, entry, offer = str(raw["id"]), None, None
        if "fields" in raw:
            offer = Offer(dict(raw["fields"]), raw["owner"] and str(raw["owner"]), int(raw["tick"]))
        if self.is_own:
            plaintext = identity.key.decrypt_text(raw["encrypted"], self._get_context(memory_id))
            fields, encoded, owner, retirements = json.loads(plaintext)
            versions = decode_versions(encoded, filter(fields.__contains__, VERSIONED_FIELDS))
            entry = Entry(fields, Record(versions, owner, retirements))
        return Row(memory_id, entry, offer, raw)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    with translate_read_errors(path):
        try:
            yield
        except InvalidTag as error:
            raise InvalidInput(f"{path} has a line that its author did not write") from error
        except (KeyError, TypeError, AttributeError, OverflowError) as error:
            raise InvalidInput(f"{path} is not a replica's file") from error


def _parse_header(path: Path, raw: dict[str, Any], identity: Identity) -> ReplicaFile:
    message = _encode_json({name: value for name, value in raw.items() if name != "signatures"})
    authors = list(dict.fromkeys([raw["author"], *raw["signatures"]]))
    if not all(
        verify_signature(author_id, raw["signatures"][author_id], message) for author_id in authors
    ):
        raise InvalidInput(f"{path} has an invalid signature, so it was not read")
    retired, deprecated = (
        {memory_id: int(tick) for memory_id, tick in raw[name].items()}
        for name in ("retired", "deprecated")
    )
    withdrawn = list(map(str, raw["withdrawn"]))
    header = Header(
        str(raw["replica"]), _parse_label(raw["project"]), withdrawn, retired, deprecated
    )
    file = ReplicaFile(path, header, [], authors, authors[0] == identity.key.id, raw)
    if file.is_own:
        plaintext = identity.key.decrypt_text(raw["encrypted"], file._get_context())
        file.header = replace(header, **json.loads(plaintext))
    return file


def _parse_label(raw: Any) -> dict[str, Any] | None:
    if raw is None:
        return None
    lists = {name: list(map(str, value)) for name, value in raw.items() if name != "name"}
    return lists | {"name": str(raw["name"])}


def _parse_format_1(
    path: Path, raw: dict[str, Any], raw_rows: list[dict[str, Any]], identity: Identity
) -> ReplicaFile:
    """Format 1 is plaintext and unsigned, with one version for all the fields of a memory."""
    forgotten, withdrawn = (list(map(str, raw[name])) for name in ("forgotten", "withdrawn"))
    header = Header("", _parse_label(raw["project"]), withdrawn, forgotten=forgotten)
    rows = []
    for raw_row in raw_rows:
        memory_id = str(raw_row["id"])
        version = Version.from_format_1(raw_row["stamp"], raw_row["seen"])
        fields = dict(raw_row["fields"] or {"sensitivity": "private"})
        fields.pop("enforcement", None)  # an unsigned file must not set a block
        versions = dict.fromkeys(filter(fields.__contains__, VERSIONED_FIELDS), version)
        offer = None
        if fields.get("status") == "active":
            offer = Offer(fields, None, version.tick)
        elif fields.get("source", "sync") != "sync":
            header.retired[memory_id] = version.tick
        rows.append(Row(memory_id, Entry(fields, Record(versions), True), offer, raw_row))
    return ReplicaFile(path, header, rows, [], raw["author"] == identity.key.legacy_id, raw)
