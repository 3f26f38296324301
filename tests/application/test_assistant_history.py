"""An assistant reads only its projects' history, with withheld memories masked."""

from dataclasses import replace

import pytest

import ultron
from support.past_conversations import store_conversation
from support.repositories import create_repository, run_git
from ultron import NotFound, PermissionDenied
from ultron.application.assistant_brain import AssistantBrain

PRIVATE = "The payroll export is signed by Zebulon Quaxley of Ulmsted"


@pytest.fixture
def shop(brain, tmp_path, monkeypatch):
    for name in ("other", "shop"):
        directory = create_repository(tmp_path / name)
        turn = ("Why does the billing cron fail?", f"The billing cron of {name} lacks a lock.")
        store_conversation(brain, directory, f"{name}-1", (*turn, "cron.py"))
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def history(brain, shop):
    return AssistantBrain(brain, "codex", "current", str(shop)).history


def list_ids(hits):
    return sorted(hit.conversation for hit in hits)


def test_another_project_is_readable_only_on_request_after_a_grant(history, cli):
    forged = replace(history.build_query("billing cron"), projects=None)
    assert list_ids(history.rank(forged).hits) == ["shop-1"]
    assert list_ids(history.search("billing cron", ultron.ALL)) == ["shop-1"]
    assert list_ids(history.search(file="cron.py")) == ["shop-1"]
    with pytest.raises(PermissionDenied):
        history.search("billing cron", "other")
    with pytest.raises(NotFound):
        history.show("other-1")

    cli("grant", "other")
    query = history.build_query("billing cron", "other")
    assert list_ids(history.rank(query).hits) == ["other-1"]
    assert list_ids(history.search("billing cron")) == ["shop-1"]
    assert history.show("other-1").turn_count == 1

    cli("revoke", "other")
    with pytest.raises(PermissionDenied):
        history.rank(query)


def test_a_submodule_reads_its_superproject(brain, shop):
    library = create_repository(shop / "library")
    run_git(shop, "config", "-f", ".gitmodules", "submodule.library.path", "library")
    history = AssistantBrain(brain, "codex", "current", str(library)).history
    assert list_ids(history.search("billing cron")) == ["shop-1"]


def test_a_caller_without_a_project_reads_nothing(brain, shop, user_directory):
    history = AssistantBrain(brain, "codex", "current", str(user_directory)).history
    assert history.search("billing cron") == history.search("billing cron", ultron.ALL) == []
    with pytest.raises(NotFound):
        history.show("shop-1")


@pytest.mark.parametrize("feature", ["injection", "history"])
def test_reading_is_refused_while_off(brain, history, feature):
    query = history.build_query("billing cron")
    if feature == "history":
        brain.settings.set("history.enabled", False)
    else:
        brain.switches.set_state("injection", "conversation", "current", on=False)
    for attempt in (lambda: history.rank(query), lambda: history.show("shop-1")):
        with pytest.raises(PermissionDenied, match="off"):
            attempt()


@pytest.mark.parametrize("name", ["open_store", "get_searcher", "index", "forget", "read"])
def test_other_methods_are_denied(history, name):
    with pytest.raises(PermissionDenied):
        getattr(history, name)


@pytest.mark.parametrize("state", ["private", "rejected", "edited", "evidence"])
def test_quotations_are_masked_where_an_excerpt_or_title_cuts_them(brain, shop, history, state):
    if state == "rejected":
        brain.reject(brain.propose(PRIVATE, shop).id)
    elif state == "evidence":
        brain.remember("Exports need a signature", shop, sensitivity="private", evidence=PRIVATE)
    else:
        memory = brain.remember(PRIVATE, shop, sensitivity="private")
        if state == "edited":
            brain.memories.edit(memory.id, text="Nobody signs it now")
    for count in range(160, 182, 2):
        turn = (f"{'look ' * 11}{PRIVATE}", f"{'word ' * count}{PRIVATE.upper()} and so on")
        store_conversation(brain, shop, f"payroll-{count}", turn, at=1_790_000_000 + count)
    assert "Zebulon" in brain.history.show("payroll-160").title

    assert [history.search(word) for word in ("payroll", "Zebulon", "Ulmsted")] == [[], [], []]
    hits = [hit for word in ("look", "so on", "word") for hit in history.search(word, k=20)]
    output = repr([hits, history.show("payroll-160")]).lower()

    assert len(hits) == 33 and "[withheld]" in output
    assert [word for word in ("zebulon", "quaxley", "ulmsted") if word in output] == []


@pytest.mark.parametrize("has_models", [False, True])
@pytest.mark.parametrize(
    ("text", "right_guess", "wrong_guess"),
    [
        (PRIVATE, "Zebulon Quaxley", "Mortimer Pembrook"),
        ("The merger target is AcmeRobotics", "robotics", "textiles"),
        ("hunter2-xylophone", "xylophone", "saxophone"),
        ("工资由张伟明签字批准", "伟", "芳"),
    ],
)
def test_a_right_guess_at_masked_words_ranks_as_a_wrong_one(
    brain, shop, history, text, right_guess, wrong_guess, has_models
):
    brain.remember(text, shop, sensitivity="private")
    reply = f"For the quarterly ledger reconciliation, note: {text}"
    store_conversation(brain, shop, "ledger", ("How is the ledger closed?", reply))
    if has_models:
        brain.settings.set("recall.profile", None)
        assert brain.history.embed_all() is None
    assert brain.history.search(right_guess)[0].conversation == "ledger"

    assert "ledger" not in list_ids(history.search(right_guess))
    right, wrong = (history.search(f"ledger {guess}") for guess in (right_guess, wrong_guess))
    assert right[0].conversation == "ledger" and "[withheld]" in right[0].text
    if not has_models:  # with them, the similarity of the other conversations differs by query
        assert right == wrong


def test_a_masked_word_still_finds_the_text_that_is_not_masked(brain, shop, history):
    brain.remember(PRIVATE, shop, sensitivity="private")
    store_conversation(brain, shop, "quoted", ("Who signs?", PRIVATE))
    store_conversation(brain, shop, "both", ("Is the payroll late?", PRIVATE), at=1_790_000_500)
    assert list_ids(history.search("payroll")) == ["both"]


def test_a_masked_path_does_not_match_the_file_filter(brain, shop, history):
    brain.remember("deals/acme_merger.md", shop, sensitivity="private")
    store_conversation(brain, shop, "deal", ("Draft it", "Done.", "deals/acme_merger.md"))
    assert list_ids(brain.history.search(file="acme_merger.md")) == ["deal"]
    assert history.search(file="acme_merger.md") == []
    assert list_ids(history.search(file="cron.py")) == ["shop-1"]


def test_the_commands_are_restricted_in_an_assistants_shell(cli, shop, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    hits = cli.json("history", "search", "--all", "billing cron")
    assert [hit["conversation"] for hit in hits] == ["shop-1"]
    assert "lacks a lock" in cli("history", "show", "shop-1").output
    assert "lacks a lock" not in cli("history", "show", "other-1", code=1).output
    assert "confirmation" in cli("history", "index", code=1).output
