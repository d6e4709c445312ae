"""The polling loop with which the servers detect changes to skills and settings."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress

from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import Workspace
from skillsd.errors import SkillsdError
from skillsd.system.log import log_debug
from skillsd.system.watch import IS_POLLING_TASK

_POLL_INTERVAL_SECONDS = 0.2


async def iter_poll_ticks(
    get_workspaces: Callable[[], Iterable[Workspace]], wake_event: asyncio.Event | None = None
) -> AsyncIterator[bool]:
    """Yield whenever the caller should take new snapshots: True if `wake_event` was the cause.

    The interval grows with the slowest workspace's scan time, which limits idle CPU usage.
    """
    wake_event = wake_event or asyncio.Event()
    while True:
        intervals = [workspace.poll_interval_seconds for workspace in get_workspaces()]
        with suppress(TimeoutError):
            async with asyncio.timeout(max([_POLL_INTERVAL_SECONDS, *intervals])):
                await wake_event.wait()
        was_woken = wake_event.is_set()
        wake_event.clear()
        IS_POLLING_TASK.set(not was_woken)
        yield was_woken


async def watch_snapshots(
    workspace: Workspace, take_snapshot: Callable[[], Snapshot], previous: Snapshot
) -> AsyncIterator[Snapshot]:
    """Yield each result of `take_snapshot` that differs from the last, starting from `previous`."""
    async for _ in iter_poll_ticks(lambda: [workspace]):
        try:
            current = await asyncio.to_thread(take_snapshot)
        except (SkillsdError, OSError) as error:  # the next request reports it
            log_debug("watch.failed", error=type(error).__name__)
            continue
        if current is not previous:
            previous = current
            IS_POLLING_TASK.set(False)  # the consumer may make requests in this task
            yield current
