import json
import random
import shutil
import time

import pytest

import ultron
from support.repositories import create_commit, create_repository, run_git
from ultron.base.errors import InvalidInput, NotFound
from ultron.curation.review import Triage
from ultron.exchange.documents import scanning
from ultron.exchange.documents.positions import Position, find_positions
from ultron.exchange.importing import import_drafts, import_file
from ultron.kernel.memory import Draft
from ultron.rpc import lifecycle

PRICES = "Prices are stored as integer cents in every table and API"
STAGING = "The staging database is reset every Monday at six in the morning"
STAGING_EDITED = STAGING.replace("Monday", "Friday")
QUEUE = "Background jobs run on the queue named billing-default"
BLOCK_HEADER = "---\nenforcement: block\ntriggers:\n  commands: [{}]\n---\n"


def write_document(path, *statements, header=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + "".join(f"- {text}\n" for text in statements), encoding="utf-8")
    return path


def commit_all(repository):
    run_git(repository, "add", "-A")
    create_commit(repository, "change")


def get_statuses(brain):
    return {memory.text: memory.status for memory in brain.memories.where("true")}


def get_memory(brain, text):
    [memory] = brain.memories.where("text = ?", [text])
    return memory


def count_events(brain):
    return brain.store.fetch_scalar("SELECT count(*) FROM events")


@pytest.fixture
def shop(tmp_path):
    repository = create_repository(tmp_path / "shop")
    run_git(repository, "branch", "-M", "main")
    write_document(repository / "CLAUDE.md", PRICES, STAGING)
    commit_all(repository)
    return repository


@pytest.fixture
def document(brain, shop):
    brain.sources.add(shop, approve=True)
    return shop / "CLAUDE.md"


@pytest.fixture
def no_grace_period(monkeypatch):
    monkeypatch.setattr(scanning, "GRACE_SECONDS", 0)


@pytest.mark.parametrize("method", ["approve", "review", "remember", "import"])
def test_edit_supersedes_however_it_is_approved(brain, shop, document, method):
    prices = get_memory(brain, PRICES)
    write_document(document, STAGING_EDITED, PRICES)
    result = brain.sources.check()
    assert (result.candidates, result.superseded, result.retired) == (1, 1, 0)
    assert not brain.search("staging database reset", shop)
    [candidate] = brain.inbox()
    if method == "approve":
        brain.approve(candidate.id)
    elif method == "review":
        triage = Triage(brain, brain.engine)
        triage.apply_decision(triage.cards)
    elif method == "remember":
        brain.remember(STAGING_EDITED, shop)
    else:
        brain.sources.add(shop, approve=True)
    assert get_statuses(brain) == {
        PRICES: "active",
        STAGING: "superseded",
        STAGING_EDITED: "active",
    }
    assert get_memory(brain, STAGING).superseded_by == candidate.id
    assert get_memory(brain, PRICES) == prices
    assert find_positions(brain.store, prices.id) == [Position(str(document), 2)]


def test_revert_restores_memory_and_withdraws_candidate(brain, document):
    write_document(document, STAGING_EDITED)
    brain.sources.check()
    assert get_memory(brain, PRICES).status == "deprecated"
    write_document(document, PRICES, STAGING)
    assert brain.sources.check().restored == 2
    assert get_statuses(brain) == {
        PRICES: "active",
        STAGING: "active",
        STAGING_EDITED: "superseded",
    }
    write_document(document, PRICES, STAGING_EDITED)
    brain.sources.check()
    assert get_memory(brain, STAGING_EDITED).status == "proposed"


def test_trust_applies_to_future_text(brain, shop, document):
    brain.sources.trust(shop)
    write_document(shop / "web/AGENTS.md", QUEUE)
    brain.sources.check()
    brain.sources.untrust(shop)
    write_document(document, PRICES, STAGING_EDITED)
    brain.sources.check()
    statuses = get_statuses(brain)
    assert (statuses[QUEUE], statuses[STAGING_EDITED]) == ("active", "proposed")


def test_block_always_needs_approval(brain, shop, document):
    brain.sources.trust(shop)
    rule = write_document(shop / "AGENTS.md", QUEUE, header=BLOCK_HEADER.format("celery purge"))
    [memory_id] = brain.sources.add(shop, approve=True).pending_blocks
    brain.sources.add(shop, approve=True)
    assert brain.memories.get(memory_id).status == "proposed"
    brain.approve(memory_id)
    brain.sources.add(shop)
    assert brain.memories.get(memory_id).status == "active"
    write_document(rule, QUEUE, header=BLOCK_HEADER.format("git push"))
    write_document(document, PRICES, header=BLOCK_HEADER.format("psql"))
    brain.sources.check()
    assert {memory.text: memory.triggers for memory in brain.inbox()} == {
        QUEUE: {"commands": ["git push"]},
        PRICES: {"commands": ["psql"]},
    }


def test_new_command_trigger_needs_review(brain, document):
    write_document(document, PRICES, header="---\ntriggers:\n  commands: [psql]\n---\n")
    brain.sources.check()
    assert [memory.triggers for memory in brain.inbox()] == [{"commands": ["psql"]}]


def test_unreviewed_heading_does_not_become_title(brain, shop, document):
    write_document(document, PRICES, STAGING, header="# Conventions\n")
    brain.sources.check()
    memory = get_memory(brain, PRICES)
    assert (memory.status, memory.title) == ("active", None)
    brain.sources.add(shop, approve=True)
    assert get_memory(brain, PRICES).title == "Conventions"


def test_removed_include_retires_its_statements(brain, shop, document):
    write_document(shop / "docs/style.md", QUEUE)
    brain.sources.check()
    write_document(document, PRICES, STAGING, header="@docs/style.md\n\n")
    assert brain.sources.check().added == 1
    write_document(document, PRICES, STAGING)
    assert brain.sources.check().retired == 1


def test_decision_record_supersedes_unchanged_sibling(brain, shop, document):
    template = "# {}\n\n## Status\n\n{}\n\n## Context\n\nJobs are lost.\n\n## Decision\n\n{}\n"
    directory = shop / "docs/adr"
    directory.mkdir(parents=True)
    first = template.format("1. Use Redis", "Accepted", "We will queue jobs in Redis.")
    (directory / "0001-redis.md").write_text(first)
    assert brain.sources.add(shop, approve=True).added == 1
    status = "Accepted\n\nSupersedes [1. Use Redis](0001-redis.md)"
    second = template.format("2. Use Postgres", status, "We will queue jobs in Postgres.")
    (directory / "0002-postgres.md").write_text(second)
    result = brain.sources.check()
    assert (result.added, result.retired) == (1, 1)


@pytest.mark.parametrize("decision", ["reject", "deprecate", "edit", "forget"])
def test_user_decisions_persist(brain, shop, decision):
    brain.sources.add(shop, approve=decision != "reject")
    brain.sources.trust(shop)
    memory_id = get_memory(brain, STAGING).id
    options = {"text": "Staging is wiped weekly"} if decision == "edit" else {}
    getattr(brain.memories, decision)(memory_id, **options)
    expected = brain.memories.get(memory_id)
    for statements in ([PRICES, STAGING], [PRICES], [STAGING, PRICES]):
        write_document(shop / "CLAUDE.md", *statements)
        assert brain.sources.add(shop, approve=True).added == 0
    write_document(shop / "CLAUDE.md", STAGING_EDITED, PRICES)
    brain.sources.check()
    assert brain.memories.get(memory_id) == expected
    assert get_memory(brain, STAGING_EDITED).status == "proposed"


def test_successor_inherits_user_fields(brain, shop, document):
    memory_id = get_memory(brain, STAGING).id
    brain.memories.pin(memory_id)
    brain.memories.edit(memory_id, sensitivity="private", triggers={"commands": ["psql"]})
    for text in (STAGING_EDITED, STAGING_EDITED.replace("six", "nine")):
        write_document(document, PRICES, text)
        brain.sources.add(shop, approve=True)
        memory = get_memory(brain, text)
        assert (memory.pinned, memory.sensitivity) == (True, "private")
        assert memory.triggers == {"commands": ["psql"]}


def test_own_memory_is_never_retired(brain, shop):
    memory = brain.remember(STAGING, shop)
    assert brain.sources.add(shop).added == 1
    write_document(shop / "CLAUDE.md", PRICES)
    brain.sources.check()
    assert brain.memories.get(memory.id) == memory


def test_renamed_file_keeps_ids_and_updates_scope(brain, shop, document):
    prices = get_memory(brain, PRICES)
    document.unlink()
    renamed = write_document(shop / "web/AGENTS.md", PRICES, STAGING_EDITED)
    result = brain.sources.check()
    assert (result.superseded, result.skipped) == (1, {})
    memory = brain.memories.get(prices.id)
    assert (memory.status, memory.origin) == ("active", str(renamed))
    assert memory.triggers == {"paths": ["web/**"]}


def test_shared_statement_lasts_while_either_file_has_it(brain, shop, document):
    files = [write_document(shop / name / "AGENTS.md", QUEUE) for name in ("api", "web")]
    brain.sources.add(shop, approve=True)
    assert get_memory(brain, QUEUE).triggers == {"paths": ["api/**", "web/**"]}
    write_document(files[0], PRICES)
    brain.sources.check()
    memory = get_memory(brain, QUEUE)
    assert (memory.status, memory.triggers) == ("active", {"paths": ["web/**"]})
    assert get_memory(brain, PRICES).triggers == {}
    files[1].unlink()
    assert brain.sources.add(shop).retired == 1


@pytest.mark.parametrize(
    ("problem", "content"),
    [
        ("empty", " \n"),
        ("missing", None),
        ("conflicted", f"<<<<<<< HEAD\n- {QUEUE}\n=======\n- Other\n>>>>>>> topic\n"),
        ("malformed", f"---\nenforcement: block\n---\n- {QUEUE}\n"),
        ("unreadable", "x" * 6_000_000),
    ],
    ids=lambda value: str(value)[:10],
)
def test_broken_file_is_named_and_retires_nothing(brain, shop, problem, content):
    document = shop / "CLAUDE.md"
    write_document(shop / "docs/style.md", QUEUE)
    original = document.read_text() + "\n@docs/style.md\n"
    document.write_text(original)
    assert brain.sources.add(shop, approve=True).added == 3
    event_count = count_events(brain)
    document.unlink() if content is None else document.write_text(content)
    for _ in range(2):
        assert list(brain.sources.check().skipped) == [str(document)]
    assert brain.sources.list_all()[0].skipped == {str(document): problem}
    document.write_text(original)
    assert brain.sources.check().skipped == {}
    assert count_events(brain) == event_count


@pytest.mark.parametrize("is_deleted", [True, False])
def test_file_retires_after_grace_period(brain, document, no_grace_period, is_deleted):
    document.unlink() if is_deleted else document.write_text("")
    assert [brain.sources.check().retired for _ in range(3)] == [0, 2, 0]


def test_unmounted_checkout_retires_nothing(brain, shop, document, no_grace_period):
    shutil.rmtree(shop)
    shop.mkdir()
    assert [brain.sources.check().retired for _ in range(2)] == [0, 0]
    assert brain.sources.list_all()[0].state == "unavailable"
    with pytest.raises(InvalidInput, match="missing or empty"):
        brain.sources.add(shop)


@pytest.mark.parametrize("target", [["topic"], ["--detach", "topic"]])
def test_branch_switch_writes_no_events(brain, shop, document, target):
    event_count = count_events(brain)
    run_git(shop, "branch", "topic")
    run_git(shop, "checkout", "-q", *target)
    write_document(document, PRICES, STAGING_EDITED)
    commit_all(shop)
    commit = run_git(shop, "rev-parse", "HEAD")
    brain.sources.check()
    assert brain.sources.list_all()[0].state == "paused"
    run_git(shop, "checkout", "-q", "main")
    brain.sources.check()
    assert count_events(brain) == event_count
    run_git(shop, "merge", "-q", commit)
    assert brain.sources.check().superseded == 1


def test_rebase_in_progress_writes_no_events(brain, shop, document):
    write_document(document, PRICES, STAGING_EDITED)
    commit_all(shop)
    brain.sources.check()
    event_count = count_events(brain)
    editor = "sequence.editor=sed -i.bak '1s/^pick/break\\npick/'"
    run_git(shop, "-c", editor, "rebase", "-q", "-i", "HEAD~")
    assert STAGING in document.read_text()
    brain.sources.check()
    assert brain.sources.list_all()[0].detail == "a rebase is in progress"
    run_git(shop, "rebase", "--continue")
    brain.sources.check()
    assert count_events(brain) == event_count


def test_import_reads_another_branch(brain, shop, document):
    run_git(shop, "checkout", "-qb", "topic")
    write_document(document, PRICES, STAGING_EDITED)
    commit_all(shop)
    assert brain.sources.add(shop).superseded == 1
    run_git(shop, "checkout", "-q", "main")
    assert brain.sources.check().restored == 1


def test_deleted_branch_is_no_longer_followed(brain, shop, document):
    run_git(shop, "branch", "-M", "trunk")
    write_document(document, PRICES)
    assert brain.sources.check().retired == 1
    assert brain.sources.list_all()[0].branch == "trunk"


def test_stash_writes_no_events(brain, shop, document, no_grace_period):
    write_document(document, PRICES, STAGING_EDITED)
    write_document(shop / "AGENTS.md", QUEUE)
    brain.sources.check()
    event_count = count_events(brain)
    for arguments in (["-u"], ["pop"]):
        run_git(shop, "stash", *arguments)
        brain.sources.check()
        brain.sources.check()
    assert count_events(brain) == event_count
    run_git(shop, "stash", "-u")
    run_git(shop, "stash", "drop")
    assert brain.sources.check().restored == 1


def test_second_worktree_writes_no_events(brain, shop, document, tmp_path):
    event_count = count_events(brain)
    worktree = tmp_path / "topic"
    for path in (shop / "nested", worktree):
        run_git(shop, "worktree", "add", "-q", path)
    write_document(shop / "nested/CLAUDE.md", QUEUE)
    brain.sources.add(worktree)
    write_document(worktree / "CLAUDE.md", QUEUE)
    brain.sources.check()
    assert count_events(brain) == event_count
    write_document(document, PRICES)
    assert brain.sources.check().retired == 1
    run_git(shop, "worktree", "remove", "--force", worktree)
    assert brain.sources.check().retired == 0
    assert [source.path for source in brain.sources.list_all()] == [str(shop)]


def test_earlier_import_is_adopted(brain, shop):
    fields = {"project": str(shop), "source": "import", "origin": str(shop / "CLAUDE.md")}
    import_drafts(brain, [Draft(text, **fields) for text in (PRICES, STAGING, QUEUE)], approve=True)
    write_document(shop / "CLAUDE.md", PRICES, STAGING_EDITED)
    assert brain.sources.add(shop).added == 1
    assert get_statuses(brain) == {
        PRICES: "active",
        STAGING: "superseded",
        STAGING_EDITED: "proposed",
        QUEUE: "deprecated",
    }


def test_earlier_import_of_deleted_file_is_retired(brain, shop):
    draft = Draft(QUEUE, project=str(shop), source="import", origin=str(shop / "web/CLAUDE.md"))
    import_drafts(brain, [draft], approve=True)
    assert brain.sources.add(shop).retired == 1


def test_dry_run_counts_and_stores_nothing(brain, shop):
    assert brain.sources.add(shop, dry_run=True).added == 2
    assert (brain.sources.list_all(), count_events(brain)) == ([], 0)
    brain.sources.add(shop)
    write_document(shop / "CLAUDE.md", STAGING_EDITED)
    result = brain.sources.add(shop, dry_run=True)
    assert (result.added, result.superseded, result.retired) == (1, 1, 1)
    assert get_statuses(brain) == {PRICES: "proposed", STAGING: "proposed"}


@pytest.mark.parametrize("scope", ["everywhere", "project", "folder"])
def test_off_switch_stops_following(brain, shop, document, scope):
    targets = {"project": get_memory(brain, PRICES).project, "folder": str(shop / "web")}
    brain.switches.set_state("capture", scope, targets.get(scope, ""), on=False)
    write_document(shop / "web/AGENTS.md", QUEUE)
    assert brain.sources.check().added == 0
    brain.switches.set_state("capture", scope, targets.get(scope, ""), on=True)
    assert brain.sources.check().added == 1


def test_private_and_forgotten_text_is_not_stored(brain, shop, document):
    write_document(document, PRICES, STAGING, f"<private>{QUEUE}</private>")
    brain.sources.check()
    brain.forget(get_memory(brain, STAGING).id)
    brain.sources.add(shop)
    content = b"".join(path.read_bytes() for path in brain.home.root.glob("brain.db*"))
    assert [text.encode() in content for text in (PRICES, STAGING, QUEUE)] == [True, False, False]


def test_project_merge_keeps_links(brain, shop, document, tmp_path):
    notes = write_document(tmp_path / "notes/todo.md", STAGING, QUEUE)
    brain.sources.add(notes, approve=True, project="notes")
    project = get_memory(brain, PRICES).project
    brain.projects.merge(brain.projects.require("notes").id, project)
    write_document(document, PRICES)
    write_document(notes, STAGING, QUEUE.replace("billing", "invoices"))
    brain.sources.check()
    assert [memory.project for memory in brain.inbox()] == [project]
    assert len(brain.memories.where("text = ? AND status = 'active'", [STAGING])) == 1
    write_document(notes, QUEUE)
    brain.sources.check()
    assert not brain.memories.where("text = ? AND status = 'active'", [STAGING])


def test_import_with_another_project_moves_memories(brain, shop, document):
    assert brain.sources.add(shop, project=ultron.GLOBAL).added == 0
    assert {memory.project for memory in brain.memories.where("true")} == {None}


def test_registered_directory_is_untrusted_in_trusted_repository(brain, shop, document):
    brain.sources.trust(shop)
    write_document(shop / "handbook/queue.md", QUEUE)
    assert brain.sources.register_directory(shop / "handbook").candidates == 1
    brain.sources.remove(shop / "handbook", retire=True)
    assert brain.sources.register_directory(shop / "handbook").source is None
    assert get_memory(brain, QUEUE).status == "deprecated"


def test_removed_source_keeps_memories_and_is_adopted_again(brain, shop, document):
    brain.sources.remove(shop)
    write_document(document, PRICES)
    assert brain.sources.check().retired == 0
    with pytest.raises(NotFound):
        brain.sources.trust(shop)
    assert brain.sources.add(shop).retired == 1


def test_commands_list_check_and_show_position(brain, cli, shop, monkeypatch):
    cli("import", str(shop), "--approve")
    cli("sources", "trust", "1")
    write_document(shop / "CLAUDE.md", PRICES, STAGING_EDITED)
    [source] = json.loads(cli("sources", "--json").stdout)
    assert (source["state"], source["trusted"], source["active_count"]) == ("changed", True, 2)
    assert "1 superseded" in cli("sources", "check").stdout
    assert "current" in cli("sources").stdout
    memory_id = get_memory(brain, STAGING_EDITED).id
    assert f"{shop / 'CLAUDE.md'}:2" in cli("show", memory_id).stdout
    monkeypatch.chdir(shop)
    monkeypatch.setenv("CLAUDECODE", "1")
    assert json.loads(cli("show", memory_id, "--json").stdout)["line"] == 2


def test_followed_memories_verify_export_and_sync(brain, cli, document, tmp_path):
    write_document(document, STAGING_EDITED)
    brain.sources.check()
    cli("verify")
    cli("sync", tmp_path / "drive")
    export = tmp_path / "export.jsonl"
    export.write_text(cli("export").stdout, encoding="utf-8")
    with ultron.open(tmp_path / "copy", embedded=True) as copy:
        import_file(copy, export)
        assert get_statuses(copy) == get_statuses(brain)
    write_document(document, PRICES, STAGING)
    assert brain.sources.check().restored == 2


def test_restore_keeps_trust_revoked(brain, cli, shop, document):
    brain.sources.trust(shop)
    cli("backup")
    brain.sources.untrust(shop)
    brain.close()
    cli("restore", "--yes")
    assert [source["trusted"] for source in cli.json("sources")] == [False]


def test_daemon_applies_change(brain, document):

    write_document(document, PRICES, STAGING_EDITED)
    lifecycle.start_in_background(brain.home)
    deadline = time.monotonic() + 30
    while not brain.inbox() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert [memory.text for memory in brain.inbox()] == [STAGING_EDITED]


def apply_random_edit(generator, files, paths):
    text = "The {} service {} on port {} behind the proxy".format(
        generator.choice(["search", "billing", "mail"]),
        generator.choice(["listens", "exports metrics"]),
        generator.choice([7700, 7701]),
    )
    path, other = generator.sample(paths, 2)
    statements = files.setdefault(path, [])
    operation = generator.choice(["add", "add", "edit", "delete", "move", "rename", "unlink"])
    if operation == "add" or not statements:
        statements.insert(generator.randint(0, len(statements)), text)
    elif operation == "edit":
        statements[generator.randrange(len(statements))] = text
    elif operation == "delete":
        statements.pop(generator.randrange(len(statements)))
    elif operation == "move":
        files.setdefault(other, []).append(statements.pop())
    elif operation == "rename":
        files[other] = files.pop(path)
    else:
        del files[path]


def get_active_state(brain):
    return {
        memory.text: (memory.triggers, set(find_positions(brain.store, memory.id)))
        for memory in brain.memories.where("status = 'active'")
    }


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_converge_to_fresh_import(brain, shop, tmp_path, no_grace_period, seed):
    generator = random.Random(seed)
    paths = [shop / name for name in ("AGENTS.md", "web/CLAUDE.md", "api/CLAUDE.md", "GEMINI.md")]
    brain.sources.add(shop, approve=True)
    brain.sources.trust(shop)
    files = {}
    for _ in range(30):
        before = {path: list(statements) for path, statements in files.items()}
        for _ in range(generator.randint(1, 3)):
            apply_random_edit(generator, files, paths)
        for path in paths:
            if path not in files:
                path.unlink(missing_ok=True)
            elif files[path] != before.get(path):
                write_document(path, *files[path])
        brain.sources.check()
    brain.sources.check()
    with ultron.open(tmp_path / "fresh", embedded=True) as fresh:
        fresh.sources.add(shop, approve=True)
        assert get_active_state(brain) == get_active_state(fresh)
    assert not brain.inbox()
    assert len(get_statuses(brain)) == len(brain.memories.where("true"))
    event_count = count_events(brain)
    brain.sources.add(shop)
    assert count_events(brain) == event_count
