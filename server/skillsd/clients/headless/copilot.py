"""Runs Copilot CLI with permission to write files. It denies the commands that need approval."""

import os

from skillsd.api.evaluation import SKILL_TOOL
from skillsd.clients.headless.adapter import (
    HeadlessAdapter,
    get_user_path,
    omit_keys,
    read_config_file,
)
from skillsd.system.json_store import JsonObject, write_json

_CUSTOMIZATION_KEYS = (
    "hooks",
    "skillDirectories",
    "disabledSkills",
    "installedPlugins",
    "enabledPlugins",
    "trustedFolders",
)


def _read_user_file(name: str) -> JsonObject:
    path = os.path.join(get_user_path(".copilot", "COPILOT_HOME"), name)
    return omit_keys(read_config_file(path), *_CUSTOMIZATION_KEYS)


class CopilotAdapter(HeadlessAdapter):
    program = "copilot"
    tool_names = {  # noqa: RUF012
        "skill": SKILL_TOOL,
        "bash": "Bash",
        "view": "Read",
        "create": "Write",
        "edit": "Edit",
        "glob": "Glob",
        "grep": "Grep",
    }

    @classmethod
    def read_user_config(cls) -> JsonObject:
        return _read_user_file("settings.json")

    @property
    def _usage_path(self) -> str:
        return os.path.join(self.request.state_directory, "usage.json")

    def prepare_run(self) -> list[str]:
        self.create_home()
        directory = os.path.join(self.home_directory, ".copilot")
        for name in ("config.json", "settings.json"):  # the first records the login
            write_json(os.path.join(directory, name), _read_user_file(name))
        self.variables |= {
            "COPILOT_HOME": directory,
            "COPILOT_ALLOW_ALL": "false",
            "COPILOT_SKILLS_DIRS": "",
            # It unpacks itself there, which takes seconds.
            "XDG_CACHE_HOME": get_user_path(".cache", "XDG_CACHE_HOME"),
        }
        model = self.request.options.model
        return [
            *("--output-format=json", "--no-auto-update", "--disable-builtin-mcps"),
            *("--allow-tool=write", "--disallow-temp-dir"),
            f"--add-dir={os.path.join(self.home_directory, '.agents', 'skills')}",
            f"--usage-output-file={self._usage_path}",
            *([f"--model={model}"] if model else []),
        ]

    def handle_event(self, event: JsonObject) -> None:
        match event.get("type"), event.get("data") or event:
            case "assistant.message", {"content": str(text)}:
                self.transcript.add_message(text)
            case "tool.execution_start", {"toolCallId": call_id, "toolName": tool} as call:
                arguments = call.get("arguments")
                self.record_call(call_id, tool, arguments if isinstance(arguments, dict) else {})
            case "tool.execution_complete", {"toolCallId": call_id, "error": {"message": text}}:
                self.record_result(call_id, str(text), True)
            case "tool.execution_complete", {"toolCallId": call_id, "result": {"content": text}}:
                self.record_result(call_id, str(text), False)
            case "session.error", {"message": message}:
                self.error_message = str(message)
            case "result", {"exitCode": 0}:
                self.is_finished = True

    def read_output_files(self) -> None:
        for metrics in read_config_file(self._usage_path).get("modelMetrics", {}).values():
            usage = metrics.get("usage", {})
            self.record_usage(usage.get("inputTokens") or 0, usage.get("outputTokens") or 0)
