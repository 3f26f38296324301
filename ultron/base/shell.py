"""Parses a Bash or PowerShell command line into its simple commands, in linear time."""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field

MAX_PATH_CHARACTERS = 4096
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[\w*\])?\+?=")
SUBSTITUTION = "$(…)"
"""Replaces a command substitution in a word, since its output is unknown."""

_MAX_DEPTH = 40
_BLANKS = re.compile(r"(?:[ \t\r]|[\\`]\r?\n|#[^\n]*+)*+")
_REDIRECTION = re.compile(r"(?:\d{0,3}(?:<<<|<<-?|<>|<&|>&|>>|>\||<|>)|&>>?)(?!\()")
_OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|\n()]")
_LITERAL = re.compile(r"""[^ \t\r\n;&|()<>'"\\`${}]+""")
_QUOTED_LITERAL = re.compile(r'[^"\\`$]+')
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`?", re.DOTALL)
_ANSI_C_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*+)'?", re.DOTALL)
_PARAMETER = re.compile(r"\$\{[^}]*+\}?")
_POWERSHELL_HERE_STRING = re.compile(r"""@(['"])\r?\n.*?(?:\n\1@|\Z)""", re.DOTALL)
_EMPTY_PARENTHESES = re.compile(r"\([ \t]*+\)")
_PARENTHESIS = re.compile(r"[()]")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_OPENING_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!", "{")
_KEYWORDS = frozenset((*_OPENING_KEYWORDS, "fi", "done", "esac", "}"))
_HEADER_KEYWORDS = ("for", "select", "case", "function", "[[")
_DIRECTORY_PROGRAMS = ("cd", "pushd", "popd", "chdir", "set-location")


@dataclass(slots=True)
class Command:
    words: list[str] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)
    input_paths: list[str] = field(default_factory=list)
    output_paths: list[str] = field(default_factory=list)
    stdin: str = ""
    """The text of a here-document or here-string."""
    directory: str | None = ""
    """The working directory relative to the initial one; None if it depends on a variable."""
    is_piped: bool = False
    """Whether its input is the output of the previous command."""
    function: str = ""
    """The name of the shell function whose body holds the command."""


def parse_commands(
    line: str, directory: str | None = "", *, is_powershell: bool = False
) -> list[Command]:
    """Return the simple commands that `line` can run. Nothing is expanded or executed."""
    parser = _Parser(line, directory, is_powershell, [], 0)
    with suppress(RecursionError):  # the commands before the excessive nesting remain
        parser.parse_list()
    called = {"", *(command.words[0] for command in parser.commands if command.words)}
    return [command for command in parser.commands if command.function in called]


def split_commands(line: str) -> list[list[str]]:
    """Return the words of each simple command in `line`, without assignments and redirections."""
    return [command.words for command in parse_commands(line) if command.words]


def join_path(directory: str | None, path: str) -> str | None:
    """Resolve `path` against `directory`. Returns None if the result is unknown or too long."""
    if not path.startswith(("/", "~")) and path[1:3] != ":/":
        if directory is None:
            return None
        path = posixpath.join(directory, path)
    return path if len(path) <= MAX_PATH_CHARACTERS else None


def resolve_word(directory: str | None, word: str) -> str | None:
    """Like `join_path`, for a shell word, which may start with a variable."""
    head, _, tail = word.partition("/")
    if known := {"$PWD": ".", "${PWD}": ".", "$HOME": "~", "${HOME}": "~"}.get(head):
        word = f"{known}/{tail}"
    return None if word.startswith("$") else join_path(directory, word)


class _Parser:
    def __init__(
        self,
        text: str,
        directory: str | None,
        is_powershell: bool,
        commands: list[Command],
        depth: int,
    ) -> None:
        self.commands = commands
        self._text, self._index, self._depth = text, 0, depth
        self._directory, self._is_powershell = directory, is_powershell
        self._escape = "`" if is_powershell else "\\"
        self._here_documents: list[tuple[Command, str, bool, bool]] = []
        self._groups = [""]  # for each open brace, the enclosing function
        self._declared_function = ""

    def parse_list(self, *, is_array: bool = False) -> None:
        """Parse a subshell, up to its closing parenthesis or the end of the text."""
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise RecursionError
        text, initial_directory = self._text, self._directory
        command, header, is_pattern = Command(), "", False
        while self._skip_blanks():
            is_test = header == "[["
            if not is_test and (redirection := self._consume(_REDIRECTION)):
                self._parse_redirection(redirection[0].lstrip("0123456789"), command)
            elif text.startswith("((", self._index) and not self._is_powershell:
                self._skip_arithmetic()
            elif not self._is_powershell and self._consume(_EMPTY_PARENTHESES):
                self._declared_function = "".join(command.words) or self._declared_function
                command, header = Command(), ""
            elif operator := self._consume(_OPERATOR):
                if operator[0] == "\n":
                    self._parse_here_documents()
                if is_test or is_pattern:
                    is_pattern &= operator[0] != ")"
                    continue
                self._add_command(command)
                is_continued = command.is_piped and not command.words  # a line break after `|`
                command, header = Command(is_piped=is_continued or operator[0] in ("|", "|&")), ""
                is_pattern = operator[0] in (";;", ";&", ";;&")
                if operator[0] == ")":
                    break
                if operator[0] == "(":
                    self._groups.append(self._declared_function or self._groups[-1])
                    self._declared_function = ""
                    self.parse_list()
                    self._close_group()
            elif self._is_powershell and text[self._index] in "{}":
                self._index += 1
                self._add_command(command)
                command, header = Command(), ""
            else:
                start = self._index
                word = self._parse_word()
                source = text[start : self._index]
                if is_pattern or is_array:
                    is_pattern &= source != "esac"
                elif header == "function" and source != "{":
                    self._declared_function = word
                elif header and header != "function":
                    is_pattern = (header, source) == ("case", "in")
                    header = "" if is_pattern or source == "]]" else header
                elif command.words and (command.words != ["time"] or source not in _KEYWORDS):
                    command.words.append(word)
                elif source in _HEADER_KEYWORDS:
                    header = source
                elif source in _KEYWORDS:
                    command.words, header = [], ""
                    if source == "{":
                        self._groups.append(self._declared_function or self._groups[-1])
                        self._declared_function = ""
                    elif source == "}":
                        self._close_group()
                elif ASSIGNMENT.match(source):
                    command.assignments.append(word)
                else:
                    command.words.append(word)
        self._add_command(command)
        self._directory = initial_directory
        self._depth -= 1

    def _close_group(self) -> None:
        if len(self._groups) > 1:
            self._groups.pop()

    def _add_command(self, command: Command) -> None:
        words = command.words
        if not (words or command.input_paths or command.output_paths):
            return
        command.directory, command.function = self._directory, self._groups[-1]
        self.commands.append(command)
        if words and words[0].lower() in _DIRECTORY_PROGRAMS and not command.function:
            targets = [word for word in words[1:] if not word.startswith("-")]
            directory = resolve_word(self._directory, targets[0]) if targets else None
            # `cd` resolves `..` without following links. `normpath` would cancel it against `~`.
            is_normalizable = directory and not directory.startswith("~")
            self._directory = posixpath.normpath(directory or "") if is_normalizable else directory

    def _consume(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._index):
            self._index = match.end()
        return match

    def _skip_blanks(self) -> bool:
        """Skip blanks and comments, and return whether any text remains."""
        self._consume(_BLANKS)
        return self._index < len(self._text)

    def _skip_arithmetic(self) -> None:
        depth = 0
        while parenthesis := _PARENTHESIS.search(self._text, self._index):
            self._index = parenthesis.end()
            depth += 1 if parenthesis[0] == "(" else -1
            if not depth:
                return
        self._index = len(self._text)

    def _parse_redirection(self, operator: str, command: Command) -> None:
        self._skip_blanks()
        start = self._index
        target = self._parse_word()
        if operator == "<<<":
            command.stdin = target
        elif operator.startswith("<<"):
            is_expanded = target == self._text[start : self._index]
            self._here_documents.append((command, target, operator == "<<-", is_expanded))
        elif not (operator.endswith("&") and (target.isdigit() or target == "-")):
            (command.output_paths if ">" in operator else command.input_paths).append(target)

    def _parse_here_documents(self) -> None:
        text = self._text
        for command, delimiter, strips_tabs, is_expanded in self._here_documents:
            lines = []
            while self._index < len(text):
                end = text.find("\n", self._index) + 1 or len(text)
                line = text[self._index : end]
                content = (line.lstrip("\t") if strips_tabs else line).rstrip("\r\n")
                if self._depth > 1 and content.startswith(f"{delimiter})"):
                    self._index += line.index(delimiter) + len(delimiter)
                    break
                self._index = end
                if content == delimiter:
                    break
                lines.append(line)
            command.stdin = "".join(lines)
            if is_expanded:
                self._create_child(command.stdin)._parse_quoted(terminator="")
        self._here_documents.clear()

    def _create_child(self, text: str) -> "_Parser":
        child = _Parser(text, self._directory, False, self.commands, self._depth + 1)
        child._groups = self._groups[-1:]
        return child

    def _parse_word(self) -> str:
        text, start, parts = self._text, self._index, []
        if self._is_powershell and self._consume(_POWERSHELL_HERE_STRING):
            return SUBSTITUTION
        while self._index < len(text):
            if literal := self._consume(_LITERAL):
                parts.append(literal[0])
                continue
            character = text[self._index]
            if character == "'":
                end = text.find("'", self._index + 1)
                end = len(text) if end < 0 else end
                parts.append(text[self._index + 1 : end])
                self._index = end + 1
            elif character == '"':
                self._index += 1
                parts.append(self._parse_quoted(terminator='"'))
            elif character == self._escape:
                parts.append(text[self._index + 1 : self._index + 2].strip("\n"))
                self._index += 2
            elif string := self._consume(_ANSI_C_STRING):
                parts.append(_ESCAPE.sub(lambda m: "\n" if m[1] == "n" else m[1], string[1]))
            elif text.startswith(("<(", ">("), self._index):
                self._index += 2
                self.parse_list()
                parts.append(SUBSTITUTION)
            elif character == "(" and len(parts) == 1 and ASSIGNMENT.fullmatch(parts[0]):
                self._index += 1
                self.parse_list(is_array=True)
                parts.append(SUBSTITUTION)
            elif character in "$`\\" or (character in "{}" and not self._is_powershell):
                parts.append(self._parse_expansion())
            else:
                self._index += self._index == start and character in "<>"  # inside `[[ ]]`
                break
        return "".join(parts)

    def _parse_quoted(self, terminator: str) -> str:
        text, parts = self._text, []
        while self._index < len(text):
            if literal := self._consume(_QUOTED_LITERAL):
                parts.append(literal[0])
            elif text[self._index] == terminator:
                self._index += 1
                break
            elif text[self._index] == self._escape:
                escaped = text[self._index + 1 : self._index + 2]
                parts.append(escaped.strip("\n") if escaped in '$`"\\\n' else f"\\{escaped}")
                self._index += 2
            else:
                parts.append(self._parse_expansion())
        return "".join(parts)

    def _parse_expansion(self) -> str:
        """Parse a substitution or a parameter, or else one literal character."""
        if self._text.startswith("$((", self._index):
            self._skip_arithmetic()
        elif self._text.startswith("$(", self._index):
            self._index += 2
            self.parse_list()
        elif backticks := self._consume(_BACKTICKS):
            self._create_child(re.sub(r"\\([$`\\])", r"\1", backticks[1])).parse_list()
        elif parameter := self._consume(_PARAMETER):
            return parameter[0]
        else:
            self._index += 1
            return self._text[self._index - 1].replace("\\", "/")  # PowerShell's path separator
        return SUBSTITUTION
