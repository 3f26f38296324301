"""Lists a project's latest conversations."""

from dataclasses import dataclass

from ultron.history.store import HistoryStore


@dataclass(frozen=True, slots=True)
class ConversationSummary:
    conversation: str
    title: str
    client: str
    ended_at: float
    turn_count: int


def list_recent_conversations(
    store: HistoryStore, project_id: str, limit: int, offset: int = 0
) -> list[ConversationSummary]:
    """Return the conversations that have a stored turn, latest first."""
    rows = store.query(
        "SELECT id, max(title), client, max(ended_at), max(turn) FROM conversations"
        " JOIN turns ON conversation = number AND NOT is_withheld WHERE project = ?"
        " GROUP BY id ORDER BY max(ended_at) DESC, id LIMIT ? OFFSET ?",
        [project_id, limit, offset],
    )
    return [ConversationSummary(*row) for row in rows]
