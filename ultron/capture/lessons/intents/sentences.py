"""Selects the sentences that the user wrote in a prompt, as opposed to pasted."""

import re
from functools import lru_cache
from typing import NamedTuple

from ultron.capture.cues import strip_filler
from ultron.capture.lessons.intents.model import extract_words
from ultron.capture.prose import split_sentences
from ultron.history.annotations import Entry, hash_key

_MAX_PROMPT_CHARACTERS = 700
"""Of a longer prompt, which is mostly pasted text, only a short first and last line are read."""
_MAX_SENTENCE_CHARACTERS = 200
_MAX_SENTENCES = 6
_MIN_WORDS = 2
# Markup, a slash command, or a client's report of a question that the assistant wrote.
_GENERATED = re.compile(r'[<#/\[{]|[^"\n]{0,60}"[^"]+"="')
_FRAGMENT = re.compile(r"(?i)^(?:or |[-=+*(])|[:：]$")
_PATH = re.compile(r"(?<!\S)(?:@[\w./-]+|[!-~]*/[!-~]*/[!-~]*)")
_SECOND_REQUEST = re.compile(
    r"(?i)(?:[,;]|,? (?:and|but))(?: also| then)? (?=(?:can|could) (?:you|we) |make sure |please )"
)


class Sentence(NamedTuple):
    key: int
    """Equal for sentences that differ only in case, punctuation and inflection."""
    text: str
    words: list[str]


def mask_paths(text: str) -> str:
    """Remove paths and URLs, which would make unrelated sentences about one file similar."""
    return _PATH.sub("", text) if "/" in text or "@" in text else text


def list_sentences(prompt: Entry) -> tuple[Sentence, ...]:
    return () if prompt.is_scripted or prompt.agent else _split_prompt(prompt.text)


def find_sentence(prompt: Entry, key: int) -> Sentence | None:
    """Return the sentence with `key`, or None if it was erased from `prompt`."""
    return next((sentence for sentence in list_sentences(prompt) if sentence.key == key), None)


def _split_prompt(text: str) -> tuple[Sentence, ...]:
    if _GENERATED.match(text):
        return ()
    if len(text) > _MAX_PROMPT_CHARACTERS:
        edges = text.partition("\n")[0], text.rpartition("\n\n")[2]
        text = "\n\n".join(edge for edge in edges if len(edge) <= _MAX_PROMPT_CHARACTERS / 2)
    return _split_text(text)


@lru_cache(maxsize=2048)  # scoring and clustering read a prompt again for each of its sentences
def _split_text(text: str) -> tuple[Sentence, ...]:
    sentences = []
    for sentence in split_sentences(text)[:_MAX_SENTENCES]:
        if sentence.in_document or sentence.introduced:
            break
        for clause in map(strip_filler, _SECOND_REQUEST.split(sentence.text)):
            if len(clause) > _MAX_SENTENCE_CHARACTERS or _FRAGMENT.search(clause):
                continue
            if len(words := extract_words(mask_paths(clause))) >= _MIN_WORDS:
                sentences.append(Sentence(hash_key(" ".join(words)), clause, words))
    return tuple(sentences)
