"""Tests that `skillsd mcp` notifies clients when its tool, prompt or resource list changes."""

import asyncio
import shutil

import pytest
from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ToolsListChanged

from tests.support.mcp_client import LEGACY_VERSION, create_mcp_client, get_skill_listing

pytestmark = pytest.mark.slow


async def test_subscription_reports_only_lists_that_changed(environment):
    async with (
        create_mcp_client(environment) as client,
        client.listen(
            tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
        ) as events,
        asyncio.timeout(30),
    ):
        staged_path = environment.write_skill(
            "deploy", frontmatter="disable-model-invocation: true", under="staged"
        )
        (environment.repo / ".claude").mkdir()
        staged_path.parent.parent.rename(environment.repo / ".claude/skills")
        assert await anext(events) == PromptsListChanged()
        environment.write_skill("tea")
        received = set()
        while not {ToolsListChanged(), ResourcesListChanged()} <= received:
            received.add(await anext(events))
        assert "About tea" in await get_skill_listing(client)


async def test_subscription_to_single_resource_is_not_acknowledged(environment):
    environment.write_skill("tea", frontmatter="name: tea")
    filters = {"resources_list_changed": True, "resource_subscriptions": ["skill://tea/SKILL.md"]}
    async with create_mcp_client(environment) as client, client.listen(**filters) as events:
        assert not client.server_capabilities.resources.subscribe
        assert events.honored.resources_list_changed
        assert not events.honored.resource_subscriptions


async def test_list_changed_reaches_legacy_client_without_subscription(environment):
    skill_directory = environment.write_skill("tea").parent
    messages = asyncio.Queue()
    async with (
        create_mcp_client(environment, LEGACY_VERSION, message_handler=messages.put) as client,
        asyncio.timeout(30),
    ):
        assert client.server_capabilities.tools.list_changed
        assert "About tea" in await get_skill_listing(client)
        shutil.rmtree(skill_directory)
        received = {(await messages.get()).method for _ in range(3)}
        kinds = ("tools", "prompts", "resources")
        assert received == {f"notifications/{kind}/list_changed" for kind in kinds}
        assert "About tea" not in await get_skill_listing(client)
