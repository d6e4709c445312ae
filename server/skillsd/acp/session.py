"""One ACP session: its turns, their cancellation, and its current slash commands."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

import acp
from acp import schema

from skillsd.acp.client_updates import ClientUpdateSender
from skillsd.acp.commands import (
    SlashCommand,
    build_commands_update,
    build_skills_reply,
    list_slash_commands,
)
from skillsd.acp.mcp_servers import convert_server
from skillsd.acp.prompt import ParsedPrompt
from skillsd.acp.questions import ask_user
from skillsd.api.agent_session import EditorSession
from skillsd.api.host import Host
from skillsd.api.types import Notice, StopReason
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.log import log_debug
from skillsd.system.text import escape_markdown

TurnStopReason = StopReason | Literal["max_turn_requests", "cancelled"]


def _cancel_turn(turn: asyncio.Task[TurnStopReason]) -> None:
    if not turn.cancelling():  # a second cancellation would interrupt its cleanup
        turn.cancel()


class AcpSession:
    """The session `session_id`. With `resumes`, it continues the stored conversation."""

    def __init__(
        self,
        client: acp.Client,
        capabilities: schema.ClientCapabilities,
        host: Host,
        servers: Sequence[object],
        session_id: str,
        *,
        resumes: bool,
    ) -> None:
        self.id = session_id
        self._client = client
        supports_notices = bool(capabilities.session and capabilities.session.notices is not None)
        self._update_sender = ClientUpdateSender(
            client, self.id, supports_notices, self.cancel_turns
        )
        can_read_buffers = capabilities.fs and capabilities.fs.read_text_file
        can_show_forms = capabilities.elicitation and capabilities.elicitation.form is not None
        self._session = EditorSession(
            host,
            session_id=self.id,
            approver=self._update_sender.request_approval,
            on_event=self._update_sender.send_event,
            read_buffer=self._read_buffer if can_read_buffers else None,
            servers=[convert_server(server, host.workspace.start) for server in servers],
            ask_user=partial(ask_user, client, self.id) if can_show_forms else None,
            resumes=resumes,
        )
        self._turns: set[asyncio.Task[TurnStopReason]] = set()
        self._turn_lock = asyncio.Lock()
        self._sent_commands: list[SlashCommand] | None = None

    async def handle_prompt(self, prompt: ParsedPrompt) -> TurnStopReason:
        """Run a turn for `prompt`, after any turn in progress, and return its stop reason.

        Raise `SkillsdError` if the model request fails.
        """
        turn = asyncio.create_task(self._run_turn(prompt))
        self._turns.add(turn)
        turn.add_done_callback(self._turns.discard)
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:  # `$/cancel_request`, or the editor disconnected
            _cancel_turn(turn)
            await asyncio.wait([turn])
        # The protocol requires this stop reason, even if the cancelled turn raised an exception.
        if turn.cancelled() or turn.cancelling():
            return "cancelled"
        return turn.result()

    async def replay_conversation(self) -> None:
        for entry in self._session.log_entries:
            await self._update_sender.send_log_entry(entry)

    async def send_changed_commands(self) -> bool:
        """Send the slash commands if they have changed, and return whether they were sent."""
        # A catalog that cannot be read is reported by the next prompt.
        with suppress(SkillsdError, OSError):
            catalog = (await self._session.take_snapshot()).catalog
            commands = await asyncio.to_thread(catalog.get_derived_value, list_slash_commands)
            if commands != self._sent_commands:
                self._sent_commands = commands
                await self._update_sender.send_update(build_commands_update(commands))
                return True
        return False

    def cancel_turns(self) -> None:
        for turn in self._turns:
            _cancel_turn(turn)

    async def close(self) -> None:
        self.cancel_turns()
        await asyncio.gather(*self._turns, return_exceptions=True)
        self._update_sender.is_closed = True
        await self._session.close()

    async def wait_for_reviews(self) -> None:
        await self._session.wait_for_reviews()

    async def _run_turn(self, prompt: ParsedPrompt) -> TurnStopReason:
        """Respond to `prompt`, and send any error other than `model-failed` as a message."""
        async with self._turn_lock:
            try:
                return await self._respond_to_prompt(prompt)
            except SkillsdError as error:
                log_debug("acp.turn_failed", session=self.id, code=error.code)
                if error.code == ErrorCode.MODEL_FAILED:
                    raise
                lines = map(escape_markdown, error.message.splitlines())
                await self._update_sender.send_message_chunk("\n\n" + "  \n".join(lines))
                return "max_turn_requests" if error.code == ErrorCode.TURN_LIMIT else "end_turn"
            finally:
                with suppress(ConnectionError):
                    await self._update_sender.fail_open_calls()

    async def _respond_to_prompt(self, prompt: ParsedPrompt) -> TurnStopReason:
        self._session.touch_files(prompt.files)
        snapshot = await self._session.take_snapshot()
        if (listing := build_skills_reply(snapshot, prompt.text)) is not None:
            self._session.end_grants()
            await self._update_sender.send_message_chunk(listing)
            return "end_turn"
        if prompt.unsupported_block_count:
            await self._update_sender.send_event(
                Notice(
                    "Non-text attachments are unsupported; "
                    f"{prompt.unsupported_block_count} omitted from the prompt."
                )
            )
        return (await self._session.send_message(prompt.text, prompt.attachments)).stop_reason

    async def _read_buffer(self, path: str) -> str | None:
        """Return the editor's text of `path`, including unsaved changes, or None on an error."""
        try:
            return (await self._client.read_text_file(session_id=self.id, path=path)).content
        except acp.RequestError:
            return None
