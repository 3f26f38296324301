"""Offers a clone's team memory. The hook only queues the directory, and the daemon reads it."""

from ultron.clients.hook_event import TRIAL_PREFIX, HookEvent
from ultron.kernel.access import Caller
from ultron.kernel.context import Context
from ultron.kernel.projects.repository import Repository, find_repository
from ultron.kernel.team_origin import TEAM_DIRECTORY, get_team_key

_NOTIFIED_PREFIX, _QUEUED_PREFIX = "team_notified:", "team_queued:"


def build_team_notice(context: Context, event: HookEvent, caller: Caller) -> str:
    """Return the message for the user, or "" if there is nothing new to offer."""
    repository = _find_unregistered_repository(context, event, caller)
    if not repository or context.store.get_meta(f"{_NOTIFIED_PREFIX}{repository.main_checkout}"):
        return ""
    keys = set(filter(None, map(get_team_key, (repository.checkout / TEAM_DIRECTORY).iterdir())))
    if not (count := len(keys - context.memories.many(keys).keys())):
        return ""
    subject = "1 team memory waits" if count == 1 else f"{count:,} team memories wait"
    return (
        f"{subject} for your review, from {TEAM_DIRECTORY} in this repository:"
        " `ultron review` or `ultron lab`. None applies until you approve it."
    )


def enqueue_team_directory(context: Context, event: HookEvent, caller: Caller) -> None:
    """Call this after the client has received the notice."""
    if repository := _find_unregistered_repository(context, event, caller):
        with context.store.transaction():
            context.store.set_meta(f"{_NOTIFIED_PREFIX}{repository.main_checkout}", "1")
            context.store.set_meta(f"{_QUEUED_PREFIX}{repository.checkout / TEAM_DIRECTORY}", "1")


def register_queued_directories(context: Context) -> None:
    """Follow each queued directory as an untrusted source. After a failure, a hook requeues it."""
    for (key,) in context.store.query(
        "SELECT key FROM meta WHERE key GLOB ?", [f"{_QUEUED_PREFIX}*"]
    ):
        from ultron.exchange.documents.service import Sources  # too slow to import in the hook

        try:
            Sources(context).register_directory(key.removeprefix(_QUEUED_PREFIX))
        finally:
            with context.store.transaction() as db:
                db.execute("DELETE FROM meta WHERE key = ?", [key])


def _find_unregistered_repository(
    context: Context, event: HookEvent, caller: Caller
) -> Repository | None:
    """Return the event's repository if it has team memory that no source follows or followed."""
    is_trial = (event.conversation or "").startswith(TRIAL_PREFIX)
    if is_trial or event.agent or not event.directory:
        return None
    if (repository := find_repository(event.directory)) is None:
        return None
    directory, main_checkout = repository.checkout / TEAM_DIRECTORY, repository.main_checkout
    if not directory.is_dir() or directory.is_symlink():
        return None
    is_registered = context.store.fetch_scalar(
        "SELECT 1 FROM document_sources WHERE path IN (?, ?) OR (path = ? AND NOT removed)",
        [str(directory), str(main_checkout / TEAM_DIRECTORY), str(main_checkout)],
    )
    return (
        repository if not is_registered and context.access.is_enabled("capture", caller) else None
    )
