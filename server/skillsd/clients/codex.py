"""Codex. Its model reads a skill's file with a shell command, and its users type `$name`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
lazy import tomllib

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport, get_codex_home
from skillsd.clients import claude_protocol
from skillsd.clients.adapter import (
    HOOK_TIMEOUT_SECONDS,
    Adapter,
    Output,
    Payload,
    get_text,
)
from skillsd.clients.record import Entries
from skillsd.system.directories import get_home_directory
lazy from skillsd.api.client_events import NativeSkills
lazy from skillsd.clients.edits import Edit
lazy from skillsd.clients.processes import find_ancestor
lazy from skillsd.clients.settings_files import iter_matching_lines, read_value
lazy from skillsd.clients.target import Target
lazy from skillsd.clients.toml_edit import TomlEdit
lazy from skillsd.system.generated import is_generated_command

_KIND_BY_TOOL = {"Bash": "shell", "apply_patch": "patch"}


class Codex(Adapter):
    name, title, program_names = "codex", "Codex", ("codex",)
    user_step = project_step = "Start Codex, and trust skillsd's hooks when it asks or in /hooks."

    def get_directory(self) -> str:
        return get_codex_home()

    def get_support(self, entries: Entries) -> NativeSupport:
        return NativeSupport(
            self.name,
            subagent_tool="spawn_agent",
            mention_prefix="$",
            invocation_prefixes="$/",
            user_directories=[
                os.path.join(get_home_directory(), ".agents", "skills"),
                os.path.join(self.get_directory(), "skills"),
            ],
            project_directories=(".agents/skills", ".codex/skills"),
            rejected_irregularities=(
                "no-frontmatter",
                "leading-whitespace",
                "byte-order-mark",
                "long-name",
                "no-description",
                "non-text-description",
                "invalid-yaml",
            ),
            lists_duplicate_names=True,
            lists_descriptions=False,
            expands_invocations=True,
            hidden_keys=entries.hidden,
        )

    def list_edits(self, target: Target) -> Iterator[Edit]:
        tool_matcher = claude_protocol.format_tool_matcher(*_KIND_BY_TOOL)
        handler: dict[str, object] = {
            "type": "command",
            "command": target.format_hook_command(),
            "commandWindows": target.format_hook_command(shell="powershell"),
            "timeout": HOOK_TIMEOUT_SECONDS,
        }
        path = target.get_path(self.get_directory(), ".codex", "hooks.json")
        matchers = {"UserPromptSubmit": "", "SessionStart": "compact", "SubagentStart": ""}
        # By default, Codex truncates a context at 2,500 tokens.
        yield from claude_protocol.iter_hook_edits(
            path, matchers | {"PostToolUse": tool_matcher}, handler | {"additionalContextLimit": 0}
        )
        matchers = dict.fromkeys(("PreToolUse", "PermissionRequest"), tool_matcher)
        yield from claude_protocol.iter_hook_edits(path, matchers, handler)
        if target.project_root is None:
            # `codex exec` would otherwise cancel `load_skill`, which the hook carries out.
            server = target.build_server_definition() | {
                "tools.load_skill.approval_mode": "approve"
            }
            keys = ("command", "args", "tools")
            yield TomlEdit(self._get_config_path(), "[mcp_servers.skillsd]", [server], keys)

    def _get_config_path(self) -> str:
        return os.path.join(self.get_directory(), "config.toml")

    def is_approved(self) -> bool:
        path = os.path.join(self.get_directory(), "hooks.json")
        groups = read_value(path, "hooks", "UserPromptSubmit")
        # Codex stores an approval under the hook's file, event and indexes.
        suffixes = tuple(
            f"hooks.json:user_prompt_submit:{index}:0"
            for index, group in enumerate(groups if isinstance(groups, list) else ())
            if is_generated_command(json.dumps(group))
        )
        keys = _read_hook_states(self._get_config_path())
        return any(
            key.endswith(suffixes) if suffixes else ":user_prompt_submit:" in key for key in keys
        )

    def list_hidden_entries(self, native: NativeSkills) -> dict[str, str]:
        return {
            skill.path: skill.path
            for skill in native.list_leaked_copies()
            if not skill.is_codex_invocation_disabled()
        }

    def list_entry_edits(self, entries: Entries, previous: Entries) -> Iterator[Edit]:
        tables = [{"path": path, "enabled": False} for path in entries.hidden]
        yield TomlEdit(self._get_config_path(), "[[skills.config]]", tables, ("path", "enabled"))

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        event = claude_protocol.parse_event(payload, event_name, _KIND_BY_TOOL)
        if event is None or payload.get("tool_target_is_remote") or payload.get("review_only"):
            return None
        # The desktop app sends a mention as a link.
        prompt = re.sub(r"^\s*\[(\$[^\s\]]+)\]\([^)\n]*\)", r"\1", event.prompt)
        return event._replace(prompt=prompt, is_read_only=partial(_is_read_only, payload))

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        return claude_protocol.format_reply(get_text(payload, "hook_event_name"), reply)


def _read_hook_states(config_path: str) -> list[str]:
    """Return the keys under which Codex has stored the user's approval of a hook."""
    with suppress(OSError, ValueError, LookupError), open(config_path, "rb") as file:
        return list(tomllib.load(file)["hooks"]["state"])
    return []


def _is_read_only(payload: Payload) -> bool:
    """Return whether the turn is in plan mode or a read-only sandbox. The event says neither."""
    if payload.get("permission_mode") == "plan":
        return True
    for _, line in iter_matching_lines(get_text(payload, "transcript_path"), b'"turn_context"'):
        record = json.loads(line)
        if record.get("type") == "turn_context":
            context = record["payload"]
            return (
                get_text(context.get("sandbox_policy"), "type") == "read-only"
                or get_text(context.get("collaboration_mode"), "mode") == "plan"
            )
    # An ephemeral session has no transcript.
    arguments = find_ancestor("codex").arguments
    writable_pattern = "workspace-write|danger-full-access|--full-auto|--yolo|bypass-approvals"
    return bool(arguments) and not re.search(writable_pattern, " ".join(arguments[:-1]))


ADAPTER = Codex()
