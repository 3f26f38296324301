"""Finds the value that a sentence states for a label, before or after the label."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ultron.kernel.redaction.passwords.label import Label, extend_passphrase, is_clause_end
from ultron.kernel.redaction.passwords.shape import REJECT, Shape, Value, read_value

_COPULA = (
    r"is|was|are|be|remains|stays|becomes|es|era|será|sera|sea|siendo|queda|ist|est|é|:|=|->|→"
    r"|now|ahora"
)
_ADVERB = r"now|still|just|simply|currently|always|actually|literally|ahora|simplemente|siempre"
# The verbs that introduce a new password, by the preposition before the value.
_CHANGE_VERBS = {
    **dict.fromkeys(("to", "as", "of"), r"(?i)\b(?:set|chang|reset|updat|rotat|default|switch)"),
    **dict.fromkeys(
        ("a", "por", "como", "en"), r"(?i)\b(?:cambi|establec|pus[eo]|pon|actuali[cz])"
    ),
}
_QUALIFIER = r"for|of|on|to|in|at|de|del|para|en|por|i|we|you|que"
_CHINESE_COPULA = r"(?:是|为|為|成|[:：=]|は|用)了?[:：]? ?$"
_TOKEN = r"""[^\s\u3000-\u9fff\uff00-\uffef(\[{,;]"""
_INLINE_TAGS = r"(?:</?(?:b|i|u|em|strong|code|span|kbd|font|tt)\b[^<>\n]{0,100}>){1,4}"
_MAX_TOKEN_COUNT = 12
MAX_DISTANCE = 120


def _iter_tokens(text: str, start: int, limit: int) -> Iterator[tuple[str, Value]]:
    """Yield the tokens that start from `start` to `limit` in one sentence, with separators."""
    index = start
    if text.startswith(("'s ", "’s "), start) and text.endswith("word", 0, start):
        yield " ", Value("is", start, start + 2, start + 2, False)
        index += 2
    for _ in range(_MAX_TOKEN_COUNT):
        match = re.compile(_TOKEN).search(text, index, limit)
        is_tag = match is not None and match[0] == "<"
        if match and is_tag and (tags := re.compile(_INLINE_TAGS).match(text, match.start())):
            match = re.compile(_TOKEN).search(text, tags.end(), limit + len(tags[0]))
        if match is None:
            return
        separator = text[index : match.start()]
        if "<" in separator:
            separator = re.sub(_INLINE_TAGS, "", separator)
        if ("\n" in separator or "。" in separator) and not re.search(
            r"(?:[:：]|\bis|\bes)\s*$", text[max(start, index - 3) : match.start()]
        ):
            return
        # A quote that directly follows a token closes a string; it does not open one.
        if not separator and match[0] in "\"'`)]}*.:=":
            if re.compile(r"\.\s").match(text, index):
                return
            yield "", Value(match[0], index, index + 1, index + 1, False)
            index += 1
        elif value := read_value(text, match.start()):
            call = re.match(r"[\w.:$>-]+[(\[]", value.text) if not value.is_quoted else None
            if call and text.startswith(("'", '"'), value.end):
                value = value._replace(text="")
            yield separator, value
            index = value.token_end
        else:
            index = match.end()


def find_sentence_value(text: str, label: Label, limit: int) -> tuple[str, Value] | None:
    """Search the sentence or expression after `label` for a value that starts before `limit`."""
    if label.has_suffix:
        return None
    is_plain_pass = _is_plain_pass(label)
    words: list[str] = []
    previous_text = ""
    for separator, value in _iter_tokens(text, label.end, limit):
        word = value.text.lower()
        if re.fullmatch(_ADVERB, word) and words:
            continue
        if len(value.text) >= 3 and (  # a shorter token is no value, and starts no passphrase
            result := _accept_value(text, label, words, previous_text, separator, value)
        ):
            return result
        if word == label.name.lower():  # the next label searches the rest of the sentence
            return None
        words += [word.removesuffix(":"), ":"] if word[1:].endswith(":") else [word]
        if is_plain_pass and words[0] not in (":", "="):  # no later token can be a value
            return None
        previous_text = value.text if not word.endswith(":") or word.startswith("us") else ""
        if separator.strip() and not separator.isascii():
            previous_text = ""
    return None


def _accept_value(
    text: str, label: Label, words: list[str], previous_text: str, separator: str, value: Value
) -> tuple[str, Value] | None:
    """Return the rule name and the password, if the token `value` is one or starts one."""
    if re.fullmatch(
        r"(?i)(?:user(?:name)?|usuario|for|of|de|del|para|host|commit|in|on|id):?", previous_text
    ) and not (words == ["of"] and value.is_quoted):
        return None
    minimum = _get_sentence_minimum(text, label, words, separator, value)
    is_stated = minimum <= Shape.RARE_WORD
    if is_stated and not value.is_quoted and (phrase := extend_passphrase(text, value)):
        return "password-in-prose", phrase
    if is_stated and not (value.is_quoted or is_clause_end(text, value)):
        minimum = Shape.ALPHANUMERIC
    is_short_number = is_stated and value.text in ("123", "000", "111")
    if is_short_number or (minimum <= Shape.STRONG and value.shape >= minimum):
        return "password-in-prose" if label.name[0].isascii() else "password-in-chinese", value
    return None


def _is_plain_pass(label: Label) -> bool:
    """Return whether `label` is "pass" as in "the tests pass", not as in "my pass is"."""
    return label.name.lower() == "pass" and not re.search(
        r"(?i)\b(?:the|my|el|la|mi|and|y|root|admin|wifi|db) $", label.prefix[-7:]
    )


def _get_sentence_minimum(
    text: str, label: Label, words: list[str], separator: str, value: Value
) -> int:
    """Return the minimum shape of `value`, given the `words` between `label` and it."""
    if label.name.lower() == "identified":
        is_sql = words[-1:] in (["by"], ["as"]) and (
            label.name.isupper() or text[value.start - 1] == "'"
        )
        return Shape.WORD + (not value.is_quoted) if is_sql else REJECT
    previous = words[-1] if words else ""
    is_subject = (
        len(words) <= 2 or re.fullmatch(f"{_QUALIFIER}|{_COPULA}|has|got", words[0]) is not None
    )
    if not separator.isascii():
        has_copula = re.search(_CHINESE_COPULA, separator) is not None
        is_stated = (
            has_copula and not words and not re.search(r"[，；]|用 ?$|[式型法名段量径]", separator)
        )
        is_introduced = has_copula or (not words and len(separator) <= 2)
    else:
        verb_pattern = _CHANGE_VERBS.get(previous)
        clause = f"{label.prefix[-50:]} {' '.join(words[-3:])}"
        is_change = verb_pattern is not None and re.search(verb_pattern, clause) is not None
        has_copula = re.fullmatch(_COPULA, previous) is not None
        is_code = previous in (":", "=") and len(words) == 1  # already judged as a binding
        is_stated = (
            is_subject
            and words[:1] not in ([":"], ["="])
            and "(" not in separator
            and (
                (
                    has_copula
                    and (
                        len(words) == 1
                        or re.fullmatch(f"{_QUALIFIER}|{_COPULA}|will|should", words[0]) is not None
                    )
                )
                or (is_change and previous not in ("en", "of", "as") and not value.text.istitle())
            )
        )
        is_introduced = not is_code and (has_copula or is_change)
        if previous == ":" and not is_stated and re.fullmatch(r"[a-z]+\d", value.text):
            is_introduced = False  # "to open a password database: keepass2" names a program
        is_introduced = is_introduced or (words == ["of"] and value.is_quoted)
        is_string = value.is_quoted and text[value.start - 1] in "\"'"
        if is_string and words[:1] in (["="], [":"]) and previous in ("or", "||", "??", "?:"):
            return Shape.RARE_WORD
        is_introduced = is_introduced or (is_string and len(words) <= 5 and "," not in separator)
    if label.is_ambiguous:
        if (
            re.match(r"(?i)clave", label.name)
            and is_stated
            and re.search(r"(?i)wifi|acceso|usuario|admin|root|servidor|datos", " ".join(words))
        ):
            return Shape.RARE_WORD
        if _is_plain_pass(label):
            return REJECT
        return Shape.ALPHANUMERIC if is_stated else Shape.STRONG + (not is_introduced)
    if is_stated:
        return Shape.RARE_WORD
    return Shape.ALPHANUMERIC if is_introduced and not value.text.isdigit() else Shape.STRONG


def find_preceding_value(label: Label) -> Value | None:
    """Return the value in "use X as the password" or "X is the password"."""
    if label.is_ambiguous or label.has_suffix:
        return None
    match = re.search(
        r"(?<![!-~])([!-~]+) ?(?:(is|as|es|como)|for|when|at|是|作为|就是)"
        r"(?: [\w'-]+){0,4} ?[\u4e00-\u9fff]{0,6}$",
        label.prefix,
    )
    value = read_value(label.prefix, match.start(1)) if match else None
    if match is None or value is None:
        return None
    minimum = Shape.ALPHANUMERIC if match[2] or not match[0].isascii() else Shape.STRONG
    if match[2] in ("as", "como") and (
        value.is_quoted
        or re.search(r"(?i)\b(?:use|usa|with|enter|type) $", label.prefix[: match.start()])
    ):
        minimum = Shape.RARE_WORD
    if value.shape < minimum:
        return None
    offset = label.start - len(label.prefix)
    return value._replace(start=value.start + offset, end=value.end + offset)
