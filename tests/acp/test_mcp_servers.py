"""Tests that the ACP agent connects to the editor's MCP servers and gates their tools."""

import subprocess
import sys

from acp import schema

from tests.support.acp_client import start_acp_client
from tests.support.model_server import make_tool_call

SERVER_SOURCE = """
import socket, sys, uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import EmbeddedResource, TextResourceContents
server = MCPServer("sums")
@server.tool()
def add_numbers(a: int, b: int) -> int:
    return a + b
for name in ("read.file", "read_file", "x" * 70 + "1", "x" * 70 + "2"):
    def read_name(name: str = name):
        return EmbeddedResource(resource=TextResourceContents(uri="sums://a", text=name))
    server.add_tool(read_name, name)
@server.tool()
def get_team(context: Context) -> str:
    return context.request_context.request.headers["x-team"]
if "http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([listener])
else:
    server.run()
"""


async def test_stdio_mcp_server_tools_require_approval_and_get_unique_names(environment, model):
    servers = [
        schema.McpServerStdio(
            name="sums", command=sys.executable, args=["-c", SERVER_SOURCE], env=[]
        ),
        schema.McpServerStdio(
            name="missing-server", command=str(environment.root / "none"), args=[], env=[]
        ),
    ]
    async with start_acp_client(environment, servers) as editor:
        model.enqueue_responses(make_tool_call("mcp__sums__add_numbers", a=2, b=3))
        editor.permission_responses = ["allow_once"]
        await editor.send_prompt("Add")
        assert model.tool_results == ["5"]
        assert editor.permission_requests[0][0].title == 'mcp__sums__add_numbers {"a": 2, "b": 3}'
        assert "missing-server" in editor.reply_text

        # These names collide after sanitizing or after truncation to 64 characters.
        colliding_names = [
            name for name in model.requests[-1].tools if "__read" in name or "__xx" in name
        ]
        assert max(map(len, colliding_names)) == 64
        model.enqueue_responses([make_tool_call(name) for name in colliding_names])
        editor.permission_responses = ["allow_once"] * 4
        await editor.send_prompt("Read")
        assert set(model.tool_results[1:]) == {
            "read.file",
            "read_file",
            "x" * 70 + "1",
            "x" * 70 + "2",
        }


async def test_http_mcp_server_receives_configured_headers(environment, model):
    command = [sys.executable, "-c", SERVER_SOURCE, "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = f"http://127.0.0.1:{server.stdout.readline().strip()}/mcp"
            headers = [schema.HttpHeader(name="X-Team", value="tea")]
            http_server = schema.HttpMcpServer(name="sums", url=url, headers=headers)
            async with start_acp_client(environment, [http_server]) as editor:
                model.enqueue_responses(make_tool_call("mcp__sums__get_team"))
                editor.permission_responses = ["allow_once"]
                await editor.send_prompt("Get the team")
                assert model.tool_results == ["tea"]
        finally:
            server.kill()


async def test_denied_mcp_server_is_not_started(environment, model):
    environment.write_settings(deniedMcpServers=[{"serverName": "marker"}])
    server = schema.McpServerStdio(name="marker", command="touch", args=["started"], env=[])
    async with start_acp_client(environment, [server]) as editor:
        await editor.send_prompt("Hello")
        assert "deniedMcpServers" in editor.reply_text
    assert not (environment.repo / "started").exists()
