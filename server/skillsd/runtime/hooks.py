"""The active hooks of one conversation."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import SkillsdError
from skillsd.permissions.approval import Question
from skillsd.permissions.gate import Gate
from skillsd.permissions.steps import run_steps_async
from skillsd.render.hooks.events import HookEvent, ToolOutput, create_tool_event, select_hooks
from skillsd.render.hooks.runner import HookResult, run_hooks
from skillsd.render.hooks.sources import Hook, load_configured_hooks
from skillsd.render.hooks.tool_responses import build_tool_response


class ConversationHooks:
    """The hooks of loaded skills and agents, which run together with the configured hooks."""

    def __init__(
        self,
        session_id: str,
        get_snapshot: Callable[[], Snapshot],
        get_gate: Callable[[], Gate],
        confirm_question: Callable[[Question], Awaitable[None]],
    ) -> None:
        self._session_id = session_id
        self._get_snapshot, self._get_gate, self._confirm_question = (
            get_snapshot,
            get_gate,
            confirm_question,
        )
        self._hooks_by_path: dict[str, list[Hook]] = {}
        #: Maps each file whose hooks are not yet authorized to whether a model wrote it.
        self._pending_paths: dict[str, bool] = {}
        self._completed_once_hooks: list[Hook] = []
        #: Receives each message for the user.
        self.on_notice: Callable[[str], Awaitable[None]] | None = None
        #: `agent_id` and `agent_type`, in a fork.
        self.subagent_fields: dict[str, str] = {}
        #: The reason that a hook ended this turn with `continue: false`, or an empty string.
        self.stop_reason = ""

    def inherit_hooks(self, parent: ConversationHooks) -> None:
        """Copy the hooks of `parent`, except those for its own end, into this fork."""
        self._completed_once_hooks, self._pending_paths = (
            parent._completed_once_hooks,
            dict(parent._pending_paths),
        )
        stop_event = "SubagentStop" if parent.subagent_fields else "Stop"
        for path, hooks in parent._hooks_by_path.items():
            self._hooks_by_path[path] = [
                hook for hook in hooks if hook.definition.event != stop_event
            ]

    def register_hooks(self, hooks: list[Hook], *, is_model_authored: bool = False) -> None:
        """Add the hooks of one file, unless that file is registered already."""
        if hooks and hooks[0].path not in self._hooks_by_path:
            self._hooks_by_path[hooks[0].path] = hooks
            self._pending_paths[hooks[0].path] = is_model_authored

    async def resolve_registered_hooks(self) -> list[Hook]:
        """Return the registered hooks, after the gate has decided on each new one."""
        for path, is_model_authored in list(self._pending_paths.items()):
            hooks = [
                await self._authorize_hook(hook, is_model_authored)
                for hook in self._hooks_by_path[path]
            ]
            self._hooks_by_path[path] = hooks
            self._pending_paths.pop(path, None)
            await self._send_notices(*filter(None, map(Hook.describe_inactivity, hooks)))
        hooks = [hook for file_hooks in self._hooks_by_path.values() for hook in file_hooks]
        return [hook for hook in hooks if hook not in self._completed_once_hooks]

    async def _authorize_hook(self, hook: Hook, is_model_authored: bool) -> Hook:
        """Return `hook`, marked unavailable if a deny rule or the user rejects its command.

        A hook needs an allow rule only if `is_model_authored` is true.
        """
        if hook.describe_inactivity():
            return hook
        gate = self._get_gate()
        if not is_model_authored:  # the hook's author, not the model, chose what it reads
            gate = gate.derive_gate(ignore_safeguards=True, ignore_hidden_files=True)
        try:
            command = hook.bind_command()
            decision = gate.command(command.script, command.display_text)
            if is_model_authored or not (decision.verdict == "ask" and decision.key):
                requester = f"A hook of {hook.owner}"
                await self._confirm_question(
                    Question("command", command.display_text, requester, decision)
                )
        except SkillsdError as error:
            return hook._replace(unavailable_reason=error.message.rstrip("."))
        return hook

    async def run_pre_tool_hooks(
        self, tool: str, arguments: Mapping[str, Any], call_id: str = "", mcp_tool_name: str = ""
    ) -> HookResult:
        """Run the `PreToolUse` hooks for `tool`. Deny the call if a hook has ended the turn."""
        if self.stop_reason:
            return HookResult("deny", self.stop_reason)
        snapshot = self._get_snapshot()
        event = create_tool_event("PreToolUse", tool, arguments, snapshot.project.start, call_id)
        return await self._run_matching_hooks(event._replace(mcp_tool_name=mcp_tool_name), snapshot)

    async def run_post_tool_hooks(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        call_id: str,
        mcp_tool_name: str,
        output: ToolOutput,
    ) -> HookResult:
        snapshot = self._get_snapshot()
        event = create_tool_event("PostToolUse", tool, arguments, snapshot.project.start, call_id)
        tool_input = event.fields["tool_input"]
        response = build_tool_response(tool, tool_input, output.text, output.status_code)
        fields = {**event.fields, "tool_response": response}
        event = event._replace(fields=fields, mcp_tool_name=mcp_tool_name, output=output)
        return await self._run_matching_hooks(event, snapshot)

    async def run_event(self, event: HookEvent) -> HookResult:
        """Run the configured and registered hooks that match `event`, and return their result."""
        return await self._run_matching_hooks(event, self._get_snapshot())

    async def has_hooks(self, event: HookEvent) -> bool:
        return bool(await self._select_hooks(event, self._get_snapshot()))

    async def _select_hooks(self, event: HookEvent, snapshot: Snapshot) -> list[Hook]:
        hooks = [
            *snapshot.catalog.get_derived_value(load_configured_hooks),
            *await self.resolve_registered_hooks(),
        ]
        return select_hooks(hooks, event, snapshot.project)

    async def _run_matching_hooks(self, event: HookEvent, snapshot: Snapshot) -> HookResult:
        if not (hooks := await self._select_hooks(event, snapshot)):
            return HookResult()
        session_fields = {"session_id": self._session_id, "cwd": snapshot.project.start}
        steps = run_hooks(
            hooks, event, session_fields | self.subagent_fields, snapshot.catalog.search_paths
        )
        result = await run_steps_async(steps, None)
        self._completed_once_hooks += (
            hook for hook in result.successful_hooks if hook.definition.once
        )
        self.stop_reason = result.stop_reason or self.stop_reason
        await self._send_notices(*result.notices)
        return result

    async def _send_notices(self, *messages: str) -> None:
        if self.on_notice:
            for message in dict.fromkeys(messages):
                await self.on_notice(message)
