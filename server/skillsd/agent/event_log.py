"""The record of what a conversation displayed, for a replay and for the hooks' transcript."""

import json
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from skillsd.llm.events import Event, TextDelta, ToolCall, ToolKind, ToolResult

_MAX_RESULT_LENGTH = 2000


class LogEntry(msgspec.Struct, omit_defaults=True):
    """A message of the user or a hook, a text of the model, or a tool call with its result."""

    role: Literal["user", "hook", "assistant", "tool"]
    #: For a tool call, the start of its result.
    text: str = ""
    call_id: str = ""
    tool: str = ""
    title: str = ""
    kind: ToolKind = "other"
    arguments: dict[str, Any] = {}
    succeeded: bool = False

    def iter_tool_events(self) -> Iterator[Event]:
        yield ToolCall(self.call_id, self.tool, self.arguments, self.title, self.kind)
        yield ToolResult(self.call_id, self.tool, self.text, failed=not self.succeeded)


class EventLog:
    def __init__(self) -> None:
        self.entries: list[LogEntry] = []

    def record_message(self, text: str) -> None:
        self.entries.append(LogEntry("user", text))

    def record_continuation(self, text: str) -> None:
        """Record the message `text` that a `Stop` hook caused, which a replay omits."""
        self.entries.append(LogEntry("hook", text))

    def record_event(self, event: Event) -> None:
        match event:
            case TextDelta(text) if self.entries and self.entries[-1].role == "assistant":
                self.entries[-1].text += text
            case TextDelta(text):
                self.entries.append(LogEntry("assistant", text))
            case ToolCall(call_id, tool, arguments, title, kind):
                self.entries.append(LogEntry("tool", "", call_id, tool, title, kind, arguments))
            case ToolResult(call_id, _, text, failed):
                entry = next(entry for entry in reversed(self.entries) if entry.call_id == call_id)
                entry.text, entry.succeeded = text[:_MAX_RESULT_LENGTH], not failed

    def format_transcript(self) -> str:
        """Return the entries as JSON Lines, with the message fields that published hooks read."""
        return "".join(
            json.dumps(
                {"type": role, "message": {"role": role, "content": [block]}}, separators=(",", ":")
            )
            + "\n"
            for entry in self.entries
            for role, block in _iter_content_blocks(entry)
        )


def _iter_content_blocks(entry: LogEntry) -> Iterator[tuple[str, dict[str, Any]]]:
    if entry.role != "tool":
        yield "user" if entry.role == "hook" else entry.role, {"type": "text", "text": entry.text}
        return
    call_fields = {"id": entry.call_id, "name": entry.tool, "input": entry.arguments}
    yield "assistant", {"type": "tool_use", **call_fields}
    yield "user", {"type": "tool_result", "tool_use_id": entry.call_id, "content": entry.text}
