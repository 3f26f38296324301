"""The patterns of data/capture/cues.toml, in English, Spanish and Chinese."""

import re
from functools import cache
from typing import Any

from ultron.base.files import get_data_path, read_toml
from ultron.kernel.memory import Kind

CUES_PATH = "capture/cues.toml"
_LATIN_LANGUAGES = ("en", "es", "pt", "fr", "de", "it")
_OTHER_LANGUAGES = ("zh", "ja", "ko", "ru")
_REPLACEMENTS = tuple(zip("áéíóúüñ’‘，：；！？", "aeiouun'',:;!?", strict=True))
_QUOTE = re.compile("[`\"“「']")
_QUOTED = re.compile(r'`[^`]+`|"[^"]+"|“[^”]+”|「[^」]+」|(?<!\w)\'[^\']+\'(?!\w)')
_PUNCTUATION = " \t,:;.!?¿¡。、—–-*"


def normalize_text(text: str) -> str:
    """Lowercase `text`, remove accents and mask quotations, preserving character offsets.

    Masking keeps a mention such as a "remember me" button from matching a cue.
    """
    text = fold_text(text)
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text) if _QUOTE.search(text) else text


def fold_text(text: str) -> str:
    """Like `normalize_text`, without masking."""
    if text.isascii():
        return text.lower()
    # `str.translate` looks up every character of a non-ASCII string, which is slower.
    lowered = text.replace("İ", "I").lower()
    for character, replacement in _REPLACEMENTS:
        lowered = lowered.replace(character, replacement)
    return lowered


@cache
def get_cue(name: str, path: str = CUES_PATH) -> re.Pattern[str]:
    return _compile_pattern(_load_cues(path)[name])


@cache
def get_signals() -> dict[str, re.Pattern[str]]:
    tables = _load_cues()["lasting"] | _load_cues()["other"]
    return {name: _compile_pattern(languages) for name, languages in tables.items()}


def has_durable_signal(normalized: str) -> bool:
    """Whether `normalized` matches a signal of a durable statement."""
    return any(get_signals()[name].search(normalized) for name in list_durable_signals())


@cache
def list_durable_signals() -> frozenset[str]:
    return frozenset(_load_cues()["lasting"])


def resolve_kind(kind: Kind, text: str) -> Kind:
    """Choose "rule" only for the assistant's conduct, since rules enter every conversation."""
    if kind not in ("rule", "preference"):
        return kind
    return "rule" if get_cue("conduct").search(normalize_text(text)) else "preference"


def strip_filler(sentence: str) -> str:
    """Remove leading punctuation and filler words."""
    normalized, start = normalize_text(sentence), 0
    while True:
        start = len(normalized) - len(normalized[start:].lstrip(" \t,:;!¿¡。、—–"))
        filler = get_cue("filler").match(normalized, start)
        if not filler:
            return sentence[start:]
        start = filler.end()


def is_blank(text: str) -> bool:
    return not normalize_text(strip_filler(text)).strip(_PUNCTUATION)


@cache
def _load_cues(path: str = CUES_PATH) -> dict[str, Any]:
    return read_toml(get_data_path(path))


def _compile_pattern(languages: dict[str, str]) -> re.Pattern[str]:
    # With re.ASCII an English word still ends where a Chinese one begins.
    spaced = "|".join(languages[code] for code in _LATIN_LANGUAGES if code in languages)
    whole_words = rf"(?:(?<![\w'/.-])|(?=[,:;] ))(?:{spaced})(?![\w/]|-\w)"
    others = map(languages.get, _OTHER_LANGUAGES)
    return re.compile("|".join(filter(None, [whole_words, *others])), re.ASCII)
