"""Parses aider's .aider.chat.history.md, in which each launch starts a conversation."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from ultron.base.times import parse_time
from ultron.clients.records import Prompt
from ultron.history.chat_logs.code_blocks import iter_segments, join_without_file_contents
from ultron.history.chat_logs.model import LoggedConversation, derive_conversation_id

LineType = Literal["input", "output", "reply"]

FILENAME = ".aider.chat.history.md"
HEADER = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t]*$", re.M)
_LINE_BREAK = "  "
_CHAT_COMMAND = re.compile(r"/(?:ask|code|architect|context|help)\s+")
_OTHER_COMMAND = re.compile(r"/[a-z-]+(?:\s|$)|!|<blank>$")
_SHELL_COMMAND = re.compile(r"(?:/run |/test |!)(.+)")
_TOOL_OUTPUTS = {
    "Edit": re.compile(r"> Applied edit to (.+)"),
    "Bash": re.compile(r"> Running (.+)"),
}
# Reasoning, edit blocks, and the tags that replace fences when a file contains backticks.
_OMITTED = re.compile(
    r"""<(?P<reasoning>think(?:ing-content-\w+)?)>.*?(?:</(?P=reasoning)>|\Z)
    | ^(?:-++\n)?►[ ]\*\*THINKING\*\*.*?(?:^►[ ]\*\*ANSWER\*\*|\Z)
    | ^<(?P<tag>source|code|pre|codeblock|sourcecode)>\w*+$.*?(?:^</(?P=tag)>|\Z)
    | ^(?:`{3,}+\w*+\n(?:\S++\n)?)?<{5,9}[ ](?:SEARCH|ORIGINAL)
      .*?(?:^>{5,9}[ ](?:REPLACE|UPDATED)(?:\s*+^`{3,}+$)?|\Z)
    | ^\*\*\*[ ]Begin[ ]Patch.*?(?:^\*\*\*[ ]End[ ]Patch|\Z)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


def parse_log(text: str) -> Iterator[LoggedConversation]:
    _, *parts = HEADER.split(text)
    for timestamp, body in zip(parts[::2], parts[1::2], strict=True):
        conversation = LoggedConversation("aider", parse_time(timestamp))
        for line_type, group in groupby(_classify_lines(body.split("\n")), lambda pair: pair[0]):
            _add_lines(conversation, line_type, [line for _, line in group])
        if conversation.entries and isinstance(prompt := conversation.entries[0], Prompt):
            conversation.id = derive_conversation_id(timestamp, prompt.text)
            yield conversation


def _classify_lines(lines: list[str]) -> Iterator[tuple[LineType, str]]:
    """aider ends its own lines with two spaces, unlike a reply's headings and quotations."""
    # An editor or a pre-commit hook may have stripped the trailing spaces.
    has_breaks = any(line.startswith((">", "####")) and line[-2:] == _LINE_BREAK for line in lines)
    line_type: LineType = "reply"
    is_continued = False
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        is_terminated = line.endswith(_LINE_BREAK) or not has_breaks
        if is_terminated and line[:5].rstrip() == "####":
            line_type, is_continued = "input", False
        elif is_continued:  # only the first line of a multi-line output has the prefix
            is_continued = not (is_terminated and next_line[:1] in ("", ">"))
        elif line[:2].rstrip() == ">" and (is_terminated or line_type != "reply"):
            line_type, is_continued = "output", not is_terminated
        else:
            line_type = "reply"
        yield line_type, line.rstrip()


def _add_lines(conversation: LoggedConversation, line_type: LineType, lines: list[str]) -> None:
    if line_type == "reply":
        prose = _OMITTED.sub("", "\n".join(lines)).split("\n")
        conversation.add_reply(0, join_without_file_contents(iter_segments(prose)))
    elif line_type == "output":
        for line in lines:
            for tool_name, pattern in _TOOL_OUTPUTS.items():
                if match := pattern.fullmatch(line):
                    conversation.add_tool_call(0, tool_name, match[1])
    else:
        text = "\n".join(line[5:] for line in lines).strip()
        if command := _CHAT_COMMAND.match(text):
            text = text[command.end() :]
        elif _OTHER_COMMAND.match(text):
            if command := _SHELL_COMMAND.match(text):
                conversation.add_tool_call(0, "Bash", command[1].strip())
            return
        # `/ask TEXT` is logged a second time as `TEXT`.
        if text and conversation.entries[-1:] != [prompt := Prompt(0, "", text)]:
            conversation.add_entry(prompt)
