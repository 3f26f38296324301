import threading

import pytest

from support.history_transcripts import DIRECTORY, START, ClaudeWriter
from ultron.base.times import DAY
from ultron.capture.lessons.corrections import Corrections
from ultron.capture.lessons.intents import model, wording
from ultron.capture.lessons.intents.lessons import select_quotations
from ultron.capture.lessons.repeated_requests import RepeatedRequests
from ultron.history.annotations import ProjectHistory, list_projects_after
from ultron.recall.embedding.encoder import load_encoder
from ultron.recall.embedding.profiles import load_builtin_profiles

DENIAL = "The user doesn't want to proceed with this tool use."
CHANGELOG_REQUESTS = [
    "can you update the changelog too?",
    "ok, please update the changelog",
    "Nice. Could you update the changelog for this?",
    "you forgot to update the changelog",
]


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(load_builtin_profiles()["multilingual"], threading.Event())


class Miner:
    def __init__(self, brain, embed):
        self.brain, self.embed, self.last_id, self.embedded = brain, embed, 0, []

    def embed_texts(self, texts):
        self.embedded += texts
        return self.embed(texts)

    def mine(self, source_type):
        self.brain.history.index(keywords_only=True)
        store = self.brain.history.open_store()
        history = ProjectHistory(store, *list_projects_after(store, 0))
        source, keys = source_type(history, self.embed_texts), set()
        after, self.last_id = self.last_id, store.get_last_id("messages")
        for batch in history.iter_batches(source.roles, after, self.last_id):
            annotations = list(source.annotate(batch))
            history.save_annotations(source.name, annotations)
            keys |= {annotation.key for annotation in annotations}
        return list(source.build_lessons(keys if after else None))


@pytest.fixture(params=["encoder", "keywords"])
def miner(brain, request):
    if request.param == "keywords":
        return Miner(brain, lambda texts: None)
    return Miner(brain, request.getfixturevalue("encoder").embed_queries)


def start_conversation(number=0, interval=2 * DAY):
    writer = ClaudeWriter(f"conversation-{number}", start=START + number * interval)
    writer.add_prompt("Make the cart page faster")
    writer.add_edit("cart.py")
    return writer


def write_follow_ups(prompts, first=0, interval=2 * DAY, **fields):
    for number, prompt in enumerate(prompts, first):
        writer = start_conversation(number, interval)
        writer.add_lines(writer.claude.build_prompt(prompt, **fields))
        writer.save()


def test_repeated_request_becomes_an_instruction(miner):
    write_follow_ups(CHANGELOG_REQUESTS)
    [lesson] = miner.mine(RepeatedRequests)
    assert lesson.text.startswith("Before reporting a change as done, update the changelog")
    assert (lesson.kind, lesson.untrusted, len(lesson.occurrences)) == ("preference", False, 4)
    assert "can you update the changelog too?" in lesson.example_queries
    assert lesson.confidence > 0.6


def test_repeated_failure_report_names_the_check(miner):
    write_follow_ups(["tox is failing", "tox fails", "hmm, tox is still failing"])
    [lesson] = miner.mine(RepeatedRequests)
    assert "check tox and fix what fails" in lesson.text


@pytest.mark.parametrize(
    "prompt",
    [
        "commit and push please",
        "yes, continue",
        "can you review the changes on this branch?",
        "# Release\n\nUpdate the changelog.",
        'User has answered your questions: "Should we update the changelog?"="Yes"',
    ],
)
def test_routine_and_generated_prompts_are_not_lessons(miner, prompt):
    write_follow_ups([prompt] * 6)
    assert miner.mine(RepeatedRequests) == []


def test_push_never_becomes_automatic(miner):
    write_follow_ups([*CHANGELOG_REQUESTS[:2], *["update the changelog and push"] * 4])
    [lesson] = miner.mine(RepeatedRequests)
    assert len(lesson.occurrences) == 6
    assert "push" not in lesson.text


def test_scripted_prompts_are_not_lessons(miner):
    write_follow_ups(CHANGELOG_REQUESTS, entrypoint="sdk-cli")
    assert miner.mine(RepeatedRequests) == []


def test_task_continued_on_one_day_is_not_a_lesson(miner):
    write_follow_ups(["add a currency column to the invoice export"] * 4, interval=600)
    assert miner.mine(RepeatedRequests) == []


def test_resumed_conversation_does_not_count_as_a_repetition(miner):
    write_follow_ups(CHANGELOG_REQUESTS[:1] * 3, interval=0)
    assert miner.mine(RepeatedRequests) == []


def test_further_turn_embeds_only_its_sentence_and_extends_the_lesson(miner):
    write_follow_ups(CHANGELOG_REQUESTS[:3])
    [first] = miner.mine(RepeatedRequests)
    miner.embedded.clear()
    write_follow_ups(CHANGELOG_REQUESTS[3:], first=3)
    [second] = miner.mine(RepeatedRequests)
    assert set(first.keys) < set(second.keys)
    assert set(miner.embedded) <= {model.PROBE, "Make the cart page faster", CHANGELOG_REQUESTS[3]}


def test_request_in_a_language_without_cases(brain, encoder):
    write_follow_ups(
        [
            "aggiorna anche la documentazione",
            "puoi aggiornare la documentazione?",
            "hai aggiornato la documentazione?",
        ]
    )
    [lesson] = Miner(brain, encoder.embed_queries).mine(RepeatedRequests)
    assert "documentazione" in lesson.text
    assert len(lesson.occurrences) == 3


def test_encoder_without_fitted_weights(brain, encoder):
    write_follow_ups(CHANGELOG_REQUESTS)
    [lesson] = Miner(brain, lambda texts: encoder.embed_queries(texts)[:, ::-1]).mine(
        RepeatedRequests
    )
    assert len(lesson.occurrences) == 4


def write_refusal(tool, arguments, prompt, number=0):
    writer = start_conversation(number)
    writer.add_lines(*writer.claude.build_tool_call(tool, arguments, DENIAL, failed=True))
    writer.add_prompt(prompt)
    writer.save()


@pytest.mark.parametrize(
    ("tool", "arguments", "prompt", "rule", "triggers"),
    [
        (
            "Bash",
            {"command": "cd app && git add . && git push origin main"},
            "no, I didn't ask you to push",
            "Do not push unless the user asks for it.",
            {"commands": ["git push"]},
        ),
        (
            "Bash",
            {"command": "npm install left-pad"},
            "we use bun here, never use npm",
            "We use bun here, never use npm.",
            {"commands": ["npm"]},
        ),
        (
            "Edit",
            {"file_path": f"{DIRECTORY}/api/schema.ts"},
            "never edit generated files by hand",
            "Never edit generated files by hand.",
            {"paths": ["api/schema.ts"]},
        ),
    ],
)
def test_refusal_becomes_a_triggered_rule(miner, tool, arguments, prompt, rule, triggers):
    write_refusal(tool, arguments, prompt)
    [lesson] = miner.mine(Corrections)
    assert lesson.text.startswith(rule)
    assert (lesson.triggers, lesson.untrusted) == (triggers, True)


@pytest.mark.parametrize(
    "prompt", ["don't push yet", "no, I meant the other branch", "wait, let me look at it first"]
)
def test_one_time_redirection_is_not_a_rule(miner, prompt):
    write_refusal("Bash", {"command": "git push"}, prompt)
    assert miner.mine(Corrections) == []


def test_step_demanded_on_a_refusal_precedes_the_command(miner):
    write_refusal("Bash", {"command": "git push 2>&1 | tail -3"}, "run the linter first")
    [lesson] = miner.mine(Corrections)
    assert lesson.text.startswith("Before running `git push`")
    assert "run the linter first" in lesson.text
    assert lesson.triggers == {"commands": ["git push"]}


def test_objection_without_a_stop_is_a_rule(miner):
    writer = start_conversation()
    writer.add_command("git commit -am faster", "")
    writer.add_reply("Committed.")
    writer.add_prompt("I never told you to commit")
    writer.save()
    [lesson] = miner.mine(Corrections)
    assert lesson.text.startswith("Do not commit unless the user asks for it.")
    assert lesson.triggers == {"commands": ["git commit"]}


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("can we add a test for this?", "add a test for it"),
        ("you forgot to update the changelog", "update the changelog"),
        ("can we check if there helpers / libraries for it?", None),
        ("can you review the docs about not being current?", None),
        ("let's remove this too", None),
    ],
)
def test_only_a_simple_request_is_rewritten(sentence, expected):
    assert wording.to_imperative(sentence) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("cargo clippy is still failing", "run `cargo clippy`"),
        ("Integration tests are failing", "run the integration tests"),
        ("CI is red", "check CI"),
        ("still failing on arm", None),
        ("the smoke test is somehow failing", None),
    ],
)
def test_failure_report_is_rewritten_only_if_it_names_a_check(sentence, expected):
    assert wording.to_check_instruction(sentence) == expected


def test_near_identical_quotations_are_dropped():
    examples = ["update the API docs", "please update the docs too", "mention it in the manual"]
    assert select_quotations(examples) == [examples[0], examples[2]]


def test_other_refusals_of_a_prohibited_command_are_occurrences(miner):
    write_refusal("Bash", {"command": "git push"}, "no, I didn't ask you to push")
    for number, command in enumerate(["git push", "git status"], 1):
        write_refusal("Bash", {"command": command}, "continue", number)
    [lesson] = miner.mine(Corrections)
    assert lesson.text == "Do not push unless the user asks for it."
    assert len(lesson.occurrences) == 2
    assert lesson.confidence > 0.9


@pytest.mark.parametrize(
    ("answer", "is_lesson"),
    [
        ("use the queue, because the mail provider rejects bursts of requests", True),
        ("Queue (Recommended)", False),
        ("send them directly for now, because the queue is not deployed anywhere", False),
        ("maybe the queue, because the mail provider could reject bursts", False),
    ],
)
def test_reasoned_answer_becomes_a_decision(miner, answer, is_lesson):
    write_follow_ups(["thanks"])
    miner.mine(Corrections)
    write_follow_ups([f'User has answered your questions: "How is mail sent?"="{answer}".'], 1)
    expected = [("decision", f"Asked “How is mail sent?”, the user answered: “{answer}”")]
    assert [(each.kind, each.text) for each in miner.mine(Corrections)] == expected * is_lesson


def test_shipped_weights_match_the_cases():
    cases, weights = model.load_cases(), model.load_weights()
    ngrams = {ngram for case in cases for ngram in model.extract_ngrams(model.extract_words(case))}
    assert set(weights.ngrams) == ngrams
    assert set(weights.labels) == set(cases.values())
