"""The MCP SDK's client, connected to a real `skillsd mcp` process."""

import os

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension
from mcp_types import ElicitResult

from tests.support.environment import SKILLSD

STATELESS_VERSION = "2026-07-28"
LEGACY_VERSION = "2025-11-25"
each_protocol_version = pytest.mark.parametrize("version", [STATELESS_VERSION, LEGACY_VERSION])


class FakeElicitationHandler:
    """An elicitation callback that returns `responses` in order and records each form."""

    def __init__(self):
        self.responses, self.forms = [], []

    async def __call__(self, context, form):
        self.forms.append(form)
        return self.responses.pop(0)


def make_accept_result(answer):
    """Return the result of an elicitation form that the user submitted with `answer`."""
    return ElicitResult(action="accept", content={"answer": answer})


def create_mcp_client(environment, version=STATELESS_VERSION, *server_arguments, **client_options):
    """Return a `Client` for protocol `version` that starts `skillsd mcp` when it is entered."""
    server = StdioServerParameters(
        command=SKILLSD[0],
        args=[*SKILLSD[1:], "mcp", *map(str, server_arguments)],
        env=dict(os.environ),
        cwd=environment.repo,
    )
    return Client(
        server,
        mode="auto" if version == STATELESS_VERSION else "legacy",
        extensions=[SkillsClientExtension()],
        read_timeout_seconds=60,
        **client_options,
    )


async def call_tool(client, tool, **arguments):
    """Call `tool`, assert that it succeeds, and return its text."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def expect_tool_error(client, tool, **arguments):
    """Call `tool`, assert that its result has `is_error` set, and return the error text."""
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


async def expect_protocol_error(request):
    """Assert that the awaitable `request` fails with a JSON-RPC error, and return that error."""
    with pytest.raises(MCPError) as raised:
        await request
    return raised.value.error


async def get_prompt_text(client, name, **arguments):
    """Return the text of the single user message in the prompt `name`."""
    [message] = (await client.get_prompt(name, arguments)).messages
    assert message.role == "user"
    return message.content.text


async def get_skill_listing(client):
    """Return the description of the `load_skill` tool, which contains the skill listing."""
    tools = (await client.list_tools()).tools
    return next(tool.description for tool in tools if tool.name == "load_skill")
