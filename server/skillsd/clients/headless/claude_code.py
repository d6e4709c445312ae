"""Runs `claude -p` without the user's settings source, in its sandbox."""

import os

from skillsd.clients.headless.adapter import HeadlessAdapter, get_user_path, read_config_file
from skillsd.system.json_store import JsonObject, write_json
from skillsd.system.paths import is_inside

#: The user's settings that select and authenticate the model.
_LOGIN_KEYS = ("model", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")
_INPUT_TOKEN_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeCodeAdapter(HeadlessAdapter):
    program = "claude"
    unsupported_options = ()

    @classmethod
    def read_user_config(cls) -> JsonObject:
        directory = get_user_path(".claude", "CLAUDE_CONFIG_DIR")
        settings = read_config_file(os.path.join(directory, "settings.json"))
        permissions = settings.get("permissions") or {}
        restrictions = {key: permissions[key] for key in ("deny", "ask") if key in permissions}
        login_settings = {key: settings[key] for key in _LOGIN_KEYS if key in settings}
        return login_settings | {"permissions": restrictions}

    def prepare_run(self) -> list[str]:
        arm, options = self.request.arm, self.request.options
        # An added directory provides skills without changing the workspace.
        standalone_skills = {
            name: directory
            for name, directory in arm.skill_directories.items()
            if is_inside(directory, arm.skills_directory)
        }
        self.install_skills(
            standalone_skills, os.path.join(self.home_directory, ".claude", "skills")
        )
        settings = self.read_user_config()
        settings["permissions"]["allow"] = ["Skill", f"Read(/{arm.root}/**)"]
        settings["sandbox"] = {
            "enabled": True,
            "autoAllowBashIfSandboxed": True,
            "allowUnsandboxedCommands": False,
        }
        write_json(
            settings_path := os.path.join(self.request.state_directory, "settings.json"), settings
        )
        self.variables["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"
        values_by_option = {
            "--model": options.model,
            "--max-turns": options.max_turns,
            "--append-system-prompt": options.append_system_prompt,
            "--disallowed-tools": ",".join([*options.disallowed_tools, "WebFetch", "WebSearch"]),
        }
        return [
            *("--print", "--verbose", "--output-format=stream-json", "--no-session-persistence"),
            *("--permission-mode=acceptEdits", "--setting-sources=project", "--strict-mcp-config"),
            f"--settings={settings_path}",
            f"--add-dir={self.home_directory}",
            *(f"--plugin-dir={root}" for root in arm.plugin_roots),
            *(f"{option}={value}" for option, value in values_by_option.items() if value),
        ]

    def format_invocation(self, name: str, arguments: str) -> str:
        self.record_skill_load(name)
        return f"/{name} {arguments}"

    def handle_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._handle_block(role, block)
            case {"type": "result", "usage": dict(usage)}:
                input_tokens = sum(usage.get(key) or 0 for key in _INPUT_TOKEN_KEYS)
                self.record_usage(input_tokens, usage.get("output_tokens") or 0)
                self.is_finished = True
                if event.get("subtype") == "error_max_turns":
                    self.transcript.add_notice("The agent reached its turn limit.")
                elif event.get("is_error"):
                    self.error_message = str(event.get("result") or event.get("errors"))

    def _handle_block(self, role: str, block: JsonObject) -> None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant":
                self.transcript.add_text(text)
            case {"type": "tool_use", "id": call_id, "name": tool, "input": dict(arguments)}:
                self.record_call(call_id, tool, arguments)
            case {"type": "tool_result", "tool_use_id": call_id}:
                content = block.get("content") or ""
                if isinstance(content, list):
                    content = "\n".join(part.get("text", "") for part in content)
                self.record_result(call_id, content, bool(block.get("is_error")))
