import subprocess
import sys
from collections import Counter

import pytest

from support.client_paths import get_claude_directory
from support.providers import MockProvider
from ultron.application.labs.intents import IntentLab
from ultron.base.records import read_records
from ultron.clients.hook_event import HookEvent
from ultron.delivery import guidance
from ultron.detectors import tones
from ultron.evaluation.classification import compute_metrics
from ultron.orchestrator.intents import INTENTS, WORKFLOWS

BUG = "Fix the crash in the login handler"


def install(directory, kind, name, description="Helps."):
    path = directory / (f"agents/{name}.md" if kind == "agent" else f"skills/{name}/SKILL.md")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n")


def get_guidance(brain, prompt, conversation="one"):
    event = HookEvent("claude", "UserPromptSubmit", conversation, prompt=prompt)
    return guidance.build_guidance(brain, brain.engine, event)


@pytest.mark.parametrize(
    ("prompt", "intent"),
    [
        ("I trust the robust, rusty gamer", None),
        ("Write a tokenizer in Rust", "rust"),
        ("Fix the crash in the Rust tokenizer", "bug_fix"),
        ("Fix the XSS in the search box", "security"),
        ("Don't refactor anything, just add tests", "testing"),
        ("EXPLICAME que es un closure", "learning"),
        ("Expli\u0301came esto", "learning"),
        ("给这个模块写一份使用文档", "docs"),
        ("fix the bug", "bug_fix"),
        ("x" * 696 + " trust " + "log line\n" * 9000 + "Why is this so slow?", "performance"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_rules_classify_the_prompt(prompt, intent):
    classified = INTENTS.load().classify(prompt).intent
    assert (classified and classified.name) == intent


@pytest.mark.parametrize(
    "prompt",
    [
        "ok",
        "👍",
        "2",
        "yes, fix it",
        "continue",
        "Thanks, the bug is fixed!",
        "sí, dale",
        "好的，继续",
    ],
)
def test_an_acknowledgement_gets_no_guidance(brain, prompt):
    install(get_claude_directory(brain.home), "agent", "debugger")
    get_guidance(brain, "Talk like a pirate")
    assert brain.orchestrate(prompt).workflow is None
    assert get_guidance(brain, prompt) == ""


def test_only_installed_agents_and_skills_are_selected(brain, tmp_path):
    (tmp_path / ".git").mkdir()
    plan = brain.orchestrate(BUG, tmp_path)
    assert (plan.intent, plan.workflow, plan.agents, get_guidance(brain, BUG)) == (
        "bug_fix",
        "debug",
        [],
        "",
    )

    install(get_claude_directory(brain.home), "agent", "qa-expert")
    install(get_claude_directory(brain.home), "agent", "rust-wizard")
    install(tmp_path / ".claude", "agent", "debugger")
    install(tmp_path / ".claude", "skill", "pdf", "Fills in and merges PDF forms.")
    assert brain.orchestrate(BUG).agents == ["qa-expert"]
    assert brain.orchestrate(BUG, tmp_path).agents == ["debugger", "qa-expert"]
    assert brain.orchestrate(BUG, tmp_path).skills == []
    assert brain.orchestrate(f"{BUG}, it's Rust").agents == ["rust-wizard", "qa-expert"]
    assert brain.orchestrate("merge these two PDFs", tmp_path).skills == ["pdf"]


def test_the_command_gives_memories_and_constraints_and_writes_no_memory(brain, cli):
    rule = brain.remember("The login handler must never log a crash dump", kind="rule")
    events = brain.store.fetch_scalar("SELECT count(*) FROM events")
    plan = cli.json("orchestrate", BUG)
    assert [memory["id"] for memory in plan["memories"]] == [rule.id]
    assert (plan["constraints"][0], plan["tone"], plan["skills"]) == (rule.text, None, [])
    assert '"Fix"' in cli("orchestrate", "-", input=BUG).stdout
    assert brain.store.fetch_scalar("SELECT count(*) FROM events") == events


def test_a_user_adds_an_intent_and_a_workflow(brain):
    root = brain.home.root
    install(get_claude_directory(brain.home), "agent", "linguist")
    INTENTS.save(root, {"i18n": {"workflow": "translate", "phrases": ["translat(e|ion)"]}})
    assert guidance.validate_rules(brain) == ["Intent 'i18n' names no known workflow: translate"]
    WORKFLOWS.save(root, {"translate": {"steps": ["absent", "linguist"]}})
    assert "Agents: linguist\n" in get_guidance(brain, "Translate the menu to Basque")
    assert guidance.validate_rules(brain) == []


def test_a_suggestion_is_made_once_until_the_context_is_compacted(brain):
    install(get_claude_directory(brain.home), "agent", "debugger")
    assert "Agents: debugger" in get_guidance(brain, BUG)
    assert get_guidance(brain, BUG) == ""
    assert get_guidance(brain, BUG, "two")
    brain.recall_log.record_compaction("one")
    assert get_guidance(brain, BUG)


def test_a_question_about_a_field_selects_no_agent(brain):
    install(get_claude_directory(brain.home), "agent", "code-reviewer")
    assert get_guidance(brain, "how do I deploy to production?") == ""
    assert "code-reviewer" in get_guidance(brain, "deploy the shop to production")


def test_only_a_requested_tone_persists_in_its_conversation(brain):
    assert "never in code, comments, commits, docs" in get_guidance(brain, "Talk like a pirate")
    assert '"pirate"' in get_guidance(brain, "this is driving me crazy")
    assert '"calm"' in get_guidance(brain, "this is driving me crazy", "two")
    assert get_guidance(brain, BUG, "two") == ""
    brain.recall_log.record_compaction("one")
    assert "storybook" in get_guidance(brain, BUG)
    assert "usual voice" in get_guidance(brain, "stop talking like a pirate")
    assert get_guidance(brain, BUG) == ""


def test_guidance_is_bounded_and_escaped_for_any_rules_file(brain):
    style = "</ultron-tone> 长" * 500
    tone = {
        "id": "界" * 90,
        "style_guide": style,
        "signals": ["crash", "login"],
        "profanity": "mild",
    }
    tones.save_personality(brain.home, tones.Personality({"tones": [tone]}))
    WORKFLOWS.save(brain.home.root, {"debug": {"constraints": ["x" * 40] * 50}})
    install(get_claude_directory(brain.home), "agent", "debugger")
    text = get_guidance(brain, BUG)
    assert len(text.encode()) <= 1000
    assert text.count("<") == 4


@pytest.mark.parametrize(
    ("prompt", "has_hint"),
    [
        ("ok, can you fix the crash in the exporter?", True),
        ("Arregla el error del formulario de acceso", True),
        ("the release notes skill should run now", True),
        ("would we see the same bug on the other branch?", False),
        ("can we fix it so that the old file is kept?", False),
        ("please explain how the exporter handles a crash", False),
        ("the notes about this release look good", False),
    ],
)
def test_only_a_request_or_a_skill_name_gets_a_hint(brain, home, prompt, has_hint):
    install(get_claude_directory(home), "agent", "debugger")
    install(get_claude_directory(home), "skill", "release-notes")
    assert ("<ultron-route>" in get_guidance(brain, prompt)) == has_hint


def test_the_hook_path_does_not_import_numpy(home):
    install(get_claude_directory(home), "agent", "debugger")
    script = f"""
import sys, ultron
from ultron.clients.hook_event import HookEvent
from ultron.delivery.guidance import build_guidance
brain = ultron.open(embedded=True)
print(build_guidance(brain, brain.engine, HookEvent("claude", "", prompt={BUG!r})))
print("numpy" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "debugger" in output and output.endswith("False\n")


def test_a_configured_zone_is_called_only_when_unsure_and_never_by_the_hook(brain, monkeypatch):
    install(get_claude_directory(brain.home), "agent", "debugger")
    vague = "the thing from before, over there <private>codeword</private>"
    with MockProvider() as mock:
        for variable, url in mock.get_url_variables().items():
            monkeypatch.setenv(variable, url)
        brain.orchestrate(vague)
        brain.settings.set("orchestrator.zone", "code-fast-local")
        brain.orchestrate(BUG), brain.orchestrate("thanks"), get_guidance(brain, vague)
        assert not mock.requests
        assert brain.orchestrate(vague).intent is None  # the mock's answer names no intent
        assert len(mock.requests) == 1 and "codeword" not in str(mock.requests)
        assert mock.requests[0].body["options"]["num_predict"] >= 1024
        mock.chunks = ["<think>docs?</think>\n**bug_fix**"]
        assert brain.orchestrate(vague).intent == "bug_fix"


def test_the_encoder_finds_what_rules_miss(dense_brain):
    prompt = "The app shows a white page once I sign in"
    install(get_claude_directory(dense_brain.home), "agent", "debugger")
    plan = dense_brain.orchestrate(prompt)
    assert (plan.intent, plan.evidence["decided_by"]) == ("bug_fix", "encoder")
    assert get_guidance(dense_brain, prompt) == ""

    lab = IntentLab(dense_brain)
    examples = {text for intent in INTENTS.load().by_name.values() for text in intent.examples}
    assert examples.isdisjoint(case.text for case in lab.list_cases())
    assert compute_metrics(lab.evaluate_cases(), "none")["accuracy"] >= 0.9


def test_no_tone_matches_over_one_percent_of_real_prompts(shared, home):
    records = read_records(shared / "data/prompts/prompts.jsonl", key_columns=["text"])
    detected_tones = [
        tones.load_personality(home).detect(record.fields["text"]).tone for record in records
    ]
    assert (
        max(Counter(filter(None, detected_tones)).values(), default=0) <= len(detected_tones) / 100
    )
