"""Words a recurring error as a lesson, from the history's own text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from pathlib import PurePosixPath

from ultron.capture.lessons.errors.episodes import Episode, Words, format_command
from ultron.capture.lessons.errors.lines import ErrorLine
from ultron.history.messages import truncate_text
from ultron.kernel.terms import extract_terms

_MAX_QUOTATION_CHARACTERS = 150
_MAX_COMMAND_CHARACTERS = 110
_MAX_EXPLANATION_CHARACTERS = 170
_MAX_SHORT_COMMAND_WORDS = 6
_MAJORITY = 0.6
_SENTENCE_END = re.compile(r"(?<=[.!?:。])\s+|\n+")
_CAUSE = re.compile(
    r"(?i)\b(?:the (?:issue|problem|reason|cause) is(?: that)?|because|requires?|expects?"
    r"|(?:must|needs? to|has to|have to) (?:be|use|run|start)|does(?:n't| not) (?:support|allow"
    r"|have|accept|work)|is(?:n't| not) (?:installed|available|supported|allowed)|instead of"
    r"|only (?:available|works|accepts|allows))\b"
)
_METHOD = re.compile(r"(?i)\b(?:by|through) (\w+ing\b.{15,})")
_NOT_GENERAL = re.compile(
    r"(?i)\bline \d|\?|pre-?existing|unrelated|\b(?:my|our) (?:change|edit|fix)|let me (?:check|see"
    r"|look|read|verify)|\b(?:might|maybe|probably|seems?|I just|I added|I removed)\b|^[|#]"
)
_INTENTION = re.compile(r"(?i)\b(?:let me|let's|i)\b|^(?:we|this|it|that|needs?)\b")
_OPENING = re.compile(
    r"(?i)^(?:(?:i see|ah|ok(?:ay)?|right|good|now|so|hmm)[,.! —–-]+)*"
    r"(?:the (?:issue|problem|reason|cause) is(?: that)? )?"
)


def find_common_command(episodes: Sequence[Episode]) -> Words:
    """Return the longest leading words that most of the failed commands share."""
    counts: Counter[Words] = Counter()
    for episode in episodes:
        prefixes = (w[:size] for w in episode.commands for size in range(1, len(w) + 1))
        counts.update(dict.fromkeys(prefixes, 1))
    common = [prefix for prefix, count in counts.items() if count >= _MAJORITY * len(episodes)]
    last_commands = [episode.commands[-1] for episode in episodes if episode.commands]
    command = max(
        common,
        key=lambda p: (len(p), counts[p], sum(words[: len(p)] == p for words in last_commands)),
        default=(),
    )
    # An option whose values differ says nothing: `git commit -m`.
    has_value = any(len(words) > len(command) for words in last_commands)
    return command[:-1] if len(command) > 2 and has_value and command[-1][:1] == "-" else command


def find_common_glob(lines: Sequence[ErrorLine], episodes: Sequence[Episode]) -> str:
    """Return `*.ext` for the kind of file in which the error is made, or ""."""
    paths = [line.path for line in lines if line.path]
    paths = paths or [episode.edited_paths[0] for episode in episodes if episode.edited_paths]
    suffixes = Counter(PurePosixPath(path).suffix for path in paths).most_common(1)
    return f"*{suffixes[0][0]}" if suffixes and suffixes[0][0] else ""


def describe_code_error(
    quotations: Sequence[str], command: Words, glob: str, explanation: str
) -> str:
    checker = f"`{_shorten_command(command)}`" if len(command) > 1 else "the checks"
    scope = f"`{glob}` files" if glob else "new code"
    # The error comes first, since a list shows only the start of each lesson.
    text = f"Avoid errors like {_quote(quotations)} in {scope}: they keep failing {checker}."
    return f"{text} {explanation}".strip()


def describe_command_error(
    quotations: Sequence[str], example: Episode, successor: Words, explanation: str
) -> str:
    failed = example.failed_command
    subject = f"Commands like `{_shorten_command(failed)}` keep" if failed else "Tool calls keep"
    parts = [f"{subject} failing with {_quote(quotations)}.", explanation]
    removed, added = (set(a) - set(b) for a, b in permutations((failed, example.replacement)))
    is_one_value = len(removed) == len(added) == 1 and failed[:2] == example.replacement[:2]
    if is_one_value and len(failed) > _MAX_SHORT_COMMAND_WORDS and not example.variables:
        # The other arguments belong to one occasion.
        parts.append(f"Use what worked instead: `{added.pop()}` in place of `{removed.pop()}`.")
    elif example.replacement or example.variables:
        command = f"{example.variables} {_shorten_command(example.replacement or failed)}"
        parts.append(f"Use what worked instead: `{command.strip()}`.")
    elif example.quoted_argument:
        parts.append(f"Quote such arguments, which worked: `'{example.quoted_argument}'`.")
    elif example.was_unneeded:
        parts.append(
            f"The rest then ran without it, so first check that the `{failed[0]}` is needed."
        )
    elif example.setup:
        parts.append(f"Run `{_shorten_command(example.setup)}` first.")
    elif successor:
        parts.append(f"What usually ran next, without an error: `{_shorten_command(successor)}`.")
    return " ".join(filter(None, parts))


def select_example(episodes: Sequence[Episode]) -> Episode:
    """Return the episode to tell: one with the usual remedy, else the shortest command."""
    counts = Counter((episode.replacement or episode.setup)[:2] for episode in episodes)

    def get_priority(episode: Episode) -> tuple[bool, bool, int, int]:
        remedy = episode.replacement or episode.setup
        length = len(" ".join((*remedy, *episode.failed_command)))
        return not episode.has_command_remedy, not episode.commands, -counts[remedy[:2]], length

    return min(episodes, key=get_priority)


def find_explanation(episodes: Sequence[Episode], lines: Sequence[ErrorLine]) -> str:
    """Return the assistant's most general account of the cause or the fix, or ""."""
    error_terms = set(extract_terms(" ".join(f"{line.template} {line.rule}" for line in lines)))
    error_terms -= set(extract_terms("error errors line lines file function code"))
    best, best_score = "", 0.0
    for episode in episodes:
        for index, reply in enumerate(episode.replies):
            for sentence in _SENTENCE_END.split(reply[:600].replace("**", ""))[:4]:
                text = _extract_explanation(sentence.strip(" -*"))
                overlap = len(error_terms.intersection(extract_terms(text)))
                # A reply is about this error if it names it, or follows it and no other.
                score = overlap + 2 * (index == 0 and episode.is_only_error)
                if text and score >= 2 and score + episode.is_resolved > best_score:
                    best, best_score = text, score + episode.is_resolved
    return best


def _extract_explanation(sentence: str) -> str:
    sentence = _OPENING.sub("", sentence).rstrip(".:")
    if not 25 <= len(sentence) <= _MAX_EXPLANATION_CHARACTERS or _NOT_GENERAL.search(sentence):
        return ""
    if method := _METHOD.search(sentence):
        return f"It was once fixed by {method[1]}."
    if _CAUSE.search(sentence) and not _INTENTION.search(sentence):
        return f"{sentence[0].upper()}{sentence[1:]}."
    return ""


def _quote(quotations: Sequence[str]) -> str:
    limit = _MAX_QUOTATION_CHARACTERS - 25 * (len(quotations) - 1)
    return " and ".join(f"“{_shorten_line(text.rstrip('.'), limit)}”" for text in quotations)


def _shorten_line(text: str, limit: int) -> str:
    """Cut at a word, and keep a last word in brackets, which names the rule."""
    if len(text) <= limit:
        return text
    rule = re.search(r" [(\[]\S+$|$", text)
    return f"{text[:limit].rsplit(' ', 1)[0]} …{rule[0] if rule else ''}"


def _shorten_command(words: Words) -> str:
    return truncate_text(format_command(words), _MAX_COMMAND_CHARACTERS)


def strip_directories(text: str, directories: Sequence[str]) -> str:
    """Make paths relative, so that `text` holds in any checkout."""
    for directory in sorted(directories, key=len, reverse=True):
        if directory.strip("/\\"):
            root = re.escape(directory.rstrip("/\\"))
            text = re.sub(rf"Run `cd '?{root}/?'?` first", "Run it from the project root", text)
            text = re.sub(rf"{root}[/\\](?=[\w.])", "", text)
    return text
