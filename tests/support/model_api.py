"""A loopback mock of the three assistants' model APIs. It records each request body."""

import json
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.servers import BackgroundServer

REPLY = "Understood."


@dataclass
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    namespace: str | None = None


class ModelApi(BackgroundServer, ThreadingHTTPServer):
    """Responds with the tool calls queued in `calls`, then with `REPLY`.

    It is also the clients' HTTP proxy and rejects CONNECT, so no request leaves the machine.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[dict] = []
        self.calls: list[ToolCall] = []
        self.before_response = lambda body: None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.before_response(body)
        call = self.server.calls.pop(0) if self.server.calls and body.get("tools") else None
        path = self.path.partition("?")[0]
        if path.endswith("/messages"):
            events = _build_anthropic_events(body, call)
        elif path.endswith("/responses"):
            events = _build_openai_events(call)
        elif path.endswith(":streamGenerateContent"):
            events = _build_gemini_events(call)
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("request-id", _generate_id("req"))
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def reject_request(self):
        self.send_error(403 if self.command == "CONNECT" else 404)

    do_CONNECT = do_GET = do_HEAD = reject_request

    def log_message(self, *_):
        pass


def _generate_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _build_anthropic_events(body, call):
    usage = {"input_tokens": 100, "output_tokens": 5}
    message = {"id": _generate_id("msg"), "type": "message", "role": "assistant", "content": []}
    if call:
        block = {"type": "tool_use", "id": _generate_id("toolu"), "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": REPLY}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "model": body["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _build_openai_events(call):
    if call and isinstance(call.arguments, str):
        item = {"type": "custom_tool_call", "call_id": _generate_id("call"), "name": call.name}
        item["input"] = call.arguments
    elif call:
        item = {"type": "function_call", "call_id": _generate_id("call"), "name": call.name}
        item["arguments"] = json.dumps(call.arguments)
        if call.namespace:
            item["namespace"] = call.namespace
    else:
        item = {"type": "message", "role": "assistant", "id": _generate_id("msg")}
        item["content"] = [{"type": "output_text", "text": REPLY}]
    response = {"id": _generate_id("resp")}
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def _build_gemini_events(call):
    part = (
        {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": REPLY}
    )
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 5, "totalTokenCount": 105}
    return [{"candidates": [candidate], "usageMetadata": usage}]
