"""The ACP SDK's client, connected to a real `skillsd acp` process."""

import os
from contextlib import asynccontextmanager

import acp
from acp import schema

from tests.support.environment import SKILLSD


class AcpClient:
    """A simulated editor that records what the agent sends."""

    def __init__(self):
        self.agent = self.agent_pid = self.session_id = None
        #: The response to each permission request, in order: an option kind such as
        #: `allow_once`, `cancel` to cancel the turn, or a dict to send unchanged.
        self.permission_responses = []
        #: The `(tool call, option kinds)` of each permission request.
        self.permission_requests = []
        #: The session updates since the latest `send_prompt`.
        self.updates = []
        self.commands_by_session = {}
        #: The text of each open file, by absolute path.
        self.buffers = {}
        self.incoming_messages = []

    @property
    def reply_text(self):
        """The agent's message text since the latest `send_prompt`."""
        return "".join(chunk.content.text for chunk in self.get_updates(schema.AgentMessageChunk))

    @property
    def command_hints(self):
        """The argument hint of each slash command in the current session, by name."""
        commands = self.commands_by_session.get(self.session_id, ())
        return {command.name: command.input.root.hint for command in commands}

    async def send_prompt(self, text, *blocks):
        """Send `text` followed by the content `blocks`, and return the turn's stop reason."""
        self.updates.clear()
        prompt = [schema.TextContentBlock(text=text), *blocks]
        return (await self.agent.prompt(session_id=self.session_id, prompt=prompt)).stop_reason

    def get_updates(self, update_type):
        return [update for update in self.updates if isinstance(update, update_type)]

    def record_message(self, event):
        if event.direction == "incoming":
            self.incoming_messages.append(event.message)

    # The remaining methods implement `acp.Client`.

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        if isinstance(update, schema.AvailableCommandsUpdate):
            self.commands_by_session[session_id] = update.available_commands

    async def read_text_file(self, session_id, path, **_):
        if path not in self.buffers:
            raise acp.RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=self.buffers[path])

    async def create_elicitation(self, message, mode, **_):
        """Accept the form with the last option of its `choice` field."""
        label = mode.requested_schema.properties["choice"].one_of[-1].const
        return schema.AcceptElicitationResponse(content={"choice": label})

    async def request_permission(self, session_id, tool_call, options, **_):
        self.permission_requests.append((tool_call, [option.kind for option in options]))
        response = self.permission_responses.pop(0)
        if response == "cancel":
            await self.agent.cancel(session_id=session_id)
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        if isinstance(response, dict):
            return response
        option_id = next(option.option_id for option in options if option.kind == response)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=option_id))


@asynccontextmanager
async def start_acp_client(
    environment, mcp_servers=(), *, config="", capabilities=None, learn_lessons=False
):
    """Start `skillsd acp` with the TOML `config` and yield an `AcpClient` with an open session.

    On exit, assert that the agent wrote nothing to stderr.
    """
    environment.write_config(f"[lessons]\nlearn = {str(learn_lessons).lower()}\n{config}")
    editor, stderr_path = AcpClient(), environment.root / "stderr"
    with stderr_path.open("wb") as stderr:
        options = {
            "env": dict(os.environ),
            "cwd": environment.home,
            "use_unstable_protocol": True,  # for elicitation
            "observers": [editor.record_message],
            "transport_kwargs": {"stderr": stderr},
        }
        async with acp.spawn_agent_process(editor, *SKILLSD, "acp", **options) as (agent, process):
            result = await agent.initialize(acp.PROTOCOL_VERSION, client_capabilities=capabilities)
            assert (result.protocol_version, result.agent_info.name) == (1, "skillsd")
            session = await agent.new_session(
                cwd=str(environment.repo), mcp_servers=list(mcp_servers)
            )
            editor.agent, editor.agent_pid = agent, process.pid
            editor.session_id = session.session_id
            yield editor
    assert stderr_path.read_text() == ""
