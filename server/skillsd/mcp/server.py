"""Runs the MCP server on stdio, and cancels its running calls when the client disconnects."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from skillsd.api.host import Host
from skillsd.system.startup import defer_pydantic_schema_build

if TYPE_CHECKING:
    from skillsd.mcp.handlers import RequestHandlers


def serve_mcp(host: Host, files: Sequence[str] = (), client: str | None = None) -> None:
    with defer_pydantic_schema_build():
        from skillsd.mcp.handlers import RequestHandlers
    with suppress(BrokenPipeError):  # the client exited before a response: a normal disconnect
        asyncio.run(_serve_requests(RequestHandlers(host, files, client)))


async def _serve_requests(handlers: RequestHandlers) -> None:
    """Serve `handlers` until stdin closes or a termination signal arrives, then close them."""
    loop = asyncio.get_running_loop()
    signal_queue = asyncio.Queue[int]()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(AttributeError, NotImplementedError):  # Windows
            signal_number = getattr(signal, name)
            loop.add_signal_handler(signal_number, signal_queue.put_nowait, signal_number)
    server_task = asyncio.create_task(handlers.serve_stdio())
    signal_task = asyncio.create_task(signal_queue.get())
    try:
        await asyncio.wait([server_task, signal_task], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await handlers.close()
    if signal_task.done():
        # The SDK's thread is blocked reading stdin, and an orderly exit would wait for it.
        os._exit(128 + signal_task.result())
    server_task.result()
