"""Gemini CLI. Its events name neither the mode nor a compaction, so its files supply both."""

import os
import re
from collections.abc import Iterator

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport
from skillsd.clients import claude_protocol
from skillsd.clients.adapter import (
    HOOK_TIMEOUT_SECONDS,
    Adapter,
    Output,
    Payload,
    get_text,
)
from skillsd.clients.record import Entries
from skillsd.clients.settings_files import iter_matching_lines, read_strings, read_value
from skillsd.system.directories import get_home_directory
lazy from skillsd.api.client_events import NativeSkills
lazy from skillsd.clients.edits import Edit, JsonEdit
lazy from skillsd.clients.entries import build_hiding_edit
lazy from skillsd.clients.gemini_mode import may_be_in_plan_mode
lazy from skillsd.clients.target import Target

_KIND_BY_TOOL = {
    "read_file": "read",
    "write_file": "write",
    "replace": "write",
    "run_shell_command": "shell",
    "activate_skill": "skill",
}
_SUBAGENT_TOOL = "invoke_agent"
_SHARED_EVENT_NAMES = {
    "BeforeAgent": "UserPromptSubmit",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
}
# The reply that Gemini CLI records after each summary. `PreCompress` fires before every request.
_COMPACTION_REPLY = b'{"text":"Got it. Thanks for the additional context!"}'
_ESCAPE_NOTE = "In this context, `&lt;` and `&gt;` stand for the less-than and greater-than signs."


class Gemini(Adapter):
    name, title, program_names = "gemini", "Gemini CLI", ("gemini",)
    project_step = "Start Gemini CLI in the project, and trust the folder if it asks."

    def get_directory(self) -> str:
        return os.path.join(os.environ.get("GEMINI_CLI_HOME") or get_home_directory(), ".gemini")

    def _get_settings_path(self) -> str:
        return os.path.join(self.get_directory(), "settings.json")

    def get_support(self, entries: Entries) -> NativeSupport:
        directory = self.get_directory()
        disabled_names = set(read_strings(self._get_settings_path(), "skills", "disabled"))
        return NativeSupport(
            self.name,
            # `--project` adds no MCP server, and `read_file` refuses a path outside the workspace.
            "Load with skillsd's load_skill tool, or else `cat` the file; not with activate_skill.",
            _SUBAGENT_TOOL,
            user_directories=[
                os.path.join(directory, "skills"),
                os.path.join(os.path.dirname(directory), ".agents", "skills"),
            ],
            project_directories=(".agents/skills", ".gemini/skills"),
            reads_ancestors=False,
            reads_groups=False,
            rejected_irregularities=(
                "no-frontmatter",
                "leading-whitespace",
                "no-name",
                "no-description",
            ),
            replaced_name_characters=':\\/<>*?"|',
            hidden_keys=entries.hidden,
            disabled_names=disabled_names.difference(entries.hidden),
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        tool_matcher = claude_protocol.format_tool_matcher(*_KIND_BY_TOOL, _SUBAGENT_TOOL)
        matchers = {"BeforeAgent": "", "BeforeTool": tool_matcher, "AfterTool": tool_matcher}
        handler = {
            "name": "skillsd",
            "type": "command",
            "command": target.format_hook_command(shell=target.get_native_shell()),
            "timeout": HOOK_TIMEOUT_SECONDS * 1000,
        }
        path = target.get_path(self.get_directory(), ".gemini", "settings.json")
        yield from claude_protocol.iter_hook_edits(path, matchers, handler, allows_comments=True)
        if target.project_root is None:
            servers = [target.build_server_definition()]
            key_path = ("mcpServers", "skillsd")
            yield JsonEdit(path, key_path, servers, is_array=False, allows_comments=True)

    def list_hidden_entries(self, native: NativeSkills) -> dict[str, str]:
        skills = (skill for skill in native.list_leaked_copies() if not native.is_disabled(skill))
        return {native.get_name(skill): skill.path for skill in skills}

    def list_entry_edits(self, entries: Entries, previous: Entries) -> Iterator[Edit]:
        yield build_hiding_edit(
            self._get_settings_path(), ("skills", "disabled"), entries, previous
        )

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        if payload.get("tool_name") == _SUBAGENT_TOOL:
            session_id, event_id = get_text(payload, "session_id"), get_text(payload, "timestamp")
            return ClientEvent(
                "delegation", session_id, get_text(payload, "cwd"), event_id=event_id
            )
        shared_name = _SHARED_EVENT_NAMES.get(event_name, "")
        event = claude_protocol.parse_event(payload, shared_name, _KIND_BY_TOOL)
        response = payload.get("tool_response")
        if event is None or (isinstance(response, dict) and response.get("error")):
            return None
        is_invocation = event.kind == "prompt" or event.calls[0].kind == "skill"
        name, arguments = _read_typed_command(payload) if is_invocation else ("", "")
        if event.kind == "prompt":
            # For its own skills, the TUI calls `activate_skill` and then sends only the arguments.
            prefix = arguments or f"Use the skill {name}"
            if name not in ("", "plan") and event.prompt.startswith(prefix):
                event = event._replace(prompt=f"/{name} {arguments}", is_expanded=True)
        elif is_invocation and event.calls[0].text == name:
            return None
        transcript_path = get_text(payload, "transcript_path")
        lines = iter_matching_lines(transcript_path, _COMPACTION_REPLY)
        paths = (os.path.join(event.cwd, ".gemini", "settings.json"), self._get_settings_path())
        return event._replace(
            is_read_only=lambda: may_be_in_plan_mode(
                transcript_path, paths, is_prompt=event.kind == "prompt"
            ),
            compaction_marker=0 if event.kind == "before_tool" else next(lines, (0,))[0],
        )

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        if reply.denial:
            return {"decision": "deny", "reason": reply.denial}
        if re.search("[<>]", reply.model_text):  # Gemini CLI escapes them
            reply = reply._replace(context=f"{reply.context}\n\n{_ESCAPE_NOTE}".lstrip())
        return claude_protocol.format_reply(get_text(payload, "hook_event_name"), reply)


def _read_typed_command(payload: Payload) -> tuple[str, str]:
    """Return the name and arguments of the TUI's latest input, if that was a command."""
    directory = os.path.dirname(os.path.dirname(get_text(payload, "transcript_path")))
    entries = read_value(os.path.join(directory, "logs.json")) if directory else None
    for entry in reversed(entries if isinstance(entries, list) else []):
        if get_text(entry, "sessionId") == payload.get("session_id"):
            match = re.fullmatch(r"(?s)/(\S+)(.*)", get_text(entry, "message").strip())
            return (match[1], match[2].strip()) if match else ("", "")
    return "", ""


ADAPTER = Gemini()
