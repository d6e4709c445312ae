"""Tests that the JSON sent by the LSP, MCP and ACP servers and the agent matches snapshots."""

import json
import subprocess
import threading
from contextlib import contextmanager
from itertools import count

import pytest

from tests.support.environment import SKILLSD
from tests.support.model_server import Fault, make_tool_call
from tests.surface.snapshot import assert_snapshot, describe_shape, describe_values

pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 120
LIBRARY_CONFIG = 'library.model_tools = ["create_skill", "install_skill", "remove_skill"]'


class JsonRpcClient:
    """A client without an SDK, since an SDK would drop unknown keys and add defaults.

    `results` maps each method that the server may call to the result to return.
    """

    def __init__(self, process, has_headers, results):
        self._process, self._has_headers, self._results = process, has_headers, results
        self._request_ids = count()
        #: The server's own requests and notifications.
        self.server_messages = []

    def send_message(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        if self._has_headers:
            self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        else:
            self._process.stdin.write(body + b"\n")
        self._process.stdin.flush()

    def receive_message(self):
        stdout = self._process.stdout
        body = stdout.readline()
        assert body, f"the server exited, or exceeded the timeout of {TIMEOUT_SECONDS} s"
        if self._has_headers:
            while stdout.readline().strip():
                pass
            body = stdout.read(int(body.split(b":")[1]))
        message = json.loads(body)
        if "method" in message:
            self.server_messages.append(message)
            if "id" in message:
                self.send_message(id=message["id"], result=self._results.get(message["method"]))
        return message

    def send_request(self, method, **params):
        """Return the result of `method`, or `{"error": ...}`."""
        self.send_message(id=next(self._request_ids), method=method, params=params)
        while "method" in (response := self.receive_message()):
            pass
        return response["result"] if "result" in response else {"error": response["error"]}

    def wait_for_method(self, method):
        while all(message["method"] != method for message in self.server_messages):
            self.receive_message()

    def describe_server_messages(self, *prefixes):
        for message in self.server_messages:
            if message["method"].startswith(prefixes):
                yield from describe_shape(message["method"], message["params"])


@contextmanager
def start_server(environment, command, results):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*SKILLSD, command], cwd=environment.repo, **pipes) as process:
        timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
        timer.start()
        try:
            yield JsonRpcClient(process, command == "lsp", results)
        finally:
            timer.cancel()
            process.terminate()


def initialize_lsp(client, environment, options=None):
    result = client.send_request(
        "initialize",
        rootUri=environment.repo.as_uri(),
        capabilities={"workspace": {"applyEdit": True}},
        initializationOptions=options,
    )
    client.send_message(method="initialized", params={})
    return result


def execute_command(client, name, argument):
    command = f"skillsd.{name}"
    return client.send_request("workspace/executeCommand", command=command, arguments=[argument])


def open_document(client, path, language, text):
    document = {"uri": path.as_uri(), "languageId": language, "version": 1, "text": text}
    client.send_message(method="textDocument/didOpen", params={"textDocument": document})
    return document["uri"]


def test_lsp_messages_match_snapshot(project, model):
    with start_server(project, "lsp", {"workspace/applyEdit": {"applied": True}}) as client:
        facts = list(describe_values("initialize", initialize_lsp(client, project)))
        open_document(client, project.repo / "app.ts", "typescript", "")
        client.wait_for_method("skillsd/activeSkills")
        invocation = "/deploy staging"
        uri = open_document(client, project.repo / "task.md", "markdown", invocation)
        lenses = client.send_request("textDocument/codeLens", textDocument={"uri": uri})
        facts += describe_shape("textDocument/codeLens", lenses)
        for name, argument in (
            ("render", {"invocation": invocation}),
            ("render", {"invocation": "/absent"}),
            ("preview", {"invocation": invocation}),
            ("showPreview", {"invocation": invocation}),
            ("expand", {"uri": uri, "line": 0, "invocation": invocation}),
            ("list", {"for": "model"}),
            ("explain", {"name": "deploy"}),
            ("match", {"task": "deploy", "limit": 1}),
            ("run", {"invocation": "/personal", "id": "example"}),
            ("disable", {"name": "deploy", "global": True}),
            ("enable", {"name": "deploy", "global": True}),
            ("trust", {"revoke": True}),
        ):
            facts += describe_shape(f"skillsd.{name}", execute_command(client, name, argument))
        client.wait_for_method("skillsd/didChangeSkills")
        facts += client.describe_server_messages("skillsd/")
    assert_snapshot("lsp", facts)


def test_lsp_initialization_options_take_effect(environment):
    environment.write_skill("extra", under="extra")
    environment.write_file("kit/.claude-plugin/plugin.json", {"name": "kit"})
    environment.write_skill("tool", under="kit/skills")
    options = {
        "dirs": [str(environment.repo / "extra")],
        "pluginDirs": [str(environment.repo / "kit")],
        "workspaceTrusted": False,
    }
    with start_server(environment, "lsp", {}) as client:
        initialize_lsp(client, environment, options)
        skills = execute_command(client, "list", {})
        response = execute_command(client, "render", {"invocation": "/extra"})
    assert {skill["name"] for skill in skills} == {"extra", "kit:tool"}
    assert response["error"]["data"]["code"] == "permission-denied"


def test_mcp_messages_match_snapshot(project):
    project.write_config(LIBRARY_CONFIG)
    project.write_skill("plain", frontmatter="name: plain")
    with start_server(project, "mcp", {"elicitation/create": {"action": "decline"}}) as client:
        result = client.send_request(
            "initialize",
            protocolVersion="2025-11-25",
            capabilities={"elicitation": {}},
            clientInfo={"name": "test", "version": "1"},
        )
        client.send_message(method="notifications/initialized")
        facts = list(describe_values("initialize", result))
        for method in ("tools/list", "prompts/list", "resources/list", "resources/templates/list"):
            facts += describe_values(method, client.send_request(method))
        uri = "skill://plain/SKILL.md"
        for method, params in (
            ("prompts/get", {"name": "personal", "arguments": {"arguments": "text"}}),
            ("prompts/get", {"name": "absent"}),
            ("resources/read", {"uri": uri}),
            ("tools/call", {"name": "load_skill", "arguments": {"name": "confirmed"}}),
        ):
            facts += describe_shape(method, client.send_request(method, **params))
        [form] = (message for message in client.server_messages if "id" in message)
        facts += describe_values(form["method"], form["params"]["requestedSchema"])

    metadata = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    with start_server(project, "mcp", {}) as client:
        result = client.send_request("server/discover", _meta=metadata)
        facts += describe_values("server/discover", result["capabilities"])
        for method, params in (("skills/list", {}), ("skills/get", {"uri": uri})):
            facts += describe_shape(method, client.send_request(method, _meta=metadata, **params))
    assert_snapshot("mcp", facts)


def test_acp_messages_and_agent_tools_match_snapshots(project, model):
    project.write_config(LIBRARY_CONFIG)
    model.enqueue_responses(
        make_tool_call("Write", file_path="new.txt", content="Text"), "Written.", Fault(400)
    )
    outcome = {"outcome": {"outcome": "selected", "optionId": "once"}}
    with start_server(project, "acp", {"session/request_permission": outcome}) as client:
        facts = list(
            describe_values("initialize", client.send_request("initialize", protocolVersion=1))
        )
        session = client.send_request("session/new", cwd=str(project.repo), mcpServers=[])
        facts += describe_shape("session/new", session)
        for text in ("/confirmed", "/skills", "/personal"):
            prompt = [{"type": "text", "text": text}]
            result = client.send_request("session/prompt", prompt=prompt, **session)
            facts += describe_shape("session/prompt", result)
        facts += client.describe_server_messages("session/")
    assert_snapshot("acp", facts)
    tools = [tool["function"] for tool in model.requests[0].body["tools"]]
    assert_snapshot("agent_tools", describe_values("tools", tools))
