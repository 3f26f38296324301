"""The implementations of the MCP tools, on an assistant's restricted brain."""

from __future__ import annotations

import json
from typing import Any

from ultron import ALL, GLOBAL
from ultron.application.assistant_brain import SWITCHED_OFF, AssistantBrain
from ultron.base.errors import Conflict, InvalidInput, NotFound, PermissionDenied
from ultron.base.times import format_iso
from ultron.capture.distillation.proposals import BLOCK_SUGGESTION_TAG
from ultron.kernel.memory import IN_PROJECTS, Kind

NOTHING = "No approved memory bears on this."


class MemoryTools:
    def __init__(self, brain: AssistantBrain) -> None:
        self._brain = brain

    def recall(self, query: str, project: str | None = None) -> str:
        if not self._brain.is_enabled("injection"):
            return SWITCHED_OFF
        recall = self._brain.recall_for_tool(query, project or None)
        lines = [recall.text or NOTHING]
        if project and project not in (ALL, GLOBAL) and not self._brain.resolve_project_id(project):
            lines.append("(That project is not known, so only global memories were searched.)")
        if recall.degraded:
            lines.append("(Searched by keywords alone.)")
        return "\n".join(lines)

    def propose(
        self, text: str, kind: Kind = "fact", evidence: str | None = None, **fields: Any
    ) -> dict[str, Any]:
        """`fields` are those of `AssistantBrain.propose`."""
        try:
            candidate = self._brain.propose(text, kind=kind, evidence=evidence or None, **fields)
        except Conflict as error:
            return {"id": None, "status": "not added", "note": str(error)}
        note = "It waits for the user's approval (`ultron review`) and is not recalled until then."
        if fields.get("enforcement") == "block":
            note += (
                " Only the user can make a memory block a call, so it is stored as `inform` with"
                f" the tag {BLOCK_SUGGESTION_TAG}. They can run"
                f" `ultron edit {candidate.id} --block`."
            )
        return {"id": candidate.id, "status": candidate.status, "note": note}

    def get_stats(self) -> dict[str, Any]:
        caller = self._brain.caller
        kinds = self._brain.store.query(
            f"SELECT kind, count(*) FROM memories WHERE {IN_PROJECTS} GROUP BY kind",
            {"projects": json.dumps([caller.project, *caller.superprojects])},
        )
        return {
            "project": self._brain.projects.get_names().get(caller.project),
            "memories": sum(count for _, count in kinds),
            "by_kind": {row[0]: row[1] for row in kinds},
            "waiting_for_approval": self._brain.count_candidates(),
            "recall_on": self._brain.is_enabled("injection"),
            "capture_on": self._brain.is_enabled("capture"),
        }

    def get_provenance(self, memory_id: str, project: str | None = None) -> dict[str, Any]:
        if not self._brain.is_enabled("injection"):
            raise PermissionDenied(SWITCHED_OFF)
        self._brain.resolve_project_id(project or None)  # refuses a project that was not granted
        memories = self._brain.memories
        try:
            memory = memories.get(memories.complete(memory_id.strip("[] ")))
        except (NotFound, InvalidInput):
            raise NotFound("No approved memory of this project has that id.") from None
        return {
            "id": memory.id,
            "text": memory.text,
            "kind": memory.kind,
            "project": self._brain.projects.get_names().get(memory.project),
            "source": memory.source,
            "conversation": memory.conversation,
            "created_at": format_iso(memory.created_at),
            "evidence": self._brain.get_evidence(memory.id),
            "history": [
                {"event": event.type, "by": event.actor, "at": format_iso(event.at)}
                for event, _ in memories.history(memory.id)
            ],
        }
