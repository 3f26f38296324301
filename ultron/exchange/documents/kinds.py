"""Infers the kind of a document's statement from its wording."""

import re
from functools import cache

from ultron.capture.cues import get_cue, get_signals, normalize_text, resolve_kind
from ultron.kernel.memory import Kind

_CUES_PATH = "capture/document_cues.toml"
_KINDS: tuple[tuple[Kind, str, tuple[str, ...]], ...] = (
    ("preference", "taste", ("taste",)),
    ("decision", "decided", ("decided",)),
    ("rule", "directive", ("always", "obligation", "prohibition", "every_time")),
)
"""Each kind, its document cue, and its signals in the conversation cues."""


@cache
def get_document_cue(name: str) -> re.Pattern[str]:
    return get_cue(name, _CUES_PATH)


def infer_kind(text: str, default: Kind = "fact") -> Kind:
    normalized, signals = normalize_text(text[:500].replace("**", "")), get_signals()
    kinds = (
        kind
        for kind, cue, names in _KINDS
        if get_document_cue(cue).search(normalized)
        or any(signals[name].search(normalized) for name in names)
    )
    kind = next(kinds, default)
    if kind in ("rule", "preference") and get_document_cue("conduct").search(normalized):
        return "rule"
    return resolve_kind(kind, normalized)
