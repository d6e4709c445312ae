"""Connects to one MCP server. The SDK's import is slow, so keep it lazy."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CONNECTION_CLOSED

from skillsd.agent.mcp_servers.config import ServerConfig
from skillsd.agent.tools.external import ExternalTool, ExternalToolResult
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.http import is_loopback_url
from skillsd.system.programs import resolve_program

_MAX_PAGE_COUNT = 20
# The caller limits the time of each request, and a stream may be idle between requests.
_HTTP_TIMEOUT = httpx2.Timeout(None, connect=30)


@asynccontextmanager
async def connect_server(config: ServerConfig, stderr: TextIO) -> AsyncIterator[list[ExternalTool]]:
    """Yield the tools of the server `config`, whose process writes its diagnostics to `stderr`."""
    async with AsyncExitStack() as stack:
        client = Client(await _create_transport(config, stderr, stack))
        yield await _list_tools(await stack.enter_async_context(client))


async def _create_transport(config: ServerConfig, stderr: TextIO, stack: AsyncExitStack) -> Any:
    url, headers = config.identity.url or "", dict(config.headers)
    if config.transport == "http":
        http_client = httpx2.AsyncClient(
            headers=headers, timeout=_HTTP_TIMEOUT, trust_env=not is_loopback_url(url)
        )
        await stack.enter_async_context(http_client)
        return streamable_http_client(url, http_client=http_client)
    if config.transport == "sse":
        return sse_client(url, headers)
    if config.transport != "stdio" or not config.identity.command:
        message = f"the transport `{config.transport[:40]}` is unsupported. Use stdio, http or sse"
        raise SkillsdError(ErrorCode.UNSUPPORTED, message)
    if config.data_directory:
        os.makedirs(config.data_directory, exist_ok=True)
    # The SDK adds only a few non-secret variables, so no model API key is passed on.
    command, *arguments = config.identity.command
    command = resolve_program(command, dict(config.environment).get("PATH"))
    parameters = StdioServerParameters(
        command=command, args=arguments, env=dict(config.environment), cwd=config.working_directory
    )
    return stdio_client(parameters, stderr)


async def _list_tools(client: Client) -> list[ExternalTool]:
    tools, cursor = [], None
    for _ in range(_MAX_PAGE_COUNT):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            call = partial(_call_tool, client, tool.name)
            tools.append(ExternalTool(tool.name, tool.description or "", tool.input_schema, call))
        if not (cursor := page.next_cursor):
            break
    return tools


async def _call_tool(client: Client, name: str, arguments: dict[str, Any]) -> ExternalToolResult:
    """Call the tool `name`. An error response is a result, and any other failure raises."""
    try:
        result = await client.call_tool(name, arguments)
    except MCPError as error:
        if error.code == CONNECTION_CLOSED:
            raise
        return ExternalToolResult(str(error), True)
    text = "\n".join(map(_format_block, result.content)) or json.dumps(result.structured_content)
    return ExternalToolResult(text, result.is_error)


def _format_block(block: Any) -> str:
    if block.type == "resource_link":
        return f"[{block.name}: {block.uri}]"
    return getattr(getattr(block, "resource", block), "text", f"[{block.type} omitted]")
