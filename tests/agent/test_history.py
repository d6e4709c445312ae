"""Tests that the agent recovers from a context overflow, model refusal or unpaired surrogate."""

import pytest

from tests.support.agent_helpers import FakeApprover, create_agent_session, expect_error, run_task
from tests.support.model_server import Fault, ScriptedToolCall, make_tool_call

OVERFLOW = Fault(400, "prompt is too long for the maximum context length")


def limit_context(model, extra_characters, *steps, fault=OVERFLOW):
    """Make `model` return `fault` for a request over `extra_characters` longer than its first.

    Other requests consume `steps`. Return the list to which those requests are appended.
    """
    remaining_steps, accepted_requests = list(steps), []

    def choose_response(request):
        if len(request.text) > len(model.requests[0].text) + extra_characters:
            return fault
        accepted_requests.append(request)
        return remaining_steps.pop(0) if remaining_steps else "Done."

    model.default_response = choose_response
    return accepted_requests


def write_pages(environment, file_count, line_count=100):
    """Write `file_count` files of `line_count` lines and return a `Read` call for each."""
    for index in range(file_count):
        environment.write_file(f"{index}.txt", f"page {index} of the long report\n" * line_count)
    return [make_tool_call("Read", file_path=f"{index}.txt") for index in range(file_count)]


@pytest.mark.parametrize(
    "fault",
    [OVERFLOW, Fault(413), Fault(400, "exceed_context_size_error")],
    ids=["context-length", "status-413", "llama-cpp"],
)
async def test_context_overflow_clears_old_results_but_not_task_or_skill(
    environment, each_model, fault
):
    environment.write_skill("style", "Write in haiku.")
    steps = [make_tool_call("load_skill", name="style"), *write_pages(environment, 8)]
    requests, approver = limit_context(each_model, 15_000, *steps, fault=fault), FakeApprover()
    assert (await run_task(environment, "Sum up the report", approver)).text == "Done."
    last_request = requests[-1]
    assert "Sum up the report" in last_request.user_texts[0]
    assert "Write in haiku." in last_request.text and "page 0" not in last_request.text
    assert last_request.tool_results[-1].count("page 7") == 100
    assert last_request.system == requests[0].system
    assert "context" in approver.notices


async def test_context_overflow_truncates_large_read_and_blocks_overwrite(environment, each_model):
    environment.write_settings(permissions={"allow": ["Write"]})
    [read_call] = write_pages(environment, 1, 1500)
    write_call = make_tool_call("Write", file_path="0.txt", content="Lost")
    requests, approver = limit_context(each_model, 10_000, read_call, write_call), FakeApprover()
    await run_task(environment, approver=approver)
    [truncated_result] = requests[1].tool_results
    assert 0 < truncated_result.count("page 0") < 1500
    assert "context" in truncated_result.splitlines()[-1]
    assert [result.failed for result in approver.tool_results] == [False, True]
    assert approver.questions == []
    assert (environment.repo / "0.txt").read_text().count("page 0") == 1500


async def test_context_overflow_drops_old_messages_and_restores_skill(environment, each_model):
    environment.write_skill("style", "Write in haiku.", "disable-model-invocation: true")
    requests = limit_context(each_model, 20_000)
    async with create_agent_session(environment) as agent_session:
        await agent_session.send_message("/style")
        for index in range(12):
            await agent_session.send_message(f"Message {index}. " + "And so on. " * 300)
    text = requests[-1].text
    assert "Message 0." not in text and "Message 10." in text and "Message 11." in text
    assert text.count("Write in haiku.") == 1


async def test_context_overflow_with_identical_messages_restores_skill_once(environment, model):
    environment.write_skill("style", "Write in haiku.")
    requests = limit_context(model, 12_000)
    async with create_agent_session(environment) as agent_session:
        for message in ("/style", *["And so on. " * 450] * 3):
            await agent_session.send_message(message)
    assert requests[-1].text.count("Write in haiku.") == 1


async def test_context_overflow_within_turn_preserves_task_text(environment, each_model):
    environment.write_settings(permissions={"allow": ["Write"]})
    steps = [
        make_tool_call("Write", file_path=f"{index}.txt", content="x" * 4000) for index in range(8)
    ]
    requests = limit_context(each_model, 10_000, *steps)
    assert (await run_task(environment, "Write eight files")).text == "Done."
    assert [request.text.count("Write eight files") for request in requests] == [1] * 9
    assert len(list(environment.repo.glob("*.txt"))) == 8


async def test_message_larger_than_context_fails_and_preserves_history(environment, each_model):
    # This fault's text does not contain "context", so the word can only come from skillsd.
    requests, approver = limit_context(each_model, 5000, fault=Fault(413)), FakeApprover()
    async with create_agent_session(environment, approver) as agent_session:
        await agent_session.send_message("Call me Ishmael. " * 50)
        with expect_error("model-failed", "context"):
            await agent_session.send_message("whale " * 5000)
        await agent_session.send_message("Who am I?")
    assert "Ishmael" in requests[-1].text and "whale" not in requests[-1].text
    assert not approver.notices


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param("x\ud800", id="text"),
        pytest.param(["x\ud800", make_tool_call("Glob", pattern="x")], id="text-before-call"),
        pytest.param(make_tool_call("Glob", pattern="\ud800"), id="escaped-argument"),
        pytest.param(ScriptedToolCall("Glob", '{"pattern": "\ud800"}'), id="raw-argument"),
    ],
)
async def test_reply_with_unpaired_surrogate_leaves_session_usable(environment, each_model, reply):
    each_model.enqueue_responses(reply)
    async with create_agent_session(environment) as agent_session:
        await agent_session.send_message("Go on")
        assert (await agent_session.send_message("Again")).text == "Done."


@pytest.mark.parametrize("partial_text", ["", "I cannot"])
async def test_model_refusal_removes_turn_from_history(environment, each_model, partial_text):
    each_model.enqueue_responses("Hello.", Fault("refusal", partial_text))
    async with create_agent_session(environment) as agent_session:
        await agent_session.send_message("First")
        assert (await agent_session.send_message("Second")).stop_reason == "refusal"
        await agent_session.send_message("Third")
    assert each_model.requests[-1].user_texts == ["First", "Third"]
