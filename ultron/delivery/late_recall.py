"""Finds a prompt that keywords answered because the models were not loaded."""

from ultron.clients.hook_event import HookEvent
from ultron.kernel.context import Context
from ultron.recall.embedding.profiles import KEYWORDS, is_keywords_profile


def find_degraded_prompt(context: Context, event: HookEvent) -> str:
    """Return the logged prompt of the turn of `event` if its recall must be repeated, else ""."""
    if event.agent or is_keywords_profile(context.settings["recall.profile"]):
        return ""
    rows = context.store.query(
        "SELECT prompt, degraded AND json_extract(trace, '$.profile') = ? FROM recalls"
        " WHERE conversation = ? AND channel = 'prompt' ORDER BY id DESC LIMIT 2",
        [KEYWORDS, event.conversation],
    )
    # The repeated recall is logged too, which limits an unavailable index to one retry.
    is_retried = len(rows) == 2 and rows[0][0] == rows[1][0]
    return rows[0][0] if rows and rows[0][1] and not is_retried else ""
