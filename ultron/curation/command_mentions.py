"""Finds package scripts and make, just, mise and task targets in text, and their definitions."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import yaml

from ultron.base.errors import InvalidInput
from ultron.base.files import read_text
from ultron.curation.checkout import Checkout

# A command starts a code span, a line of a code block, or follows a shell operator. Only
# `PROGRAM run` is recognized in prose, where "make" and "just" are ordinary words.
_COMMAND = re.compile(
    r"""(?: (?:^|[`;|&])[ \t]{0,8}(?:\$[ ])?(?:[A-Z_]+=\S*[ ]){0,4} | (?=\b\w{1,4}[ ]run[ ]) )
    (?P<command>(?P<program>npm|pnpm|yarn|bun|composer|make|just|mise|task)
      (?P<run>[ ]run(?:-script)?(?=[ ]\w))?[ ](?P<target>[A-Za-z](?:[\w:-]*\w)?))
    (?=$|[\s`,;)]|\.(?!\S)) (?=(?P<arguments>[^`\n;|&]{0,200}))""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_OTHER_PROJECT = re.compile(r"(?<!\S)(?:-[Cfdg]\b|--(?:file|dir|prefix|cwd|justfile|if-present))")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
# Without `run`, any other name may be a subcommand or an installed executable.
_SCRIPT_NAME = re.compile(r".+:.+|build|dev|e2e|format|lint|start|test|type-?check")
_ANY_TARGET = "*"


class CommandMention(NamedTuple):
    command: str
    runner: str
    target: str


def find_command_mentions(text: str) -> Iterator[CommandMention]:
    for match in _COMMAND.finditer(text):
        program, target, has_run = match["program"], match["target"], bool(match["run"])
        is_code = text.count("`", 0, match.start("command")) % 2 == 1
        if program in ("make", "just", "task"):
            is_target, target = is_code, "run" if has_run else target
        elif has_run:
            # Yarn and Bun also run executables and files; prose continues with any word.
            is_exact = is_code and program not in ("yarn", "bun")
            is_target = is_exact or bool(_SCRIPT_NAME.fullmatch(target))
        elif program in ("pnpm", "yarn"):
            is_target = is_code and bool(_SCRIPT_NAME.fullmatch(target))
        else:
            is_target = is_code and match["command"] == "npm test"
        if is_target and not _OTHER_PROJECT.search(match["arguments"]):
            runner = "npm" if program in _PACKAGE_MANAGERS else program
            yield CommandMention(match["command"], runner, target)


def _read_scripts(path: Path) -> list[str]:
    return list(json.loads(read_text(path)).get("scripts") or ())


def _read_make_targets(path: Path) -> list[str]:
    text = read_text(path).replace("\\\n", " ")
    includes = " ".join(re.findall(r"(?m)^[-s]?include[ \t]+([^#\n]+)", text)).split()
    has_unknown_include = any(
        not (name.endswith(".mk") and (path.parent / name).is_file()) and ".env" not in name
        for name in includes
    )
    if has_unknown_include or "$(eval" in text or ".DEFAULT:" in text:
        return [_ANY_TARGET]
    rules = " ".join(re.findall(r"(?m)^(?!\t)([^:=#\n]+):(?!:*=)", text))
    patterns = re.sub(r"\$[({][^)}]*[)}]|%", "*", rules).split()
    # `$(BINARY):` would match every name. Commands that it may expand to are declared phony.
    phony = " ".join(re.findall(r"(?m)^\.PHONY[ \t]*:(.*)", text))
    is_open = "$" in phony or "%" in rules.split()
    values = " ".join(re.findall(r"(?m)^\w+[ \t]*[:?+]*=(.*)", text)) if "*" in patterns else ""
    return [name for name in patterns if name != _ANY_TARGET or is_open] + [
        value for value in values.split() if _ANY_TARGET not in value
    ]


def _read_just_recipes(path: Path) -> list[str]:
    text = read_text(path)
    if re.search(r"(?m)^(?:set fallback|import\b(?!.*\.just['\"]))", text):
        return [_ANY_TARGET]
    names = re.findall(r"(?m)^(?:alias +|mod\?? +|@)?([\w-]+)", text)
    return [*names, *(f"{name}::*" for name in names)]


def _read_mise_tasks(path: Path) -> list[str]:
    config = tomllib.loads(read_text(path))
    if "task_config" in config:
        return [_ANY_TARGET]
    return _list_task_names(config.get("tasks") or {}, "alias")


def _read_taskfile_tasks(path: Path) -> list[str]:
    config = yaml.safe_load(read_text(path))
    includes = config.get("includes") or {}
    if any(isinstance(each, dict) and each.get("flatten") for each in includes.values()):
        return [_ANY_TARGET]
    namespaces = _list_task_names(includes, "aliases")
    tasks = _list_task_names(config.get("tasks") or {}, "aliases")
    return [*tasks, *namespaces, *(f"{name}:*" for name in namespaces)]


def _list_task_names(tasks: dict[str, object], alias_key: str) -> list[str]:
    names = list(tasks)
    for task in tasks.values():
        aliases = task.get(alias_key, []) if isinstance(task, dict) else []
        names += [aliases] if isinstance(aliases, str) else aliases
    return names


_MANIFESTS: dict[str, tuple[tuple[str, ...], Callable[[Path], list[str]]]] = {
    "npm": (("package.json",), _read_scripts),
    "composer": (("composer.json",), _read_scripts),
    "make": (("[Mm]akefile", "GNUmakefile", "*.mk"), _read_make_targets),
    "just": (("[Jj]ustfile", ".justfile", "*.just"), _read_just_recipes),
    "mise": (("mise*.toml", ".mise*.toml"), _read_mise_tasks),
    "task": (("[Tt]askfile*.y*ml",), _read_taskfile_tasks),
}
_MISE_DIRECTORIES = ("mise", ".mise", ".config/mise")
_MISE_TASK_DIRECTORIES = ("mise-tasks", ".mise-tasks", *(f"{d}/tasks" for d in _MISE_DIRECTORIES))


def list_target_patterns(checkout: Checkout, runner: str) -> list[str]:
    """Return globs for the targets of `runner` in every package. `*` if they cannot be listed."""
    names, read_targets = _MANIFESTS[runner]
    paths = [checkout.root / path for path in checkout.paths.find_by_name(*names)]
    patterns = []
    if runner == "make" and checkout.paths.find_by_name("CMakeLists.txt", "Makefile.[ai][mn]"):
        return [_ANY_TARGET]
    if runner == "mise":
        configs = (checkout.root / name / "config.toml" for name in _MISE_DIRECTORIES)
        paths += filter(Path.is_file, configs)
        for directory in (checkout.root / name for name in _MISE_TASK_DIRECTORIES):
            for file in directory.rglob("*"):
                patterns.append(":".join(file.relative_to(directory).with_suffix("").parts))
    if not (paths or patterns or checkout.deleted_paths.find_by_name(*names)):
        return [_ANY_TARGET]
    try:
        return patterns + [str(target) for path in paths for target in read_targets(path)]
    except (InvalidInput, ValueError, AttributeError, TypeError, RecursionError, yaml.YAMLError):
        return [_ANY_TARGET]


def has_target(patterns: list[str], target: str) -> bool:
    return any(fnmatchcase(target, pattern) for pattern in patterns)
