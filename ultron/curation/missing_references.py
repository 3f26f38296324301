"""Lists the paths, scripts and targets that a statement relies on and its checkout lacks."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from ultron.base.files import get_data_path, read_toml
from ultron.curation.checkout import Checkout
from ultron.curation.command_mentions import find_command_mentions, has_target, list_target_patterns
from ultron.curation.file_mentions import find_directory_mentions, find_file_mentions
from ultron.curation.statements import load_cues
from ultron.kernel.projects.repository import find_repository

_CODE_OR_PATH = re.compile(r"(?<!`)`[^`\n]+`|(?<![\w./-])[\w.-]*+/[\w./-]*\w")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?]\s|[。！？]|\n\s*(?:[-*+]|\d+\.) ")
_CLAUSE_END = re.compile(r"[;；]|, (?=use|run|see)|\b(?:but|because)\b")
_CONTEXT_CHARACTERS = 400


@cache
def _load_rules() -> dict[str, Any]:
    return read_toml(get_data_path("triage/references.toml"))


@cache
def _compile_rule(name: str) -> re.Pattern[str]:
    patterns = _load_rules()[name] + (load_cues()["denial"] if name == "exempt_prefix" else [])
    return re.compile("|".join(patterns), re.IGNORECASE)


class ReferenceChecker:
    """Reads each checkout once, so an instance serves one scan."""

    def __init__(self) -> None:
        self._get_checkout = cache(Checkout)
        self._find_repository = cache(find_repository)
        self._list_target_patterns = cache(list_target_patterns)

    def list_missing(self, text: str, directory: str, origin: str | None = None) -> list[str]:
        """Check `text`, from the file `origin` if any, against the checkout in `directory`."""
        checkout = self._get_checkout(self._select_root(Path(directory), origin))
        if not checkout.is_available:
            return []
        text = _compile_rule("historical").sub(" ", text)
        paths = [*find_file_mentions(text), *find_directory_mentions(text)]
        missing = [path for path in paths if _is_path_missing(checkout, path)]
        missing += (
            mention.command
            for mention in find_command_mentions(text)
            if not has_target(self._list_target_patterns(checkout, mention.runner), mention.target)
            and not (mention.runner == "make" and checkout.has_path(mention.target))
        )
        return [name for name in dict.fromkeys(missing) if _is_asserted(text, name)]

    def _select_root(self, directory: Path, origin: str | None) -> Path:
        """Prefer the worktree that contains `origin`, which may be on another branch."""
        if origin and Path(origin).is_absolute():
            source, project = map(self._find_repository, (Path(origin).parent, directory))
            if source and project and source.git_directory == project.git_directory:
                return source.checkout
        return directory


def _is_path_missing(checkout: Checkout, mention: str) -> bool:
    path = mention.rstrip("/")
    directories = mention.split("/")[:-1]
    is_generated = not set(directories).isdisjoint(_load_rules()["generated_directories"])
    if is_generated or checkout.has_path(path) or checkout.is_external(mention):
        return False
    if path in checkout.deleted_paths:
        return True
    # `origin/main` and `lib/utils` (an import) are not paths unless the history shows it.
    if not (mention.endswith("/") or find_file_mentions(f"`{path}`")):
        return False
    # A path that was never committed may belong to a user, a dependency or another repository.
    if checkout.has_history or mention.endswith("/"):
        parent = path.rpartition("/")[0]
        return bool(parent) and parent[0] != "." and (checkout.root / parent).is_dir()
    return True


def _is_asserted(text: str, name: str) -> bool:
    """Whether every sentence of `text` that mentions `name` presumes that it exists."""
    if re.search(_load_rules()["placeholder"], name, re.IGNORECASE):
        return False
    prose = _CODE_OR_PATH.sub(lambda match: "_" * len(match[0]), text)
    for match in re.finditer(re.escape(name), text):
        start, end = match.span()
        before = _SENTENCE_END.split(prose[max(0, start - _CONTEXT_CHARACTERS) : start])[-1]
        after = _SENTENCE_END.split(prose[end : end + _CONTEXT_CHARACTERS])[0]
        is_written = re.search(
            r"(?:>|-o|--out\w*|\btouch|\bmkdir(?: -p)?)[ =]$", text[:start][-12:]
        )
        if (
            is_written
            or _compile_rule("exempt_sentence").search(f"{before} {after}")
            or _compile_rule("exempt_prefix").search(_CLAUSE_END.split(before)[-1])
        ):
            return False
    return True
