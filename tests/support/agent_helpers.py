"""A scripted approver, and shortcuts that run the built-in agent or one of its tools."""

import json
from contextlib import asynccontextmanager, contextmanager

import pytest

from skillsd import SkillsdError
from skillsd.agent.session import AgentSession
from skillsd.llm.events import Notice, ToolResult


class FakeApprover:
    """An approver that returns `answers` in order, then "no", and records questions and events."""

    def __init__(self, *answers):
        self.answers, self.questions, self.events = list(answers), [], []

    async def __call__(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else "no"

    @property
    def subjects(self):
        return [question.subject for question in self.questions]

    @property
    def notices(self):
        """The text of every `Notice` event, one per line."""
        return "\n".join(event.text for event in self.events if isinstance(event, Notice))

    @property
    def tool_results(self):
        """The `ToolResult` events, in order of completion."""
        return [event for event in self.events if isinstance(event, ToolResult)]

    @property
    def options(self):
        """The keyword arguments that attach this approver to a run or an agent session."""
        return {"approver": self, "on_event": self.events.append}


class ToolClient:
    """A client that calls an agent session's tools as the model loop does, without a model."""

    def __init__(self, agent_session):
        self.dispatcher = agent_session.tool_dispatcher

    async def call_tool(self, tool, /, **arguments):
        return await self.dispatcher.call_tool(
            self.dispatcher.get_available_tools()[tool], arguments
        )

    async def get_output(self, tool, /, **arguments):
        """Call `tool`, assert that it succeeded, and return its text."""
        result = await self.call_tool(tool, **arguments)
        assert not result.failed, result.text
        return result.text

    async def get_error(self, tool, /, **arguments):
        """Call `tool`, assert that it failed, and return its error message."""
        result = await self.call_tool(tool, **arguments)
        assert result.failed, result.text
        return result.text


@asynccontextmanager
async def open_tool_client(environment, approver=None, *, start=".", trusted=True):
    """Yield a `ToolClient` for a new agent session whose working directory is `start`."""
    async with create_agent_session(environment, approver, start=start, trusted=trusted) as session:
        yield ToolClient(session)


async def call_tool(environment, tool, /, *, approver=None, start=".", trusted=True, **arguments):
    """Call `tool` once in a new agent session and return the `ToolResult`."""
    async with open_tool_client(environment, approver, start=start, trusted=trusted) as client:
        return await client.call_tool(tool, **arguments)


def create_agent_session(environment, approver=None, *, start=".", trusted=True):
    """Return an agent session. The default `approver` denies every request."""
    workspace = environment.create_host(start, trusted=trusted).workspace
    return AgentSession(workspace, **(approver or FakeApprover()).options)


async def run_task(environment, task="Go on", approver=None, *, trusted=True, **options):
    """Run `task` with `Host.run`, passing `options` to it, and return the `RunResult`."""
    if approver:
        options |= approver.options
    return await environment.create_host(trusted=trusted).run(task, **options)


@contextmanager
def expect_error(code, *fragments):
    """Assert that the block raises `SkillsdError` with `code` and all `fragments` in its message.

    Yield pytest's `ExceptionInfo`.
    """
    with pytest.raises(SkillsdError) as raised:
        yield raised
    assert raised.value.code == code, raised.value.message
    for fragment in fragments:
        assert fragment in raised.value.message, f"{fragment!r} not in {raised.value.message!r}"


def build_json_command(**fields):
    """Return a hook command that prints `fields` as a JSON object."""
    return f"echo '{json.dumps(fields)}'"
