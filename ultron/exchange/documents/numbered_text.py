"""Text that keeps each line's number in the original file while spans are replaced."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

Replacement = tuple[int, int, str]
"""The start and end offsets of a span, and its new text."""


class NumberedText(NamedTuple):
    text: str
    line_numbers: Sequence[int]
    """For each line of `text`, its number in the file, from 1."""

    @classmethod
    def from_text(cls, text: str) -> "NumberedText":
        return cls(text, range(1, text.count("\n") + 2))

    def replace_spans(self, replacements: Iterable[Replacement]) -> "NumberedText":
        """Apply `replacements`, which are sorted and do not overlap."""
        parts, numbers = [], [self.line_numbers[0]]
        position = index = 0
        is_line_blank = True
        for start, end, new_text in [*replacements, (len(self.text), len(self.text), "")]:
            kept = self.text[position:start]
            kept_count = kept.count("\n")
            numbers += self.line_numbers[index + 1 : index + 1 + kept_count]
            numbers += numbers[-1:] * new_text.count("\n")
            index += kept_count + self.text.count("\n", start, end)
            parts.append(kept + new_text)
            _, newline, last_line = parts[-1].rpartition("\n")
            is_line_blank = (is_line_blank or bool(newline)) and not last_line.strip()
            if is_line_blank:  # the line's content starts after the span
                numbers[-1] = self.line_numbers[index]
            position = end
        return NumberedText("".join(parts), numbers)
