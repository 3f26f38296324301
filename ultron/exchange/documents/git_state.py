"""Detects the states of a checkout in which its files are not those of the followed branch."""

import io
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ultron.base.files import get_file_signature
from ultron.exchange.documents.registry import Source
from ultron.kernel.projects.remotes import read_optional_text
from ultron.kernel.projects.repository import read_branch, resolve_git_directory

_OPERATIONS = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "index.lock": "a git command",
}
_MAX_STASH_COUNT = 20
_GIT_TIMEOUT_SECONDS = 10


def select_branch(source: Source, *, is_import: bool = False) -> str | None:
    """Return the branch to follow. It changes if it is deleted, or the default one is imported."""
    if source.repository is None:
        return None
    repository, current = Path(source.repository), read_branch(Path(source.root))
    if current is None or current == source.branch:
        return source.branch
    if source.branch is None or not _has_branch(repository, source.branch):
        return current
    remote_head = read_optional_text(repository / "refs/remotes/origin/HEAD").strip()
    default = remote_head.partition("refs/remotes/origin/")[2]
    is_default = current in ([default] if default else ["main", "master"])
    return current if is_import and is_default else source.branch


def find_pause_reason(source: Source) -> str | None:
    if source.repository is None:
        return None
    git_directory = resolve_git_directory(Path(source.root))
    for name, operation in _OPERATIONS.items():
        if (git_directory / name).exists():
            return f"{operation} is in progress"
    if (current := read_branch(Path(source.root))) is None:
        return "HEAD is detached"
    followed = select_branch(source)
    return None if current == followed else f"{current} is checked out, and {followed} is followed"


def is_removed_worktree(source: Source) -> bool:
    """Return whether git no longer lists the linked worktree `source.root`."""
    if source.repository is None or os.path.exists(Path(source.root, ".git")):
        return False
    repository = Path(source.repository)
    pointers = (read_optional_text(path) for path in repository.glob("worktrees/*/gitdir"))
    roots = {str(repository.parent), *(os.path.dirname(path.strip()) for path in pointers)}
    return repository.is_dir() and os.path.realpath(source.root) not in roots


def find_stashed_files(source: Source, modified_at: Mapping[str, float]) -> set[str]:
    """Return the files that differ from their last read revision only because of a `git stash`.

    `modified_at` maps each path to that revision's modification time.
    """
    if source.repository is None or not modified_at:
        return set()
    queries = [
        (path, commit, Path(path).relative_to(source.root).as_posix())
        for commit, stashed_at in _list_stashes(Path(source.repository))
        for path, timestamp in modified_at.items()
        if timestamp <= stashed_at and Path(path).is_relative_to(source.root) and "\n" not in path
    ]
    # A stash's first parent is its base, and its third holds the untracked files.
    names = [f"{commit}{ref}:{name}" for _, commit, name in queries for ref in ("^1", "", "^3")]
    blobs = _read_blobs(source.repository, names)
    stashed = set()
    for index, (path, _, _) in enumerate(queries):
        base, tracked, untracked = blobs[3 * index : 3 * index + 3]
        if (tracked != base or untracked is not None) and _read_working_file(path) == base:
            stashed.add(path)
    return stashed


def _has_branch(repository: Path, branch: str) -> bool:
    reference = f"refs/heads/{branch}"
    packed = read_optional_text(repository / "packed-refs").split()
    return (repository / reference).is_file() or reference in packed


def _list_stashes(repository: Path) -> list[tuple[str, float]]:
    """Return the commit and timestamp of the latest stashes, from their reflog."""
    reflog = repository / "logs/refs/stash"
    lines = read_optional_text(reflog).split("\n")
    entries = [line.partition("\t")[0].split() for line in lines if line]
    stashes = [
        (fields[1], float(fields[-2]) + 1)  # rounded up: it has whole seconds
        for fields in entries[-_MAX_STASH_COUNT:]
        if len(fields) > 3 and fields[-2].isdigit()
    ]
    if stashes and (signature := get_file_signature(reflog)):
        stashes[-1] = (stashes[-1][0], signature[0] / 1e9)
    return stashes


def _read_blobs(repository: str, names: list[str]) -> list[bytes | None]:
    """Return the content of each object in `names` with LF line endings; None if it is missing."""
    if not names:
        return []
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    try:
        output = subprocess.run(
            ["git", "--git-dir", repository, "cat-file", "--batch=%(objectsize)"],
            input=os.fsencode("\n".join(names) + "\n"),
            capture_output=True,
            env=environment,
            timeout=_GIT_TIMEOUT_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        output = b""
    stream = io.BytesIO(output)
    blobs: list[bytes | None] = []
    for _ in names:
        size = stream.readline().strip()
        content = stream.read(int(size) + 1)[:-1] if size.isdigit() else None
        blobs.append(content and content.replace(b"\r\n", b"\n"))
    return blobs


def _read_working_file(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes().replace(b"\r\n", b"\n")
    except OSError:
        return None
