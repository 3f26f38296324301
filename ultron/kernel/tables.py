"""How a package declares its tables of brain.db, and what kernel operations do to them."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ultron.kernel.store import Store
from ultron.kernel.terms import extract_terms


@dataclass(frozen=True, slots=True)
class ErasedContent:
    memory_ids: list[str]
    unique_terms: set[str]
    """The search terms of the erased memories that no remaining memory has."""

    def has_unique_term(self, text: str | None) -> bool:
        terms = self.unique_terms
        return bool(terms) and not terms.isdisjoint(extract_terms(text or ""))


@dataclass(frozen=True, slots=True)
class TableOwner:
    """A package's tables. The defaults suit tables that need no handling of their own.

    For all tables, a forget clears quotations from the columns listed in `erasable`, and a
    project merge rewrites any column named `project`.
    """

    tables: tuple[str, ...]
    erase: Callable[[Store, ErasedContent], Iterable[str]] = lambda store, erased: ()
    """Idempotent; runs after the quotations are cleared. Returns the copies that it leaves."""
    erase_conversations: Callable[[Store, list[str]], int] = lambda store, ids: 0
    """Clears the text of forgotten conversations, and returns the count of changed rows."""
    prepare_backup: Callable[[Store], None] = lambda backup: None
    """Removes from a new backup the data that has a retention period."""
    prepare_restore: Callable[[Store, Store], None] = lambda live, restored: None
    """Copies from the live store to the restored one the data that must not be reverted."""
    list_conversation_directories: Callable[[Store], Iterable[Sequence[str]]] = lambda store: ()
    """Returns (conversation, directory) pairs, which a project split uses as evidence."""
    directory_columns: Mapping[str, str] = field(default_factory=dict)
    """By table, the column whose directory decides if a project split moves the row."""
    conversation_columns: Mapping[str, str] = field(default_factory=dict)
    """By table, the column whose conversation decides if a project split moves the row."""


def _erase_occurrences(store: Store, erased: ErasedContent) -> list[str]:
    with store.transaction() as db:
        db.executemany(
            "DELETE FROM occurrences WHERE memory_id = ?", [(id_,) for id_ in erased.memory_ids]
        )
    return []


def _erase_conversation_occurrences(store: Store, ids: list[str]) -> int:
    with store.transaction() as db:
        return db.executemany(
            "DELETE FROM occurrences WHERE conversation = ?", [(id_,) for id_ in ids]
        ).rowcount


OWNER = TableOwner(
    (
        *("meta", "erasable", "switches"),
        *("memories", "events", "wordings", "fingerprints", "memory_terms", "occurrences"),
        *("projects", "project_aliases", "project_clones", "project_merges"),
        *("access_grants", "access_confirmations", "access_conversations"),
    ),
    erase=_erase_occurrences,
    erase_conversations=_erase_conversation_occurrences,
    list_conversation_directories=lambda store: store.query(
        "SELECT conversation, directory FROM access_conversations"
    ),
)


def clear_matching_values(
    store: Store, table: str, column: str, predicate: Callable[[str], bool]
) -> None:
    """Set `column` to '' where `predicate` accepts its value. The scan takes no write lock."""
    with store.snapshot() as db:
        rows = db.execute(f'SELECT DISTINCT "{column}" FROM "{table}"')
        values = [value for (value,) in rows if predicate(value)]
    if values:
        with store.transaction() as db:
            db.execute(
                f"""UPDATE OR REPLACE "{table}" SET "{column}" = ''"""
                f' WHERE "{column}" IN (SELECT value FROM json_each(?))',
                [json.dumps(values)],
            )
