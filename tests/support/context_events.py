"""Sends hook events in process, and writes transcripts as the clients do."""

import json
import re
import uuid

from support.hooks import get_context
from ultron.application.hooks import handle_hook
from ultron.clients.hook_event import HookEvent


def list_ids(text):
    return re.findall(r"(?m)^- \[(\w+)\]", text)


def build_event(name, client="claude", session="one", **fields):
    payload = {"hook_event_name": name, "session_id": session, "cwd": "/"} | fields
    return HookEvent.parse(f"{client}\0\0{json.dumps(payload, default=str)}".encode())


def build_command(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}


def send_event(brain, name, *, is_acknowledged=True, **fields):
    """Return the text that the model receives."""
    outputs = []

    def send(output):
        outputs.append(json.loads(output or "{}"))
        return is_acknowledged

    handle_hook(brain, build_event(name, **fields), send)
    return get_context(outputs[0]) if is_acknowledged else ""


def append_lines(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


class ClaudeTranscript:
    def __init__(self, path):
        self.path, self.leaf = path, None

    def append(self, **fields):
        line_id = str(uuid.uuid4())
        append_lines(self.path, {"parentUuid": self.leaf, **fields, "uuid": line_id})
        self.leaf = line_id

    def add_prompt(self, text="continue"):
        self.append(type="user", message={"role": "user", "content": text})

    def add_context(self, text):
        attachment = {"type": "hook_additional_context", "content": [text]}
        self.append(attachment=attachment, type="attachment")

    def add_tool_result(self, hook_context, output="ok"):
        """The hook's attachment is a sibling of the result, so it is not on the parent chain."""
        self.append(type="assistant", message={"id": "m", "content": []})
        call = self.leaf
        self.add_context(hook_context)
        self.leaf = call
        block = {"tool_use_id": "t", "type": "tool_result", "content": output}
        self.append(type="user", message={"role": "user", "content": [block]})

    def add_delegations(self, *tasks):
        for agent_type, task in tasks:
            arguments = {"prompt": task, "subagent_type": agent_type}
            block = {"type": "tool_use", "id": task, "name": "Agent", "input": arguments}
            self.append(type="assistant", message={"id": "delegating", "content": [block]})

    def add_compaction(self):
        self.leaf = None
        self.append(type="system", subtype="compact_boundary")
        self.add_prompt("summary")
