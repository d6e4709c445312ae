"""The input and output of hooks in the Agent Plugins format, which differ from Claude Code's."""

import json
from collections.abc import Mapping
from typing import Any

from skillsd.render.hooks.events import HookEvent, ToolOutput

_COPIED_FIELDS = ("prompt", "tool_use_id", "tool_name", "tool_input")
_CONTEXT_OUTPUT = ("", "additional_context")
#: For each event, the valid outputs as a `decision` and the key of the accompanying text.
_OUTPUT_SHAPES = {
    "SessionStart": (_CONTEXT_OUTPUT,),
    "UserPromptSubmit": (_CONTEXT_OUTPUT, ("deny", "reason")),
    "PreToolUse": (("allow", ""), ("deny", "reason")),
    "PostToolUse": (_CONTEXT_OUTPUT,),
    "Stop": (("continue", "reason"),),
}


def build_portable_input(event: HookEvent, session_fields: Mapping[str, str]) -> dict[str, Any]:
    """Return the JSON input for `event`, with no property that the specification lacks."""
    fields: dict[str, Any] = {key: session_fields[key] for key in ("session_id", "cwd")}
    fields["hook_event_name"] = event.name
    fields |= {key: event.fields[key] for key in _COPIED_FIELDS if key in event.fields}
    if event.name == "Stop":
        fields["continuation_active"] = event.fields["stop_hook_active"]
    profile = _build_tool_profile(event) if "tool_name" in fields else None
    if event.output:
        fields["tool_result"] = event.output.text
        result = _build_profile_result(profile["name"], event.output) if profile else None
        profile = profile | {"result": result} if profile and result is not None else None
    return fields | ({"tool_profile": profile} if profile else {})


def _build_tool_profile(event: HookEvent) -> dict[str, Any] | None:
    arguments = event.fields["tool_input"]
    if event.mcp_tool_name:
        return {"name": "mcp", "input": {"name": event.mcp_tool_name, "arguments": arguments}}
    match event.fields["tool_name"], arguments:
        case "Bash", {"command": str(command)}:
            return {"name": "shell", "input": {"command": command}}
        case "Read", {"file_path": str(path)}:
            return {"name": "file.read", "input": {"path": path}}
        case ("Write" | "Edit") as tool, {"file_path": str(path)}:
            operation = {"kind": tool.lower(), "path": path}
            return {"name": "file.modify", "input": {"operations": [operation]}}
        case "WebFetch", {"url": str(url)}:
            return {"name": "web.fetch", "input": {"url": url}}
    return None


def _build_profile_result(profile_name: str, output: ToolOutput) -> dict[str, Any] | None:
    """Return the `result` of the profile `profile_name`, or None if a required value is unknown."""
    content = [{"type": "text", "text": output.text}]
    match profile_name, output.status_code:
        case "mcp", int():
            return {"content": content, "isError": output.is_error}
        case "shell", int():
            return {"output": output.text, "exit_code": output.status_code}
        case "web.fetch", int():
            return {"status_code": output.status_code, "content": content}
        case "file.read" | "file.modify", _ if output.is_error:
            return {"error": output.text}
        case "file.read", _:
            return {"content": content}
        case "file.modify", _:
            return {}
    return None


def parse_portable_output(event_name: str, stdout: bytes) -> tuple[str, str] | None:
    """Return the `decision` and the text in `stdout`, or None if it is invalid for `event_name`.

    Without a decision, the text is context for the model.
    """
    if not stdout.strip():
        return "", ""
    try:
        response = json.loads(stdout)
    except ValueError, RecursionError:
        return None
    for decision, text_key in _OUTPUT_SHAPES[event_name] if isinstance(response, dict) else ():
        text = response.get(text_key, "")
        expected_response = {"decision": decision} if decision else {}
        expected_response |= {text_key: text} if text_key else {}
        if response == expected_response and isinstance(text, str) and (text or not text_key):
            return decision, text
    return None
