import json

import pytest

from support.past_conversations import store_conversation
from support.providers import MockProvider, write_router_config
from support.repositories import create_repository
from ultron.application.assistant_brain import AssistantBrain
from ultron.application.distillation import distill
from ultron.base.errors import InvalidInput, PermissionDenied
from ultron.capture.distillation import grounding
from ultron.capture.distillation.zone import BATCH_CHARACTERS
from ultron.kernel.evidence import get_evidence
from ultron.kernel.memory import Draft

MINED = "`make test` fails with `connect ECONNREFUSED`; it passed after `docker compose up db`."
EVIDENCE = "tests/db/test_orders.py: connect ECONNREFUSED 127.0.0.1:5432"
ANSWER = {
    "text": "Run `docker compose up db` before `make test`, or it fails with `ECONNREFUSED`.",
    "triggers": {"commands": ["make test"], "paths": ["tests/db/**"]},
    "example_queries": ["check that my change works"],
}
TURNS = (("Add a coupon", "Done."), ("Never edit the generated client by hand", "Understood."))
LESSON = {"text": "Never edit the generated client.", "evidence": "Never edit the generated client"}


@pytest.fixture
def shop(tmp_path):
    return create_repository(tmp_path / "shop")


@pytest.fixture
def provider(brain, monkeypatch):
    with MockProvider() as mock:
        for name, value in mock.get_url_variables().items():
            monkeypatch.setenv(name, value)
        brain.settings.set("distill.zone", "code-fast-local")
        yield mock


@pytest.fixture
def candidate(brain, shop):
    fields = {"evidence": EVIDENCE, "triggers": {"errors": ["connect ECONNREFUSED"]}}
    draft = Draft(MINED, project=brain.projects.register(shop).id, source="capture", **fields)
    return brain.memories.acting_as("capture").propose(draft).memory


def test_a_supported_rewording_is_applied_once(brain, provider, candidate, cli):
    brain.propose("Salaries are confidential", project="shop", sensitivity="private")
    provider.chunks = [f"Sure!\n```json\n{json.dumps(ANSWER)}\n```"]
    [attempt] = cli.json("distill", "run", "--project", "shop")["attempts"]
    revised = brain.memories.get(candidate.id)
    assert (attempt["outcome"], revised.text) == ("revised", ANSWER["text"])
    assert revised.triggers == ANSWER["triggers"] | candidate.triggers
    assert (revised.status, revised.untrusted, revised.evidence) == ("proposed", True, EVIDENCE)
    assert distill(brain, "shop").attempts == [] and len(provider.requests) == 1
    assert [each.outcome for each in distill(brain, "shop", again=True).attempts] == ["unchanged"]
    brain.memories.undo(attempt["change"])
    assert brain.memories.get(candidate.id).text == MINED


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"text": ANSWER["text"].replace("up db", "restart")}, "quotes a command"),
        ({"text": f"{ANSWER['text']} Add --force."}, "an option"),
        ({"text": f"{ANSWER['text']} It passed on 5433."}, "a number"),
        ({"text": f"{ANSWER['text']} Reinstall every driver, reboot, clear caches."}, "its words"),
        ({"text": "`make test` fails with `connect ECONNREFUSED`."}, "drops a command"),
        (
            {"text": f"Never {ANSWER['text'].lower().replace('econnrefused', 'connect')}"},
            "negation",
        ),
        ({"text": ANSWER["text"].replace(", ", "\n")}, "one line"),
        ({"text": ANSWER["text"] * 8}, "one line"),
        ({"text": ["list"]}, "text must be"),
        ({"triggers": {"commands": ["make tes"]}}, "in commands"),
        ({"triggers": {"commands": ["ECONNREFUSED"]}}, "in commands"),
        ({"triggers": {"errors": ["ETIMEDOUT"]}}, "in errors"),
        ({"triggers": {"paths": ["src/**"]}}, "in paths"),
        ({"triggers": ["make test"]}, "triggers must be"),
    ],
)
def test_an_unsupported_answer_leaves_the_original(brain, provider, candidate, changes, reason):
    provider.chunks = [json.dumps(ANSWER | changes)]
    [attempt] = distill(brain, "shop").attempts
    assert attempt.outcome == "discarded" and reason in attempt.reason
    assert brain.inbox() == [candidate]


def test_a_rewording_may_shorten_an_error_that_contains_a_negation():
    original = "`make lint` keeps failing with “os.Open: return value of a call is not checked”."
    text = "Check the return value, or `make lint` fails with `os.Open`."
    grounding.check_text(text, original)
    grounding.check_rewording(text, original)
    with pytest.raises(InvalidInput, match="negation"):
        grounding.check_rewording("Never `git push --force`.", "Always `git push --force`.")


def test_a_conversation_yields_only_lessons_that_quote_it(brain, shop, provider):
    secret = "The acquisition of Quokka closes in March"
    store_conversation(brain, shop, "earlier", *TURNS, (secret, "Noted."))
    brain.remember(secret, project="shop", sensitivity="private")
    invented = [LESSON | {"evidence": "Always edit it"}, LESSON | {"text": "Edit the client."}]
    provider.chunks = [json.dumps([*invented, LESSON | {"kind": "rule"}])]
    outcomes = [attempt.outcome for attempt in distill(brain, "shop").attempts]
    assert outcomes == ["discarded", "discarded", "proposed"]
    [lesson] = brain.inbox()
    assert (lesson.text, lesson.kind, lesson.untrusted) == (LESSON["text"], "rule", True)
    occurrences = get_evidence(brain.store, [lesson.id])[lesson.id].occurrences
    assert ("earlier", 2) in [(each.conversation, each.turn) for each in occurrences]
    assert "Quokka" not in str(provider.requests)
    assert distill(brain, "shop").attempts == [] and len(provider.requests) == 1


def test_long_conversations_are_sent_in_bounded_requests(brain, shop, provider):
    turns = [(f"Step {index}. " + "word " * 900, "reply " * 900) for index in range(6)]
    store_conversation(brain, shop, "earlier", *turns)
    provider.chunks = ["[]"]
    distill(brain, "shop")
    prompts = [request.body["messages"][-1]["content"] for request in provider.requests]
    assert len(prompts) > 1 and max(map(len, prompts)) <= BATCH_CHARACTERS
    assert all(f"Step {index}." in "".join(prompts) for index in range(6))


def test_a_failed_request_stops_the_run_and_is_not_recorded(brain, provider, candidate, cli):
    provider.fault = (400, {})
    cli("distill", "run", "--project", "shop", code=1)
    assert brain.inbox() == [candidate]
    assert not brain.store.query("SELECT * FROM distillation_progress")


def test_nothing_is_sent_unless_enabled(brain, shop, provider, candidate, monkeypatch):
    with pytest.raises(PermissionDenied):
        distill(AssistantBrain(brain, "claude", None, str(shop)), "shop")
    brain.switches.set_state("capture", "project", candidate.project, on=False)
    with pytest.raises(PermissionDenied, match="switched off"):
        distill(brain, "shop")
    brain.settings.set("distill.zone", None)
    with pytest.raises(InvalidInput, match=r"distill\.zone is not set"):
        distill(brain, "shop")
    assert provider.requests == []


@pytest.mark.parametrize(("local_only", "request_count"), [(None, 0), (False, 1)])
def test_a_cloud_provider_is_used_only_on_request(
    brain, provider, candidate, monkeypatch, local_only, request_count
):
    monkeypatch.setenv("GROQ_API_KEY", "made-up")
    providers, zones = [{"id": "groq", "enabled": True}], [{"id": "cloud", "primary": "groq"}]
    write_router_config(brain.home, providers=providers, zones=zones)
    brain.settings.set("distill.zone", "cloud")
    brain.settings.set("distill.zone_local_only", local_only)
    distill(brain, "shop")
    assert len(provider.requests) == request_count
