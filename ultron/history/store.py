"""history.db: its format, and the writes that keep messages and their search index in step."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath

from ultron.history.messages import (
    Message,
    Passage,
    build_passages,
    join_terms,
    join_text,
    slice_messages,
)
from ultron.history.results import HistoryQuery
from ultron.kernel.projects.repository import find_repository
from ultron.kernel.schema import Schema, list_migrations
from ultron.kernel.store import Store
from ultron.kernel.terms import extract_terms

SCHEMA = Schema(0x554C5448, list_migrations(__file__))  # "ULTH"
IN_SELECTED_PROJECTS = "(:projects = 'null' OR project IN (SELECT value FROM json_each(:projects)))"
"""The SQL condition on `conversations`, given `:projects`: a JSON list of ids, or null for all."""


class HistoryStore(Store):
    applies_switches = True
    """Whether indexing withholds what was said while capture was off."""
    registers_projects = True
    is_searchable = True

    def __init__(self, path: Path) -> None:
        super().__init__(path, SCHEMA)

    def describe_corruption(self) -> str:
        return (
            f"{self.path} is damaged. `ultron history restore` rebuilds the history from its"
            " backup and the transcripts, and keeps this file."
        )

    def check_integrity(self) -> None:
        """Raise `Unavailable`, as a query of the damaged page would, if any page is damaged."""
        with self.connection() as db:
            if (problem := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                error = sqlite3.DatabaseError(problem)
                error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
                raise error

    def get_last_id(self, table: str) -> int:
        """Return the highest id that `table` has ever had, or 0."""
        return self.fetch_scalar("SELECT seq FROM sqlite_sequence WHERE name = ?", [table]) or 0

    def append_messages(
        self,
        conversation: int,
        turn: int,
        messages: Sequence[Message],
        passages: Sequence[Passage] | None = None,
    ) -> None:
        """Store `messages` and index them. The caller holds a transaction."""
        with self.connection() as db:
            first_message = self.get_last_id("messages") + 1
            db.executemany(
                f"INSERT INTO messages VALUES (?, ?, ?{', ?' * len(Message._fields)})",
                [
                    (first_message + index, conversation, turn, *message)
                    for index, message in enumerate(messages)
                ],
            )
            if not self.is_searchable:
                return
            passages = build_passages(messages) if passages is None else passages
            first_passage = self.get_last_id("passages") + 1
            rows = [
                (
                    *(first_passage + index, conversation, turn, int(messages[span.first].at)),
                    *(first_message + span.first, first_message + span.last, span.start, span.stop),
                    *(term_count, is_prose),
                )
                for index, (span, _, term_count, is_prose) in enumerate(passages)
            ]
            db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            db.executemany(
                "INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)",
                [(first_passage + index, passage.terms) for index, passage in enumerate(passages)],
            )

    def delete_turns(self, conversation: int, turns: Iterable[int]) -> None:
        """Delete the messages and passages of `turns`, and queue their vectors for erasure.

        To change a turn's text, delete it and append its messages again.
        """
        selected = "conversation = ? AND turn IN (SELECT value FROM json_each(?))"
        params = [conversation, json.dumps(list(turns))]
        with self.transaction() as db:
            ids = [
                row[0] for row in db.execute(f"SELECT id FROM passages WHERE {selected}", params)
            ]
            # A contentless FTS5 table deletes a row only when given the terms that it indexed.
            db.executemany(
                "INSERT INTO passage_terms (passage_terms, rowid, terms) VALUES ('delete', ?, ?)",
                [
                    (passage_id, join_terms(extract_terms(join_text(messages))))
                    for passage_id, messages in self.read_passages(ids).items()
                ],
            )
            db.executemany("INSERT INTO erased_passages VALUES (?)", [(id_,) for id_ in ids])
            db.execute(f"DELETE FROM passages WHERE {selected}", params)
            db.execute(f"DELETE FROM messages WHERE {selected}", params)
            db.execute("UPDATE meta SET value = value + 1 WHERE key = 'generation'")

    def select_conversations(self, query: HistoryQuery) -> list[int]:
        """Return the numbers of the conversations that pass the filters of `query`."""
        numbers: list[int] = json.loads(
            self.fetch_scalar(
                "SELECT json_group_array(number) FROM conversations"
                f" WHERE {IN_SELECTED_PROJECTS}"
                " AND (:client IS NULL OR client = :client)"
                " AND id NOT IN (SELECT value FROM json_each(:excluded))",
                {
                    "projects": json.dumps(query.projects),
                    "client": query.client,
                    "excluded": json.dumps(query.excluded),
                },
            )
        )
        if query.file is None:
            return numbers
        return list({edit["conversation"] for edit in self.list_edits(query.file)} & set(numbers))

    def list_edits(self, path: str) -> list[sqlite3.Row]:
        """Return the edits of `path`, or of files below it, latest first.

        A relative `path` may omit leading directories. An absolute one matches in every worktree.
        """
        normalize = cache(_map_to_main_checkout) if PureWindowsPath(path).anchor else str
        main_path = normalize(path)
        name = main_path.rpartition("/")[2]
        # Edits are relative to their conversation's directory, so they omit its name.
        sql = "SELECT 1 FROM conversations WHERE instr(directory, ?)"
        if PureWindowsPath(path).anchor and (os.path.isdir(path) or self.fetch_scalar(sql, [name])):
            name = ""
        rows = self.query(
            "SELECT conversation, turn, messages.at, text, directory, turns.branch"
            " FROM messages INDEXED BY messages_by_path"
            " CROSS JOIN conversations ON number = conversation"
            " LEFT JOIN turns USING (conversation, turn)"
            " WHERE role = 'edit' AND instr(text, ?) ORDER BY messages.at DESC",
            [name],
        )
        return [
            row
            for row in rows
            if _is_below(row["directory"], row["text"], path)
            or _is_below(normalize(row["directory"]), row["text"], main_path)
        ]

    def read_turn(self, conversation: int, turn: int) -> list[Message]:
        rows = self.query(
            f"SELECT {', '.join(Message._fields)} FROM messages"
            " WHERE conversation = ? AND turn = ? ORDER BY at, id",
            [conversation, turn],
        )
        return [Message(*row) for row in rows]

    def read_passages(
        self, ids: Iterable[int], transform: Callable[[str], str] = str
    ) -> dict[int, list[Message]]:
        """Return the messages of each passage that exists, cut to the passage after `transform`."""
        rows = self.query(
            "SELECT passages.id, start, stop, messages.at, role, agent, text FROM json_each(?)"
            " CROSS JOIN passages ON passages.id = value"
            " CROSS JOIN messages ON messages.id BETWEEN first_message AND last_message",
            [json.dumps(list(ids))],
        )
        passages: dict[int, list[Message]] = {}
        for passage_id, start, stop, at, role, agent, text in rows:
            message = Message(at, role, agent, transform(text))
            passages.setdefault(passage_id, []).extend(slice_messages([message], start, stop))
        return passages


def _map_to_main_checkout(path: str) -> str:
    """Return the equivalent of `path` in the main checkout, if it is in a linked worktree."""
    repository = find_repository(Path(path)) if os.path.isabs(path) else None
    if not repository or not Path(path).is_relative_to(repository.checkout):
        return path
    return (repository.main_checkout / Path(path).relative_to(repository.checkout)).as_posix()


def _is_below(directory: str, edited: str, path: str) -> bool:
    """Return whether `edited`, which may be relative to `directory`, is `path` or inside it."""
    if not PureWindowsPath(path).anchor:
        return f"/{path}/" in f"/{edited}/"
    if not PureWindowsPath(edited).anchor:
        edited = directory.replace("\\", "/").rstrip("/") + f"/{edited}"
    return f"{edited}/".startswith(f"{path}/")
