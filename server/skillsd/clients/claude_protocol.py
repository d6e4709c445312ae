"""The hook protocol of Claude Code, which Codex and Gemini CLI share in large part."""

from collections.abc import Iterator, Mapping
from typing import Any

from skillsd.api.client_events import ClientEvent, ClientReply
from skillsd.clients.adapter import LOAD_TOOL_PATTERN, Output, Payload, get_text, parse_common_calls
lazy from skillsd.clients.edits import JsonEdit

_KIND_BY_EVENT_NAME = {
    "SessionStart": "session_start",
    "SubagentStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PermissionRequest": "permission",
    "PostToolUse": "after_tool",
}


def format_tool_matcher(*tools: str) -> str:
    """Return the pattern that matches exactly `tools` and skillsd's `load_skill`."""
    return f"^({'|'.join((*tools, LOAD_TOOL_PATTERN))})$"


def iter_hook_edits(
    path: str, matchers: Mapping[str, str], handler: Mapping[str, object], **options: Any
) -> Iterator[JsonEdit]:
    """Yield an edit that adds `handler` for each event name and matcher in `matchers`."""
    for event_name, matcher in matchers.items():
        group = ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]}
        yield JsonEdit(path, ("hooks", event_name), [group], **options)


def parse_event(
    payload: Payload, event_name: str, kind_by_tool: Mapping[str, str]
) -> ClientEvent | None:
    """Return the event in `payload`, or None if it is unknown or is about another tool."""
    kind: Any = _KIND_BY_EVENT_NAME.get(event_name)
    if kind is None:
        return None
    agent_id, tool = get_text(payload, "agent_id"), get_text(payload, "tool_name")
    calls = parse_common_calls(
        kind_by_tool.get(tool, ""), tool, payload.get("tool_input"), payload.get("tool_response")
    )
    if kind not in ("session_start", "prompt") and not calls:
        return None
    is_plan = payload.get("permission_mode") == "plan"
    return ClientEvent(
        kind,
        get_text(payload, "session_id"),
        get_text(payload, "cwd") or ".",
        agent_id,
        get_text(payload, "tool_use_id", "prompt_id", "turn_id", "timestamp"),
        get_text(payload, "prompt"),
        "model" if agent_id else "user",
        calls=calls,
        is_read_only=lambda: is_plan,
        is_compacted=payload.get("source") == "compact",
    )


def format_reply(event_name: str, reply: ClientReply, **fields: object) -> Output:
    """Return the output for `reply`. `fields` are added to its `hookSpecificOutput`."""
    if reply.denial:
        fields |= {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
    if reply.is_approved:
        fields["decision"] = {"behavior": "allow"}
    if reply.model_text:
        fields["additionalContext"] = reply.model_text
    output: dict[str, Any] = {"systemMessage": reply.notice} if reply.notice else {}
    if fields:
        output["hookSpecificOutput"] = {"hookEventName": event_name, **fields}
    return output or None
