"""Tests of approval by elicitation, cancellation and shutdown in `skillsd mcp`."""

import asyncio
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from mcp_types import INVALID_PARAMS, INVALID_REQUEST, ElicitResult, ErrorData

from tests.support.environment import SKILLSD, is_running, wait_until, wait_until_async
from tests.support.mcp_client import (
    STATELESS_VERSION,
    FakeElicitationHandler,
    call_tool,
    create_mcp_client,
    each_protocol_version,
    expect_protocol_error,
    expect_tool_error,
    get_prompt_text,
    make_accept_result,
)

pytestmark = pytest.mark.slow


@each_protocol_version
async def test_approval_command_runs_only_after_accepted_answer(environment, version):
    environment.write_skill("mark", "!`touch first` !`tee -a log <<< $0`", "argument-hint: <word>")
    environment.write_skill("grants", frontmatter="allowed-tools: Bash")
    environment.trust_project()
    log_path, handler = environment.repo / "log", FakeElicitationHandler()
    async with create_mcp_client(environment, version, elicitation_callback=handler) as client:

        async def assert_load_denied(command, *responses):
            handler.responses = list(responses)
            assert command in await expect_tool_error(
                client, "load_skill", name="mark", arguments="a"
            )
            assert not handler.responses

        # MCP has no user message that would end a grant, so a grant lasts for one call only.
        await call_tool(client, "load_skill", name="grants")
        for response in (
            make_accept_result("no"),
            make_accept_result("yes"),
            ElicitResult(action="accept"),
        ):
            await assert_load_denied("tee -a log", make_accept_result("once"), response)
        for action in ("decline", "cancel"):
            response = ElicitResult(action=action, content={"answer": "once"})
            await assert_load_denied("touch first", response)
        assert not log_path.exists() and not (environment.repo / "first").exists()

        handler.responses = [make_accept_result("always"), make_accept_result("once")]
        await call_tool(client, "load_skill", name="mark", arguments="a")
        assert handler.forms[-2].message.split("\n")[1] == "touch first"
        answer_schema = handler.forms[-2].requested_schema["properties"]["answer"]
        assert answer_schema["enum"] == ["once", "always", "no"]
        handler.responses = [make_accept_result("once")]
        await get_prompt_text(client, "mark", arguments="b")
        assert log_path.read_text() == "a\nb\n" and not handler.responses

        if version != STATELESS_VERSION:
            handler.responses = [ErrorData(code=INVALID_REQUEST, message="no dialog")]
            await expect_tool_error(client, "load_skill", name="mark", arguments="c")


@each_protocol_version
async def test_approval_without_elicitation_capability_is_denied(environment, version):
    environment.write_skill("mark", "!`touch marker`")
    environment.write_skill("granted", "!`touch granted`", "allowed-tools: Bash(touch *)")
    environment.trust_project()
    async with create_mcp_client(environment, version) as client:
        assert "touch marker" in await expect_tool_error(client, "load_skill", name="mark")
        error = await expect_protocol_error(client.get_prompt("mark"))
        assert error.data["code"] == "permission-denied"
        await call_tool(client, "load_skill", name="granted")
    assert [path.name for path in environment.repo.glob("[a-z]*")] == ["granted"]


async def test_trust_is_requested_for_prompt_but_not_for_tool_call(environment):
    environment.write_skill("hello", "!`echo hi`")
    handler = FakeElicitationHandler()
    async with create_mcp_client(environment, elicitation_callback=handler) as client:
        assert "skillsd trust" in await expect_tool_error(client, "load_skill", name="hello")
        assert not handler.forms
        handler.responses = [make_accept_result("always")]
        assert "\nhi\n" in await get_prompt_text(client, "hello")
        assert str(environment.repo) in handler.forms[0].message


async def test_approval_response_applies_only_to_its_pending_request(environment):
    environment.write_skill("mark", "!`touch $0`", "argument-hint: <file>")
    environment.trust_project()
    approval = {"answer": make_accept_result("once")}
    async with create_mcp_client(
        environment, elicitation_callback=FakeElicitationHandler()
    ) as client:

        def request_load(file, **retry_fields):
            arguments = {"name": "mark", "arguments": file}
            return client.session.call_tool(
                "load_skill", arguments, allow_input_required=True, **retry_fields
            )

        first_result = await request_load("a", input_responses=approval)
        assert first_result.result_type == "input_required"
        for file, state in (("a", "invalid-state"), ("b", first_result.request_state)):
            error = await expect_protocol_error(
                request_load(file, input_responses=approval, request_state=state)
            )
            assert (error.code, error.data["code"]) == (INVALID_PARAMS, "unknown-question")
        retry_result = await request_load("a", request_state=first_result.request_state)
        assert retry_result.input_requests == first_result.input_requests
        assert not list(environment.repo.glob("[ab]"))
        retry_fields = {"input_responses": approval, "request_state": retry_result.request_state}
        assert not (await request_load("a", **retry_fields)).is_error
        replay_error = await expect_protocol_error(request_load("a", **retry_fields))
        assert replay_error.data["code"] == "unknown-question"
    assert [path.name for path in environment.repo.glob("[ab]")] == ["a"]


@each_protocol_version
async def test_library_tools_when_enabled_create_install_and_remove_skills(environment, version):
    source = environment.write_skill("pie", "Bake a pie", under=environment.root / "source").parent
    user_skill_path = environment.write_skill("handwritten")
    environment.write_config(
        '[library]\nmodel_tools = ["create_skill", "install_skill", "remove_skill"]'
    )
    handler = FakeElicitationHandler()
    async with create_mcp_client(environment, version, elicitation_callback=handler) as client:
        await call_tool(
            client, "create_skill", name="soup", description="Soup", instructions="Simmer"
        )
        assert "Simmer" in await call_tool(client, "load_skill", name="soup")
        # An install does not offer `always`, so that response is a denial too.
        handler.responses = [
            make_accept_result("no"),
            make_accept_result("always"),
            make_accept_result("once"),
        ]
        for _ in range(2):
            await expect_tool_error(client, "install_skill", source=str(source))
        await expect_tool_error(client, "load_skill", name="pie")
        await call_tool(client, "install_skill", source=str(source))
        assert str(source) in handler.forms[-1].message
        assert "Bake a pie" in await call_tool(client, "load_skill", name="pie")
        await call_tool(client, "remove_skill", name="pie")
        await expect_tool_error(client, "load_skill", name="pie")
        assert "handwritten" in await expect_tool_error(client, "remove_skill", name="handwritten")
    assert user_skill_path.exists()


def write_blocking_skill(environment):
    """Write the trusted skill `slow`, and return the file where its command stores a PID."""
    environment.write_skill(
        "slow", "!`sleep 300 & echo $! > pid.new; mv pid.new pid; wait`", "allowed-tools: Bash"
    )
    environment.trust_project()
    return environment.repo / "pid"


async def test_cancel_kills_command_and_disconnect_deletes_saved_output(environment):
    environment.write_skill("long", "!`seq 20000`", "allowed-tools: Bash")
    pid_file = write_blocking_skill(environment)
    async with create_mcp_client(environment) as client:
        request = asyncio.create_task(call_tool(client, "load_skill", name="slow"))
        await wait_until_async(pid_file.exists)
        request.cancel()
        await wait_until_async(lambda: not is_running(pid_file.read_text()))
        text = await call_tool(client, "load_skill", name="long")
        output_path = Path(re.search(r"(?<=\s)/\S*\w", text)[0])
        assert output_path.read_text().endswith("\n20000")
    assert not output_path.exists()


@each_protocol_version
async def test_load_skill_with_slow_command_reports_progress(environment, version):
    environment.write_skill(
        "blocked", "!`until test -e resume; do sleep 0.05; done`", "allowed-tools: Bash"
    )
    environment.trust_project()

    reports = []

    async def resume_command(progress, total, message):
        reports.append((progress, message))
        environment.write_file("resume")

    async with create_mcp_client(environment, version) as client:
        arguments = {"name": "blocked"}
        result = await client.call_tool("load_skill", arguments, progress_callback=resume_command)
    assert not result.is_error
    elapsed_seconds, message = reports[0]
    assert elapsed_seconds > 0 and f"{elapsed_seconds:.0f}" in message


@pytest.mark.parametrize("disconnect", ["close-stdin", "close-both-pipes", "sigterm"])
def test_mcp_client_disconnect_kills_child_processes(environment, disconnect):
    pid_file = write_blocking_skill(environment)
    client_info = {"name": "test", "version": "1"}
    initialize_params = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": client_info,
    }
    call_params = {"name": "load_skill", "arguments": {"name": "slow"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SKILLSD, "mcp"], cwd=environment.repo, **pipes) as server:
        for message in (
            {"id": 1, "method": "initialize", "params": initialize_params},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call_params},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        wait_until(pid_file.exists)
        if disconnect == "close-both-pipes":
            server.stdout.close()
            print(json.dumps({"jsonrpc": "2.0", "id": 3, "method": "ping"}), file=server.stdin)
        if disconnect == "sigterm":
            server.terminate()
            assert server.wait(30) == 128 + signal.SIGTERM
        else:
            server.stdin.close()
            assert server.wait(30) == 0
    wait_until(lambda: not is_running(pid_file.read_text()))
