"""Converts between a tool's text and the structured `tool_response` of Claude Code's hooks."""

import json
from collections.abc import Mapping
from typing import Any


def build_tool_response(
    tool: str, tool_input: Mapping[str, Any], text: str, status_code: int | None
) -> object:
    """Return the `tool_response` for the output `text` of `tool`."""
    path = tool_input.get("file_path")
    match tool:
        case "Bash":
            return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        case "Read":
            return {"type": "text", "file": {"filePath": path, "content": text}}
        case "Write" | "Edit":
            return {"filePath": path, "success": True}
        case "WebFetch":
            return {"url": tool_input.get("url"), "code": status_code, "result": text}
    return [{"type": "text", "text": text}] if tool.startswith("mcp__") else text


def extract_response_text(response: object) -> str:
    """Return the text for the model from `response`, a hook's replacement `tool_response`."""
    match response:
        case {"stdout": str(text), **fields}:
            return "\n".join(filter(None, [text, str(fields.get("stderr") or "")]))
        case str(text) | {"file": {"content": str(text)}} | {"result": str(text)}:
            return text
        case {"type": "text", "text": str(text)}:
            return text
        case [*blocks] | {"content": [*blocks]}:
            return "\n".join(map(extract_response_text, blocks))
    return json.dumps(response, ensure_ascii=False)
