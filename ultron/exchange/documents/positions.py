"""The files and lines that state a memory."""

from dataclasses import dataclass

from ultron.kernel.store import Store

POSITION_VIEWS = {
    "document_statements": "SELECT path, memory_id, line FROM main.document_statements"
    " WHERE EXISTS (SELECT 1 FROM temp.memories WHERE id = memory_id AND origin = path)"
}
"""An assistant reads the position of a readable memory only in its `origin`."""


@dataclass(frozen=True, slots=True)
class Position:
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def find_positions(store: Store, memory_id: str) -> list[Position]:
    """List where the followed documents state `memory_id`, its `origin` first."""
    rows = store.query(
        "SELECT path, min(line) FROM document_statements JOIN memories ON id = memory_id"
        " WHERE memory_id = ? AND status != 'forgotten'"
        " GROUP BY path ORDER BY path IS NOT origin, path",
        [memory_id],
    )
    return [Position(*row) for row in rows]
