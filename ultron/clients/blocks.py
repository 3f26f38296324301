"""The text of content blocks. The hook imports this module, so it has no dependencies."""

from typing import Any


def extract_text(content: Any) -> str:
    """Return the text of a message's `content`: a string, a block, or a list of either."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(extract_text, content)))
    if isinstance(content, dict):
        return "" if content.get("thought") else extract_text(content.get("text"))
    return content if isinstance(content, str) else ""
