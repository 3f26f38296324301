"""Read-only queries over the recall log and the hook runs, for other packages' reports."""

from sqlite3 import Row

from ultron.kernel.store import Store


def list_injected_by_conversation(store: Store, conversation: str) -> list[str]:
    """Return the id of each memory that was ever injected into `conversation`."""
    rows = store.query(
        "SELECT DISTINCT memory_id FROM injections"
        " WHERE recall_id IN (SELECT id FROM recalls WHERE conversation = ?)",
        [conversation],
    )
    return [memory_id for (memory_id,) in rows]


def list_injected_since(store: Store, since: float) -> list[str]:
    """Return the id of each memory that was injected at or after the timestamp `since`."""
    rows = store.query(
        "SELECT DISTINCT memory_id FROM injections JOIN recalls ON id = recall_id WHERE at >= ?",
        [since],
    )
    return [memory_id for (memory_id,) in rows]


def list_injection_sizes(
    store: Store, *, since: float, until: float, project: str | None, client: str | None
) -> list[Row]:
    """Return (conversation, agent, at, tokens) of each non-empty recall. None matches all."""
    return store.query(
        "SELECT conversation, agent, at, tokens FROM recalls"
        " WHERE tokens > 0 AND at >= :since AND at < :until"
        " AND (:project IS NULL OR project = :project) AND (:client IS NULL OR client = :client)",
        {"since": since, "until": until, "project": project, "client": client},
    )


def list_logged_prompts(store: Store) -> list[Row]:
    """Return (conversation, project, client, at, prompt) of each prompt whose text is retained."""
    return store.query(
        "SELECT conversation, project, client, at, prompt FROM recalls"
        " WHERE prompt != '' AND conversation IS NOT NULL"
    )


def list_latest_hook_runs(store: Store, since: float) -> list[Row]:
    """Return (client, event, error, id) of each hook's latest run after the timestamp `since`."""
    return store.query(
        "SELECT client, event, error, max(id) FROM hook_runs WHERE at > ? GROUP BY client, event",
        [since],
    )


def is_failing(store: Store, client: str, event: str) -> bool:
    """Return whether the hook's latest logged run had an error."""
    sql = "SELECT error FROM hook_runs WHERE client = ? AND event = ? ORDER BY at DESC LIMIT 1"
    return store.fetch_scalar(sql, [client, event]) is not None
