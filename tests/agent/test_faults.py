"""Tests of how the agent handles provider errors, malformed calls, cancellation and signals."""

import asyncio
import signal
import subprocess

import pytest

from tests.support.agent_helpers import FakeApprover, create_agent_session, expect_error, run_task
from tests.support.environment import SKILLSD, is_running, wait_until, wait_until_async
from tests.support.model_server import Fault, ScriptedToolCall, make_tool_call

BLOCKING_CALL = make_tool_call("Bash", command="sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; wait")
WRITE_CALL = make_tool_call("Write", file_path="marker", content="x")


async def cancel_turn_during_command(environment, agent_session):
    """Start a turn, cancel it once `BLOCKING_CALL` is running, and return its task."""
    task = asyncio.create_task(agent_session.send_message("Go on"))
    await wait_until_async((environment.repo / "pid").exists)
    task.cancel()
    await asyncio.wait([task])
    return task


def wait_for_command_exit(environment):
    """Wait until the child process of `BLOCKING_CALL` has exited."""
    pid = (environment.repo / "pid").read_text()
    wait_until(lambda: not is_running(pid))


async def test_rate_limit_when_transient_is_retried(environment, each_model):
    each_model.enqueue_responses(Fault(429), "Recovered.")
    assert (await run_task(environment)).text == "Recovered."


async def test_rate_limit_when_persistent_fails_after_retries(environment, each_model):
    environment.write_config("[model]\nretries = 1")
    each_model.default_response = Fault(429)
    with expect_error("model-failed", "rate limit"):
        await run_task(environment)
    assert len(each_model.requests) == 2


@pytest.mark.parametrize("kind", ["drop", "end"])
@pytest.mark.parametrize("content", ["Half an", WRITE_CALL], ids=["text", "tool-call"])
async def test_interrupted_stream_fails_without_running_tools(
    environment, each_model, kind, content
):
    environment.write_settings(permissions={"allow": ["Write"]})
    each_model.enqueue_responses(Fault(kind, content), "Complete.")
    async with create_agent_session(environment) as agent_session:
        with expect_error("model-failed"):
            await agent_session.send_message("Go on")
        assert len(each_model.requests) == 1
        assert (await agent_session.send_message("Again")).text == "Complete."
    assert not (environment.repo / "marker").exists()


async def test_authentication_error_redacts_api_key(environment, each_model):
    api_key = each_model.environment[f"{each_model.api_format.upper()}_API_KEY"]
    each_model.enqueue_responses(Fault(401, api_key))
    with expect_error("model-failed", "Scripted fault: ") as raised:
        await run_task(environment)
    assert api_key not in raised.value.message
    assert "key" in raised.value.message.partition("Scripted fault")[0]


async def test_stalled_stream_fails_with_timeout(environment, model):
    environment.write_config("[model]\ntimeout = 1")
    model.enqueue_responses(Fault("hang"))
    with expect_error("model-failed", "timeout"):
        await run_task(environment)


@pytest.mark.parametrize(
    "malformed_call",
    [
        pytest.param(ScriptedToolCall("Read", '{"file_path": '), id="invalid-json"),
        pytest.param(ScriptedToolCall("Read", "[]"), id="array"),
        pytest.param(make_tool_call("Read", path="x"), id="unknown-parameter"),
        pytest.param(make_tool_call("Absent"), id="unknown-tool"),
    ],
)
async def test_malformed_tool_call_is_retried_up_to_limit(environment, each_model, malformed_call):
    each_model.enqueue_responses(malformed_call, "Recovered.")
    assert (await run_task(environment)).text == "Recovered."
    assert len(each_model.requests) == 2
    each_model.default_response = malformed_call
    with expect_error("model-failed", "tool call"):
        await run_task(environment)
    assert len(each_model.requests) == 2 + 3


async def test_write_call_with_truncated_arguments_creates_no_file(environment, each_model):
    environment.write_settings(permissions={"allow": ["Write"]})
    each_model.enqueue_responses(
        ScriptedToolCall("Write", '{"file_path": "marker", "content": "The fir')
    )
    await run_task(environment)
    assert not (environment.repo / "marker").exists()


async def test_turn_limit_stops_loop_and_preserves_history(environment, each_model):
    environment.write_config("[model]\nmax_turns = 3")
    environment.write_file("a.txt")
    each_model.enqueue_responses(*[make_tool_call("Glob", pattern="*.txt")] * 3)
    async with create_agent_session(environment) as agent_session:
        with expect_error("turn-limit", "3", "max_turns") as raised:
            await agent_session.send_message("Go on")
        assert (await agent_session.send_message("Continue")).text == "Done."
    assert raised.value.details["usage"]["requests"] == 3
    assert each_model.tool_results == ["a.txt"] * 3


async def test_cancellation_kills_command_and_session_remains_usable(environment, each_model):
    environment.write_settings(permissions={"allow": ["Bash"]})
    each_model.enqueue_responses(BLOCKING_CALL)
    async with create_agent_session(environment) as agent_session:
        task = await cancel_turn_during_command(environment, agent_session)
        wait_for_command_exit(environment)
        assert (await agent_session.send_message("Never mind")).text == "Done."
    assert task.cancelled()
    assert len(each_model.tool_results) == 1


async def test_cancellation_preserves_results_of_completed_calls(environment, each_model):
    environment.write_settings(permissions={"allow": ["Bash", "Write"]})
    each_model.enqueue_responses([WRITE_CALL, BLOCKING_CALL])
    approver = FakeApprover()
    async with create_agent_session(environment, approver) as agent_session:
        await cancel_turn_during_command(environment, agent_session)
        await agent_session.send_message("What did you do?")
    [write_result] = approver.tool_results
    assert not write_result.failed
    assert [text == write_result.text for text in each_model.tool_results] == [True, False]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_run_command_on_signal_kills_child_processes(environment, model, signal_number):
    environment.write_settings(permissions={"allow": ["Bash"]})
    model.enqueue_responses(BLOCKING_CALL)
    with subprocess.Popen(
        [*SKILLSD, "run", "go"], cwd=environment.repo, stderr=subprocess.PIPE
    ) as process:
        wait_until((environment.repo / "pid").exists)
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + signal_number
    wait_for_command_exit(environment)


def test_run_command_with_non_utf8_stdin_sends_no_request(environment, model):
    result = subprocess.run(
        [*SKILLSD, "run", "-"],
        cwd=environment.repo,
        input="Fix the café".encode("utf-16"),
        capture_output=True,
    )
    assert result.returncode == 1 and b"UTF-8" in result.stderr
    assert model.requests == []


async def test_failed_skill_load_adds_no_grant_and_fails_again(environment, model):
    environment.write_config('[model.aliases]\nsonnet = "no-provider"')
    environment.write_skill("a", "Body", "model: sonnet\nallowed-tools: Bash")
    load_call = make_tool_call("load_skill", name="a")
    model.enqueue_responses(load_call, load_call, make_tool_call("Bash", command="touch marker"))
    await run_task(environment)
    assert ["no-provider" in result for result in model.tool_results] == [True, True, False]
    assert not (environment.repo / "marker").exists()
