"""Turns text into the terms that keyword search stores and looks up.

The stored terms are part of brain.db's format: a change here needs a migration that rewrites
`memory_terms`.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable
from itertools import chain

import Stemmer

from ultron.base.patterns import compile_lazily

# Thai, kana, Chinese characters and Hangul: scripts in which spaces do not separate words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_INDIC_MARKS = "\u0900-\u0963\u0966-\u0dff"
_WORD = compile_lazily(f"([{_UNSPACED}]+)|((?:[^\\W{_UNSPACED}]+|[{_INDIC_MARKS}]+)+)")
_ACCENT = compile_lazily("[\u0300-\u036f]")
_WORD_BOUNDARY = compile_lazily(r"_+|(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_MAX_TERM_LENGTH = 80
_MAX_CACHED_TOKENS = 32_768
_PUNCTUATION_TO_SPACE = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))

# Hebrew to Sinhala, and the presentation forms of Hebrew and Arabic.
_FOLDED_SCRIPT = compile_lazily("[\u0590-\u0dff\ufb1d-\ufdff\ufe70-\ufefc]")
_OPTIONAL_MARK = compile_lazily(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points and cantillation
    "\u0610-\u061a\u0640\u064b-\u065f\u0670"  # Arabic vowels, hamza and tatweel
    "\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed\u08ca-\u08ff"  # Quranic annotation
    "\u0711\u0730-\u074a"  # Syriac points
    "\u093c\u0951-\u0954\u0a3c]"  # nukta and Vedic accents
    "|(?<=[\u0590-\u0dff])[\u061c\u200d-\u200f]+"  # zero-width joiner and direction marks
    "|(?<=[\u0900-\u0dff])\u200c"
)
_LETTER_VARIANTS = str.maketrans(
    {
        **dict.fromkeys("\u0671\u0672\u0673", "\u0627"),  # alef
        **dict.fromkeys("\u0649\u06cc\u06d2", "\u064a"),  # yeh
        **dict.fromkeys("\u06a9\u06aa", "\u0643"),  # kaf
        **dict.fromkeys("\u0629\u06be\u06c1\u06c3\u06d5", "\u0647"),  # heh and teh marbuta
        **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},
        "\u05f0": "\u05d5\u05d5",  # the three Yiddish ligatures
        "\u05f1": "\u05d5\u05d9",
        "\u05f2": "\u05d9\u05d9",
        "\u0901": "\u0902",  # candrabindu as anusvara
    }
)
# Persian half-spaces and Hebrew abbreviation marks: the word is also written without them.
_SEPARATOR = compile_lazily("[\u200c\u05f3\u05f4\"']+")
_LETTER = "[\u05d0-\u05ea\u0621-\u06d3]"
_COMPOUND = compile_lazily(f"(?<!{_LETTER}){_LETTER}++(?:{_SEPARATOR.pattern}{_LETTER}+)+")

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def extract_terms(text: str) -> list[str]:
    """Word stems without case or accents, identifiers both whole and in their parts, and
    overlapping pairs of characters in scripts without spaces."""
    if not text.isascii():
        text = normalize_spelling(text)
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    tokens = text.encode(errors="replace").translate(_PUNCTUATION_TO_SPACE).split()
    return list(chain.from_iterable(map(_terms_by_token.__getitem__, tokens)))


def normalize_spelling(text: str) -> str:
    """Remove optional marks and unify letter variants in Arabic, Hebrew, Syriac and Indic text."""
    if not _FOLDED_SCRIPT.search(text):
        return text
    text = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFKD", text)).translate(_LETTER_VARIANTS)
    text = _COMPOUND.sub(lambda word: f"{_SEPARATOR.sub('', word[0])} {word[0]}", text)
    return unicodedata.normalize("NFC", text)


def build_indexed_text(text: str, title: str | None, tags: Iterable[str]) -> str:
    """Return the value of `memory_terms.terms` for a memory."""
    return " ".join(extract_terms(" ".join([title or "", text, *tags])))


class _TermCache(dict[bytes, list[str]]):
    """The terms of each UTF-8 token. Splitting and looking up is faster than matching `_WORD`."""

    def __missing__(self, token: bytes) -> list[str]:
        terms: list[str] = []
        text = token.decode()  # if ASCII, it has only word characters
        for unspaced, word in [("", text)] if text.isascii() else _WORD.findall(text):
            if word:
                terms += _extract_word_terms(word[:_MAX_TERM_LENGTH])
            else:
                terms += (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        if len(self) >= _MAX_CACHED_TOKENS:
            self.clear()
        if len(token) <= _MAX_TERM_LENGTH:
            self[token] = terms
        return terms


_terms_by_token = _TermCache()


def _extract_word_terms(word: str) -> tuple[str, ...]:
    parts = [part for part in _WORD_BOUNDARY.split(word) if part]
    forms = [word, *parts] if len(parts) > 1 else parts
    with _stemmer_lock:
        return tuple(_stemmer.stemWords([form.casefold() for form in forms]))
