"""The tools of MCP servers. The gate checks them like any other."""

import json
import re
import zlib
from collections.abc import Awaitable, Callable, Container
from typing import Any, NamedTuple

from skillsd.agent.tools.base import PreparedToolCall, Tool
from skillsd.permissions.gate import Gate
from skillsd.render.hooks.events import ToolOutput

_MAX_RESULT_LENGTH = 100_000
_MAX_NAME_LENGTH = 64


class ExternalToolResult(NamedTuple):
    text: str
    is_error: bool


class ExternalTool(NamedTuple):
    """A tool as its server describes it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[ExternalToolResult]]


def build_server_prefix(server_name: str) -> str:
    """Return `mcp__SERVER`, which starts the name of each tool of `server_name`."""
    return _sanitize_name(f"mcp__{server_name}")


def build_tool_name(server_prefix: str, tool_name: str, used_names: Container[str]) -> str:
    """Return the name for rules and hooks. It is unique, so two tools never share an approval."""
    name = _sanitize_name(f"{server_prefix}__{tool_name}")
    return name + _build_hash_suffix(tool_name) if name in used_names else name


def shorten_tool_name(name: str) -> str:
    """Return `name` within the length that providers accept."""
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    suffix = _build_hash_suffix(name)
    return name[: _MAX_NAME_LENGTH - len(suffix)] + suffix


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _build_hash_suffix(text: str) -> str:
    return f"_{zlib.crc32(ascii(text).encode()):08x}"


def build_gated_tool(name: str, tool: ExternalTool) -> Tool:
    """Return the agent's tool `name` for `tool`. A call requires an allow rule or approval."""

    def prepare_call(arguments: dict[str, Any], _gate: Gate) -> PreparedToolCall:
        async def execute_call() -> ToolOutput:
            text, is_error = await tool.call(arguments)
            if len(text) > _MAX_RESULT_LENGTH:
                text = (
                    f"{text[:_MAX_RESULT_LENGTH]}\n[Truncated to the limit of "
                    f"{_MAX_RESULT_LENGTH:,} characters.]"
                )
            if is_error and not text:
                text = f"The MCP tool `{name}` returned an error with no text."
            return ToolOutput(text, is_error, 0)

        title = f"{name} {json.dumps(arguments, ensure_ascii=False)}"
        return PreparedToolCall(
            title, "other", "tool", title, lambda gate: gate.tool(name), execute_call
        )

    return Tool(name, tool.description, tool.input_schema, prepare_call, tool.name)
