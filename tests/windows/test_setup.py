"""The hooks that `setup` writes on Windows, for a program whose path contains a space."""

import json
import subprocess
import sys
import sysconfig

import pytest

from skillsd.clients.setup import set_up_clients
from skillsd.clients.target import Target
from skillsd.system.command_line import format_command_line

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


@pytest.fixture
def program(environment, monkeypatch):
    """Return the path of a `skillsd.exe` that pip's own script maker has created."""
    from pip._vendor.distlib.scripts import ScriptMaker

    directory = environment.root / "My Tools"
    directory.mkdir()
    maker = ScriptMaker(None, str(directory))
    maker.variants = {""}
    maker.make("skillsd = skillsd.__main__:main")
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(directory))
    return directory / "skillsd.exe"


def read_prompt_handler(environment, client, path, event_name):
    set_up_clients(environment.create_host().get_snapshot(), [client])
    [group] = json.loads((environment.home / path).read_text())["hooks"][event_name]
    return group.get("hooks", [group])[0]


def test_clients_that_use_powershell_call_the_quoted_program(environment, program):
    for client, path, event_name, key in (
        ("codex", ".codex/hooks.json", "UserPromptSubmit", "commandWindows"),
        ("gemini", ".gemini/settings.json", "BeforeAgent", "command"),
        ("copilot", ".copilot/hooks/skillsd.json", "userPromptTransformed", "powershell"),
    ):
        handler = read_prompt_handler(environment, client, path, event_name)
        assert f"& '{program}' hook --client {client}" in handler[key]


@pytest.mark.parametrize("has_git_bash", [True, False])
def test_claude_code_gets_a_command_for_the_shell_that_it_has(environment, program, has_git_bash):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("SKILLSD_BASH", sys.executable if has_git_bash else "absent")
        handler = read_prompt_handler(
            environment, "claude-code", ".claude/settings.json", "UserPromptSubmit"
        )
    expected = f"&& '{program.as_posix()}' hook" if has_git_bash else f"& '{program}' hook"
    assert expected in handler["command"]
    assert handler.get("shell") == (None if has_git_bash else "powershell")


def test_installed_program_answers_the_hook(environment, program):
    environment.write_skill("greet", "Grüße an $ARGUMENTS")
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "1",
        "cwd": str(environment.repo),
        "prompt": "$greet Zoë",
    }
    output = subprocess.check_output(
        format_command_line(Target("codex").build_argv("hook"), "cmd"),
        shell=True,
        input=json.dumps(event, ensure_ascii=False).encode(),
    )
    assert "Grüße an Zoë" in json.loads(output)["hookSpecificOutput"]["additionalContext"]
