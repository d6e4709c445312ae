"""Reads the Claude Code transcript that a case's `history_file` names."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from skillsd.evaluation.formats.fields import CaseError


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: str | list[_Block] = ""


class _Message(msgspec.Struct):
    content: str | list[_Block] = ""


class _Entry(msgspec.Struct, rename="camel"):
    type: str = ""
    message: _Message = msgspec.field(default_factory=_Message)
    is_sidechain: bool = False


def parse_history(text: str, path: str) -> tuple[str, ...]:
    """Return each message in `text`, the content of `path`, as JSON in pydantic-ai's form.

    Reasoning, images and the messages of subagents are omitted. Raises `CaseError`.
    """
    messages, tool_names = [], dict[str, str]()
    for number, line in enumerate(text.split("\n"), 1):
        try:
            entry = msgspec.json.decode(line.strip() or "{}", type=_Entry)
        except (msgspec.DecodeError, RecursionError) as error:
            message = f"The line is not an entry of a Claude Code transcript ({error})."
            raise CaseError(path, number, message) from None
        if entry.type not in ("user", "assistant") or entry.is_sidechain:
            continue
        if parts := list(_iter_parts(entry, tool_names)):
            kind = "request" if entry.type == "user" else "response"
            messages.append(json.dumps({"kind": kind, "parts": parts}))
    if not messages:
        raise CaseError(path, 1, "The transcript has no `user` or `assistant` entry. Add one.")
    return tuple(messages)


def _list_blocks(content: str | list[_Block]) -> list[_Block]:
    return [_Block("text", content)] if isinstance(content, str) else content


def _iter_parts(entry: _Entry, tool_names: dict[str, str]) -> Iterator[dict[str, object]]:
    """Yield the parts of `entry`. `tool_names` maps each call id so far to its tool."""
    for block in _list_blocks(entry.message.content):
        match entry.type, block.type:
            case role, "text" if block.text:
                kind = "user-prompt" if role == "user" else "text"
                yield {"part_kind": kind, "content": block.text}
            case "assistant", "tool_use":
                tool_names[block.id] = block.name
                call = {"tool_name": block.name, "tool_call_id": block.id}
                yield {"part_kind": "tool-call", "args": block.input, **call}
            case "user", "tool_result" if name := tool_names.get(block.tool_use_id):
                content = "\n".join(item.text for item in _list_blocks(block.content))
                call = {"tool_name": name, "tool_call_id": block.tool_use_id}
                yield {"part_kind": "tool-return", "content": content, **call}
