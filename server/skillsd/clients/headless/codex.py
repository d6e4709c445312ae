"""Runs `codex exec` in its `workspace-write` sandbox, with the user's skills disabled."""

import json
import os
import tomllib

from skillsd.clients.headless.adapter import HeadlessAdapter, get_user_path, omit_keys
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.json_store import JsonObject
from skillsd.system.walk import DirectoryWalk

_ADMIN_SKILLS_DIRECTORY = "/etc/codex/skills"
_ENTRY_LIMIT = 100_000
_MAX_LINK_DEPTH = 4
_CONFIG_OVERRIDES = (
    'approval_policy="never"',
    "sandbox_workspace_write.network_access=false",
    "sandbox_workspace_write.writable_roots=[]",
    # The temporary directory contains the other runs.
    "sandbox_workspace_write.exclude_slash_tmp=true",
    "features.hooks=false",
    "features.plugins=false",
    "features.memories=false",
    'web_search="disabled"',
    "notify=[]",
)


def _get_codex_home() -> str:
    return get_user_path(".codex", "CODEX_HOME")


def _list_skill_files(directory: str, link_depth: int = 0) -> list[str]:
    """Return the real path of each SKILL.md below `directory`, except Codex's built-in ones."""
    paths = []
    walk = DirectoryWalk(directory, _ENTRY_LIMIT, prune=lambda entry: entry.name.startswith("."))
    for entry in walk.iter_files():
        if entry.name == "SKILL.md":
            paths.append(os.path.realpath(entry.path))
        elif entry.is_dir() and link_depth < _MAX_LINK_DEPTH:
            paths += _list_skill_files(entry.path, link_depth + 1)
    return paths


def _quote_toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


class CodexAdapter(HeadlessAdapter):
    program = "codex"
    unsupported_options = ("max_turns", "disallowed_tools")

    @classmethod
    def read_user_config(cls) -> JsonObject:
        path = os.path.join(_get_codex_home(), "config.toml")
        try:
            with open(path, encoding="utf-8-sig") as file:
                return omit_keys(tomllib.loads(file.read()), "projects", "notice", "tui")
        except FileNotFoundError:
            return {}
        except ValueError as error:
            message = f"{path} is not valid TOML ({error}). Repair the file."
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message) from None

    def prepare_run(self) -> list[str]:
        # The login is tied to CODEX_HOME, so that directory stays and its skills are disabled.
        self.create_home()
        os.mkdir(temporary_directory := os.path.join(self.request.state_directory, "tmp"))
        self.variables |= {"CODEX_HOME": _get_codex_home(), "TMPDIR": temporary_directory}
        os.makedirs(_get_codex_home(), exist_ok=True)
        directories = (os.path.join(_get_codex_home(), "skills"), _ADMIN_SKILLS_DIRECTORY)
        disabled_skills = ",".join(
            f"{{path={_quote_toml_string(path)},enabled=false}}"
            for directory in directories
            for path in _list_skill_files(directory)
        )
        server_names = self.read_user_config().get("mcp_servers", ())
        overrides = [
            *_CONFIG_OVERRIDES,
            f"skills.config=[{disabled_skills}]",
            *(f"mcp_servers.{name}.enabled=false" for name in server_names),
        ]
        options = self.request.options
        if options.append_system_prompt:
            overrides.append(
                f"developer_instructions={_quote_toml_string(options.append_system_prompt)}"
            )
        return [
            *(
                "exec",
                "--json",
                "--sandbox=workspace-write",
                "--skip-git-repo-check",
                "--ephemeral",
            ),
            *(f"--config={override}" for override in overrides),
            *([f"--model={options.model}"] if options.model else []),
            "-",
        ]

    def format_invocation(self, name: str, arguments: str) -> str:
        self.record_skill_load(name)
        return f"${name.rpartition(':')[2]} {arguments}"

    def handle_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "item.completed", "item": dict(item)}:
                self._handle_item(item)
            case {"type": "turn.completed", "usage": dict(usage)}:
                self.record_usage(usage.get("input_tokens") or 0, usage.get("output_tokens") or 0)
                self.is_finished = True
            case {"type": "turn.failed", "error": {"message": message}}:
                self.error_message = str(message)

    def _handle_item(self, item: JsonObject) -> None:
        has_failed = item.get("status") != "completed"
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.transcript.add_message(text)
            case {"type": "command_execution", "id": call_id, "command": command}:
                self.record_call(call_id, "Bash", {"command": command})
                self.record_result(call_id, item.get("aggregated_output") or "", has_failed)
            case {"type": "file_change", "id": call_id, "changes": list(changes)}:
                for change in changes:
                    tool = "Write" if change.get("kind") == "add" else "Edit"
                    self.record_call(call_id, tool, {"file_path": change.get("path")})
                    self.record_result(call_id, "", has_failed)
