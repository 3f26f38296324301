"""Reads a candidate value and classifies how much it resembles a password, without its context."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from ultron.kernel.redaction.passwords.vocabulary import (
    COMMON_PASSWORDS,
    FUNCTION_WORDS,
    INFLECTION_PATTERN,
    LITERAL_KEYWORDS,
    ORDINARY_WORDS,
)
from ultron.kernel.redaction.secret_shapes import (
    BARE_CHARACTER,
    BARE_TERMINATOR,
    CODE,
    DATE_OR_VERSION,
    LOCATION,
    MAX_BARE_LENGTH,
    TECHNICAL_TERM,
    is_placeholder,
    is_random,
    strip_punctuation,
)

LABEL_PATTERN = r"pass(?:word|wd|phrase|code|wort)|pwd|psw|contrase[ñn]a|secret|密[码碼]|口令"
_VALUE = (
    r"(?:[bruNEL@]|u8)?(?:\\\"([^\"\n\\]{1,256})\\\"|\"{3}([^\"\n]{1,256})\"{3}"
    r"|\\'([^'\n\\]{1,256})\\'"
    r"|\"((?:[^\"\n\\]|\\.){0,256})\"|'([^'\n]{0,256})')|`([^`\n]{1,256})`|&quot;([^&\n]{1,256})&quot;"
    r"|[“«「‘]([^”»」’\n]{1,128})[”»」’]|\*\*([^\s*]{1,128})\*\*(?!\*)"
    # `BARE_VALUE` tests for a terminator at each character; one search in `read_value` is faster.
    rf"|[\"']?(?!{BARE_TERMINATOR})(?P<bare>{BARE_CHARACTER}{{1,{MAX_BARE_LENGTH}}})"
)
_MAX_TERMINATOR_LENGTH = 33
_NON_LITERAL = (
    rf"{LOCATION}|{DATE_OR_VERSION}|^[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{{2,}}$"
    r"|^--?[A-Za-z][a-z-]*(?:=|$)|^[:@&*!#.]{1,2}[A-Za-z_][A-Za-z_.-]*$|^#\d+$|^</?[A-Za-z]|^\$\w+[.\[-]"
    r"|^\(?\?[=:!]|^\^|\\[dwsS]|\[[a-zA-Z0-9]-|^[({\[][A-Za-z_.:,]*[)}\]]?$|^[\w.-]+:\d{2,5}(?:/|$)"
    r"|^[a-z_.-]+(?:/[\w.{}*-]+)+/?$|^[a-z]+:[a-z:/][\w:/#.-]*$|^\w+(?:\|\w+)+$|^ENC[(\[]|^\W+$"
    r"|^[A-Za-z_-]+=[\w.$-]*$|^\d{1,4}(?:[a-z]|[kmgt]i?b|ms|px|em|st|nd|rd|th|min|bits?|bytes?|chars?|days?)$|^\$env:|^[A-Za-z]+\[\d*\]$|^[\])][(|]|^\*[\w-]+\*$"
    r"|^\+[A-Z_]+$|^\{\w+[!:.\[].*\}$|^\\[a-z]|^(?:string|str|text)\?$|^[a-z]+=\w+://|^[a-z_]+\(\d+$"
    r"|^_\w+\.\w|^[a-z_]+\[[\d:-]+\]$|^password@$"
    r"|^[*&]\w+\(|^[@%$]{1,2}[A-Za-z_]+(?:::|->|\[)|^%[A-Z][A-Z\d]*_\w+$|&(?:#x?\w+|quot|lt|gt);"
    r"|^\w+_\w+,|^[a-z]+\d?/[\w/-]+\.\w+$|\)\$/?$|^[a-z]\w*_\w+\(|^\w+(?:::\w+)+->|^\[[a-z]+=\w+$|<[a-z]+>"
)
_PASSWORD_STEM = (
    r"(?:password|passwd|(?<!by)(?<!com)pass|secret[oa]?|clave|admin|welcome|qwerty|letmein)"
)
KEYBOARD_WALK = r"(?i)qwer|asdf|zxcv|[1!]qaz|qazwsx|1q2w|q1w2"
_MAX_ANALYSED_LENGTH = 100
_LEET_TABLE = str.maketrans("@4310$57", "aaeiosst")


class Shape(IntEnum):
    """Ordered by the evidence that a value alone gives of being a password."""

    NONE = 0  # ${DB_PASSWORD}, /run/secrets/db, getpass(), sha256
    WORD = 1  # correct, db_password
    RARE_WORD = 2  # swordfish, admin
    ALPHANUMERIC = 3  # tiger42, 481516
    STRONG = 4  # Tq4mzW81rk, Summer2024, oracle123


REJECT = Shape.STRONG + 1
"""A minimum that no value reaches."""


class Value(NamedTuple):
    """A candidate: `start` and `end` exclude its quotes, and `token_end` includes them."""

    text: str
    start: int
    end: int
    token_end: int
    is_quoted: bool

    @property
    def shape(self) -> Shape:
        return classify_value(self.text, is_quoted=self.is_quoted)


def read_value(text: str, index: int, terminators: str = "") -> Value | None:
    """Read the token at `index`. An unquoted token also ends at any character in `terminators`."""
    match = re.compile(_VALUE).match(text, index)
    if match is None:
        return None
    group = match.lastindex or 0
    value, start = match[group], match.start(group)
    if match.lastgroup != "bare":
        value = value.rstrip(".") if match[0].startswith("**") else value
        return Value(value, start, start + len(value), match.end(), True)
    if "&" in value or ";" in value or "," in value or "\\" in value:
        limit = match.end() + _MAX_TERMINATOR_LENGTH
        if end := re.compile(BARE_TERMINATOR).search(text, start, limit):
            value = value[: end.start() - start]
    for terminator in ("</", "<br", "]]>", *terminators):
        value = value.partition(terminator)[0]
    value = strip_punctuation(value)
    return Value(value, start, start + len(value), start + max(1, len(value)), False)


def get_group_value(match: re.Match[str], group: int | str) -> Value:
    start, end = match.span(group)
    return Value(match[group], start, end, end, False)


def is_quoted_phrase(text: str, value: Value) -> bool:
    """Return whether `value` is several literal words in shell quotes.

    As a command's password argument such a value is a passphrase, however ordinary its words are.
    """
    quote = text[value.start - 1 : value.start]
    return (
        quote in ("'", '"')
        and text.startswith((quote, f"\\{quote}"), value.end)
        and is_literal_phrase(value.text)
    )


def is_literal_phrase(phrase: str) -> bool:
    """Return whether `phrase` has several words, and is no expansion, code or placeholder."""
    return (
        re.fullmatch(r"[^\s+.,;)|&<%-].* .*\S", phrase) is not None
        and not re.search(r"\$[({A-Z]|^\$|`|\{\w*\}|\{\{|%s|(?i:pass\w* (?:goes )?here$)", phrase)
        and not is_placeholder(phrase)
    )


def split_identifier(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-zñ]+|[A-ZÑ]+(?![a-z])|\d+", name)]


def is_ordinary_word(word: str) -> bool:
    if word in COMMON_PASSWORDS:
        return False
    return (
        word in ORDINARY_WORDS
        or word.removesuffix("s") in ORDINARY_WORDS
        or word.removesuffix("ies") + "y" in ORDINARY_WORDS
        or re.search(INFLECTION_PATTERN, word) is not None
    )


def classify_value(value: str, *, is_quoted: bool = False) -> Shape:
    if len(value) < 3 or value != value.strip() or value.lower() in LITERAL_KEYWORDS:
        return Shape.NONE
    if value == "secret":
        return Shape.RARE_WORD
    # Nobody chooses so long a password, so only a generated key counts.
    is_long = len(value) > _MAX_ANALYSED_LENGTH
    if is_long and not (re.fullmatch(r"[\w+/.-]+={0,2}", value) and is_random(value)):
        return Shape.NONE
    if is_placeholder(value) or re.search(r"[\u3000-\u9fff\uac00-\ud7af\u0400-\u04ff]", value):
        return Shape.NONE
    if is_long:
        return Shape.ALPHANUMERIC
    if " " in value:
        return _classify_phrase(value)
    if value.isdigit():
        return Shape.ALPHANUMERIC if len(value) >= 4 else Shape.WORD
    if re.fullmatch(r"[A-Z][a-z]*\d+[a-z]+\.(?!py|js|md|sh|ts|go|rs)[a-z]{1,2}\d*\W?", value):
        return Shape.STRONG  # a dot in place of a letter, not a file name
    if re.search(rf"{TECHNICAL_TERM}|^--[a-z][a-z\d-]+$|^[A-Z]<.*>$", value):
        return Shape.NONE
    if re.search(_NON_LITERAL, value) and not _is_generated(value):
        return Shape.NONE
    if re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+", value):
        return Shape.NONE
    if re.search(r"[.(\[<>:]", value) and re.search(CODE, value) and not _is_generated(value):
        is_dotted_literal = is_quoted and re.fullmatch(r"[A-Za-z]+\.[A-Za-z]*\d+\W?", value)
        return Shape.ALPHANUMERIC if is_dotted_literal else Shape.NONE
    if re.search(r"\d|[!@#$%^&*+?~=].|.[@#$%^&+~]", value.rstrip("!?")):
        return _classify_alphanumeric(value)
    return _classify_letters(value)


def is_self_evident(value: str, *, is_quoted: bool) -> bool:
    """Return whether `value` has a shape that only passwords have, so that it needs no context."""
    normalized = value.lower().translate(_LEET_TABLE).replace("l", "i")
    stem_match = re.search(r"passwo?r?d|secret|admin|ietmein", normalized)  # 1 stands for i or l
    spelling = value[slice(*stem_match.span())].lower() if stem_match else ""
    if len(value) > 7 and re.search(r"[a-z][\d@$]+[a-z]", spelling):
        return True  # the word itself is spelled with digits or symbols
    if classify_value(value) < Shape.STRONG or not re.fullmatch(
        r"[A-Za-z\d!@#$%&*_-]{7,40}", value
    ):
        return False
    stem = re.sub(r"[\d\W_]+$", "", value).lower()
    if (
        "%" not in stem
        and re.search(f"{_PASSWORD_STEM}$", stem.translate(_LEET_TABLE))
        and re.search(r"\d{3}|\d\W|\W\d|[04@$]s?[sw]|w0", value)
    ):
        return True
    is_numbered_word = stem in COMMON_PASSWORDS - {"abc", "abcd", "test", "dev"} and "123" in value
    if re.search(KEYBOARD_WALK, value) or (is_quoted and is_numbered_word):
        return True
    # References look similar: Sheet1!A1, Issue#12, React@18, Outer$1, %20.
    is_reference = re.search(
        r"![A-Z]{1,2}\d+$|^\w+[#$]\d+$|^[\w-]+@v?\d\d?$|%[\dA-F]{2}|^[\W_]|\w{30}|\*$|\$[A-Z][a-z]",
        value,
    )
    has_every_class = all(re.search(p, value) for p in (r"[a-z]", r"[A-Z]", r"\d", r"[!@#$%&*]"))
    is_delimited = is_quoted or re.fullmatch(r"[A-Z][A-Za-z]{2,}[@!#*]?\d{3,}(?:[@!#*]\w*)?", value)
    return bool(is_delimited) and has_every_class and not is_reference


def _is_generated(value: str) -> bool:
    """Return whether `value` is random although it parses as code or a path, as `aB3.x9Qz` does."""
    return (
        all(re.search(pattern, value) for pattern in (r"[a-z]", r"[A-Z]", r"\d[A-Za-z]"))
        and not re.search(r"[a-z]{5}|://|\(\)", value)
        and is_random(value)
    )


def _classify_phrase(phrase: str) -> Shape:
    """Separate a passphrase from a user-interface message, an expression or a command."""
    words = phrase.lower().split()
    if len(words) <= 3 and any(classify_value(word) == Shape.STRONG for word in phrase.split()):
        return Shape.WORD
    if re.search(rf"(?i){LABEL_PATTERN}|[.:?]$|[=(){{}}<>$%|+,/]| -", phrase):
        return Shape.WORD if re.fullmatch(r"my [a-z ]+\d*", phrase) else Shape.NONE
    ordinary_count = sum(is_ordinary_word(word) or word.isdigit() for word in words)
    if 2 * ordinary_count > len(words):
        return Shape.NONE
    return Shape.WORD if FUNCTION_WORDS.intersection(words) else Shape.RARE_WORD


def _classify_letters(value: str) -> Shape:
    words = split_identifier(value)
    lowercase = value.lower().rstrip("!?:")
    if not words or re.search(r"[^\w!?:-]", value):
        return Shape.WORD if words else Shape.NONE
    if len(words) == 1 or not value.isascii():
        is_label = re.fullmatch(f"(?:{LABEL_PATTERN}|senha|clave)s?", lowercase)
        if is_label:
            return Shape.NONE
        return Shape.WORD if is_ordinary_word(lowercase) or len(value) < 4 else Shape.RARE_WORD
    if value.isalpha() and len(value) >= 8 and len(words) > len(value) / 3 and is_random(value):
        return Shape.STRONG
    ordinary_count = sum(map(is_ordinary_word, words))
    if re.search(f"{LABEL_PATTERN}|pass|token|key", lowercase) or 2 * ordinary_count >= len(words):
        return Shape.WORD
    return Shape.RARE_WORD


def _classify_alphanumeric(value: str) -> Shape:
    if not re.search(r"[A-Za-z]", value):
        return Shape.ALPHANUMERIC if re.fullmatch(r"[\d!@#$%^&*]{6,}", value) else Shape.WORD
    if len(value) < 5 or re.fullmatch(
        r"(?:(?:new|old)_?)?(?:password|pass|pwd|arg|var)_?[12]_?", value
    ):
        return Shape.RARE_WORD if len(value) == 4 or value == "password1" else Shape.WORD
    stem = re.sub(r"[\d\W_]+$", "", value).lower()
    if stem in COMMON_PASSWORDS or stem.translate(_LEET_TABLE) in COMMON_PASSWORDS:
        return Shape.STRONG
    if len(value) < 7 or re.fullmatch(
        r"[0-9a-f-]+|0x\w+|[A-Z]+-\d+|\w+@[\w.^~-]*[.a-z]\w*\.\w+", value
    ):
        return Shape.ALPHANUMERIC
    if re.search(KEYBOARD_WALK, value) and len(value) <= 20:
        return Shape.STRONG
    has_symbol = re.search(r"[!@#$%^&*]", value) is not None
    if re.search(r"[/=,()\[\]{}<>\\:;|]", value):
        return Shape.STRONG if _is_generated(value) and has_symbol else Shape.ALPHANUMERIC
    if has_symbol and re.search(r"\d", value):
        return Shape.STRONG
    parts = [*re.split(r"[_.-]", value), *re.findall(r"^[A-Za-z]+\d+(?=[A-Z][a-z]{3})", value)]
    is_identifier = len(re.findall(r"[A-Z][a-z]{3}", value)) >= 2 and value[-1].isalpha()
    if is_identifier or any(re.search(TECHNICAL_TERM, part) for part in parts):
        return Shape.ALPHANUMERIC
    is_interleaved = len(re.findall(r"\d+[A-Za-z]", value)) >= 2 and not re.search(r"[_.-]", value)
    is_word_and_number = re.fullmatch(r"[A-Za-z]{4,}123\d*", value) or (
        re.fullmatch(r"[A-Z][a-z]{3,}\d{3,}", value) and not is_ordinary_word(stem)
    )
    is_leet = re.fullmatch(r"[A-Za-z]+[0134][a-z]{2,}\d*", value)
    if is_interleaved or is_word_and_number or is_leet or _is_generated(value):
        return Shape.STRONG
    return Shape.ALPHANUMERIC
