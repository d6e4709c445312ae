"""Cursor. This adapter follows published descriptions of its hooks, and has not been run in it."""

import os
from collections.abc import Iterator
from typing import Any

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport
from skillsd.clients.adapter import (
    HOOK_TIMEOUT_SECONDS,
    Adapter,
    Output,
    Payload,
    get_text,
    parse_common_calls,
)
from skillsd.clients.record import Entries
from skillsd.system.directories import get_home_directory
lazy from skillsd.clients.edits import Edit, JsonEdit
lazy from skillsd.clients.target import Target

_KIND_BY_EVENT_NAME = {
    "beforeSubmitPrompt": "prompt",
    "sessionStart": "session_start",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "preCompact": "compaction",
}
_KIND_BY_TOOL = {"Read": "read", "Write": "write", "Shell": "shell"}
_DIRECTORY_NAMES = (".agents", ".cursor", ".claude", ".codex")


class Cursor(Adapter):
    name, title, program_names = "cursor", "Cursor", ("cursor", "cursor-agent")
    user_step = project_step = "skillsd has not been run in Cursor. Check that it works there."

    def get_directory(self) -> str:
        return os.path.join(get_home_directory(), ".cursor")

    def get_support(self, entries: Entries) -> NativeSupport:
        return NativeSupport(
            self.name,
            user_directories=[
                os.path.join(get_home_directory(), name, "skills") for name in _DIRECTORY_NAMES
            ],
            project_directories=[f"{name}/skills" for name in _DIRECTORY_NAMES],
            hides_user_only=True,
            expands_invocations=True,
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        path = target.get_path(self.get_directory(), ".cursor", "hooks.json")
        command = target.format_hook_command(shell=target.get_native_shell())
        handlers = [{"command": command, "timeout": HOOK_TIMEOUT_SECONDS}]
        for event_name in _KIND_BY_EVENT_NAME:
            yield JsonEdit(path, ("hooks", event_name), handlers, initial_value={"version": 1})
        if target.project_root is None:
            servers = [target.build_server_definition("--project", "${workspaceFolder}")]
            path = os.path.join(self.get_directory(), "mcp.json")
            yield JsonEdit(path, ("mcpServers", "skillsd"), servers, is_array=False)

    def get_start_directory(self, payload: Payload) -> str:
        return str((payload.get("workspace_roots") or [get_text(payload, "cwd") or "."])[0])

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        kind: Any = _KIND_BY_EVENT_NAME.get(event_name)
        tool = get_text(payload, "tool_name").replace("MCP:load_skill", "skillsd_load_skill")
        calls = parse_common_calls(
            _KIND_BY_TOOL.get(tool, ""), tool, payload.get("tool_input"), payload.get("tool_output")
        )
        if kind is None or (tool and not calls):
            return None
        is_read_only = payload.get("composer_mode") != "agent"
        return ClientEvent(
            kind,
            get_text(payload, "conversation_id"),
            get_text(payload, "cwd") or self.get_start_directory(payload),
            event_id=get_text(payload, "tool_use_id", "generation_id"),
            prompt=get_text(payload, "prompt"),
            author="user",
            calls=calls,
            is_read_only=lambda: is_read_only,
        )

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        if reply.denial:
            return {"permission": "deny", "agent_message": reply.denial}
        output: dict[str, Any] = {"continue": True} if event.kind == "prompt" else {}
        return (output | {"additional_context": reply.model_text}) if reply.model_text else None


ADAPTER = Cursor()
