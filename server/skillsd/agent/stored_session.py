"""An agent session that is stored after each message, and that a later process can continue."""

from skillsd.agent.conversation_store import (
    FORMAT_VERSION,
    ConversationStore,
    StoredConversation,
    capture_skills,
    restore_skills,
)
from skillsd.agent.session import AgentSession
from skillsd.llm.events import Notice, RunResult


class StoredSession:
    """Sends messages to `session` and saves it in `store`. It continues `stored`, if given."""

    def __init__(
        self, session: AgentSession, store: ConversationStore, stored: StoredConversation | None
    ) -> None:
        self._session, self._store = session, store
        self._stored_id = session.conversation.session_id
        self._pending_notices: list[str] = []
        if stored:
            session.restored_messages, session.log.entries = stored.messages, stored.log
            session.prompt_context.state = stored.prompt
            session.conversation.touch(*stored.touched_files)
            self._pending_notices = restore_skills(session.conversation, stored.skills)

    async def send_message(self, text: str, attached_text: str = "") -> RunResult:
        """Run one turn, and save the conversation even if the turn fails or is cancelled."""
        await self._emit_pending_notices()
        try:
            result = await self._session.send_message(text, attached_text)
        finally:
            is_saved = self._save_conversation()
        await self._emit_pending_notices()
        return result._replace(session_id=self._stored_id if is_saved else None)

    async def _emit_pending_notices(self) -> None:
        while self._pending_notices:
            await self._session.emit_event(Notice(self._pending_notices.pop(0)))

    def _save_conversation(self) -> bool:
        session, conversation = self._session, self._session.conversation
        if not (messages := session.dump_messages()):
            return False
        stored = StoredConversation(
            FORMAT_VERSION,
            self._stored_id,
            session.prompt_context.state,
            messages,
            session.log.entries,
            list(conversation.files),
            capture_skills(conversation),
        )
        try:
            saved_id = self._store.save_conversation(stored)
        except OSError as error:
            self._pending_notices.append(f"The conversation could not be stored: {error}.")
            return False
        if saved_id != self._stored_id:
            self._stored_id = saved_id
            self._pending_notices.append(
                f"Another process continued this conversation, so this one is stored as {saved_id}."
            )
        return True
