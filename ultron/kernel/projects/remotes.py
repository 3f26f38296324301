"""Resolve remote URLs from git and SSH configuration files, without starting a subprocess."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from urllib.parse import unquote

from ultron.base.patterns import compile_lazily

ConfigEntry = tuple[str, str, str, str]
"""Section, subsection, key and value. The section and the key are lowercase."""

_MAX_INCLUDE_DEPTH = 4
_URL = compile_lazily(r"(?:([a-z+]+)://)?(?:[^/]*@)?([^/:]{2,})(?::\d+(?=/))?[:/]+(.+)", re.I)
_SECTION = compile_lazily(r'\s*\[([\w.-]+)(?:\s+"((?:\\.|[^"\\])*)")?\]')
_ASSIGNMENT = compile_lazily(r'\s*([\w-]+)\s*=\s*((?:"(?:\\.|[^"\\])*"|\\.|[^"\\#;])*)')
_SSH_OPTION = compile_lazily(r"^[ \t]*(host|match|hostname|include)[ \t=]+([^#\n]+)", re.I | re.M)
_EQUIVALENT_ORIGINS = [
    (r"(?:ssh|www)\.(github\.com/.+)", r"\1"),
    (r"(?:altssh|www)\.((?:gitlab\.com|bitbucket\.org)/.+)", r"\1"),
    (r"(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/(.+)", r"dev.azure.com/\1"),
    (r"([^./]+)\.visualstudio\.com/(?:defaultcollection/)?(.+)", r"dev.azure.com/\1/\2"),
    # Azure DevOps omits a project that has the repository's name.
    (r"(dev\.azure\.com/[^/]+)/_git/([^/]+)", r"\1/\2/\2"),
    (r"(dev\.azure\.com/.+)/_git/(.+)", r"\1/\2"),
    (r"([^/]*bitbucket[^/]*)/scm/([^/]+/[^/]+)", r"\1/\2"),
]


def normalize_origin(url: str) -> str | None:
    """Return `host/owner/name` for `url` as written, without credentials; None for a path."""
    match = _match_url(url)
    return _join_origin(match[2], match[3]) if match else None


def resolve_origin(url: str) -> str | None:
    """Like `normalize_origin`, with SSH host aliases and each provider's spellings resolved."""
    if not (match := _match_url(url)):
        return None
    is_ssh = "ssh" in (match[1] or "ssh").lower()
    host = _resolve_ssh_host(match[2]) if is_ssh else match[2]
    origin = unquote(_join_origin(host, match[3]))
    for pattern, replacement in _EQUIVALENT_ORIGINS:
        if equivalent := re.fullmatch(pattern, origin):
            origin = equivalent.expand(replacement)
    return origin


def has_host_alias(origin: str) -> bool:
    """Return whether the host of `origin` is neither a domain name nor an IPv4 address."""
    return not re.search(r"\.(?:[a-z]{2,}|\d+)$", origin.partition("/")[0])


def rewrite_url(url: str, git_directory: Path) -> str:
    """Apply the longest matching `url.*.insteadOf` of the user's and the repository's config."""
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    override = os.environ.get("GIT_CONFIG_GLOBAL")
    user_paths = [config_home / "git" / "config", Path.home() / ".gitconfig"]
    paths = [Path("/etc/gitconfig"), *([Path(override)] if override else user_paths)]
    rules = [
        (prefix, base)
        for path in (*paths, git_directory / "config")
        for section, base, key, prefix in read_git_config(path, git_directory)
        if (section, key) == ("url", "insteadof") and url.startswith(prefix)
    ]
    prefix, base = max(rules, key=lambda rule: len(rule[0]), default=("", ""))
    return base + url.removeprefix(prefix)


def read_git_config(
    path: Path, git_directory: Path | None = None, depth: int = 0
) -> Iterator[ConfigEntry]:
    """Yield the entries of `path`. Includes are followed only if `git_directory` is given."""
    section = subsection = ""
    for line in read_optional_text(path).replace("\\\n", "").splitlines():
        if header := _SECTION.match(line):
            section, subsection = header[1].lower(), _decode_value(header[2] or "")
        if not (assignment := _ASSIGNMENT.match(line, header.end() if header else 0)):
            continue
        key, value = assignment[1].lower(), _decode_value(assignment[2].strip())
        yield section, subsection, key, value
        if git_directory and key == "path" and depth < _MAX_INCLUDE_DEPTH:
            is_conditional = section == "includeif"
            if section == "include" or (
                is_conditional and _matches_gitdir(subsection, path, git_directory)
            ):
                included_path = path.parent / os.path.expanduser(value)
                yield from read_git_config(included_path, git_directory, depth + 1)


def read_optional_text(path: Path) -> str:
    """Return the stripped text of `path`, or "" if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except (OSError, ValueError):
        return ""


def _match_url(url: str) -> re.Match[str] | None:
    is_path = url.startswith((".", "/", "~", "file:")) or ":" not in url.partition("/")[0]
    return None if is_path else _URL.fullmatch(url.strip())


def _join_origin(host: str, path: str) -> str:
    return f"{host}/{path.rstrip('/').removesuffix('.git')}".lower()


def _decode_value(value: str) -> str:
    return re.sub(r'\\(.)|"', lambda match: match[1] or "", value)


def _matches_gitdir(condition: str, config_path: Path, git_directory: Path) -> bool:
    keyword, _, pattern = condition.partition(":")
    if pattern.endswith("/"):
        pattern += "*"
    if pattern.startswith(("~/", "./")):
        pattern = os.path.realpath(config_path.parent / os.path.expanduser(pattern))
    pattern = Path(pattern).as_posix() if os.path.isabs(pattern) else f"*/{pattern}"
    if keyword == "gitdir/i":
        return fnmatchcase(git_directory.as_posix().lower(), pattern.lower())
    return keyword == "gitdir" and fnmatchcase(git_directory.as_posix(), pattern)


def _resolve_ssh_host(host: str) -> str:
    # `ssh -G` would cost a subprocess on every prompt, and would run `Match exec` commands.
    paths = (Path.home() / ".ssh" / "config", Path("/etc/ssh/ssh_config"))
    host_names = (name for path in paths for name in _read_host_names(path, path.parent, host))
    return next(host_names, host).replace("%h", host)


def _read_host_names(path: Path, base_directory: Path, host: str, depth: int = 0) -> Iterator[str]:
    applies = True
    for keyword, value in _SSH_OPTION.findall(read_optional_text(path)):
        keyword = keyword.lower()
        arguments = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', value)]
        if keyword == "host":
            applies = _matches_host(host, arguments)
        elif keyword == "match":
            is_host_test = len(arguments) == 2 and arguments[0].lower() in ("host", "originalhost")
            applies = is_host_test and _matches_host(host, arguments[1].split(","))
        elif applies and keyword == "hostname":
            yield from arguments[:1]
        elif applies and depth < _MAX_INCLUDE_DEPTH:
            for pattern in arguments:
                for included in sorted(glob(str(base_directory / os.path.expanduser(pattern)))):
                    yield from _read_host_names(Path(included), base_directory, host, depth + 1)


def _matches_host(host: str, patterns: list[str]) -> bool:
    matching = [
        pattern for pattern in patterns if fnmatchcase(host.lower(), pattern.lstrip("!").lower())
    ]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)
