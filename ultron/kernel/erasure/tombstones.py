"""forgotten.jsonl: the permanent, text-free record from which a restore repeats each forget."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from zlib import crc32

from ultron.base.files import open_owner_only
from ultron.base.home import Home
from ultron.kernel.duplicates import normalize_text
from ultron.kernel.erasure.database import Erasure
from ultron.kernel.erasure.journal import sync_directory
from ultron.kernel.events import hash_content
from ultron.kernel.memory import Memory
from ultron.kernel.quotes import MIN_QUOTE_BYTES
from ultron.kernel.store import Store


@dataclass(frozen=True, slots=True)
class Tombstone:
    memory_id: str
    fingerprints: list[str]
    project: str | None = None
    salt: str = ""
    text_digests: list[str] = field(default_factory=list)
    """Salted hashes of the verbatim texts."""
    signatures: list[tuple[str, int, int, str]] = field(default_factory=list)
    """Per normalised phrase: its field name, prefix checksum, length in bytes and salted hash."""


def read_tombstones(home: Home) -> dict[str, Tombstone]:
    tombstones = {}
    if get_tombstone_path(home).exists():
        for line in get_tombstone_path(home).read_bytes().splitlines():
            with suppress(ValueError):  # an empty line, or one truncated by a crash
                tombstone = Tombstone(*json.loads(line))
                tombstones[tombstone.memory_id] = tombstone
    return tombstones


def append_tombstones(home: Home, erasure: Erasure) -> None:
    """Durably record those memories of `erasure` that have no tombstone yet."""
    revisions = defaultdict(list)
    for revision in erasure.revisions:
        revisions[revision.id].append(revision)
    recorded = read_tombstones(home)
    # One salt for the file lets a search hash each window once, however many phrases begin alike.
    salt = next(
        (tombstone.salt for tombstone in recorded.values() if tombstone.salt), os.urandom(16).hex()
    )
    with open(get_tombstone_path(home), "a", encoding="utf-8", opener=open_owner_only) as file:
        for memory_id, fingerprints in erasure.fingerprints.items():
            if memory_id not in recorded:
                tombstone = _build_tombstone(revisions[memory_id], fingerprints, salt)
                file.write(f"\n{json.dumps(astuple(tombstone))}")
        file.flush()
        os.fsync(file.fileno())
    sync_directory(home.root)


def find_forgotten_phrases(store: Store, tombstones: Iterable[Tombstone]) -> list[Memory]:
    """The forgotten phrases that `store` contains, each as a revision of the forgotten memory."""
    by_checksum, by_digest = defaultdict(set), defaultdict(list)
    for tombstone in tombstones:
        for field_name, checksum, length, digest in tombstone.signatures:
            by_checksum[checksum].add((tombstone.salt, length))
            by_digest[digest].append((tombstone, field_name))
    if not by_checksum:
        return []
    selects = [
        f"SELECT json_extract(body, '$.{name}') FROM wordings"
        for name in ("text", "title", "evidence")
    ]
    selects += (
        f"SELECT atom FROM wordings, json_tree(body, '$.{name}')"
        for name in ("triggers", "example_queries")
    )
    selects += (f'SELECT "{c}" FROM "{t}"' for t, c in store.query("SELECT * FROM erasable"))
    phrases = set()
    with store.snapshot() as db:
        for (value,) in db.execute(" UNION ".join(selects)):
            content = normalize_text(value).encode() if isinstance(value, str) else b""
            for start in range(max(len(content) - MIN_QUOTE_BYTES, 0) + 1):
                for salt, length in by_checksum.get(compute_checksum(content, start), ()):
                    phrase = content[start : start + length].decode(errors="replace")
                    for tombstone, field_name in by_digest.get(hash_content(salt, phrase), ()):
                        text, evidence = (phrase, None) if field_name == "text" else ("", phrase)
                        phrases.add((tombstone.memory_id, tombstone.project, text, evidence))
    return [
        Memory(memory_id, text, project=project, evidence=evidence)
        for memory_id, project, text, evidence in phrases
    ]


def _build_tombstone(revisions: list[Memory], fingerprints: list[str], salt: str) -> Tombstone:
    phrases = {
        # Example queries are erased in the same way as evidence.
        ("text" if phrase == revision.text else "evidence", normalize_text(phrase))
        for revision in revisions
        for phrase in revision.list_phrases()
    }
    signatures = [
        (name, compute_checksum(text.encode()), len(text.encode()), hash_content(salt, text))
        for name, text in phrases
    ]
    digests = {hash_content(salt, revision.text) for revision in revisions if revision.text}
    last = revisions[-1]
    return Tombstone(last.id, fingerprints, last.project, salt, sorted(digests), signatures)


def compute_checksum(content: bytes, start: int = 0) -> int:
    """16 bits of a 12-byte prefix: enough to skip most offsets, too few to determine the bytes."""
    return crc32(content[start : start + MIN_QUOTE_BYTES]) & 0xFFFF


def get_tombstone_path(home: Home) -> Path:
    return home.root / "forgotten.jsonl"
