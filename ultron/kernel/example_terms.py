"""The encoding of `example_queries` in `memory_terms`.

Their terms follow the text's and have a prefix, so they do not change its document frequencies.
"""

from collections.abc import Iterable

from ultron.kernel.terms import extract_terms

EXAMPLE_MARKER = "§"
"""Prefixes each term of an example and, as a token of its own, starts each example."""

_SEPARATOR = f" {EXAMPLE_MARKER} "


def encode_example_terms(example_queries: Iterable[str]) -> str:
    """Return the suffix of `memory_terms.terms` for `example_queries`."""
    return "".join(
        _SEPARATOR + " ".join(EXAMPLE_MARKER + term for term in extract_terms(query))
        for query in example_queries
    )


def split_stored_terms(stored_terms: str) -> tuple[str, list[str]]:
    """Return the space-separated terms of the text, and those of each example."""
    text_terms, *examples = stored_terms.split(_SEPARATOR)
    return text_terms, [example.replace(EXAMPLE_MARKER, "") for example in examples]
