"""Reads basic-memory's notes: Markdown with `[category]` observations and `[[link]]` relations."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ultron.base.errors import InvalidInput
from ultron.base.front_matter import split_front_matter
from ultron.base.records import Record, to_list
from ultron.base.times import parse_time
from ultron.capture.candidate import find_redacted_kinds
from ultron.exchange.documents import markdown
from ultron.exchange.documents.numbered_text import NumberedText
from ultron.exchange.documents.source_text import load_document
from ultron.exchange.peers.rows import build_records, format_relation, map_kind
from ultron.exchange.privacy_columns import is_marked_private
from ultron.history.chat_logs.code_blocks import iter_segments
from ultron.kernel.context import Context

_RETIRED_STATUSES = ("archived", "deleted", "deprecated", "rejected", "superseded")
_BULLET = r"[ \t]*+[-*+][ \t]++"
# Task markers such as [x] and timecodes such as [00:11] are not categories.
_OBSERVATION = re.compile(rf"{_BULLET}\[(?![xX]\]|\d+:\d)(\w[^\[\]()]*+)\][ \t]++(\S.*)")
_RELATION = re.compile(
    rf"""{_BULLET}(?:([\w-]++|"[^"]++"|'[^']++')[ \t]++)?(\[\[[^\]]++\]\])([ \t]*+\(.*\))?\s*"""
)
_CONTINUATION = re.compile(r"[ \t]++(?![-*+] )\S")
_LINK = re.compile(r"\[\[(?:[^\[\]|]*+\|)?([^\[\]]++)\]\]")
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/:-]*+)")
# The group matches only if the tags end the observation, or precede its final `(context)`.
_TAG_RUN = re.compile(r"(?<![ \t])(?:[ \t]++#[^\W\d][\w/:-]*+)++((?: \([^()]*+\))?$)?")
_EFFECTIVE_UNTIL = re.compile(r"@(?:effective|valid)?[\[(][^,\s]*, ?(\d{4}-\d\d-\d\d)[\])]")


def is_note(text: str) -> bool:
    """Static site generators use `permalink` too, but without `type` or observations."""
    try:
        header, body = split_front_matter(text)
    except InvalidInput:
        return False
    if "permalink" in header and "type" in header and "layout" not in header:
        return not str(header["permalink"]).startswith("/")
    has_section = "permalink" in header or re.search(r"(?m)^## Observations[ \t]*$", body)
    return bool(header and has_section and any(map(_OBSERVATION.match, body.split("\n"))))


def read_note(context: Context, path: Path, project: str | None) -> Iterator[Record]:
    """`project` applies unless the front matter names one."""
    header, body = load_document(context, path)
    if str(header.get("status")).lower() in _RETIRED_STATUSES:
        return
    title = str(header.get("title") or path.stem).strip()
    note_tags = [tag.lstrip("#") for tag in to_list(header.get("tags"))]
    common = {
        "title": title,
        "project": header.get("project") or project,
        "created_at": header.get("created") or header.get("date") or path.stat().st_mtime,
        "updated_at": header.get("modified") or header.get("updated"),
        "private": is_marked_private(header),
        "origin": str(path),
    }

    def build_row(content: str, subject: str, tags: list[str], **row: Any) -> Iterator[Record]:
        row["redacted"] = find_redacted_kinds(content)
        content = _LINK.sub(r"\1", content)
        return build_records(str(path), content, subject, tags=note_tags + tags, **common, **row)

    prose = []
    for line in _split_blocks(body.text):
        if match := _OBSERVATION.fullmatch(line):
            category, content = match[1].strip(), match[2].rstrip()
            until = _EFFECTIVE_UNTIL.match(content)
            with Record(str(path), {}).prefix_errors():
                expires_at = parse_time(until[1]) if until else None
            if expires_at is None or expires_at > time.time():
                kind, tags = map_kind(category), _TAG.findall(content)
                tags += [] if kind else [category]
                content = _TAG_RUN.sub(lambda run: run[0] if run[1] is None else run[1], content)
                yield from build_row(content, title, tags, kind=kind, expires_at=expires_at)
        elif match := _RELATION.fullmatch(line):
            sentence = format_relation(title, (match[1] or "links_to").strip("\"'"), match[2])
            yield from build_row(sentence + (match[3] or ""), "", [], kind="fact")
        else:
            prose.append(line)
    for draft, _ in markdown.parse_statements({}, NumberedText.from_text("\n".join(prose))):
        kind = map_kind(header.get("type")) or draft.kind
        yield from build_row(draft.text, title, [], kind=kind)


def _split_blocks(body: str) -> list[str]:
    """Return the lines of `body`, with each code block and each wrapped observation as one."""
    blocks: list[str] = []
    for segment in iter_segments(body.split("\n")):
        text = "\n".join(segment.lines)
        is_indented = segment.label is None and _CONTINUATION.match(text)
        if is_indented and blocks and _OBSERVATION.match(blocks[-1]):
            blocks[-1] = f"{blocks[-1].rstrip()} {text.strip()}"
        else:
            blocks.append(text)
    return blocks
