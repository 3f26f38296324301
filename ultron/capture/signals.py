"""Finds which cues a sentence matches, in one pass that excludes most of the patterns."""

from functools import cache, lru_cache

from ultron.capture import cues
from ultron.kernel.redaction.prefilter import Prefilter
from ultron.kernel.redaction.trigger import Trigger

_REQUEST_CUES = ("remember", "henceforth", "heading")


@lru_cache(maxsize=4096)
def find_signals(normalized: str) -> frozenset[str]:
    """Return the names of the classifier's signals that `normalized` matches."""
    signals = cues.get_signals()
    names = (name for name in _list_possible_cues(normalized) if name in signals)
    return frozenset(name for name in names if signals[name].search(normalized))


def may_be_request(normalized: str) -> bool:
    """Return False only if neither `normalized` nor a part of it asks to remember something."""
    return any(name in _REQUEST_CUES for name in _list_possible_cues(normalized))


def _list_possible_cues(normalized: str) -> list[str]:
    names, prefilter = _build_prefilter()
    return [names[index] for index in prefilter.find_triggers(normalized.encode(errors="replace"))]


@cache
def _build_prefilter() -> tuple[list[str], Prefilter]:
    patterns = cues.get_signals() | {name: cues.get_cue(name) for name in _REQUEST_CUES}
    # A request cue is also searched in parts of the sentence, so it keeps no anchor.
    triggers = [
        Trigger([f"(?a){pattern.pattern}"], "request")
        if name in _REQUEST_CUES
        else Trigger([f"(?a){_anchor_pattern(pattern.pattern)}"], "signal")
        for name, pattern in patterns.items()
    ]
    return list(patterns), Prefilter(triggers)


def _anchor_pattern(pattern: str) -> str:
    """Replace `^`, which the prefilter drops, with `\\A`, which it keeps."""
    return pattern.replace("[^", "\0").replace("^", r"\A").replace("\0", "[^")
