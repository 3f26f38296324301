"""The kernel services of one home, which is all that most features need."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from ultron.base.constants import ALL, GLOBAL
from ultron.base.errors import InvalidInput, Unavailable
from ultron.base.home import Home
from ultron.base.settings import Settings
from ultron.base.validation import check_type
from ultron.kernel.access import AccessPolicy
from ultron.kernel.principal import detect_assistant
from ultron.kernel.projects.service import ProjectService
from ultron.kernel.service import MemoryService
from ultron.kernel.store import Store
from ultron.kernel.switches import Switches

if TYPE_CHECKING:
    from ultron.kernel.redaction.redactor import Redacted
    from ultron.kernel.tables import TableOwner

ProjectRef = str | os.PathLike[str] | None
"""A project's name or id, a directory in it, `ultron.GLOBAL`, or None for the working directory."""


class Context:
    def __init__(self, home: Home, **callbacks: Any) -> None:
        """Open `home`, creating it if new. `callbacks` are passed to `MemoryService`."""
        home.create()
        self.home = home
        self.settings = Settings(home)
        self.store = Store(home.database)
        self.memories = MemoryService(
            self.store, self.redact, assistant=detect_assistant(), **callbacks
        )
        self.projects = ProjectService(self.memories, self.list_table_owners)
        self.switches = Switches(self.memories)
        self.access = AccessPolicy(self.memories, self.projects, self.switches)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def list_table_owners(self) -> Sequence["TableOwner"]:
        """`Brain` overrides this. An empty default would let a backup or forget skip tables."""
        raise Unavailable("This context has no table owners; use a brain from `ultron.open`")

    def redact(self, text: str) -> "Redacted":
        """Remove secrets and private passages, by the built-in rules and this home's own."""
        from ultron.kernel.redaction.redactor import redact  # a search does not need it

        return redact(text, self.home.root)

    def resolve_project_id(self, project: ProjectRef, *, create: bool = False) -> str | None:
        """None means global. Without `create`, so does a project that holds nothing yet."""
        check_type("project", project, str | os.PathLike | None, "a name, an id or a path")
        if project == GLOBAL:
            return None
        if project == ALL:
            raise InvalidInput("Name one project here, or ultron.GLOBAL")
        if project is None:
            found = self.projects.resolve_working_directory(create=create)
        else:
            found = self.projects.ensure(project) if create else self.projects.find(project)
        return found.id if found else None
