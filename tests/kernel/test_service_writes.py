import pytest

import ultron
from ultron import InvalidInput, NotFound, PermissionDenied
from ultron.kernel.memory import UNASSIGNED, Draft
from ultron.kernel.service import MemoryService


@pytest.mark.parametrize("changes", [{"status": "active"}, {"origin": "notes.md"}])
def test_editing_a_read_only_field_is_rejected(brain, changes):
    candidate = brain.propose("Use tabs")
    with pytest.raises(InvalidInput, match="cannot be edited"):
        brain.memories.edit(candidate.id, **changes)
    assert brain.memories.get(candidate.id) == candidate


def test_a_candidate_without_a_project_cannot_be_approved(brain):
    brain.memories.propose(Draft("Use tabs", id="tabs", project=UNASSIGNED))
    with pytest.raises(InvalidInput, match="has no project yet"):
        brain.approve(["tabs"])
    assert brain.memories.get("tabs").status == "proposed"


def test_a_merge_replaces_the_text_only_if_one_is_given(brain):
    target, first, second = map(brain.remember, ("Use tabs", "Indent with tabs", "No spaces"))
    brain.memories.merge([first.id], target.id)
    assert brain.memories.get(target.id).text == "Use tabs"
    brain.memories.merge([second.id], target.id, text="Use tabs, never spaces")
    assert brain.memories.get(target.id).text == "Use tabs, never spaces"


def test_a_memory_cannot_be_added_as_forgotten(brain):
    with pytest.raises(InvalidInput, match="cannot be added as forgotten"):
        brain.memories.add([Draft("Use tabs")], "forgotten")


def test_an_unknown_project_id_is_rejected(brain):
    memory = brain.remember("Use tabs")
    with pytest.raises(NotFound, match="no project with the id 'missing'"):
        brain.memories.move([memory.id], "missing")
    with pytest.raises(NotFound, match="no project with the id 'missing'"):
        brain.memories.propose(Draft("Use cents", project="missing"))


def test_a_merge_keeps_the_privacy_and_pin_of_its_sources(brain):
    target = brain.remember("Use tabs")
    private = brain.remember("Indent with tabs", sensitivity="private")
    pinned = brain.remember("No spaces", pinned=True)
    brain.memories.merge([private.id, pinned.id], target.id)
    merged = brain.memories.get(target.id)
    assert (merged.sensitivity, merged.pinned) == ("private", True)


@pytest.mark.parametrize(("proposed_kind", "expected"), [("rule", "fact"), ("fix", "fix")])
def test_remembering_a_candidates_text_keeps_its_kind_unless_a_rule(brain, proposed_kind, expected):
    candidate = brain.propose("Use tabs", kind=proposed_kind)
    memory = brain.memories.remember(Draft("Use tabs"))
    assert (memory.id, memory.status, memory.kind) == (candidate.id, "active", expected)


def test_a_synced_draft_is_written_only_if_it_differs(brain):
    for text in ("Use tabs", "Use tabs", "Use spaces"):
        assert brain.memories.adopt(Draft(text, id="tabs")).text == text
    assert [event.type for event, _ in brain.memories.history("tabs")] == ["imported", "synced"]


def test_forget_denies_an_assistant_before_it_calls_the_eraser(brain, monkeypatch):
    memory, erased_ids = brain.remember("Use tabs"), []

    def forget_with(store):
        service = MemoryService(store, brain.redact, eraser=lambda _, ids: erased_ids.extend(ids))
        service.forget([memory.id])

    with monkeypatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        with ultron.open(brain.home) as assistant_brain, pytest.raises(PermissionDenied):
            forget_with(assistant_brain.store)
    assert erased_ids == []
    forget_with(brain.store)
    assert erased_ids == [memory.id]
