"""A multi-turn conversation with the built-in agent, for an editor."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from skillsd.agent.conversation_store import ConversationStore
from skillsd.agent.event_log import LogEntry
from skillsd.agent.mcp_servers.config import ServerConfig
from skillsd.agent.session import AgentSession
from skillsd.agent.stored_session import StoredSession
from skillsd.agent.tools.unsaved_files import BufferReader, UnsavedFiles
from skillsd.api.host import Host
from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import SkillsdError
from skillsd.format.arguments import join_arguments
from skillsd.llm.events import Event, Notice, QuestionCallback, RunResult
from skillsd.permissions.approval import Approver, Question
from skillsd.settings.mcp_policy import McpServer

__all__ = [
    "EditorAttachment",
    "EditorSession",
    "LogEntry",
    "McpServer",
    "ServerConfig",
    "join_arguments",
    "list_user_skills",
]


class EditorAttachment(NamedTuple):
    """Text that an editor sends with a message."""

    #: The local file whose content is `text`, or an empty string.
    path: str
    text: str


class EditorSession:
    """One conversation. Send one message at a time; each turn is stored and reviewed.

    With `read_buffer`, the file tools see the editor's unsaved changes. The `servers` that the
    settings allow are connected at the first message. With `resumes`, the stored conversation
    `session_id` is continued; the constructor raises if it cannot be loaded.
    """

    def __init__(
        self,
        host: Host,
        *,
        session_id: str,
        approver: Approver,
        on_event: Callable[[Event], Awaitable[None]],
        read_buffer: BufferReader | None = None,
        servers: Sequence[ServerConfig] = (),
        ask_user: QuestionCallback | None = None,
        resumes: bool = False,
    ) -> None:
        self._host, self._on_event = host, on_event
        store = ConversationStore(host.workspace.start)
        stored = store.load_conversation(session_id) if resumes else None
        self._session = AgentSession(
            host.workspace,
            approver=approver,
            on_event=on_event,
            session_id=session_id,
            reviews_turns=True,
            read_unsaved_text=UnsavedFiles(read_buffer).read_unsaved_text if read_buffer else None,
            editor_servers=servers,
            ask_user=ask_user,
        )
        self._stored_session = StoredSession(self._session, store, stored)

    @property
    def log_entries(self) -> Sequence[LogEntry]:
        """The messages and tool calls so far, for an editor to display again."""
        return self._session.log.entries

    async def take_snapshot(self) -> Snapshot:
        """Return the current snapshot, with the files that this conversation has touched."""
        return await asyncio.to_thread(self._host.get_snapshot, self._session.conversation.files)

    def touch_files(self, files: Iterable[str]) -> None:
        """Activate the nested and `paths` skills of `files` for the rest of the conversation."""
        self._session.conversation.touch(*files)

    def end_grants(self) -> None:
        """End the last turn's grants, for a user message that the front end answers itself."""
        self._session.conversation.clear_grants()

    async def send_message(
        self, text: str, attachments: Iterable[EditorAttachment] = ()
    ) -> RunResult:
        """Send `text`, a task or `/name args`, to the agent and return the result of the turn.

        Each of `attachments` that the model may not read is omitted.
        """
        texts = [
            attachment.text
            for attachment in attachments
            if await self._can_attach_file(attachment.path)
        ]
        return await self._stored_session.send_message(text, "\n\n".join(texts))

    async def close(self) -> None:
        """Close the servers and models. Reviews continue: see `wait_for_reviews`."""
        await self._session.close()

    async def wait_for_reviews(self) -> None:
        """Wait until every pending lesson review has finished."""
        await self._session.wait_for_reviews()

    async def _can_attach_file(self, path: str) -> bool:
        """Return whether `path` may be attached, requesting approval if a Read rule requires it.

        The credentials table applies too. A denial is sent as a notice.
        Editors attach open files automatically, so an attachment does not imply approval.
        """
        conversation = self._session.conversation
        gate = conversation.gate()
        if not path or not (
            gate.find_pattern_restriction(path) or gate.is_guarded_credential(path)
        ):
            return True
        try:
            await conversation.confirm_question(
                Question("read", path, "The editor", gate.read(path))
            )
        except SkillsdError as error:
            await self._on_event(Notice(error.message))
            return False
        return True


def list_user_skills(catalog: Catalog) -> list[Skill]:
    """Return the skills that the user may invoke, which do not depend on the touched files."""
    return Snapshot(catalog, ()).list_invocable_skills("user")
