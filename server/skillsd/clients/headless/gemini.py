"""Runs Gemini CLI in its `auto_edit` mode, which offers no shell without a terminal."""

import os

from skillsd.api.evaluation import SKILL_TOOL
from skillsd.clients.headless.adapter import (
    HeadlessAdapter,
    get_user_path,
    link_path,
    omit_keys,
    read_config_file,
)
from skillsd.system.json_store import JsonObject, write_json

_LINKED_NAMES = (
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
    ".env",
    "policies",
)
_POLICY = """\
[[rule]]
toolName = "activate_skill"
decision = "allow"
priority = 100

[[rule]]
toolName = ["web_fetch", "google_web_search"]
decision = "deny"
priority = 999
"""


def _get_config_directory() -> str:
    return os.path.join(get_user_path("", "GEMINI_CLI_HOME"), ".gemini")


class GeminiAdapter(HeadlessAdapter):
    program = "gemini"
    tool_names = {  # noqa: RUF012
        "activate_skill": SKILL_TOOL,
        "run_shell_command": "Bash",
        "read_file": "Read",
        "write_file": "Write",
        "replace": "Edit",
        "glob": "Glob",
        "grep_search": "Grep",
    }

    @classmethod
    def read_user_config(cls) -> JsonObject:
        settings = read_config_file(os.path.join(_get_config_directory(), "settings.json"))
        return omit_keys(settings, "hooks", "mcpServers", "skills", "context")

    def prepare_run(self) -> list[str]:
        self.create_home()
        self.variables["GEMINI_CLI_HOME"] = self.home_directory
        directory = os.path.join(self.home_directory, ".gemini")
        write_json(os.path.join(directory, "settings.json"), self.read_user_config())
        for name in _LINKED_NAMES:
            link_path(os.path.join(_get_config_directory(), name), os.path.join(directory, name))
        policy_path = os.path.join(self.request.state_directory, "policy.toml")
        with open(policy_path, "w", encoding="utf-8") as file:
            file.write(_POLICY)
        # `--policy` replaces the default directory of the user's policies.
        policy_paths = filter(os.path.exists, [policy_path, os.path.join(directory, "policies")])
        model = self.request.options.model
        return [
            *("--output-format=stream-json", "--approval-mode=auto_edit", "--skip-trust"),
            *(f"--policy={path}" for path in policy_paths),
            *([f"--model={model}"] if model else []),
        ]

    def handle_event(self, event: JsonObject) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.transcript.add_text(text)
            case {"type": "tool_use", "tool_id": call_id, "tool_name": tool}:
                self.record_call(call_id, tool, event.get("parameters") or {})
            case {"type": "tool_result", "tool_id": call_id, "status": status}:
                self.record_result(call_id, str(event.get("output", "")), status != "success")
            case {"type": "result", "status": status}:
                usage = event.get("stats") or {}
                self.record_usage(usage.get("input_tokens") or 0, usage.get("output_tokens") or 0)
                self.is_finished = True
                if status != "success":
                    self.error_message = str(event.get("error") or status)
