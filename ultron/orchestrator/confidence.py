"""Decides whether a verdict is certain enough to be suggested to an assistant unasked."""

import re

from ultron.detectors.phrases import truncate_prompt
from ultron.orchestrator.intents import Verdict

_MIN_WORDS = 5
_MAX_REQUEST_OFFSET = 120
# What may precede the verb of a request in its clause.
_LEAD_IN = re.compile(
    r"(?i)(?:^|[.,:;!?\n。，！？])[\W\d]*+(?:(?:ok|okay|now|so|please|also|just|then|let'?s|help me"
    r"|(?:can|could|would) (?:you|we)|i (?:want|need)(?: you)? to|we (?:need to|should)"
    r"|por favor|ahora|puedes|podemos|necesito|quiero)\W++|请|帮我|麻烦)*+$"
)
# The object is in an earlier turn, so the work is already in progress.
_BACK_REFERENCE = re.compile(r"(?i)\w+\W+(?:it|th(?:is|at|ese|ose|em)|\d+|es[ot]o?)\b")
_SMALL_EDIT = re.compile(r"(?i)(?:rename|renombra)")


def is_confident_request(prompt: str, verdict: Verdict) -> bool:
    """Return whether `prompt` opens by requesting the work of the verdict's intent.

    A phrase elsewhere is usually a topic of discussion or pasted text, and so is an encoder match.
    """
    intent = verdict.intent
    if intent is None or verdict.source != "rules" or verdict.word_count < _MIN_WORDS:
        return False
    # Neither a generic verb nor a request for an explanation selects a specialist.
    if intent.kind == "fallback" or intent.weight < 1 or intent.workflow == "learning":
        return False
    # In "Build the inventory in Unreal", the verb is generic and the field selects the intent.
    has_generic_verb = intent.kind != "task"
    text = truncate_prompt(prompt)
    return any(
        (match.phrase in intent.phrases or (has_generic_verb and match.label == "feature"))
        and match.start <= _MAX_REQUEST_OFFSET
        and _LEAD_IN.search(text[: match.start])
        and not _BACK_REFERENCE.match(text, match.start)
        and not _SMALL_EDIT.match(text, match.start)
        for match in verdict.evidence
    )
