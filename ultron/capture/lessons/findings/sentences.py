"""Decides whether a sentence can be quoted out of context, and removes its lead-in."""

import re
from functools import lru_cache

from ultron.capture.cues import get_cue, normalize_text
from ultron.kernel.terms import extract_terms
from ultron.recall.language import get_stop_words

CUES_PATH = "capture/findings.toml"
_MIN_BYTES = 24
_MAX_CHARACTERS = 360
_MIN_TERM_CHARACTERS = 3
_MIN_WORDS_BEFORE_COLON = 10
# A question, a cut, emphasis, a commit hash, a redaction, or a numbered reference.
_DEBRIS = re.compile(r"[?？…]$|\*\*|\b(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,}\b|REDACTED|#\d|\.\w+:\d")
_normalize_sentence = lru_cache(maxsize=256)(normalize_text)


@lru_cache(maxsize=256)
def find_cue(name: str, text: str) -> re.Match[str] | None:
    """Search `text` for a cue of `CUES_PATH`. The offsets of the match apply to `text`."""
    return get_cue(name, CUES_PATH).search(_normalize_sentence(text))


def match_cue(name: str, text: str) -> re.Match[str] | None:
    """Like `find_cue`, at the start of `text` only."""
    return get_cue(name, CUES_PATH).match(_normalize_sentence(text))


def extract_content_terms(text: str) -> set[str]:
    terms = set(extract_terms(text)) - get_stop_words()
    return {term for term in terms if len(term) >= _MIN_TERM_CHARACTERS or not term.isascii()}


@lru_cache(maxsize=256)
def clean_sentence(sentence: str, *, keeps_lead_in: bool = False) -> str:
    """Return `sentence` without its lead-in and with a full stop, or "" if it is not quotable."""
    if not keeps_lead_in:
        if match := find_cue("announces_cause", sentence) or find_cue(
            "announces_insight", sentence
        ):
            sentence = sentence[match.end() :].lstrip(" ,:，：-—–")
        while match := match_cue("opener", sentence):
            sentence = sentence[match.end() :].lstrip(" ,:，：-—–")
    if sentence.endswith(":") and sentence.count(" ") >= _MIN_WORDS_BEFORE_COLON:
        if enumeration := find_cue("enumeration", sentence):
            sentence = f"{sentence[: enumeration.start()].rstrip()}:"
        sentence = "" if find_cue("incomplete", sentence) else f"{sentence[:-1]}."
    if (
        len(sentence.encode()) < _MIN_BYTES
        or len(sentence) > _MAX_CHARACTERS
        or sentence.endswith((":", "："))
        or sentence.count("`") % 2
        or sentence.count("(") != sentence.count(")")
        or _DEBRIS.search(sentence)
        or find_cue("unusable", sentence)
        or (sentence[-1].isalpha() and find_cue("incomplete", sentence))
    ):
        return ""
    if re.match(r"[^\W\d_]+(?:'re|n't)?[ ,]", sentence) and sentence.partition(" ")[0].islower():
        sentence = sentence[0].upper() + sentence[1:]
    return sentence.rstrip(".!。！") + ("。" if re.search("[\u4e00-\u9fff]", sentence) else ".")
