"""Runs `opencode run` with its shell denied, because OpenCode has no sandbox."""

import json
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

_CUSTOMIZATION_KEYS = ("plugin", "mcp", "skills", "instructions", "command", "agent", "mode")
_AUTH_PATH = os.path.join("opencode", "auth.json")
_DENIED_TOOLS = ("bash", "webfetch", "websearch")


class OpenCodeAdapter(HeadlessAdapter):
    program = "opencode"
    tool_names = {  # noqa: RUF012
        "skill": SKILL_TOOL,
        **{name: name.title() for name in ("bash", "read", "write", "edit", "glob", "grep")},
    }

    @classmethod
    def read_user_config(cls) -> JsonObject:
        directory = os.path.join(get_user_path(".config", "XDG_CONFIG_HOME"), "opencode")
        paths = [os.path.join(directory, name) for name in ("opencode.json", "opencode.jsonc")]
        config: JsonObject = {}
        for path in filter(None, [*paths, os.environ.get("OPENCODE_CONFIG")]):
            config |= omit_keys(read_config_file(path), *_CUSTOMIZATION_KEYS)
        return config

    def prepare_run(self) -> list[str]:
        self.create_home()
        config_home, data_home = (
            os.path.join(self.home_directory, name) for name in (".config", "data")
        )
        user_data_home = get_user_path(".local/share", "XDG_DATA_HOME")
        link_path(os.path.join(user_data_home, _AUTH_PATH), os.path.join(data_home, _AUTH_PATH))
        # An API key may be a reference to a file in the user's home.
        home_reference = json.dumps(f"{{file:{get_user_path('')}/")[1:-1]
        config = json.loads(json.dumps(self.read_user_config()).replace("{file:~/", home_reference))
        permission = config.get("permission", {})
        permission = permission if isinstance(permission, dict) else {"*": permission}
        # The last rule that matches applies.
        overrides = {"skill": "allow"} | dict.fromkeys(_DENIED_TOOLS, "deny")
        config["permission"] = omit_keys(permission, *overrides) | overrides
        write_json(
            os.path.join(config_home, "opencode", "opencode.json"), config | {"share": "disabled"}
        )
        self.variables |= {
            "XDG_CONFIG_HOME": config_home,
            "XDG_DATA_HOME": data_home,
            "XDG_CACHE_HOME": get_user_path(".cache", "XDG_CACHE_HOME"),
            **dict.fromkeys(("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_PERMISSION"), ""),
        }
        model = self.request.options.model
        return [
            "run",
            "--format=json",
            "--pure",
            "--title=eval",
            *([f"--model={model}"] if model else []),
        ]

    def handle_event(self, event: JsonObject) -> None:
        match event.get("type"), event.get("part") or event:
            case "text", {"text": str(text)}:
                self.transcript.add_message(text)
            case "tool_use", {"callID": call_id, "tool": tool, "state": dict(state)}:
                self.record_call(call_id, tool, state.get("input") or {})
                text = str(state.get("output") or state.get("error") or "")
                self.record_result(call_id, text, state.get("status") != "completed")
            case "step_finish", {"tokens": dict(tokens)}:
                cached_tokens = sum((tokens.get("cache") or {}).values())
                output_tokens = (tokens.get("output") or 0) + (tokens.get("reasoning") or 0)
                self.record_usage((tokens.get("input") or 0) + cached_tokens, output_tokens)
                self.is_finished = True
            case "error", {"error": error}:
                self.error_message = str(error)
