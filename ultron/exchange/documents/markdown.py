"""Converts CLAUDE.md-style Markdown and Claude Code's auto-memory notes to drafts."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from ultron.capture.cues import fold_text
from ultron.clients.content import iter_client_spans
from ultron.exchange.documents.kinds import get_document_cue, infer_kind
from ultron.exchange.documents.numbered_text import NumberedText
from ultron.exchange.documents.passages import (
    MAX_GROUP_CHARACTERS,
    Passage,
    iter_passages,
    join_introduction,
)
from ultron.kernel.memory import Draft

_NEEDS_HEADING_CHARACTERS = 40
_INDEX_ENTRY = re.compile(r"\[[^\]]*\]\([^)]*\.md\)")
_DEFINITION = re.compile(r"\*\*[^*\s]++(?:(?<=:)\*\*|\*\*:)")
_PROJECT_WIDE_TITLE = re.compile(r"(?i)\b(?:general|global|project)\b")
_LAYOUT_TAGS = frozenset(("details", "summary", "div", "p", "br", "hr", "img", "center", "a"))
# Code and escapes are matched so that a comment marker inside them is skipped.
_CODE_OR_COMMENT = re.compile(
    r"""^[ \t>]*+(?:[-*+][ ])?(?P<fence>`{3,}+(?![^\n`]*+`)|~{3,}+)
      .*?(?:^[ \t>]*+(?P=fence)[`~]*+|\Z)
    | \\[`<]
    | (?<!`)(?P<ticks>`{1,3}+)(?!`)(?:(?!\n[ \t]*+(?:\n|[-*+\#][ ])).){1,1000}?(?<!`)(?P=ticks)(?!`)
    | (?P<comment><!--(?:(?!<!--|-->).)*+-->)
    | ^[ ]{0,3}<(?P<closing>/?)(?P<tag>[A-Za-z][\w-]*+)(?:[ ][^<>\n]*+)?>[ \t]*+$""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_BLOCK_BOUNDARY = re.compile(r"\n[ \t]*+(?:\r?\n|(?:[-*+]|\#+|\d+[.)]) )")


def parse_statements(
    header: Mapping[str, Any],
    source: NumberedText,
    *,
    is_index: bool = False,
    needs_title: bool = False,
) -> Iterator[tuple[Draft, int]]:
    """Yield a draft for each list item, paragraph or table row, and its line number.

    If `is_index`, as for MEMORY.md, entries that only link to other notes are skipped.
    If `needs_title`, the document's title limits its statements, so each one repeats it.
    """
    source = source.replace_spans((*span, "") for span in iter_client_spans(source.text))
    matches = _CODE_OR_COMMENT.finditer(source.text)
    source = source.replace_spans(
        (*match.span(), text) for match in matches if (text := _convert_markup(match)) != match[0]
    )
    body = textwrap.dedent(source.text.replace("\N{NO-BREAK SPACE}", " "))
    nested = header.get("metadata")
    note_type = header.get("type") or (nested.get("type") if isinstance(nested, dict) else None)
    name = str(header.get("name") or "")[:200]
    if name and note_type and 0 < len(note := body.strip()) <= MAX_GROUP_CHARACTERS:
        kind = infer_kind(note, "preference" if note_type == "feedback" else "fact")
        yield Draft(note, name, kind), source.line_numbers[body.count("\n", 0, body.index(note))]
        return
    for passage in iter_passages(body):
        if not (is_index and _INDEX_ENTRY.match(passage.text)):
            yield _build_draft(passage, name, needs_title), source.line_numbers[passage.line_index]


def remove_comments(body: str) -> str:
    return _CODE_OR_COMMENT.sub(_remove_comment, body)


def _build_draft(passage: Passage, default_title: str, needs_title: bool) -> Draft:
    text = join_introduction(passage.introduction, passage.text)
    kind = infer_kind(text, infer_kind(passage.text) if passage.introduction else "fact")
    cue = get_document_cue("qualifying_heading")
    qualifiers = [heading for heading in passage.headings if cue.search(fold_text(heading))]
    if qualifiers and kind == "fact":
        kind = infer_kind(f"{qualifiers[-1]} {text}")
    topics = _select_topics(passage, text, needs_title)
    if headings := [name for name in passage.headings if name in topics or name in qualifiers]:
        text = join_introduction(f"{' / '.join(headings)}:", text)
    return Draft(text, " / ".join(passage.headings[-2:])[:200] or default_title or None, kind)


def _select_topics(passage: Passage, text: str, needs_title: bool) -> list[str]:
    """Return the headings that say what `text` is about, and that it does not repeat."""
    headings = passage.headings
    if passage.has_title and (not needs_title or _PROJECT_WIDE_TITLE.search(headings[0])):
        headings = headings[1:]
    topics = [heading for heading in headings if not _is_generic(heading)]
    is_fragment = passage.is_fragment or _DEFINITION.match(text) is not None
    if not topics and (is_fragment or len(text) < _NEEDS_HEADING_CHARACTERS):
        return list(passage.headings[-1:])
    return [topic for topic in topics if not text.lower().startswith(f"{topic.lower()} ")]


def _is_generic(heading: str) -> bool:
    return not any(map(str.isalnum, get_document_cue("generic_word").sub("", fold_text(heading))))


def _convert_markup(match: re.Match[str]) -> str:
    """Remove a comment, and convert a line such as `<bad-example>` to a heading."""
    if match["tag"] is None:
        return _remove_comment(match)
    if match["tag"].lower() in _LAYOUT_TAGS:
        return ""
    return "######" if match["closing"] else f"###### {re.sub('[_-]', ' ', match['tag'])}"


def _remove_comment(match: re.Match[str]) -> str:
    """Return "" for an HTML comment, and the match itself for code or for unrelated markers."""
    comment = match["comment"]
    if comment is None or comment.count("`") % 2 or len(re.findall("```|~~~", comment)) % 2:
        return match[0]
    prefix = match.string[max(0, match.start() - 80) : match.start()].rpartition("\n")[2]
    suffix = match.string[match.end() : match.end() + 80].partition("\n")[0]
    if prefix.startswith(("    ", "\t")) and not prefix.strip():  # an indented code block
        return comment
    occupies_whole_lines = not (prefix + suffix).strip()
    return comment if _BLOCK_BOUNDARY.search(comment) and not occupies_whole_lines else ""
