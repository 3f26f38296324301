"""`triggers`, `enforcement` and `example_queries` in import, export and sync."""

import json
from contextlib import ExitStack

import pytest

import ultron
from support.hooks import find_files_containing
from support.sync import pair_replicas, read_state, sync_all
from ultron.exchange.importing import import_file
from ultron.kernel.verification import verify_store

TEXT = "Never force-push to a shared branch"
FIELDS = {
    "triggers": {"paths": ["src/*.{ts,tsx}"], "commands": ["cat a | sh; ls"], "errors": ['"x", y']},
    "enforcement": "block",
    "example_queries": ("=publish, then tag", "发布；然后"),
}


@pytest.fixture
def brains(tmp_path):
    with ExitStack() as stack:
        yield [stack.enter_context(ultron.open(tmp_path / name, embedded=True)) for name in "ab"]


def read_fields(brain, memory_id):
    memory = brain.memories.get(memory_id)
    return {name: getattr(memory, name) for name in ("status", *FIELDS)}


@pytest.mark.parametrize("output_format", ["jsonl", "csv"])
def test_an_exported_block_is_active_only_with_approve(brain, brains, cli, tmp_path, output_format):
    memory = brain.remember(TEXT, **FIELDS)
    path = tmp_path / f"export.{output_format}"
    path.write_bytes(cli("export", "--format", output_format).stdout_bytes)
    restored, teammate = brains
    teammate.remember("Prices are in cents")

    assert import_file(restored, path).pending_blocks == [memory.id]
    assert read_fields(restored, memory.id) == FIELDS | {"status": "proposed"}
    for target in brains:
        assert import_file(target, path, approve=True).blocking == [memory.id]
        assert read_fields(target, memory.id) == FIELDS | {"status": "active"}
    assert verify_store(teammate.store).problems == []


def test_a_row_without_a_block_does_not_approve_one(brain, cli, tmp_path):
    for row, options in (({"text": TEXT} | FIELDS, []), ({"text": TEXT}, ["--approve"])):
        (tmp_path / "in.jsonl").write_text(json.dumps(row))
        cli("import", tmp_path / "in.jsonl", *options)
    assert [memory.enforcement for memory in brain.inbox()] == ["block"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", 'text,Trigger commands,Example queries\nUse pnpm,"npm i\nyarn","add x, y"\n'),
        (
            "in.md",
            "---\ntriggers:\n  commands: [npm i, yarn]\nexample_queries: add x, y\n---\nUse pnpm\n",
        ),
    ],
)
def test_columns_and_front_matter_are_imported(brain, cli, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    cli("import", tmp_path / name)
    [memory] = brain.inbox()
    assert memory.triggers == {"commands": ["npm i", "yarn"]}
    assert memory.example_queries == ("add x, y",)


def test_an_invalid_cell_names_its_line(cli, tmp_path):
    (tmp_path / "in.csv").write_text("text,triggers\nUse pnpm,npm\n")
    assert "line 2: triggers: expected a JSON" in cli("import", tmp_path / "in.csv", code=1).output


def test_an_export_omits_a_history_whose_triggers_quote_private_text(brain, cli):
    secret = "the quokkazork vault is sealed"
    brain.remember(secret, sensitivity="private")
    memory = brain.remember(TEXT, triggers={"errors": secret})
    brain.memories.edit(memory.id, triggers={})
    assert "quokkazork" not in cli("export").stdout


@pytest.mark.parametrize(("is_paired", "status"), [(True, "active"), (False, "proposed")])
def test_a_synced_block_is_active_only_on_own_replicas(brains, tmp_path, is_paired, status):
    if is_paired:
        pair_replicas(*brains)
    memory = brains[0].remember(TEXT, **FIELDS)
    sync_all(brains, tmp_path / "shared")
    assert read_fields(brains[1], memory.id) == FIELDS | {"status": status}
    brains[0].forget(memory.id)
    sync_all(brains, tmp_path / "shared")
    assert find_files_containing(tmp_path, "cat a | sh") == []


def test_a_teammate_cannot_turn_an_approved_copy_into_a_block(brains, tmp_path):
    memory = brains[0].remember(TEXT)
    sync_all(brains, tmp_path / "shared")
    brains[1].approve(memory.id)
    brains[0].memories.edit(memory.id, **FIELDS)
    sync_all(brains, tmp_path / "shared")
    assert brains[1].memories.where("status = 'active' AND enforcement = 'block'") == []


@pytest.mark.parametrize(
    ("concurrent_change", "expected"),
    [
        (lambda memories, id_: memories.edit(id_, triggers={}), ("proposed", "inform")),
        (lambda memories, id_: memories.approve(id_), ("proposed", "block")),
    ],
)
def test_concurrent_changes_do_not_combine_into_a_block(
    brains, tmp_path, concurrent_change, expected
):
    pair_replicas(*brains)
    memory = brains[0].propose(TEXT, triggers={"commands": "git push -f"})
    sync_all(brains, tmp_path / "shared")
    brains[0].memories.edit(memory.id, enforcement="block")
    concurrent_change(brains[1].memories, memory.id)
    assert memory.id in sync_all(brains, tmp_path / "shared")
    merged = brains[0].memories.get(memory.id)
    assert (merged.status, merged.enforcement) == expected
    assert read_state(brains[0]) == read_state(brains[1])
