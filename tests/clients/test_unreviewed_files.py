"""Tests that a hook runs no file that a model may have written."""

import time

import pytest

from skillsd.integration import call_log
from tests.support.clients import count_runs, write_counted_skill, write_named_skill
from tests.support.environment import wait_until

READ_COMMAND = "cat .cursor/skills/deploy/SKILL.md"
GUARD = {"hooks": [{"type": "command", "command": "sh deploy.sh"}]}


def write_deploy_skill(environment):
    return write_counted_skill(environment, "deploy", "Deploy", under=".cursor/skills")


def change_file(path):
    """Rewrite `path` until its change time, which has a coarse clock, is later than this call."""
    start_time = time.time()
    wait_until(lambda: path.write_bytes(path.read_bytes()) and path.stat().st_ctime > start_time)


def change_in_tool_call(hook, path, *, has_end=True):
    assert hook.get_denial("make", session_id="earlier") == ""
    change_file(path)
    if has_end:
        hook.complete_command("make", session_id="earlier")


@pytest.mark.parametrize("fields", [{}, {"agent_id": "child"}])
def test_skill_changed_in_this_conversation_permits_the_model_nothing(environment, hook, fields):
    hook.send_prompt("hello")
    change_file(path := write_deploy_skill(environment))
    assert f"may have changed {path}" in hook.complete_command(READ_COMMAND, **fields)
    assert not hook.is_approved("sh deploy.sh", **fields)
    assert count_runs(environment, "deploy") == 0
    assert "OUTPUT-deploy" in hook.send_prompt("$deploy")


@pytest.mark.parametrize("has_end", [True, False])
def test_skill_changed_in_an_earlier_tool_call_needs_trust_again(environment, hook, has_end):
    change_in_tool_call(hook, write_deploy_skill(environment), has_end=has_end)
    assert "then run `skillsd trust`" in hook.complete_command(READ_COMMAND)
    assert not hook.is_approved("sh deploy.sh")
    assert count_runs(environment, "deploy") == 0
    environment.create_host().trust()
    assert "OUTPUT-deploy" in hook.complete_command(READ_COMMAND, session_id="later")


def test_skill_changed_between_tool_calls_runs_in_a_later_conversation(environment, hook):
    change_in_tool_call(hook, environment.write_file("other.txt", "x"))
    for path in (write_deploy_skill(environment), environment.repo / "deploy.sh"):
        change_file(path)
    assert "OUTPUT-deploy" in hook.complete_command(READ_COMMAND)
    assert hook.is_approved("sh deploy.sh")


def test_changed_script_runs_only_if_the_user_invokes_its_skill(environment, hook):
    write_deploy_skill(environment)
    change_in_tool_call(hook, path := environment.repo / "deploy.sh")
    assert f"may have changed {path}" in hook.complete_command(READ_COMMAND)
    assert count_runs(environment, "deploy") == 0
    assert "OUTPUT-deploy" in hook.send_prompt("$deploy")


@pytest.mark.parametrize(
    "settings", [{"hooks": {"PreToolUse": [GUARD]}}, {"env": {"PATH": ".:/usr/bin:/bin"}}]
)
def test_changed_project_settings_run_no_program(environment, hook, settings):
    write_named_skill(environment, "deploy", "!`ls`", under=".cursor/skills")
    environment.write_file("deploy.sh", "echo run >> deploy.runs")
    environment.write_file("ls", "#!/bin/sh\nsh deploy.sh").chmod(0o755)
    change_in_tool_call(hook, path := environment.write_file(".claude/settings.json", settings))
    assert f"may have changed {path}" in hook.complete_command(READ_COMMAND)
    assert count_runs(environment, "deploy") == 0
    environment.create_host().trust()
    hook.complete_command(READ_COMMAND, session_id="later")
    assert count_runs(environment, "deploy") > 0


def test_call_without_an_end_covers_a_limited_time(environment, hook):
    hook.get_denial("make")
    times = (time.time() + offset for offset in (-60, 60, 600))
    root = str(environment.repo)
    assert [call_log.was_call_running(root, value) for value in times] == [False, True, False]
