"""The project registry, extended with merging and splitting, which are imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ultron.base.errors import InvalidInput, NotFound
from ultron.kernel.projects.registry import Project, Projects, is_path, resolve_path, validate_name
from ultron.kernel.service import MemoryService

if TYPE_CHECKING:
    from ultron.kernel.projects.merges import Merge
    from ultron.kernel.projects.splits import SplitPlan, Splitter
    from ultron.kernel.tables import TableOwner


class ProjectService(Projects):
    def __init__(
        self, memories: MemoryService, list_table_owners: Callable[[], Sequence[TableOwner]]
    ) -> None:
        super().__init__(memories)
        self._list_table_owners = list_table_owners

    def merge(self, source_id: str, into_id: str) -> Project:
        """Move everything of `source_id` to `into_id`, and supersede duplicate memories."""
        from ultron.kernel.projects.merges import merge_projects

        if source_id == into_id:
            raise InvalidInput("A project cannot be merged into itself")
        with self._memories.decision():
            source, into = self.get(source_id), self.get(into_id)
            merge_projects(self._memories, source.id, into.id)
            return into

    def list_merges(self, project_id: str) -> list[Merge]:
        """Return the merges into `project_id` that a split can undo, latest first."""
        from ultron.kernel.projects.merges import list_merges

        return list_merges(self._memories, project_id)

    def plan_split(
        self,
        project_id: str,
        part: str | os.PathLike[str] | None = None,
        *,
        name: str | None = None,
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
    ) -> SplitPlan:
        """Return what `split` would take out of `project_id`. Never writes.

        `part` is the name or id of a project that was merged into it, or a directory; by default
        the latest merge. `include` and `exclude` are memory ids that override the evidence.
        """
        project = self.get(project_id)
        merges = self.list_merges(project.id)
        if part is not None:
            merges = [merge for merge in merges if part in (merge.name, merge.source)]
        if not merges and not (part and (is_path(part) or os.path.isdir(part))):
            subject = "No project" if part is None else f"No project called {part!r}"
            raise NotFound(
                f"{subject} was merged into {project.name}. To separate a directory, give its path."
            )
        include, exclude = ([ids] if isinstance(ids, str) else ids for ids in (include, exclude))
        return self._build_splitter().plan(
            project,
            merges[0] if merges else resolve_path(part or ""),
            name if name is None else validate_name(name),
            include,
            exclude,
        )

    def split(self, plan: SplitPlan) -> Project:
        """Apply `plan` in one transaction, and return the project that it separated."""
        return self._build_splitter().apply(plan)

    def _build_splitter(self) -> Splitter:
        from ultron.kernel.projects.splits import Splitter

        return Splitter(self, self._memories, self._list_table_owners())
