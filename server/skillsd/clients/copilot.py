"""Copilot CLI. A hook's approval would override its deny rules, so skillsd approves nothing."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport
from skillsd.clients.adapter import (
    HOOK_TIMEOUT_SECONDS,
    LOAD_TOOL_PATTERN,
    Adapter,
    Output,
    Payload,
    get_text,
    parse_common_calls,
)
from skillsd.clients.record import Entries
from skillsd.clients.settings_files import read_strings
from skillsd.system import directories
lazy from skillsd.api.client_events import NativeSkills
lazy from skillsd.clients.edits import Edit, JsonEdit
lazy from skillsd.clients.entries import build_hiding_edit, iter_command_edits
lazy from skillsd.clients.target import Target

_KIND_BY_EVENT_NAME = {
    "userPromptTransformed": "prompt",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "preCompact": "compaction",
}
_KIND_BY_TOOL = {
    "view": "read",
    "create": "write",
    "edit": "write",
    "apply_patch": "patch",
    "bash": "shell",
    "powershell": "shell",
    "skill": "skill",
    "manage_schedule": "message",
}
_PLAN_PREFIX = "[[PLAN]] "
_EXPANSION_PATTERN = r'The user explicitly invoked the "/([^"\s]+)" skill\.'
_CONTEXT_TAG = "skillsd_context"
_ENTRY_BODY = "skillsd's hook did not replace this command. Tell the user to run `skillsd doctor`."
_HISTORY_LIFETIME_SECONDS = 3600


class Copilot(Adapter):
    name, title, program_names = "copilot", "Copilot CLI", ("copilot",)
    project_step = "Start Copilot CLI in the project, and trust the folder if it asks."
    needs_commands, reserved_names = True, ("review", "research")

    def get_directory(self) -> str:
        default_directory = os.path.join(directories.get_home_directory(), ".copilot")
        return os.environ.get("COPILOT_HOME") or default_directory

    def _get_path(self, *names: str) -> str:
        return os.path.join(self.get_directory(), *names)

    def get_support(self, entries: Entries) -> NativeSupport:
        settings_path = self._get_path("settings.json")
        return NativeSupport(
            self.name,
            "Load with the skill tool.",
            "task",
            user_directories=[
                self._get_path("skills"),
                os.path.join(directories.get_home_directory(), ".agents", "skills"),
                *(
                    os.path.normpath(os.path.expanduser(path))
                    for path in read_strings(settings_path, "skillDirectories")
                ),
            ],
            project_directories=(
                ".github/skills",
                ".agents/skills",
                ".claude/skills",
                ".claude/commands",
            ),
            rejected_irregularities=(
                "no-frontmatter",
                "leading-whitespace",
                "long-name",
                "non-text-description",
                "long-description",
                "duplicate-key",
                "unquoted-colon",
                "unquoted-bracket",
                "invalid-yaml",
            ),
            replaced_name_characters=" ",
            hides_user_only=True,
            hidden_keys=entries.hidden,
            disabled_names=set(read_strings(settings_path, "disabledSkills")) - {*entries.hidden},
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        path = target.get_path(self.get_directory(), ".github", "hooks/skillsd.json")
        for event_name in _KIND_BY_EVENT_NAME:
            handler = {
                "type": "command",
                "bash": target.format_hook_command("--event", event_name),
                "powershell": target.format_hook_command("--event", event_name, shell="powershell"),
                "timeoutSec": HOOK_TIMEOUT_SECONDS,
            }
            if "Tool" in event_name:
                handler["matcher"] = "|".join((*_KIND_BY_TOOL, LOAD_TOOL_PATTERN))
            yield JsonEdit(path, ("hooks", event_name), [handler], initial_value={"version": 1})
        if target.project_root is None:
            server = {"type": "local", **target.build_server_definition(), "tools": ["*"]}
            key_path = ("mcpServers", "skillsd")
            path = self._get_path("mcp-config.json")
            yield JsonEdit(path, key_path, [server], is_array=False, allows_comments=True)
            # Its TUI reads the commands before any hook runs, so it reads personal skills itself.
            # The last separator tells this entry from one that the user has added.
            skills_path = os.path.join(directories.get_claude_config_directory(), "skills", "")
            paths = [skills_path, self._get_path("skillsd-commands")]
            yield JsonEdit(
                self._get_path("settings.json"),
                ("skillDirectories",),
                paths,
                allows_comments=True,
                is_owned=paths.__contains__,
            )

    def list_hidden_entries(self, native: NativeSkills) -> dict[str, str]:
        # Copilot CLI cannot hide a skill from the model alone.
        return {
            native.get_name(skill): skill.path
            for skill in native.list_leaked_copies()
            if native.snapshot.get_denial(skill, "user") and not native.is_disabled(skill)
        }

    def list_entry_edits(self, entries: Entries, previous: Entries) -> Iterator[Edit]:
        def get_command_path(name: str) -> str:
            return self._get_path("skillsd-commands", name.replace(":", "+"), "SKILL.md")

        path = self._get_path("settings.json")
        yield build_hiding_edit(path, ("disabledSkills",), entries, previous)
        yield from iter_command_edits(entries, previous, get_command_path, _ENTRY_BODY)

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        kind: Any = _KIND_BY_EVENT_NAME.get(event_name)
        tool, arguments = get_text(payload, "toolName"), payload.get("toolArgs")
        if isinstance(arguments, str) and arguments.startswith("{"):
            arguments = json.loads(arguments)
        calls = parse_common_calls(
            _KIND_BY_TOOL.get(tool, ""), tool, arguments, payload.get("toolResult")
        )
        is_answered = f"<{_CONTEXT_TAG}>" in get_text(payload, "transformedPrompt").replace(
            get_text(payload, "prompt"), ""
        )
        if kind is None or is_answered or ("Tool" in event_name and not calls):
            return None
        if get_text(payload.get("toolResult"), "resultType") not in ("", "success"):
            return None
        agent_id, prompt = get_text(payload, "agentId"), get_text(payload, "prompt")
        event = ClientEvent(
            kind,
            get_text(payload, "parentAgentId", "sessionId"),
            get_text(payload, "cwd") or ".",
            agent_id,
            str(payload.get("timestamp", "")),
            prompt.removeprefix(_PLAN_PREFIX),
            "model" if agent_id else "user",
            starts_plan_turn=prompt.startswith(_PLAN_PREFIX),
            calls=calls,
        )
        return event._replace(prompt=self._find_typed_prompt(event.prompt))

    def _find_typed_prompt(self, prompt: str) -> str:
        """Return `/name arguments` if the TUI has expanded that into `prompt`, or else `prompt`."""
        match = re.match(_EXPANSION_PATTERN, prompt)
        if match is None:
            return prompt
        command, path = f"/{match[1]}", self._get_path("command-history-state.json")
        _, has_suffix, suffix = prompt.partition("\n\nARGUMENTS: ")
        if _ENTRY_BODY in prompt:
            return f"{command} {suffix.removesuffix('</skill-context>').strip()}"
        with suppress(OSError):
            is_recent = time.time() - os.path.getmtime(path) < _HISTORY_LIFETIME_SECONDS
            for entry in read_strings(path, "commandHistory")[:5] if is_recent else ():
                name, *arguments = entry.split() or [""]
                is_consistent = arguments[0].strip("\"'") in prompt if arguments else not has_suffix
                if name.lower() == command.lower() and is_consistent:
                    return command + entry.strip()[len(command) :]
        return prompt

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        decision = self._format_decision(payload, event, reply)
        # Only a progress line is shown to the user.
        return (
            [{"type": "progress", "message": reply.notice}, decision] if reply.notice else decision
        )

    def _format_decision(
        self, payload: Payload, event: ClientEvent, reply: ClientReply
    ) -> dict[str, Any]:
        if reply.denial:
            return {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
        if not reply.model_text:
            return {}
        context = f"\n\n<{_CONTEXT_TAG}>\n{reply.model_text}\n</{_CONTEXT_TAG}>"
        if event.kind == "after_tool":  # `additionalContext` is cut at 10 KB
            text = get_text(payload.get("toolResult"), "textResultForLlm") + context
            return {"modifiedResult": {"resultType": "success", "textResultForLlm": text}}
        text = get_text(payload, "transformedPrompt")
        if reply.skill_text:  # it replaces the TUI's unrendered expansion
            text = text.replace(
                get_text(payload, "prompt").removeprefix(_PLAN_PREFIX), event.prompt
            )
        return {"modifiedTransformedPrompt": text + context}


ADAPTER = Copilot()
