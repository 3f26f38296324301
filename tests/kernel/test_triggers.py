"""`triggers`, `enforcement` and `example_queries` in the kernel."""

import pytest

from support.hooks import find_files_containing, make_fake_key
from support.sync import create_backup, restore_backup
from ultron.base.errors import InvalidInput, PermissionDenied
from ultron.curation.auto_approval import is_eligible
from ultron.kernel.memory import Draft, Memory
from ultron.kernel.verification import verify_store

TEXT = "Never force-push to a shared branch"
PUSH = {"commands": ["git push -f"]}
BLOCK = {"triggers": PUSH, "enforcement": "block"}


def read_fields(brain, memory):
    stored = brain.memories.get(memory.id)
    return stored.triggers, stored.enforcement, stored.example_queries


def test_values_are_normalized_and_redacted(brain):
    key = make_fake_key()
    triggers = {"errors": [f"bad token {key}"], "commands": " git push -f ", "paths": []}
    memory = brain.remember(TEXT, triggers=triggers, example_queries=f"log in\nwith {key}")
    assert list(memory.triggers) == ["commands", "errors"]
    assert memory.triggers["commands"] == ["git push -f"]
    assert memory.example_queries[0].startswith("log in with ")
    assert memory.redacted
    assert find_files_containing(brain.home.root, key) == []
    assert {memory} == {brain.memories.get(memory.id)}
    assert "git push" not in str([tuple(row) for row in brain.store.query("SELECT * FROM events")])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"triggers": {"command": ["make"]}}, "unknown key 'command'"),
        ({"triggers": ["make"]}, "mapping with the keys"),
        ({"triggers": {"commands": [7]}}, "triggers.commands"),
        ({"triggers": {"commands": {"make": 1}}}, "not a mapping"),
        ({"triggers": {"commands": " "}}, "empty"),
        ({"triggers": {"commands": "*"}}, "too broad"),
        ({"triggers": {"commands": "make\nmake test"}}, "single line"),
        ({"triggers": {"paths": "**/*"}}, "too broad"),
        ({"triggers": {"errors": "Error:"}}, "too broad"),
        ({"triggers": {"errors": "x" * 501}}, "500 characters"),
        ({"triggers": {"paths": [f"{number}.py" for number in range(51)]}}, "50 values"),
        ({"example_queries": [""]}, "empty query"),
        ({"example_queries": "x" * 1001}, "1,000 characters"),
        ({"enforcement": "deny"}, "inform, block"),
        ({"enforcement": "block", "triggers": {"errors": "E501"}}, "command or path"),
    ],
)
def test_invalid_values_are_refused(brain, fields, message):
    with pytest.raises(InvalidInput, match=message):
        brain.remember(TEXT, **fields)
    memory = brain.remember(TEXT)
    with pytest.raises(InvalidInput, match=message):
        brain.memories.edit(memory.id, **fields)


def test_an_edit_can_be_undone(brain):
    memory = brain.remember(TEXT, example_queries=["publish"], **BLOCK)
    assert memory.list_flags() == ["block"]
    change = brain.memories.edit(memory.id, triggers={}, enforcement="inform", example_queries=[])
    assert read_fields(brain, memory) == ({}, "inform", ())
    brain.memories.undo(change.batch)
    assert read_fields(brain, memory) == (PUSH, "block", ("publish",))
    assert verify_store(brain.store).problems == []


@pytest.mark.parametrize("actor", ["capture", "mcp", "policy"])
def test_only_the_user_sets_widens_or_approves_a_block(brain, actor):
    service = brain.memories.acting_as(actor)
    informing = brain.propose("Use pnpm", triggers={"commands": "npm"})
    blocking = brain.propose(TEXT, **BLOCK)
    for operation in (
        lambda: service.add([Draft("Use uv", **BLOCK)]),
        lambda: brain.memories.propose(Draft("Use uv", source="capture", **BLOCK)),
        lambda: service.edit(informing.id, enforcement="block"),
        lambda: service.edit(blocking.id, triggers={"commands": "git"}),
        lambda: service.approve(blocking.id),
    ):
        with pytest.raises(PermissionDenied):
            operation()
    assert not is_eligible(Memory("id", source="capture", **BLOCK))


def test_remember_does_not_approve_the_block_of_an_unseen_candidate(brain):
    candidate = brain.propose(TEXT, example_queries="publish", **BLOCK)
    brain.remember(TEXT)
    assert read_fields(brain, candidate) == (PUSH, "inform", ("publish",))


def test_a_successor_inherits_triggers_unless_it_has_its_own(brain):
    old = brain.remember(TEXT, example_queries="publish", **BLOCK)
    plain = brain.propose("Do not rewrite pushed commits")
    change = brain.memories.supersede(old.id, plain.id)
    assert read_fields(brain, plain) == (PUSH, "block", ("publish",))
    brain.memories.undo(change.batch)
    assert read_fields(brain, plain) == ({}, "inform", ())

    specific = brain.propose("Rebase before pushing", triggers={"commands": "git"})
    brain.memories.supersede(old.id, specific.id)
    assert read_fields(brain, specific) == ({"commands": ["git"]}, "inform", ("publish",))


@pytest.mark.parametrize(
    ("is_approved", "commands", "enforcement"),
    [(True, ["git push -f"], "block"), (False, ["git", "git push -f"], "inform")],
)
def test_a_merge_blocks_only_what_was_blocked(brain, is_approved, commands, enforcement):
    part = (brain.remember if is_approved else brain.propose)(TEXT, **BLOCK)
    target = brain.remember("Rebase first", triggers={"commands": "git", "errors": "rejected"})
    brain.memories.merge(part.id, target.id)
    expected = ({"commands": commands, "errors": ["rejected"]}, enforcement, ())
    assert read_fields(brain, target) == expected


@pytest.mark.parametrize("is_backup_offline", [False, True])
def test_forget_erases_the_fields_and_their_quotations(brain, tmp_path, is_backup_offline):
    text, query = "the quokkazork vault is sealed", "how do I open the wombatzork door"
    memory = brain.remember(
        text, triggers={"commands": "numbatzork"}, enforcement="block", example_queries=query
    )
    other = brain.remember(
        "Ask before unlocking",
        evidence=f"I said: {query}",
        triggers={"commands": f"echo {text}", "errors": "EACCES"},
        enforcement="block",
        example_queries=[f"is it true that {text}?", "unlock it"],
    )
    backup = create_backup(brain)
    if is_backup_offline:
        backup = backup.rename(tmp_path / "offline.db")
    brain.forget(memory.id)
    restore_backup(brain, backup)

    assert read_fields(brain, memory) == ({}, "inform", ())
    assert read_fields(brain, other) == ({"errors": ["EACCES"]}, "inform", ("unlock it",))
    for word in ("quokkazork", "wombatzork", "numbatzork"):
        assert find_files_containing(brain.home.root, word) == []
    assert verify_store(brain.store).problems == []


def test_the_memories_view_has_the_fields(brain):
    brain.remember(TEXT, example_queries="publish", **BLOCK)
    [row] = brain.sql(
        "SELECT triggers.commands[1], len(triggers.paths), enforcement, example_queries[1]"
        " FROM memories"
    ).values.tolist()
    assert row == ["git push -f", 0, "block", "publish"]
