"""The tables of brain.db that this package owns."""

from ultron.kernel.tables import TableOwner

OWNER = TableOwner(("cleanup_comparisons", "cleanup_dismissals"))
