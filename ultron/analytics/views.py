"""Load the view definitions from `data/views/<name>.toml`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ultron.base.files import get_data_path, read_toml

#: A column's type in a view file, and the DuckDB expression that converts a SQLite value to it.
CONVERSIONS = {
    "text": "{}::VARCHAR",
    "integer": "{}::BIGINT",
    "real": "{}::DOUBLE",
    "boolean": "{}::BIGINT <> 0",
    "time": "to_timestamp({}::DOUBLE)",
    "list": "from_json({}::VARCHAR, '[\"VARCHAR\"]')",
    "triggers": "from_json({}::VARCHAR,"
    """ '{{"paths": ["VARCHAR"], "commands": ["VARCHAR"], "errors": ["VARCHAR"]}}')""",
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    expression: str
    description: str

    @property
    def typed_expression(self) -> str:
        """The DuckDB select item that casts this column to its type."""
        quoted = f'"{self.name}"'
        return f"{CONVERSIONS[self.type].format(quoted)} AS {quoted}"


@dataclass(frozen=True)
class Log:
    """Describes an append-only table, which can be cached incrementally.

    `position` orders the rows. `seal` is a checksum of the history up to a row, and detects a
    restore. Only the `stable` columns are cached: they are immutable and hold no user text.
    """

    position: str
    seal: str
    stable: Sequence[str]


@dataclass(frozen=True)
class View:
    name: str
    description: str
    source: str
    columns: Sequence[Column]
    log: Log | None
    from_transcripts: bool
    from_history: bool
    """Whether `source` reads history.db, which is attached as the schema `history`."""

    def build_select(self, columns: Sequence[Column]) -> str:
        """Return the SQLite query that selects `columns`."""
        return f"SELECT {', '.join(column.expression for column in columns)} FROM {self.source}"


@cache
def load_views() -> dict[str, View]:
    return {path.stem: _read_view(path) for path in sorted(get_data_path("views").glob("*.toml"))}


def list_columns() -> list[dict[str, str]]:
    return [
        {
            "view": view.name,
            "column": column.name,
            "type": column.type,
            "meaning": column.description,
        }
        for view in load_views().values()
        for column in view.columns
    ]


def load_examples() -> dict[str, str]:
    """Return the example queries, keyed by title."""
    return read_toml(get_data_path("sql_examples.toml"))


def _read_view(path: Path) -> View:
    spec = read_toml(path)
    return View(
        name=path.stem,
        description=spec["about"],
        source=spec["source"],
        columns=[Column(name, *fields) for name, fields in spec["columns"].items()],
        log=Log(**spec["log"]) if "log" in spec else None,
        from_transcripts=spec.get("from_transcripts", False),
        from_history=spec.get("from_history", False),
    )
