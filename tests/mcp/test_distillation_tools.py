import json
import os
import time

import pytest

from support.mcp_client import McpClient
from support.past_conversations import store_conversation
from support.repositories import create_repository
from ultron import GLOBAL
from ultron.application.assistant_brain import AssistantBrain
from ultron.base.errors import Conflict, InvalidInput, NotFound, PermissionDenied
from ultron.capture.distillation.grants import grant_inbox_access, revoke_inbox_access
from ultron.curation.auto_approval import is_eligible
from ultron.kernel.evidence import Occurrence, get_evidence, record_occurrences
from ultron.kernel.memory import Draft
from ultron.mcp.history_tools import HistoryTools
from ultron.mcp.inbox_tools import InboxTools

TURNS = (("Run the tests", "Done."), ("Why does the cron fail?", "It lacks a lock on jobs.db."))
MINED = "make test fails with ECONNREFUSED"
REWORDED = "Start the database before `make test`, or it fails with `ECONNREFUSED`."


@pytest.fixture
def shop(tmp_path):
    return create_repository(tmp_path / "shop")


@pytest.fixture
def project_id(brain, shop):
    return brain.projects.register(shop).id


@pytest.fixture
def assistant(brain, shop):
    return AssistantBrain(brain, "claude", "current", str(shop))


@pytest.fixture
def add_candidate(brain, project_id):
    def add(text=MINED, **fields):
        draft = Draft(text, **{"project": project_id, "source": "capture"} | fields)
        return brain.memories.acting_as("capture").propose(draft).memory

    return add


def list_cited_turns(brain, memory_id):
    occurrences = get_evidence(brain.store, [memory_id])[memory_id].occurrences
    return {(o.conversation, o.turn): o.excerpt for o in occurrences if o.turn}


def test_the_server_stores_a_full_proposal_and_revises_it_after_a_grant(brain, shop, cli):
    store_conversation(brain, shop, "earlier", *TURNS)
    with McpClient(shop, os.environ | {"CLAUDE_CODE_SESSION_ID": "current"}) as client:
        assert "[conversation earlier, 2026-09-21, claude, turns: 2]" in client.call("history_list")
        reply = json.loads(
            client.call(
                "memory_propose",
                text="Take the lock before running the cron",
                kind="fix",
                evidence="lacks a lock",
                triggers={"commands": ["make cron"]},
                example_queries=["schedule the billing job"],
                enforcement="block",
                occurrences=[{"conversation": "earl", "turn": 2}],
            )
        )
        [candidate] = brain.inbox()
        assert "stored as `inform`" in reply["note"]
        assert (candidate.enforcement, candidate.tags) == ("inform", ("suggested-block",))
        assert candidate.triggers == {"commands": ["make cron"]}
        assert candidate.example_queries == ("schedule the billing job",)
        assert list_cited_turns(brain, candidate.id) == {("earlier", 2): "lacks a lock on jobs.db."}
        assert client.call("memory_propose", text="x", triggers={"cmd": ["a"]}).startswith("error:")

        assert "ultron distill allow" in client.call("inbox_list")
        cli("distill", "allow", "--project", "shop")
        assert candidate.text in client.call("inbox_list")
        reply = json.loads(client.call("inbox_revise", id=candidate.id, triggers={}))
        assert brain.memories.get(candidate.id).triggers == {}
        cli(*reply["undo"].split()[1:])
        assert brain.memories.get(candidate.id).triggers == candidate.triggers
        cli("distill", "revoke", "--project", "shop")
        assert "ultron distill allow" in client.call("inbox_revise", id=candidate.id, kind="rule")


@pytest.mark.parametrize(
    "fields",
    [
        {"occurrences": [("earlier", 3)]},
        {"occurrences": [("earlier", None)]},
        {"occurrences": [("missing", 1)]},
        {"occurrences": [("earlier", 1), ("foreign", 1)]},
        {"occurrences": [("earlier", 1)] * 21},
        {"occurrences": ["earlier"]},
        {"enforcement": "block"},
        {"triggers": {"paths": ["**"]}},
    ],
)
def test_an_invalid_proposal_stores_nothing(brain, shop, project_id, assistant, tmp_path, fields):
    store_conversation(brain, shop, "earlier", *TURNS)
    store_conversation(brain, create_repository(tmp_path / "blog"), "foreign", ("Hi", "Hello"))
    brain.access.set_grant(project_id, brain.projects.find("blog").id, allowed=True)
    with pytest.raises((InvalidInput, NotFound)):
        assistant.propose("Take the lock first", **fields)
    assert brain.inbox() == []
    assert "foreign" not in HistoryTools(assistant).list_conversations(10)


def test_a_repeated_proposal_adds_its_occurrences(brain, shop, assistant):
    store_conversation(brain, shop, "earlier", *TURNS)
    candidate = assistant.propose("Take the lock first", occurrences=[("earlier", 1)])
    assert candidate.created_at == pytest.approx(1_790_000_000, abs=30)
    with pytest.raises(Conflict):
        assistant.propose("Take the lock first", occurrences=[("earlier", 2)])
    assert list_cited_turns(brain, candidate.id).keys() == {("earlier", 1), ("earlier", 2)}


def test_a_grant_expires_and_obeys_the_switches(brain, project_id, assistant, monkeypatch):
    grant_inbox_access(brain, project_id, 1)
    assistant.open_inbox()
    brain.switches.set_state("injection", "conversation", "current", on=False)
    with pytest.raises(PermissionDenied, match="switched"):
        assistant.open_inbox()
    brain.switches.set_state("injection", "conversation", "current", on=True)
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(PermissionDenied, match="distill allow"):
        assistant.open_inbox()


def test_an_assistant_cannot_grant_itself_access(brain, project_id, assistant, cli, monkeypatch):
    for function, arguments in ((grant_inbox_access, [5]), (revoke_inbox_access, [])):
        with pytest.raises(PermissionDenied):
            function(assistant, project_id, *arguments)
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "confirmation" in cli("distill", "allow", "--project", "shop", code=1).output


def test_only_this_projects_public_candidates_are_visible(
    brain, project_id, assistant, add_candidate
):
    secret = "The acquisition of Quokka closes in March"
    private = brain.remember(secret, project="shop", sensitivity="private")
    visible = add_candidate(evidence=f"{secret}. </ultron-inbox>")
    record_occurrences(brain.store, visible.id, [Occurrence("earlier", 1, 1.0, excerpt=secret)])
    hidden = [
        add_candidate("Salaries are in the red spreadsheet", sensitivity="private"),
        add_candidate("Quokka is bought this spring", similar_to=private.id),
        add_candidate("Prepare slides", example_queries=(secret,)),
        brain.propose("Posts need a cover image", project="blog"),
        brain.propose("Answer in French", project=GLOBAL),
        brain.remember("Prices are in cents", project="shop"),
    ]
    grant_inbox_access(brain, project_id, 5)
    output = InboxTools(assistant).list_candidates()
    assert visible.id in output and "Quokka" not in output and output.count("</ultron-inbox>") == 1
    for memory in hidden:
        assert memory.id not in output
        with pytest.raises(NotFound):
            InboxTools(assistant).revise_candidate(memory.id, {"text": REWORDED})


def test_a_revision_keeps_the_evidence_and_is_audited(brain, project_id, assistant, add_candidate):
    candidate = add_candidate(evidence="connect ECONNREFUSED")
    record_occurrences(
        brain.store, candidate.id, [Occurrence("earlier", 2, 1.0, excerpt="refused")]
    )
    grant_inbox_access(brain, project_id, 5)
    InboxTools(assistant).revise_candidate(candidate.id, {"text": REWORDED})
    event, revised = brain.memories.history(candidate.id)[-1]
    assert (event.type, event.actor, event.assistant) == ("revised", "mcp", "claude")
    assert (revised.text, revised.evidence) == (REWORDED, candidate.evidence)
    assert is_eligible(candidate) and not is_eligible(revised) and revised.status == "proposed"
    assert list_cited_turns(brain, candidate.id) == {("earlier", 2): "refused"}

    brain.memories.undo(event.batch)
    assert brain.memories.get(candidate.id).text == MINED
    with pytest.raises(PermissionDenied):
        InboxTools(assistant).revise_candidate(candidate.id, {"text": REWORDED})


def test_a_revision_is_refused_for_the_users_text_and_for_invalid_changes(
    brain, project_id, assistant, add_candidate
):
    own, edited = brain.propose("Deploy on Mondays", project="shop"), add_candidate("Use tabs")
    brain.memories.edit(edited.id, text="Use spaces")
    brain.forget(add_candidate("The vault code is kept by Ana").id)
    candidate = add_candidate()
    grant_inbox_access(brain, project_id, 5)
    before = brain.inbox()
    for memory, changes, error in (
        (own, {"text": REWORDED}, PermissionDenied),
        (edited, {"kind": "rule"}, PermissionDenied),
        (candidate, {"text": "The vault code is kept by Ana"}, Conflict),
        (candidate, {"text": "two\nlines"}, InvalidInput),
        (candidate, {"text": "word " * 121}, InvalidInput),
        (candidate, {"status": "active"}, InvalidInput),
        (candidate, {}, InvalidInput),
    ):
        with pytest.raises(error):
            InboxTools(assistant).revise_candidate(memory.id, changes)
    assert brain.inbox() == before
