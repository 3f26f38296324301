"""Discover transcripts, and read them incrementally with their client's reader."""

import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from ultron.base.errors import InvalidInput
from ultron.base.home import Home
from ultron.clients.compression import is_compressed, measure_content, open_content
from ultron.clients.content import decode_json
from ultron.clients.interface import Client
from ultron.clients.records import ALL_KINDS, Conversation, Cursor, DamagedLine, Kinds, Record
from ultron.clients.registry import CLIENTS, format_labels, get_client

MAX_LINE_BYTES = 32 * 2**20
"""A longer line is skipped and counted; a longer single-document file is rejected."""

_DOCUMENT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{[ \t]*\r?\n\s*"')
_PREFIX_BYTES = 2048
_MAX_DETECTION_LINES = 20
_OBJECT = msgspec.json.Decoder(dict)
_ANY = msgspec.json.Decoder()
_PRIVATE_TAG = re.compile(rb"(?i)(?:<|\\u003c)(?:\s|\\[nrt])*private")


def discover_transcripts(home: Home) -> list[Path]:
    """List the transcripts in every client's directory, including sub-agents'."""
    paths = (
        path
        for client in CLIENTS.values()
        for pattern in client.transcript_patterns
        for path in sorted(client.get_directory(home).glob(pattern))
    )
    return [path for path in paths if not _has_plain_copy(path)]


def _has_plain_copy(path: Path) -> bool:
    """Both files exist while a client compresses one, and only the plain file is complete."""
    return is_compressed(path) and path.with_suffix("").exists()


def find_transcripts(path: Path) -> list[Path]:
    """Return `[path]`, or the transcripts under `path` if it is a directory."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*.json*") if file.is_file())
        if transcripts := [
            file for file in files if not _has_plain_copy(file) and detect_client(file)
        ]:
            return transcripts
        raise InvalidInput(f"{path} holds no transcripts of {format_labels()}")
    if detect_client(path) is None and path.stat().st_size:
        raise InvalidInput(f"{path} is not a transcript of {format_labels()}")
    return [path]


def detect_client(path: Path) -> str | None:
    """Return the name of the client whose format `path` has, or None."""
    try:
        matches = _match_clients(path)
    except InvalidInput:  # a corrupt compressed file, which `Transcript` reports
        matches = [
            client
            for client in CLIENTS.values()
            if any(path.match(Path(pattern).name) for pattern in client.transcript_patterns)
        ]
    # The default client's format is the least specific, and later clients often extend it.
    return matches[-1].name if matches else None


def _read_prefix(path: Path) -> bytes:
    with open_content(path) as file:
        return file.read(_PREFIX_BYTES)


def _match_clients(path: Path) -> list[Client]:
    readers = {client: client.load_reader() for client in CLIENTS.values()}
    if _DOCUMENT.match(prefix := _read_prefix(path)):
        markers = {client: reader.document_marker for client, reader in readers.items()}
        return [client for client, marker in markers.items() if marker and marker.search(prefix)]
    with open_content(path) as file:
        for _ in range(_MAX_DETECTION_LINES):
            try:
                line = decode_json(_OBJECT, file.readline(MAX_LINE_BYTES))
            except ValueError:
                continue
            if matches := [client for client in readers if readers[client].matches_line(line)]:
                return matches
    return []


def _create_cursor(path: Path) -> Cursor:
    if (name := detect_client(path)) is None:
        return Cursor()
    reader = get_client(name).load_reader()
    cursor = reader.cursor_type(name)
    if reader.read_path_metadata:
        reader.read_path_metadata(path, cursor.conversation)
    return cursor


def _decode_cursor(serialized: str) -> Cursor:
    cursor = msgspec.json.decode(serialized, type=Cursor)
    if cursor.client is None:
        return cursor
    return msgspec.json.decode(serialized, type=get_client(cursor.client).load_reader().cursor_type)


class Transcript:
    """A transcript and a position in it. Pass `serialize_cursor()` to resume reading later."""

    def __init__(self, path: Path, serialized_cursor: str | None = None) -> None:
        self.path = path
        self.cursor = _decode_cursor(serialized_cursor) if serialized_cursor else Cursor()
        self.size = measure_content(path)
        """Bytes after decompression, which is also the unit of the cursor's offset."""
        self._suspended: tuple[int, BinaryIO] | None = None
        prefix = _read_prefix(path)
        self._is_document = _DOCUMENT.match(prefix) is not None
        length, checksum = self.cursor.opening
        self.replaced = not self._is_document and (
            self.size < self.cursor.offset or zlib.crc32(prefix[:length]) != checksum
        )
        """Whether `serialized_cursor` belonged to different content, and was discarded."""
        if self.replaced or self.cursor.client is None:
            self.cursor = _create_cursor(path)
        self.cursor.opening = (len(prefix), zlib.crc32(prefix))

    @property
    def client(self) -> str | None:
        """None for a file that is empty or is not a transcript; `read` then yields nothing."""
        return self.cursor.client

    @property
    def conversation(self) -> Conversation:
        """The metadata of the lines read so far."""
        return self.cursor.conversation

    def serialize_cursor(self) -> str:
        """Serialize the position after the last `read` whose iterator was exhausted."""
        return msgspec.json.encode(self.cursor).decode()

    def read(
        self, *kinds: type[Record], max_bytes: int | None = None, until_relocation: bool = False
    ) -> Iterator[Record]:
        """Yield the new records of `kinds` (default: all), in order. Fewer kinds are faster.

        The next read gets an incomplete last line, the lines that start after `max_bytes`, and
        with `until_relocation`, the lines after a `/cd`.
        """
        cursor, selected_kinds = self.cursor, frozenset(kinds) or ALL_KINDS
        if cursor.client is None:
            return
        client = get_client(cursor.client)
        if self._is_document:
            yield from self._read_document(client, selected_kinds)
            return
        parse, directory = client.load_reader().parse_line, cursor.conversation.relocated_directory
        end = cursor.offset + max_bytes if max_bytes else float("inf")
        with self._open_at_cursor() as file:
            while cursor.offset < end and (line := file.readline(MAX_LINE_BYTES)):
                try:
                    for record in parse(line, cursor, selected_kinds):
                        if type(record) in selected_kinds:
                            yield record
                except (ValueError, RecursionError):
                    if not line.endswith(b"\n"):
                        skipped_bytes = len(line) == MAX_LINE_BYTES and _skip_to_line_end(file)
                        if not skipped_bytes:
                            return
                        cursor.offset += skipped_bytes
                    cursor.skipped += not line.isspace()
                    if DamagedLine in selected_kinds and _may_be_private(line):
                        # Its time is unknown, but it follows every record that was read.
                        latest = cursor.conversation.ended_at
                        at = latest and math.nextafter(latest, math.inf)
                        yield DamagedLine(at, cursor.conversation.agent)
                cursor.offset += len(line)
                if until_relocation and cursor.conversation.relocated_directory != directory:
                    return

    @contextmanager
    def _open_at_cursor(self) -> Iterator[BinaryIO]:
        """Keep a compressed stream between reads: reopening it decompresses from the start."""
        offset, file = self._suspended or (None, None)
        self._suspended = None
        if file is None or offset != self.cursor.offset:
            file = open_content(self.path, self.cursor.offset)
        try:
            yield file
            if is_compressed(self.path) and self.cursor.offset < self.size:
                self._suspended = (self.cursor.offset, file)
        finally:
            if self._suspended is None:
                file.close()

    def _read_document(self, client: Client, kinds: Kinds) -> Iterator[Record]:
        if self.size > MAX_LINE_BYTES:
            raise InvalidInput(f"{self.path} is larger than {MAX_LINE_BYTES >> 20} MB, the limit")
        with open_content(self.path) as file:
            data = file.read()
        try:
            records = client.load_reader().parse_line(data, self.cursor, kinds)
            yield from (record for record in records if type(record) in kinds)
        except ValueError as error:
            message = f"{self.path} is not a whole {client.label} chat: {error}"
            raise InvalidInput(message) from error
        self.cursor.offset = len(data)


def _may_be_private(line: bytes) -> bool:
    """False for a blank line, and for whole JSON of an unknown schema with no private tag."""
    try:
        decode_json(_ANY, line)
    except (ValueError, RecursionError):
        return not line.isspace()
    return _PRIVATE_TAG.search(line) is not None


def _skip_to_line_end(file: BinaryIO) -> int:
    """Return the number of bytes skipped, or 0 if the file ends before the line does."""
    byte_count = 0
    while chunk := file.readline(2**20):
        byte_count += len(chunk)
        if chunk.endswith(b"\n"):
            return byte_count
    return 0
