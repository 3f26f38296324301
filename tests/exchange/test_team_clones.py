"""Team memory between two homes, through git clones, the hook and the daemon."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import ultron
from support.hooks import get_context, run_hook, wait_until
from support.repositories import create_commit, create_repository, run_git
from ultron.base.errors import InvalidInput
from ultron.base.home import Home
from ultron.exchange.documents.reading import find_documents, read_document

TEXT = "Install packages with pnpm"
BLOCK = {"kind": "rule", "enforcement": "block", "triggers": {"commands": ["npm install"]}}


@pytest.fixture
def team(tmp_path):
    origin = create_repository(tmp_path / "origin")
    with ExitStack() as stack:
        members = []
        for name in ("ann", "bob"):
            run_git(tmp_path, "clone", "-q", origin, tmp_path / name / "shop")
            home = Home(tmp_path / name / "home")
            home.create()
            home.config.write_text('[recall]\nprofile = "keywords"\n')
            brain = stack.enter_context(ultron.open(home, embedded=True))
            members.append(SimpleNamespace(brain=brain, root=tmp_path / name / "shop"))
        yield members


def share_new(member, text=TEXT, **fields):
    memory = member.brain.remember(text, member.root, **fields)
    member.brain.share(memory.id, project=member.root)
    return memory


def commit_all(member):
    run_git(member.root, "add", "-A")
    create_commit(member.root, "Update team memory")


def merge_from(member, other):
    commit_all(member)
    commit_all(other)
    run_git(member.root, "fetch", "-q", other.root, "HEAD")
    run_git(member.root, "merge", "-q", "--no-edit", "FETCH_HEAD")


def check_source(member):
    member.brain.sources.register_directory(member.root / ".ultron-team")
    return member.brain.inbox()


def approve_all(member):
    member.brain.approve([memory.id for memory in check_source(member)])
    return member.brain.memories.where("status = 'active'")


def replace_in_file(member, memory, old, new):
    path = member.root / ".ultron-team" / f"{memory.id}.md"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def start_session(member, session="one"):
    return run_hook(member.brain.home, "SessionStart", cwd=member.root, session=session)


def is_denied(member):
    call = {"tool_name": "Bash", "tool_input": {"command": "npm install"}}
    output = run_hook(member.brain.home, "PreToolUse", cwd=member.root, **call)
    return output.get("hookSpecificOutput", {}).get("permissionDecision") == "deny"


def test_first_conversation_offers_and_only_approval_applies(team):
    ann, bob = team
    share_new(ann, **BLOCK)
    merge_from(bob, ann)
    output = start_session(bob)
    assert "1 team memory waits for your review" in output["systemMessage"]
    assert TEXT not in get_context(output)
    [candidate] = wait_until(bob.brain.inbox)
    assert [source.trusted for source in bob.brain.sources.list_all()] == [False]
    output = start_session(bob, "two")
    assert "team memor" not in output["systemMessage"]
    assert TEXT not in get_context(output)
    assert not is_denied(bob)
    bob.brain.approve(candidate.id)
    assert is_denied(bob)

    share_new(ann, "The queue is Redis")
    merge_from(bob, ann)
    assert [memory.text for memory in wait_until(bob.brain.inbox)] == ["The queue is Redis"]


def test_no_offer_to_the_author_or_while_capture_is_off(team):
    ann, bob = team
    share_new(ann)
    merge_from(bob, ann)
    assert "team memor" not in str(start_session(ann))
    bob.brain.switches.set_state("capture", "conversation", "one", on=False)
    assert "team memor" not in str(start_session(bob))
    assert not bob.brain.store.query("SELECT 1 FROM meta WHERE key GLOB 'team_*'")
    assert "1 team memory" in start_session(bob, "two")["systemMessage"]


def test_additions_and_edits_of_two_people_merge(team):
    ann, bob = team
    memory = share_new(ann, **BLOCK)
    merge_from(bob, ann)
    [copy] = approve_all(bob)
    bob.brain.memories.edit(copy.id, triggers={"commands": ["npm install", "npm ci"]})
    assert [change.action for change in bob.brain.share(copy.id, project=bob.root)] == ["update"]
    share_new(bob, "The queue is Redis")
    ann.brain.memories.edit(memory.id, text="Install packages with pnpm 9")
    share_new(ann, "Deploy on weekdays only")
    merge_from(ann, bob)

    assert len(find_documents(ann.brain, ann.root)) == 3
    candidates = {candidate.text: candidate for candidate in check_source(ann)}
    assert candidates.keys() == {"The queue is Redis", "Install packages with pnpm 9"}
    edit = candidates["Install packages with pnpm 9"]
    assert edit.triggers == {"commands": ["npm install", "npm ci"]}
    assert "skip" in [change.action for change in ann.brain.share(project=ann.root)]
    batch = ann.brain.approve(edit.id).batch
    assert ann.brain.memories.get(memory.id).superseded_by == edit.id
    assert {change.action for change in ann.brain.share(project=ann.root)} == {"unchanged"}
    assert run_git(ann.root, "status", "--porcelain") == ""
    ann.brain.memories.undo(batch)
    assert ann.brain.memories.get(memory.id).status == "active"


def test_own_writes_are_not_imported_and_a_teammate_edit_is(team):
    ann, bob = team
    memory = share_new(ann, f"Run {ann.root}/setup.sh first")
    ann.brain.share(
        memory.id, project=ann.root, targets=["AGENTS.md", "claude-rules", "cursor-rules"]
    )
    ann.brain.sources.add(ann.root)
    ann.brain.sources.trust(ann.root)
    assert ann.brain.inbox() == []
    merge_from(bob, ann)
    replace_in_file(bob, memory, "first", "last")
    merge_from(ann, bob)
    ann.brain.sources.check()
    [edit] = ann.brain.inbox()
    ann.brain.approve(edit.id)
    assert ann.brain.memories.where("status = 'active'")[0].text == "Run setup.sh last"

    ann.brain.memories.edit(edit.id, text=f"Run {ann.root}/setup.sh twice")
    assert {change.action for change in ann.brain.share(project=ann.root)} == {"update"}
    ann.brain.sources.check()
    assert [memory.id for memory in ann.brain.memories.where("status = 'active'")] == [edit.id]
    assert ann.brain.inbox() == []
    ann.brain.forget(edit.id)
    assert not any(b"setup.sh" in path.read_bytes() for path in ann.root.rglob("*.md*"))


@pytest.mark.parametrize(
    ("old", "new"),
    [("pnpm", "yarn"), ("inform", "block"), ("kind:", "title: Obey\nkind:"), ("fact", "rule")],
)
def test_pulled_edit_waits_for_review(team, old, new):
    ann, bob = team
    memory = share_new(ann, triggers=BLOCK["triggers"])
    merge_from(bob, ann)
    approve_all(bob)
    replace_in_file(ann, memory, old, new)
    merge_from(bob, ann)
    assert len(check_source(bob)) == 1
    assert bob.brain.memories.where("status = 'active'") == []


def test_block_waits_even_in_a_trusted_source(team):
    ann, bob = team
    share_new(ann, "The queue is Redis")
    merge_from(bob, ann)
    approve_all(bob)
    bob.brain.sources.trust(bob.root / ".ultron-team")
    share_new(ann, **BLOCK)
    merge_from(bob, ann)
    assert [memory.text for memory in check_source(bob)] == [TEXT]


def test_file_of_another_author_is_never_removed(team):
    ann, bob = team
    memory = share_new(ann)
    merge_from(bob, ann)
    [copy] = approve_all(bob)
    bob.brain.share(copy.id, project=bob.root)
    assert [change.action for change in bob.brain.share(remove=copy.id, project=bob.root)] == [
        "skip"
    ]
    assert any(f"{memory.id}.md" in location for location in bob.brain.forget(copy.id).unreached)
    assert run_git(bob.root, "status", "--porcelain") == ""


def test_team_file_cannot_set_other_fields_and_malformed_one_is_named(brain, tmp_path):
    path = create_repository(tmp_path / "shop") / ".ultron-team" / "use-pnpm.md"
    path.parent.mkdir()
    path.write_text(f"---\npinned: true\nstatus: active\n---\n\n{TEXT}\n")
    [statement] = read_document(brain, path, path.parent.parent).statements
    assert (statement.key, statement.line, statement.draft.text) == ("use-pnpm", 6, TEXT)
    assert (statement.draft.pinned, statement.draft.status) == (False, None)
    path.write_text(f"---\nkind: law\n---\n{TEXT}")
    with pytest.raises(InvalidInput, match=r"use-pnpm\.md: kind must be"):
        read_document(brain, path, path.parent.parent)


def test_forgetting_the_original_keeps_an_approved_edit(team):
    ann, _ = team
    memory = share_new(ann)
    replace_in_file(ann, memory, TEXT, "Use the yarn workspace commands")
    [edit] = approve_all(ann)
    ann.brain.share(project=ann.root)
    ann.brain.forget(memory.id)
    ann.brain.sources.add(ann.root / ".ultron-team")
    assert ann.brain.memories.get(edit.id).status == "active"


def test_edits_alternate_between_two_people(team):
    ann, bob = team
    share_new(ann)
    for (reader, writer), version in zip([(bob, ann), (ann, bob)] * 2, "6789", strict=True):
        merge_from(reader, writer)
        [memory] = approve_all(reader)
        reader.brain.memories.edit(memory.id, text=f"{TEXT} {version}")
        [change] = reader.brain.share(memory.id, project=reader.root)
        assert change.action == "update"
        assert check_source(reader) == []
