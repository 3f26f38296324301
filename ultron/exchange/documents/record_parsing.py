"""Parses a decision record into its title, status, date and sections."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ultron.base.files import get_data_path, read_toml

METADATA_ROLES = ("status", "date", "superseded_by")
_LABEL = re.compile(r"[\W_]{0,6}(\w[\w -]{0,30}?)[*_ ]*[:：][*_ ]*(.*)|\*\*([^*]{1,40})\*\*")
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->|~~[^~\n]++~~(?!~)", re.DOTALL)
_NUMBERING = re.compile(
    r"^(?:\[?M?ADR[ _#-]*\d+\]?[\s.:：)–—-]*|ADR[:\s–—-]+|\d+(?:[.:)]| [–—-])\s+|0\d+\s+)", re.I
)
_LINK = re.compile(r"!?\[([^\[\]]*)\](?:\([^()]*\)|\[[^\[\]]*\])")
_BADGE = re.compile(r"shields\.io/badge/status-(\w+)", re.IGNORECASE)
_Y_STATEMENT = re.compile(r"in the context of\b.{1,600}\bwe (?:have )?decided\b", re.I | re.S)
_MAX_LABEL_CHARACTERS = 80


class Block(NamedTuple):
    kind: str
    """paragraph, item, row, code or heading."""
    text: str
    line: int


@dataclass
class Record:
    header: dict[str, Any]
    title: str = ""
    sections: defaultdict[str, list[Block]] = field(default_factory=lambda: defaultdict(list))
    """The blocks by role. Those before the first known heading are under `preamble`."""
    decision_heading_count: int = 0

    def get_lines(self, *roles: str) -> list[str]:
        blocks = (block for role in roles for block in self.sections.get(role, ()))
        return [line for block in blocks for line in block.text.splitlines()]

    @property
    def decision(self) -> list[Block]:
        return self.sections.get("decision") or self.sections.get("proposal") or []

    @property
    def status(self) -> str | None:
        """None if the record states none. Of several, as in a history, the final stage wins."""
        found = set()
        for index, line in enumerate(self.get_lines("status")):
            found |= set(_find_statuses(line, is_first=index == 0))
        for line in self.get_lines("preamble", "links"):
            if re.match(r"(?i)[\W_]*(?:this \w+ (?:\w+ ){1,3})?super[sc]eded by", line):
                found |= set(_find_statuses(line, is_first=True))
        if any(re.search(r"\d|\]\(", line) for line in self.get_lines("superseded_by")):
            found.add("superseded")
        if marker := re.search(r"^\[([^\]]+)\]|[(\[](\w+)(?: by .*)?[)\]]$", self.title):
            found |= set(_find_statuses(marker[1] or marker[2], is_first=False))
        return next((name for name in _load_vocabulary()["statuses"] if name in found), None)


@cache
def _load_vocabulary() -> dict[str, Any]:
    return read_toml(get_data_path("capture/decision_records.toml"))


@cache
def get_pattern(name: str, table: str | None = None) -> re.Pattern[str]:
    entries = _load_vocabulary()[table] if table else _load_vocabulary()
    return re.compile(f"(?:{'|'.join(entries[name])})", re.IGNORECASE)


def strip_markup(text: str) -> str:
    """Return `text` on one line, with links reduced to their labels and without bold markers."""
    text = _LINK.sub(lambda match: "" if match[0][0] == "!" else match[1], text)
    return " ".join(re.sub(r"(`[^`]*`)|\*\*|<br ?/?>", lambda match: match[1] or "", text).split())


def parse_record(header: dict[str, Any], body: str) -> Record:
    body = _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), body)
    record = Record(header, str(header.get("title") or ""))
    for name, value in header.items():
        _add_field(record, str(name), str(value or ""), 1)
    if badge := _BADGE.search(body):
        _add_field(record, "status", badge[1], 1)
    parser = MarkdownIt().enable("table").disable(["inline", "html_block"])
    roles = [("", "preamble")]  # the enclosing headings' tags and roles
    for node in SyntaxTreeNode(parser.parse(body)).children:
        if node.type == "heading":
            _enter_section(record, roles, node)
        elif node.type != "table" or not _add_table_fields(record, node, roles[-1][1]):
            for block in _iter_blocks(node):
                _add_block(record, roles, block)
    record.title = _NUMBERING.sub("", strip_markup(record.title)).strip()
    if not record.sections.get("decision"):
        _promote_y_statement(record)
    return record


def _find_role(label: str) -> str | None:
    label = re.sub(r"^[\W\d_]+|[\W_]+$", "", label[:_MAX_LABEL_CHARACTERS])
    # A bilingual heading, such as "Kontext (Context)", has the role of either part.
    for name in (label, *map(str.strip, re.split(r"[(（/:：]", label))):
        for role in _load_vocabulary()["sections"]:
            if get_pattern(role, "sections").fullmatch(name):
                return str(role)
    return "supersedes" if get_pattern("supersedes").fullmatch(label) else None


def _find_statuses(line: str, *, is_first: bool) -> Iterator[str]:
    """Yield the status that starts each clause. In the first clause it may be anywhere."""
    line = _LINK.sub(lambda match: "0" if re.search(r"\d|\.md", match[0]) else match[1], line)
    line = re.sub(rf"(?i){get_pattern('supersedes').pattern}\b[\s:]+[^\s;][^;]*", "", line)
    for index, clause in enumerate(re.split(r"[,;(→|]|->|\. | [–—-] ", line)):
        if get_pattern("partial").search(clause):
            continue
        clause = re.sub(
            r"(?i)^[\W\d_]*(?:(?:this \w+|now|later|then|but) (?:is |was |has been )?)?", "", clause
        )
        matches = [
            (match.start(), name)
            for name in _load_vocabulary()["statuses"]
            if (match := get_pattern(name, "statuses").search(clause))
        ]
        if matches and (min(matches)[0] == 0 or (is_first and index == 0)):
            yield min(matches)[1]


def _add_field(record: Record, name: str, value: str, line: int) -> bool:
    role = _find_role(name)
    if role not in (*METADATA_ROLES, "supersedes"):
        return False
    if value.strip():
        record.sections[str(role)].append(Block("paragraph", value, line))
    return True


def _enter_section(record: Record, roles: list[tuple[str, str]], node: SyntaxTreeNode) -> None:
    text, line = node.children[0].content, _get_line(node)
    role = _find_role(text)
    is_first = len(roles) == 1 and "title" not in record.sections
    if is_first and (role is None or (node.tag == "h1" and len(text.split()) > 1)):
        record.title = text
        record.sections["title"].append(Block("heading", text, line))
        return
    while roles[-1][0] >= node.tag:
        roles.pop()
    parent = roles[-1][1]
    record.decision_heading_count += role == "decision" and parent != "decision"
    if parent == "options":  # an option's own "Status" or "Rationale" is not the record's
        role = role if role == "decision" and not record.decision else parent
    if role == "status" and record.decision and record.sections.get("status"):
        role = "other"  # such as the status of the implementation
    if role == "options" and re.search(r"\b(?:\d|[A-F])\b", text):
        record.sections["option_names"].append(Block("heading", text, line))
    elif role is None and parent == "decision":
        record.sections[parent].append(Block("heading", text, line))
    elif role and (value := re.split(r"[:：]", text, maxsplit=1)[1:]) and value[0].strip():
        record.sections[role].append(Block("paragraph", value[0].strip(), line))
    inherited = "other" if parent in ("preamble", *METADATA_ROLES) else parent
    roles.append((node.tag, role or inherited))


def _add_block(record: Record, roles: list[tuple[str, str]], block: Block) -> None:
    """Add `block` to the current section. A label, as in "Status: accepted", acts as a heading."""
    if block.kind == "code":
        record.sections[roles[-1][1]].append(block)
        return
    previous_role = None
    for offset, text in enumerate(block.text.splitlines()):
        tag, role = roles[-1]
        label = _LABEL.fullmatch(text)
        name, value = (label[1] or label[3], label[2] or "") if label else ("", text)
        labelled_role = _find_role(name) if name else None
        is_metadata = role in ("preamble", *METADATA_ROLES)
        if is_metadata and value and _add_field(record, name, value, block.line + offset):
            continue
        opens_section = (
            block.kind == "paragraph" and role in ("decision", "context") and offset == 0
        )
        if labelled_role and (
            is_metadata
            or tag == "label"
            or (opens_section and labelled_role in ("options", "consequences", "rationale"))
        ):
            roles[len(roles) - (tag == "label") :] = [("label", labelled_role)]
            role, text = labelled_role, value
        elif is_metadata and name and role == "preamble":
            continue  # deciders, tags and the like
        blocks = record.sections[role]
        if role == previous_role:
            blocks[-1] = blocks[-1]._replace(text=f"{blocks[-1].text}\n{text}")
        elif text:
            blocks.append(Block(block.kind, text, block.line + offset))
            previous_role = role


def _add_table_fields(record: Record, table: SyntaxTreeNode, role: str) -> bool:
    """Read a metadata table, whose names are in its first row or in its first column."""
    if role not in ("preamble", "other", *METADATA_ROLES) or (role == "other" and record.decision):
        return False
    names, *rows = _list_rows(table)
    has_field_columns = _find_role(names[-1]) in METADATA_ROLES or (
        len(rows) == 1 and _find_role(names[0]) in METADATA_ROLES and not _find_role(rows[0][0])
    )
    is_vertical = len(names) == 2 and not has_field_columns
    pairs = (
        [(row[0], row[1]) for row in (names, *rows)]
        if is_vertical
        else [pair for row in rows for pair in zip(names, row, strict=True)]
    )
    added = [_add_field(record, name, value, _get_line(table)) for name, value in pairs]
    return any(added)


def _list_rows(table: SyntaxTreeNode) -> list[list[str]]:
    rows = (row for section in table.children for row in section.children)
    return [[cell.children[0].content for cell in row.children] for row in rows]


def _iter_blocks(node: SyntaxTreeNode, kind: str = "paragraph") -> Iterator[Block]:
    if node.type in ("fence", "code_block"):
        yield Block("code", node.content.strip(), _get_line(node))
    elif node.type == "inline":
        yield Block(kind, node.content, _get_line(node))
    elif node.type == "table":
        for row in _list_rows(node)[1:]:
            yield Block("row", ": ".join(filter(None, row)), _get_line(node))
    else:
        for child in node.children:
            yield from _iter_blocks(child, "item" if node.type == "list_item" else kind)


def _get_line(node: SyntaxTreeNode) -> int:
    return (node.map or (0, 0))[0] + 1


def _promote_y_statement(record: Record) -> None:
    """Use "In the context of ..., we decided ..." as the decision. It may span several blocks."""
    for role, blocks in list(record.sections.items()):
        text = strip_markup(" ".join(block.text for block in blocks))
        if match := _Y_STATEMENT.search(text):
            text = re.sub(
                r"(?i),? (?:and |but )?(?:neglected|against|not for) .{1,300}?(?=,? to achieve)",
                "",
                text[match.start() :],
            )
            del record.sections[role]
            record.sections["decision"] = [Block("paragraph", text, blocks[0].line)]
            return
