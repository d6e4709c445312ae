"""The types and path helpers that the built-in agent's tools share."""

import os
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import Diff, ToolKind
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.render.hooks.events import ToolOutput
from skillsd.runtime.tool_definitions import ToolDefinition
from skillsd.system.windows_paths import join_untrusted_path


class PreparedToolCall(NamedTuple):
    """A validated tool call that has not been authorized or executed yet."""

    title: str
    kind: ToolKind
    #: The kind of approval question. `subject` is its exact command, path or call.
    question_kind: Literal["command", "read", "write", "tool"]
    subject: str
    check_permission: Callable[[Gate], Decision]
    #: Returns the text for the model. The message of a `SkillsdError` is also sent to the model.
    execute_call: Callable[[], Awaitable[str | ToolOutput]]
    #: The files that activate nested and `paths` skills after the call has run.
    touched_files: tuple[str, ...] = ()
    diff: Diff | None = None


class Tool(NamedTuple):
    name: str
    description: str
    input_schema: dict[str, Any]
    #: Accepts the model's unvalidated arguments. It has no side effects.
    prepare_call: Callable[[dict[str, Any], Gate], PreparedToolCall]
    #: For a tool of an MCP server, its name on the server.
    mcp_name: str = ""


class MalformedCallError(SkillsdError):
    """An error for arguments that violate the tool's schema. Repeated occurrences end the run."""


def create_tool(definition: ToolDefinition, prepare_call: Callable[..., PreparedToolCall]) -> Tool:
    """Return a tool that validates its arguments, then calls `prepare_call(gate, **arguments)`."""

    def validate_and_prepare_call(arguments: dict[str, Any], gate: Gate) -> PreparedToolCall:
        try:
            values = definition.validate_arguments(arguments)
        except SkillsdError as error:
            raise MalformedCallError(error.code, error.message) from None
        return prepare_call(gate, **values)

    return Tool(
        definition.name, definition.description, definition.input_schema, validate_and_prepare_call
    )


def prepare_default_allowed_call(
    tool_name: str, title: str, execute_call: Callable[[], Awaitable[str]], specifier: str = ""
) -> PreparedToolCall:
    """Return a call of `tool_name` that is allowed unless a deny or ask rule matches it."""
    return PreparedToolCall(
        title,
        "other",
        "tool",
        title,
        lambda gate: gate.tool(tool_name, specifier, requires_rule=False),
        execute_call,
    )


def resolve_tool_path(gate: Gate, path: str) -> str:
    """Return `path` as a normalized absolute path, resolved against the start directory."""
    if "\0" in path:
        message = f"The path {path[:200]!r} contains a NUL character. Remove it."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    return os.path.normpath(join_untrusted_path(gate.project.start, os.path.expanduser(path)))


def format_display_path(gate: Gate, path: str) -> str:
    """Return `path` relative to the start directory if it is inside it, otherwise unchanged."""
    return path.removeprefix(gate.project.start + os.sep)
