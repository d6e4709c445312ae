"""The ACP request handlers, which route each request to its session."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any, cast
from uuid import uuid4

import acp
from acp import RequestError, schema

from skillsd.acp.prompt import parse_prompt
from skillsd.acp.session import AcpSession
from skillsd.api.host import Host
from skillsd.api.watch import iter_poll_ticks
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.log import log_debug
from skillsd.version import __version__

_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
# An editor drops updates for a session until it has received the `session/new` response.
_UPDATE_DELAY_SECONDS = 0.02


class _SessionGroup:
    """The sessions that are open in one directory. They share a host and one polling task."""

    def __init__(self, host: Host) -> None:
        self.host = host
        #: The active session is last.
        self.sessions: list[AcpSession] = []
        self._session_switched = asyncio.Event()
        self.watch_task = asyncio.create_task(self._watch_commands())

    def activate_session(self, session: AcpSession) -> None:
        if self.sessions[-1:] != [session]:
            self.remove_session(session)
            self.sessions.append(session)
            self._session_switched.set()

    def remove_session(self, session: AcpSession) -> None:
        # A new list, because `_watch_commands` may be iterating over the current one.
        self.sessions = [other for other in self.sessions if other is not session]

    async def _watch_commands(self) -> None:
        """Send each session's slash commands when they change.

        Only the active session is polled, because sessions with different touched files have
        different catalogs.
        """
        workspaces = [self.host.workspace]
        async for has_switched in iter_poll_ticks(lambda: workspaces, self._session_switched):
            sessions = self.sessions
            await asyncio.sleep(_UPDATE_DELAY_SECONDS)
            if sessions and (await sessions[-1].send_changed_commands() or has_switched):
                for session in sessions[:-1]:
                    await session.send_changed_commands()


class SkillsAgent:
    """The `acp.Agent` implementation. The SDK calls its methods and passes parameters by name."""

    def __init__(self, dirs: Sequence[str], plugin_dirs: Sequence[str]) -> None:
        self._dirs, self._plugin_dirs = dirs, plugin_dirs
        self._sessions: dict[str, tuple[AcpSession, _SessionGroup]] = {}
        self._groups: dict[str, _SessionGroup] = {}
        self._client_capabilities = schema.ClientCapabilities()
        #: Lesson reviews of closed sessions, run in the background so as not to block the editor.
        self._review_tasks: set[asyncio.Task[None]] = set()

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._client_capabilities = client_capabilities or schema.ClientCapabilities()
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="skillsd", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    close=schema.SessionCloseCapabilities()
                ),
            ),
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = self._open_session(cwd, str(uuid4()), mcp_servers or (), resumes=False)
        return schema.NewSessionResponse(session_id=session.id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        if session_id in self._sessions:
            await self.close_session(session_id)
        session = self._open_session(cwd, session_id, mcp_servers or (), resumes=True)
        await session.replay_conversation()
        return schema.LoadSessionResponse()

    def _open_session(
        self, cwd: str, session_id: str, servers: Sequence[object], *, resumes: bool
    ) -> AcpSession:
        if not os.path.isabs(cwd) or "\0" in cwd:
            message = f"`cwd` must be an absolute path without NUL characters; got {cwd[:200]!r}."
            raise RequestError(_INVALID_PARAMS, message)
        try:
            host = Host(cwd, dirs=self._dirs, plugin_dirs=self._plugin_dirs)
            group = self._groups.get(host.workspace.start)
            host = group.host if group else host
            session = AcpSession(
                self._client, self._client_capabilities, host, servers, session_id, resumes=resumes
            )
        except SkillsdError as error:
            if resumes and error.code == ErrorCode.NOT_FOUND:
                raise RequestError.session_not_found(session_id) from None
            raise RequestError(_INVALID_PARAMS, error.message, error.to_json()) from None
        group = group or _SessionGroup(host)
        self._sessions[session.id], self._groups[host.workspace.start] = (session, group), group
        group.activate_session(session)
        log_debug("acp.session_opened", session=session.id, directory=host.workspace.start)
        return session

    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        session, group = self._get_session_and_group(session_id)
        group.activate_session(session)
        try:
            stop_reason = await session.handle_prompt(parse_prompt(prompt))
        except SkillsdError as error:
            raise RequestError(_INTERNAL_ERROR, error.message, error.to_json()) from None
        return schema.PromptResponse(stop_reason=stop_reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session_id in self._sessions:
            self._sessions[session_id][0].cancel_turns()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        session, group = self._get_session_and_group(session_id)
        del self._sessions[session_id]
        group.remove_session(session)
        if not group.sessions:
            self._groups.pop(group.host.workspace.start).watch_task.cancel()
        log_debug("acp.session_closed", session=session_id)
        await session.close()
        review_task = asyncio.create_task(session.wait_for_reviews())
        self._review_tasks.add(review_task)
        review_task.add_done_callback(self._review_tasks.discard)
        return schema.CloseSessionResponse()

    def _get_session_and_group(self, session_id: str) -> tuple[AcpSession, _SessionGroup]:
        if session_id not in self._sessions:
            raise RequestError.session_not_found(session_id)
        return self._sessions[session_id]

    async def serve_stdio(self) -> None:
        try:
            # The SDK responds "method not found" for optional methods that are not implemented.
            await acp.run_agent(cast(acp.Agent, self))
        finally:
            await asyncio.gather(*map(self.close_session, list(self._sessions)))
            await asyncio.gather(*self._review_tasks)
