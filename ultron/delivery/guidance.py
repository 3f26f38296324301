"""The hints that the prompt hook adds after the memories: agents and skills, and a tone."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from ultron.base.errors import UltronError
from ultron.clients.claude import catalog
from ultron.clients.registry import resolve_client
from ultron.detectors import tones
from ultron.detectors.phrases import Tokens, truncate_prompt
from ultron.kernel.context import Context
from ultron.orchestrator.intents import INTENTS, WORKFLOWS, is_small_talk

if TYPE_CHECKING:
    from ultron.clients.hook_event import HookEvent
    from ultron.recall.engine import Engine

_ROUTE_BYTES, _STYLE_BYTES = 430, 300
_MAX_CHECKSUMS = 20
_RETENTION_SECONDS = 90 * 86_400
_CHAT_ONLY = "Chat replies only: never in code, comments, commits, docs or any file."
_PROFANITY = {"none": "", "mild": " Mild swearing is fine.", "full": " Swearing is fine."}


class _ConversationState:
    """The tone that a conversation requested, and checksums of the hints injected into it."""

    def __init__(self, context: Context, name: str | None) -> None:
        self._store, self._name = context.store, name
        [(self.persistent_tone, checksums, compaction, self._compaction)] = context.store.query(
            "SELECT held_tone, said, compaction, after_recall FROM (SELECT ? AS conversation)"
            " LEFT JOIN guidance USING (conversation) LEFT JOIN compactions USING (conversation)",
            [name],
        )
        self._checksums: list[str] = (
            checksums.split() if checksums and compaction == self._compaction else []
        )
        self._saved = self.persistent_tone, len(self._checksums)

    def add_if_new(self, hint: str) -> bool:
        checksum = format(crc32(hint.encode(errors="replace")), "x")
        if checksum in self._checksums:
            return False
        self._checksums.append(checksum)
        return True

    def save(self) -> None:
        if self._name and self._saved != (self.persistent_tone, len(self._checksums)):
            checksums, now = " ".join(self._checksums[-_MAX_CHECKSUMS:]), time.time()
            with self._store.transaction() as db:
                db.execute(
                    "INSERT OR REPLACE INTO guidance VALUES (?, ?, ?, ?, ?)",
                    [self._name, self.persistent_tone, checksums, self._compaction, now],
                )
                if not self._saved[1]:
                    db.execute("DELETE FROM guidance WHERE at < ?", [now - _RETENTION_SECONDS])


def build_guidance(context: Context, engine: Engine, event: HookEvent) -> str:
    """Return at most 1,000 bytes of hints. A conversation gets each routing hint once."""
    if is_small_talk(Tokens(truncate_prompt(event.prompt))):
        return ""
    conversation = _ConversationState(context, event.conversation)
    hints = []
    if resolve_client(event.client).has_library and context.settings["orchestrator.suggest"]:
        route = _build_routing_hint(context, engine, event.prompt, event.directory)
        if route and conversation.add_if_new(route):
            hints.append(f"<ultron-route>\n{route}\n</ultron-route>")
    if context.settings["orchestrator.tones"] and (
        tone := _build_tone_hint(context, event.prompt, conversation)
    ):
        hints.append(f"<ultron-tone>\n{tone}\n</ultron-tone>")
    conversation.save()
    return "\n".join(hints)


def validate_rules(context: Context) -> list[str]:
    """Return the errors in the home's custom rules and tones."""
    from ultron.detectors.ai_text import PATTERNS

    root, found = context.home.root, []

    def check_workflows() -> None:
        known = WORKFLOWS.load(root)
        for intent in INTENTS.load(root).by_name.values():
            if intent.workflow not in known:
                found.append(f"Intent {intent.name!r} names no known workflow: {intent.workflow}")

    for check in (
        check_workflows,
        lambda: tones.load_personality(context.home),
        lambda: PATTERNS.load(root).score_text(""),
        lambda: context.redact(""),
    ):
        try:
            check()
        except UltronError as error:
            found.append(str(error))
    return found


def _build_routing_hint(
    context: Context, engine: Engine, prompt: str, directory: Path | None
) -> str:
    agents = catalog.list_available(context.home, directory, "agent")
    skills = catalog.list_available(context.home, directory, "skill")
    if not (agents or skills) or prompt.lstrip().startswith("/"):
        return ""
    from ultron.orchestrator.confidence import is_confident_request
    from ultron.orchestrator.planner import Planner
    from ultron.orchestrator.selection import select_mentioned

    planner = Planner(context, engine, prompt, wait=False)
    verdict = planner.classify()
    if not is_confident_request(prompt, verdict):
        verdict = verdict._replace(intent=None, subject=None)
        skills = select_mentioned(skills, prompt)
    picked = {
        "Agents": planner.select_agents(verdict, agents),
        "Skills": planner.select_skills(verdict, skills),
    }
    lines = [
        f"{kind}: {', '.join(p.name for p in picks)}" for kind, picks in picked.items() if picks
    ]
    if not lines:
        return ""
    if intent := verdict.intent:
        lines.insert(0, f"Intent: {intent.name}. Workflow: {intent.workflow}.")
        lines += planner.get_workflow(intent)["constraints"]
    route = "A suggestion; use it only if it helps."
    for line in map(_escape_line, lines):
        if len(f"{route}\n{line}".encode()) <= _ROUTE_BYTES:
            route += f"\n{line}"
    return route


def _build_tone_hint(context: Context, prompt: str, conversation: _ConversationState) -> str:
    personality = tones.load_personality(context.home)
    found, previous_tone = personality.detect(prompt), conversation.persistent_tone
    if found.explicit:
        conversation.persistent_tone = found.tone.id if found.tone else None
        if previous_tone and not found.tone:
            return "Drop the earlier tone and use your usual voice."
    tone = personality.tones.get(conversation.persistent_tone or "", found.tone)
    if tone is None:
        return ""
    span = "in this conversation" if conversation.persistent_tone == tone.id else "in this reply"
    heading = f'Use the "{_truncate(tone.id, 40)}" tone {span}.'
    style = tone.style_guide or tone.description
    if tone.lexicon:
        style += f" Words that fit: {', '.join(tone.lexicon[:8])}."
    if not (conversation.add_if_new(style) or found.explicit):
        return f"{heading} {_CHAT_ONLY}"
    return f"{heading} {_truncate(style, _STYLE_BYTES)}{_PROFANITY[tone.profanity]}\n{_CHAT_ONLY}"


def _escape_line(text: str) -> str:
    """Return `text` on one line, with no character that could close an XML element."""
    return " ".join(text.replace("<", "‹").encode(errors="replace").decode().split())


def _truncate(text: str, max_bytes: int) -> str:
    whole = _escape_line(text).encode()
    if len(whole) <= max_bytes:
        return whole.decode()
    return whole[: max_bytes - 3].decode(errors="ignore").rsplit(" ", 1)[0] + "…"
