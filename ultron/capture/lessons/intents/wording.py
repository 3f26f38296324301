"""Rewrites a user's sentence as an instruction. Other languages than English are only quoted."""

import re
from collections.abc import Iterable

from ultron.capture.cues import get_cue
from ultron.capture.lessons.intents.model import extract_words, predict_from_words
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS

_POLITENESS = re.compile(
    r"(?i)(?:(?:can|could|would|will|should|shall) (?:you|we)|let'?s|(?:don'?t forget|remember"
    r"|you forgot|(?:we|you) need|i(?:'d like| want| need) you) to|(?:we|you) should)"
    r"(?: (?:please|also|now|maybe|just|then))* (?!not )"
)
_IMPERATIVE = re.compile(
    r"(?i)(?:add|bump|check|clean|create|delete|document|format|keep|log|mark|rebuild|regenerate"
    r"|remove|reply|resolve|reuse|run|test|update|use|verify|write) (?!(?:it|this|that|them)$)"
)
_MAX_IMPERATIVE_WORDS = 9
_MAX_UNKNOWN_WORDS = 2
"""A clause with more words that no training case contains describes one task."""
_CONTEXT_REFERENCE = re.compile(
    r"(?i)\b(?:above|below|first|those|these|this|that|here|me|my|i|we|our|your?|yourself)\b"
    r"|(?<!\w)#?\d+\b"
)
_COMPLEX_CLAUSE = re.compile(
    r"(?i)[,;:?(]| [-/] |\b(?:if|whether|about|so|but|because|since|when|what|which|is|are|not)\b"
)
_DEMONSTRATIVE = re.compile(r"(?<!like )\b(?:this|that)(?=$| (?:to|in|with|on)\b)")
_FAILING_CHECK = re.compile(
    r"(?i)(\S+(?: \S+){0,3}?)(?: is| are)?(?: still| now| also)* "
    r"(?:failing|fails?|failed|broken|red)\b"
)
_NOT_A_NAME = re.compile(
    r"(?i)^\W|,|\b(?:it|its|this|that|these|those|they|there|i|we|you|my|your|can|fix|why|is|are|was"
    r"|were|has|have|still|now|also|some|one|and|but|when|if|keeps?|just|again|\d+)\b"
)
_RUNNABLE_CHECK = re.compile(r"(?i)\b(?:tests|specs|suite|build|linter)$")
_INSTANCE = re.compile(r"(?i)\w_\w|\b\d+\b|\b(?:again|above|below|(?:sure|that) it \w+s)\b")
_PLAIN_WORD = re.compile(r"[\w'’]+,? ")
_PRONOUN_OBJECT = re.compile(r"(?i)(?:do ?n[o']?t |never )?\w+ (?:it|this|that|them|those)\b")
_PUBLISHING_ACTION = re.compile(
    r"(?i)(?:^|, |\b(?:and|then|please) )(?:commit|(?:force.)?push|merge|deploy|publish|release)\b"
)
_QUESTION = re.compile(
    r"(?i)(?:why|how|what|(?:does|did|is|are|has|was|were)(?:n'?t)?|do (?:we|you|i)) "
)
_TRAILER = re.compile(r"(?i)(?:,? (?:please|too|as well|now|again|then|thanks))*[\s.?!,:]*$")
_NOT_REQUESTED = re.compile(
    r"(?i)(?:i (?:did ?n[o']?t|never) (?:ask|tell|told|say|said)(?:ed)?+(?: you)?+(?: to)?+"
    r"|who (?:told|asked) you to) (?!(?:that|this|it|for"
    r"|anything|so|you|the|we|i|about|do (?:that|this|it))\b)(.+)"
)


def to_imperative(sentence: str) -> str | None:
    """Return "add a test" for "can we add a test?", or None if `sentence` has another form."""
    prefix = _POLITENESS.match(sentence)
    clause = _TRAILER.sub("", sentence[prefix.end() if prefix else 0 :])
    clause = _DEMONSTRATIVE.sub("it", clause)
    if (
        not _IMPERATIVE.match(clause)
        or _CONTEXT_REFERENCE.search(clause)
        or _COMPLEX_CLAUSE.search(clause)
    ):
        return None
    words = extract_words(clause)
    unknown_count = round(len(words) * (1 - predict_from_words(words).coverage))
    if len(words) > _MAX_IMPERATIVE_WORDS or unknown_count > _MAX_UNKNOWN_WORDS:
        return None
    return clause[0].lower() + clause[1:]


def to_check_instruction(sentence: str) -> str | None:
    """Return "run the build" for "the build is still failing", or None if no check is named."""
    match = _FAILING_CHECK.match(sentence)
    if not match or _NOT_A_NAME.search(name := match[1].strip("\"'`")):
        return None
    if get_cue("command").match(name) or match[1].startswith("`"):
        return f"run `{name}`"
    name = name[0].lower() + name[1:] if name.partition(" ")[0].istitle() else name
    if _RUNNABLE_CHECK.search(name):
        return f"run the {name.removeprefix('the ')}"
    return f"check {name}"


def needs_consent(sentence: str) -> bool:
    """Whether `sentence` requests an action that must never become automatic, such as a push."""
    return _PUBLISHING_ACTION.search(_POLITENESS.sub("", sentence)) is not None


def is_unrequested_action(sentence: str) -> bool:
    return _NOT_REQUESTED.match(sentence) is not None


def is_request(sentence: str) -> bool:
    """Whether `sentence` names an action, as opposed to reporting a state."""
    return bool(_POLITENESS.match(sentence) or _IMPERATIVE.match(sentence))


def names_instance(sentence: str) -> bool:
    """Whether `sentence` has an identifier, a number or a reference to its conversation."""
    return _INSTANCE.search(sentence) is not None


def is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？")) or _QUESTION.match(sentence) is not None


def to_rule(sentence: str) -> str | None:
    """Return `sentence` as a statement, or None for a question or an unresolved pronoun."""
    if match := _NOT_REQUESTED.match(sentence):
        return f"Do not {_TRAILER.sub('', match[1])} unless the user asks for it."
    if is_question(sentence) or _PRONOUN_OBJECT.match(sentence):
        return None
    rule = _TRAILER.sub("", sentence)
    if _PLAIN_WORD.match(rule) and not get_cue("command").match(rule):
        rule = rule[0].upper() + rule[1:]
    return rule + ("" if rule.endswith(("。", "！")) else ".")


def append_quotations(lead: str, sentences: Iterable[str]) -> str:
    """Return `lead`, followed by as many of `sentences` as fit in a lesson's text."""
    text = lead
    for index, sentence in enumerate(sentences):
        quotation = f"{'; ' if index else ' '}“{sentence}”"
        if len(text) + len(quotation) >= MAX_TEXT_CHARACTERS:
            break
        text += quotation
    return text if text.endswith((".”", "?”", "!”", "。”", "？”")) else f"{text}."
