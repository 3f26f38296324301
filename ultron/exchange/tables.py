"""The tables of brain.db that this package owns."""

from ultron.kernel.store import Store
from ultron.kernel.tables import TableOwner


def _copy_sync_targets(live: Store, restored: Store) -> None:
    """A later forget needs every sync directory and author key to retract what was published."""
    with restored.transaction() as db:
        db.executemany(
            "INSERT OR IGNORE INTO sync_folders VALUES (?, ?)",
            live.query("SELECT * FROM sync_folders"),
        )
        if authors := live.get_meta("sync_authors"):
            restored.set_meta("sync_authors", authors)
        copies = live.query("SELECT * FROM shared_copies")
        db.executemany("INSERT OR REPLACE INTO shared_copies VALUES (?, ?, ?, ?, ?, ?)", copies)


def _prepare_restore(live: Store, restored: Store) -> None:
    _copy_sync_targets(live, restored)
    # A restore must not bring back a trust that the user has revoked.
    with restored.transaction() as db:
        db.executemany(
            "UPDATE document_sources SET trusted = 0 WHERE path = ?",
            live.query("SELECT path FROM document_sources WHERE NOT trusted"),
        )


OWNER = TableOwner(
    (
        "sync_folders",
        "sync_versions",
        "sync_records",
        "document_sources",
        "document_files",
        "document_statements",
        "shared_copies",
    ),
    prepare_restore=_prepare_restore,
)
