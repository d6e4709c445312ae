"""The connection to one MCP server, with timeouts. It reopens after the server hangs or exits."""

import asyncio
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module
from typing import Any, TextIO, cast

from skillsd.agent.mcp_servers.config import ServerConfig
from skillsd.agent.tools.external import ExternalTool, ExternalToolResult
from skillsd.errors import ErrorCode, SkillsdError, get_error_code
from skillsd.llm.events import Event, Notice
from skillsd.system.log import log_debug
from skillsd.system.text import collapse_to_line
lazy from skillsd.agent.mcp_servers.client import connect_server

_CONNECT_TIMEOUT_SECONDS = 30
_CALL_TIMEOUT_SECONDS = 600
_STDERR_TAIL_SIZE = 300


def _read_timeout(variable: str, default_seconds: float) -> float:
    """Return the timeout in seconds from `variable`, which is in milliseconds."""
    text = os.environ.get(variable, "").strip()
    return int(text) / 1000 if re.fullmatch(r"[1-9][0-9]{0,8}", text) else default_seconds


class ServerConnection:
    """The connection to the server `config`. Each failure is also sent to `emit_event`."""

    def __init__(
        self, config: ServerConfig, emit_event: Callable[[Event], Awaitable[None]]
    ) -> None:
        self.config, self._emit_event = config, emit_event
        #: The tools of the latest successful start.
        self.tools: Sequence[ExternalTool] = ()
        #: Why the server failed to start. It is not started again until this is cleared.
        self.startup_error = ""
        self._task: asyncio.Task[None] | None = None
        self._ready_event = asyncio.Event()

    async def open(self) -> None:
        """Start the server unless it is running. Raise `tool-failed` if it is unavailable."""
        if not self.startup_error:
            if self._task is None or self._task.done():
                # The import is slow enough to delay a cancellation and to use up the timeout.
                await asyncio.to_thread(import_module, "skillsd.agent.mcp_servers.client")
            if self._task is None or self._task.done():  # a concurrent call may have started it
                self._ready_event = asyncio.Event()
                self._task = asyncio.create_task(self._maintain_connection(self._ready_event))
            await self._ready_event.wait()
            if self.startup_error:
                await self._emit_event(Notice(self.startup_error))
        if self.startup_error:
            raise SkillsdError(ErrorCode.TOOL_FAILED, self.startup_error)

    async def close(self) -> None:
        if task := self._task:
            if not task.cancelling():
                task.cancel()
            await asyncio.wait([task])

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> ExternalToolResult:
        """Call the server's tool `name`. Raise `tool-failed` if the server hangs or exits."""
        await self.open()
        server_name = self.config.identity.name
        if (tool := next((tool for tool in self.tools if tool.name == name), None)) is None:
            message = f"The MCP server {server_name} no longer has the tool `{name}`."
            raise SkillsdError(ErrorCode.TOOL_FAILED, message)
        timeout_seconds = _read_timeout("MCP_TOOL_TIMEOUT", _CALL_TIMEOUT_SECONDS)
        try:
            async with asyncio.timeout(timeout_seconds):
                return await tool.call(arguments)
        except Exception as error:  # an external server can cause any exception
            message = (
                f"The MCP server {server_name} failed in `{name}`: "
                f"{_describe_error(error, timeout_seconds)}. The next call restarts it."
            )
        await self.close()
        await self._emit_event(Notice(message))
        raise SkillsdError(ErrorCode.TOOL_FAILED, message)

    async def _maintain_connection(self, ready_event: asyncio.Event) -> None:
        """Stay connected until cancelled. An SDK client must exit in the task that entered it."""
        name = self.config.identity.name
        timeout_seconds = _read_timeout("MCP_TIMEOUT", _CONNECT_TIMEOUT_SECONDS)
        try:
            with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as file:
                stderr = cast(TextIO, file)  # on Windows, it is a wrapper of the file
                try:
                    async with (
                        asyncio.timeout(timeout_seconds) as timeout,
                        connect_server(self.config, stderr) as self.tools,
                    ):
                        log_debug("agent.server_connected", server=name, tool_count=len(self.tools))
                        timeout.reschedule(None)
                        ready_event.set()
                        await asyncio.Future()
                except Exception as error:
                    log_debug("agent.server_failed", server=name, error=get_error_code(error))
                    if not ready_event.is_set():
                        cause = _describe_error(error, timeout_seconds) + _format_tail(stderr)
                        self.startup_error = f"The MCP server {name} is unavailable: {cause}."
        finally:
            ready_event.set()


def _format_tail(stderr: TextIO) -> str:
    stderr.seek(max(stderr.seek(0, os.SEEK_END) - _STDERR_TAIL_SIZE, 0))
    text = collapse_to_line(stderr.read(_STDERR_TAIL_SIZE))
    return f" (stderr: {text})" if text else ""


def _describe_error(error: BaseException, timeout_seconds: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"the request timed out (limit: {timeout_seconds:g} s)"
    # The URL in an HTTP error may contain a sensitive option.
    text = re.sub(r"(https?://)(?:[^/\s]*@)?([^/?\s']*)[^\s']*", r"\1\2", str(error))
    return collapse_to_line(text, 300).rstrip(".") or type(error).__name__
