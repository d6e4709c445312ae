"""A scripted model server on loopback, for the Chat Completions and Anthropic Messages APIs.

Each request consumes the next step passed to `ModelServer.script`. A step is a string, a
`ScriptedToolCall`, a list of those, a `Fault`, or a function from the `Request` to any of these.
`ModelServer.default` is the step used when the queue is empty.
"""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

import pytest

MODEL_BY_API_FORMAT = {"openai": "openai-chat:scripted", "anthropic": "anthropic:scripted"}
INPUT_TOKENS, OUTPUT_TOKENS = 10, 5

_ERROR_TYPE_BY_STATUS = {400: "invalid_request_error", 429: "rate_limit_error"}
_POLL_INTERVAL_SECONDS = 0.01
_HANG_TIMEOUT_SECONDS = 60
_id_counter = count()


class ScriptedToolCall(NamedTuple):
    name: str
    #: JSON text, which a test may leave malformed.
    arguments: str


def make_tool_call(tool, /, **arguments):
    return ScriptedToolCall(tool, json.dumps(arguments))


class Fault(NamedTuple):
    """A failure to inject in place of a normal response."""

    #: An HTTP status, `drop` (close the socket), `end` (omit the final events), `hang`,
    #: `keep-alive` (send only comments), `overloaded` (an error event), or the finish reason
    #: `refusal` or `length`.
    kind: int | str
    #: The step to stream before the failure. With an HTTP status, the error message.
    content: object = "Half an ans"


class Request(NamedTuple):
    """A request that the server received, with accessors that work for both API formats."""

    body: dict
    headers: dict

    @property
    def text(self):
        """The request body as JSON text, for substring checks."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tools(self):
        """The names of the tools that the request declares."""
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def system(self):
        """The system prompt."""
        return _extract_text(self.body.get("system", "")) + "".join(self._get_texts("system"))

    @property
    def user_texts(self):
        return [text for text in self._get_texts("user") if text]

    @property
    def tool_results(self):
        anthropic_results = [
            _extract_text(block["content"])
            for content in self._get_contents("user")
            if isinstance(content, list)
            for block in content
            if block["type"] == "tool_result"
        ]
        return anthropic_results + self._get_texts("tool")

    def _get_contents(self, role):
        return [message["content"] for message in self.body["messages"] if message["role"] == role]

    def _get_texts(self, role):
        return [_extract_text(content) for content in self._get_contents(role)]


def _extract_text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content or () if block["type"] == "text")


class ModelServer(ThreadingHTTPServer):
    """An HTTP server that replays scripted steps and records each `Request` in `requests`."""

    daemon_threads = True

    def __init__(self, api_format="openai"):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.api_format, self.requests, self.steps = api_format, [], deque()
        self.default_response = "Done."
        self.shutdown_event = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(
            target=self.serve_forever, args=[_POLL_INTERVAL_SECONDS], daemon=True
        ).start()

    @property
    def environment(self):
        """The environment variables that point skillsd at this server."""
        return {
            "SKILLSD_MODEL": MODEL_BY_API_FORMAT[self.api_format],
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "scripted-openai-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted-anthropic-key",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def enqueue_responses(self, *steps):
        """Append `steps` to the response queue."""
        self.steps.extend(steps)

    @property
    def tool_results(self):
        """The tool results in the latest request."""
        return self.requests[-1].tool_results

    def server_close(self):
        self.shutdown_event.set()
        self.shutdown()
        super().server_close()

    def handle_error(self, request, client_address):
        """Suppress the traceback, because a cancelled client disconnects mid-response."""


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        server.requests.append(request)
        step = server.steps.popleft() if server.steps else server.default_response
        if callable(step):
            step = step(request)
        fault_kind, content = step if isinstance(step, Fault) else (None, step)
        parts = content if isinstance(content, list) else [content]
        is_anthropic = "/messages" in self.path
        if isinstance(fault_kind, int):
            self._send_api_error(fault_kind, content)
        elif fault_kind == "keep-alive" and content is None:
            self._send_stream([": start\n\n"], [], fault_kind)
        elif body.get("stream"):
            build_events = _build_anthropic_events if is_anthropic else _build_openai_events
            self._send_stream(*build_events(body, parts), fault_kind)
        else:
            build_response = _build_anthropic_message if is_anthropic else _build_openai_completion
            self._send_json(200, build_response(body, parts))

    def _send_api_error(self, status, message):
        error_type = _ERROR_TYPE_BY_STATUS.get(status, "api_error")
        error = {"type": error_type, "message": f"Scripted fault: {message}"}
        retry_headers = [("retry-after-ms", "1"), ("retry-after", "0")]
        self._send_json(status, {"type": "error", "error": error}, retry_headers)

    def _send_json(self, status, value, extra_headers=()):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(data))
        for name, header_value in extra_headers:
            self.send_header(name, header_value)
        self.end_headers()
        self.wfile.write(data)

    def _send_stream(self, content_events, final_events, fault_kind):
        """Send server-sent events in one chunk, then end the stream as `fault_kind` specifies."""
        ending = "".join(final_events)
        if fault_kind == "refusal":
            ending = ending.replace('"end_turn"', '"refusal"').replace('"stop"', '"content_filter"')
        elif fault_kind == "length":
            ending = ending.replace('"end_turn"', '"max_tokens"').replace('"stop"', '"length"')
        elif fault_kind == "overloaded":
            error = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
            ending = f"event: error\ndata: {json.dumps(error)}\n\n"
        elif fault_kind:
            ending = ""
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        data = ("".join(content_events) + ending).encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        while fault_kind == "keep-alive" and not self.server.shutdown_event.wait(0.1):
            self.wfile.write(b"4\r\n: \n\n\r\n")
        if fault_kind == "hang":
            self.server.shutdown_event.wait(_HANG_TIMEOUT_SECONDS)
        if fault_kind in ("drop", "hang"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _split_text(text):
    """Split `text` at its midpoint, so that a client has to join two deltas."""
    midpoint = len(text) // 2
    return text[:midpoint], text[midpoint:]


def _build_openai_completion(body, parts):
    calls = [_build_openai_call(part) for part in parts if isinstance(part, ScriptedToolCall)]
    text = "".join(part for part in parts if isinstance(part, str))
    message = {"role": "assistant", "content": text or None, "tool_calls": calls or None}
    finish_reason = "tool_calls" if calls else "stop"
    return {
        "id": f"chat{next(_id_counter)}",
        "created": 1,
        "model": body["model"],
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _build_openai_call(call):
    return {"id": f"call{next(_id_counter)}", "type": "function", "function": call._asdict()}


def _build_openai_events(body, parts):
    """Return the content events and the final events of a Chat Completions stream."""
    completion = _build_openai_completion(body, parts)

    def format_chunk(delta, finish_reason=None, usage=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        fields = {"object": "chat.completion.chunk", "choices": [choice], "usage": usage}
        return f"data: {json.dumps(completion | fields)}\n\n"

    [choice] = completion["choices"]
    events = [format_chunk({"role": "assistant"})]
    for fragment in filter(None, _split_text(choice["message"]["content"] or "")):
        events.append(format_chunk({"content": fragment}))
    for index, call in enumerate(choice["message"]["tool_calls"] or ()):
        events.append(format_chunk({"tool_calls": [call | {"index": index}]}))
    final_chunk = format_chunk({}, choice["finish_reason"], completion["usage"])
    return events, [final_chunk, "data: [DONE]\n\n"]


def _build_anthropic_block(part, *, is_empty=False):
    if isinstance(part, str):
        return {"type": "text", "text": "" if is_empty else part}
    arguments = {} if is_empty else json.loads(part.arguments)
    call_id = f"toolu{next(_id_counter)}"
    return {"type": "tool_use", "id": call_id, "name": part.name, "input": arguments}


def _get_anthropic_stop_reason(parts):
    return "tool_use" if any(isinstance(part, ScriptedToolCall) for part in parts) else "end_turn"


def _build_anthropic_message(body, parts):
    return {
        "id": f"msg{next(_id_counter)}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [_build_anthropic_block(part) for part in parts],
        "stop_reason": _get_anthropic_stop_reason(parts) if parts else None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS if parts else 0},
    }


def _build_anthropic_events(body, parts):
    """Return the content events and the final events of an Anthropic Messages stream."""

    def format_event(event_type, **fields):
        return f"event: {event_type}\ndata: {json.dumps({'type': event_type, **fields})}\n\n"

    events = [format_event("message_start", message=_build_anthropic_message(body, []))]
    for index, part in enumerate(parts):
        if isinstance(part, str):
            delta_type, field, text = "text_delta", "text", part
        else:
            delta_type, field, text = "input_json_delta", "partial_json", part.arguments
        block = _build_anthropic_block(part, is_empty=True)
        events.append(format_event("content_block_start", index=index, content_block=block))
        for fragment in _split_text(text):
            delta = {"type": delta_type, field: fragment}
            events.append(format_event("content_block_delta", index=index, delta=delta))
        events.append(format_event("content_block_stop", index=index))
    final_delta = format_event(
        "message_delta",
        delta={"stop_reason": _get_anthropic_stop_reason(parts)},
        usage={"output_tokens": OUTPUT_TOKENS},
    )
    return events, [final_delta, format_event("message_stop")]


def _serve_model(api_format, monkeypatch):
    with ModelServer(api_format) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def model(environment, monkeypatch):
    """A `ModelServer`, configured as the model of this process and its children."""
    yield from _serve_model("openai", monkeypatch)


@pytest.fixture(params=list(MODEL_BY_API_FORMAT))
def each_model(request, environment, monkeypatch):
    """The `model` fixture, parametrized over both API formats."""
    yield from _serve_model(request.param, monkeypatch)
