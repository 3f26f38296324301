import json
import os
import pickle
import sqlite3
from contextlib import closing

import pytest
from qdrant_client import QdrantClient, models

from support.repositories import create_repository
from ultron.base.errors import InvalidInput

KEY = "ghp_" + "k3Jd9Xw2" * 4 + "Qz7L"
TIMESTAMP, SECONDS = "2026-12-01T09:00:00Z", 1796115600
MEM0_ROWS = [
    {"memory": "Prefers pnpm over npm", "created_at": TIMESTAMP},
    {"memory": "Deploys on Tuesday", "metadata": {"project": "shop", "tags": ["ops"]}},
    {"memory": "The salary is 90k", "metadata": {"private": True}},
    {"memory": "The office is closed", "expiration_date": "2020-01-01"},
    {"memory": "Releases are frozen", "expiration_date": "2100-01-01"},
]
OBSERVATIONS = [
    {
        "id": 7,
        "type": "bugfix",
        "project": "shop/feature-worktree",
        "memory_session_id": "m1",
        "title": "Cart rounding",
        "narrative": "Totals were floats.",
        "facts": '["Totals are cents"]',
        "concepts": '["gotcha"]',
        "files_modified": '["cart.py"]',
        "created_at": TIMESTAMP,
    },
    {"id": 8, "type": "sensitive", "project": "shop", "title": "The vendor is leaving"},
]
SUMMARIES = [{"id": 1, "project": "shop", "request": "Fix the cart", "learned": "Avoid floats"}]
SESSIONS = [{"id": 1, "memory_session_id": "m1", "content_session_id": "session-1"}]
NOTE = f"""\
---
title: Cart service
type: note
permalink: cart-service
tags: [shop]
created: {TIMESTAMP}
---

# Cart service

It was split from the monolith in the second year of the company.

## Observations
- [decision] Carts are kept for thirty days,
  then deleted #retention
- [network] Listens on port 8041 behind [[Gateway]]
- [fact] @effective[2020-01-01,2021-01-01) Uses Redis
- [fact] The token is {KEY}
<private>
- [fact] The owner is leaving
</private>

## Relations
- depends_on [[Orders database]]
"""


def write_json(path, *values):
    path.write_text("\n".join(map(json.dumps, values)))
    return path


def write_database(path, **tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        for table, rows in tables.items():
            columns = list(dict.fromkeys(name for row in rows for name in row))
            db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            db.executemany(insert, [list(map(row.get, columns)) for row in rows])
    return path


def import_twice(brain, path, **options):
    """Return the memories by text, after checking idempotence and that `path` is unmodified."""
    directory = path if path.is_dir() else path.parent
    before = {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}
    brain.import_path(path, **options)
    assert brain.import_path(path, **options).imported.added == 0
    assert {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()} == before
    rows = brain.store.query("SELECT id FROM memories ORDER BY rowid")
    memories = [brain.memories.get(row["id"]) for row in rows]
    return {memory.text: memory for memory in memories}


@pytest.mark.parametrize("layout", ["results", "array", "qdrant"])
def test_mem0(brain, tmp_path, layout):
    if layout == "qdrant":
        with closing(QdrantClient(path=str(path := tmp_path / "qdrant"))) as client:
            client.create_collection("mem0", models.VectorParams(size=1, distance="Dot"))
            for index, row in enumerate(MEM0_ROWS):
                payload = row | row.get("metadata", {}) | {"data": row["memory"]}
                client.upsert("mem0", [models.PointStruct(id=index, vector=[1], payload=payload)])
    else:
        rows = [row | {"id": f"id-{index}", "hash": "0"} for index, row in enumerate(MEM0_ROWS)]
        path = write_json(tmp_path / "a.json", rows if layout == "array" else {"results": rows})
    memories = import_twice(brain, path)
    preference, schedule, salary, freeze = memories.values()
    assert (preference.kind, preference.created_at) == ("preference", SECONDS)
    assert (schedule.project, schedule.tags) == (brain.projects.require("shop").id, ("ops",))
    assert (salary.sensitivity, freeze.expires_at) == ("private", 4102531200)


def test_qdrant_pickle_runs_no_code(brain, tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    path = write_database(
        tmp_path / "a.sqlite", points=[{"point": pickle.dumps(DirectoryCreator())}]
    )
    with pytest.raises(InvalidInput, match="point 1: not a Qdrant point"):
        brain.import_path(path)
    assert not (tmp_path / "created").exists()


def test_mem0_history_is_replayed_into_candidates(brain, tmp_path):
    events = [("a", "ADD", "Uses Node 18"), ("b", "ADD", "Uses Vim")]
    events += [("a", "UPDATE", "Uses Node 22"), ("b", "DELETE", None)]
    common = {"created_at": TIMESTAMP, "updated_at": None, "is_deleted": 0}
    rows = [
        dict(zip(("memory_id", "event", "new_memory"), e, strict=True)) | common for e in events
    ]
    write_database(tmp_path / "history.db", history=rows)
    [memory] = import_twice(brain, tmp_path, approve=True).values()
    assert (memory.text, memory.status, memory.created_at) == ("Uses Node 22", "proposed", SECONDS)


@pytest.mark.parametrize("layout", ["export", "database"])
def test_claude_mem(brain, tmp_path, layout):
    if layout == "export":
        export = {"observations": OBSERVATIONS, "summaries": SUMMARIES, "sessions": SESSIONS}
        (path := tmp_path / "export.json").write_text(json.dumps(export, indent=2))
    else:
        tables = {"session_summaries": SUMMARIES, "sdk_sessions": SESSIONS}
        path = write_database(
            tmp_path / "claude-mem.db", observations=OBSERVATIONS, **tables
        ).parent
    fix, sensitive, summary = import_twice(brain, path).values()
    assert fix.text == "Totals were floats.\n\n- Totals are cents\n\nFiles: cart.py"
    assert (fix.title, fix.kind, fix.tags) == ("Cart rounding", "fix", ("gotcha",))
    assert (fix.created_at, fix.conversation) == (SECONDS, "session-1")
    assert fix.project == summary.project == brain.projects.require("shop").id
    assert (sensitive.text, sensitive.sensitivity) == ("The vendor is leaving", "private")
    assert summary.text == "Request: Fix the cart\n\nLearned: Avoid floats"
    assert summary.kind == "summary"


@pytest.mark.parametrize("layout", ["lines", "graph"])
def test_mcp_memory_server(brain, tmp_path, layout):
    observations = ["Listens on port 8041", "Cart keeps items", "<private>Is for sale</private>"]
    entity = {"name": "cart", "entityType": "service", "observations": observations}
    relation = {"from": "cart", "to": "orders", "relationType": "writes_to"}
    rows = [entity | {"type": "entity"}, relation | {"type": "relation"}]
    if layout == "graph":
        rows = [{"entities": [entity], "relations": [relation]}]
    memories = import_twice(brain, write_json(tmp_path / "memory.json", *rows))
    assert [*memories] == [
        "cart: Listens on port 8041",
        "Cart keeps items",
        "cart writes to orders",
    ]
    assert memories["Cart keeps items"].tags == ("service",)


def test_basic_memory(brain, tmp_path):
    repository = tmp_path / "shop"
    create_repository(repository)
    (repository / "notes").mkdir()
    (repository / "notes/cart.md").write_text(NOTE)
    (repository / "notes/old.md").write_text(
        NOTE.replace("title: Cart", "status: archived\ntitle: X")
    )
    decision, port, token, relation, prose = import_twice(brain, repository / "notes").values()
    assert decision.text == "Cart service: Carts are kept for thirty days, then deleted"
    assert (decision.kind, decision.created_at) == ("decision", SECONDS)
    assert decision.project == brain.projects.require("shop").id
    assert (set(decision.tags), set(port.tags)) == ({"shop", "retention"}, {"shop", "network"})
    assert port.text == "Cart service: Listens on port 8041 behind Gateway"
    assert KEY not in token.text
    assert token.redacted
    assert relation.text == "Cart service depends on Orders database"
    assert prose.text.startswith("Cart service: It was split")


def test_mempalace_store(brain, tmp_path):
    drawers = {
        "a_chunk_000001": {"chroma:document": "rty days.", "chunk_index": 1},
        "a_chunk_000000": {"chroma:document": "Carts last thi", "chunk_index": 0},
        "b": {"chroma:document": "Plans <private>are", "source_file": "x", "chunk_index": 0},
        "c": {"chroma:document": "secret</private> exist", "source_file": "x", "chunk_index": 1},
        "d": {"chroma:document": "[registry] x", "ingest_mode": "registry"},
    }
    common = {"wing": "wing_shop", "room": "decisions", "filed_at": TIMESTAMP}
    empty_values = dict.fromkeys(("int_value", "float_value", "bool_value"))
    write_database(
        tmp_path / "palace/chroma.sqlite3",
        collections=[{"id": "c", "name": "mempalace_drawers"}],
        segments=[{"id": "s", "collection": "c"}],
        embeddings=[{"id": name, "segment_id": "s", "embedding_id": name} for name in drawers],
        embedding_metadata=[
            {"id": name, "key": key, "string_value": value} | empty_values
            for name, drawer in drawers.items()
            for key, value in (drawer | common).items()
        ],
    )
    triple = {"id": "t", "subject": "Kai", "object": "Orion", "extracted_at": None}
    write_database(
        tmp_path / "knowledge_graph.sqlite3",
        entities=[{"id": name, "name": name} for name in ("Kai", "Orion")],
        triples=[
            triple | {"predicate": "works_on", "source_closet": None},
            triple | {"predicate": "leads", "valid_to": "2020-01-01"},
        ],
    )
    memories = import_twice(brain, tmp_path)
    assert list(memories) == ["Carts last thirty days.", "Plans", "exist", "Kai works on Orion"]
    memory = memories["Carts last thirty days."]
    assert (memory.kind, memory.created_at, memory.tags) == ("decision", SECONDS, ("decisions",))
    assert memory.project == brain.projects.require("shop").id


def test_mempalace_export(brain, tmp_path):
    (tmp_path / "index.md").write_text("# Palace Export — 2027-01-01\n")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/auth.md").write_text(
        "# shop / auth\n\n## drawer_1\n\n> We chose Clerk.\n> \n> ## Why\n\n| Field | Value |\n"
        f"|---|---|\n| Source | unknown |\n| Filed | {TIMESTAMP} |\n| Added by | mcp |\n\n---\n\n"
    )
    [memory] = import_twice(brain, tmp_path).values()
    assert memory.text == "We chose Clerk.\n\n## Why"
    assert (memory.tags, memory.created_at) == (("auth",), SECONDS)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"results": [{"memory": "Valid"}, {"memory": 3}]}], r"memory 2: .*\$\.memory"),
        ([{"results": [{"memory": "Valid", "created_at": "soon"}]}], "memory 1: created_at"),
        ([{"summaries": [], "observations": [{"id": 9}]}], "observation id 9: .*type"),
        ([{"type": "entity", "name": "a"}, {"type": "relation", "to": "a"}], "line 2: .*from"),
    ],
)
def test_invalid_row_is_named_and_nothing_is_stored(brain, tmp_path, rows, expected):
    with pytest.raises(InvalidInput, match=expected):
        brain.import_path(write_json(tmp_path / "export.json", *rows))
    assert not brain.store.query("SELECT id FROM memories")


def test_forgotten_observation_is_not_imported_again(brain, tmp_path):
    entity = {"type": "entity", "name": "cart", "observations": ["Listens on port 8041"]}
    [memory] = import_twice(brain, path := write_json(tmp_path / "memory.jsonl", entity)).values()
    brain.forget(memory.id)
    result = brain.import_path(path).imported
    assert (result.added, result.forgotten) == (0, 1)


def test_similar_files_of_other_origin_are_not_converted(brain, tmp_path):
    row = {"type": "entity", "text": "An order has lines", "name": "order"}
    brain.import_path(write_json(tmp_path / "rows.jsonl", row))
    text = "The documentation site is built from this directory every night."
    (tmp_path / "page.md").write_text(f"---\ntitle: A\ntype: page\npermalink: /a/\n---\n{text}\n")
    assert list(import_twice(brain, tmp_path / "page.md")) == [row["text"], text]
