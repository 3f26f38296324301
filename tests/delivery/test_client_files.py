"""A client is not given the statements of the files that it loads by itself."""

import json
from pathlib import Path

import pytest

from support import history_transcripts
from support.client_paths import get_claude_directory, get_codex_directory
from support.context_events import build_command, list_ids, send_event
from support.history_transcripts import START, ClaudeWriter
from support.repositories import create_repository, run_git
from ultron.application.replay import replay
from ultron.clients.claude.paths import build_slug
from ultron.delivery import client_files
from ultron.delivery.inspection import inspect_logged_recall
from ultron.kernel.memory import Draft
from ultron.recall.loaded_files import build_file_finder

RULE = "Always deploy the storefront with the pelican script"
PROMPT = "How do I deploy the storefront with the pelican script?"
LINE = f"- {RULE}\n"
SCOPED = f"---\npaths:\n  - 'web/**/*.{{ts,tsx}}'\n---\n{LINE}"
CLIENT_NAMES = ("claude", "codex", "gemini")


@pytest.fixture
def shop(brain, tmp_path):
    brain.settings.set("recall.profile", "keywords")
    directory = create_repository(tmp_path / "work" / "shop")
    (directory / "web").mkdir()
    brain.projects.register(directory)
    return directory


def write_files(directory, files):
    for name, text in files.items():
        path = directory / Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def add_memory(brain, text=RULE, kind="rule", **fields):
    draft = Draft(text, kind=kind, origin="/elsewhere/CLAUDE.md", status="active", **fields)
    brain.memories.add([draft])
    return brain.memories.where("text = ?", [text])[0].id


def list_recipients(brain, directory):
    """Return the clients that get `RULE` at the start."""
    return " ".join(
        name
        for name in CLIENT_NAMES
        if RULE in send_event(brain, "SessionStart", client=name, session=name, cwd=directory)
    )


def build_chain(length):
    files = {f"{index}.md": f"@{index + 1}.md" for index in range(1, length)}
    return files | {"CLAUDE.md": "@1.md", "GEMINI.md": "@1.md", f"{length}.md": LINE}


@pytest.mark.parametrize(
    ("files", "launch_directory", "expected"),
    [
        ({}, ".", "claude codex gemini"),
        ({".cursor/rules/a.mdc": LINE}, ".", "claude codex gemini"),
        ({"CLAUDE.md": LINE}, ".", "codex gemini"),
        ({"CLAUDE.md": f"\ufeff- {RULE}\r\n"}, "web", "codex gemini"),
        ({"CLAUDE.md": f"<!--\n{LINE}-->"}, ".", "claude codex gemini"),
        ({"CLAUDE.local.md": LINE, "GEMINI.md": LINE}, ".", "codex"),
        ({".claude/CLAUDE.md": LINE}, ".", "codex gemini"),
        ({".claude/rules/a/b.md": LINE}, ".", "codex gemini"),
        ({".claude/rules/a.md": SCOPED}, ".", "claude codex gemini"),
        ({"AGENTS.md": LINE}, ".", "gemini"),
        ({"AGENTS.md": LINE, "CLAUDE.md": "Hello"}, ".", "claude gemini"),
        ({"AGENTS.md": LINE, "CLAUDE.md": "@AGENTS.md"}, ".", "gemini"),
        ({"AGENTS.md": LINE, "CLAUDE.md": "`@AGENTS.md `"}, ".", "claude gemini"),
        ({"AGENTS.md": LINE, "CLAUDE.md": "@AGENTS.md"}, "web", "claude gemini"),
        ({"AGENTS.md": LINE, "AGENTS.override.md": ""}, ".", "codex gemini"),
        ({"AGENTS.md": f"{'x' * 32_768}\n\n{LINE}"}, ".", "codex gemini"),
        ({"CLAUDE.md": "@CLAUDE.md @~nobody-here/a @\0"}, ".", "claude codex gemini"),
        (build_chain(4), ".", "codex"),
        (build_chain(5), ".", "claude codex"),
        ({"web/CLAUDE.md": LINE, "web/AGENTS.md": LINE}, ".", "claude codex gemini"),
        ({"web/CLAUDE.md": LINE, "web/AGENTS.md": LINE}, "web", "gemini"),
        ({"../CLAUDE.md": LINE, "../AGENTS.md": LINE, "../GEMINI.md": LINE}, ".", "codex gemini"),
        ({"~/.claude/CLAUDE.md": "@~/a.md", "~/a.md": LINE}, ".", "codex gemini"),
        ({"~/.codex/AGENTS.md": LINE, "~/.gemini/GEMINI.md": LINE}, ".", "claude"),
        (
            {"CLAUDE.md": LINE, ".claude/settings.json": '{"claudeMdExcludes": ["**/shop/*.md"]}'},
            ".",
            "claude codex gemini",
        ),
        (
            {
                "TEAM.md": LINE,
                ".gemini/settings.json": '{"context": {"fileName": "TEAM.md"}} // shared',
                "~/.codex/config.toml": 'project_doc_fallback_filenames = ["TEAM.md"]',
            },
            ".",
            "claude",
        ),
    ],
)
def test_only_clients_without_the_statement_get_it(brain, shop, files, launch_directory, expected):
    add_memory(brain)
    write_files(shop, files)
    assert list_recipients(brain, shop / launch_directory) == expected


def test_a_symlink_is_loaded_unless_codex_distrusts_the_project(brain, shop):
    add_memory(brain)
    write_files(shop, {"AGENTS.md": LINE})
    (shop / "GEMINI.md").symlink_to("AGENTS.md")
    config = f'[projects.{json.dumps(str(shop))}]\ntrust_level = "untrusted"'
    write_files(get_codex_directory(brain.home), {"config.toml": config})
    assert list_recipients(brain, shop) == "codex"


def test_a_worktree_has_its_own_files_and_shares_the_auto_memory_index(brain, shop):
    add_memory(brain)
    run_git(shop, "worktree", "add", ".claude/worktrees/fix")
    indexed, topic = add_memory(brain, "Use port 8123"), add_memory(brain, "Use port 9123")
    memory_directory = get_claude_directory(brain.home) / "projects" / build_slug(str(shop))
    write_files(
        memory_directory / "memory", {"MEMORY.md": "Use port 8123", "a.md": "Use port 9123"}
    )
    write_files(shop, {"CLAUDE.md": LINE})
    context = send_event(brain, "SessionStart", cwd=shop / ".claude/worktrees/fix")
    assert RULE in context and topic in context and indexed not in context


def test_the_trace_explains_and_the_next_memory_fills_the_pack(brain, shop):
    brain.settings.set("recall.max_memories", 1)
    withheld = add_memory(brain, kind="fact")
    other = add_memory(brain, "To deploy the storefront, the pelican script needs a VPN", "fact")
    write_files(shop, {"CLAUDE.md": LINE})
    assert list_ids(send_event(brain, "UserPromptSubmit", cwd=shop, prompt=PROMPT)) == [other]
    candidates = inspect_logged_recall(brain, brain.recall_log.get_latest().id).candidates
    reasons = {row["id"]: row["reason"] for row in candidates}
    assert reasons[withheld] == "the client loads it from CLAUDE.md"
    brain.settings.set("recall.max_memories", 8)
    assert withheld in [hit.id for hit in brain.recall(PROMPT).memories]


def test_an_edit_of_the_memory_or_the_file_is_given(brain, shop):
    memory_id = add_memory(brain, f"{RULE}, except on Fridays")
    write_files(shop, {"CLAUDE.md": f"- {RULE}, except on Fridays"})
    assert send_event(brain, "SessionStart", cwd=shop) == ""
    brain.memories.edit(memory_id, text=RULE)
    write_files(shop, {"CLAUDE.md": LINE})  # the running conversation has the earlier version
    assert RULE in send_event(brain, "UserPromptSubmit", cwd=shop, prompt=PROMPT)
    assert send_event(brain, "SessionStart", session="two", cwd=shop) == ""
    (shop / "CLAUDE.md").unlink()
    assert RULE in send_event(brain, "SessionStart", session="three", cwd=shop)


@pytest.mark.parametrize(
    ("agent_type", "is_given"),
    [("general-purpose", False), ("auditor", False), ("Explore", True), ("lean", True), ("", True)],
)
def test_a_subagent_gets_what_its_type_does_not_load(brain, shop, agent_type, is_given):
    add_memory(brain)
    files = {
        "CLAUDE.md": LINE,
        ".claude/agents/a.md": "---\nname: auditor\n---\nAudit.",
        ".claude/agents/b.md": "---\nname: lean\nomitClaudeMd: true\n---\nAudit.",
    }
    write_files(shop, files)
    context = send_event(brain, "SubagentStart", cwd=shop, agent_id="a", agent_type=agent_type)
    assert (RULE in context) == is_given


@pytest.mark.parametrize("files", [{"web/CLAUDE.md": LINE}, {".claude/rules/a.md": SCOPED}])
def test_a_file_loaded_on_demand_is_withheld_from_that_call_on(brain, shop, files):
    add_memory(brain, triggers={"paths": ["web/**"]})
    write_files(shop, files)
    read = {"tool_name": "Read", "tool_input": {"file_path": shop / "web/a.ts"}}
    assert send_event(brain, "PreToolUse", cwd=shop, **read) == ""
    assert send_event(brain, "UserPromptSubmit", cwd=shop, prompt=PROMPT) == ""
    cat, remove = build_command("cat web/a.ts"), build_command("rm web/a.ts")
    assert send_event(brain, "PreToolUse", session="two", cwd=shop, **cat) == ""
    assert RULE in send_event(brain, "PreToolUse", session="three", cwd=shop, **remove)
    assert RULE in send_event(brain, "PreToolUse", client="codex", session="four", cwd=shop, **cat)


def test_a_shared_memory_is_withheld_until_it_is_edited(brain, shop):
    fields = {"title": "Release", "kind": "rule", "triggers": {"commands": ["make deploy"]}}
    memory_id = brain.remember(f"{RULE}\n\nThen tell @ops", project="shop", **fields).id
    brain.share([memory_id], project="shop", targets=["AGENTS.md"])
    assert list_recipients(brain, shop) == "gemini"
    brain.memories.edit(memory_id, text=f"{RULE} twice")
    assert list_recipients(brain, shop) == "claude codex gemini"


@pytest.mark.parametrize(
    ("agent_type", "expected"), [("general-purpose", []), ("Explore", ["child"])]
)
def test_a_replay_withholds_as_the_hooks_do(brain, shop, monkeypatch, agent_type, expected):
    add_memory(brain)
    write_files(shop, {"CLAUDE.md": LINE})
    monkeypatch.setattr(history_transcripts, "DIRECTORY", str(shop))
    parent, child = ClaudeWriter(), ClaudeWriter(is_agent=True, start=START + 100)
    parent.add_prompt(PROMPT)
    arguments = {"prompt": "Audit the cart", "subagent_type": agent_type}
    parent.add_lines(*parent.claude.build_tool_call("Agent", arguments, "Done"))
    child.add_lines(child.claude.build_prompt("Audit the cart"))
    report = replay(brain, [parent.save(), child.save()])
    assert [each.agent for each in report.deliveries if each.memory_ids] == expected


def test_a_loaded_block_rule_still_denies(brain, shop):
    add_memory(brain)
    write_files(shop, {"CLAUDE.md": "- Never force-push"})
    brain.remember("Never force-push", triggers={"commands": ["git push"]}, enforcement="block")
    send_event(brain, "PreToolUse", cwd=shop, **build_command("git push"))
    assert brain.store.fetch_scalar("SELECT channel FROM recalls") == "block"


def test_no_file_is_read_without_a_memory_from_a_document(brain, shop, monkeypatch):
    calls = []
    monkeypatch.setattr(client_files, "load_instructions", lambda *args: calls.append(args))
    brain.remember(RULE, kind="rule")
    assert RULE in send_event(brain, "SessionStart", cwd=shop)
    assert calls == []


DOCUMENT = """# Style
You are an expert. Keep it simple.
## Do
- Use tabs
- Wrap lines
  at 100 columns
  - In `*.py` too
## Avoid
Never do these:
- Mock the database
- Pin Node 1.8

| Task | Command |
|---|---|
| Lint | `make lint` |

Build it with:
```sh
# slow
make all
```
"""


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("Do: Use tabs", True),
        ("Style / Do: Use tabs", True),
        ("Keep it simple.", True),
        ("You are an expert.", False),
        ("Wrap lines at 100 columns\n- In `*.py` too", True),
        ("Never do these: Pin Node 1.8", True),
        ("Avoid: Task: Lint; Command: `make lint`", True),
        ("Build it with:\n```sh\n# slow\nmake all\n```", True),
        ("Do: Mock the database", False),
        ("Wrap lines", False),
        ("tabs", False),
        ("Pin Node 18", False),
        ("...", False),
    ],
)
def test_a_statement_consists_of_whole_blocks(statement, expected):
    assert bool(build_file_finder({"CLAUDE.md": [DOCUMENT]})(statement, None)) == expected
