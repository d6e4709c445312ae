"""OpenCode. It has no command hooks, so a generated plugin forwards its events."""

import json
import os
from collections.abc import Iterator
from typing import Any, get_args

from skillsd.api.client_events import (
    ClientEvent,
    ClientReply,
    NativeSupport,
    Workspace,
    get_xdg_config_home,
)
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
from skillsd.system.generated import GENERATED_MARKER
lazy from skillsd.api.client_events import (
    EventKind,
    NativeSkills,
    list_command_skills,
)
lazy from skillsd.clients.edits import Edit, FileEdit
lazy from skillsd.clients.entries import MAX_COMMAND_COUNT
lazy from skillsd.clients.target import Target

_KIND_BY_TOOL = {
    "read": "read",
    "write": "write",
    "edit": "write",
    "apply_patch": "patch",
    "bash": "shell",
    "skill": "skill",
}


class OpenCode(Adapter):
    name, title, program_names = "opencode", "OpenCode", ("opencode",)
    hides_at_start, reserved_names = True, ("init", "review")

    def get_directory(self) -> str:
        return os.path.join(get_xdg_config_home(), "opencode")

    def get_support(self, entries: Entries) -> NativeSupport:
        names = [".agents", ".claude"]
        if any(
            os.environ.get(f"OPENCODE_DISABLE_CLAUDE_CODE{suffix}") in ("1", "true")
            for suffix in ("", "_SKILLS")
        ):
            names.pop()
        return NativeSupport(
            self.name,
            "Load with the skill tool.",
            "task",
            user_directories=[
                os.path.join(self.get_directory(), "skills"),
                *(os.path.join(get_home_directory(), name, "skills") for name in names),
            ],
            project_directories=[f"{name}/skills" for name in (".opencode", *names)],
            rejected_irregularities=(
                "no-frontmatter",
                "leading-whitespace",
                "no-name",
                "no-description",
                "non-text-description",
                "duplicate-key",
                "unquoted-bracket",
                "invalid-yaml",
            ),
            hidden_keys=entries.hidden,
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        with open(os.path.join(os.path.dirname(__file__), "opencode.js"), encoding="utf-8") as file:
            source = file.read()
        constants = {
            "HOOK_COMMAND": target.build_argv("hook"),
            "SERVER_COMMAND": target.build_argv("mcp"),
            "TIMEOUT_MILLISECONDS": HOOK_TIMEOUT_SECONDS * 1000,
        }
        header = "".join(f"const {key} = {json.dumps(value)}\n" for key, value in constants.items())
        path = target.get_path(self.get_directory(), ".opencode", "plugins/skillsd.js")
        yield FileEdit(path, f"// {GENERATED_MARKER}. Edits are overwritten.\n{header}\n{source}")

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        kind: Any = "session_start" if event_name == "config" else event_name
        tool = get_text(payload, "tool")
        calls = parse_common_calls(
            _KIND_BY_TOOL.get(tool, ""), tool, payload.get("arguments"), payload.get("result")
        )
        if kind not in get_args(EventKind.__value__) or (tool and not calls):
            return None
        is_plan, agent_id = payload.get("agent") == "plan", get_text(payload, "agent_id")
        return ClientEvent(
            kind,
            get_text(payload, "session_id"),
            get_text(payload, "cwd") or ".",
            agent_id,
            get_text(payload, "event_id"),
            get_text(payload, "prompt"),
            "model" if agent_id else "user",
            calls=calls,
            is_read_only=lambda: is_plan,
        )

    def answer_payload(
        self, payload: Payload, event: ClientEvent, workspace: Workspace, entries: Entries
    ) -> Output:
        if event.kind == "session_start":
            return self._build_config(
                NativeSkills(workspace.get_snapshot(), self.get_support(entries))
            )
        # The plugin sends back the names that it has hidden, which no file records.
        hidden = dict.fromkeys(map(str, payload.get("hidden_names") or ()), "")
        return super().answer_payload(payload, event, workspace, Entries({}, hidden))

    def _build_config(self, native: NativeSkills) -> Output:
        """Return the commands for the plugin to define, and the skills for it to hide."""
        skills = list_command_skills(native.snapshot)[:MAX_COMMAND_COUNT]
        # OpenCode would run a skill's commands with no permission check, so each name is taken.
        skills = [*skills, *filter(native.list_copies, native.snapshot.catalog.skills.values())]
        commands = {
            name: skill.metadata.description[:200]
            for skill in skills
            for name in (skill.name, *map(native.get_name, native.list_copies(skill)))
            if name not in self.reserved_names
        }
        hidden_names = sorted(set(map(native.get_name, native.list_leaked_copies())))
        return {"commands": commands, "hidden_names": hidden_names}

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        output = reply._asdict()
        return {key: value for key, value in output.items() if value} or None


ADAPTER = OpenCode()
