"""Splits Markdown into passages that can be understood without the rest of the file."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ultron.capture.cues import fold_text
from ultron.exchange.documents.kinds import get_document_cue, infer_kind

MAX_GROUP_CHARACTERS = 1500
"""Related blocks stay one passage up to this length, so that a rule keeps its reason."""
_MAX_LABEL_CHARACTERS = 80
_MAX_REPEATED_CHARACTERS = 200
_MIN_SENTENCE_CHARACTERS = 16
_HEADING_NUMBER = re.compile(r"^\d++(?:\.\d++)*+[.)] (?=.)|^\d++(?:\.\d++)++ (?=.)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?:\[.\]\s+)?")
_NO_CONTENT = re.compile(
    r"@\S++|(?:\[?!\[[^\]]*\]\([^)]*\)(?:\]\([^)]*\))?\s*)+|\W*+"
    r"|(?:[\W\d]*?\[[^\]\n]*+\]\(#[^)]*+\))++\W*+"
)
_TREE_LINE = re.compile(r"^[ \t│|]*+(?:[├└┣┗]|[|`+]-- )|^[ \t]*+[\w.-]++/(?:[ \t]++#.*+)?$", re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！])")
_CODE_SPAN = re.compile(r"`[^`]++`")
_LEADING_MARKUP = re.compile(r"[^\w`]*+")


@dataclass(slots=True)
class Passage:
    headings: tuple[str, ...]
    has_title: bool
    """Whether the first of `headings` is the title of the whole document."""
    line_index: int
    text: str
    introduction: str = ""
    """The paragraph that introduces the list, table or code block."""
    is_fragment: bool = False
    """Whether it needs its heading at any length, as code, table rows and definitions do."""


def iter_passages(body: str) -> Iterator[Passage]:
    lines = body.split("\n")
    # Inline markup is not used here, and an unclosed HTML block would absorb the rest of the file.
    parser = MarkdownIt().enable("table").disable(["inline", "html_block"])
    blocks = SyntaxTreeNode(parser.parse(body)).children
    has_title = sum(block.tag == "h1" for block in blocks if block.type == "heading") == 1
    headings: dict[str, str] = {}
    section: list[SyntaxTreeNode] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.type != "hr" and not _is_heading(block, following):
            section.append(block)
            continue
        yield from _split_section(headings, has_title, section, lines)
        section = []
        if block.type == "hr":
            continue
        headings = {tag: text for tag, text in headings.items() if tag < block.tag}
        name = " ".join(block.children[0].content.replace("**", "").split()).rstrip(":：")
        if name and not name.lower().endswith(".md"):
            headings[block.tag] = _HEADING_NUMBER.sub("", name)[:_MAX_REPEATED_CHARACTERS]
    yield from _split_section(headings, has_title, section, lines)


def _is_heading(block: SyntaxTreeNode, following: SyntaxTreeNode | None) -> bool:
    """A sentence is not one if it only precedes `---`, or if its section is empty."""
    if block.type != "heading":
        return False
    text = block.children[0].content
    if block.markup in ("-", "="):
        return "\n" not in text and not text.endswith((".", "。"))
    is_empty = following is None or (following.type == "heading" and following.tag <= block.tag)
    return not (is_empty and len(text) >= _MIN_SENTENCE_CHARACTERS and infer_kind(text) != "fact")


def join_introduction(introduction: str, text: str) -> str:
    separator = "\n" if text.startswith(("```", "~~~")) or _BULLET.match(text) else " "
    is_unpunctuated = introduction.rstrip("*_`)")[-1:].isalnum()
    return f"{introduction}{':' * is_unpunctuated}{separator}{text}".strip()


def is_continuation(text: str) -> bool:
    """Return whether `text` starts by referring to what precedes it."""
    is_reference = get_document_cue("back_reference").search(fold_text(text[:200]))
    return is_reference is not None or _starts_with_cue("continuation", text)


def _split_section(
    headings: dict[str, str], has_title: bool, blocks: list[SyntaxTreeNode], lines: list[str]
) -> list[Passage]:
    build_passage = partial(Passage, tuple(headings.values()), has_title and "h1" in headings)
    passages: list[Passage] = []
    introduction, introduction_index = "", 0
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        source = _get_source(block, lines)
        if block.type in ("paragraph", "heading"):
            source = _remove_boilerplate(source if block.tag == "p" else block.children[0].content)
            if following is None and source.rstrip("*").endswith((":", "：")):
                # The last sentence introduces the subsections.
                ends = [end.start() for end in _SENTENCE_END.finditer(source)]
                source = source[: max(ends, default=0)]
            if source and _is_introduction(source, following):
                introduction_index = introduction_index if introduction else _get_index(block)
                introduction = f"{introduction} {source}".strip()
                continue
        if _is_tree(block, source):
            if introduction.endswith((".", "。")):
                passages.append(build_passage(introduction_index, introduction))
            introduction = ""
            continue
        is_continued = following is not None and (
            following.type == "fence"
            or (following.type == "paragraph" and is_continuation(following.children[0].content))
        )
        is_group = is_continued or is_continuation(introduction)
        is_group |= len(introduction) > _MAX_REPEATED_CHARACTERS
        is_group |= bool(get_document_cue("enumeration").search(fold_text(introduction[-60:])))
        parts = _split_block(block, source, lines, is_group=is_group)
        if len(parts) > 1 and len(introduction) > _MAX_REPEATED_CHARACTERS:
            passages.append(build_passage(introduction_index, introduction))
            introduction = _SENTENCE_END.split(introduction)[-1][-MAX_GROUP_CHARACTERS:]
            if len(introduction) == len(passages[-1].text):  # it is a single sentence
                passages.pop()
        for index, text in parts:
            if _NO_CONTENT.fullmatch(text):
                continue
            if introduction and len(parts) == 1:
                index = introduction_index
            is_code = block.type in ("fence", "code_block")
            is_fragment = is_code or block.type == "table" or _BULLET.match(text) is not None
            passage = build_passage(index, text, introduction, is_fragment)
            if len(parts) == 1 and introduction:
                is_dependent = is_continuation(introduction)
            else:
                is_dependent = is_code or is_continuation(text)
                # The first item of a list continues only a paragraph that is not repeated in it.
                is_dependent &= not (introduction and index == parts[0][0])
            _add_passage(passages, passage, is_dependent, repeats_introduction=len(parts) > 1)
        introduction = ""
    return passages


def _add_passage(
    passages: list[Passage], passage: Passage, is_dependent: bool, *, repeats_introduction: bool
) -> None:
    text = join_introduction("" if repeats_introduction else passage.introduction, passage.text)
    if is_dependent and passages and len(passages[-1].text) + len(text) <= MAX_GROUP_CHARACTERS:
        passages[-1].text += f"\n{text}"
    else:
        passage.is_fragment |= is_dependent
        passages.append(passage)


def _split_block(
    block: SyntaxTreeNode, source: str, lines: list[str], *, is_group: bool
) -> list[tuple[int, str]]:
    """Return the line index and text of each part of `block`."""
    if block.type.endswith("_list"):
        items = [
            (_get_index(item), _remove_boilerplate(_BULLET.sub("", _get_source(item, lines), 1)))
            for item in block.children
        ]
        # Numbered steps, one-word items and the parts of an example are meaningless on their own.
        is_indivisible = (
            block.type == "ordered_list"
            or all(len(text) < 16 or _CODE_SPAN.fullmatch(text) for _, text in items)
            or is_group
        )
        if not (is_indivisible and len(items) > 1 and len(source) <= MAX_GROUP_CHARACTERS):
            return items
    elif block.type == "table":
        header, *rows = [row for section in block.children for row in section.children]
        names = [cell.children[0].content for cell in header.children]
        return [(_get_index(row), _format_row(names, row)) for row in rows]
    elif block.type == "blockquote":
        source = _remove_boilerplate(re.sub(r"(?m)^> ?(?:\[![A-Z]+\]\s*)?", "", source))
    return [(_get_index(block), source)]


def _format_row(names: list[str], row: SyntaxTreeNode) -> str:
    cells = zip(names, (cell.children[0].content for cell in row.children), strict=True)
    return "; ".join(
        f"{name}: {cell}" if name else cell for name, cell in cells if cell.strip("-–—")
    )


def _get_index(block: SyntaxTreeNode) -> int:
    return block.map[0] if block.map else 0


def _get_source(block: SyntaxTreeNode, lines: list[str]) -> str:
    start, end = block.map or (0, 0)
    return textwrap.dedent("\n".join(line.rstrip() for line in lines[start:end])).strip()


def _is_introduction(paragraph: str, following: SyntaxTreeNode | None) -> bool:
    if following is None or _NO_CONTENT.fullmatch(paragraph):
        return False
    text = paragraph.rstrip("*_")
    if following.type == "fence" or text.endswith((":", "：")):
        return True
    if following.type != "paragraph" and get_document_cue("introduction").search(fold_text(text)):
        return True
    is_label = len(text) <= _MAX_LABEL_CHARACTERS and not text.endswith((".", "。", "!"))
    is_bold = re.fullmatch(r"\W*\*\*[^*]+\*\*", paragraph[:200]) is not None
    return is_label and (is_bold or following.type.endswith(("_list", "table")))


def _is_tree(block: SyntaxTreeNode, source: str) -> bool:
    if block.type not in ("fence", "code_block", "paragraph"):
        return False
    return len(_TREE_LINE.findall(source)) >= max(2, source.count("\n") // 3)


def _remove_boilerplate(text: str) -> str:
    """Remove the leading sentences about the assistant's persona or about the file itself."""
    for _ in range(5):
        if not _starts_with_cue("boilerplate", text):
            break
        end = _SENTENCE_END.search(text) or re.search("\n", text)
        text = text[end.end() :].strip() if end else ""
    return text


def _starts_with_cue(name: str, text: str) -> bool:
    start = _LEADING_MARKUP.sub("", text[:200].partition("\n")[0], count=1)
    return get_document_cue(name).match(fold_text(start)) is not None
