"""Finds the rules that the user states on stopping the assistant or objecting to its work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from ultron.base.shell import split_commands
from ultron.capture.cues import get_signals, has_durable_signal, normalize_text, resolve_kind
from ultron.capture.lessons.answers import annotate_answers, build_answer_lessons
from ultron.capture.lessons.intents import scoring, wording
from ultron.capture.lessons.intents.clustering import Member, iter_clusters
from ultron.capture.lessons.intents.lessons import build_lesson, rank_examples, select_quotations
from ultron.capture.lessons.intents.model import INTENTS, Intent, extract_words
from ultron.capture.lessons.source import Embed, Lesson, build_occurrence
from ultron.history.annotations import Annotation, Entry, ProjectHistory, hash_key
from ultron.history.messages import REFUSAL, USER_STOPS, Role
from ultron.kernel.triggers import find_trigger_problem

_NEGATIVE_REPLY = re.compile(r"(?i)(?:no+|nope|nein|non|não|нет|wait|stop|wrong)\b|不对|不是")
_OBJECTION = re.compile(
    r"(?i)\b(?:i (?:did ?n[o']?t|never) (?:ask|tell|told|say|said)|i told you|who told you"
    r"|why (?:did|do|would|are) you|you (?:keep|should ?n[o']?t|must not)|how many times"
    r"|(?<!i )do ?n[o']?t(?! \w+ anything)|i do ?n[o']?t want|never|no need to|stop \w+ing"
    r"|(?:better|rather) not"
    r"|no te (?:pedí|dije)|nunca|deja de)|不要|别再|我没让"
)
_PROHIBITION = re.compile(r"never |nunca |do ?n[o']?t (?:ever |.+ (?:unless|without asking))")
_MIN_EXPLICIT_PROBABILITY = 0.7
_EXPLICIT_CONFIDENCE = 0.95
"""For a prohibition that the user states as general, on objecting to what it prohibits."""
_OBJECTION_CHARACTERS = 100
"""An objection to the assistant's work is at the start of a prompt."""
_EMBEDDING_BUDGET = 60
_MIN_CONFIDENCE = 0.3
_LOOKBACK_MESSAGES = 12
_COMMAND_PREFIX = re.compile(r"(?!cd )[\w./-]+(?: [a-z][\w:-]*(?!\S)){0,2}")
_PIPE = re.compile(r" \| [^&;\n]*")
_PRECEDENCE = re.compile(r"(?i)\b(?:first|before|primero|antes|zuerst|vorher|d'abord|avant)\b|先")
_MIN_STEP_PROBABILITY = 0.6
_MIN_WORD_LENGTH = 3
_ANSWERS, _REFUSALS = "correction answer", "correction refusal"


def is_correction(history: ProjectHistory, prompt: Entry) -> bool:
    return _is_objection(prompt) or any(map(_is_stop, history.read_before(prompt, 1)))


def _is_objection(prompt: Entry) -> bool:
    opening = prompt.text[:_OBJECTION_CHARACTERS].replace("’", "'")
    return prompt.turn > 1 and bool(_NEGATIVE_REPLY.match(opening) or _OBJECTION.search(opening))


def _is_stop(message: Entry) -> bool:
    return message.role == "error" and message.text in USER_STOPS


class Corrections:
    name = "correction"
    roles: tuple[Role, ...] = ("prompt", "error")

    def __init__(self, history: ProjectHistory, embed: Embed) -> None:
        self._history, self._embed = history, embed

    def annotate(self, messages: Sequence[Entry]) -> Iterator[Annotation]:
        # Saves a query for most prompts. A conversation's stop may be in an earlier batch.
        may_be_stopped: dict[int, bool] = {}
        for message in messages:
            if _is_stop(message):
                may_be_stopped[message.number] = True
                self._save_refusal(message)
            elif message.role == "prompt":
                needs_check = may_be_stopped.get(message.number, True) or _is_objection(message)
                may_be_stopped[message.number] = False
                # Yielded with priority 0, so that the miner passes their keys to `build_lessons`.
                if answers := list(annotate_answers(message)):
                    self._history.save_annotations(_ANSWERS, answers)
                    yield from (answer._replace(data=b"\0") for answer in answers)
                if needs_check and is_correction(self._history, message):
                    yield from scoring.annotate_prompt(message)

    def build_lessons(self, keys: set[int] | None) -> Iterator[Lesson]:
        yield from build_answer_lessons(self._history.list_annotations(_ANSWERS, keys))
        scored = scoring.score_annotations(
            self._history, self.name, keys, self._embed, _EMBEDDING_BUDGET
        )
        rules = [each for each in scored if _get_probability(each, "rule") >= _MIN_CONFIDENCE]
        for members in iter_clusters(rules, keys, min_conversations=1):
            if (confidence := _estimate_confidence(members)) >= _MIN_CONFIDENCE:
                yield self._build_lesson(members, confidence)
        steps = [each for each in scored if _get_probability(each, "step") >= _MIN_STEP_PROBABILITY]
        for members in iter_clusters(steps, keys, min_conversations=1):
            yield from self._build_precondition(members)

    def _save_refusal(self, stop: Entry) -> None:
        kind, command = self._find_call_trigger(stop)
        if kind == "commands":
            self._history.save_annotations(_REFUSALS, [Annotation(stop, hash_key(command))])

    def _add_refusals(self, lesson: Lesson, command: str) -> Lesson:
        """Add the refusals of `command` in other conversations to the occurrences of `lesson`."""
        known = {occurrence.conversation for occurrence in lesson.occurrences}
        refusals = {
            stop.conversation: build_occurrence(stop, f"Refused `{command}`")
            for stop, _, _ in self._history.list_annotations(_REFUSALS, [hash_key(command)])
            if stop.conversation not in known
        }
        return replace(lesson, occurrences=(*lesson.occurrences, *refusals.values()))

    def _build_precondition(self, members: list[Member]) -> Iterator[Lesson]:
        """Yield the step that the user demanded on refusing a command: "run the tests first"."""
        for member in members:
            if not _PRECEDENCE.search(member.text):
                continue
            kind, command = self._find_refused_call(member.prompts[-1])
            if kind == "commands":
                lead = f"Before running `{command}`, do what the user asked on refusing it:"
                text = wording.append_quotations(lead, [member.text])
                lesson = build_lesson(
                    [member], text, "preference", member.probabilities["step"] / 2
                )
                yield replace(lesson, untrusted=True, triggers={kind: [command]})
                return

    def _build_lesson(self, members: list[Member], confidence: float) -> Lesson:
        examples = rank_examples(members, "rule")
        best = next(member for member in members if member.text == examples[0])
        kind, trigger = self._find_trigger(best.prompts[-1], best.text)
        rule = next(filter(None, map(wording.to_rule, examples)), "")
        subject = {"commands": f" about `{trigger}`", "paths": f" about {trigger}", "": ""}[kind]
        lead = f"Follow this correction from the user{subject}:"
        text = rule or wording.append_quotations(lead, select_quotations(examples))
        lesson = build_lesson(members, text, resolve_kind("rule", text), confidence)
        if kind == "commands" and set(extract_words(trigger)[-1:]) & set(extract_words(text)):
            lesson = self._add_refusals(lesson, trigger)
        return replace(lesson, untrusted=True, triggers={kind: [trigger]}) if kind else lesson

    def _find_trigger(self, prompt: Entry, sentence: str) -> tuple[str, str]:
        """Return the kind and value of a trigger for the call that `sentence` objects to.

        It is a recent call that `sentence` names, or else the call that the user refused.
        """
        recent = self._history.read_before(prompt, _LOOKBACK_MESSAGES)
        recent = list(takewhile(lambda message: message.role != "prompt", recent))
        words = {word for word in extract_words(sentence) if len(word) >= _MIN_WORD_LENGTH}
        for kind, value in chain.from_iterable(map(_list_triggers, recent)):
            if named := _select_named_part(kind, value, words):
                return kind, named
        return self._find_refused_call(prompt)

    def _find_refused_call(self, prompt: Entry) -> tuple[str, str]:
        previous = self._history.read_before(prompt, 1)
        return self._find_call_trigger(previous[0]) if previous else ("", "")

    def _find_call_trigger(self, refusal: Entry) -> tuple[str, str]:
        """Return the trigger of the call that `refusal` answers; of a chain, its last command."""
        if (refusal.role, refusal.text) != ("error", REFUSAL):
            return "", ""
        recent = self._history.read_before(refusal, _LOOKBACK_MESSAGES)
        calls = (message for message in recent if message.call == refusal.call)
        triggers = [each for call in calls for each in _list_triggers(call)]
        return triggers[-1] if triggers else ("", "")


def _get_probability(annotation: Annotation, intent: Intent) -> float:
    return scoring.decode_features(annotation).probabilities[INTENTS.index(intent)]


def _estimate_confidence(members: list[Member]) -> float:
    best = max(members, key=lambda member: member.probabilities["rule"])
    normalized = normalize_text(best.text)
    is_temporary = get_signals()["for_now"].search(normalized) is not None
    is_directive = has_durable_signal(normalized) or _OBJECTION.search(normalized) is not None
    is_statement = wording.to_rule(best.text) is not None
    conversations = {prompt.conversation for member in members for prompt in member.prompts}
    is_explicit = wording.is_unrequested_action(best.text) or _PROHIBITION.match(normalized)
    confidence = best.probabilities["rule"] * (0.7 if len(conversations) == 1 else 0.85)
    if is_explicit and best.probabilities["rule"] >= _MIN_EXPLICIT_PROBABILITY:
        confidence = _EXPLICIT_CONFIDENCE
    confidence *= 1 if is_directive else 0.5
    return confidence * (0.4 if is_temporary else 1) * (1 if is_statement else 0.6)


def _list_triggers(message: Entry) -> list[tuple[str, str]]:
    if message.role == "command":
        line = _PIPE.sub("", message.text)  # a filter such as `tail` is not what the user stopped
        prefixes = map(_COMMAND_PREFIX.match, map(" ".join, split_commands(line)))
        triggers = [("commands", prefix[0]) for prefix in prefixes if prefix]
    elif message.role == "edit" or (message.role == "read" and message.call):
        triggers = [("paths", message.text)]
    else:
        return []
    return [each for each in triggers if len(each[1]) < 120 and not find_trigger_problem(*each)]


def _select_named_part(kind: str, value: str, words: set[str]) -> str:
    """Return the path if `words` name it, or the command up to its last word among `words`."""
    parts = value.split(" " if kind == "commands" else "/")
    named = [index for index, part in enumerate(parts) if words & set(extract_words(part))]
    if not named:
        return ""
    return " ".join(parts[: named[-1] + 1]) if kind == "commands" else value
