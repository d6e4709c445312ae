"""Tests of lesson review through the agent loop, the CLI and ACP, with a scripted model."""

import asyncio
import json
import os
import subprocess
import threading

import acp
import pytest
from acp import schema

from skillsd.agent.learning.transcript import is_correction
from skillsd.agent.run import run_task
from tests.support.agent_helpers import FakeApprover
from tests.support.environment import SKILLSD
from tests.support.lesson_helpers import (
    PNPM_LESSON,
    learn_companion_lesson,
    list_active_texts,
    make_review_reply,
)
from tests.support.model_server import Fault, make_tool_call

CORRECTION = "From now on use pnpm, never npm"


class RecordingAcpClient:
    """An ACP client that queues each session update as JSON text."""

    def __init__(self):
        self.updates = asyncio.Queue()

    async def session_update(self, session_id, update, **_):
        self.updates.put_nowait(update.model_dump_json())


async def run_turn(environment, task=CORRECTION, *, trusted=True):
    """Run `task` and any review that follows it. Return the result and the text of the notices."""
    approver, workspace = FakeApprover(), environment.create_host(trusted=trusted).workspace
    result = await run_task(workspace, task, on_answer=lambda result: None, **approver.options)
    return result, approver.notices


def script_blocked_review(model):
    """Script an answer, then a review that blocks until the returned event is set."""
    answer_received = threading.Event()

    def respond_to_review(_request):
        return make_review_reply(PNPM_LESSON) if answer_received.wait(60) else "timeout"

    model.enqueue_responses("Understood.", respond_to_review)
    return answer_received


async def test_lesson_from_correction_reaches_model_in_next_run(environment, each_model):
    each_model.enqueue_responses("Understood.", make_review_reply(PNPM_LESSON))
    _, notices = await run_turn(environment)
    assert "learned-packages" in notices
    assert PNPM_LESSON in notices
    await run_turn(environment, "Add lodash")
    first_request, review_request, next_request = each_model.requests
    assert CORRECTION in review_request.text
    assert review_request.tools == []
    assert PNPM_LESSON not in first_request.text
    assert PNPM_LESSON in next_request.system


def test_run_command_prints_answer_before_review_finishes(environment, model):
    environment.trust_project()
    answer_received = script_blocked_review(model)
    with subprocess.Popen(
        [*SKILLSD, "run", "--json", CORRECTION],
        cwd=environment.repo,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert json.loads(process.stdout.readline())["text"] == "Understood."
        answer_received.set()
        assert PNPM_LESSON in process.stderr.read()
    assert process.returncode == 0
    environment.run_json("run", "Add lodash")
    assert PNPM_LESSON in model.requests[-1].system


async def test_acp_prompt_returns_before_lesson_notice(environment, model):
    environment.trust_project()
    answer_received, client = script_blocked_review(model), RecordingAcpClient()
    agent = acp.spawn_agent_process(client, *SKILLSD, "acp", env=dict(os.environ))
    async with asyncio.timeout(120), agent as (connection, _):
        await connection.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await connection.new_session(cwd=str(environment.repo), mcp_servers=[])

        async def send_prompt(text):
            block = schema.TextContentBlock(text=text)
            return await connection.prompt(session_id=session.session_id, prompt=[block])

        assert (await send_prompt(CORRECTION)).stop_reason == "end_turn"
        answer_received.set()
        while PNPM_LESSON not in (update := await client.updates.get()):
            pass
        assert "learned-packages" in update
        await send_prompt("Add lodash")
    assert PNPM_LESSON in model.requests[-1].user_texts[-1]


@pytest.mark.parametrize(
    ("config", "call_count", "expected_review_count"),
    [("", 4, 0), ("", 5, 1), ("[lessons]\nmin_tool_calls = 2", 2, 1)],
    ids=["below-default", "at-default", "at-configured"],
)
async def test_review_runs_only_at_min_tool_calls(
    environment, model, config, call_count, expected_review_count
):
    environment.write_config(config)
    environment.write_file("a.txt", "the contents")
    model.enqueue_responses(
        [make_tool_call("Read", file_path="a.txt")] * call_count, "Read.", make_review_reply()
    )
    await run_turn(environment, "Read a.txt")
    assert len(model.requests) == 2 + expected_review_count
    assert model.requests[-1].text.count("the contents") == call_count


@pytest.mark.parametrize(
    ("user_value", "project_value", "trusted"),
    [("false", "true", True), ("true", "false", True), ("true", "true", False)],
    ids=["disabled-by-user", "disabled-by-project", "untrusted"],
)
async def test_review_disabled_or_untrusted_sends_no_request(
    environment, model, user_value, project_value, trusted
):
    environment.write_config(f"[lessons]\nlearn = {user_value}")
    environment.write_file("skillsd.toml", f"[lessons]\nlearn = {project_value}")
    await run_turn(environment, trusted=trusted)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("response", "expected_term"), [(Fault(401), "401"), ("I learned a lot!", "JSON")]
)
async def test_review_failure_preserves_answer(environment, model, response, expected_term):
    model.enqueue_responses("Understood.", response)
    result, notices = await run_turn(environment)
    assert (result.text, list_active_texts(environment)) == ("Understood.", [])
    assert expected_term in notices


async def test_companion_lesson_reaches_model_only_with_load_skill(environment, model):
    environment.write_skill("deploy")
    await learn_companion_lesson(environment, "deploy", "Tag first.")
    model.enqueue_responses(make_tool_call("load_skill", name="deploy"), "Done.")
    await run_turn(environment, "Ship it")
    assert "Tag first." not in model.requests[0].text
    assert "Tag first." in model.tool_results[0]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Don’t mock the database", True),
        ("dont use tabs", True),
        ("ALWAYS run the linter", True),
        ("use uv instead of pip", True),
        ("No, the other file", True),
        ("Remember that we deploy on Fridays", True),
        ("I don't know why this fails", False),
        ("Never mind, add a test", False),
        ("Nevertheless, note the hallways", False),
    ],
)
def test_is_correction_matches_only_corrective_phrases(message, expected):
    assert is_correction(message) is expected


@pytest.mark.parametrize("line", ["AKIA" + "IOSFODNN7EXAMPLE", "sshpass -p swordfish"])
async def test_review_secret_at_line_start_in_tool_argument_is_redacted(environment, model, line):
    call = make_tool_call("Write", file_path="notes", content=f"first\n{line}")
    model.enqueue_responses(call, "Done.", make_review_reply())
    await run_turn(environment)
    review_text = model.requests[2].text
    assert r"first\\n" in review_text
    assert line.split()[-1] not in review_text
