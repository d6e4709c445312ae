"""Runs the hooks for the start, compaction and end of a session's work."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from skillsd.agent.event_log import EventLog
from skillsd.catalog.agents import AgentFile
from skillsd.llm.events import Event, Notice
from skillsd.render.hooks.events import HookEvent
from skillsd.render.hooks.report import summarize_skipped_hooks
from skillsd.render.hooks.runner import HookResult
from skillsd.render.hooks.sources import load_document_hooks
from skillsd.runtime.conversation import Conversation
from skillsd.system.files import read_bytes
from skillsd.system.temporary import create_output_file

_ENVIRONMENT_FILE_SIZE_LIMIT = 1 << 20


@contextmanager
def _create_private_file(text: str) -> Iterator[str]:
    descriptor, path = create_output_file()
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        yield path
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)


class LifecycleHooks:
    """The `SessionStart`, `PreCompact`, `Stop` and `SubagentStop` events of one session.

    `root_log` is the log of the top-level session, which differs from `log` in a subagent.
    """

    def __init__(
        self,
        conversation: Conversation,
        log: EventLog,
        root_log: EventLog,
        emit_event: Callable[[Event], Awaitable[None]],
    ) -> None:
        self._conversation, self._hooks = conversation, conversation.hooks
        self._log, self._root_log, self._emit_event = log, root_log, emit_event
        #: The shell source that `SessionStart` hooks wrote to `CLAUDE_ENV_FILE`.
        self.shell_prelude = ""

    async def register_agent_hooks(self, file: AgentFile) -> None:
        if file.plugin:  # as in Claude Code, a plugin's agent has no hooks
            return
        hooks = load_document_hooks(
            self._conversation.get_snapshot().settings,
            file.document,
            owner=f"the agent {file.name}",
            path=file.path,
            variables={"CLAUDE_PROJECT_DIR": self._conversation.workspace.start},
            scope=file.scope,
            trusted=file.trusted,
            in_fork=bool(self._hooks.subagent_fields),
        )
        self._hooks.register_hooks(hooks)
        await self._hooks.resolve_registered_hooks()

    async def report_skipped_hooks(self) -> None:
        for message in summarize_skipped_hooks(self._conversation.get_snapshot().catalog):
            await self._emit_event(Notice(message))

    async def run_session_start(self, source: str, model: str) -> list[str]:
        """Run the `SessionStart` hooks for `source`, and return their context for the model."""
        event = HookEvent("SessionStart", (source,), {"source": source, "model": model})
        if not await self._hooks.has_hooks(event):
            return []
        with _create_private_file("") as path:
            variables = {"CLAUDE_ENV_FILE": path.replace(os.sep, "/")}
            result = await self._hooks.run_event(event._replace(variables=variables))
            with suppress(OSError):  # a hook deleted the file or exceeded its limit
                source_text = os.fsdecode(read_bytes(path, _ENVIRONMENT_FILE_SIZE_LIMIT))
                self.shell_prelude += f"{source_text}\n" if source_text.strip() else ""
        if result.decision == "deny" and not result.stop_reason:  # this event cannot be blocked
            await self._emit_event(Notice(f"A SessionStart hook reported: {result.reason}"))
        return list(result.context)

    async def allows_compaction(self) -> bool:
        """Run the `PreCompact` hooks, and return whether none of them blocks."""
        fields = {"trigger": "auto", "custom_instructions": None}
        result = await self._run_with_transcript(HookEvent("PreCompact", ("auto",), fields))
        if result.stop_reason:  # Claude Code ignores `continue` for this event
            self._hooks.stop_reason = ""
        elif result.decision == "deny":
            await self._emit_event(Notice(f"A PreCompact hook blocked truncation: {result.reason}"))
            return False
        return True

    async def find_continuation_reason(self, answer: str, *, is_repeat: bool) -> str:
        """Run the hooks for the end of a reply, and return why the model must continue, if so."""
        fields = {"stop_hook_active": is_repeat, "last_assistant_message": answer}
        agent_type = self._hooks.subagent_fields.get("agent_type")
        event = HookEvent("SubagentStop", (agent_type,), fields) if agent_type else None
        result = await self._run_with_transcript(event or HookEvent("Stop", (), fields))
        reasons = [result.reason] if result.decision == "deny" else []
        return "" if self._hooks.stop_reason else "\n".join([*reasons, *result.context])

    async def _run_with_transcript(self, event: HookEvent) -> HookResult:
        if not await self._hooks.has_hooks(event):
            return HookResult()
        is_subagent = self._log is not self._root_log
        with _create_private_file(self._root_log.format_transcript()) as path:
            fields = {**event.fields, "transcript_path": path}
            if not is_subagent:
                return await self._hooks.run_event(event._replace(fields=fields))
            with _create_private_file(self._log.format_transcript()) as agent_path:
                fields["agent_transcript_path"] = agent_path
                return await self._hooks.run_event(event._replace(fields=fields))
