"""Value shapes that token checks and password detection share."""

import re
from itertools import pairwise

# Patterns are strings so that importing this module compiles none; `re` caches them on use.
_PLACEHOLDER = (
    r"(?i)^(?:\$\{|\$\(|\$[a-z_]+$|(?-i:\$[A-Z][A-Z0-9_]+$)|\$\d$|\{\{|#\{|%\(|%s$|%\w+%$|op://)"
    r"|^<.*>$|^<[a-z_-]+$|^\{\w*\}$|^\[[\w :-]*\]$|\*\*\*|\.\.\.$|…|^[x•#_.*-]+$"
    r"|(?:^|[_-])(?:your|tu)[_ -][a-z]|^your[a-z]*$|[_-](?:here|aqui)$|^(?:placeholder|redacted)"
    r"|^(?:change|replace)[_-]?(?:me|this)$"
    r"|^(?:(?:my|the|new|old|db|some|user)[_ -]?)?(?:pass(?:word|wd|phrase)?|pwd|secret|token"
    r"|(?:api[_-]?)?key|contraseña|value|string|example)$"
)
CODE = (
    r"^[A-Za-z_$@][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+[!?]?(?:[(\[].*)?$"  # settings.db.password
    r"|^[A-Za-z_][A-Za-z_]*(?:\d\d)?[(\[<](?:$|[\w.,=*()\[\]<>]*[)\]>(,]$|[a-z_.]+$)"  # getpass()
    r"|^[A-Z]+(?:_[A-Z0-9]+)+$"  # the name of a variable
    r"|^(?=.+[_A-Z])(?i:[a-z_]*(?:password|passwd|secret|pwd|token|key)[a-z_]*)$"  # new_password
)
LOCATION = r"^(?:~|\.{1,2})?/[a-z._][\w.-]*(?:/|$)|^[A-Za-z]:\\|^\w+://|^[\w./-]+\.[a-z]{2,4}$"
DATE_OR_VERSION = r"^\d{4}-\d\d-\d\d|^v?\d+(?:\.\d+)+"
TECHNICAL_TERM = (
    r"^(?i:(?:sha|aes|rsa|md|utf|base|argon|pbkdf|hs|rs|es|ed|oauth|x|u?int|n?(?:var)?char|ipv|s|k"
    r"|rfc|iso|cve|cwe|pkcs|tlsv?|sslv?|wpa|fips|nist|ntlmv|http|ec|fido|win|python|py|java|node|v"
    r"|ora|crc|cp|latin|chacha|blake|scram-sha|hmac-sha|sp|error|log|auth|neo|[ui]|float)"
    r"[#-]?\(?\d+\)?[a-z]{0,2}\d*|\d+fa|\d+[+-][a-z]*|\d+-\d+|1password)(?:[-_][a-z]+\d{0,3})*$"
)
# An unquoted value runs to a space, a quote, Chinese text or the next `name=` of a list.
BARE_CHARACTER = r"""[^\s"'`\u3000-\u9fff\uff00-\uffef]"""
BARE_TERMINATOR = r"[&;,][\w ]{1,30}=\S|\\n"
MAX_BARE_LENGTH = 512
BARE_VALUE = f"(?:(?!{BARE_TERMINATOR}){BARE_CHARACTER}){{1,{MAX_BARE_LENGTH}}}"


def is_placeholder(value: str) -> bool:
    return re.search(_PLACEHOLDER, value) is not None


def is_wordlike(value: str) -> bool:
    """Return whether `value` consists of words and small numbers, as an identifier does."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", value)
    pronounceable_length = sum(
        len(piece)
        for piece in pieces
        if 2 < len(piece) < 16
        and re.search(r"(?i)[aeiouy]", piece)
        and not re.search(r"(?i)[^aeiouy]{5}|q[^ul]|[jx][^aeiouptcm]", piece)
    )
    return pronounceable_length >= 0.72 * sum(map(len, pieces)) and not re.fullmatch(
        r"[0-9a-f-]+", value
    )


def is_random(value: str) -> bool:
    """Return whether `value` alternates between cases and digits as a random string does."""
    kinds = [c.isdigit() + 2 * c.isupper() for c in value[:200] if c.isalnum()]
    changes = sum(a != b and (a, b) != (2, 0) for a, b in pairwise(kinds))
    return changes >= 0.18 * len(kinds) and not is_wordlike(value[:200])


def strip_punctuation(value: str) -> str:
    """Drop the sentence's or the enclosing code's punctuation from the end of a bare value."""
    value = value.rstrip(".,;\\") if not value.endswith("...") else value
    for opening, closing in ("()", "[]", "{}"):
        if value.endswith(closing) and opening not in value:
            value = value.rstrip(closing)
    return value
