"""A session of the built-in agent: the user's turns and the subagents that they start."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from importlib import import_module
from typing import Any, Self
from uuid import uuid4

from skillsd.agent.definitions import (
    GENERAL_PURPOSE_AGENT,
    AgentDefinition,
    iter_default_agents,
    resolve_agent_definition,
)
from skillsd.agent.event_log import EventLog
from skillsd.agent.learning.scheduler import ReviewScheduler
from skillsd.agent.lifecycle_hooks import LifecycleHooks
from skillsd.agent.mcp_servers.config import ServerConfig
from skillsd.agent.mcp_servers.pool import ServerPool
from skillsd.agent.model_selection import ModelSelection
from skillsd.agent.prompt_context import PromptContext
from skillsd.agent.subagents import (
    MAX_FORK_DEPTH,
    authorize_delegation,
    find_exclusion_reason,
    format_subagent_answer,
    preload_skills,
)
from skillsd.agent.tools.base import Tool
from skillsd.agent.tools.dispatcher import ToolDispatcher
from skillsd.agent.tools.external import ExternalTool, build_gated_tool
from skillsd.agent.tools.files import UnsavedTextReader
from skillsd.agent.tools.questions import create_question_tool
from skillsd.agent.tools.subagent import create_agent_tool
from skillsd.agent.usage_meter import UsageMeter
from skillsd.catalog.skill import Skill
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import (
    Event,
    EventListener,
    Notice,
    QuestionCallback,
    RunResult,
    TextDelta,
    emit_event,
)
from skillsd.permissions.approval import Approver
from skillsd.permissions.gate import Gate
from skillsd.render.result import Rendered
from skillsd.runtime.conversation import Conversation, Load
from skillsd.system.log import log_debug
lazy from skillsd.agent.fork_routing import route_fork
lazy from skillsd.agent.loop import AgentLoop, ModelPool

MAX_MESSAGE_LENGTH = 4 << 20
_MAX_STOP_HOOK_RETRIES = 8
_OUTPUT_LIMIT_NOTICE = (
    "The answer was cut short at the output token limit. "
    "Increase `max_tokens` under [model] in config.toml."
)


class AgentSession:
    """A conversation with the agent. Use it with `async with`, and send one message at a time.

    If `reviews_turns` is true, each turn is reviewed for lessons in the background. With
    `ask_user`, the model has the `AskUserQuestion` tool. The caller closes a `model_pool` that it
    supplies.
    """

    def __init__(
        self,
        workspace: Workspace,
        *,
        model: str | None = None,
        files: Iterable[StrPath] = (),
        approver: Approver | None = None,
        ask_user: QuestionCallback | None = None,
        on_event: EventListener | None = None,
        session_id: str | None = None,
        agent_definition: AgentDefinition = GENERAL_PURPOSE_AGENT,
        parent: AgentSession | None = None,
        forked_skill: Skill | None = None,
        reviews_turns: bool = False,
        read_unsaved_text: UnsavedTextReader | None = None,
        editor_servers: Sequence[ServerConfig] = (),
        model_pool: ModelPool | None = None,
    ) -> None:
        self._requested_model, self._parent = model, parent
        self._ask_user, self._read_unsaved_text = ask_user, read_unsaved_text
        self._review_scheduler = ReviewScheduler(on_event) if reviews_turns else None
        self._on_event = self._review_scheduler.handle_event if self._review_scheduler else on_event
        if parent:
            agent_definition = agent_definition.inherit_restrictions(parent._definition)
        self._definition: AgentDefinition = agent_definition
        self._base_definition = agent_definition
        self._root: AgentSession = parent._root if parent else self
        self._depth: int = parent._depth + 1 if parent else 0
        #: The forked skills of this session and its ancestors, outermost first.
        self._fork_chain: tuple[Skill, ...] = (
            *(parent._fork_chain if parent else ()),
            *filter(None, [forked_skill]),
        )
        exclude_skill = partial(find_exclusion_reason, self._fork_chain)
        self.conversation = Conversation(
            workspace,
            session_id=session_id,
            approver=approver,
            files=files,
            get_exclusion_reason=exclude_skill if self._fork_chain else None,
        )
        self.conversation.observers.append(self._handle_skill_load)
        self._hooks = self.conversation.hooks
        self._hooks.on_notice = lambda message: self.emit_event(Notice(message))
        if parent:
            self._hooks.inherit_hooks(parent._hooks)
            self._hooks.subagent_fields = {
                "agent_id": uuid4().hex,
                "agent_type": agent_definition.name,
            }
        self.log = EventLog()
        self.prompt_context = PromptContext(self.conversation, is_subagent=parent is not None)
        self._lifecycle_hooks: LifecycleHooks = LifecycleHooks(
            self.conversation, self.log, self._root.log, self.emit_event
        )
        self._server_pool: ServerPool = (
            parent._server_pool if parent else ServerPool(editor_servers, self.emit_event)
        )
        self.tool_dispatcher = ToolDispatcher(
            self.conversation,
            agent_definition,
            self.emit_event,
            self.run_fork,
            forked_skill.name if forked_skill else agent_definition.name if parent else "",
            read_unsaved_text=read_unsaved_text,
            list_session_tools=self._list_session_tools,
            describe_touched_files=self._describe_touched_files,
            get_shell_prelude=lambda: self._root._lifecycle_hooks.shell_prelude,
        )
        self._apply_tool_restrictions()
        self.selection = ModelSelection()
        self.meter = UsageMeter(agent_definition, self.selection.config.max_turns)
        self._model_pool, self._owns_model_pool = model_pool, model_pool is None
        self._loop: AgentLoop | None = None
        #: Further tools for this session and its subagents, by name.
        self.external_tools: Mapping[str, ExternalTool] = parent.external_tools if parent else {}
        #: The history that a continued conversation starts with, in pydantic-ai's JSON form.
        self.restored_messages: list[Any] = []
        self._has_started = False
        #: The context of `SessionStart` hooks, until a request carries it.
        self._pending_context: list[str] = []
        self._used_skill_names: dict[str, None] = {}
        #: The model failure of a subagent in this turn. The model sees it only as a tool result.
        self.subagent_error: SkillsdError | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()

    async def close(self) -> None:
        self.conversation.close()
        if self._parent is None:
            await self._server_pool.close()
        if self._model_pool and self._owns_model_pool:
            await self._model_pool.close()

    async def emit_event(self, event: Event) -> None:
        self.log.record_event(event)
        await emit_event(self._on_event, event)

    async def send_message(self, text: str, attached_text: str = "") -> RunResult:
        """Run one turn for `text`, a task or `/name args`, and return the result.

        `attached_text` is sent with it, such as the content of a file.
        """
        _validate_message(text, attached_text)
        if self._review_scheduler:
            self._review_scheduler.begin_turn()
        result = await self._run_turn(text, attached_text)
        log_debug("agent.turn_finished", stop_reason=result.stop_reason, **result.usage._asdict())
        if result.stop_reason == "max_tokens":
            await self.emit_event(Notice(_OUTPUT_LIMIT_NOTICE))
        if self._review_scheduler:
            model = self.selection.model
            self._review_scheduler.schedule_review(text, result, self.conversation, model)
        return result

    async def wait_for_reviews(self) -> None:
        """Wait for the reviews in progress. Cancelling this call abandons them."""
        if self._review_scheduler:
            await self._review_scheduler.wait_for_reviews()

    def dump_messages(self) -> list[Any]:
        """Return the history in the form of `restored_messages`."""
        return self._loop.dump_history() if self._loop else self.restored_messages

    async def _run_turn(self, text: str, attached_text: str) -> RunResult:
        loop = await self.begin_turn()
        if not self._has_started:
            await self._lifecycle_hooks.report_skipped_hooks()
            source = "resume" if self.restored_messages else "startup"
            self._pending_context = await self._run_session_start(source)
            self._has_started = True
            if stop_reason := self._hooks.stop_reason:
                raise SkillsdError(ErrorCode.PERMISSION_DENIED, stop_reason)
        try:
            turn = await self.conversation.user_message(text)
            self.log.record_message(text)
            if turn.fork is None:
                texts = [turn.context, attached_text, turn.message]
                return await self._generate_answer(text, texts)
            result = await self._run_forked_skill(turn.fork, attached_text)
        except BaseException:
            # A skill that was being loaded may be missing from the history.
            self.invalidate_context()
            raise
        loop.append_exchange([*self._take_pending_context(), turn.context, text], result.text)
        await self.emit_event(TextDelta(result.text))
        return self.build_result(result.text)._replace(stop_reason=result.stop_reason)

    async def _run_session_start(self, source: str) -> list[str]:
        model_name = self.selection.model.partition(":")[2]
        return await self._lifecycle_hooks.run_session_start(source, model_name)

    def _take_pending_context(self) -> list[str]:
        context, self._pending_context = self._pending_context, []
        return context

    def invalidate_context(self) -> None:
        """Clear the record of skill and file texts sent, because the history may now lack them."""
        self.conversation.after_compaction(listing=False)
        self.tool_dispatcher.file_tools.clear_read_state()
        self.prompt_context.invalidate_updates()

    async def prepare_truncation(self) -> list[str] | None:
        """Return the context to add after truncating the history, or None if a hook forbids it."""
        if not await self._lifecycle_hooks.allows_compaction():
            return None
        return [] if self._parent else await self._run_session_start("compact")

    async def begin_turn(self) -> AgentLoop:
        """Reset the per-turn state, open the model and return the agent loop.

        A missing model or API key raises here, before any skill has run a command.
        """
        snapshot = self.conversation.get_snapshot()
        self.selection.reset_to_configured(snapshot.settings, self._requested_model)
        self.conversation.effort, self._definition = self.selection.effort, self._base_definition
        for definition in iter_default_agents(snapshot.catalog):
            self._definition = self._definition.inherit_restrictions(definition)
            if definition.file:
                await self._lifecycle_hooks.register_agent_hooks(definition.file)
        self._apply_tool_restrictions()
        self.meter = UsageMeter(self._definition, self.selection.config.max_turns)
        self._used_skill_names, self._hooks.stop_reason = {}, ""
        self.subagent_error = None
        log_debug("agent.turn_started", model=self.selection.model, agent=self._definition.name)
        loop = await self._open_agent_loop()
        await self._server_pool.refresh_servers(snapshot)
        return loop

    def _apply_tool_restrictions(self) -> None:
        self.tool_dispatcher.agent_definition = self._definition
        self.conversation.agent_removals = self._definition.disallowed_tools
        self.conversation.confirmation_reason = self._definition.confirmation_reason

    async def _open_agent_loop(self) -> AgentLoop:
        if self._loop is None:
            # The import takes about a second, so it runs off the event loop.
            await asyncio.to_thread(import_module, "skillsd.agent.loop")
            self._root._model_pool = self._root._model_pool or ModelPool()
            self._loop = AgentLoop(self, self._root._model_pool, self.restored_messages)
        await self._loop.open_model()
        return self._loop

    def build_result(self, text: str) -> RunResult:
        return RunResult(text, list(self._root._used_skill_names), self.meter.usage)

    def _list_session_tools(self, gate: Gate) -> list[Tool]:
        tools = [create_question_tool(self._ask_user)] if self._ask_user else []
        if self._depth < MAX_FORK_DEPTH:
            tools.append(create_agent_tool(self.conversation, self._definition, self._run_subagent))
        tools += (build_gated_tool(name, tool) for name, tool in self.external_tools.items())
        return [*tools, *self._server_pool.list_tools(gate, self._definition)]

    async def start_server_of_tool(self, tool_name: str) -> str | None:
        """Start the MCP server of `tool_name`. Return the server's name if it is unavailable."""
        gate = self.conversation.gate()
        connection = await self._server_pool.start_server_of_tool(tool_name, gate, self._definition)
        return connection.config.identity.name if connection and connection.startup_error else None

    async def _describe_touched_files(self, paths: Sequence[str]) -> str:
        text = self.prompt_context.describe_touched_files(self._definition, paths)
        await self._emit_notices(self.prompt_context.take_notices())
        return text

    async def _emit_notices(self, messages: Iterable[str]) -> None:
        for message in messages:
            await self.emit_event(Notice(message))

    async def run_fork(self, rendered: Rendered, attached_text: str = "") -> str:
        """Run the forked skill `rendered` in a new conversation and return only its answer."""
        return (await self._run_forked_skill(rendered, attached_text)).text

    async def _run_forked_skill(self, rendered: Rendered, attached_text: str) -> RunResult:
        self._root._used_skill_names[rendered.name] = None
        snapshot, plugin = self.conversation.get_snapshot(), rendered.skill.location.plugin
        delegate = partial(self.delegate_task, rendered=rendered, attached_text=attached_text)
        if (rendered.agent or "").lower() == "auto":
            model = self.selection.model
            return self.build_result(
                await route_fork(snapshot, rendered, model, delegate, self.emit_event)
            )
        definition = resolve_agent_definition(
            snapshot.catalog, rendered.agent or "", plugin.name if plugin else ""
        )
        await self.emit_event(
            Notice(f"/{rendered.name} runs in a separate {definition.name} agent.")
        )
        result = await delegate(definition, rendered.message)
        return result._replace(text=format_subagent_answer(definition, result))

    async def _run_subagent(self, definition: AgentDefinition, task: str, model: str) -> str:
        """Run a call of the `Agent` tool, which the dispatcher has authorized."""
        result = await self._run_child_session(definition, task, model_alias=model)
        return format_subagent_answer(definition, result) or "[No answer.]"

    async def delegate_task(
        self,
        definition: AgentDefinition,
        task: str,
        rendered: Rendered | None = None,
        attached_text: str = "",
    ) -> RunResult:
        """Run `task` in a child session of the agent `definition` and return the result.

        The child inherits this session's restrictions, but not its grants.
        """
        requester = f"/{rendered.name}" if rendered else "The task"
        await authorize_delegation(self.conversation, definition, task, requester)
        return await self._run_child_session(definition, task, rendered, attached_text)

    async def _run_child_session(
        self,
        definition: AgentDefinition,
        task: str,
        rendered: Rendered | None = None,
        attached_text: str = "",
        model_alias: str = "",
    ) -> RunResult:
        parent = self.conversation
        async with AgentSession(
            parent.workspace,
            files=parent.files,
            approver=parent.approver,
            on_event=lambda event: None if isinstance(event, TextDelta) else self.emit_event(event),
            session_id=parent.session_id,
            agent_definition=definition,
            parent=self,
            forked_skill=rendered.skill if rendered else None,
            read_unsaved_text=self._read_unsaved_text,
        ) as child:
            child.selection = copy(self.selection)
            child.meter = UsageMeter(definition, self.selection.config.max_turns, self.meter)
            child.conversation.effort = parent.effort
            child.conversation.removals = list(parent.removals)
            log_debug("agent.subagent_started", agent=definition.name, depth=child._depth)
            texts = await preload_skills(child.conversation, definition, child.emit_event)
            if file := definition.file:
                owner = f"the agent {definition.name}"
                await child._apply_fields(owner, definition.model, definition.effort, file.trusted)
                await child._lifecycle_hooks.register_agent_hooks(file)
            await child._apply_fields("the Agent tool", model_alias, "", False)
            if rendered:
                # The parent deletes the output files, because other agents may get the same task.
                child.conversation.adopt(rendered._replace(output_files=[]))
                child.conversation.readable_paths += rendered.output_files
                await child._apply_skill_settings(rendered)
            await child._open_agent_loop()
            child.log.record_message(task)
            try:
                return await child._generate_answer(task, [*texts, attached_text, task])
            except SkillsdError as error:
                if error.code == ErrorCode.MODEL_FAILED:
                    self._root.subagent_error = error
                raise

    async def _handle_skill_load(self, load: Load) -> None:
        self._root._used_skill_names[load.name] = None
        if load.by == "trigger":
            await self.emit_event(Notice(f"Using the skill {load.name}, which matches the task."))
        if load.rendered.context == "inline":
            await self._apply_skill_settings(load.rendered)

    async def _apply_skill_settings(self, rendered: Rendered) -> None:
        """Apply the `model`, `effort` and hooks of the skill `rendered`."""
        model, effort = rendered.document.get_text("model"), rendered.document.get_text("effort")
        await self._apply_fields(f"/{rendered.name}", model, effort, rendered.skill.trusted)
        await self._hooks.resolve_registered_hooks()

    async def _apply_fields(self, owner: str, model: str, effort: str, trusted: bool) -> None:
        """Apply the `model` and `effort` fields of `owner`, with a notice for an ignored value."""
        settings = self.conversation.get_snapshot().settings
        messages = self.selection.apply_fields(settings, model, effort, trusted=trusted)
        self.conversation.effort = self.selection.effort
        await self._emit_notices(f"{owner}: {message}" for message in messages)

    async def _generate_answer(self, task: str, texts: list[str]) -> RunResult:
        """Send `texts` to the model and return its answer, retrying while a Stop hook blocks."""
        assert self._loop is not None
        updates = await asyncio.to_thread(self.prompt_context.prepare_turn, self._definition, task)
        await self._emit_notices(self.prompt_context.take_notices())
        texts = [*self._take_pending_context(), updates, *texts]
        system_prompt = self.prompt_context.state.system_prompt
        for attempt in range(_MAX_STOP_HOOK_RETRIES + 1):
            reply = await self._loop.generate_reply(
                system_prompt, list(filter(None, texts)), is_same_task=attempt > 0
            )
            if reply is None and not self._hooks.stop_reason:
                raise self.meter.make_turn_limit_error()
            if reply is None or reply.stop_reason == "refusal":
                break
            hooks, is_repeat = self._lifecycle_hooks, attempt > 0
            if not (
                reason := await hooks.find_continuation_reason(reply.text, is_repeat=is_repeat)
            ):
                break
            texts = [f"A Stop hook reports that the task is not finished: {reason}"]
            outcome = (
                f"reached the retry limit of {_MAX_STOP_HOOK_RETRIES} and is ignored"
                if attempt == _MAX_STOP_HOOK_RETRIES
                else "blocked the answer"
            )
            await self.emit_event(Notice(f"A Stop hook {outcome}: {reason}"))
            self.log.record_continuation(texts[0])
        if self._hooks.stop_reason:
            await self.emit_event(Notice(self._hooks.stop_reason))
        if reply is None:
            return self.build_result(self._hooks.stop_reason)
        return self.build_result(reply.text)._replace(stop_reason=reply.stop_reason)

    def can_continue(self) -> bool:
        """Return whether the turn limits and the hooks allow another model request."""
        return self.meter.allows_request() and not self._hooks.stop_reason


def _validate_message(text: str, attached_text: str) -> None:
    if not text.strip():
        message = (
            "The message text is empty or contains only whitespace. "
            "Provide a task or `/name arguments`."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if len(text) + len(attached_text) > MAX_MESSAGE_LENGTH:
        message = (
            f"The message exceeds the limit of {MAX_MESSAGE_LENGTH:,} characters; "
            f"got {len(text) + len(attached_text):,}. Pass the path of a file instead."
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
