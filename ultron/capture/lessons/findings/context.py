"""Reads the messages around an account: what led to it, the fix, and the user's response."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from ultron.capture.lessons.findings import markdown
from ultron.capture.lessons.findings.accounts import Account, find_remedies, select_remedy
from ultron.capture.lessons.findings.descriptions import split_description
from ultron.capture.lessons.findings.sentences import extract_content_terms, find_cue
from ultron.history.annotations import Entry, ProjectHistory
from ultron.history.messages import Role
from ultron.history.tool_text import extract_error_lines

_MESSAGES_BEFORE = 60
_MESSAGES_AFTER = 60
_RESPONSE_CHARACTERS = 200
_RETRACTION_CHARACTERS = 400
_RETRACTION_REPLY_COUNT = 8
_MIN_ERROR_TERMS = 2
_QUERY_LINE_COUNT = 20
_MIN_REMEDY_RELEVANCE = 4
_REMEDY_CHARACTERS = 1000
_MIN_REMEDY_BYTES = 40
_MAX_PATH_TRIGGERS = 3
_MAX_FIX_FILES = 6
_QUERY_BYTES = range(25, 400)
_DOCUMENT_SUFFIXES = (".md", ".mdx", ".rst", ".adoc")
_TEST_PATH = re.compile(r"(?i:(?:^|[/_.-])(?:tests?|specs?)[/_.-])|Tests?\.")
_OUTSIDE_PATH = re.compile(r"/|~|\.\./|\w:")
# Paths, quoted values and numbers differ between two occurrences of an error.
_VARIABLE_PART = re.compile(r"""\S*[/\\]\S*|"[^"]*"|(?<!\w)'[^']*'|\S*\d\S*""")
_ERROR_TRIGGER_CHARACTERS = range(20, 160)


@dataclass(frozen=True, slots=True)
class Surroundings:
    before: Sequence[Entry]
    """The earlier messages of the account's turn, latest first."""
    after: Sequence[Entry]
    """The later messages of the account's turn and of the next turn."""

    @property
    def prompt(self) -> Entry | None:
        return next((entry for entry in self.before if entry.role == "prompt"), None)

    @property
    def response(self) -> Entry | None:
        return next((entry for entry in self.after if entry.role == "prompt"), None)

    @property
    def is_confirmed(self) -> bool:
        return self._has_response_cue("confirmation")

    @property
    def is_overturned(self) -> bool:
        """Whether the next prompt disputes the account, or a later reply retracts it."""
        replies = [entry.text for entry in self.after if entry.role == "reply"]
        return self._has_response_cue("dispute") or any(
            find_cue("retraction", reply[:_RETRACTION_CHARACTERS])
            for reply in replies[:_RETRACTION_REPLY_COUNT]
        )

    @property
    def is_documented(self) -> bool:
        return any(path.endswith(_DOCUMENT_SUFFIXES) for path in self._list_edited_paths())

    @property
    def is_routine(self) -> bool:
        """Whether the account answers a code review, or its fix changed only tests."""
        paths = self._list_edited_paths()
        prompt = self.prompt.text[:_RESPONSE_CHARACTERS] if self.prompt else ""
        return bool(find_cue("review", prompt) or (paths and all(map(_TEST_PATH.search, paths))))

    @property
    def has_code_edits(self) -> bool:
        return any(not path.endswith(_DOCUMENT_SUFFIXES) for path in self._list_edited_paths())

    def find_example_query(self, account: Account) -> str:
        """Return the line of the turn's prompt that shares most terms with `account`, or ""."""
        prompt = self.prompt.text if self.prompt and not self.prompt.is_scripted else ""
        lines = [" ".join(line.split()) for line in prompt.splitlines()[:_QUERY_LINE_COUNT]]
        queries = [
            line for line in lines if len(line.encode()) in _QUERY_BYTES and line[0].isalpha()
        ]
        return _select_related(queries, account, 1)

    def complete_account(self, account: Account) -> Account:
        """Return `account` with the most relevant remedy of the later messages, if it has none."""
        if account.remedy or account.basis == "decision":
            return account
        remedies = (
            remedy for entry in self.after for remedy in _list_remedies(entry.role, entry.text)
        )
        return replace(account, remedy=select_remedy(account, remedies, _MIN_REMEDY_RELEVANCE))

    def build_triggers(self, account: Account) -> dict[str, list[str]]:
        """Return the files of the fix and the error line that `account` explains."""
        paths = [
            path
            for path in self._list_edited_paths()
            if not path.endswith(_DOCUMENT_SUFFIXES) and not _TEST_PATH.search(path)
        ]
        named = [path for path in paths if path.rpartition("/")[2] in account.text]
        # In a larger change, the files of the fix cannot be told from the others.
        paths = named or (paths if len(paths) <= _MAX_FIX_FILES else [])
        triggers = {"paths": paths[:_MAX_PATH_TRIGGERS], "errors": self._find_error(account)}
        return {kind: values for kind, values in triggers.items() if values}

    def _list_edited_paths(self) -> list[str]:
        """Return the project files edited in the account's turn, or else in the next turn."""
        same_turn = [*takewhile(lambda entry: entry.role != "prompt", self.after), *self.before]
        for entries in (same_turn, self.after):
            paths = [entry.text for entry in entries if entry.role == "edit"]
            if paths := [path for path in paths if not _OUTSIDE_PATH.match(path)]:
                return list(dict.fromkeys(paths))
        return []

    def _find_error(self, account: Account) -> list[str]:
        lines = [
            line
            for entry in self.before
            if entry.role == "error"
            for line in entry.text.splitlines()
        ]
        lines += extract_error_lines(self.prompt.text, failed=False) if self.prompt else []
        fragments = [max(_VARIABLE_PART.split(line), key=len).strip(" :-,()[]\t") for line in lines]
        fragments = [each for each in fragments if len(each) in _ERROR_TRIGGER_CHARACTERS]
        error = _select_related(fragments, account, _MIN_ERROR_TERMS)
        return [error] if error else []

    def _has_response_cue(self, name: str) -> bool:
        text = self.response.text[:_RESPONSE_CHARACTERS] if self.response else ""
        return find_cue(name, text) is not None


def read_surroundings(history: ProjectHistory, message: Entry) -> Surroundings:
    before = history.read_before(message, _MESSAGES_BEFORE)
    after = history.read_after(message, _MESSAGES_AFTER)
    return Surroundings(
        list(takewhile(lambda entry: entry.turn == message.turn, before)),
        list(takewhile(lambda entry: entry.turn <= message.turn + 1, after)),
    )


@lru_cache(maxsize=128)
def _list_remedies(role: Role, text: str) -> list[str]:
    if role not in ("reply", "command") or len(text.encode()) < _MIN_REMEDY_BYTES:
        return []
    lines = markdown.split_lines(
        text[:_REMEDY_CHARACTERS] if role == "reply" else split_description(text)[1]
    )
    return list(find_remedies(lines))


def _select_related(texts: Sequence[str], account: Account, min_terms: int) -> str:
    """Return the one of `texts` that shares most terms with `account`, or "" below `min_terms`."""
    terms = extract_content_terms(account.text)
    counts = {text: len(terms & extract_content_terms(text)) for text in texts}
    best = max(counts, key=counts.__getitem__, default="")
    return best if counts.get(best, 0) >= min_terms else ""
