"""Finds relative paths in a memory's text."""

import re

_EXTENSIONS = (
    "c cc cfg conf cpp cs css csv dart ex exs go gradle graphql h hpp html ini ipynb java js json "
    "jsx kt lock lua md mjs php proto ps1 py rb rs rst scala scss sh sql svelte swift tf toml ts "
    "tsx txt vue xml yaml yml"
)
# The look-behind leaves out URLs, absolute paths, patterns and placeholders.
_PATH = re.compile(
    r"(?<![\w/\\.:~@$*}>-])(?:\./)?((?:\.?[\w-]{1,80}/){0,12}\.?[\w-][\w.-]{0,80}"
    rf"\.(?:{_EXTENSIONS.replace(' ', '|')}))(?![\w/(*-]|\.\w)",
    re.ASCII,
)
_PATH_SPAN = re.compile(r"`(?:\./)?((?:\.?[\w-][\w.-]{0,80}/){1,12}[\w.-]{0,80})`", re.ASCII)


def find_file_mentions(text: str) -> list[str]:
    """Return the relative paths in `text`.

    Outside backticks a path must start with a lower-case directory, which excludes React/Next.js.
    """
    return [
        match[1]
        for match in _PATH.finditer(text)
        if text.count("`", 0, match.start()) % 2 or ("/" in match[1] and not match[1][0].isupper())
    ]


def find_directory_mentions(text: str) -> list[str]:
    """Return the code spans that may be a directory, or a file with no known extension."""
    return [match[1] for match in _PATH_SPAN.finditer(text) if not _PATH.fullmatch(match[1])]
