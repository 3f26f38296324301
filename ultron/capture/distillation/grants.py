"""The user's time-limited permission for a project's assistants to read and revise its inbox."""

import time

from ultron.base.errors import InvalidInput, PermissionDenied
from ultron.base.validation import check_type
from ultron.kernel.context import Context

MAX_MINUTES = 480
NOT_GRANTED = (
    "The inbox is unreviewed, so an assistant reads it only with the user's permission. Ask them"
    " to run `ultron distill allow` in a terminal in this project, or to send exactly that line as"
    " their next message, after which you run it."
)


def grant_inbox_access(context: Context, project_id: str, minutes: int) -> float:
    """Return when the grant expires. It replaces an earlier one."""
    check_type("minutes", minutes, int, "a whole number")
    if not 1 <= minutes <= MAX_MINUTES:
        raise InvalidInput(f"minutes must be from 1 to {MAX_MINUTES}, not {minutes}")
    with context.memories.decision() as writer:
        expires_at = writer.at + 60 * minutes
        writer.db.execute("REPLACE INTO inbox_grants VALUES (?, ?)", [project_id, expires_at])
        writer.record_audit_event("inbox access granted", project=project_id, until=expires_at)
    return expires_at


def revoke_inbox_access(context: Context, project_id: str) -> None:
    with context.memories.decision() as writer:
        if writer.db.execute("DELETE FROM inbox_grants WHERE project = ?", [project_id]).rowcount:
            writer.record_audit_event("inbox access revoked", project=project_id)


def require_inbox_access(context: Context, project_id: str | None) -> str:
    """Return `project_id`. Raises `PermissionDenied` unless it has an unexpired grant."""
    sql = "SELECT 1 FROM inbox_grants WHERE project = ? AND expires_at > ?"
    if project_id is None or not context.store.fetch_scalar(sql, [project_id, time.time()]):
        raise PermissionDenied(NOT_GRANTED)
    return project_id
