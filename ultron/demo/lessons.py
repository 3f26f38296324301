"""Sample lessons, and the conversations in which they occur."""

import time
from collections.abc import Iterator
from itertools import cycle
from typing import Any

from ultron.base.files import get_data_path, read_toml
from ultron.base.times import DAY
from ultron.capture.lessons.proposals import LessonProposer
from ultron.capture.lessons.source import Lesson
from ultron.delivery.recall_log import RecallLog
from ultron.demo.memories import derive_conversation_id
from ultron.demo.transcripts import Exchange, Response, Sample, write_transcript
from ultron.history.annotations import ProjectHistory
from ultron.history.service import History
from ultron.kernel.access import Caller
from ultron.kernel.context import Context
from ultron.kernel.evidence import Occurrence
from ultron.kernel.memory import Draft
from ultron.recall.engine import Engine
from ultron.recall.pack import build_pack, pack_to_recall, to_hit

_FAILED_CALL_TOKENS = 640


def write_lesson_transcripts(context: Context) -> None:
    for script in _read_scripts():
        directory = context.projects.require(script["project"]).folder or ""
        for conversation, at, prompt in _iter_conversations(script):
            steps: list[tuple[str, str | None]] = [(script["reply"], None)]
            if command := script.get("command"):
                steps[:0] = [(command, script["error"]), (script["remedy"], "ok"), (command, "ok")]
            responses = [
                Response(at + 6 * step, text, output, 2000 * step, 2000, 300)
                for step, (text, output) in enumerate(steps, 1)
            ]
            exchanges = [Exchange(at, prompt, responses)]
            sample = Sample(conversation, "claude", "claude-sonnet-5-6", directory, exchanges)
            write_transcript(context.home, sample)


def seed_lessons(context: Context, engine: Engine, history: History) -> None:
    """Propose the lessons. `history` must have indexed their transcripts."""
    for key, script in enumerate(_read_scripts()):
        if "approved_days_ago" in script:
            _seed_approved_lesson(context, script)
            continue
        error = script.get("error")
        cost = (1, _FAILED_CALL_TOKENS) if error else (0, 0)
        lesson = Lesson(
            (key,),
            script["text"],
            script["kind"],
            script["confidence"],
            tuple(
                Occurrence(conversation, 1, at, *cost, error or prompt)
                for conversation, at, prompt in _iter_conversations(script)
            ),
            untrusted=bool(error),
            triggers=script.get("triggers", {}),
            example_queries=tuple(script.get("example_queries", ())),
        )
        project_id = context.projects.require(script["project"]).id
        project_history = ProjectHistory(history.open_store(), project_id)
        proposer = LessonProposer(context, engine, project_history, dry_run=False)
        proposer.propose_lessons([(script["source"], lesson)])


def _seed_approved_lesson(context: Context, script: dict[str, Any]) -> None:
    project = context.projects.require(script["project"])
    approved_at = time.time() - script["approved_days_ago"] * DAY
    draft = Draft(script["text"], kind="fix", project=project.id, triggers=script["triggers"])
    with context.memories.decision() as writer, writer.use_author(approved_at, "user", None):
        memory = context.memories.remember(draft)
    recall = pack_to_recall(build_pack([to_hit(memory)]))
    for conversation, at, _ in _iter_conversations(script):
        if at > approved_at:
            caller = Caller("claude", conversation, project.id, project.folder)
            RecallLog(context).record("start", caller, "", recall, 4.0, at=at - 60)


def _read_scripts() -> list[dict[str, Any]]:
    return list(read_toml(get_data_path("demo/lessons.toml"))["lessons"])


def _iter_conversations(script: dict[str, Any]) -> Iterator[tuple[str, float, str]]:
    """Yield the id, time and prompt of each conversation of `script`."""
    for days_ago, prompt in zip(script["days_ago"], cycle(script["prompts"])):
        conversation = derive_conversation_id(f"{script['text']} {days_ago}")
        yield conversation, time.time() - days_ago * DAY, prompt
