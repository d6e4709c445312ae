"""The `TodoWrite` tool. Front ends display the list from the call's arguments."""

from typing import Literal, NotRequired, TypedDict

from skillsd.agent.tools.base import PreparedToolCall, create_tool, prepare_default_allowed_call
from skillsd.permissions.gate import Gate
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition


class _Todo(TypedDict):
    content: str
    status: Literal["pending", "in_progress", "completed"]
    activeForm: NotRequired[str]


_TODO_SCHEMA = {
    "type": "object",
    "properties": {
        "content": {"type": "string"},
        "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
    },
    "required": ["content", "status"],
}
_DEFINITION = ToolDefinition(
    "TodoWrite",
    "Replace the task list that the user sees. Use it for work of several steps.",
    (
        Parameter(
            "todos", "Every task.", list[_Todo], schema={"type": "array", "items": _TODO_SCHEMA}
        ),
    ),
)


def _prepare_call(_gate: Gate, todos: list[_Todo]) -> PreparedToolCall:
    completed_count = sum(todo["status"] == "completed" for todo in todos)
    active_tasks = [todo["content"] for todo in todos if todo["status"] == "in_progress"]
    summary = f"{completed_count} of {len(todos)} tasks completed"
    title = "; ".join([f"TodoWrite {summary}", *active_tasks])

    async def execute_call() -> str:
        return f"The task list is updated: {summary}."

    return prepare_default_allowed_call(_DEFINITION.name, title, execute_call)


TODO_TOOL = create_tool(_DEFINITION, _prepare_call)
