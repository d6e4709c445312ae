"""The MCP servers of a conversation and its subagents, and the tools that they provide."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from skillsd.agent.definitions import START_SERVER_TOOL_NAME, AgentDefinition
from skillsd.agent.mcp_servers.config import ServerConfig, load_server_configs
from skillsd.agent.mcp_servers.connection import ServerConnection
from skillsd.agent.tools.base import (
    PreparedToolCall,
    Tool,
    create_tool,
    prepare_default_allowed_call,
)
from skillsd.agent.tools.external import build_gated_tool, build_server_prefix, build_tool_name
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import Event, Notice
from skillsd.permissions.gate import Gate
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition
from skillsd.settings.mcp_policy import find_mcp_violation
from skillsd.spelling import format_suggestion
from skillsd.system.text import collapse_to_line

_START_DESCRIPTION = (
    "Start an MCP server. Its tools, named mcp__SERVER__TOOL, are available from your next step. "
    "Start one only when the task or a skill needs it. Servers: "
)


class ServerPool:
    """The configured servers, each started at its first use, and `editor_servers`."""

    def __init__(
        self, editor_servers: Sequence[ServerConfig], emit_event: Callable[[Event], Awaitable[None]]
    ) -> None:
        self._editor_servers, self._emit_event = editor_servers, emit_event
        #: By the prefix of the server's tool names.
        self._connections: dict[str, ServerConnection] = {}
        self._reported_messages: set[str] = set()

    async def refresh_servers(self, snapshot: Snapshot) -> None:
        """Apply the current configuration and policy, and start the editor's servers."""
        configs, messages = load_server_configs(snapshot.catalog.search_paths)
        permitted_configs: dict[str, ServerConfig] = {}
        names_by_reason: dict[str, list[str]] = {}
        for config in (*configs, *self._editor_servers):
            reason = config.unavailable_reason
            if reason := reason or find_mcp_violation(snapshot.settings, config.identity) or "":
                names_by_reason.setdefault(reason, []).append(config.identity.name)
            else:
                permitted_configs[build_server_prefix(config.identity.name)] = config
        for reason, names in names_by_reason.items():
            name_list = collapse_to_line(", ".join(names), 400)
            messages.append(f"MCP servers not started: {name_list}; {reason}.")
        for message in messages:
            if message not in self._reported_messages:
                self._reported_messages.add(message)
                await self._emit_event(Notice(message))
        for prefix, connection in list(self._connections.items()):
            if connection.config != permitted_configs.get(prefix):
                await self._connections.pop(prefix).close()
        for prefix, config in permitted_configs.items():
            connection = self._connections.setdefault(
                prefix, ServerConnection(config, self._emit_event)
            )
            if config.identity.origin != "editor":  # a new message retries a failed server
                connection.startup_error = ""
        editor_connections = (
            connection
            for connection in self._connections.values()
            if connection.config.identity.origin == "editor"
        )
        await asyncio.gather(*map(_open_if_available, editor_connections))

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))

    def list_tools(self, gate: Gate, definition: AgentDefinition) -> list[Tool]:
        """Return the tool that starts a server, and the tools of those that have started."""
        tools: dict[str, Tool] = {}
        connections = self._select_connections(gate, definition)
        for prefix, connection in connections.items():
            for tool in connection.tools:
                name = build_tool_name(prefix, tool.name, tools)
                call = partial(connection.call_tool, tool.name)
                tools[name] = build_gated_tool(name, tool._replace(call=call))
        lazy_connections = {
            prefix.removeprefix("mcp__"): connection
            for prefix, connection in connections.items()
            if connection.config.identity.origin != "editor"
        }
        start_tools = [_create_start_tool(lazy_connections)] if lazy_connections else []
        return [*start_tools, *sorted(tools.values(), key=lambda tool: tool.name)]

    async def start_server_of_tool(
        self, tool_name: str, gate: Gate, definition: AgentDefinition
    ) -> ServerConnection | None:
        """Start the server that `tool_name` belongs to, and return its connection, if any."""
        connections = self._select_connections(gate, definition)
        prefixes = (prefix for prefix in connections if tool_name.startswith(f"{prefix}__"))
        decision = gate.tool(START_SERVER_TOOL_NAME, requires_rule=False)
        if not (prefix := max(prefixes, key=len, default="")) or decision.verdict != "allow":
            return None
        await _open_if_available(connections[prefix])
        return connections[prefix]

    def _select_connections(
        self, gate: Gate, definition: AgentDefinition
    ) -> dict[str, ServerConnection]:
        """Return the connections whose tools the rules and the agent do not remove entirely."""
        return {
            prefix: connection
            for prefix, connection in self._connections.items()
            if definition.may_use_server(prefix) and not gate.is_tool_removed(f"{prefix}__")
        }


async def _open_if_available(connection: ServerConnection) -> None:
    with suppress(SkillsdError):  # the connection has emitted a notice
        await connection.open()


def _create_start_tool(connections: dict[str, ServerConnection]) -> Tool:
    def prepare_call(_gate: Gate, server: str) -> PreparedToolCall:
        name = build_server_prefix(server).removeprefix("mcp__")
        if name not in connections:
            message = (
                f"No MCP server is named `{server[:100]}`.{format_suggestion(name, connections)}"
            )
            raise SkillsdError(ErrorCode.NOT_FOUND, message)

        async def execute_call() -> str:
            await connections[name].open()
            tool_names = [
                build_tool_name(f"mcp__{name}", tool.name, ()) for tool in connections[name].tools
            ]
            return f"The server is running. Its tools: {', '.join(tool_names) or 'none'}."

        title = f"{START_SERVER_TOOL_NAME} {name}"
        return prepare_default_allowed_call(START_SERVER_TOOL_NAME, title, execute_call, name)

    description = _START_DESCRIPTION + ", ".join(connections)
    parameters = (Parameter("server", "The server's name."),)
    return create_tool(
        ToolDefinition(START_SERVER_TOOL_NAME, description, parameters), prepare_call
    )
