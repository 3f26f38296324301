"""Plans and applies the changes that make a working tree hold the shared memories."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ultron.base.errors import Conflict, InvalidInput, UltronError
from ultron.base.files import write_atomic
from ultron.base.validation import check_options, to_strings
from ultron.curation.bulk import Selection
from ultron.exchange.documents.team_format import build_entry, compute_digest, get_key
from ultron.exchange.documents.team_targets import TARGETS, Target, open_target, read_bytes
from ultron.kernel.context import Context, ProjectRef
from ultron.kernel.evidence import get_evidence
from ultron.kernel.memory import SHAREABLE, Memory
from ultron.kernel.projects.repository import find_repository

Action = Literal["add", "update", "remove", "unchanged", "skip"]


class SharedCopy(NamedTuple):
    """A row of `shared_copies`."""

    root: str
    target: str
    key: str
    memory_id: str
    digest: str
    is_author: bool


@dataclass(frozen=True, slots=True)
class ShareChange:
    action: Action
    memory_id: str
    path: str
    """Relative to the working tree."""
    content: str | None = None
    """The entry that `add` or `update` writes."""
    reason: str | None = None


@dataclass(slots=True)
class SharePlan:
    root: Path
    changes: list[ShareChange] = field(default_factory=list)
    files: dict[Path, tuple[bytes | None, bytes | None]] = field(default_factory=dict)
    """The content before and after, by path. None means that the file is absent."""
    saved_copies: list[SharedCopy] = field(default_factory=list)
    deleted_copies: list[SharedCopy] = field(default_factory=list)

    @property
    def has_writes(self) -> bool:
        return bool(self.files)


def share_memories(
    context: Context,
    ids: str | Iterable[str] = (),
    *,
    selection: Selection | None = None,
    project: ProjectRef = None,
    targets: str | Iterable[str] = (),
    remove: str | Iterable[str] = (),
    dry_run: bool = False,
    **filters: Any,
) -> list[ShareChange]:
    """Plan and apply. `filters` are the fields of a `Selection`, which replaces `selection`."""
    check_options(filters, tuple(Selection.__dataclass_fields__))
    for name in filters.keys() & {"kinds", "sources", "tags"}:
        filters[name] = tuple(to_strings(name, filters[name]))
    selection = Selection(**filters) if filters else selection
    plan = plan_share(
        context, ids, selection=selection, project=project, targets=targets, remove=remove
    )
    if not dry_run:
        apply_share(context, plan)
    return plan.changes


def plan_share(
    context: Context,
    ids: str | Iterable[str] = (),
    *,
    selection: Selection | None = None,
    project: ProjectRef = None,
    targets: str | Iterable[str] = (),
    remove: str | Iterable[str] = (),
) -> SharePlan:
    """Plan to share `ids` and `selection`, unshare `remove`, and refresh what is shared already.

    Without `targets`, new entries go to `team`, and every target is refreshed.
    """
    project_id, root = _resolve_working_tree(context, project)
    named, removed = (
        [context.memories.get(context.memories.complete(id_)) for id_ in to_strings(name, values)]
        for name, values in (("ids", ids), ("remove", remove))
    )
    for memory in named:
        if reason := _find_unshareable_reason(memory, project_id):
            raise InvalidInput(f"Memory {memory.id} cannot be shared: {reason}")
    shareable = context.memories.where(
        f"{SHAREABLE} AND project = :project ORDER BY number",
        {"now": time.time(), "project": project_id},
    )
    selected = [*named, *_select_memories(context, shareable, selection)]
    planner = _Planner(
        context,
        SharePlan(root),
        project_id,
        # A later memory with the same key is an approved edit of the earlier one.
        current={get_key(memory): memory for memory in shareable},
        named_keys=set(map(get_key, named)),
        removed_keys=set(map(get_key, removed)),
    )
    copies = list_copies(
        context,
        "root = ? OR memory_id IN (SELECT id FROM memories WHERE project = ?)",
        [str(root), project_id],
    )
    target_names = to_strings("targets", targets)
    requested = [open_target(context, root, name) for name in target_names or ["team"]]
    opened = {target.name: target for target in requested}
    for name in () if target_names else {copy.target for copy in copies} - opened.keys():
        target = open_target(context, root, name)
        opened.setdefault(target.name, target)
    for name in sorted(opened, key=TARGETS.index):
        is_requested = any(target.name == name for target in requested)
        planner.plan_target(
            opened[name],
            set(map(get_key, selected)) if is_requested else set(),
            [copy for copy in copies if copy.target == name],
        )
    return planner.plan


def apply_share(context: Context, plan: SharePlan) -> None:
    """Write `plan`. Raises `Conflict` if a file or a memory's visibility changed since planning."""
    for path, (expected, _) in plan.files.items():
        if read_bytes(path) != expected:
            raise Conflict(f"{path} changed after the preview; nothing was written")
    for memory in context.memories.many(copy.memory_id for copy in plan.saved_copies).values():
        if reason := _find_unshareable_reason(memory, memory.project):
            raise Conflict(f"Memory {memory.id} changed after the preview: {reason}")
    # New rows are committed first, so that a forget finds the files of an interrupted run.
    _save_copies(context, "IGNORE", [copy._replace(digest="") for copy in plan.saved_copies])
    for path, (_, content) in plan.files.items():
        _write_file(path, content)
    _save_copies(context, "REPLACE", plan.saved_copies)
    _delete_copies(context, plan.deleted_copies)


def list_copies(
    context: Context, condition: str, params: Sequence[object] = ()
) -> list[SharedCopy]:
    rows = context.store.query(f"SELECT * FROM shared_copies WHERE {condition}", params)
    return [SharedCopy(*row) for row in rows]


def retract_private(context: Context) -> list[str]:
    """Remove the entries of private memories. Returns the locations of the remaining copies."""
    condition = "memory_id IN (SELECT id FROM memories WHERE sensitivity = 'private')"
    return _retract_copies(context, list_copies(context, condition), keep_failed=True)


def retract_forgotten(context: Context) -> list[str]:
    """Remove the entries of forgotten memories. Returns the locations of the remaining copies."""
    condition = "memory_id IN (SELECT id FROM memories WHERE status = 'forgotten')"
    return _retract_copies(context, list_copies(context, condition), keep_failed=False)


def _retract_copies(context: Context, copies: list[SharedCopy], *, keep_failed: bool) -> list[str]:
    remaining = []
    for copy in copies:
        # An entry that was written in a linked worktree may since be merged into the main one.
        project_id = context.memories.get(copy.memory_id).project
        project = context.projects.find(project_id) if project_id else None
        roots = {copy.root, project.folder if project and project.folder else copy.root}
        digests = {other.digest for other in copies if other.key == copy.key and other.is_author}
        failures = [
            location for root in sorted(roots) for location in _remove(context, root, copy, digests)
        ]
        remaining += [*failures, f"the git history of {copy.root} and its clones, if committed"]
        if not (failures and keep_failed):
            _delete_copies(context, [copy])
    return list(dict.fromkeys(remaining))


def _remove(context: Context, root: str, copy: SharedCopy, digests: set[str]) -> list[str]:
    """Remove the entry from `root` if its digest is in `digests`. Otherwise return its location."""
    try:
        target = open_target(context, Path(root), copy.target)
        if (content := target.read_entry(copy.key)) is None:
            return []
        if compute_digest(content) not in digests:
            return [f"{target.get_path(copy.key)}, which someone else wrote or edited"]
        for path, data in target.build_files({copy.key: None}).items():
            _write_file(path, data)
    except (UltronError, OSError) as error:
        return [f"the entry {copy.key} in {root} ({error})"]
    return []


@dataclass(slots=True)
class _Planner:
    context: Context
    plan: SharePlan
    project_id: str | None
    current: dict[str, Memory]
    """The shareable memories, by key."""
    named_keys: set[str]
    removed_keys: set[str]

    def plan_target(
        self, target: Target, selected_keys: set[str], copies: list[SharedCopy]
    ) -> None:
        root = self.plan.root
        # This working tree's row takes precedence over that of another clone.
        by_key = {copy.key: copy for copy in sorted(copies, key=lambda c: c.root == str(root))}
        contents: dict[str, str | None] = {}
        for key in sorted(selected_keys | by_key.keys()):
            copy = by_key.get(key)
            memory = self.current.get(key) or self.context.memories.get(by_key[key].memory_id)
            reason = _find_unshareable_reason(memory, self.project_id)
            reason = "unshared" if key in self.removed_keys else reason
            content: str | None = None
            action: Action | None = None
            try:
                existing = target.read_entry(key)
            except InvalidInput as error:
                action, reason = "skip", str(error)
            else:
                if reason:
                    action, reason = self._plan_removal(target, memory, existing, copy, reason)
                elif existing or key in selected_keys or (copy and copy.root == str(root)):
                    action, content, reason = self._plan_write(target, memory, existing, copy)
            if action in ("add", "update", "remove"):
                contents[key] = content
            if action:
                path = target.get_path(key).relative_to(root).as_posix()
                self.plan.changes.append(ShareChange(action, memory.id, path, content, reason))
        for file, data in target.build_files(contents).items():
            self.plan.files[file] = (read_bytes(file), data)

    def _plan_write(
        self, target: Target, memory: Memory, existing: str | None, copy: SharedCopy | None
    ) -> tuple[Action, str | None, str | None]:
        root, key = str(self.plan.root), get_key(memory)
        content = self._render_memory(target, memory)
        if existing is None:
            if copy and copy.root == root and copy.digest and key not in self.named_keys:
                return "skip", None, "deleted in the repository; share it by id to write it again"
            if memory.origin == str(target.get_path(key)) and target.name != "team":
                return "skip", None, "it was imported from this file"
        elif existing != content and not self._is_known(target, memory, existing, copy):
            return "skip", None, "edited in the repository; review that edit first"
        is_author = existing is None or bool(copy and copy.is_author)
        self.plan.saved_copies.append(
            SharedCopy(root, target.name, key, memory.id, compute_digest(content), is_author)
        )
        if existing == content:
            return "unchanged", None, None
        return "add" if existing is None else "update", content, None

    def _plan_removal(
        self,
        target: Target,
        memory: Memory,
        existing: str | None,
        copy: SharedCopy | None,
        reason: str,
    ) -> tuple[Action | None, str]:
        if copy is None:
            return None, reason
        if existing and copy.is_author and not self._is_known(target, memory, existing, copy):
            return "skip", f"{reason}, but the entry was edited in the repository"
        # The row outlives the entry, which another branch or clone may still have.
        if existing is None and reason != "unshared":
            return None, reason
        if reason == "unshared" or not copy.is_author:
            self.plan.deleted_copies.append(copy)
        if existing and not copy.is_author:
            return "skip", f"{reason}, but someone else wrote the entry"
        if existing and reason != "unshared":
            self.plan.deleted_copies.append(copy)
        return "remove" if existing else None, reason

    def _is_known(
        self, target: Target, memory: Memory, existing: str, copy: SharedCopy | None
    ) -> bool:
        """Return whether `existing` is what `copy` recorded, or a later revision of `memory`."""
        digest = compute_digest(existing)
        if copy and digest == copy.digest:
            return True
        for _, revision in reversed(self.context.memories.history(memory.id)):
            revision_digest = compute_digest(self._render_memory(target, revision))
            if revision_digest == digest:
                return True
            # An earlier revision in this working tree may be a teammate's revert.
            if copy and copy.root == str(self.plan.root) and revision_digest == copy.digest:
                break
        return False

    def _render_memory(self, target: Target, memory: Memory) -> str:
        if not memory.text:  # forgotten
            return ""
        return target.render_entry(build_entry(self.context, memory, self.plan.root))


def _resolve_working_tree(context: Context, project: ProjectRef) -> tuple[str | None, Path]:
    """Prefer the working tree that `project` or the working directory is in to the first clone."""
    directories = [Path.cwd()]
    project_id = context.resolve_project_id(project)
    if project is not None:
        registered = context.projects.require(project) if not project_id else None
        project_id = registered.id if registered else str(project_id)
        directory = context.projects.get(project_id).folder
        directories = [Path(project), *directories, *([Path(directory)] if directory else [])]
    for path in directories:
        if path.is_dir() and (repository := find_repository(path.resolve())):
            owner = context.projects.find_by_directory(repository.checkout)
            if project is None or (owner and owner.id == project_id):
                return project_id, repository.checkout.resolve()
    subject = "The working directory is" if project is None else f"The project {project} is"
    raise InvalidInput(f"{subject} not in a git repository, so there is nowhere to share to")


def _select_memories(
    context: Context, memories: list[Memory], selection: Selection | None
) -> list[Memory]:
    if selection is None:
        return []
    evidence = get_evidence(context.store, (memory.id for memory in memories))
    matches = [memory for memory in memories if selection.matches(memory, evidence[memory.id])]
    matches.sort(key=lambda memory: -evidence[memory.id].conversation_count)
    return matches[: selection.top]


def _find_unshareable_reason(memory: Memory, project_id: str | None) -> str | None:
    if memory.sensitivity == "private":
        return "it is private"
    if memory.status != "active":
        return f"it is {memory.status}"
    if memory.has_expired(time.time()):
        return "it has expired"
    if memory.project is None:
        return "it is global"
    return None if memory.project == project_id else "it belongs to another project"


def _write_file(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        return
    # A new file gets the umask's permissions, like the rest of the working tree.
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = None if path.exists() else path.parent.stat().st_mode & 0o666
    write_atomic(path, content)
    if mode:
        path.chmod(mode)


def _save_copies(context: Context, on_conflict: str, copies: list[SharedCopy]) -> None:
    with context.store.transaction(durable=True) as db:
        sql = f"INSERT OR {on_conflict} INTO shared_copies VALUES (?, ?, ?, ?, ?, ?)"
        db.executemany(sql, copies)


def _delete_copies(context: Context, copies: list[SharedCopy]) -> None:
    with context.store.transaction() as db:
        sql = "DELETE FROM shared_copies WHERE root = ? AND target = ? AND key = ?"
        db.executemany(sql, [copy[:3] for copy in copies])
