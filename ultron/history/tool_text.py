"""Reduces commands and their output to what the history keeps, which is never a file's content."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from ultron.clients.content import strip_client_context
from ultron.history.diagnostics import flatten_diagnostics

MAX_COMMAND_CHARACTERS = 300
_MAX_COMMIT_CHARACTERS = 1500
_MAX_ERROR_LINES = 10
_MAX_SHORT_OUTPUT_LINES = 5
_MAX_UNMARKED_OUTPUT_CHARACTERS = 600
_MAX_LINE_CHARACTERS = 240
_SCANNED_CHARACTERS = 6000

_DESCRIBES_CHANGE = re.compile(r"(?:git (?:commit|tag)|(?:gh|glab) (?:pr|mr|issue) \w+)\b")
# The first line of a here-document, or of a PowerShell here-string.
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*['"\\]?\w[^\n]*+|@['"](?=\r?\n)""")
_QUOTED = r"""(?:'[^']*+'|"(?:[^"\\]|\\.)*+")"""
_ARGUMENTS = rf"""(?:{_QUOTED}|\\.|[^'"\\;&|>\n])++"""
# The redirection is optional so that a failed match is never retried, which is quadratic.
_TEXT_OUTPUT = re.compile(
    rf"(?s)\b(?P<program>echo|printf|Write-Output|(?:Set|Add)-Content (?:-Path )?\S+) {_ARGUMENTS}"
    r"(?P<redirection>(?<!2)>(?!&)|\| *(?:sudo )?tee\b)?"
)
_PRINTERS = (
    r"(?:cat|bat|head|tail|sed|awk|[ef]?grep|rg|ag|less|more|nl|jq|yq|diff|type|Get-Content"
    r"|git (?:-C \S+ |--no-pager )*(?:diff|show|log|grep|blame)|gh (?:pr|issue) (?:view|diff))"
)
# After a pipe, these programs filter another command's output instead of printing a file.
_PRINTS_FILES = re.compile(
    r"(?:^|[;\n(]|&&|\|\||\b(?:do|then|else|sudo|xargs|exec) )[ \t]*+(?:/[\w/.-]*/)?"
    rf"{_PRINTERS}(?=\s|$)(?! *(?:>|<<))"
)
_REQUEST_ERROR = r"GraphQL: |HTTP [45]\d\d: |Unknown JSON field"
# `type: object` is a line of a YAML file, not an error of the program `type`.
_PROGRAM_ERROR = re.compile(
    rf"(?!type:)(?:\S*/)?(?:{_PRINTERS}|(?:ba|z)?sh|\(eval\)|fatal):[\w ]|{_REQUEST_ERROR}"
    r"|\S+ ?: The term '|'\S+' is not recognized as"
)
_ERROR_WORDS = (
    *("error", "err!", "err_", "fail", "fatal", "panic", "exception", "denied", "not found"),
    *("cannot", "could not", "unable", "refused", "timed out", "no such", "undefined", "invalid"),
    *("unknown", "unexpected", "conflict", "not allowed", "not permitted", "warning:"),
    *("violation", "missing", "must ", "required", "modified by"),
)
_ERROR_WORD = re.compile("|".join(map(re.escape, _ERROR_WORDS)))
_NEGATION = re.compile(r"(?i)\b(?:no|not|never)\b|n't\b")
# A compiler's or linter's `path:line: message`.
_DIAGNOSTIC = re.compile(r"\s*[\w./\\@-]+\.\w+(?::\d+|\(\d+,\d+\))(?::\d+)?:? ")
# In output that exited 0, as after `| tail`, an error must be marked as one.
_MARKED_ERROR = re.compile(
    r"(?:^|[\s\[:>])(?:\w*Error\b[:\]\[ ]|ERROR\b|ERR[!_]|error(?::|\[| [A-Z]+\d)|FAIL|fatal:"
    r"|panic:|\w+Exception\b|[✗✖×] )|command not found"
    r"|^(?:\[\S+\] )?\S+\.\w+:\d+:(?:\d+: |.*\)$)"
    r"|^\d+:\d+ +(?:error|warning) |^[A-Z]{1,4}\d{3,4} \S|is not recognized as"
    r"|^\(?[\w./-]+\)?:(?:\w+:)* .*(?:[Nn]o such|not found|no matches|denied|(?:illegal|invalid"
    r"|unknown|unrecognized) (?:option|flag|command))|^[\w.-]+: warning: "
    r"|^(?:[\w.-]+: )?(?:[Cc]ould not|[Cc]annot|Can't|[Uu]nable to|[Ff]ailed to|[Nn]o tests) "
    rf"|^(?:{_REQUEST_ERROR}|npm error |\[(?:warn|error)\] |sed: (?:\d|-e )|Diff in |Would \w+: )"
    r"|^\S+ \*\*\* |^\*\* \(|: No module named |\.\.\.Failed$|^- files were modified"
    r"|^(?:\(eval\)|zsh):\d+: |\bnot met\b"
)
# A short output is read as a failure if it has one of these phrases, whatever the exit status.
_FAILURE_PHRASE = re.compile(
    r"(?i)\b(?:unable to|(?:could|can) ?n[o'’]t|permission denied|not permitted|is required"
    r"|(?:is|are) (?:not (?:installed|set|running|supported|allowed|a)|ignored|pending|out of date)"
    r"|(?:unknown|unrecognized|invalid) (?:option|flag|command|argument)"
    r"|please run|to (?:fix|resolve) th)"
)
# A build tool's heading, which is followed by the cause on lines that start with `>`.
_NESTED_CAUSE = re.compile(r"(?m)^\* What went wrong:\n(.*+)(?:\n *+> (.*+))*+")
# Every match of `_MARKED_ERROR` contains one of these, which are much faster to search for.
_MARKER_LITERAL = re.compile(
    r"rror|ERR|FAIL|fatal:|panic:|Exception|✗|✖|×|not found|:\d+:|warning|o such|no matches|denied"
    r"| option|[Uu]nknown |recognized|GraphQL|HTTP [45]|\[warn|sed: |Diff in|Would |\*\* |No module"
    r"|\.Failed|were modified|not met|\^--| • "
    r"|ould not|annot|Can't|nable to|ailed to|o tests|(?m:^[A-Z]{1,4}\d{3,4} )"
)
_VARIABLE_TEXT = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|\S*[/\\\d]\S*""")
# An API's error response on one line, of which only the message is kept.
_JSON_ERROR = re.compile(
    r'(?m)^\{[^\n]{0,200}?"errors?": ?[\[{][^\n]{0,400}?"message": ?"((?:[^"\\\n]|\\.)++)".*'
)
# Stack frames, the source lines that a traceback or a compiler quotes, and punctuation.
_NOISE = re.compile(r"(?:at |raise |throw |>? *\d+ +[|│]|> {3}|\| |= (?:note|help):).*|[\W_]*$")
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|</?tool_use_error>")
# What the clients put before a command's output: its status, and the command itself.
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\nDirectory: .*\n)?"
    r"(?:(?:Exit code|Chunk ID:|Wall time:|Process (?:exited|running) |Original token count:"
    r"|Total output lines:).*(?:\n|\Z))*(?:(?:Output|Stdout):\s?(?:\(empty\))?)?"
)
_FOOTER = re.compile(
    r"\n(?:(?:Error|Stderr): \((?:none|empty)\)"
    r"|(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)"
)


def shorten_command(command: str) -> str:
    """Drop text written to files, but not the message of a commit, pull request or issue."""
    if "<<" in command or "@" in command:
        for opening in _HERE_DOCUMENT.finditer(command):
            line = command[max(0, opening.start() - _MAX_COMMIT_CHARACTERS) : opening.start()]
            statement = re.split(r"&&|;|(?<!\\)\n", line)[-1]
            if opening.end() < len(command) and not _DESCRIBES_CHANGE.search(statement):
                command = f"{command[: opening.end()]} …"
                break
    if ">" in command or "tee" in command or "-Content" in command:
        command = _TEXT_OUTPUT.sub(_drop_written_text, command)
    return command.strip()


def _drop_written_text(match: re.Match[str]) -> str:
    is_written = match["redirection"] or "-Content" in match["program"]
    return f"{match['program']} … {match['redirection'] or ''}" if is_written else match[0]


def get_command_limit(command: str) -> int:
    is_description = _DESCRIBES_CHANGE.search(command, 0, MAX_COMMAND_CHARACTERS)
    return _MAX_COMMIT_CHARACTERS if is_description else MAX_COMMAND_CHARACTERS


def prints_files(command: str) -> bool:
    return _PRINTS_FILES.search(command) is not None


def unwrap_output(output: str) -> str:
    """Return a tool's own output, without the client's status lines and injected context."""
    if output.startswith('{"output":'):
        with suppress(ValueError, RecursionError):
            output = str(json.loads(output)["output"])
    output = _FOOTER.sub("", _HEADER.sub("", output, count=1))
    return _ESCAPE.sub("", strip_client_context(output) if "</" in output else output)


def extract_error_lines(output: str, *, failed: bool) -> list[str]:
    """Return the distinct lines of a command's output that report an error, uncut."""
    if len(output) > 2 * _SCANNED_CHARACTERS:  # whole lines, since half a secret is not detected
        head = output[:_SCANNED_CHARACTERS].rpartition("\n")[0]
        output = head + "\n" + output[-_SCANNED_CHARACTERS:].partition("\n")[2]
    is_short = len({*output.splitlines()}) <= _MAX_SHORT_OUTPUT_LINES
    is_hidden_failure = (
        is_short
        and len(output) <= _MAX_UNMARKED_OUTPUT_CHARACTERS
        and _FAILURE_PHRASE.search(output) is not None
    )
    if not (failed or is_hidden_failure or _MARKER_LITERAL.search(output)):
        return []
    output = flatten_diagnostics(output)
    if "What went wrong" in output:
        output = _NESTED_CAUSE.sub(lambda match: f"Error: {match[2] or match[1]}", output)
    if '"message"' in output:
        output = _JSON_ERROR.sub(r"Error: \1", output)
    lines = dict.fromkeys(map(str.strip, output.splitlines()))
    if not (failed or is_hidden_failure):
        marked = filter(_MARKED_ERROR.search, filter(_MARKER_LITERAL.search, lines))
        return _select_distinct_lines(line for line in marked if not _NOISE.match(line))
    kept = [line for line in lines if not _NOISE.match(line)]
    if errors := _select_distinct_lines(filter(_is_error_line, kept)):
        return errors
    # The cause of a failure need not contain a word for failure.
    return [*filter(_NEGATION.search, kept)][-2:] or kept[-2:]


def _is_error_line(line: str) -> bool:
    return bool(
        _ERROR_WORD.search(line.lower())
        or _DIAGNOSTIC.match(line)
        or _MARKED_ERROR.search(line)
        or _FAILURE_PHRASE.search(line)
    )


def _select_distinct_lines(lines: Iterable[str]) -> list[str]:
    """Keep two lines of each shape, so that one frequent diagnostic does not hide the others."""
    counts: Counter[str] = Counter()
    selected = []
    for line in lines:
        counts[shape := _VARIABLE_TEXT.sub("", line[:_MAX_LINE_CHARACTERS])] += 1
        if counts[shape] <= 2:
            selected.append(line)
    if len(selected) > _MAX_ERROR_LINES:  # a traceback ends with its cause
        return selected[: _MAX_ERROR_LINES - 2] + selected[-2:]
    return selected


def extract_program_errors(output: str, *, failed: bool) -> list[str]:
    """Return the lines such as `cat: x: No such file` from output that may contain files.

    If the command did not fail, only its first and last lines are read: a file may quote an error.
    """
    if failed:
        return list(filter(_PROGRAM_ERROR.match, output.splitlines()))[:_MAX_ERROR_LINES]
    edges = dict.fromkeys((output.partition("\n")[0], output.rstrip().rpartition("\n")[2]))
    return [line for line in edges if _PROGRAM_ERROR.match(line) and _MARKED_ERROR.search(line)]


def extract_tool_error(output: str) -> str:
    """Return why a tool other than the shell failed. Later lines may quote a file."""
    lines = [line for line in output[:_SCANNED_CHARACTERS].splitlines() if line.strip()]
    count = 2 if lines and (lines[0].startswith("#") or lines[0].rstrip().endswith("said:")) else 1
    return "\n".join(lines[:count])


def truncate_lines(text: str) -> str:
    return "\n".join(line[:_MAX_LINE_CHARACTERS] for line in text.splitlines())
