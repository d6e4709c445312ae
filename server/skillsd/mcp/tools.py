"""The tool list. The description of `load_skill` contains the skill listing."""

import mcp_types as types

from skillsd.api.client_events import NativeSupport
from skillsd.api.model_session import list_tool_definitions
from skillsd.api.types import Snapshot, ToolDefinition

# With every tool enabled, this keeps the tool list under 16 KB.
_MAX_LISTING_BYTES = 10_000


def list_tools(
    snapshot: Snapshot, support: NativeSupport | None, has_hook: bool
) -> types.ListToolsResult:
    """Return the tools. The listing omits what the client lists, and all skills if `has_hook`."""
    definitions = list_tool_definitions(snapshot, 0 if has_hook else _MAX_LISTING_BYTES, support)
    return types.ListToolsResult(tools=list(map(_to_mcp_tool, definitions)))


def _to_mcp_tool(definition: ToolDefinition) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    return types.Tool(
        name=definition.name,
        description=definition.description,
        input_schema=definition.input_schema,
        annotations=hints if definition.read_only else None,
    )
