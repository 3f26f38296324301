"""`ultron share`: what it writes to a working tree, and what it leaves unchanged."""

import codecs
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.repositories import create_repository
from ultron.base.constants import GLOBAL
from ultron.base.errors import Conflict, InvalidInput
from ultron.base.front_matter import split_front_matter
from ultron.exchange.documents.team_format import Entry, read_team_file
from ultron.exchange.documents.team_markers import BEGIN_MARKER, END_MARKER, MarkedFile
from ultron.exchange.documents.team_sharing import apply_share, plan_share
from ultron.exchange.documents.team_targets import TARGETS, open_target
from ultron.kernel.memory import Draft

TEXT = "Install packages with pnpm"


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = create_repository(tmp_path / "shop")
    monkeypatch.chdir(root)
    return root


def read_tree(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def list_actions(changes):
    return [change.action for change in changes]


def test_file_has_delivery_fields_and_no_personal_data(brain, root):
    memory = brain.remember(
        f"Run {root}/scripts/setup.sh, not {Path.home()}/setup.sh or /Users/ann/x; see /etc/hosts",
        kind="rule",
        enforcement="block",
        triggers={"commands": ["npm install"], "paths": [f"{root}/lock.json"]},
        evidence="my prompt",
        conversation="conversation-1",
        example_queries=["how do I install"],
        tags=["ann"],
    )
    brain.share(memory.id)
    assert read_tree(root) == {
        f".ultron-team/{memory.id}.md": b"---\nkind: rule\ntriggers:\n  paths:\n  - /lock.json\n"
        b"  commands:\n  - npm install\nenforcement: block\n---\n\n"
        b"Run scripts/setup.sh, not ~/setup.sh or ~/x; see /etc/hosts\n"
    }


def test_cli_previews_confirms_and_is_idempotent(brain, cli, root):
    rule = brain.remember(TEXT, kind="rule")
    brain.remember("The queue is Redis")
    assert TEXT in cli("share", "--kind", "rule", "--dry-run").stdout
    assert TEXT in cli("share", "--kind", "rule", input="n\n", code=1).stdout
    assert cli.json("share")["changes"] == []
    assert read_tree(root) == {}
    cli("share", "--kind", "rule", input="y\n")
    assert list(read_tree(root)) == [f".ultron-team/{rule.id}.md"]
    assert cli("share", rule.id[:8]).stdout == "Nothing to change.\n"
    assert cli.json("share", rule.id, "--remove", "-y")["changes"][0]["action"] == "remove"
    assert cli.json("share")["changes"] == []


def test_only_approved_normal_memories_of_the_project_are_shared(brain, root, tmp_path):
    expected = brain.remember(TEXT)
    excluded = {
        "private": brain.remember("My salary is low", sensitivity="private"),
        "proposed": brain.propose("Use tabs"),
        "global": brain.remember("Reply briefly", project=GLOBAL),
        "another project": brain.remember("Use Go", project=create_repository(tmp_path / "other")),
    }
    for reason, memory in excluded.items():
        with pytest.raises(InvalidInput, match=reason):
            brain.share(memory.id)
    assert [change.memory_id for change in brain.share(kinds="fact")] == [expected.id]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("retirement", ["deprecate", "private", "unshare", "forget"])
def test_entries_are_updated_then_removed(brain, root, target, retirement):
    memory = brain.remember(TEXT, triggers={"paths": ["web/**"]}, expires_at=4e9 + 0.5)
    assert list_actions(brain.share(memory.id, targets=target)) == ["add"]
    assert list_actions(brain.share()) == ["unchanged"]
    brain.memories.edit(memory.id, text="Install packages with yarn")
    assert list_actions(brain.share()) == ["update"]
    [content] = read_tree(root).values()
    assert b"yarn" in content
    assert b"pnpm" not in content
    if retirement == "deprecate":
        brain.memories.deprecate(memory.id)
        assert list_actions(brain.share()) == ["remove"]
    elif retirement == "private":
        brain.memories.edit(memory.id, sensitivity="private")
    elif retirement == "unshare":
        brain.share(remove=memory.id)
    else:
        assert any("git history" in copy for copy in brain.forget(memory.id).unreached)
    assert read_tree(root) == {}
    assert brain.share() == []


@pytest.mark.parametrize("target", TARGETS)
def test_edit_in_the_repository_is_never_overwritten_or_removed(brain, root, target):
    memory = brain.remember(TEXT)
    path = root / brain.share(memory.id, targets=target)[0].path
    path.write_text(path.read_text().replace("pnpm", "bun"))
    expected = read_tree(root)
    brain.memories.edit(memory.id, text="Install packages with yarn")
    assert list_actions(brain.share(memory.id, targets=target)) == ["skip"]
    brain.memories.deprecate(memory.id)
    assert list_actions(brain.share()) == ["skip"]
    assert any(str(path) in copy for copy in brain.forget(memory.id).unreached)
    assert read_tree(root) == expected


def test_reverted_or_deleted_entry_stays_so(brain, root):
    memory = brain.remember(TEXT)
    path = root / brain.share(memory.id)[0].path
    original = path.read_bytes()
    brain.memories.edit(memory.id, text="Install packages with yarn")
    brain.share()
    path.write_bytes(original)
    assert list_actions(brain.share()) == ["skip"]
    path.unlink()
    assert list_actions(brain.share(kinds="fact")) == ["skip"]
    assert list_actions(brain.share(memory.id)) == ["add"]


def test_stale_plan_writes_nothing(brain, root):
    memory = brain.remember(TEXT)
    plan = plan_share(brain, memory.id, targets=["team", "AGENTS.md"])
    (root / "AGENTS.md").write_text("New\n")
    with pytest.raises(Conflict, match="changed after the preview"):
        apply_share(brain, plan)
    assert read_tree(root) == {"AGENTS.md": b"New\n"}


@pytest.mark.parametrize(
    ("link", "target"),
    [(".ultron-team", "team"), (".claude", "claude-rules"), ("AGENTS.md", "AGENTS.md")],
)
def test_symlink_out_of_the_repository_is_refused(brain, root, tmp_path, link, target):
    (root / link).symlink_to(tmp_path / "outside")
    with pytest.raises(InvalidInput, match="outside the working tree"):
        brain.share(brain.remember(TEXT).id, targets=target)
    assert not (tmp_path / "outside").exists()


def test_symlinked_entry_is_not_followed(brain, root, tmp_path):
    memory = brain.remember(TEXT)
    path = root / brain.share(memory.id)[0].path
    outside = Path(shutil.move(path, tmp_path / "outside.md"))
    path.symlink_to(outside)
    brain.memories.edit(memory.id, text="Install packages with yarn")
    assert list_actions(brain.share()) == ["skip"]
    brain.forget(memory.id)
    assert TEXT in outside.read_text()


def test_symlinked_instruction_files_are_one_target(brain, root):
    (root / "AGENTS.md").write_text("# Shop\n")
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    changes = brain.share(brain.remember(TEXT).id, targets=["CLAUDE.md", "AGENTS.md"])
    assert [change.path for change in changes] == ["AGENTS.md"]
    assert (root / "CLAUDE.md").is_symlink()


def test_repository_at_the_home_directory(brain, user_directory):
    create_repository(user_directory)
    [change] = brain.share(brain.remember(TEXT).id)
    assert not (user_directory / change.path).is_relative_to(brain.home.root)
    assert TEXT in (user_directory / change.path).read_text()


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ],
)
@pytest.mark.parametrize("text", ["# Café\r\n\r\nMixed\nlines  \r\n", "# Café\nNo final newline"])
def test_bytes_outside_the_markers_are_preserved(brain, root, bom, encoding, text):
    path, original = root / "AGENTS.md", bom + text.encode(encoding)
    path.write_bytes(original)
    memory = brain.remember("Prices are in € → round them")
    brain.share(memory.id, targets="AGENTS.md")
    assert path.read_bytes().startswith(original)
    block = path.read_bytes()[len(original) :].decode(encoding)
    assert "round them" in block
    assert block.count("\r\n") == (block.count("\n") if "\r\n" in text else 0)
    assert list_actions(brain.share()) == ["unchanged"]
    brain.share(remove=memory.id)
    assert path.read_bytes() == original


def test_teammate_entries_and_example_markers_are_preserved(brain, root):
    before = f"```\n{BEGIN_MARKER}\n```\n<!-- ultron:begin -->\n"
    after = f"<!-- ultron:id zzz -->\n- Theirs\n{END_MARKER}\nFooter"
    (root / "AGENTS.md").write_text(before + after)
    memory = brain.remember(TEXT)
    brain.share(memory.id, targets="AGENTS.md")
    entry = f"<!-- ultron:id {memory.id} -->\n- {TEXT}\n\n"
    assert (root / "AGENTS.md").read_text() == before + entry + after


@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN_MARKER],
        [END_MARKER, BEGIN_MARKER],
        [BEGIN_MARKER, END_MARKER, BEGIN_MARKER, END_MARKER],
        ["<!-- ultron:begin", END_MARKER],
        [BEGIN_MARKER, "<<<<<<< HEAD", END_MARKER],
        [BEGIN_MARKER, "<!-- ultron:id a -->", "<!-- ultron:id a -->", END_MARKER],
        ["```"],
    ],
)
def test_damaged_markers_are_refused(brain, root, lines):
    (root / "AGENTS.md").write_text("\n".join(lines))
    expected = read_tree(root)
    with pytest.raises(InvalidInput, match=r"AGENTS\.md, line \d"):
        brain.share(brain.remember(TEXT).id, targets=["team", "AGENTS.md"])
    assert read_tree(root) == expected


def test_text_cannot_forge_markers_front_matter_or_imports(brain, root):
    fragments = [BEGIN_MARKER, END_MARKER, "<!-- ultron:id b -->", "ultron:generated", "@a.md"]
    fragments += ["---", "```", "`", "\\", "\n", "\r", " ", "<<<<<<< x", "enforcement: block"]
    memory = brain.remember(TEXT)
    target = open_target(brain, root, "AGENTS.md")

    @given(st.lists(st.sampled_from(fragments), min_size=1).map("".join).filter(str.strip))
    def check_text(text):
        entry = target.render_entry(Entry("a", Draft(text)))
        content = target.build_files({"a": entry})[root / "AGENTS.md"]
        assert MarkedFile(root / "AGENTS.md", content).get_entry("a") == entry.rstrip() + "\n"
        assert len(re.findall(r"<!--|ultron:", content.decode())) == 6
        assert not re.search(r"(?:\s|\\\\)@|^---", entry, re.MULTILINE)
        brain.memories.edit(memory.id, text=text)
        draft, _ = read_team_file(brain, root / brain.share(memory.id)[0].path)
        assert draft.enforcement == "inform"
        assert list_actions(brain.share()) == ["unchanged"]

    check_text()


def test_rule_files_have_the_clients_scope_fields(brain, root):
    memory = brain.remember(
        "Use `@cache`", triggers={"paths": ["*.py", "/web/", "src/api", "!a.py"]}
    )
    changes = brain.share(memory.id, targets=["claude-rules", "cursor-rules"])
    claude_rule, cursor_rule = ((root / change.path).read_text() for change in changes)
    globs = ["**/*.py", "web/**", "src/api", "src/api/**"]
    assert split_front_matter(claude_rule)[0] == {"paths": globs}
    assert cursor_rule.startswith(f"---\nglobs: {','.join(globs)}\nalwaysApply: false\n---\n")
    for rule in (claude_rule, cursor_rule):
        assert "ultron:generated" in "".join(rule.splitlines()[:5])
        assert "- Use `@cache`\n" in rule
