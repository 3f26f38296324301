"""Condenses a decision record to its decision and its reason, in the record's own sentences."""

import re
import textwrap
from itertools import dropwhile

from ultron.exchange.documents.record_parsing import Block, Record, get_pattern, strip_markup

MAX_CHARACTERS = 700
_REASON_CHARACTERS = 240
_MAX_CODE_CHARACTERS = 120
_MAX_SUBSECTIONS = 3
_MAX_CONTEXT_BLOCKS = 40
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) (?=[^a-z])|(?<=[。！？])")
_OPTION_REFERENCE = re.compile(
    r"(?i)\b(?:option|alternative|solution) #?(\d|(?-i:[A-F]))\b(?![\"'”*]* ?[:(–—-]|\.\d)"
)
_DANGLING_REFERENCE = re.compile(r"(?i)\boption #?\d|\b(?:see|shown|diagram) (?:above|below)\b")
_CONTINUATION = re.compile(r"(?:Th[ie]se?|It|They|That|As a \w+,|Not to mention|Also|However)\W")
_OPTIONS_INTRODUCTION = re.compile(
    r"(?i)\b(?:options|alternatives|approaches|candidates|considered)\b.*:$"
)


def summarize_record(record: Record, lead: str) -> str:
    """Return `lead`, the decision and the reason, in at most `MAX_CHARACTERS`."""
    rationale = _split_sentences(record.sections.get("rationale", []))
    roles = ("context", "drivers", "preamble")
    context = next(filter(None, (_list_context_blocks(record, role) for role in roles)), [])
    available = MAX_CHARACTERS - len(lead) - 1
    reserved = min(_REASON_CHARACTERS, len(" ".join(rationale or _split_sentences(context))) + 12)
    decision = _summarize_decision(record, available - reserved)
    if get_pattern("causal").search(decision) and not rationale:
        decision = _summarize_decision(record, available)
    label = "\nReason: " if rationale else "\nContext: "
    available -= len(decision) + len(label)
    reason = (
        _truncate(rationale, available)
        if rationale
        else _select_context(context, decision, available)
    )
    return f"{lead} {decision}{label if reason else ''}{reason}"


def _summarize_decision(record: Record, limit: int) -> str:
    """A decision that consists of subsections gets the start of each, if all of it does not fit."""
    sentences = _resolve_options(record, _split_sentences(record.decision))
    starts = [index for index, block in enumerate(record.decision) if block.kind == "heading"]
    if len(" ".join(sentences)) > limit and starts[:1] == [0] and len(starts) > 1:
        parts = [
            _split_sentences(record.decision[start:end])
            for start, end in zip(starts, [*starts[1:], None], strict=True)
        ]
        parts = [part for part in parts if len(part) > 1][:_MAX_SUBSECTIONS]
        if parts:
            share = limit // len(parts) - 1
            return (
                " ".join(_truncate([" ".join(part[:2]), *part[2:]], share) for part in parts)
                .strip()
                .removesuffix(" …")
                + " …"
            )
    return _truncate(sentences, limit)


def _split_sentences(blocks: list[Block]) -> list[str]:
    sentences: list[str] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        text = strip_markup(block.text)
        if block.kind == "code":
            if len(block.text) <= _MAX_CODE_CHARACTERS:
                sentences.append(f"`{'; '.join(map(str.strip, block.text.splitlines()))}`")
            elif sentences and sentences[-1].endswith(":"):
                # The introduction of omitted code is kept only if it says something itself.
                introduction = sentences.pop()
                sentences += [f"{introduction[:-1]}."] if len(introduction.split()) > 6 else []
        elif text:
            if block.kind == "heading":
                text = f"{text.rstrip(':')}:"
            elif not re.search(r"[.!?:;,。！？：]$|\bbecause$", text):
                text += ";" if following and following.kind in ("item", "row") else "."
            sentences += filter(None, _SENTENCE_BREAK.split(text))
    return sentences


def _truncate(sentences: list[str], limit: int) -> str:
    """Join the leading `sentences` that fit in `limit` characters. An ellipsis marks a cut."""
    if len(text := " ".join(sentences)) <= limit:
        return text
    kept: list[str] = []
    for sentence in sentences:
        if len(" ".join([*kept, sentence])) > limit - 2:
            break
        kept.append(sentence)
    while kept and kept[-1].endswith((":", "：", "because")):
        kept.pop()
    if kept:
        return f"{' '.join(kept)} …"
    return f"{textwrap.wrap(text[: 2 * limit], limit - 2)[0]} …" if limit > 80 else ""


def _resolve_options(record: Record, sentences: list[str]) -> list[str]:
    """Expand the first "option 2" to that option's name, since the list of options is left out."""
    blocks = record.sections.get("options") or list(
        dropwhile(lambda block: not _introduces_options(block), record.sections.get("context", []))
    )
    headings = record.sections.get("option_names", [])
    names = [strip_markup(block.text) for block in (*headings, *blocks)]
    items = [strip_markup(block.text) for block in blocks if block.kind == "item"]
    expanded = set()

    def expand(match: re.Match[str]) -> str:
        prefix = re.compile(rf"(?i)(?:\w+ )?#?{match[1]}[\s:.)–—-]+")
        candidates = [name[found.end() :] for name in names if (found := prefix.match(name))]
        if not candidates and match[1].isdigit() and not headings:
            candidates = items[int(match[1]) - 1 :]
        if not candidates or match[1] in expanded:
            return match[0]
        expanded.add(match[1])
        name = _SENTENCE_BREAK.split(candidates[0])[0].rstrip(".")
        return f"{match[0]} ({textwrap.shorten(name, 120, placeholder=' …')})"

    return [_OPTION_REFERENCE.sub(expand, sentence) for sentence in sentences]


def _introduces_options(block: Block) -> bool:
    return bool(_OPTIONS_INTRODUCTION.search(strip_markup(block.text)[-200:]))


def _list_context_blocks(record: Record, role: str) -> list[Block]:
    """Return the prose of the section `role`, without any list of the options considered."""
    blocks: list[Block] = []
    is_in_options = False
    for block in record.sections.get(role, [])[:_MAX_CONTEXT_BLOCKS]:
        if block.kind == "code" and blocks and blocks[-1].text.endswith(":"):
            blocks[-1] = blocks[-1]._replace(text=f"{blocks[-1].text[:-1]}.")
        if _DANGLING_REFERENCE.search(block.text):
            continue
        if block.kind == "paragraph":
            is_in_options = _introduces_options(block)
        if is_in_options and block.kind == "paragraph":
            blocks.append(block._replace(text=" ".join(_split_sentences([block])[:-1])))
        elif not is_in_options and block.kind in ("paragraph", "item"):
            blocks.append(block)
    return blocks


def _select_context(blocks: list[Block], decision: str, limit: int) -> str:
    """Return the excerpt that best states the problem. It starts where a paragraph does."""
    terms = set(re.findall(r"\w{5,}", decision.lower()))

    def compute_score(excerpt: str) -> float:
        cue_count = sum(len(get_pattern(name).findall(excerpt)) for name in ("problem", "causal"))
        return cue_count + len(terms.intersection(re.findall(r"\w{5,}", excerpt.lower()))) / 2

    excerpts = [
        _truncate(_split_sentences(blocks[index:]), limit)
        for index, block in enumerate(blocks)
        if index == 0 or (block.kind == "paragraph" and not _CONTINUATION.match(block.text))
    ]
    return max(excerpts, key=compute_score, default="")
