"""Tests that the agent works with a real llama.cpp server. Answer quality is not tested."""

import os

import pytest

from skillsd import SkillsdError
from tests.support.agent_helpers import FakeApprover, run_task

PORT = os.environ.get("SKILLSD_TEST_LLAMA_PORT")
TOOL_NAMES = [
    *("Read", "Write", "Edit", "Glob", "Grep", "Bash"),
    *("search_skills", "load_skill", "read_skill_file", "run_skill_script"),
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not PORT, reason="set SKILLSD_TEST_LLAMA_PORT to the port of a llama-server on loopback"
    ),
]


def configure_provider(environment, provider):
    url = f"http://127.0.0.1:{PORT}{'' if provider == 'anthropic' else '/v1'}"
    limits = "max_tokens = 48\nmax_turns = 2"
    environment.write_config(f'[model]\nname = "{provider}:local"\nbase_url = "{url}"\n{limits}')


def restrict_tools(environment, *allowed_tools):
    """Deny every tool except `allowed_tools`."""
    denied_tools = [tool for tool in TOOL_NAMES if tool not in allowed_tools]
    environment.write_settings(permissions={"deny": denied_tools})


@pytest.mark.parametrize("provider", ["openai-chat", "openai", "anthropic"])
async def test_llama_skill_invocation_streams_answer(environment, provider):
    configure_provider(environment, provider)
    restrict_tools(environment)
    environment.write_skill("greet", "Say hello to $ARGUMENTS.")
    approver = FakeApprover()
    result = await run_task(environment, "/greet Ada", approver)
    assert result.text.strip()
    assert "".join(event.text for event in approver.events).strip() == result.text.strip()
    assert result.skills == ["greet"] and result.usage.output_tokens > 0


# In the Responses format llama.cpp gives a streamed call no `id`, so its arguments are lost.
@pytest.mark.parametrize("provider", ["openai-chat", "anthropic"])
async def test_llama_tool_call_loads_skill_and_accepts_result(environment, provider):
    configure_provider(environment, provider)
    restrict_tools(environment, "load_skill")
    environment.write_skill("deploy", "Say that it is deployed.")
    approver = FakeApprover()
    try:
        usage = (await run_task(environment, "Load the deploy skill.", approver)).usage._asdict()
    except SkillsdError as error:  # A small model may call the tool until the turn limit.
        assert error.code == "turn-limit"
        usage = error.details["usage"]
    assert usage["requests"] == 2
    result = approver.tool_results[0]
    assert (result.name, result.failed) == ("load_skill", False)
