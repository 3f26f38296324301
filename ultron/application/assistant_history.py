"""`brain.history` as an assistant gets it: its readable projects, with quotations masked."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Never

from ultron.base.constants import ALL
from ultron.base.errors import NotFound, PermissionDenied
from ultron.base.validation import check_type
from ultron.history.masking import QuoteMask
from ultron.history.results import HistoryHit, HistoryQuery, HistoryRanking
from ultron.kernel.context import ProjectRef
from ultron.kernel.principal import DENIED_MESSAGE, grant_full_access

if TYPE_CHECKING:
    from collections.abc import Callable

    from ultron.application.brain import Brain
    from ultron.history.conversations import StoredConversation
    from ultron.kernel.access import Caller

HISTORY_OFF = "The history is off. The user can turn it on with `ultron history index`."
_NOT_READABLE = (
    "An assistant may read only its own project's history."
    " The user can allow another project with `ultron grant PROJECT`."
)


class AssistantHistory:
    def __init__(
        self,
        owner: Brain,
        get_caller: Callable[[], Caller],
        resolve_project_id: Callable[[ProjectRef], str | None],
        require_injection: Callable[[], None],
    ) -> None:
        """The callbacks run at each use, so a revoked grant or a switch takes effect at once."""
        self._owner, self._get_caller = owner, get_caller
        self._resolve_project_id, self._require_injection = resolve_project_id, require_injection

    def __getattr__(self, name: str) -> Never:
        if name.startswith("_"):
            raise AttributeError(name)
        raise PermissionDenied(DENIED_MESSAGE)

    def search(
        self, query: str = "", project: ProjectRef = None, **options: Any
    ) -> list[HistoryHit]:
        """Return the best conversations, one hit each. `options` are those of `build_query`."""
        return self.rank(self.build_query(query, project, **options)).hits

    def build_query(
        self, text: str = "", project: ProjectRef = None, **options: Any
    ) -> HistoryQuery:
        """The default `project` includes its superprojects, and `ultron.ALL` the granted ones."""
        projects, caller = self._list_readable_projects(), self._get_caller()
        if project != ALL:
            project_id = self._resolve_project_id(project)
            if project is not None and project_id is None:
                raise PermissionDenied(_NOT_READABLE)
            others = caller.superprojects if project_id == caller.project else ()
            projects = [each for each in (project_id, *others) if each]
        return replace(self._owner.history.build_query(text, ALL, **options), projects=projects)

    def rank(self, query: HistoryQuery) -> HistoryRanking:
        """Search as `search` does, and also report whether the search was degraded."""
        check_type("query", query, HistoryQuery, "the result of build_query")
        readable = self._list_readable_projects()
        projects = readable if query.projects is None else list(query.projects)
        if not set(projects) <= set(readable):
            raise PermissionDenied(_NOT_READABLE)
        if not projects:
            return HistoryRanking([])
        with grant_full_access():
            ranking = self._owner.history.rank(replace(query, projects=projects, is_masked=True))
            mask = QuoteMask(self._owner.store)
            hits = (
                self._mask_hit(hit, mask, projects)
                for hit in ranking.hits
                if not self._matches_masked_filter(query, hit, mask, projects)
            )
            return replace(ranking, hits=[hit for hit in hits if hit])

    def show(self, conversation: str, turn: int | None = None) -> StoredConversation:
        """Return a conversation, or one turn of it, by its id or a unique prefix of that."""
        projects = self._list_readable_projects()
        with grant_full_access():
            stored = self._owner.history.read(conversation, turn, projects)
        mask = QuoteMask(self._owner.store)
        return replace(
            stored,
            title=mask.mask_title(stored.title),
            branch=mask.mask_text(stored.branch),
            messages=[replace(each, text=mask.mask_text(each.text)) for each in stored.messages],
        )

    def _list_readable_projects(self) -> list[str]:
        """Raises `PermissionDenied` if injection or the history is off."""
        self._require_injection()
        if not self._owner.history.is_enabled:
            raise PermissionDenied(HISTORY_OFF)
        return self._owner.access.list_readable_projects(self._get_caller())

    def _matches_masked_filter(
        self, query: HistoryQuery, hit: HistoryHit, mask: QuoteMask, projects: list[str]
    ) -> bool:
        """Return whether `query.branch` or `query.file` matched only text that is masked."""
        if query.branch and mask.mask_text(query.branch) != query.branch:
            return True
        if not query.file or not mask.wordings:
            return False
        try:
            messages = self._owner.history.read(hit.conversation, None, projects).messages
        except NotFound:
            return True
        name = query.file.rpartition("/")[2]
        paths = [each.text for each in messages if each.role == "edit" and name in each.text]
        return bool(paths) and not any(name in mask.blank_quotes(path) for path in paths)

    def _mask_hit(self, hit: HistoryHit, mask: QuoteMask, projects: list[str]) -> HistoryHit | None:
        """Return None if the conversation has been erased meanwhile."""
        from ultron.history.hits import format_messages
        from ultron.history.messages import Message, slice_messages, split_into_spans
        from ultron.kernel.terms import extract_terms

        try:
            messages = self._owner.history.read(hit.conversation, hit.turn, projects).messages
        except NotFound:
            return None
        masked = [Message(0, each.role, each.agent, mask.mask_text(each.text)) for each in messages]
        text = hit.text
        if any(new.text != old.text for new, old in zip(masked, messages, strict=True)):
            # An excerpt can hold part of a quotation, so it is selected again from masked text.
            terms = set(extract_terms(text))
            excerpts = (
                format_messages(slice_messages(masked[first : last + 1], start, stop))
                for first, last, start, stop in split_into_spans(masked)
            )
            text = max(excerpts, key=lambda each: len(terms.intersection(extract_terms(each))))
        title, branch = mask.mask_title(hit.title), mask.mask_text(hit.branch)
        return replace(hit, text=mask.mask_text(text), title=title, branch=branch)
