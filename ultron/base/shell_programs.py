"""How common programs interpret their arguments: options, wrapped commands and files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from ultron.base.shell import ASSIGNMENT, Command, parse_commands, resolve_word

FileMode = Literal["read", "write", "remove"]

_MAX_WRAPPERS = 8
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_POWERSHELLS = ("pwsh", "powershell")
_WRAPPERS = frozenset(
    [
        "sudo",
        "doas",
        "env",
        "time",
        "timeout",
        "nice",
        "ionice",
        "xargs",
        "nohup",
        "command",
        "exec",
        "builtin",
        "stdbuf",
        "setsid",
    ]
)
# The options that make a wrapper describe its operand instead of running it.
_QUERY_OPTIONS = {"command": {"-v", "-V"}, "sudo": {"-l", "--list", "-e", "--edit"}}
# Their options end at the first operand; later ones belong to the command or script that they run.
_LAUNCHERS = frozenset((*_WRAPPERS, *_SHELLS, "python", "python3", "node", "ruby", "perl", "npx"))
_SEARCH_OPTIONS = "-e -f -m -A -B -C --regexp --file --include --exclude --exclude-dir"
_VALUE_OPTIONS = {
    program: frozenset(options.split())
    for programs, options in {
        "git": "-C -c -m -F --git-dir --work-tree --namespace --message --file --grep --author",
        "gh": "-R -b -t --repo --body --title",
        "npm": "-C -w --prefix --workspace --registry --loglevel --cache",
        "pnpm": "-C -F --dir --filter",
        "yarn bun": "--cwd",
        "make": "-C -f --directory --file",
        "go": "-C",
        "cargo": "-C -Z --config --color --manifest-path",
        "uv poetry": "-C --directory --project --python",
        "pip pip3": "--python --proxy --cache-dir",
        "docker podman": "-H --host --context --config --file --project-name --profile",
        "kubectl helm": "-n --namespace --context --kube-context --kubeconfig",
        "aws": "--profile --region --endpoint-url --output",
        "sudo doas": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
        "env": "-u -C -S --unset --chdir --split-string",
        "time": "-f -o --format --output",
        "timeout": "-s -k --signal --kill-after",
        "nice ionice": "-n -c --adjustment",
        "xargs": "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
        "exec": "-a",
        "stdbuf": "-i -o -e",
        " ".join(_SHELLS): "-o -O --rcfile",
        "python python3": "-c -W -X",
        "sed": "-e -f -l --expression --file",
        "perl": "-e -E -I -M",
        "awk": "-F -v -f",
        "grep egrep fgrep": _SEARCH_OPTIONS,
        "rg": f"{_SEARCH_OPTIONS} -g -t -T -r --glob --type --replace",
        "head tail": "-n -c --lines --bytes",
        "cut": "-d -f -c -b",
        "cp mv ln": "-t -S --target-directory --suffix",
        "touch": "-r -d -t --reference --date",
        "truncate": "-s -r --size --reference",
        "rm ls tee cat chmod chown tar curl rsync": "",
    }.items()
    for program in programs.split()
}
_SCRIPTED_READERS = frozenset(["sed", "awk", "grep", "egrep", "fgrep", "rg", "jq", "yq"])
_SCRIPT_OPTIONS = frozenset(["-e", "-E", "-f", "--expression", "--regexp", "--file"])
FILE_READERS = _SCRIPTED_READERS | frozenset(
    [
        "cat",
        "tac",
        "nl",
        "head",
        "tail",
        "less",
        "more",
        "bat",
        "cut",
        "sort",
        "uniq",
        "wc",
        "diff",
        "strings",
        "xxd",
        "od",
        "zcat",
        "get-content",
        "gc",
        "select-string",
    ]
)
_POWERSHELL_WRITERS = ("set-content", "add-content", "clear-content", "out-file", "new-item")
_REMOVERS = ("rm", "unlink", "rmdir", "remove-item", "del")
_MOVERS, _COPIERS = ("mv", "move-item"), ("cp", "copy-item")
REMOVING_PROGRAMS = (*_REMOVERS, *_MOVERS)
_EXECUTABLE_SUFFIX = re.compile(r"\.(?:exe|cmd|bat)$", re.IGNORECASE)
_CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][A-Za-z]+")


class Argument(NamedTuple):
    kind: Literal["option", "value", "operand"]
    text: str
    word_index: int


class FileAccess(NamedTuple):
    path: str
    mode: FileMode
    entry: str = ""
    """If `path` is a directory, the name that is written inside it."""


def get_program(word: str) -> str:
    """Return the name of the program that `word` runs, without its directory and suffix."""
    name = _EXECUTABLE_SUFFIX.sub("", word.replace("\\", "/").rpartition("/")[2])
    return name.lower() if _CMDLET.fullmatch(name) else name


def parse_arguments(words: list[str]) -> list[Argument]:
    """Classify `words[1:]`. An option is a flag unless it is known to take a value."""
    program = get_program(words[0])
    value_options = _VALUE_OPTIONS.get(program)
    arguments: list[Argument] = []
    expects_value, accepts_options = False, True
    for index, word in enumerate(words[1:], 1):
        if expects_value:
            arguments.append(Argument("value", word, index))
            expects_value = False
        elif accepts_options and word == "--":
            accepts_options = False
        elif not accepts_options or len(word) < 2 or word[0] != "-":
            arguments.append(Argument("operand", word, index))
            is_module = words[index - 1] == "-m"
            accepts_options &= program not in _LAUNCHERS or is_module
        elif word[1] == "-" or value_options is None:
            name, separator, value = word.partition("=")
            arguments.append(Argument("option", name, index))
            if separator:
                arguments.append(Argument("value", value, index))
            expects_value = not separator and name in (value_options or ())
        else:
            for end, letter in enumerate(word[1:], 2):
                arguments.append(Argument("option", f"-{letter}", index))
                has_suffix = letter == "i" and program in ("sed", "perl")
                if has_suffix or f"-{letter}" in value_options:
                    if value := word[end:]:
                        arguments.append(Argument("value", value, index))
                    expects_value = not (value or has_suffix)
                    break
    return arguments


def expand_commands(commands: list[Command], depth: int = 0) -> Iterator[tuple[Command, bool]]:
    """Yield each command and those that it runs, with whether it is only a wrapper."""
    for command in commands:
        wrapped = _list_wrapped(command) if command.words and depth < _MAX_WRAPPERS else []
        yield command, bool(wrapped) and get_program(command.words[0]) != "find"
        yield from expand_commands(wrapped, depth + 1)


def _list_wrapped(command: Command) -> list[Command]:
    words, directory = command.words, command.directory
    program = get_program(words[0])
    if program == "eval":
        return parse_commands(" ".join(words[1:]), directory)
    if program in (*_POWERSHELLS, "cmd"):
        starts = (i for i, word in enumerate(words, 1) if word.lower() in ("-c", "-command", "/c"))
        script = " ".join(words[next(starts, len(words)) :])
        return parse_commands(script, directory, is_powershell=True)
    if program == "find":
        start = next((i for i, word in enumerate(words, 1) if word in ("-exec", "-execdir")), 0)
        end = next((i for i in range(start, len(words)) if words[i] in (";", "+")), 0)
        return [Command(words[start:end], directory=None)] if 0 < start < end else []
    if program not in _WRAPPERS and program not in _SHELLS:
        return []
    arguments = parse_arguments(words)
    options = _collect_options(arguments)
    start = next((a.word_index for a in arguments if a.kind == "operand"), len(words))
    operands = words[start + (program == "timeout") :]
    if options.keys() & _QUERY_OPTIONS.get(program, ()):
        return []
    if program in _SHELLS:
        if "-n" in options:  # a syntax check
            return []
        if "-c" in options or not operands:
            return parse_commands(operands[0] if operands else command.stdin, directory)
    if target := options.get("--chdir") or options.get("-C" if program == "env" else "-D"):
        directory = resolve_word(directory, target)
    count = next((i for i, word in enumerate(operands) if not ASSIGNMENT.match(word)), None)
    if count is None:
        return []
    assignments = command.assignments + operands[:count]
    return [replace(command, words=operands[count:], assignments=assignments, directory=directory)]


def _collect_options(arguments: list[Argument]) -> dict[str, str]:
    options, name = {}, ""
    for kind, text, _ in arguments:
        if kind == "option":
            name = text
            options[name] = ""
        elif kind == "value":
            options[name] = text
    return options


def iter_file_accesses(command: Command) -> Iterator[FileAccess]:
    """Yield the files that `command` names, relative to the initial working directory."""
    accesses = [FileAccess(path, "read") for path in command.input_paths]
    accesses += [FileAccess(path, "write") for path in command.output_paths]
    if command.words and get_program(command.words[0]) == "git":
        command = _unwrap_git(command)
    if command.words:
        accesses += _list_operand_accesses(command.words)
    for access in accesses:
        if access.path not in ("", "-") and (path := resolve_word(command.directory, access.path)):
            yield access._replace(path=path)


def _unwrap_git(command: Command) -> Command:
    """Convert `git rm` and `git mv` to `rm` and `mv`, unless they leave the files unchanged."""
    is_direct = command.words[1:2] in (["rm"], ["mv"])
    if is_direct and {"--cached", "-n", "--dry-run"}.isdisjoint(command.words):
        return replace(command, words=command.words[1:])
    return command


def _list_operand_accesses(words: list[str]) -> list[FileAccess]:
    program, arguments = get_program(words[0]).lower(), parse_arguments(words)
    options = _collect_options(arguments)
    paths = [argument.text for argument in arguments if argument.kind == "operand"]
    mode: FileMode
    if program in _SCRIPTED_READERS or program == "perl":
        script_options = _SCRIPT_OPTIONS - (set() if program == "perl" else {"-E"})
        paths = list(filter(None, paths))  # BSD's `sed -i ''`
        paths = paths if options.keys() & script_options else paths[1:]
        is_editor = program in ("sed", "perl", "yq")
        mode = "write" if is_editor and options.keys() & {"-i", "--in-place"} else "read"
    elif program in FILE_READERS:
        mode = "read"
    elif program in ("tee", "touch", "truncate"):
        mode = "write"
    elif program in _POWERSHELL_WRITERS:
        named = [
            words[a.word_index + 1 : a.word_index + 2]
            for a in arguments
            if a.text.lower() in ("-path", "-literalpath", "-filepath")
        ]
        paths, mode = named[0] if named else words[1:2], "write"
    elif program in _REMOVERS:
        mode = "remove"
    elif program in (*_MOVERS, *_COPIERS) and paths:
        target = options.get("-t") or options.get("--target-directory") or paths.pop()
        mode = "remove" if program in _MOVERS else "read"
        names = (path.rstrip("/").rpartition("/")[2] for path in paths)
        targets = [FileAccess(target, "write", name) for name in names]
        return [*(FileAccess(path, mode) for path in paths), *targets]
    elif program == "dd":
        modes: dict[str, FileMode] = {"if=": "read", "of=": "write"}
        return [FileAccess(path[3:], modes[path[:3]]) for path in paths if path[:3] in modes]
    else:
        return []
    return [FileAccess(path, mode) for path in paths]
