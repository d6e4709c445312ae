"""Any client of Agent Plugins 1.1, through the plugin in the repository's `plugin` directory."""

import os

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport, ToolCall
from skillsd.clients import claude_protocol
from skillsd.clients.adapter import Adapter, Output, Payload, get_text, parse_common_calls
from skillsd.clients.record import Entries
from skillsd.system.directories import get_home_directory

_KIND_BY_PROFILE = {"file.read": "read", "shell": "shell"}


class AgentPlugins(Adapter):
    name, title = "agent-plugins", "Agent Plugins"

    def get_support(self, entries: Entries) -> NativeSupport:
        return NativeSupport(
            self.name,
            invocation_prefixes="/$",
            user_directories=[os.path.join(get_home_directory(), ".agents", "skills")],
            project_directories=(".agents/skills",),
        )

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        event = claude_protocol.parse_event(payload, "UserPromptSubmit", {})
        assert event is not None
        # The specification gives no mode, so the client may always be in a read-only one.
        event = event._replace(is_read_only=lambda: True)
        if event_name == "UserPromptSubmit":
            return event
        calls = _parse_profile(payload.get("tool_profile") or {})
        if not calls or event_name not in ("PreToolUse", "PostToolUse"):
            return None
        is_before = event_name == "PreToolUse"
        return event._replace(kind="before_tool" if is_before else "after_tool", calls=calls)

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        if reply.denial:
            return {"decision": "deny", "reason": reply.denial}
        return {"additional_context": reply.model_text} if reply.model_text else None


def _parse_profile(profile: Payload) -> tuple[ToolCall, ...]:
    name, arguments = get_text(profile, "name"), profile.get("input") or {}
    if "error" in (profile.get("result") or ()):
        return ()
    if name == "file.modify":
        paths = (get_text(operation, "path", "to") for operation in arguments["operations"])
        return (ToolCall("write", paths=tuple(paths)),)
    return parse_common_calls(_KIND_BY_PROFILE.get(name, ""), name, arguments)


ADAPTER = AgentPlugins()
