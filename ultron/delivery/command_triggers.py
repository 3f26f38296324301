"""Matches a command trigger against the commands that a command line runs."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import pairwise

from ultron.base.shell import Command, join_path, parse_commands
from ultron.base.shell_programs import Argument, get_program, parse_arguments


class Invocation:
    """A simple command with at least one word."""

    def __init__(self, command: Command) -> None:
        self.command, self.program = command, get_program(command.words[0])

    @cached_property
    def arguments(self) -> list[Argument]:
        return parse_arguments(self.command.words)

    @cached_property
    def options(self) -> set[str]:
        return {argument.text for argument in self.arguments if argument.kind == "option"}

    @cached_property
    def option_values(self) -> dict[tuple[str, str], Argument]:
        """The arguments that directly follow an option, by the texts of both."""
        return {
            (option.text, value.text): value
            for option, value in pairwise(self.arguments)
            if option.kind == "option" != value.kind
        }


class CommandSet:
    def __init__(self, commands: Iterable[Command]) -> None:
        self._by_program: dict[str, list[Invocation]] = defaultdict(list)
        for invocation in (Invocation(command) for command in commands if command.words):
            self._by_program[invocation.program].append(invocation)

    def __bool__(self) -> bool:
        return bool(self._by_program)

    def matches(self, trigger: str) -> bool:
        """Return whether each command of `trigger`, which may be a pipeline, is in the set."""
        patterns = parse_trigger(trigger)
        for pattern in patterns:
            candidates = self._by_program.get(pattern.program)
            if not candidates or not any(_is_match(pattern, each) for each in candidates):
                return False
        return bool(patterns)


@lru_cache(maxsize=8192)
def parse_trigger(trigger: str) -> tuple[Invocation, ...]:
    return tuple(Invocation(command) for command in parse_commands(trigger) if command.words)


def _is_match(pattern: Invocation, invocation: Invocation) -> bool:
    """The pattern's operands must be a prefix of the invocation's. Options can be anywhere."""
    expected, actual = pattern.command, invocation.command
    if not (
        pattern.options <= invocation.options
        and (actual.is_piped or not expected.is_piped)
        and all(assignment in actual.assignments for assignment in expected.assignments)
        and all(path in actual.output_paths for path in expected.output_paths)
        and _is_same_executable(expected.words[0], actual)
    ):
        return False
    expected_values, actual_values = set(), set()
    for pair, value in pattern.option_values.items():
        if pair in invocation.option_values:
            expected_values.add(value)
            actual_values.add(invocation.option_values[pair])
        elif value.kind == "value":
            return False
    prefix = _list_operands(pattern, expected_values)
    return _list_operands(invocation, actual_values)[: len(prefix)] == prefix


def _list_operands(invocation: Invocation, values: set[Argument]) -> list[str]:
    return [a.text for a in invocation.arguments if a.kind == "operand" and a not in values]


def _is_same_executable(expected: str, command: Command) -> bool:
    """A trigger that gives a directory does not match the program of the same name on PATH."""
    if "/" not in expected:
        return True
    word = command.words[0]
    path = posixpath.normpath(join_path(command.directory, word) or word)
    return "/" in word and f"/{path}".endswith(f"/{posixpath.normpath(expected).lstrip('/')}")
