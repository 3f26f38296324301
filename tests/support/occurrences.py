"""Proposes lessons with evidence, without mining a transcript."""

import time

from ultron.base.times import DAY
from ultron.kernel.evidence import Occurrence, record_occurrences

ERROR_TEMPLATE = "The nightly build command keeps failing with `{}`, so check the toolchain first."


def propose_lesson(brain, error, conversation_count, *, project="shop", days_ago=0, **fields):
    fields = {"kind": "fix", "source": "capture", "tags": ["errors"], "confidence": 0.8} | fields
    memory = brain.propose(
        ERROR_TEMPLATE.format(error), project, triggers={"errors": [error]}, **fields
    )
    latest = time.time() - days_ago * DAY
    occurrences = [
        Occurrence(f"conversation-{index}", 2, latest - index * DAY, 1, 100, f"raw output {index}")
        for index in range(conversation_count)
    ]
    record_occurrences(brain.store, memory.id, occurrences)
    with brain.store.transaction() as db:
        row = [memory.project or "", error, memory.id]
        db.execute("INSERT INTO lesson_keys (project, key, memory_id) VALUES (?, ?, ?)", row)
    return memory
