"""The base class of a client's headless command line and event parser."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from skillsd.api.evaluation import SKILL_TOOL, RunRequest, Step, Transcript
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.files import read_bytes
from skillsd.system.json_store import JsonObject, parse_jsonc_object

_CONFIG_SIZE_LIMIT = 16 << 20
#: Logins of cloud providers and of the operating system, which a client finds through `HOME`.
_SHARED_LOGIN_PATHS = (".aws", ".config/gcloud", ".config/gh", "Library/Keychains")
_ALL_OPTIONS = ("max_turns", "disallowed_tools", "append_system_prompt")


class HeadlessAdapter(ABC):
    """One run of a client. It must keep the user's login, and hide the user's skills and hooks."""

    program: ClassVar[str]
    unsupported_options: ClassVar[tuple[str, ...]] = _ALL_OPTIONS
    #: Maps the client's tool names to Claude Code's, which graders use.
    tool_names: ClassVar[Mapping[str, str]] = {}

    def __init__(self, request: RunRequest, transcript: Transcript) -> None:
        self.request, self.transcript = request, transcript
        self.home_directory = os.path.join(request.state_directory, "home")
        #: The variables that replace the user's.
        self.variables: dict[str, str] = {}
        #: Whether the client reported the end of the run.
        self.is_finished = False
        #: The failure that the client reported.
        self.error_message = ""
        self._calls_by_id: dict[str, Step] = {}
        self._installed_directories: dict[str, str] = {}

    @classmethod
    @abstractmethod
    def read_user_config(cls) -> JsonObject:
        """Return the part of the user's configuration that applies to a run, such as the model."""

    @abstractmethod
    def prepare_run(self) -> list[str]:
        """Write the run's configuration, set `variables`, and return the program's arguments."""

    @abstractmethod
    def handle_event(self, event: JsonObject) -> None:
        """Record one line of the client's JSON output."""

    def format_invocation(self, name: str, arguments: str) -> str:
        """Return the prompt with which a user invokes the skill `name`."""
        return f"Use the {name.rpartition(':')[2]} skill. {arguments}"

    def create_home(self) -> None:
        """Replace `HOME` with a directory whose only skills are those of the arm."""
        skills_directory = os.path.join(self.home_directory, ".agents", "skills")
        self.install_skills(self.request.arm.skill_directories, skills_directory)
        for path in _SHARED_LOGIN_PATHS:
            link_path(get_user_path(path), os.path.join(self.home_directory, path))
        self.variables |= dict.fromkeys(("HOME", "USERPROFILE"), self.home_directory)

    def install_skills(self, directories: Mapping[str, str], parent_directory: str) -> None:
        """Copy the skill `directories`, so that a run cannot change those of another."""
        os.makedirs(parent_directory)
        for name, directory in directories.items():
            target = os.path.join(parent_directory, name.rpartition(":")[2])
            if not os.path.exists(target):
                shutil.copytree(directory, target)
                self._installed_directories[name] = target

    def record_skill_load(self, name: str) -> None:
        self.transcript.loaded_skills.append(self.request.arm.skill_names.get(name, name))

    def record_call(self, call_id: str, tool: str, arguments: Mapping[str, Any]) -> None:
        """Record a tool call. Reading an installed SKILL.md counts as loading the skill."""
        tool, arguments = self.tool_names.get(tool, tool), dict(arguments)
        if tool == SKILL_TOOL and "name" in arguments:
            arguments["skill"] = arguments.pop("name")
        for key in ("path", "filePath") if tool in ("Read", "Write", "Edit") else ():
            if key in arguments:
                arguments["file_path"] = arguments.pop(key)
        text = str(arguments.get("command") or arguments.get("file_path")).replace("\\", "/")
        for name, directory in self._installed_directories.items():
            if f"/skills/{os.path.basename(directory)}/SKILL.md" in text:
                self.transcript.add_skill_call(name)
                self.record_skill_load(name)
        self.transcript.add_call(call_id, tool, arguments)
        self._calls_by_id[call_id] = self.transcript.steps[-1]

    def record_result(self, call_id: str, text: str, failed: bool) -> None:
        call = self._calls_by_id.pop(call_id, None) or Step("call")
        self.transcript.add_result(call_id, call.tool, text, failed)
        if call.tool == SKILL_TOOL and not failed:
            self.record_skill_load(str(call.arguments.get("skill")))

    def record_usage(self, input_tokens: int, output_tokens: int) -> None:
        self.transcript.input_tokens += input_tokens
        self.transcript.output_tokens += output_tokens

    def read_output_files(self) -> None:  # noqa: B027
        """Record what the client wrote to files instead of its output."""


def get_user_path(default_path: str, variable: str = "") -> str:
    """Return the directory in the environment `variable`, or `default_path` in the user's home."""
    return os.path.abspath(os.environ.get(variable) or os.path.expanduser(f"~/{default_path}"))


def link_path(source: str, path: str) -> None:
    """Link `path` to `source` if that exists. A copy would lose a refreshed login."""
    if os.path.exists(source):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(source, path)


def read_config_file(path: str) -> JsonObject:
    """Return the object in the JSON file `path`, which may have comments or be missing."""
    try:
        data = read_bytes(path, _CONFIG_SIZE_LIMIT)
        value = parse_jsonc_object(data) if data.strip() else {}
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError) as error:
        message = f"{path} is not valid JSON ({error}). Repair the file."
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, message) from None
    return value if isinstance(value, dict) else {}


def omit_keys(values: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in values.items() if key not in keys}
