"""Separates a model's answer from its reasoning, and finds the JSON in it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from ultron.base.errors import Unavailable

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning|reflection|analysis|scratchpad)"
_START = rf"<{_TAG}>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_END = rf"</{_TAG}>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
_REASONING_END = re.compile(_END, re.IGNORECASE)
_TOKEN = re.compile(rf'(?P<start>{_START})|(?P<end>{_END})|\[\s*+[{{\]]|\{{\s*+"', re.IGNORECASE)
# Each decoding error costs a pass over the reply to compute its line number.
_MAX_JSON_ERRORS = 100


class UnusableReply(Unavailable):
    """The model answered, but not in the requested form. The message never quotes the reply."""


@dataclass(slots=True)
class ParsedReply:
    values: list[Any] = field(default_factory=list)
    """The top-level JSON objects and lists of objects, in order."""
    prose: str = ""
    """The text around `values`, including code fences."""
    has_invalid_json: bool = False


def parse_reply(text: str) -> ParsedReply:
    """Parse `text` without its reasoning blocks. Raises `UnusableReply` if nothing else is in it.

    Tags and JSON are found in one pass, so a tag inside a JSON string stays data.
    """
    reply, position, error_count = ParsedReply(), 0, 0
    decoder = json.JSONDecoder(strict=False)
    while token := _TOKEN.search(text, position):
        reply.prose += f"{text[position : token.start()]}\n"
        if token["start"]:
            end = _REASONING_END.search(text, token.end())
            if end is None and not reply.values:
                raise UnusableReply("the reply ends inside its reasoning; raise max_tokens")
            position = end.end() if end else len(text)
        elif token["end"]:  # some chat templates put the opening tag in the prompt
            reply, position = ParsedReply(), token.end()
        else:
            try:
                value, position = decoder.raw_decode(text, token.start())
                reply.values.append(value)
            except (ValueError, RecursionError) as error:
                # Skip what was decoded: the first items of a truncated list are not the answer.
                position = max(getattr(error, "pos", len(text)), token.end())
                if end := _REASONING_END.search(text, token.start(), position):
                    position = end.start()
                reply.has_invalid_json = True
                if (error_count := error_count + 1) > _MAX_JSON_ERRORS:
                    raise UnusableReply("the reply's JSON is invalid") from None
    reply.prose = (reply.prose + text[position:]).strip()
    if not (reply.values or reply.prose or reply.has_invalid_json):
        raise UnusableReply("the reply has no answer after its reasoning")
    return reply


def parse_items(answer: str) -> list[dict[str, Any]]:
    """Return the last non-empty list of items, which may be wrapped in an object, or bare items."""
    reply = parse_reply(answer)
    objects = [value for value in reply.values if isinstance(value, dict)]
    wrapped = [field for value in objects if "text" not in value for field in value.values()]
    lists = [
        value
        for value in (*wrapped, *reply.values)
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    ]
    if items := next(filter(None, reversed(lists)), None):
        return items
    if reply.has_invalid_json:
        raise UnusableReply("its JSON is invalid or truncated")
    items = [value for value in objects if "text" in value]
    if not (items or lists):
        raise UnusableReply("it has no JSON list of items")
    return items
