"""Reads what caused one failure, and what the assistant did until it went away."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from ultron.base.shell import split_commands
from ultron.capture.lessons.errors.lines import ErrorLine, parse_error_line
from ultron.history.annotations import Entry, ProjectHistory

Words = tuple[str, ...]

_CALL_DISTANCE = 12
_FOLLOWING_MESSAGES = 30
_MAX_COMMANDS_TO_FIX = 5
_MAX_EXPLAINING_REPLIES = 2
_INSPECTION = {
    *("cd", "ls", "cat", "echo", "printf", "find", "grep", "rg", "head", "tail", "which", "type"),
    *("pwd", "test", "command", "wc", "sort", "tee", "true", "sleep", "sed", "awk", "uniq", "tr"),
    *("cut", "xargs", "jq", "less", "[", "do", "done", "then", "fi", "for", "if", "else"),
}
_SETUP = re.compile(
    r"\b(?:install|sync|export|source|activate|migrate|generate|build|chmod|login|use|ci|add|up"
    r"|start|tidy|fmt|format|mkdir|kill|pkill|unset|trust|init|restore|fix|update|clean|setup"
    r"|bootstrap|download|prepare|lock|codegen|switch)\b|[a-z](?:Apply|Format)\b|\.get\b|--write"
)
_GIT_SETUP = {"add", "fetch", "pull", "stash", "submodule", "config"}
_GIT_INSPECTION = {("git", name) for name in ("status", "diff", "log", "show", "branch")}
_MISSING_COMMAND = re.compile(
    r"(?i)missing script|no rule to make|command not found|not recognized"
)
_QUERY_ARGUMENTS = {"--help", "-h", "--version", "-V", "--list", "list", "ls", "ps", "status"}
_LOG_ARGUMENT = re.compile(r"logs?|--log(?:-failed)?|journalctl|dmesg|logcat")
_VARIABLES = re.compile(r"""(?<!\S)(?:[A-Z_]\w*+=(?:"[^"]*"|'[^']*'|\$\([^)]*\)|[^\s;])*+ +)++""")


@dataclass(slots=True)
class Episode:
    line: ErrorLine
    commands: list[Words] = field(default_factory=list)
    """The simple commands of the failed line that may have printed the error."""
    edited_paths: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    """What the assistant said before its next attempt."""
    replacement: Words = ()
    """A different command that then did the job, with no edit in between."""
    setup: Words = ()
    """A command after which the same one succeeded, with no edit in between."""
    was_unneeded: bool = False
    """The rest of the failed line then succeeded without `commands`."""
    variables: str = ""
    """The assignments before the successful attempt, if the failed line did not have them."""
    quoted_argument: str = ""
    """A pattern that the shell expanded in the failed line, and that the retry quoted."""
    successor: Words = ()
    """The next command, if it succeeded and may have done the same job with another program."""
    is_reported_failure: bool = True
    """False if the call printed a log, or exited 0 with nothing to hide its status."""
    is_resolved: bool = False
    is_only_error: bool = True
    """Whether the output had no other error, which the replies could be about."""

    @property
    def failed_command(self) -> Words:
        words = set(self.replacement)
        return max(reversed(self.commands), key=lambda c: len(words.intersection(c)), default=())

    @property
    def has_command_remedy(self) -> bool:
        has_change = self.replacement or self.variables or self.quoted_argument
        return bool(has_change or self.setup or self.was_unneeded)


def read_episode(
    history: ProjectHistory, error: Entry, line: ErrorLine, has_error: Callable[[Entry], bool]
) -> Episode:
    """`has_error` tells whether an error message shows the same error as `line`."""
    earlier = history.read_before(error, _CALL_DISTANCE)
    call = next((m for m in earlier if m.role == "command" and m.call == error.call), None)
    failed_text = call.text if call else ""
    failed_line = _split_line(failed_text)
    episode = Episode(line, _list_suspects(failed_line, line))
    prints_log = any(_LOG_ARGUMENT.fullmatch(w) for words in episode.commands for w in words)
    episode.is_reported_failure = error.is_failed or (len(failed_line) > 1 and not prints_log)
    others = filter(None, map(parse_error_line, error.text.splitlines()))
    episode.is_only_error = len({other.rule or other.template for other in others}) == 1
    following = history.read_after(error, _FOLLOWING_MESSAGES)
    results = {message.call: message for message in following if message.role == "error"}
    # The last message may be a call whose result was not read.
    messages = following[: _FOLLOWING_MESSAGES - 1]
    setup: Words = ()
    command_count = 0
    for message in takewhile(lambda message: message.role != "prompt", messages):
        if message.role == "edit":
            if episode.is_resolved:
                break
            episode.edited_paths.append(message.text)
        elif message.role == "reply" and len(episode.replies) < _MAX_EXPLAINING_REPLIES:
            episode.replies += [] if episode.is_resolved else [message.text]
        elif message.role == "command":
            result, commands = results.get(message.call), _split_line(message.text)
            jobs = [words for words in commands if not _is_inspection(words)]
            if episode.is_resolved:
                # If the failed command passes next, its variant had repaired the cause.
                if not result and episode.failed_command in jobs:
                    episode.setup, episode.replacement = episode.replacement, ()
                if jobs:
                    break
                continue
            if not result:
                if jobs and not (command_count or episode.edited_paths):
                    episode.successor = jobs[-1] if _is_substitute(episode, jobs[-1]) else ()
                steps = [w for w in commands if _is_setup(w) and w not in failed_line]
                setup = steps[-1] if steps else setup
            is_gone = not result or (episode.edited_paths and not has_error(result))
            if is_gone and _record_remedy(episode, failed_line, commands, setup):
                if not episode.edited_paths:
                    _record_shell_changes(episode, failed_text, message.text)
                if not episode.replacement:
                    break
            command_count += bool(jobs)
            if command_count >= _MAX_COMMANDS_TO_FIX:
                break
    return episode


def _record_remedy(
    episode: Episode, failed_line: list[Words], commands: list[Words], setup: Words
) -> bool:
    """Record how `commands`, which showed no error, resolved `failed_line`, if they did."""
    retry = _find_retry(episode.commands, commands)
    rest = [w for w in failed_line if w[0] not in _INSPECTION and w not in episode.commands]
    was_unneeded = not retry and bool(rest) and rest[-1] in commands
    episode.is_resolved = bool(retry) or was_unneeded
    if episode.is_resolved and not episode.edited_paths:
        episode.was_unneeded = was_unneeded
        if retry in episode.commands:
            episode.setup = () if setup == retry else setup
        else:
            episode.replacement = retry
    return episode.is_resolved


def _record_shell_changes(episode: Episode, failed_text: str, retry_text: str) -> None:
    """Record the differences that splitting into words removes: assignments and quotation marks."""
    retry = episode.replacement or episode.failed_command
    for match in _VARIABLES.finditer(retry_text):
        if match[0] not in failed_text and retry_text.startswith(retry[0], match.end()):
            episode.variables = match[0].strip()
    for word in retry:
        if (
            re.search(r"[*?\[]", word)
            and f" {word}" in failed_text
            and f" {word}" not in retry_text
        ):
            episode.quoted_argument = word


def find_common_successor(episodes: list[Episode]) -> Words:
    """Return the command that most unresolved `episodes` ran next. One may be a coincidence."""
    successors = [e.successor for e in episodes if e.successor and not e.is_resolved]
    for start, count in Counter(words[:2] for words in successors).most_common(1):
        if count >= max(2, len(episodes) / 2):
            return min((words for words in successors if words[:2] == start), key=len)
    return ()


def are_slips(episodes: Sequence[Episode]) -> bool:
    """Return whether each failure was another wrong file or name, which no lesson prevents."""
    changes = [set(e.failed_command) - set(e.replacement) for e in episodes if e.replacement]
    if len(changes) > 1 and len(changes) >= len(episodes) / 4:
        # The same mistake is corrected alike, or by adding something.
        counts = Counter(word.partition("=")[0] for words in changes for word in words)
        return all(changes) and max(counts.values()) <= len(changes) / 2
    return len({episode.line.message for episode in episodes}) > 1 and all(
        not episode.has_command_remedy
        and _INSPECTION.issuperset(episode.failed_command[:1])
        and "no such file" in episode.line.message.lower()
        for episode in episodes
    )


def format_command(words: Words) -> str:
    """Quote only the words that need it to be read as one."""
    return " ".join(shlex.quote(w) if re.search(r"""[\s|&;<>()'"]|^$""", w) else w for w in words)


def _split_line(command_line: str) -> list[Words]:
    return list(map(tuple, split_commands(command_line)))


def _list_suspects(commands: list[Words], line: ErrorLine) -> list[Words]:
    """Return those of `commands` that `line` names, by program or by argument, else the rest."""
    named_programs = re.findall(r"^(?:\S*/)?([\w.-]+) ?:|not found: (\S+)$", line.text)
    names = {name for pair in named_programs for name in pair}
    named = [words for words in commands if words[0].rpartition("/")[2] in names]
    quoted = set(re.findall(r"""[^\s'"`]*[/.*][^\s'"`:,]+""", line.text))
    named = named or [words for words in commands if quoted.intersection(words[1:])]
    return named or [words for words in commands if words[0] not in _INSPECTION] or commands


def _find_retry(failed: list[Words], commands: list[Words]) -> Words:
    """Return the one of `commands` that is another attempt at one of `failed`, or ()."""
    for before in reversed(failed):
        for after in commands:
            old, new = (set(re.split(r"[\s=]", " ".join(words))) for words in (before, after))
            asks_for_help = (new - old) & {"--help", "-h", "--version", "-V"}
            # Another file or pattern for `ls` or `grep` is another question, not a remedy.
            keeps_operands = all(word[:1] in ("-", "") for word in old ^ new)
            is_inspection = after[0] in _INSPECTION and not keeps_operands
            is_variant = before[0] == after[0] or len(before) > 1 or before[0] in after[1:]
            # With few words, one that differs is another job: `run lint` against `run test`.
            keeps_job = len(old - new) <= len(old) / 4 or before[1:] == after[1:] or len(old) > 3
            keeps_job |= before[:-1] == after[:-1] and any(word[:1] == "-" for word in before[:-1])
            keeps_job |= keeps_operands
            is_similar = len(old & new) >= len(old) / 2 and is_variant and keeps_job
            is_renamed = after[0].startswith(before[0]) and after[0] != before[0]
            if (is_similar or is_renamed) and not (asks_for_help or is_inspection):
                return after
    return ()


def _is_substitute(episode: Episode, words: Words) -> bool:
    """Return whether `words` has an operand of the failed command, or that one does not exist."""
    failed = episode.failed_command
    operands = {word for word in failed[2:] if word[:1] != "-"}
    has_operand = not operands.isdisjoint(
        part for word in words for part in (word, *word.split("/"))
    )
    is_missing = _MISSING_COMMAND.search(episode.line.message) is not None
    return (has_operand or is_missing) and not _QUERY_ARGUMENTS.intersection(words)


def _is_inspection(words: Words) -> bool:
    return words[0] in _INSPECTION or words[:2] in _GIT_INSPECTION


def _is_setup(words: Words) -> bool:
    if words[0] in _INSPECTION or words[0] == "git":
        return words[0] == "cd" or (words[0] == "git" and not _GIT_SETUP.isdisjoint(words[1:2]))
    return _SETUP.search(" ".join(words[:5])) is not None
