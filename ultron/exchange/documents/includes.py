"""Resolves the `@path` includes of a document, inside its repository."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ultron.base.errors import UltronError
from ultron.base.files import get_file_signature, read_text
from ultron.capture.instruction_files import INCLUDE, list_include_names
from ultron.exchange.documents import markdown
from ultron.exchange.documents.locations import INSTRUCTION_FILENAMES, SUFFIXES
from ultron.exchange.documents.source_text import MAX_FILE_BYTES, load_document
from ultron.kernel.context import Context


def resolve_includes(body: str, path: Path, root: Path) -> tuple[Path, ...]:
    """Return the prose files that `body` includes. Source code and data are not documents."""
    if "@" not in body:
        return ()
    return _resolve_names(list_include_names(markdown.remove_comments(body)), path, root)


def follow_includes(context: Context, paths: Iterable[Path], root: Path) -> list[Path]:
    """Return `paths` and what they include, transitively, with one path for each real file."""
    pending = sorted(paths, key=os.path.islink)
    files: dict[tuple[int, int] | Path, Path] = {}
    for path in pending:
        status = path.stat() if os.path.isfile(path) else None
        identity = (status.st_dev, status.st_ino) if status and status.st_ino else path
        if status is None or identity in files:
            continue
        files[identity] = path
        with suppress(UltronError):  # `read_document` reports a malformed file
            # Few files include another, so only those are redacted and parsed.
            if _resolve_names(_scan_names(path, get_file_signature(path)), path, root):
                pending += resolve_includes(load_document(context, path)[1].text, path, root)
    return list(files.values())


def is_inside(path: Path, root: Path) -> bool:
    """Return whether `path` is below `root` after resolving symbolic links."""
    real_path, real_root = (os.path.join(os.path.realpath(item), "") for item in (path, root))
    return real_path.startswith(real_root)


@lru_cache(maxsize=4096)
def _scan_names(path: Path, _signature: object) -> tuple[str, ...]:
    text = read_text(path, limit=MAX_FILE_BYTES)
    names = (name for line in text.split("\n") if "@" in line for name in INCLUDE.findall(line))
    return tuple(filter(None, names))


def _resolve_names(names: Iterable[str], path: Path, root: Path) -> tuple[Path, ...]:
    targets = []
    for name in dict.fromkeys(names):
        if not name.lower().endswith((*SUFFIXES, ".txt")) and name not in INSTRUCTION_FILENAMES:
            continue
        if name.endswith(".txt") and name.rpartition("/")[2].startswith(("requirements", "CMake")):
            continue
        # Cursor resolves a name against the repository's root.
        for directory in (path.parent, root) if path.suffix == ".mdc" else (path.parent,):
            target = Path(os.path.normpath(directory / name))
            if target.is_relative_to(root) and os.path.isfile(target) and is_inside(target, root):
                targets.append(target)
                break
    return tuple(dict.fromkeys(target for target in targets if target != path))
