"""Records of the user stopping the assistant. A reader yields them only if `kinds` names them."""

from ultron.clients.records import Record


class Interruption(Record):
    """The user stopped the turn."""


class Refusal(Record):
    """The user denied a tool call. It replaces that call's `ToolResult`."""

    call_id: str
    feedback: str = ""
    """The user's text. An MCP server can forge it, so check which tool was called."""
