"""Notifies the client when a list that it has fetched is out of date."""

import asyncio

from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
    event_to_notification,
)

from skillsd.api.model_session import ModelSession
from skillsd.api.types import Actor, Snapshot
from skillsd.system.log import IgnoreOSError, log_debug

_EVENTS_BY_ACTOR: dict[Actor, list[ServerEvent]] = {
    "user": [PromptsListChanged()],
    "model": [ToolsListChanged(), ResourcesListChanged()],
}


class ListChangeNotifier:
    def __init__(self, model_session: ModelSession) -> None:
        self._model_session = model_session
        #: For clients of protocol version 2026-07-28, which call `subscriptions/listen`.
        self.bus = InMemorySubscriptionBus()
        #: A client of an earlier version, which is notified without subscribing.
        self.session: ServerSession | None = None
        self._task: asyncio.Task[None] | None = None

    def start_watching(self, snapshot: Snapshot, *, include_reported_files: bool) -> None:
        """Start the task that reports list changes since `snapshot`, unless it has started."""
        if self._task is None:
            self._task = asyncio.create_task(self._send_changes(snapshot, include_reported_files))

    def stop_watching(self) -> None:
        if self._task:
            self._task.cancel()

    async def _send_changes(self, snapshot: Snapshot, include_reported_files: bool) -> None:
        async for actor in self._model_session.watch_skill_lists(
            snapshot, include_reported_files=include_reported_files
        ):
            log_debug("mcp.list_changed", actor=actor)
            with IgnoreOSError("mcp.notification_failed"):
                for event in _EVENTS_BY_ACTOR[actor]:
                    await self.bus.publish(event)
                    if self.session:
                        await self.session.send_notification(event_to_notification(event, {}))
