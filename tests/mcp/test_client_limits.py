"""Tests that the MCP server works within the limits of real clients."""

import re

import pytest
from mcp_types import ElicitResult

from tests.support.mcp_client import (
    LEGACY_VERSION,
    FakeElicitationHandler,
    call_tool,
    create_mcp_client,
    expect_tool_error,
)

pytestmark = pytest.mark.slow


async def get_load_description(client):
    tools = (await client.list_tools()).tools
    return next(tool.description for tool in tools if tool.name == "load_skill")


async def test_long_listing_starts_with_how_to_search_and_drops_bundled_skills_first(environment):
    environment.write_settings(disableBundledSkills=False)
    names = [f"z-{index:02}" for index in range(29)]
    for name in names:
        environment.write_skill(name, frontmatter=f"description: {'Handles one long task. ' * 20}")
    environment.write_config("[prompt]\nbudget = 7000")
    async with create_mcp_client(environment) as client:
        description = await get_load_description(client)
    assert "search_skills" in description[:400]
    listed_names = re.findall(r"(?m)^- (\S+) \(", description)
    assert 0 < len(listed_names) < 37
    assert listed_names[:29] == names[: len(listed_names)]


async def test_errors_say_how_to_load_a_dormant_skill_and_do_not_blame_the_user(environment):
    environment.trust_project()
    environment.write_skill("typed", "TYPED", 'paths: "*.ts"')
    environment.write_skill("mark", "!`touch marker`")
    handler = FakeElicitationHandler()
    handler.responses.append(ElicitResult(action="decline"))
    async with create_mcp_client(
        environment, LEGACY_VERSION, elicitation_callback=handler
    ) as client:
        assert "`files`" in await expect_tool_error(client, "load_skill", name="typed")
        assert "TYPED" in await call_tool(client, "load_skill", name="typed", files=["a.ts"])
        error = await expect_tool_error(client, "load_skill", name="mark")
    assert "`touch marker`" in error
    assert "nobody is present" in error
    assert "the user declined" not in error


async def test_server_for_a_client_with_the_hook_lists_and_runs_nothing(environment):
    environment.trust_project()
    environment.write_skill("mark", "!`touch marker`", "allowed-tools: Bash")
    async with create_mcp_client(environment, LEGACY_VERSION, "--client", "gemini") as client:
        assert "About mark" not in await get_load_description(client)
        assert client.server_capabilities.prompts is None
        assert "hook adds the skill" in await call_tool(client, "load_skill", name="mark")
    assert not (environment.repo / "marker").exists()


async def test_server_for_zed_lists_only_what_zed_does_not(environment):
    environment.write_skill("native", frontmatter="name: native", under=".agents/skills")
    environment.write_skill("other")
    async with create_mcp_client(environment, LEGACY_VERSION, "--client", "zed") as client:
        description = await get_load_description(client)
    assert ("About native" in description, "About other" in description) == (False, True)
