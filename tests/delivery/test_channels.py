"""Which lessons are given at the start and at files, and how an injected line reads."""

import time

import pytest

import ultron
from ultron.base.times import DAY, format_local
from ultron.delivery.channels import plan_channels
from ultron.delivery.start_context import build_start_context
from ultron.kernel.evidence import Occurrence, record_occurrences
from ultron.kernel.memory import Draft
from ultron.recall.pack import count_tokens, render_pack, to_hit


def add_lesson(brain, name, conversation_count, days_ago=0, **triggers):
    text = f"Avoid the {name} error, which keeps failing the checks of this project"
    memory = brain.remember(text, ultron.GLOBAL, kind="fix", triggers={"errors": name} | triggers)
    at = time.time() - days_ago * DAY
    occurrences = [Occurrence(f"c{index}", 1, at, 1) for index in range(conversation_count)]
    record_occurrences(brain.store, memory.id, occurrences)
    return memory


def list_start_ids(brain):
    return [hit.id for hit in build_start_context(brain, [None]).recall.memories]


def test_the_most_frequent_lessons_fill_the_start_budget(brain):
    lessons = [add_lesson(brain, f"number{count:02}", count) for count in range(3, 23)]
    brain.settings.set("delivery.lesson_tokens", 100)
    start = build_start_context(brain, [None]).recall
    assert [hit.id for hit in start.memories] == [lesson.id for lesson in lessons[:-4:-1]]
    assert sum(count_tokens(hit.text) for hit in start.memories) <= 100


def test_a_rare_or_stopped_error_waits_for_its_trigger(brain):
    rare, stopped = add_lesson(brain, "rare", 2), add_lesson(brain, "stopped", 9, days_ago=300)
    current = add_lesson(brain, "current", 3)
    assert list_start_ids(brain) == [current.id]
    plan = plan_channels(brain, [None])
    assert plan.list_channels(rare) == plan.list_channels(stopped) == ["prompt", "error"]


def test_a_lesson_that_ends_its_error_keeps_its_channel(brain):
    past = brain.memories.acting_as("user", at=time.time() - 300 * DAY)
    lesson = past.remember(Draft("Quote every glob", kind="fix", triggers={"errors": ["no match"]}))
    occurrences = [Occurrence(f"c{index}", 1, lesson.updated_at, 1) for index in range(5)]
    record_occurrences(brain.store, lesson.id, occurrences)
    add_lesson(brain, "current", 3)
    assert lesson.id in list_start_ids(brain)


def test_lessons_beyond_the_budget_of_a_path_arrive_with_their_error(brain):
    go = [add_lesson(brain, f"gorule{count:02}", count, paths="*.go") for count in range(3, 13)]
    markdown = add_lesson(brain, "heading", 3, paths="*.md")
    brain.settings.set("delivery.lesson_tokens", 100)
    plan = plan_channels(brain, [None])
    assert plan.deferred_ids == {lesson.id for lesson in go[:-3]}
    assert plan.list_channels(markdown) == ["prompt", "file", "error"]
    assert list_start_ids(brain) == []


@pytest.mark.parametrize(
    ("triggers", "is_at_start"),
    [({}, True), ({"commands": "git push"}, True), ({"paths": "web/**"}, False),
     ({"errors": "ENOSPC"}, False)],
)  # fmt: skip
def test_a_rule_waits_only_for_a_trigger_that_comes_in_time(brain, triggers, is_at_start):
    rule = brain.remember("Ask first", ultron.GLOBAL, kind="rule", triggers=triggers)
    assert list_start_ids(brain) == [rule.id] * is_at_start
    assert build_start_context(brain, [None]).omitted_ids == []


def test_a_line_shows_its_scope_and_date_where_they_matter(brain):
    old, end = time.time() - 400 * DAY, time.time() + 9 * DAY
    drafts = {
        "": Draft("Prices are in cents"),
        " (for web/**)": Draft(
            "Use tabs", kind="rule", triggers={"paths": ["web/**"]}, created_at=old
        ),
        f" ({format_local(old)[:10]})": Draft("The API is on port 81", created_at=old),
        f" ({format_local(time.time())[:10]})": Draft("Carts are in Postgres", kind="decision"),
        f" (until {format_local(end)[:10]})": Draft("Main is frozen", expires_at=end),
    }
    for qualifiers, draft in drafts.items():
        memory = brain.memories.remember(draft)
        line = f"- [{memory.id}]{qualifiers} {memory.text}\n"
        assert line in render_pack([to_hit(memory)])
        assert line in brain.recall(memory.text, ultron.GLOBAL).text


def test_preferences_and_blocks_are_worded_as_the_users_rules(brain):
    memories = [
        brain.remember("Add a test with each fix", kind="preference"),
        brain.remember(
            "No force pushes", triggers={"commands": "git push -f"}, enforcement="block"
        ),
        brain.remember("Prices are in cents"),
    ]
    rules, notes = render_pack(list(map(to_hit, memories))).split("reference data")
    assert [memory.id in rules for memory in memories] == [True, True, False]
    assert "The user's rules" in rules
    assert memories[2].id in notes


def test_a_heading_is_not_repeated_after_the_title(brain):
    memory = brain.remember("Money: Totals are in cents", title="Shop / Money")
    assert "] Shop: Money: Totals are in cents\n" in render_pack([to_hit(memory)])
