"""Applies a forget to every store, and resumes one that was interrupted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ultron.base import progress
from ultron.base.errors import UltronError, Unavailable
from ultron.base.scratch import remove_stale_scratch_directories
from ultron.clients.editor import erase_backups
from ultron.console.notifications import Alert, Notifications
from ultron.delivery.tables import list_injected_conversations
from ultron.exchange.documents import team_sharing
from ultron.exchange.sync.runner import retract_forgotten
from ultron.history.service import History
from ultron.kernel.context import Context
from ultron.kernel.erasure import files, journal
from ultron.kernel.erasure.database import (
    Erasure,
    compact_database,
    erase_from_database,
    prepare_erasure,
    truncate_wal,
)
from ultron.kernel.erasure.extent import find_extent
from ultron.kernel.erasure.tombstones import append_tombstones
from ultron.kernel.memory import UNASSIGNED
from ultron.kernel.quotes import QuoteMatcher
from ultron.kernel.service import Forgotten, MemoryService
from ultron.recall.engine import Engine

_WAL_TIMEOUT_SECONDS = 10.0
_PREVIEW_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Job:
    context: Context
    get_engine: Callable[[], Engine]
    """Called only if there are vectors to erase."""
    history: History
    memories: MemoryService
    """Attributes its events to the actor that requested the forget."""
    erasure: Erasure


@dataclass(frozen=True, slots=True)
class ErasableStore:
    name: str
    erase: Callable[[Job], Iterable[str]]
    """Idempotent. Returns the copies that it must leave; raises if a retry is needed."""
    paths: tuple[str, ...] = ()
    """Glob patterns for its entries in the home's root, which the file search must not open:
    closing any descriptor of an SQLite file drops this process's locks on it."""


def _erase_from_brain(job: Job) -> list[str]:
    unreached = erase_from_database(job.memories, job.erasure, job.context.list_table_owners())
    compact_database(job.context.store)
    return list(unreached)


def _record_tombstones(job: Job) -> list[str]:
    append_tombstones(job.context.home, job.erasure)
    return []


def _erase_from_history(job: Job) -> list[str]:
    quotes = QuoteMatcher.from_revisions(job.erasure.revisions)
    return job.history.get_eraser().erase_quotes(quotes)


def _erase_from_files(job: Job) -> list[str]:
    remove_stale_scratch_directories(job.context.home)
    erase_backups(
        job.context.home, QuoteMatcher(revision.text for revision in job.erasure.revisions).matches
    )
    excluded = [pattern for store in STORES for pattern in store.paths]
    return files.erase_from_files(job.context, job.erasure, excluded)


def _erase_vectors(job: Job) -> list[str]:
    """The daemon is started only if there is an index or a server to reach."""
    from ultron.recall.index.registry import CollectionRegistry

    context = job.context
    try:
        registry = CollectionRegistry(context.home, context.store, context.settings)
        if context.home.index.exists() or registry.list_possible_copies():
            return job.get_engine().erase_forgotten()
    except UltronError as error:
        return [f"its vector, until the daemon next loads ({error})"]
    return []


def _list_sources(job: Job) -> Iterable[str]:
    for memory in {revision.id: revision for revision in job.erasure.revisions}.values():
        if memory.origin:
            yield f"the file that it came from, {memory.origin}"
        recipients = list_injected_conversations(job.context.store, memory.id)
        conversations = filter(None, [memory.conversation, *recipients])
        yield from (f"the assistant's transcript of conversation {c}" for c in conversations)


STORES = (
    ErasableStore("the tombstones", _record_tombstones, ("forgotten.jsonl", "erasures")),
    ErasableStore("the brain", _erase_from_brain, ("brain.db", "brain.db-*", "brain.prefilter")),
    ErasableStore(
        "the history",
        _erase_from_history,
        ("history.db", "history.db-*", "forgotten-conversations.jsonl"),
    ),
    ErasableStore("backups and other files", _erase_from_files),
    ErasableStore(
        "sync directories",
        lambda job: retract_forgotten(
            job.context, QuoteMatcher.from_revisions(job.erasure.revisions)
        ),
    ),
    ErasableStore("repositories", lambda job: team_sharing.retract_forgotten(job.context)),
    ErasableStore("the vector index", _erase_vectors, ("index",)),
    ErasableStore("sources", _list_sources),
)
"""Everything that a forget reaches, in order. A new store of the user's text registers here."""


def describe_extent(context: Context, ids: Iterable[str]) -> list[dict[str, str]]:
    """One row for each memory that forgetting `ids` would erase."""
    names = {**context.projects.get_names(), None: "global", UNASSIGNED: "no project"}
    return [
        {
            "id": memory.id,
            "reason": reason,
            "status": memory.status,
            "project": names.get(memory.project, str(memory.project)),
            "text": " ".join(memory.text.split())[:_PREVIEW_CHARACTERS],
        }
        for reason, memory in find_extent(context.memories, ids).list_memories()
    ]


def forget(
    context: Context,
    get_engine: Callable[[], Engine],
    history: History,
    memories: MemoryService,
    ids: list[str],
) -> Forgotten:
    """Erase `ids` from every store, and finish any earlier erasure. `memories` sets the actor."""
    with journal.lock_erasures(context.home):
        erasure = prepare_erasure(memories, ids)
        journal.write_entry(context.home, erasure)
        unreached = _finish_erasures(context, get_engine, history, memories, _WAL_TIMEOUT_SECONDS)
    return Forgotten(list(erasure.fingerprints), unreached)


def resume_erasures(
    context: Context, get_engine: Callable[[], Engine], history: History, *, notify: bool = False
) -> list[str]:
    """Finish interrupted erasures, unless another process holds the erasure lock.

    Returns messages for the user; with `notify`, they also become a notification.
    """
    origins: set[str] = set()
    try:
        with journal.lock_erasures(context.home, blocking=False) as is_locked:
            if not is_locked:
                return []
            erasures = journal.read_entries(context.home).values()
            origins = {
                revision.origin
                for erasure in erasures
                for revision in erasure.revisions
                if revision.origin
            }
            has_conversations = bool(history.get_eraser().list_journal_entries())
            unreached = _finish_erasures(context, get_engine, history, context.memories, 0)
        if not erasures and not has_conversations:
            return []
        title = "Finished an interrupted forget"
        details = [f"A copy may remain in {copy}." for copy in unreached]
    except Exception as error:  # the command that triggered this must still run
        title, details = "A forget is unfinished", [str(error)]
    if notify:  # an origin is erased text too, so it must not be stored again
        stored = [line for line in details if not any(origin in line for origin in origins)]
        Notifications(context.store).post(Alert("erasure", title, "\n".join(stored)))
    return [f"{title}.", *details]


def _finish_erasures(
    context: Context,
    get_engine: Callable[[], Engine],
    history: History,
    memories: MemoryService,
    wal_timeout: float,
) -> list[str]:
    """Run each journal entry through every store. One failing store does not stop the others."""
    unreached: list[str] = []
    failures: list[str] = []
    try:
        unreached += history.get_eraser().finish_erasures()
    except Exception as error:
        failures.append(f"Cannot erase from the history: {error}")
    for path, erasure in journal.read_entries(context.home).items():
        failure_count = len(failures)
        for index, store in enumerate(STORES):
            progress.report("Erasing", index, len(STORES))
            try:
                unreached += store.erase(Job(context, get_engine, history, memories, erasure))
            except Exception as error:
                failures.append(f"Cannot erase from {store.name}: {error}")
        if len(failures) == failure_count:
            path.unlink()
    if failures:
        raise Unavailable(
            f"{failures[0].rstrip('.')}. The forget is recorded, and the next command resumes it."
        )
    if truncate_wal(context.store, timeout=wal_timeout):
        journal.remove_journal(context.home)
    else:  # the empty journal directory makes the next command retry
        unreached.append(f"{context.store.path}-wal, until another program stops reading it")
    return list(dict.fromkeys(unreached))
