"""Converts the MCP servers that an editor passes to a session."""

from typing import Any

from acp import schema

from skillsd.api.agent_session import McpServer, ServerConfig


def convert_server(server: Any, working_directory: str) -> ServerConfig:
    """Convert an entry of `mcpServers`, without connecting to it."""
    if isinstance(server, schema.McpServerStdio):
        return ServerConfig(
            McpServer(server.name, command=[server.command, *server.args]),
            "stdio",
            environment={variable.name: variable.value for variable in server.env},
            working_directory=working_directory,
        )
    return ServerConfig(
        McpServer(server.name, url=getattr(server, "url", None)),
        getattr(server, "type", "http"),
        headers={header.name: header.value for header in getattr(server, "headers", ())},
    )
