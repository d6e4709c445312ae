"""Tests of how `skillsd mcp` runs `context: fork` skills with and without a configured model."""

import pytest

from tests.support.mcp_client import (
    FakeElicitationHandler,
    call_tool,
    create_mcp_client,
    each_protocol_version,
    expect_tool_error,
    get_prompt_text,
    make_accept_result,
)
from tests.support.model_server import make_tool_call

pytestmark = pytest.mark.slow


async def test_fork_without_model_returns_subagent_task(environment):
    environment.write_skill("count", "Count $ARGUMENTS", "context: fork\nagent: Explore")
    async with create_mcp_client(environment) as client:
        text = await call_tool(client, "load_skill", name="count", arguments="sheep")
        assert await get_prompt_text(client, "count", arguments="sheep") == text
    note, _, task = text.partition('<subagent_task agent="Explore">\n')
    assert "count" in note and "subagent" in note
    assert task.startswith('<skill name="count">\nCount sheep\n')


@each_protocol_version
async def test_fork_with_model_requests_approval_and_returns_only_answer(
    environment, model, version
):
    environment.write_skill("count", "Count $ARGUMENTS", "context: fork")
    environment.write_skill("misconfigured", frontmatter="context: fork\nagent: missing-agent")
    environment.trust_project()
    model.enqueue_responses(make_tool_call("Bash", command="touch marker"), "Seven.", "Eight.")
    handler = FakeElicitationHandler()
    handler.responses = [make_accept_result("once")]
    async with create_mcp_client(environment, version, elicitation_callback=handler) as client:
        answer = await call_tool(client, "load_skill", name="count", arguments="sheep")
        assert answer.endswith("\nSeven.") and "sheep" not in answer
        assert "touch marker" in handler.forms[0].message and (environment.repo / "marker").exists()
        assert len(model.requests) == 2 and "Count sheep" in model.requests[0].text
        assert (await get_prompt_text(client, "count", arguments="goats")).endswith("\nEight.")
        assert "sheep" not in model.requests[-1].text
        assert "missing-agent" in await expect_tool_error(
            client, "load_skill", name="misconfigured"
        )
