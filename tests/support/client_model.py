"""A scripted model for agent clients, in the wire formats of Anthropic, OpenAI and Gemini.

Usage: client_model.py LOG_PATH STEPS_PATH COMMAND...
It serves while COMMAND runs. STEPS_PATH holds a JSON list of replies, each a text or a
`[tool, arguments]` pair. Each request that offers tools takes one reply and is logged. An
object selects the reply of its first key that occurs in the request.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 18080
DEFAULT_REPLY = "Finished replying."


def iter_tool_names(tools, namespace=None):
    """Yield `(namespace, name)` for each tool definition in `tools`."""
    for tool in tools or []:
        if tool.get("type") == "namespace":
            yield from iter_tool_names(tool["tools"], tool["name"])
        elif "functionDeclarations" in tool:
            yield from iter_tool_names(tool["functionDeclarations"])
        else:
            yield namespace, tool.get("name") or tool.get("function", {}).get("name")


def format_events(events):
    return "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )


def format_messages_reply(call_id, text, name, arguments, _namespace):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "mock"}
    if text:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    else:
        block = {"type": "tool_use", "id": f"toolu_{call_id}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    stop_reason = "end_turn" if text else "tool_use"
    return format_events(
        [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage, "delta": {"stop_reason": stop_reason}},
            {"type": "message_stop"},
        ]
    )


def format_responses_reply(call_id, text, name, arguments, namespace):
    if text:
        content = [{"type": "output_text", "text": text}]
        item = {"type": "message", "id": call_id, "role": "assistant", "content": content}
    elif isinstance(arguments, str):
        item = {"type": "custom_tool_call", "call_id": call_id, "name": name, "input": arguments}
    else:
        item = {"type": "function_call", "id": call_id, "call_id": call_id, "name": name}
        item["arguments"] = json.dumps(arguments)
        if namespace:
            item["namespace"] = namespace
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return format_events(
        [
            {"type": "response.created", "response": {"id": call_id}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": call_id, "usage": usage}},
        ]
    )


def format_chat_reply(call_id, text, name, arguments, _namespace):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": call_id, "type": "function", "function": function}
    delta = {"role": "assistant"} | ({"content": text} if text else {"tool_calls": [call]})
    chunk = {"id": call_id, "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    last_choice = {"index": 0, "delta": {}, "finish_reason": "stop" if text else "tool_calls"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta}]},
        chunk | {"choices": [last_choice], "usage": usage},
    ]
    return format_events(events) + "data: [DONE]\n\n"


def build_gemini_reply(text, name=None, arguments=None):
    part = {"text": text} if text else {"functionCall": {"name": name, "args": arguments}}
    # Gemini CLI compacts a history only if the summary is smaller than the reported prompt.
    usage = {"promptTokenCount": 50_000, "candidatesTokenCount": 1, "totalTokenCount": 50_001}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": usage}


def format_gemini_reply(_call_id, text, name, arguments, _namespace):
    return format_events([build_gemini_reply(text, name, arguments)])


FORMATTER_BY_PATH = {
    "/messages": format_messages_reply,
    "/responses": format_responses_reply,
    "/chat/completions": format_chat_reply,
    ":streamGenerateContent": format_gemini_reply,
}


def serve_and_run(log_path, steps, command):
    """Serve `steps` while `command` runs, and return its exit code."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_body(self, body, content_type="application/json"):
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            self.send_body('{"data": [], "models": []}')

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "count" in self.path:
                return self.send_body('{"input_tokens": 1, "totalTokens": 1}')
            if ":generateContent" in self.path:
                return self.send_body(json.dumps(build_gemini_reply(DEFAULT_REPLY)))
            tools = list(iter_tool_names(body.get("tools")))
            for item in body.get("input") or []:
                if isinstance(item, dict):
                    tools += iter_tool_names(item.get("tools"))
            # A request without tools is a side call. Codex offers them even for a title.
            if "single-line task title" in json.dumps((body.get("input") or [""])[-1]):
                tools = []
            if tools:
                with open(log_path, "a") as log:
                    log.write(json.dumps(body) + "\n")
            step = steps.pop(0) if tools and steps else DEFAULT_REPLY
            if isinstance(step, dict):
                step = next(reply for key, reply in step.items() if key in json.dumps(body))
            text, (name, arguments) = (step, (None, None)) if isinstance(step, str) else ("", step)
            namespace = next((space for space, tool in tools if tool == name), None)
            format_reply = next(
                formatter for path, formatter in FORMATTER_BY_PATH.items() if path in self.path
            )
            reply = format_reply(os.urandom(4).hex(), text, name, arguments, namespace)
            return self.send_body(reply, "text/event-stream")

    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(command).returncode


if __name__ == "__main__":
    with open(sys.argv[2]) as steps_file:
        scripted_steps = json.load(steps_file)
    sys.exit(serve_and_run(sys.argv[1], scripted_steps, sys.argv[3:]))
