"""Tests that `--verbose` and `SKILLSD_LOG` enable a log that omits user text and secrets."""

import json
import logging
import os
import re

import pytest

from skillsd.system import log
from skillsd.system.walk import DirectoryWalk
from tests.support.builders import make_skill_files, write_files
from tests.support.lesson_helpers import PNPM_LESSON, make_review_reply, run_review
from tests.support.mcp_client import create_mcp_client, expect_protocol_error
from tests.support.model_server import make_tool_call

pytestmark = pytest.mark.slow


@pytest.fixture
def run_logged(environment):
    """Return a function that runs a successful command and checks its log for `canary`."""
    body = "canarybody $ARGUMENTS !`echo canarycommand $0`"
    environment.write_skill("tea", body, "description: Brew green tea\nallowed-tools: Bash")
    environment.trust_project()
    log_path = environment.root / "debug.log"
    variables = {
        "SKILLSD_LOG": str(log_path),
        "SKILLSD_REGISTRY_TOKEN": "canarytoken",
        "OPENAI_API_KEY": "canarykey",
    }

    def run_and_check_log(command, *arguments, stdin=""):
        result = environment.run_cli(command, *arguments, stdin=stdin, env=variables)
        assert result.returncode == 0, result.stderr
        log_text = log_path.read_text()
        assert f"command.finished name='skillsd {command}' exit_code=0" in log_text
        assert "canary" not in log_text.lower(), log_text
        return result.stdout

    return run_and_check_log


def test_log_of_render_omits_arguments_and_commands(run_logged):
    assert "canarycommand canaryargument" in run_logged("render", "/tea canaryargument")


def test_log_of_match_omits_task(run_logged):
    assert "tea" in run_logged("match", "brew green tea canarytask")


def test_log_of_hook_omits_prompt(run_logged):
    event = json.dumps({"prompt": "brew green tea canaryprompt"})
    assert "additionalContext" in run_logged("hook", stdin=event)


def test_log_of_run_omits_prompt_tool_input_and_api_key(run_logged, model):
    model.enqueue_responses(make_tool_call("Bash", command="echo canarytool"), "canaryanswer")
    assert "canaryanswer" in run_logged("run", "/tea canaryprompt")
    assert "canarytool" in model.tool_results[0]


def test_log_of_install_omits_file_content_and_token(environment, run_logged):
    files = make_skill_files(body="canarybody !`echo canarycommand`")
    assert "canarycommand" in run_logged("install", write_files(environment.root / "notes", files))


@pytest.mark.parametrize(
    "command_line",
    ["--verbose lessons retire x", "lessons --verbose retire x", "lessons retire x --verbose"],
)
def test_verbose_in_any_position_logs_result_to_stderr(environment, command_line):
    result = environment.run_cli(*command_line.split())
    expected_pattern = (
        r"command\.finished name='skillsd lessons retire' exit_code=1 "
        r"error_code='unknown-lesson' duration_ms=\d+"
    )
    assert re.search(expected_pattern, result.stderr), result.stderr
    assert result.stdout == ""


def test_log_is_disabled_by_default(environment):
    assert environment.run_cli("list").stderr == ""


@pytest.fixture
def captured_log(caplog, monkeypatch):
    """Return `caplog`, with the debug log of this process directed to it."""
    caplog.set_level(logging.DEBUG, "captured")
    monkeypatch.setattr(log, "_logger", logging.getLogger("captured"))
    return caplog


@pytest.mark.parametrize(
    "operand", ["canary", "file/canary", "canary" * 50], ids=["ENOENT", "ENOTDIR", "ENAMETOOLONG"]
)
def test_log_omits_nonexistent_path(environment, captured_log, operand):
    path = str(environment.write_file("file").parent / operand)
    assert list(DirectoryWalk(path, 10).iter_files()) == []
    with log.IgnoreOSError("stat.failed"):
        os.stat(path)
    assert [message.split()[0] for message in captured_log.messages[-2:]] == [
        "walk.skipped",
        "stat.failed",
    ]
    assert "canary" not in captured_log.text


def test_log_of_check_has_one_finished_event(environment, captured_log):
    environment.write_skill("tea")
    environment.create_host().check()
    assert captured_log.text.count("check.finished") == 1


async def test_log_of_lesson_review_omits_topic(environment, captured_log):
    await run_review(environment, make_review_reply(PNPM_LESSON, skill="canarytopic"))
    assert "lessons.saved" in captured_log.text
    assert "canary" not in captured_log.text


async def test_log_of_mcp_omits_unknown_names(environment, monkeypatch):
    log_path = environment.root / "debug.log"
    monkeypatch.setenv("SKILLSD_LOG", str(log_path))
    async with create_mcp_client(environment) as client:
        await expect_protocol_error(client.call_tool("canarytool", {}))
        await expect_protocol_error(client.get_prompt("canaryprompt", {}))
    assert "tools/call" in log_path.read_text()
    assert "canary" not in log_path.read_text()
