"""Claude Code. It renders its own skills, so skillsd adds only those of other locations."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport, get_state_directory
from skillsd.clients import claude_protocol
from skillsd.clients.adapter import (
    HOOK_TIMEOUT_SECONDS,
    Adapter,
    Output,
    Payload,
    get_text,
    parse_common_calls,
)
from skillsd.clients.record import Entries, SetupRecord
from skillsd.system import directories
from skillsd.system.effects import require_calling_process
from skillsd.system.files import write_file_atomically
from skillsd.system.generated import COMMAND_INDEX_NAME, GENERATED_MARKER
lazy from skillsd.clients.edits import Edit, FileEdit, JsonEdit
lazy from skillsd.clients.entries import iter_command_edits
lazy from skillsd.clients.target import Target
lazy from skillsd.system.command_line import Shell
lazy from skillsd.system.programs import find_bash

_KIND_BY_TOOL = {
    "Read": "read",
    **dict.fromkeys(("Edit", "Write", "NotebookEdit"), "write"),
    "Bash": "shell",
    "Skill": "skill",
}
_MESSAGE_KINDS = dict.fromkeys(("CronCreate", "ScheduleWakeup", "SendMessage"), "message")
# Claude Code replaces a longer context with a preview and a path.
_CONTEXT_LIMIT = 10_000


class ClaudeCode(Adapter):
    name, title, program_names = "claude-code", "Claude Code", ("claude",)
    needs_commands, reserved_names = True, ("review",)

    def get_directory(self) -> str:
        return directories.get_claude_config_directory()

    def get_support(self, entries: Entries) -> NativeSupport:
        return NativeSupport(
            self.name,
            "Load by reading the file: the Skill tool lacks these, or has others of the same name.",
            "Agent",
            user_directories=[
                os.path.join(self.get_directory(), name) for name in ("skills", "commands")
            ],
            project_directories=(".claude/skills", ".claude/commands"),
            reads_groups=False,
            hides_user_only=True,
            renders=True,
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        matchers = {
            "UserPromptSubmit": "",
            "UserPromptExpansion": "",
            "SessionStart": "",
            "SubagentStart": "",
            "PreToolUse": claude_protocol.format_tool_matcher(*_KIND_BY_TOOL, *_MESSAGE_KINDS),
            "PermissionRequest": claude_protocol.format_tool_matcher(*_KIND_BY_TOOL),
            "PostToolUse": claude_protocol.format_tool_matcher(*_KIND_BY_TOOL),
            "PostToolBatch": "",
        }
        # Without Git Bash, a POSIX command fails in PowerShell, and that blocks every tool call.
        shell: Shell = "posix" if find_bash() else target.get_native_shell()
        command = target.format_hook_command(shell=shell)
        handler = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
        if shell == "powershell":
            handler["shell"] = shell
        path = target.get_path(self.get_directory(), ".claude", "settings.json")
        yield from claude_protocol.iter_hook_edits(path, matchers, handler)
        if target.project_root is None:
            is_relocated = os.environ.get("CLAUDE_CONFIG_DIR")
            directory = self.get_directory() if is_relocated else directories.get_home_directory()
            server = {"type": "stdio", **target.build_server_definition()}
            path = os.path.join(directory, ".claude.json")
            yield JsonEdit(path, ("mcpServers", "skillsd"), [server], is_array=False)

    def _get_command_path(self, name: str) -> str:
        return os.path.join(self.get_directory(), "commands", *name.split(":")) + ".md"

    def list_entry_edits(self, entries: Entries, previous: Entries) -> Iterator[Edit]:
        attachment_path = _get_attachment_path("${CLAUDE_SESSION_ID}").replace(os.sep, "/")
        body = (
            "Follow the skill that skillsd's hook has added to this message. If it is long, it is "
            f'attached as @"{attachment_path}" instead. If there is none, tell the user to run '
            "`skillsd doctor`."
        )
        edits = list(iter_command_edits(entries, previous, self._get_command_path, body))
        directory = os.path.join(self.get_directory(), "commands")
        sizes = {
            os.path.relpath(edit.path, directory).replace(os.sep, "/"): len(edit.content.encode())
            for edit in edits
            if edit.content
        }
        index = json.dumps({"comment": GENERATED_MARKER, "version": 1, "sizes": sizes}, indent=2)
        yield FileEdit(os.path.join(directory, COMMAND_INDEX_NAME), index if sizes else None)
        yield from edits

    def get_start_directory(self, payload: Payload) -> str:
        return get_text(payload, "session_root_dir", "cwd") or "."

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        # Copilot CLI and Cursor run these hooks too, and have adapters of their own.
        if "timestamp" in payload or "cursor_version" in payload:
            return None
        if event_name == "PostToolBatch":
            return self._parse_unknown_skill_calls(payload)
        if event_name not in ("UserPromptSubmit", "UserPromptExpansion"):
            kinds = _KIND_BY_TOOL | (_MESSAGE_KINDS if event_name == "PreToolUse" else {})
            return claude_protocol.parse_event(payload, event_name, kinds)
        event = claude_protocol.parse_event(payload, "UserPromptSubmit", {})
        assert event is not None
        if event_name == "UserPromptExpansion":
            name = get_text(payload, "command_name")
            prompt = f"/{name} {get_text(payload, 'command_args')}"
            return event._replace(prompt=prompt, is_expanded=True, may_invoke=self._has_entry(name))
        if match := re.match(r"\s*/(\S+)", event.prompt):
            # A scheduled prompt arrives here too, so the TUI's commands wait for their expansion.
            # A headless run parses its prompt before it loads new entries, and may never expand it.
            is_tui = os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
            is_expandable = match[1] in self.reserved_names or (
                is_tui and self._has_entry(match[1])
            )
            return event._replace(may_invoke=not is_expandable)
        return event

    def _has_entry(self, name: str) -> bool:
        if name not in SetupRecord(self.name).entries.commands:
            return False
        with suppress(OSError), open(self._get_command_path(name), "rb") as file:
            return GENERATED_MARKER.encode() in file.read(100)
        return False

    def _parse_unknown_skill_calls(self, payload: Payload) -> ClientEvent | None:
        """Return the event for the calls that the Skill tool rejected before any other hook ran."""
        calls = tuple(
            call._replace(is_unknown=True)
            for item in payload.get("tool_calls") or ()
            if get_text(item, "tool_name") == "Skill"
            and re.match(
                r"<tool_use_error>.*(?:Unknown skill|disable-model-invocation)",
                get_text(item, "tool_response"),
            )
            for call in parse_common_calls("skill", "Skill", item.get("tool_input"))
        )
        event = calls and claude_protocol.parse_event(payload, "SessionStart", {})
        if not event:
            return None
        event_id = get_text(payload["tool_calls"][0], "tool_use_id")
        return event._replace(kind="after_tool", calls=calls, event_id=event_id)

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        event_name = get_text(payload, "hook_event_name")
        if event_name == "SessionStart":  # the command entries may have changed
            return claude_protocol.format_reply(event_name, reply, reloadSkills=True)
        if event.is_expanded and event.may_invoke and not (reply.is_duplicate or reply.skill_text):
            text = "This command belongs to a skill of another project. Tell the user so."
            reply = reply._replace(skill_text=text)
        is_invocation = event.kind == "prompt" and reply.skill_text
        if is_invocation and _update_attachment(event.session_id, reply) and event.is_expanded:
            reply = reply._replace(skill_text="")
        return claude_protocol.format_reply(event_name, reply)


def _get_attachment_path(session_id: str) -> str:
    return os.path.join(get_state_directory(), f"{session_id}.md")


def _update_attachment(session_id: str, reply: ClientReply) -> bool:
    """Write the command entry's attachment if `reply` is too long. Return whether it is."""
    if not re.fullmatch(r"[\w-]+", session_id):
        return False
    path = _get_attachment_path(session_id)
    if len(reply.model_text.encode("utf-16", "replace")) // 2 < _CONTEXT_LIMIT:
        if os.path.lexists(path):
            require_calling_process()
            os.unlink(path)
        return False
    require_calling_process()
    write_file_atomically(path, reply.skill_text.encode(errors="replace"), durable=False)
    return True


ADAPTER = ClaudeCode()
