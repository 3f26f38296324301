"""Compares a lesson with the instruction files, such as CLAUDE.md, that assistants load."""

import re
from contextlib import suppress

from ultron.base.errors import UltronError
from ultron.base.home import Home
from ultron.base.processes import run_command
from ultron.capture.instructions import Instruction, find_instruction
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS, Lesson
from ultron.history.messages import truncate_text

_MIN_BREACHES = 2
_MIN_UNDATED_BREACHES = 3
_GIT_TIMEOUT_SECONDS = 5.0


def check_instructions(home: Home, directory: str | None, lesson: Lesson) -> str | None:
    """Return the text to propose, or None if the files say it already and it is followed."""
    instruction = find_instruction(directory, lesson.text, lesson.triggers, home=home)
    if instruction is None:
        return lesson.text
    written_at = _read_commit_time(instruction)
    breaches = {each.conversation for each in lesson.occurrences if each.at > (written_at or 0)}
    is_broken = len(breaches) >= (_MIN_BREACHES if written_at else _MIN_UNDATED_BREACHES)
    if not is_broken or lesson.kind in ("fact", "decision"):  # these are retold, not broken
        return None
    note = f" {instruction.file.name} already says this, but it keeps being broken."
    return truncate_text(lesson.text, MAX_TEXT_CHARACTERS - len(note) - 1) + note


def _read_commit_time(instruction: Instruction) -> float | None:
    """Return when git last saw the line change, which is now if that is uncommitted."""
    file, line = instruction.file, instruction.line
    command = ["git", "blame", "--porcelain", f"-L{line},{line}", "--", file.name]
    with suppress(UltronError):
        result = run_command(command, working_directory=file.parent, timeout=_GIT_TIMEOUT_SECONDS)
        if author_time := re.search(r"(?m)^author-time (\d+)$", result.stdout):
            return float(author_time[1])
    return None
