"""The demo's golden set and recall log: real recall results with synthetic timestamps."""

import random
import time
from dataclasses import replace

from ultron.base.files import get_data_path, read_toml
from ultron.base.times import DAY
from ultron.delivery.prompt_recall import recall_for_prompt
from ultron.delivery.recall_log import RecallLog
from ultron.demo.memories import PROJECTS, derive_conversation_id
from ultron.evaluation import golden_set, measurement
from ultron.evaluation.cases import read_cases
from ultron.kernel.access import Caller
from ultron.kernel.context import Context
from ultron.recall.engine import Engine

_CONVERSATIONS = 36
_PROMPTS_PER_CONVERSATION = 4


def seed_prompts(context: Context, engine: Engine) -> None:
    engine.update_index()
    cases = read_cases(get_data_path("demo/golden.jsonl"))
    with context.store.transaction():
        for case in cases:
            project_id = case.project and context.resolve_project_id(case.project)
            golden_set.save_case(context, replace(case, project=project_id))
    for variant in (measurement.Variant("keyword"), measurement.DEFAULT):
        measurement.evaluate_golden_set(context, engine, variant)

    scripts = read_toml(get_data_path("demo/conversations.toml"))["projects"]
    log = RecallLog(context)
    rng, now = random.Random(0), time.time()
    for days_ago in range(_CONVERSATIONS - 1, -1, -1):
        project = PROJECTS[days_ago % len(PROJECTS)]
        conversation = derive_conversation_id(f"day {days_ago}")
        caller = Caller(
            scripts[project]["client"], conversation, context.resolve_project_id(project)
        )
        queries = [case.query for case in cases if case.project == project]
        for turn, prompt in enumerate(rng.sample(queries, _PROMPTS_PER_CONVERSATION)):
            given_ids = log.list_held_ids(caller.conversation)
            previous = log.get_previous_prompt(caller.conversation)
            recall = recall_for_prompt(engine, caller, prompt, given_ids, previous, {})
            at = now - days_ago * DAY - (_PROMPTS_PER_CONVERSATION - turn) * 900
            log.record("prompt", caller, prompt, recall, recall.trace["ms"], at=at)
            log.record_hook_run(
                caller.client or "", "UserPromptSubmit", recall.trace["ms"], None, at=at
            )
