import json
import random
import time

import pytest

from support.occurrences import ERROR_TEMPLATE, propose_lesson
from ultron import GLOBAL
from ultron.base.errors import InvalidInput
from ultron.base.times import DAY, format_iso
from ultron.curation.bulk import decide_candidates
from ultron.curation.review import Triage
from ultron.curation.screening import screen_drafts
from ultron.kernel.evidence import estimate_benefits
from ultron.kernel.memory import Draft


def list_ids(cli, *options):
    return [row["id"] for row in cli.json("inbox", *options)]


def test_every_listing_follows_the_estimated_benefit(brain, cli):
    rng = random.Random(3)
    for index in range(120):
        propose_lesson(
            brain,
            f"code E{index}",
            rng.randint(0, 6),
            project=rng.choice(["shop", "blog"]),
            days_ago=rng.uniform(0, 200),
            confidence=rng.random(),
            untrusted=rng.random() < 0.5,
        )
    benefits = estimate_benefits(brain.store, brain.memories.inbox())
    expected = sorted(benefits, key=benefits.get, reverse=True)

    assert [memory.id for memory in brain.inbox()] == expected
    assert list_ids(cli) == expected
    assert [card["ids"] for card in cli.json("review")] == [[each] for each in expected]


def test_one_decision_does_not_outweigh_recurrence(brain):
    rare, frequent = propose_lesson(brain, "disk full", 2), propose_lesson(brain, "no route", 9)
    brain.reject(propose_lesson(brain, "no route to host", 1).id)
    assert brain.inbox() == [frequent, rare]


@pytest.mark.parametrize("errors", [("missing import", "missing imports"), ("exit 41", "exit 42")])
def test_lessons_with_different_errors_are_unrelated(brain, cli, errors):
    first, second = (propose_lesson(brain, error, 3) for error in errors)
    triage = Triage(brain, brain.engine)
    assert [triage.find_conflict(card) for card in triage.cards] == [None, None]
    assert "resembles" not in cli("inbox").stdout

    brain.approve(first.id)
    triage.refresh()
    assert triage.find_match(triage.cards[0]) is None

    brain.reject(second.id)
    text = ERROR_TEMPLATE.format(errors[1]).removesuffix(" first.")
    draft = Draft(text, project=second.project, source="capture", triggers={"errors": ["other"]})
    assert [each.text for each in screen_drafts(brain, brain.engine, [draft])] == [text]


def test_an_untrusted_lesson_needs_an_explicit_decision(brain):
    propose_lesson(brain, "disk full", 3, untrusted=True, confidence=0.9)
    triage = Triage(brain, brain.engine)
    assert triage.cards[0].probability > 0.5
    with pytest.raises(InvalidInput, match="no suggested decision"):
        triage.apply_decision(triage.cards)
    assert triage.apply_decision(triage.cards, "approve") == "Approved"


def test_the_later_of_two_conflicting_candidates_is_marked(brain, cli):
    now = time.time()
    new = brain.propose("The cache keeps entries for 20 minutes.", GLOBAL, created_at=now - DAY)
    old = brain.propose("The cache keeps entries for 10 minutes.", GLOBAL, created_at=now - 9 * DAY)
    assert [row["conflict"] for row in cli.json("inbox")] == [
        {"id": old.id, "order": "later"},
        {"id": new.id, "order": "outdated"},
    ]
    assert [card["suggestion"] for card in cli.json("review")] == ["approve", "reject"]


def test_evidence_is_shown_for_candidates_and_active_memories(brain, cli):
    lesson = propose_lesson(brain, "disk full", 5, example_queries=["Build the image"])
    for output in (cli("inbox"), cli("review", input="a"), cli("show", lesson.id)):
        for expected in ("5 conversations", "5 failed calls", "about 500 tokens", "history is off"):
            assert expected in output.stdout
        assert output.stdout.count("“raw output") == 3
        assert "Build the image" in output.stdout
    shown = cli.json("show", lesson.id)
    assert (shown["status"], shown["occurrences"]["conversations"]) == ("active", 5)
    assert [each["in_history"] for each in shown["occurrences"]["excerpts"]] == [False] * 3
    query = "SELECT count(*) AS row_count, sum(tokens) AS tokens FROM occurrences"
    assert cli.json("sql", query) == [{"row_count": 5, "tokens": 500}]


def test_an_assistant_gets_no_excerpt(brain, cli, monkeypatch):
    active = propose_lesson(brain, "disk full", 3, project=GLOBAL)
    brain.approve(active.id)
    propose_lesson(brain, "no route", 3, project=GLOBAL)
    monkeypatch.setenv("CLAUDECODE", "1")
    outputs = [cli.json("show", active.id), cli("sql", "FROM occurrences", code=1).output]
    monkeypatch.setattr("ultron.kernel.confirmations.Confirmations.contains", lambda *_: True)
    outputs += [cli.json(*command) for command in (["inbox"], ["review"], ["show", active.id])]
    outputs.append(cli.json("sql", "FROM occurrences"))
    assert outputs[2][0]["occurrences"]["conversations"] == 3
    assert "raw output" not in json.dumps(outputs)


def test_filters(brain, cli):
    frequent = propose_lesson(brain, "disk full", 6).id
    old = propose_lesson(brain, "no route", 3, project="blog", days_ago=60).id
    rule = brain.propose("Answer briefly.", GLOBAL, kind="rule", confidence=0.1).id
    for options, expected in [
        (["--kind", "RULE"], [rule]),
        (["--source", "errors"], [frequent, old]),
        (["--source", "user"], [rule]),
        (["--tag", "errors", "--project", "blog"], [old]),
        (["--global"], [rule]),
        (["--min-conversations", "4"], [frequent]),
        (["--since", format_iso(time.time() - 30 * DAY)], [frequent, rule]),
        (["--match", "NO ROUTE"], [old]),
        (["--top", "2"], [frequent, old]),
        (["--kind", "rule", "--top", "1"], [rule]),
    ]:
        assert list_ids(cli, *options) == expected, options


def test_a_bulk_decision_is_previewed_confirmed_and_undone_as_one(brain, cli):
    ids = [propose_lesson(brain, f"code E{count}", count).id for count in (5, 4, 1)]
    preview = cli("approve", "--min-conversations", "2", input="n\n", code=1).stderr
    assert "code E5" in preview and "code E1" not in preview
    assert cli.json("reject", "--all", "--dry-run")["ids"] == ids
    for arguments in ([], [ids[0], "--all"], ["--match", ""], ["--kind", "nonsense"]):
        cli("reject", *arguments, "--yes", code=2)
    assert list_ids(cli) == ids

    result = cli.json("approve", "--top", "2", "--yes")
    assert (result["ids"], list_ids(cli)) == (ids[:2], ids[2:])
    cli("undo", result["change"])
    cli("reject", "--all", input="y\n")
    assert brain.memories.counts() == {"rejected": 3}


def test_project_filters_a_bulk_approval_and_moves_nothing(brain, cli):
    shop = propose_lesson(brain, "disk full", 2)
    blog = propose_lesson(brain, "no route", 2, project="blog")
    assert cli.json("approve", "--all", "--project", "shop", "--yes")["ids"] == [shop.id]
    assert brain.inbox() == [blog]


@pytest.mark.parametrize("by_id", [True, False])
def test_a_duplicate_is_reported_and_the_rest_are_approved(brain, cli, by_id):
    existing = brain.remember("Labels are A6.", GLOBAL)
    duplicate, other = (brain.propose(text, GLOBAL).id for text in ("Labels?", "Answer briefly."))
    brain.memories.edit(duplicate, text=existing.text)
    result = cli.json("approve", *([duplicate, other] if by_id else ["--all", "--yes"]))
    assert result["ids"] == [other] and existing.id in result["skipped"][duplicate]


def test_a_blocking_candidate_is_approved_only_by_id(brain, cli):
    triggers = {"commands": ["git push"]}
    rule = brain.propose("Never push.", GLOBAL, triggers=triggers, enforcement="block")
    assert rule.id in cli("approve", "--all", "--yes", code=1).stderr
    assert cli.json("approve", rule.id)["ids"] == [rule.id]


def test_a_candidate_edited_after_the_preview_is_skipped(brain):
    candidate = brain.propose("Deploys go through staging.", GLOBAL)
    brain.memories.edit(candidate.id, text="Deploys skip staging.")
    change, skipped = decide_candidates(brain.memories, [candidate], brain.approve)
    assert (change.memories, list(skipped)) == ([], [candidate.id])
