"""Reads the knowledge graph of the reference MCP memory server: its file, or `read_graph`."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ultron.base.records import Record
from ultron.exchange.peers.rows import build_records, convert_row, format_relation, map_kind
from ultron.exchange.privacy_columns import is_marked_private


class _Entity(Struct):
    name: str
    entitytype: str = ""
    observations: list[str] = []


class _Relation(Struct):
    source: str = field(name="from")
    to: str
    relationtype: str


class _Graph(Struct):
    entities: list[dict[str, Any]]
    relations: list[dict[str, Any]]


def matches_row(row: dict[str, Any]) -> bool:
    return row.get("type") in ("entity", "relation") or row.keys() >= {"entities", "relations"}


def convert_record(record: Record, origin: str) -> Iterator[Record]:
    location, row = record
    common = {"origin": origin, "private": is_marked_private(row)}
    common["created_at"] = row.get("createdat")
    if row.get("type") == "entity":
        entity = convert_row(location, row, _Entity)
        category = entity.entitytype
        common |= {"title": entity.name, "tags": [category], "kind": map_kind(category)}
        for text in entity.observations:
            yield from build_records(location, text, entity.name, **common)
        if category and not entity.observations:
            yield from build_records(location, category, entity.name, **common)
    elif row.get("type") == "relation":
        relation = convert_row(location, row, _Relation)
        text = format_relation(relation.source, relation.relationtype, relation.to)
        yield from build_records(location, text, kind="fact", **common)
    else:
        graph = convert_row(location, row, _Graph)
        for row_type, items in (("entity", graph.entities), ("relation", graph.relations)):
            for number, item in enumerate(items, 1):
                fields = {name.lower(): value for name, value in item.items()} | {"type": row_type}
                item_location = f"{location}, {row_type} {number}"
                yield from convert_record(Record(item_location, fields), origin)
