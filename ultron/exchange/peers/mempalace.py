"""Reads MemPalace's ChromaDB store, its knowledge graph and its Markdown export."""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ultron.base.errors import InvalidInput
from ultron.base.records import Record
from ultron.base.times import parse_time
from ultron.exchange.peers.rows import build_records, format_relation, map_kind
from ultron.exchange.privacy_columns import is_marked_private
from ultron.kernel.redaction.private_tags import find_private_spans

Drawer = dict[str, Any]
"""A drawer's metadata, with its `id`, `text` and `location`."""

_COLLECTION = "mempalace_drawers"
_METADATA = """
SELECT embedding_id, key, coalesce(string_value, int_value, float_value, bool_value)
FROM embeddings JOIN embedding_metadata USING (id) JOIN segments ON segments.id = segment_id
JOIN collections ON collections.id = segments.collection WHERE name = ? ORDER BY embeddings.id
"""
_TRIPLES = """
SELECT triples.*, source.name AS source_name, target.name AS target_name FROM triples
JOIN entities AS source ON source.id = subject JOIN entities AS target ON target.id = object
ORDER BY triples.rowid
"""
_GLOBAL_WINGS = ("user", "general", "agent", "unknown")
_CHUNK_ID = re.compile(r"(.+)_chunk_(\d+)")
_ROOM_HEADING = re.compile(r"# (.+) / (.+)\n\n(?=## \S+\n\n>)")
_EXPORTED_DRAWER = re.compile(
    r"(?P<id>\S+)\n\n(?P<text>(?:>.*\n)++)\n\| Field \| Value \|\n.*\n"
    r"\| Source \| (?P<source_file>.*) \|\n\| Filed \| (?P<filed_at>.*) \|"
)


def read_store(db: sqlite3.Connection, path: Path) -> Iterator[Record]:
    if not db.execute("SELECT 1 FROM collections WHERE name = ?", [_COLLECTION]).fetchone():
        raise InvalidInput(f"{path} is a ChromaDB store without the collection {_COLLECTION}")
    drawers: dict[str, Drawer] = defaultdict(dict)
    for drawer_id, key, value in db.execute(_METADATA, [_COLLECTION]):
        drawers[drawer_id]["text" if key == "chroma:document" else key] = value
    for drawer_id, drawer in drawers.items():
        drawer |= {"id": drawer_id, "location": f"{path}, drawer {drawer_id}"}
    ordered = sorted(drawers.values(), key=lambda drawer: str(drawer.get("chunk_index")).zfill(9))
    return _convert_drawers(ordered, path)


def read_knowledge_graph(db: sqlite3.Connection, path: Path) -> Iterator[Record]:
    for row in db.execute(_TRIPLES):
        location = f"{path}, triple {row['id']}"
        with Record(location, {}).prefix_errors():
            expires_at = parse_time(row["valid_to"]) if row["valid_to"] else None
        if expires_at is None or expires_at > time.time():
            yield from build_records(
                location,
                format_relation(row["source_name"], row["predicate"], row["target_name"]),
                kind="fact",
                created_at=row["extracted_at"] and f"{row['extracted_at']}Z",  # SQLite's UTC
                expires_at=expires_at,
                origin=str(path),
            )


def is_exported_room(text: str) -> bool:
    return bool(_ROOM_HEADING.match(text)) and "\n| Filed | " in text


def read_exported_room(path: Path, text: str) -> Iterator[Record]:
    if not (heading := _ROOM_HEADING.match(text)):
        raise InvalidInput(f"{path}: expected the heading '# WING / ROOM', followed by drawers")
    drawers = []
    for section in re.split(r"(?m)^## ", text)[1:]:
        location = f"{path}, drawer {section.partition(chr(10))[0][:100]}"
        if not (match := _EXPORTED_DRAWER.match(section)):
            raise InvalidInput(f"{location}: expected a block quote and a Field/Value table")
        drawer = {name: value for name, value in match.groupdict().items() if value != "unknown"}
        drawer["text"] = re.sub(r"(?m)^> ?", "", match["text"])[:-1]
        drawers.append(drawer | {"wing": heading[1], "room": heading[2], "location": location})
    return _convert_drawers(drawers, path)


def _convert_drawers(drawers: Iterable[Drawer], path: Path) -> Iterator[Record]:
    open_private_sources: set[str] = set()
    for drawer in _join_chunks(drawers):
        if drawer.get("is_sentinel") or drawer.get("ingest_mode") == "registry":
            continue
        text, source = drawer["text"], drawer.get("source_file")
        # A mined file is split into drawers, and a private passage can span several of them.
        if source in open_private_sources:
            text = f"<private>{text}"
            open_private_sources.remove(source)
        if source and any(end > len(text) for _, end in find_private_spans(f"{text}\n.")):
            open_private_sources.add(source)
        wing, room = str(drawer.get("wing") or "").removeprefix("wing_"), drawer.get("room")
        yield from build_records(
            drawer["location"],
            text,
            kind=map_kind(room),
            project=None if wing in _GLOBAL_WINGS else wing,
            tags=[] if room == "general" else [room],
            created_at=drawer.get("filed_at"),
            private=is_marked_private(drawer),
            origin=str(path),
        )


def _join_chunks(drawers: Iterable[Drawer]) -> Iterator[Drawer]:
    """MemPalace slices a long drawer at fixed offsets, into rows named ID_chunk_NUMBER."""
    groups: dict[str, dict[int, Drawer]] = defaultdict(dict)
    for drawer in drawers:
        chunk = _CHUNK_ID.fullmatch(drawer["id"])
        groups[chunk[1] if chunk else drawer["id"]][int(chunk[2]) if chunk else 0] = drawer
    for group in groups.values():
        chunks = [group[index] for index in sorted(group)]
        yield chunks[0] | {"text": "".join(str(chunk.get("text") or "") for chunk in chunks)}
