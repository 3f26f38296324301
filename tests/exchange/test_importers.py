import json
import re
import sqlite3
from contextlib import closing

import pytest

from support.repositories import create_repository
from support.transcripts import Claude, append_lines
from ultron.base.errors import InvalidInput
from ultron.clients.registry import DEFAULT_CLIENT
from ultron.exchange import control_center
from ultron.exchange.importing import import_drafts
from ultron.exchange.sources import import_path
from ultron.kernel.memory import UNASSIGNED

KEY = "ghp_" + "k3Jd9Xw2" * 4 + "Qz7L"
INSTRUCTIONS = f"""\
# CLAUDE.md

This file provides guidance to Claude Code when working with code in this repository.

@docs/more.md
<!-- a note to editors -->

## Style
- Never push without asking me first, whatever the branch
- Prices are integer cents, in every table and every API
  - except in the CSV export
- Tabs

Before a release, always:
- run the slow suite against the replica
- tell the support team in their channel

## Testing
```sh
# not a heading
make test
```

| Service | Port |
|---|---|
| search | 7700 |

<private>

The founder is leaving in March.

</private>

The mirror is reached with the token {KEY} from CI.
"""


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture
def shop(tmp_path):
    return create_repository(tmp_path / "my_shop.v2", None)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_instructions_become_self_contained_memories(brain, shop, saved):
    (shop / "CLAUDE.md").write_bytes(saved(INSTRUCTIONS).encode())
    write_file(shop / "README.md", "A shop that sells things to people on the web.")
    import_path(brain, brain.engine, shop)
    *drafts, last = brain.memories.inbox()
    assert [(draft.kind, draft.text) for draft in drafts] == [
        ("rule", "Never push without asking me first, whatever the branch"),
        (
            "fact",
            "Prices are integer cents, in every table and every API\n  - except in the CSV export",
        ),
        ("fact", "Style: Tabs"),
        ("preference", "Before a release, always: run the slow suite against the replica"),
        ("preference", "Before a release, always: tell the support team in their channel"),
        ("fact", "Testing:\n```sh\n# not a heading\nmake test\n```"),
        ("fact", "Testing: Service: search; Port: 7700"),
    ]
    assert last.redacted
    assert KEY not in last.text
    assert {draft.project for draft in drafts} == {brain.projects.find_by_directory(shop).id}


@pytest.mark.parametrize("has_transcript", [True, False])
def test_auto_memory_goes_to_its_project_once(brain, shop, has_transcript):
    files = (
        DEFAULT_CLIENT.get_directory(brain.home)
        / "projects"
        / re.sub(r"[^a-zA-Z0-9]", "-", str(shop))
    )
    note = "Use the real database in tests.\n\n**Why:** a mock hid a broken migration."
    write_file(files / "memory/tests.md", f"---\nname: No mocks\ntype: feedback\n---\n\n{note}\n")
    write_file(files / "memory/MEMORY.md", "- [No mocks](tests.md) — use the real database\n")
    write_file(
        DEFAULT_CLIENT.get_directory(brain.home) / "CLAUDE.md", "I read diffs on a narrow screen."
    )
    write_file(
        DEFAULT_CLIENT.get_directory(brain.home) / "skills/pdf/SKILL.md", "A skill is no memory."
    )
    if has_transcript:
        append_lines(files / "s.jsonl", Claude(shop).build_prompt("hi"))

    def import_assistant_files():
        return brain.sources.add(DEFAULT_CLIENT.get_directory(brain.home)).added

    assert (import_assistant_files(), import_assistant_files()) == (2, 0)
    assert {memory.text: memory.project for memory in brain.inbox()} == {
        note: brain.projects.find_by_directory(shop).id,
        "I read diffs on a narrow screen.": None,
    }


def test_control_center_import_keeps_statuses_projects_and_pins_and_is_read_only(brain, tmp_path):
    path = tmp_path / "brain.db"
    items = [
        (
            "a",
            "constraint",
            "project",
            "shop",
            "Use cents",
            "Use cents everywhere",
            "active",
            1,
            None,
        ),
        ("b", "fact", "global", None, "Port 1", None, "deprecated", 0, "c"),
        ("c", "novel", "global", None, None, f"The token is {KEY}", "active", 0, None),
        ("d", "task", "project", "shop", "Old task", None, "stale", 0, None),
        ("e", "fact", "global", None, None, None, "active", 0, None),
    ]
    candidates = [
        ("f", "decision", "project", "Use Vite", json.dumps(["project:web", "ui"]), "pending"),
        ("g", "fact", "global", "Use cents", None, "approved"),
    ]
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL;"
            "CREATE TABLE memory_items (id, type, scope, project_id, summary, content, status,"
            " pinned, superseded_by, created_at DEFAULT 1767225600000, qdrant_point_id);"
            "CREATE TABLE memory_candidates (id, proposed_type, proposed_scope, proposed_summary,"
            " proposed_tags, status, created_at)"
        )
        db.executemany("INSERT INTO memory_items VALUES (?,?,?,?,?,?,?,?,?,1767225600000,0)", items)
        db.executemany("INSERT INTO memory_candidates VALUES (?,?,?,?,?,?,0)", candidates)
        before = {file: file.read_bytes() for file in tmp_path.iterdir()}
        added = [
            import_drafts(brain, control_center.read_drafts(path, brain.home)).added
            for _ in range(2)
        ]
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before

    assert added == [5, 0]
    names, get = brain.projects.get_names(), brain.memories.get
    assert [(m.status, m.kind, names.get(m.project), m.pinned) for m in map(get, "abcdf")] == [
        ("active", "rule", "shop", True),
        ("superseded", "fact", None, False),
        ("active", "fact", None, False),
        ("deprecated", "task", "shop", False),
        ("proposed", "decision", "web", False),
    ]
    assert (get("a").text, get("a").created_at) == ("Use cents everywhere", 1767225600)
    assert (get("b").superseded_by, get("f").tags) == ("c", ("ui",))
    assert KEY not in get("c").text


def test_another_database_is_refused_by_name(brain):
    with pytest.raises(InvalidInput, match=r"not a readable brain\.db of ULTRON Control Center"):
        control_center.read_drafts(brain.home.database, brain.home)


def write_control_center_database(path, **columns):
    row = {"id": "a", "type": "codebase_fact", "scope": "project", "status": "active"}
    row |= {"summary": "Rounds to cents", "created_at": 1767225600000, "qdrant_point_id": None}
    row |= columns
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(f"CREATE TABLE memory_items ({', '.join(row)})")
        db.execute("CREATE TABLE memory_candidates (proposed_type, proposed_scope, created_at)")
        db.execute(f"INSERT INTO memory_items VALUES ({','.join('?' * len(row))})", [*row.values()])
    return path


@pytest.mark.parametrize("was_imported_without_location", [False, True])
def test_a_code_fact_keeps_its_location(brain, tmp_path, was_imported_without_location):
    path = tmp_path / "old.db"
    if was_imported_without_location:
        import_path(brain, brain.engine, write_control_center_database(path, project_id="shop"))
    location = {"symbol": "round_total", "file_path": "src/cart.py", "line": 42}
    write_control_center_database(path, project_id="shop", signature="def f(x) -> int", **location)
    import_path(brain, brain.engine, path)
    assert [memory.text for memory in brain.memories.where("true")] == [
        "Rounds to cents\n\nSymbol: round_total\nFile: src/cart.py:42\nSignature: def f(x) -> int"
    ]
    assert [hit.id for hit in brain.search("round_total", "shop")] == ["a"]


def test_a_project_row_without_a_project_is_an_unassigned_candidate(brain, tmp_path):
    path = write_control_center_database(tmp_path / "old.db")
    report = import_path(brain, brain.engine, path, approve=True).imported
    memory = brain.memories.get("a")
    assert (report.unassigned, memory.status, memory.project) == (1, "proposed", UNASSIGNED)
    assert brain.projects.list_all() == []

    import_path(brain, brain.engine, path, project="shop")
    memory = brain.memories.get("a")
    assert (memory.status, brain.projects.get(memory.project).name) == ("active", "shop")


@pytest.mark.parametrize(("project", "expected"), [("shop", "shop"), (":global", None)])
def test_the_project_option_assigns_such_a_row(brain, tmp_path, project, expected):
    import_path(
        brain, brain.engine, write_control_center_database(tmp_path / "old.db"), project=project
    )
    memory = brain.memories.get("a")
    assert (memory.status, memory.project and brain.projects.get(memory.project).name) == (
        "active",
        expected,
    )


def test_front_matter_marks_a_file_as_private(brain, tmp_path):
    (tmp_path / "pay.md").write_text("---\nprivate: true\n---\n- Salaries are reviewed in March\n")
    import_path(brain, brain.engine, tmp_path / "pay.md")
    assert [memory.sensitivity for memory in brain.inbox()] == ["private"]
