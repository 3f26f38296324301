"""The files that a checkout has, ignores and has deleted."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from ultron.kernel.projects.remotes import read_git_config, read_optional_text

_SKIPPED_DIRECTORIES = {".git", ".venv", "venv", "node_modules", "__pycache__", "target"}
_GIT_TIMEOUT_SECONDS = 10


class PathIndex:
    """Paths and their directories, matched by suffix: a mention may be relative to any of them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths_by_name: dict[str, set[str]] = {}
        for path in paths:
            while path:
                parent, _, name = path.rpartition("/")
                self._paths_by_name.setdefault(name, set()).add(path)
                path = parent

    def __contains__(self, suffix: str) -> bool:
        paths = self._paths_by_name.get(suffix.rpartition("/")[2], ())
        return any(f"/{path}".endswith(f"/{suffix}") for path in paths)

    def find_by_name(self, *patterns: str) -> list[str]:
        """Return the paths whose last component matches one of the globs `patterns`."""
        return sorted(
            path
            for name, paths in self._paths_by_name.items()
            if any(fnmatchcase(name, pattern) for pattern in patterns)
            for path in paths
        )


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def is_available(self) -> bool:
        """False for a missing, unreadable or empty `root`, such as an unused mount point."""
        try:
            return any(name != ".git" for name in os.listdir(self.root))
        except OSError:
            return False

    @cached_property
    def paths(self) -> PathIndex:
        """The paths on disk, and those that a sparse checkout leaves out."""
        paths = [entry[2:] for entry in self._run_git("ls-files", "-t") if entry.startswith("S ")]
        for directory, subdirectories, names in os.walk(self.root):
            prefix = Path(directory).relative_to(self.root).as_posix()
            paths += (f"{prefix}/{name}".removeprefix("./") for name in (*subdirectories, *names))
            subdirectories[:] = set(subdirectories) - _SKIPPED_DIRECTORIES
        return PathIndex(paths)

    @cached_property
    def has_history(self) -> bool:
        return bool(self._run_git("log", "-1", "--format=%H"))

    @cached_property
    def deleted_paths(self) -> PathIndex:
        """The paths that a commit of this branch, the index or the working tree deleted."""
        options = ("--diff-filter=D", "--no-renames", "--name-only", "--relative")
        committed = self._run_git("log", "--format=", *options)
        return PathIndex([*committed, *self._run_git("diff-index", *options, "HEAD")])

    def has_path(self, path: str) -> bool:
        return os.path.lexists(self.root / path) or path in self.paths

    def is_external(self, path: str) -> bool:
        """Whether `path` is ignored or in a submodule, so that its absence shows nothing."""
        return path.startswith(self._submodule_prefixes) or any(
            spec.match_file(path.removeprefix(prefix))
            for prefix, spec in self._ignore_specs
            # A cache directory ignores `*`, which must not apply to paths outside it.
            if path.startswith(prefix) or not spec.match_file("unrelated")
        )

    @cached_property
    def _submodule_prefixes(self) -> tuple[str, ...]:
        entries = read_git_config(self.root / ".gitmodules")
        return tuple(f"{value}/" for _, _, key, value in entries if key == "path")

    @cached_property
    def _ignore_specs(self) -> list[tuple[str, GitIgnoreSpec]]:
        paths = self.paths.find_by_name(".gitignore")
        files = [(path.removesuffix(".gitignore"), path) for path in paths]
        specs = []
        for prefix, path in [*files, ("", ".git/info/exclude")]:
            lines = read_optional_text(self.root / path).splitlines()
            specs.append((prefix, GitIgnoreSpec.from_lines(filter(_is_valid_pattern, lines))))
        return specs

    def _run_git(self, subcommand: str, *arguments: str) -> list[str]:
        """Return the NUL-separated output, or nothing if git fails."""
        environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
        environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        options = ["-c", "core.fsmonitor=false", "-c", "log.showSignature=false"]
        with suppress(OSError, subprocess.SubprocessError):
            output = subprocess.run(
                ["git", "--no-optional-locks", *options, subcommand, "-z", *arguments],
                cwd=self.root,
                env=environment,
                capture_output=True,
                check=True,
                timeout=_GIT_TIMEOUT_SECONDS,
            ).stdout
            return [entry for entry in os.fsdecode(output).split("\0") if entry]
        return []


def _is_valid_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
