"""The brain as an assistant gets it, through the CLI, Python or MCP.

It inherits every method of `Brain` but holds a restricted store and home, so a feature that does
not know of the policy is refused. The few overrides check their arguments and then use the
unrestricted brain.
"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Never

from ultron.application.assistant_history import AssistantHistory
from ultron.application.brain import Brain, build_draft
from ultron.base.constants import ALL, GLOBAL
from ultron.base.errors import Conflict, InvalidInput, PermissionDenied
from ultron.base.settings import Settings
from ultron.base.validation import check_options, check_type
from ultron.clients.registry import resolve_client
from ultron.delivery.tables import RESTRICTED_VIEWS
from ultron.exchange.documents.positions import POSITION_VIEWS
from ultron.kernel.access import Caller
from ultron.kernel.context import ProjectRef
from ultron.kernel.memory import Memory
from ultron.kernel.principal import DENIED_MESSAGE, detect_assistant, detect_conversation
from ultron.kernel.projects.service import ProjectService
from ultron.kernel.redaction.redactor import Redacted
from ultron.kernel.restricted_store import RestrictedStore
from ultron.kernel.service import MemoryService
from ultron.kernel.switches import Feature

if TYPE_CHECKING:
    from ultron.capture.distillation.inbox import ProjectInbox
    from ultron.detectors.ai_text import Report
    from ultron.history.recent import ConversationSummary
    from ultron.orchestrator.plan import Plan
    from ultron.recall.results import Query, Ranking, Recall
    from ultron.router.call import Answer

MAX_PROPOSAL_CHARACTERS = 2_000
PROPOSAL_CONFIDENCE = 0.8
SWITCHED_OFF = "The user has switched ULTRON's memory off here."
_PROPOSAL_FIELDS = (
    *("title", "kind", "tags", "evidence", "pinned", "sensitivity", "expires_at"),
    *("triggers", "enforcement", "example_queries", "occurrences"),
)


class _Denied:
    """Stands for a part of the brain that an assistant may not use."""

    def __getattr__(self, name: str) -> Never:
        if name.startswith("_"):
            raise AttributeError(name)
        raise PermissionDenied(DENIED_MESSAGE)


class _ReadOnlySettings(Settings):
    def set(self, key: str, value: Any) -> None:
        raise PermissionDenied(DENIED_MESSAGE)


class AssistantBrain(Brain):
    def __init__(
        self, owner: Brain, client: str | None, conversation: str | None, directory: str | None
    ) -> None:
        """`directory` is where the conversation was launched, which decides its project."""
        self._owner = owner
        self._identity = (client, conversation, directory)
        self.embedded = owner.embedded
        self.settings = _ReadOnlySettings(owner.home)
        self.store = RestrictedStore(
            owner.store.path,
            lambda: owner.access.list_readable_projects(self.caller),
            lambda: self.is_enabled("injection"),
            RESTRICTED_VIEWS | POSITION_VIEWS,
        )
        self.memories = MemoryService(self.store, owner.redact)
        self.projects = ProjectService(self.memories, self.list_table_owners)
        denied = ("home", "switches", "access", "engine", "router", "recall_log")
        vars(self).update(dict.fromkeys(denied, _Denied()))
        vars(self)["history"] = AssistantHistory(
            owner, lambda: self.caller, self.resolve_project_id, self._require_injection
        )

    def __repr__(self) -> str:
        return f"AssistantBrain({str(self._owner.home.root)!r})"

    def close(self) -> None:
        if "warehouse" in vars(self):
            vars(self).pop("warehouse").close()
        self.store.close()
        self._owner.close()

    @property
    def caller(self) -> Caller:
        """Resolved at each use, because a project can be created or merged meanwhile."""
        return self._owner.access.identify_caller(*self._identity)

    def is_enabled(self, feature: Feature) -> bool:
        access, caller = self._owner.access, self.caller
        callers = [caller]
        if not resolve_client(caller.client).identifies_tool_calls:
            latest = access.find_latest_conversation(caller.client, caller.directory)
            callers.append(replace(caller, conversation=latest))
        return all(access.is_enabled(feature, each) for each in callers)

    def find_current_conversation(self) -> str | None:
        """Return the caller's conversation. An MCP server's own id is stale after `/clear`."""
        access, caller = self._owner.access, self.caller
        is_identified = resolve_client(caller.client).identifies_tool_calls
        if caller.conversation and (
            is_identified or not access.find_directory(caller.conversation)
        ):
            return caller.conversation
        latest = access.find_latest_conversation(caller.client, caller.directory)
        return latest or caller.conversation

    def resolve_project_id(self, project: ProjectRef, *, create: bool = False) -> str | None:
        if project is None:
            return self.caller.project
        for readable in self.projects.list_all():
            if str(project).casefold() == readable.name.casefold():
                return readable.id
        try:
            project_id = self._owner.resolve_project_id(project)
        except InvalidInput:  # the message for an ambiguous name lists other projects' paths
            raise InvalidInput(f"project must name one project, not {project!r}") from None
        self._owner.access.check_readable(self.caller, project_id)
        return project_id

    def build_query(self, text: str, project: ProjectRef = None, **options: Any) -> Query:
        from ultron.recall.results import Query

        caller = self.caller
        project_id = self.resolve_project_id(None if project == ALL else project)
        query = Query.from_options(text, project_id, options)
        if query.private:
            raise PermissionDenied("An assistant is never given private memories.")
        self._require_injection()
        others: tuple[str, ...] = ()
        if project == ALL or query.all_projects:
            others = tuple(self._owner.access.list_readable_projects(caller))
        elif project != GLOBAL and project_id == caller.project:
            others = caller.superprojects
        return replace(query, all_projects=False, other_projects=others)

    def rank(self, query: str, project: ProjectRef = None, **options: Any) -> Ranking:
        return self._owner.engine.search(self.build_query(query, project, **options))

    def recall(self, query: str, project: ProjectRef = None, **options: Any) -> Recall:
        return self._owner.engine.recall(self.build_query(query, project, **options))

    def recall_for_tool(self, query: str, project: ProjectRef = None) -> Recall:
        """As `recall`, recorded in the recall log as given to this conversation."""
        from ultron.delivery.prompt_recall import recall_for_tool

        return recall_for_tool(
            self._owner, self._owner.engine, self.caller, self.build_query(query, project)
        )

    def propose(self, text: str, project: ProjectRef = None, **fields: Any) -> Memory:
        """Put a candidate in the inbox, for the assistant's own project or for all.

        `occurrences` are (conversation, turn) pairs. An `enforcement` of `block` becomes a tag.
        """
        from ultron.capture.distillation.citations import resolve_citations
        from ultron.capture.distillation.proposals import propose_lesson

        check_type("text", text, str, "text")
        check_options(fields, _PROPOSAL_FIELDS)
        if max(len(text), len(str(fields.get("evidence") or ""))) > MAX_PROPOSAL_CHARACTERS:
            raise InvalidInput(
                f"A proposal is one fact in at most {MAX_PROPOSAL_CHARACTERS:,} characters"
            )
        if not self.is_enabled("capture"):
            raise PermissionDenied("The user has switched capture off here, so nothing was stored.")
        caller, citations = self.caller, fields.pop("occurrences", ())
        fields |= {"source": "mcp", "confidence": PROPOSAL_CONFIDENCE}
        fields |= {"conversation": caller.conversation}
        draft = build_draft(text, self._resolve_own_project(project), fields)
        check_type("evidence", draft.evidence, str | None, "text")
        projects = {caller.project, *caller.superprojects} - {None}
        occurrences = resolve_citations(citations, self.history.show, projects, draft.evidence)
        owner = self._owner
        if candidate := propose_lesson(owner, owner.engine, draft, occurrences, caller.client):
            return replace(candidate, similar_to=None)
        # One answer for every refusal, so that it says nothing about what is private or rejected.
        raise Conflict("This is a duplicate of something that the user has seen.")

    def open_inbox(self) -> ProjectInbox:
        """Return the project's candidates, for one request. Needs `ultron distill allow`."""
        from ultron.capture.distillation.grants import require_inbox_access
        from ultron.capture.distillation.inbox import ProjectInbox

        if not (self.is_enabled("injection") and self.is_enabled("capture")):
            raise PermissionDenied(SWITCHED_OFF)
        return ProjectInbox(self._owner, require_inbox_access(self._owner, self.caller.project))

    def list_conversations(self, limit: int, offset: int = 0) -> list[ConversationSummary]:
        from ultron.history.masking import QuoteMask
        from ultron.history.recent import list_recent_conversations

        self._require_injection()
        history, project_id = self._owner.history, self.caller.project
        if not (project_id and history.is_enabled and history.exists):
            return []
        summaries = list_recent_conversations(history.open_store(), project_id, limit, offset)
        mask = QuoteMask(self._owner.store)
        return [replace(each, title=mask.mask_title(each.title)) for each in summaries]

    def resume_erasures(self) -> list[str]:
        return []  # its messages name other projects' files, so it is left to the daemon

    def count_candidates(self) -> int:
        return self._owner.access.count_candidates(self.caller)

    def get_evidence(self, memory_id: str) -> str | None:
        return self._owner.access.get_readable_evidence(self.memories.get(memory_id))

    def orchestrate(self, prompt: str, project: ProjectRef = None) -> Plan:
        from ultron.application.orchestration import orchestrate

        owner, query = self._owner, self.build_query(prompt, project)
        return orchestrate(owner, owner.engine, query, project, embedded=self.embedded)

    def route(self, zone: str, prompt: str, **options: Any) -> Answer:
        return self._owner.route(zone, prompt, **options)

    def detect(self, text: str, threshold: float | None = None) -> Report:
        return self._owner.detect(text, threshold)

    def redact(self, text: str) -> Redacted:
        return self._owner.redact(text)

    def _require_injection(self) -> None:
        if not self.is_enabled("injection"):
            raise PermissionDenied(SWITCHED_OFF)

    def _resolve_own_project(self, project: ProjectRef) -> str | None:
        directory = self.caller.directory
        if project == GLOBAL or directory is None:
            return None
        own = self._owner.projects.register(directory).id
        if project is not None and self._owner.resolve_project_id(project) != own:
            raise PermissionDenied(
                "An assistant may propose only for its own project, or a global memory."
            )
        return own


def create_shell_brain(owner: Brain) -> AssistantBrain:
    """Return the brain for a process that an assistant started from its shell."""
    client = detect_assistant()
    conversation = detect_conversation(client)
    # The shell's working directory follows the model's `cd`, so it is the last resort.
    directory = owner.access.find_directory(conversation)
    directory = directory or resolve_client(client).get_launch_directory()
    return AssistantBrain(owner, client, conversation, directory or os.getcwd())
