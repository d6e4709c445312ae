"""Tests that `skillsd lsp` returns the specified JSON-RPC error codes and exits cleanly."""

import pytest

from tests.support.environment import is_running, wait_until
from tests.support.raw_lsp_client import make_command_request, start_raw_lsp_client

pytestmark = pytest.mark.slow

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
SERVER_NOT_INITIALIZED = -32002
REQUEST_FAILED = -32803


def test_lsp_invalid_requests_return_specified_error_codes(environment):
    def get_error_code(method, params=None):
        return client.call_method(method, params)["error"]["code"]

    def get_command_error_code(command, *arguments):
        return get_error_code(*make_command_request(command, *arguments))

    with start_raw_lsp_client(environment.repo) as client:
        assert get_error_code("textDocument/hover", {}) == SERVER_NOT_INITIALIZED
        client.initialize(environment.repo)
        assert get_error_code("initialize", {"capabilities": {}}) == INVALID_REQUEST
        assert get_error_code("textDocument/hover", {"position": "here"}) == INVALID_PARAMS
        assert get_error_code("no/such/method") == METHOD_NOT_FOUND
        assert get_command_error_code("no.such.command") == INVALID_PARAMS
        assert get_command_error_code("skillsd.render") == INVALID_PARAMS
        assert get_command_error_code("skillsd.render", {"invocation": 7}) == INVALID_PARAMS
        assert get_command_error_code("skillsd.list", {"for": "robot"}) == INVALID_PARAMS
        assert get_command_error_code("skillsd.list", {"for": "\ud800"}) == INVALID_PARAMS
        assert get_command_error_code("skillsd.list", "user") == INVALID_PARAMS
        assert get_command_error_code("skillsd.expand", {"invocation": "/a"}) == INVALID_PARAMS
        assert (
            client.call_method(*make_command_request("skillsd.list", {"for": None}))["result"] == []
        )
        assert get_command_error_code("skillsd.render", {"invocation": "/nope"}) == REQUEST_FAILED
        assert client.call_method(*make_command_request("skillsd.list"))["result"] == []
        unopened_position = {
            "textDocument": {"uri": "file:///x.md"},
            "position": {"line": 9, "character": 9},
        }
        assert client.call_method("textDocument/completion", unopened_position)["result"] is None
        for body, expected in [(b"{oops", PARSE_ERROR), (b"[]", INVALID_REQUEST)]:
            client.write_frame(body)
            assert client.read_response()["error"]["code"] == expected
        assert client.call_method("shutdown")["result"] is None
        assert get_command_error_code("skillsd.list") == INVALID_REQUEST
        client.send_notification("exit", None)
        assert client.process.wait(30) == 0


def test_initialize_with_unknown_enum_values_ignores_them(environment):
    capabilities = {
        "general": {"positionEncodings": ["utf-7", "utf-8"]},
        "workspace": {
            "symbol": {"symbolKind": {"valueSet": [1, 999]}},
            "workspaceEdit": {"resourceOperations": ["copy"], "failureHandling": "retry"},
        },
        "textDocument": {
            "hover": {"contentFormat": ["html", "markdown"]},
            "completion": {"completionItem": {"tagSupport": {"valueSet": [7]}}},
        },
    }
    with start_raw_lsp_client(environment.repo) as client:
        response = client.call_method("initialize", {"capabilities": capabilities, "trace": "all"})
        assert response["result"]["capabilities"]["positionEncoding"] == "utf-8"


@pytest.mark.parametrize("disconnect", ["close-stdin", "sigterm"])
def test_lsp_client_disconnect_kills_child_processes(environment, disconnect):
    environment.write_skill(
        "slow", "!`sleep 300 & echo $! > pid.tmp; mv pid.tmp pid; wait`", "allowed-tools: Bash"
    )
    environment.trust_project()
    pid_file = environment.repo / "pid"
    with start_raw_lsp_client(environment.repo) as client:
        client.initialize(environment.repo)
        client.send_request(*make_command_request("skillsd.render", {"invocation": "/slow"}))
        wait_until(pid_file.exists)
        if disconnect == "close-stdin":
            client.process.stdin.close()
        else:
            client.process.terminate()
        assert client.process.wait(30) == 1
    wait_until(lambda: not is_running(pid_file.read_text()))
