"""Runs real agent clients against a scripted model, in a loopback-only network namespace.

The requests show what a model is sent, not what a model would do. Creating the namespace needs
root. `.ci/install-clients` installs the clients.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import client_model
from tests.support.environment import require_program, wait_until

CLIENTS = ("claude-code", "codex", "gemini", "copilot", "opencode")
MODEL_URL = f"http://127.0.0.1:{client_model.PORT}"
TIMEOUT_SECONDS = 180
_API_KEY = "mock"
_COPILOT = ["copilot", "--no-auto-update", "--disable-builtin-mcps"]
# Codex runs a hook only after the user has approved it in the TUI, or with this option.
_CODEX_HOOK_OPTION = "--dangerously-bypass-hook-trust"
HEADLESS_COMMANDS = {
    "claude-code": (["claude", "-p"], "--"),
    "codex": (["codex", "exec", _CODEX_HOOK_OPTION], "--"),
    "gemini": (["gemini", "-m", "gemini-2.5-pro"], "-p"),
    "copilot": ([*_COPILOT, "--trust-folder"], "-p"),
    "opencode": (["opencode", "run"], None),
}
#: The options with which a headless client runs the model's tool calls without asking.
APPROVAL_OPTIONS = {
    "claude-code": ["--allowedTools=Skill"],
    "gemini": ["--yolo"],
    "copilot": ["--allow-all-tools"],
}
TUI_COMMANDS = {
    "claude-code": ["claude"],
    "codex": ["codex", "--no-daemon", _CODEX_HOOK_OPTION],
    "gemini": ["gemini", "-m", "gemini-2.5-pro"],
    "copilot": _COPILOT,
    "opencode": ["opencode"],
}
_READY_TEXTS = {
    "claude-code": "shift+tab",
    "codex": "default ·",
    "gemini": "Type your message",
    "copilot": "/ commands",
    "opencode": "Build · m",
}
CLIENT_VARIABLES = {
    "ANTHROPIC_BASE_URL": MODEL_URL,
    "ANTHROPIC_API_KEY": _API_KEY,
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENAI_API_KEY": _API_KEY,
    "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
    "GEMINI_API_KEY": _API_KEY,
    "GEMINI_CLI_NO_RELAUNCH": "true",  # otherwise it starts twice, to raise its heap limit
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_BASE_URL": f"{MODEL_URL}/v1",
    "COPILOT_MODEL": "mock",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "npm_config_offline": "true",
    "LANG": "C.UTF-8",
    "SHELL": "/bin/bash",
}
_CODEX_CONFIG = """\
model_provider = "mock"
check_for_update_on_startup = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
# Otherwise its sandbox briefly creates /tmp/.git, which puts other tests in a repository.
[sandbox_workspace_write]
exclude_slash_tmp = true
[analytics]
enabled = false
[features]
plugins = false
apps = false
[projects."{project}"]
trust_level = "trusted"
"""


def write_client_configs(environment):
    """Point each client at the scripted model, and disable its telemetry and update checks."""
    project = str(environment.repo)
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "models": {"m": {"name": "m"}},
        "options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": _API_KEY},
    }
    content_by_path = {
        "~/.claude.json": {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_API_KEY]},
            "projects": {project: {"hasTrustDialogAccepted": True}},
        },
        "~/.codex/config.toml": _CODEX_CONFIG.format(url=MODEL_URL, project=project),
        "~/.gemini/settings.json": {
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "folderTrust": {"enabled": False},
            },
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        },
        "~/.config/opencode/opencode.json": {
            "$schema": "https://opencode.ai/config.json",
            "autoupdate": False,
            "share": "disabled",
            "model": "mock/m",
            "provider": {"mock": provider},
        },
        "~/.copilot/config.json": {"trustedFolders": [project]},
        "~/opencode-models.json": {},
    }
    # Copilot CLI unpacks 235 MB into its cache, so the tests of one process share it.
    cache_directory = environment.root.parent / "copilot-cache"
    cache_directory.mkdir(exist_ok=True)
    (environment.home / ".cache").mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (environment.home / ".cache/copilot").symlink_to(cache_directory)
    for path, content in content_by_path.items():
        environment.write_file(path, content)


def wait_for_input(terminal, client):
    """Wait until the TUI of `client` accepts a prompt."""
    terminal.wait_for_text(_READY_TEXTS[client])


def submit_prompt(terminal, text):
    """Type `text`, and press Enter until the model receives a request. Return that request."""
    request_count = len(terminal.run.requests)
    terminal.type_text(text)
    terminal.wait_for_text(text[-12:])

    def press_enter():
        # A TUI takes a fast Enter for part of a paste, and ignores one in an empty input.
        terminal.press_key("Enter")
        time.sleep(0.5)
        return terminal.run.texts[request_count:]

    return terminal.wait_for(press_enter)[0]


def make_shell_step(client, command):
    """Return the tool call with which the model of `client` runs the shell `command`."""
    return {
        "claude-code": ("Bash", {"command": command}),
        "codex": ("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"),
        "gemini": ("run_shell_command", {"command": command}),
        "copilot": ("bash", {"command": command, "description": "Run a command"}),
        "opencode": ("bash", {"command": command, "description": "Run a command"}),
    }[client]


def make_read_step(client, path):
    """Return the tool call with which the model of `client` reads `path`."""
    return {
        "claude-code": ("Read", {"file_path": str(path)}),
        "codex": make_shell_step("codex", f"cat {shlex.quote(str(path))}"),
        "gemini": ("read_file", {"file_path": str(path)}),
        "copilot": ("view", {"path": str(path)}),
        "opencode": ("read", {"filePath": str(path)}),
    }[client]


def flatten_request(value):
    """Return every string in the request body `value`, one per line."""
    if isinstance(value, dict | list):
        return "\n".join(map(flatten_request, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


class ScriptedRun:
    """One process that runs beside the scripted model, which replies with `steps` in order."""

    def __init__(self, environment, command, steps, variables=None):
        if os.geteuid() != 0:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("`unshare --net` needs root")
        require_program(command[0])
        self.directory = Path(tempfile.mkdtemp(dir=environment.root))
        self._log_path, steps_path = self.directory / "requests", self.directory / "steps"
        self._log_path.touch()
        steps_path.write_text(json.dumps(list(steps)))
        self.command = [
            *("unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"),
            *(sys.executable, "-IS", client_model.__file__, str(self._log_path), str(steps_path)),
            *command,
        ]
        self.variables = {
            **CLIENT_VARIABLES,
            "HOME": str(environment.home),
            "PWD": str(environment.repo),
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "NODE_COMPILE_CACHE": str(environment.root.parent / "node-cache"),
            # OpenCode spends half of a run on its built-in catalog of models.
            "OPENCODE_MODELS_PATH": str(environment.home / "opencode-models.json"),
            "SKILLSD_DAEMON": "off",
            "SKILLSD_MANAGED_DIR": str(environment.managed),
            **(variables or {}),
        }
        #: What a headless run has printed.
        self.output = ""

    @property
    def requests(self):
        """The body of each request so far."""
        return [json.loads(line) for line in self._log_path.read_text().split("\n")[:-1]]

    @property
    def texts(self):
        """The text of each request so far."""
        return [flatten_request(request) for request in self.requests]


def run_beside_model(environment, command, steps=(), variables=None):
    """Run `command` in the project until it exits, and return the `ScriptedRun`."""
    run = ScriptedRun(environment, command, steps, variables)
    run.command[-len(command) : -len(command)] = ["timeout", str(TIMEOUT_SECONDS)]
    run.output = subprocess.run(
        run.command,
        cwd=environment.repo,
        env=run.variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    return run


def run_client(environment, client, prompt, steps=(), *, options=None, variables=None):
    """Run `prompt` in the headless `client`. `options` replaces its `APPROVAL_OPTIONS`."""
    command, prompt_option = HEADLESS_COMMANDS[client]
    options = APPROVAL_OPTIONS.get(client, []) if options is None else options
    arguments = [*command, *options, *filter(None, [prompt_option]), prompt]
    return run_beside_model(environment, arguments, steps, variables)


class Terminal:
    """A client's TUI in a private tmux server."""

    def __init__(self, run):
        self.run = run
        self._tmux_command = [require_program("tmux"), "-S", str(run.directory / "tmux")]

    def run_tmux(self, *arguments, **options):
        command = [*self._tmux_command, *arguments]
        return subprocess.run(command, capture_output=True, text=True, **options).stdout

    def read_screen(self):
        return self.run_tmux("capture-pane", "-p", "-J")

    def wait_for(self, condition):
        """Return the first truthy result of `condition`. A timeout reports the screen."""
        try:
            return wait_until(condition, TIMEOUT_SECONDS / 2)
        except AssertionError as error:
            raise AssertionError(f"{error}. The screen:\n{self.read_screen()}") from None

    def wait_for_text(self, text):
        self.wait_for(lambda: text in self.read_screen())

    def press_key(self, key):
        self.run_tmux("send-keys", key)

    def type_text(self, text):
        self.run_tmux("send-keys", "-l", "--", text)


@contextmanager
def open_tui(environment, client, steps=(), *, options=()):
    """Start the TUI of `client` in the project, and yield its `Terminal`."""
    run = ScriptedRun(environment, [*TUI_COMMANDS[client], *options], steps)
    terminal = Terminal(run)
    terminal.run_tmux(
        *("-f", os.devnull, "start-server", ";", "set-option", "-g", "remain-on-exit", "on", ";"),
        *("new-session", "-d", "-x", "160", "-y", "60", *run.command),
        cwd=environment.repo,
        env=run.variables | {"TERM": "xterm-256color"},
    )
    server = psutil.Process(int(terminal.run_tmux("display-message", "-p", "#{pid}")))
    try:
        yield terminal
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def connect_client(environment, client, *options):
    """Configure the clients for the scripted model, trust the project and run `skillsd setup`."""
    if not (environment.home / ".claude.json").exists():
        write_client_configs(environment)
    environment.trust_project()
    result = environment.run_cli("setup", client, *options)
    assert result.returncode == 0, result.stderr


def format_invocation(client, text):
    return f"${text}" if client == "codex" else f"/{text}"


def make_skill_step(client, name, path):
    """Return the tool call with which the model of `client` loads the skill `name` at `path`."""
    return {
        "claude-code": ("Skill", {"skill": name}),
        "codex": make_read_step("codex", path),
        "gemini": ("activate_skill", {"name": name}),
        "copilot": ("skill", {"skill": name}),
        "opencode": ("skill", {"name": name}),
    }[client]


def write_named_skill(environment, name, body="Body", frontmatter="", *, under=".claude/skills"):
    """Write a skill with the `name` key that some clients require, and a unique description."""
    if "description:" not in frontmatter:
        frontmatter = f"description: DESCRIBES-{name}.\n{frontmatter}"
    return environment.write_skill(name, body, f"name: {name}\n{frontmatter}", under=under)


def get_native_directory(client):
    return ".claude/skills" if client == "claude-code" else ".agents/skills"


def get_foreign_directory(client):
    """Return a project directory that `client` does not read."""
    return (
        ".cursor/skills" if client in ("copilot", "opencode", "claude-code") else ".claude/skills"
    )


def write_counted_skill(environment, name, body, frontmatter="", *, under):
    """Write a skill whose command prints `OUTPUT-name` and counts its runs."""
    script = environment.write_file(f"{name}.sh", f"echo run >> {name}.runs; echo OUTPUT-{name}")
    frontmatter += f"\nallowed-tools: Bash(sh {script.name})"
    body += f"\nResult: !`sh {script.name}`"
    return write_named_skill(environment, name, body, frontmatter.strip(), under=under)


def count_runs(environment, name):
    path = environment.repo / f"{name}.runs"
    return len(path.read_text().split()) if path.exists() else 0
