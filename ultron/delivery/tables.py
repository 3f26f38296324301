"""The tables of brain.db that this package owns."""

import json

from ultron.kernel.restricted_store import READABLE_PROJECTS
from ultron.kernel.store import Store
from ultron.kernel.tables import ErasedContent, TableOwner, clear_matching_values

RESTRICTED_VIEWS = {
    "injections": "SELECT * FROM main.injections"
    " WHERE EXISTS (SELECT 1 FROM temp.memories WHERE id = memory_id)",
    "recalls": "SELECT id, at, channel, client, NULL AS conversation, project, '' AS prompt,"
    " abstained, degraded, tokens, latency_ms, NULL AS trace, '' AS agent FROM main.recalls"
    f" WHERE project IS NULL OR project IN {READABLE_PROJECTS}",
}
"""By table, the rows and columns that an assistant may read."""


def list_injected_conversations(store: Store, memory_id: str) -> list[str | None]:
    rows = store.query(
        "SELECT DISTINCT conversation FROM injections JOIN recalls ON id = recall_id"
        " WHERE memory_id = ?",
        [memory_id],
    )
    return [conversation for (conversation,) in rows]


def _erase_prompts(store: Store, erased: ErasedContent) -> list[str]:
    """Clear the prompts that recalled an erased memory or contain one of its unique terms."""
    clear_matching_values(store, "recalls", "prompt", erased.has_unique_term)
    with store.transaction() as db:
        db.execute(
            "DELETE FROM context_memories WHERE memory_id IN (SELECT value FROM json_each(?))",
            [json.dumps(erased.memory_ids)],
        )
        db.executemany(
            "UPDATE recalls SET prompt = '' WHERE id IN"
            " (SELECT recall_id FROM injections WHERE memory_id = ?)",
            [(memory_id,) for memory_id in erased.memory_ids],
        )
    return []


def _clear_conversation_prompts(store: Store, ids: list[str]) -> int:
    with store.transaction() as db:
        for table in ("contexts", "context_memories"):
            db.executemany(f"DELETE FROM {table} WHERE conversation = ?", [(id_,) for id_ in ids])
        return db.executemany(
            "UPDATE recalls SET prompt = '', trace = NULL WHERE conversation = ?",
            [(conversation,) for conversation in ids],
        ).rowcount


def _clear_all_prompts(backup: Store) -> None:
    backup.query("UPDATE recalls SET prompt = '', trace = NULL")
    # A context can lose a memory after the backup, and a restore must not claim that it holds it.
    backup.query("DELETE FROM context_memories")
    backup.query("DELETE FROM contexts")


OWNER = TableOwner(
    (
        "recalls",
        "injections",
        "compactions",
        "hook_runs",
        "guidance",
        "contexts",
        "context_memories",
    ),
    erase=_erase_prompts,
    erase_conversations=_clear_conversation_prompts,
    prepare_backup=_clear_all_prompts,
    conversation_columns={"recalls": "conversation"},
)
