"""Reads the identity of a directory's repository from its git files."""

import os
import struct
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from ultron.base.files import get_file_signature
from ultron.kernel.projects.remotes import (
    normalize_origin,
    read_git_config,
    read_optional_text,
    resolve_origin,
    rewrite_url,
)

_MAX_CLONE_DEPTH = 4
_GIT_TIMEOUT_SECONDS = 10
# From statx(2).
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _STATX_BTIME_OFFSET = -100, 0x800, 256, 80


@dataclass(frozen=True, slots=True)
class Repository:
    checkout: Path
    """The root of the working tree that contains the directory."""
    git_directory: Path
    """The git directory that all its worktrees share."""
    remote_name: str | None = None
    remote: str | None = None
    """The main remote: `host/owner/name`, or the path of a local git directory."""
    origins: tuple[str, ...] = ()
    """The spellings of the hosted origin, canonical first. A local clone has its source's."""

    @property
    def main_checkout(self) -> Path:
        """The main working tree, which outlives linked ones."""
        return self.git_directory.parent if self.git_directory.name == ".git" else self.checkout

    @property
    def origin(self) -> str | None:
        return self.origins[0] if self.origins else None

    def is_clone(self) -> bool:
        first_entry = read_optional_text(self.git_directory / "logs" / "HEAD").partition("\n")[0]
        return "\tclone: " in first_entry

    def read_head_commit(self) -> str | None:
        return min(self._list_commits("--no-walk", "HEAD"), default=None)

    def read_root_commit(self) -> str | None:
        """Return None for a shallow clone, whose oldest commit is not a root."""
        if (self.git_directory / "shallow").exists():
            return None
        # First parents only, so that merging an unrelated history does not change the result.
        return min(self._list_commits("--first-parent", "--max-parents=0", "HEAD"), default=None)

    def find_commits(self, commits: Iterable[str | None]) -> frozenset[str]:
        """Return those of `commits` that the repository contains."""
        revisions = "".join(f"{commit}\n" for commit in sorted(set(filter(None, commits))))
        return self._list_commits("--no-walk", "--stdin", stdin=revisions) if revisions else _EMPTY

    def _list_commits(self, *arguments: str, stdin: str = "") -> frozenset[str]:
        names = ("HEAD", "logs/HEAD", "refs/heads", "reftable", "FETCH_HEAD", "shallow")
        state = tuple(get_file_signature(self.git_directory / name) for name in names)
        try:
            return _run_rev_list(self.git_directory, state, arguments, stdin)
        except OSError:
            return _EMPTY


_EMPTY: frozenset[str] = frozenset()


def list_enclosing_directories(directory: Path) -> list[Path]:
    """Return the directory and its parents, excluding shared ones such as the home directory."""
    user_directory = Path.home().resolve()
    temporary = (os.environ.get(name) for name in ("TMPDIR", "TEMP"))
    shared_directories = {
        user_directory,
        *user_directory.parents,
        *(user_directory / name for name in ("Desktop", "Documents", "Downloads")),
    }
    shared_directories |= {Path(path).resolve() for path in ("/tmp", *temporary) if path}
    directories = [directory]
    for parent in directory.parents:
        if parent.parent != parent and parent not in shared_directories:
            directories.append(parent)
    return directories


def find_repository(directory: Path) -> Repository | None:
    """Find the enclosing repository without a subprocess, since this runs on every prompt."""
    for checkout in list_enclosing_directories(directory):
        if git_directory := _find_common_directory(checkout):
            return read_repository(git_directory, checkout)
    return None


def read_branch(directory: Path) -> str | None:
    """Read the branch without running git. None for a detached HEAD, or outside a repository."""
    for checkout in list_enclosing_directories(directory):
        if head := read_optional_text(resolve_git_directory(checkout) / "HEAD").strip():
            return head.partition("ref: refs/heads/")[2] or None
    return None


def read_repository(
    git_directory: Path, checkout: Path | None = None, depth: int = 0
) -> Repository:
    """Read the repository whose common directory is `git_directory`."""
    checkout = checkout or (git_directory.parent if git_directory.name == ".git" else git_directory)
    urls: dict[str, str] = {}
    for section, name, key, value in read_git_config(git_directory / "config", git_directory):
        if (section, key) == ("remote", "url") and value:
            urls.setdefault(name, value)
    if not urls:
        return Repository(checkout, git_directory)
    name = min(urls, key=lambda name: (name != "origin", name == "upstream"))
    url = rewrite_url(urls[name], git_directory)
    spellings = (resolve_origin(url), resolve_origin(urls[name]), normalize_origin(urls[name]))
    if origins := tuple(dict.fromkeys(filter(None, spellings))):
        return Repository(checkout, git_directory, name, origins[0], origins)
    path = git_directory.parent / os.path.expanduser(url.removeprefix("file://"))
    source = _find_common_directory(path) or Path(os.path.realpath(path))
    if depth < _MAX_CLONE_DEPTH:
        origins = read_repository(source, depth=depth + 1).origins
    return Repository(checkout, git_directory, name, str(source), origins)


def list_superproject_repositories(directory: Path) -> list[Repository]:
    """Return the repositories that have `directory` in a submodule, innermost first."""
    superprojects = []
    inner = find_repository(directory)
    while inner and (outer := find_repository(inner.checkout.parent)):
        submodule_paths = (
            outer.checkout / value
            for section, _, key, value in read_git_config(outer.checkout / ".gitmodules")
            if (section, key) == ("submodule", "path")
        )
        if inner.checkout not in submodule_paths:
            break
        superprojects.append(inner := outer)
    return superprojects


def read_fingerprint(directory: Path) -> str | None:
    """Return a value that a rename of `directory` keeps and a copy or a replacement does not.

    None if there is no creation time: the inode number alone is reused after a deletion.
    """
    try:
        created_at = read_creation_time(directory)
        return f"{directory.stat().st_ino}:{created_at:.6f}" if created_at else None
    except OSError:
        return None


def read_creation_time(directory: Path) -> float | None:
    """Return the birth time, else the time of a file that `git init` writes only once."""
    try:
        birth_time = getattr(directory.stat(), "st_birthtime", 0) or _read_statx_btime(directory)
        return birth_time if birth_time > 0 else (directory / "description").stat().st_mtime
    except OSError:
        return None


def _read_statx_btime(path: Path) -> float:
    import ctypes

    statx, buffer = _load_statx(), ctypes.create_string_buffer(_STATX_SIZE)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, buffer):
        return 0
    (mask,) = struct.unpack_from("I", buffer)
    seconds, nanoseconds = struct.unpack_from("qI", buffer, _STATX_BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9) if mask & _STATX_BTIME else 0


@cache
def _load_statx() -> Callable[..., int] | None:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None


@lru_cache(maxsize=256)
def _run_rev_list(
    git_directory: Path, state: object, arguments: tuple[str, ...], stdin: str
) -> frozenset[str]:
    """Run `git rev-list`. `state` only invalidates the cache. Raises `OSError`."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # A partial clone would otherwise fetch a missing commit, and so write to the repository.
    environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    command = ["git", "--git-dir", str(git_directory), "rev-list", "--missing=allow-any"]
    try:
        result = subprocess.run(
            [*command, "--ignore-missing", *arguments],
            input=stdin.encode(),
            capture_output=True,
            env=environment,
            timeout=_GIT_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise TimeoutError(str(error)) from error
    return frozenset(result.stdout.decode().split())


def resolve_git_directory(checkout: Path) -> Path:
    """Return the git directory of `checkout` itself, which holds its HEAD. It may not exist."""
    pointer = read_optional_text(checkout / ".git")
    return checkout / (pointer.removeprefix("gitdir:").strip() if pointer else ".git")


def _find_common_directory(checkout: Path) -> Path | None:
    git = resolve_git_directory(checkout)
    if os.path.isdir(git):
        return (git / read_optional_text(git / "commondir")).resolve()
    is_bare = all(os.path.exists(checkout / name) for name in ("HEAD", "objects", "refs"))
    return checkout.resolve() if is_bare and checkout.name != ".git" else None
