"""Tests of the output, exit codes and signal handling of `skillsd` commands, end to end."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

import skillsd
from skillsd.cli.main import dispatch_command
from skillsd.install import installer
from tests.support.environment import SKILLSD, is_running, wait_until

EXPENSIVE_PACKAGES = {"asyncio", "jinja2", "pygls", "mcp", "acp", "pydantic", "pydantic_ai", "rich"}


def run_in_terminal(environment, *arguments, stdin=""):
    """Run `skillsd` on a pseudo-terminal with the input `stdin`, and return all of its output."""
    master_fd, slave_fd = pty.openpty()
    streams = {"stdin": slave_fd, "stdout": slave_fd, "stderr": slave_fd}
    variables = os.environ | {"TERM": "dumb", "COLUMNS": "120"}
    with subprocess.Popen([*SKILLSD, *arguments], cwd=environment.repo, env=variables, **streams):
        os.close(slave_fd)
        os.write(master_fd, stdin.encode())
        output = b""
        with suppress(OSError):  # Linux raises EIO when the process closes the terminal.
            while chunk := os.read(master_fd, 4096):
                output += chunk
    os.close(master_fd)
    return output.decode()


def get_exit_and_error_codes(result):
    return result.returncode, json.loads(result.stdout)["error"]["code"]


@pytest.mark.slow
def test_render_runs_commands_only_after_trust(environment):
    path = environment.write_skill("fix", "Fix $0: !`echo live`", "allowed-tools: Read")
    result = environment.run_cli("render", "--json", "/fix 1")
    assert get_exit_and_error_codes(result) == (1, "permission-denied")
    assert environment.run_json("render", "--preview", "/fix 1")["allowed_tools"] == []
    assert environment.run_json("trust") == {"path": str(environment.repo), "trusted": True}
    rendered = environment.run_json("render", "/fix", "a b")
    assert rendered["text"] == "Fix a b: live\n"
    assert (rendered["directory"], rendered["allowed_tools"]) == (str(path.parent), ["Read"])
    uses = environment.run_json("explain", "fix")["recent_uses"]
    assert [(use["actor"], use["reason"]) for use in uses] == [("user", "typed")]


@pytest.mark.slow
def test_disable_and_enable_change_skill_state(environment):
    environment.write_skill("fix")
    assert environment.run_cli("render", "/fix").returncode == 0
    assert environment.run_cli("disable", "fix").returncode == 0
    assert environment.run_cli("list").stdout == "fix\tproject\tdisabled\t1\tAbout fix\n"
    assert "skillsd enable fix" in environment.run_cli("explain", "fix").stdout
    assert environment.run_cli("enable", "fix").returncode == 0
    assert environment.run_json("explain", "fix")["user"]["allowed"]
    assert environment.run_cli("doctor").returncode == 0


@pytest.mark.slow
def test_terminal_output_escapes_control_characters(environment):
    body = "\x1b]0;title\x07 !`touch marker\x1b[2K`"
    environment.write_skill("s", body, 'description: "[red]\\e[31mred \\u202e"')
    table = run_in_terminal(environment, "list")
    assert "Description" in table and r"[red]\x1b[31mred \u202e" in table
    rendered = run_in_terminal(environment, "render", "/s", stdin="y\nonce\n")
    assert r"touch marker\x1b[2K" in rendered and r"\x1b]0;title\x07" in rendered
    assert "\x1b" not in table + rendered + run_in_terminal(environment, "explain", "s")


@pytest.mark.slow
def test_invalid_skill_is_reported_by_list_doctor_and_render(environment):
    environment.write_file(".claude/skills/bad/SKILL.md", b"\xff")
    result = environment.run_cli("list", "--json")
    assert result.returncode == 0
    assert "bad/SKILL.md:1:" in result.stderr and "UTF-8" in result.stderr
    assert environment.run_cli("doctor").returncode == 1
    assert environment.run_json("render", "/bad")["error"]["code"] == "invalid-skill"


@pytest.mark.slow
def test_dir_option_with_missing_directory_is_usage_error(environment):
    result = environment.run_cli("list", "--json", "--dir", "missing")
    assert get_exit_and_error_codes(result) == (2, "usage")


@pytest.mark.slow
def test_trust_with_file_at_data_directory_path_is_io_error(environment):
    environment.write_file("~/.local")
    environment.write_file("~/Library")  # macOS
    assert environment.run_json("trust")["error"]["code"] == "io-error"


@pytest.mark.slow
def test_render_on_sigterm_kills_child_processes(environment):
    environment.write_skill("s", "!`echo $$ > p; mv p pid; sleep 300`", "allowed-tools: Bash")
    environment.trust_project()
    pid_file = environment.repo / "pid"
    with subprocess.Popen([*SKILLSD, "render", "/s"], cwd=environment.repo) as process:
        wait_until(pid_file.exists)
        process.send_signal(signal.SIGTERM)
    wait_until(lambda: not is_running(pid_file.read_text()))


@pytest.mark.slow
def test_help_lists_commands(environment):
    text = environment.run_cli("--help").stdout
    names = [line.split()[0] for line in text.splitlines() if line.startswith("  ")]
    assert set(dispatch_command.list_commands(None)) < set(names)
    assert "..." not in text.partition("\n")[2]


@pytest.mark.slow
def test_version_prints_package_version(environment):
    assert environment.run_cli("--version").stdout == f"skillsd {skillsd.__version__}\n"


@pytest.mark.slow
def test_unknown_command_suggests_closest_name(environment):
    result = environment.run_cli("lsit")
    assert result.returncode == 2 and "`list`" in result.stderr


@pytest.mark.slow
def test_shell_completion_completes_skill_names(environment):
    assert "_SKILLSD_COMPLETE" in environment.run_cli("completion", "bash").stdout
    environment.write_skill("fix")
    variables = {
        "_SKILLSD_COMPLETE": "bash_complete",
        "COMP_WORDS": "skillsd render /f",
        "COMP_CWORD": "2",
    }
    assert environment.run_cli(env=variables).stdout == "plain,/fix\n"


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["list"], ["render", "/s"], ["--help"]], ids=" ".join)
def test_startup_imports_no_unused_expensive_module(environment, arguments):
    environment.write_skill("s", "!`echo hi`")
    environment.trust_project()
    argv = [sys.executable, "-X", "importtime", "-m", "skillsd", *arguments]
    result = subprocess.run(argv, cwd=environment.repo, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    packages = {module.partition(".")[0] for module in modules}
    assert ("click" in packages) == (arguments == ["--help"])
    assert packages & EXPENSIVE_PACKAGES == set()
    assert installer.__name__ not in modules
