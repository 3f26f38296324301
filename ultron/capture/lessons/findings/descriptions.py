"""Assembles an account from the message of a commit or a pull request."""

import re

from ultron.capture.lessons.findings import markdown
from ultron.capture.lessons.findings.accounts import (
    MAX_EXPLANATION_CHARACTERS,
    Account,
    extract_accounts,
    is_tentative,
    parse_line,
    select_remedy,
)
from ultron.capture.lessons.findings.sentences import clean_sentence, find_cue, match_cue
from ultron.capture.lessons.source import MAX_TEXT_CHARACTERS

_WRAPPED = re.compile(r"(?<=\S)\n *(?![-*•+#] |#|\d+[.)] |[\w-]+: )(?=\S)")
_DESCRIPTION = re.compile(
    r"""(?s)\b(?:git commit|(?:gh|glab) (?:pr|mr) create)\b"""
    r"""(?:.*?<<-? ?['"]?(\w+)['"]?\n(?P<document>.*?)(?:\n\s*\1\b|\Z)"""
    r"""|.*? (?:-a?m|--body) (["'])(?P<argument>(?:\3 +-m +\3|\\.|(?!\3).)*+))"""
)
_NEXT_ARGUMENT = re.compile(r"""["'] +-m +["']""")
_TITLE = re.compile(r"""(?:--title|-t) (["'])(.*?)\1""")
_CONVENTIONAL_PREFIX = re.compile(r"\w+(?:\([^)]*\))?!?: ")


def split_description(command: str) -> tuple[str, str]:
    """Return the subject and the unwrapped body of the commit or pull request of `command`."""
    if not (
        (" commit" in command or " create" in command) and (match := _DESCRIPTION.search(command))
    ):
        return "", ""
    body = match["document"] or _NEXT_ARGUMENT.sub("\n\n", match["argument"] or "")
    if match[0].startswith("git"):
        subject, _, body = body.partition("\n")
    else:
        subject = title[2] if (title := _TITLE.search(match[0])) else ""
    return subject, _WRAPPED.sub(" ", body.replace("\\`", "`"))


def extract_description_accounts(command: str) -> list[Account]:
    """Return the account of why the change was needed, or else the accounts of single lines."""
    subject, body = split_description(command)
    if not body:
        return []
    reasons: list[str] = []
    changes: list[str] = []
    for line in markdown.split_lines(body):
        if is_tentative(line):
            continue
        for sentence in parse_line(line).sentences:
            if not (cleaned := clean_sentence(sentence, keeps_lead_in=bool(reasons))):
                continue
            if match_cue("change", cleaned) or match_cue("remedy", sentence):
                changes.append(cleaned)
            elif len(" ".join([*reasons, cleaned])) <= MAX_EXPLANATION_CHARACTERS and (
                reasons or not match_cue("anaphor", cleaned)
            ):
                reasons.append(cleaned)
    explanation = " ".join(reasons)
    is_fix = find_cue("fix_subject", subject) or find_cue("failure", explanation)
    if not (
        is_fix
        and any(find_cue(name, explanation) for name in ("causation", "contrast", "behavior"))
    ):
        return list(extract_accounts(body))
    if prefix := _CONVENTIONAL_PREFIX.match(subject):
        subject = subject[prefix.end() :]
    account = Account("cause", explanation)
    account.remedy = select_remedy(account, changes, 1)
    if not account.remedy and not find_cue("stated_remedy", explanation):
        account.remedy = select_remedy(account, [clean_sentence(subject)], 1)
    # Without the label, a commit's imperative reads as an instruction to the assistant.
    if match_cue("imperative_change", account.remedy):
        labelled = f"Fix: {account.remedy}"
        if len(account.explanation) + len(labelled) < MAX_TEXT_CHARACTERS:
            account.remedy = labelled
    return [account]
