"""Asks the model of `distill.zone` to reword mined candidates and to distil conversations."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Any, Literal

from ultron.base import progress
from ultron.base.errors import Conflict, InvalidInput, NotFound, PermissionDenied
from ultron.base.validation import check_type
from ultron.capture.distillation import grounding, prompts
from ultron.capture.distillation.citations import cite_turn
from ultron.capture.distillation.inbox import ZONE_ACTOR, PendingLesson, ProjectInbox
from ultron.capture.distillation.proposals import propose_lesson
from ultron.history.conversations import StoredMessage
from ultron.history.hits import ROLE_LABELS
from ultron.history.recent import list_recent_conversations
from ultron.history.service import History
from ultron.kernel.context import Context
from ultron.kernel.memory import KINDS, Draft, Memory
from ultron.kernel.projects.registry import Project
from ultron.kernel.validation import validate_fields
from ultron.recall.engine import Engine
from ultron.router.call import NoAnswer
from ultron.router.replies import UnusableReply, parse_items
from ultron.router.router import Router

MAX_COUNT = 1_000
BATCH_CHARACTERS = 6_000
_MESSAGE_CHARACTERS = {"prompt": 1_500, "reply": 1_000, "command": 200, "error": 300, "edit": 200}
_MIN_QUOTE_CHARACTERS = 12
_MAX_EXAMPLE_QUERIES = 5
_CONFIDENCE = 0.7
_DISTILLED_TAG = "distilled"


@dataclass(frozen=True, slots=True)
class Attempt:
    """The outcome of one answer of the model."""

    outcome: Literal["revised", "unchanged", "proposed", "discarded"]
    id: str | None
    text: str = ""
    """The candidate's text afterwards. A discarded answer is never stored or shown."""
    reason: str = ""
    change: str | None = None
    """The batch that undoes a revision."""


@dataclass(slots=True)
class DistillationResult:
    attempts: list[Attempt] = field(default_factory=list)
    problem: str | None = None
    """Why the run stopped early. The next run resumes it."""


class ZoneDistiller:
    def __init__(
        self, context: Context, engine: Engine, history: History, project: Project, *, again: bool
    ) -> None:
        """With `again`, candidates and turns that an earlier run sent are sent again."""
        self._context, self._engine, self._history = context, engine, history
        self._project, self._again = project, again
        self._inbox = ProjectInbox(context, project.id)

    def run(self, candidate_count: int, conversation_count: int) -> DistillationResult:
        for name, count in (("candidates", candidate_count), ("conversations", conversation_count)):
            check_type(name, count, int, "a whole number")
            if not 0 <= count <= MAX_COUNT:
                raise InvalidInput(f"{name} must be from 0 to {MAX_COUNT:,}, not {count}")
        if not self._context.settings["distill.zone"]:
            raise InvalidInput(
                "distill.zone is not set. Choose a router zone with"
                " `ultron config set distill.zone ZONE`; `ultron router` lists them."
            )
        if not self._is_capture_on():
            raise PermissionDenied(f"Capture is switched off for {self._project.name}.")
        result = DistillationResult()
        try:
            for attempts in (
                self._revise_candidates(candidate_count),
                self._distill_conversations(conversation_count),
            ):
                for attempt in attempts:
                    result.attempts.append(attempt)
        except NoAnswer as error:
            result.problem = str(error)
        return result

    def _revise_candidates(self, count: int) -> Iterator[Attempt]:
        lessons = (
            self._inbox.load_lesson(memory)
            for memory in self._inbox.list_candidates()
            if memory.source == "capture"
            and self._get_progress(memory.id) is None
            and self._is_capture_on(memory.conversation)
        )
        selected = list(islice((lesson for lesson in lessons if lesson.is_revisable), count))
        for index, lesson in enumerate(selected):
            progress.report("Rewording candidates", index, len(selected))
            memory = lesson.memory
            try:
                attempt = self._revise_lesson(lesson)
            except (UnusableReply, InvalidInput, Conflict, NotFound, PermissionDenied) as error:
                attempt = Attempt("discarded", memory.id, memory.text, str(error))
            self._save_progress(memory.id, 0)
            yield attempt
        progress.report("Rewording candidates", len(selected), len(selected))

    def _revise_lesson(self, lesson: PendingLesson) -> Attempt:
        memory = lesson.memory
        excerpts = [o.excerpt for o in lesson.excerpts if self._is_capture_on(o.conversation)]
        commands = [f"`{command}`" for command in memory.triggers.get("commands", ())]
        errors = memory.triggers.get("errors", ())
        sources = [*commands, *errors, memory.evidence or "", *excerpts]
        evidence = "\n".join(filter(None, dict.fromkeys(sources)))[:BATCH_CHARACTERS]
        items = self._query_model(prompts.REVISION, f"Lesson: {memory.text}\nEvidence:\n{evidence}")
        if not items:
            return Attempt("unchanged", memory.id, memory.text)
        values = self._validate_item(items[-1], f"{memory.text}\n{evidence}")
        grounding.check_rewording(values["text"], memory.text)
        # The mined triggers and queries were observed, so the model can only add to them.
        values["example_queries"] = (*memory.example_queries, *values["example_queries"])
        values["triggers"] |= {
            kind: [*patterns, *values["triggers"].get(kind, ())]
            for kind, patterns in memory.triggers.items()
        }
        change = self._inbox.revise_candidate(memory.id, values, ZONE_ACTOR)
        if not change.memories:
            return Attempt("unchanged", memory.id, memory.text)
        return Attempt("revised", memory.id, change.memories[0].text, change=change.batch)

    def _distill_conversations(self, count: int) -> Iterator[Attempt]:
        if not self._history.exists:
            return
        summaries = list_recent_conversations(self._history.open_store(), self._project.id, count)
        for index, summary in enumerate(summaries):
            progress.report("Distilling conversations", index, len(summaries))
            conversation = summary.conversation
            if not self._is_capture_on(conversation):
                continue
            for batch in _iter_batches(self._read_new_messages(conversation)):
                try:
                    items = self._query_model(prompts.EXTRACTION, _format_messages(batch))
                except UnusableReply as error:
                    items = []
                    yield Attempt("discarded", None, reason=str(error))
                for item in items:
                    try:
                        memory = self._propose_item(item, conversation, batch)
                        yield Attempt("proposed", memory.id, memory.text)
                    except (InvalidInput, Conflict) as error:
                        yield Attempt("discarded", None, reason=str(error))
                self._save_progress(conversation, batch[-1].turn)
        progress.report("Distilling conversations", len(summaries), len(summaries))

    def _read_new_messages(self, conversation: str) -> Iterator[StoredMessage]:
        last_turn = self._get_progress(conversation) or 0
        with suppress(NotFound):  # it was forgotten during the run
            for message in self._history.read(conversation, None, [self._project.id]).messages:
                if message.turn > last_turn and (limit := _MESSAGE_CHARACTERS.get(message.role)):
                    # Masked before truncation, which could leave part of a quotation.
                    yield replace(message, text=self._inbox.mask.mask_text(message.text)[:limit])

    def _propose_item(
        self, item: dict[str, Any], conversation: str, batch: list[StoredMessage]
    ) -> Memory:
        quote = grounding.collapse_whitespace(str(item.get("evidence") or ""))
        quoted = next((m for m in batch if quote in grounding.collapse_whitespace(m.text)), None)
        if quoted is None or len(quote) < _MIN_QUOTE_CHARACTERS:
            raise InvalidInput("its evidence is not a quotation of the conversation")
        # A correction refers to the previous turn, and a remedy can follow in the next one.
        nearby = [message for message in batch if abs(message.turn - quoted.turn) <= 1]
        values = self._validate_item(item, _format_messages(nearby))
        if quoted.role == "prompt":
            grounding.check_polarity(values["text"], quote)
        occurrence = cite_turn(conversation, [quoted], quote)
        draft = Draft(
            **values,
            kind=item["kind"] if item.get("kind") in KINDS else "fact",
            project=self._project.id,
            source="capture",
            confidence=_CONFIDENCE,
            tags=(_DISTILLED_TAG,),
            untrusted=True,
            evidence=quote,
            conversation=conversation,
        )
        if memory := propose_lesson(self._context, self._engine, draft, [occurrence]):
            self._save_progress(memory.id, 0)
            return memory
        raise Conflict("it is a duplicate")

    def _validate_item(self, item: dict[str, Any], evidence: str) -> dict[str, Any]:
        """Return the text, triggers and example queries of `item`. Raises `InvalidInput`."""
        names = ("text", "triggers", "example_queries")
        check_type("text", item.get("text"), str, "text")
        fields = {name: item.get(name) or None for name in names} | {"text": item["text"]}
        validated = validate_fields(fields, self._context.redact)
        values = {name: validated[name] for name in names}
        grounding.check_text(values["text"], evidence)
        grounding.check_triggers(values["triggers"], evidence)
        return values | {"example_queries": values["example_queries"][:_MAX_EXAMPLE_QUERIES]}

    def _query_model(self, instructions: str, prompt: str) -> list[dict[str, Any]]:
        settings = self._context.settings
        with closing(Router(self._context)) as router:
            answer = router.route(
                settings["distill.zone"],
                self._context.redact(prompt).text,
                system=instructions,
                background=True,
                local_only=settings["distill.zone_local_only"],
            )
        return parse_items(answer.text)

    def _is_capture_on(self, conversation: str | None = None) -> bool:
        return self._context.switches.is_on(
            "capture",
            project=self._project.id,
            directory=self._project.folder,
            conversation=conversation,
        )

    def _get_progress(self, subject: str) -> int | None:
        sql = "SELECT turn FROM distillation_progress WHERE subject = ?"
        return None if self._again else self._context.store.fetch_scalar(sql, [subject])

    def _save_progress(self, subject: str, turn: int) -> None:
        with self._context.store.transaction() as db:
            db.execute("REPLACE INTO distillation_progress VALUES (?, ?)", [subject, turn])


def _iter_batches(messages: Iterator[StoredMessage]) -> Iterator[list[StoredMessage]]:
    """Group whole turns. A turn that is too long keeps its prompt and its last messages."""
    batch: list[StoredMessage] = []
    for _, group in groupby(messages, lambda message: message.turn):
        first, *others = group
        size, start = _measure_size([first]), len(others)
        while start and (size := size + _measure_size([others[start - 1]])) <= BATCH_CHARACTERS:
            start -= 1
        turn = [first, *others[start:]]
        if batch and _measure_size([*batch, *turn]) > BATCH_CHARACTERS:
            yield batch
            batch = []
        batch += turn
    if batch:
        yield batch


def _measure_size(messages: Sequence[StoredMessage]) -> int:
    return len(_format_messages(messages)) + 1


def _format_messages(messages: Sequence[StoredMessage]) -> str:
    return "\n".join(f"{ROLE_LABELS[message.role]}: {message.text}" for message in messages)
