"""Records of where responses and contexts start. They are read only if requested by name."""

from ultron.clients.records import Record


class ResponseStart(Record):
    """Precedes the tool calls of a model response, and may be repeated within that response."""

    id: str
    working_directory: str = ""


class Compaction(Record):
    """The client replaced the context with a summary."""
