"""The tables of brain.db that this package owns."""

from ultron.kernel.tables import TableOwner

OWNER = TableOwner(
    ("capture_jobs", "lesson_keys", "inbox_grants", "distillation_progress"),
    directory_columns={"capture_jobs": "folder"},
)
