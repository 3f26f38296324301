"""The channels of a delivery, and the state of the context that receives it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Channel = Literal["prompt", "start", "task", "mcp", "file", "command", "error", "block"]


@dataclass(slots=True)
class ContextState:
    """What one context window holds. The responder updates it while it builds a response."""

    agent: str = ""
    given_ids: frozenset[str] = frozenset()
    loaded_ids: set[str] = field(default_factory=set)
    """The memories in the files that the client loads with this tool call, held from now on."""
    needs_start: bool = False
    """Whether the context lost its pins and rules, and no start event has restored them."""
    needs_task: bool = False
    """Whether the next tool event must read the transcript, for a sub-agent's task or a rewind."""
    save: Callable[[bool], None] = lambda delivered: None
    """Stores the state. The two flags are cleared only if the response was `delivered`."""
    release: Callable[[], None] = lambda: None
    """Unblocks the other hooks of this context. It is idempotent."""
