"""Runs pydantic-ai's agent loop over one history. The import is slow, so keep it lazy."""

import asyncio
from collections.abc import AsyncIterable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple, Protocol

from pydantic import TypeAdapter
from pydantic_ai import Agent, ModelRetry, RunContext, UsageLimits, messages
from pydantic_ai.capabilities import SelectModel
from pydantic_ai.exceptions import ContentFilterError, ModelAPIError, ToolFailed
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from skillsd.agent.definitions import START_SERVER_TOOL_NAME
from skillsd.agent.history import (
    drop_partial_response,
    dump_history,
    load_history,
    mark_interrupted_calls,
    repair_surrogates,
    truncate_history,
)
from skillsd.agent.model_selection import ModelSelection
from skillsd.agent.tools.base import MalformedCallError, Tool
from skillsd.agent.tools.dispatcher import ToolDispatcher
from skillsd.agent.tools.external import shorten_tool_name
from skillsd.agent.usage_meter import UsageMeter
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.config import ModelConfig, get_provider_name
from skillsd.llm.events import Event, Notice, StopReason, TextDelta, Usage
from skillsd.llm.provider import (
    build_request_settings,
    convert_model_errors,
    is_context_overflow,
    is_overloaded_stream,
    make_model_error,
    open_model,
)
from skillsd.runtime.conversation import Conversation
from skillsd.system.log import log_debug
from skillsd.system.text import replace_surrogates

_MAX_MALFORMED_CALL_RETRIES = 2
_RETRY_DELAY_SECONDS = 0.5
_MAX_RETRY_DELAY_SECONDS = 8
_TRUNCATION_NOTICE = (
    "The history exceeded the model's context window, so earlier results or messages were removed."
)
_ARGUMENTS_VALIDATOR: Any = TypeAdapter(dict[str, Any]).validator
_STOP_REASONS: dict[object, StopReason] = {"length": "max_tokens", "content_filter": "refusal"}


class LoopSession(Protocol):
    """The session state and callbacks that the loop uses before and after each request."""

    conversation: Conversation
    tool_dispatcher: ToolDispatcher
    selection: ModelSelection
    meter: UsageMeter

    def can_continue(self) -> bool: ...
    async def prepare_truncation(self) -> list[str] | None: ...
    async def start_server_of_tool(self, tool_name: str) -> str | None: ...
    def invalidate_context(self) -> None: ...
    async def emit_event(self, event: Event) -> None: ...


class ModelReply(NamedTuple):
    text: str
    stop_reason: StopReason = "end_turn"


class _ToolsChangedError(Exception):
    """Restarts the agent, which then runs the pending calls with the current tools."""


class ModelPool:
    """A cache of open models, shared by a session and its forks."""

    def __init__(self) -> None:
        self._models_by_key: dict[tuple[str, str], Model] = {}
        self._exit_stack = AsyncExitStack()

    async def get_model(self, name: str, model_config: ModelConfig) -> Model:
        """Return the model `name`, opening it on first use."""
        key = (name, model_config.get_endpoint(name))
        if key not in self._models_by_key:
            # A provider's SDK takes a second or more to import.
            model = await asyncio.to_thread(open_model, name, model_config)
            self._models_by_key[key] = await self._exit_stack.enter_async_context(model)
        return self._models_by_key[key]

    async def close(self) -> None:
        await self._exit_stack.aclose()


class _Toolset(AbstractToolset[None]):
    """An adapter that exposes the session's tool dispatcher to pydantic-ai."""

    def __init__(self, session: LoopSession) -> None:
        self._session = session
        #: The tools of the latest request, by the name that the model sees.
        self.available_tools: dict[str, Tool] = {}

    @property
    def id(self) -> str:
        return "skillsd"

    async def get_tools(self, ctx: RunContext[None]) -> dict[str, ToolsetTool[None]]:
        tools = self._session.tool_dispatcher.get_available_tools()
        self.available_tools = {shorten_tool_name(name): tool for name, tool in tools.items()}
        return {
            name: ToolsetTool(
                toolset=self,
                # Sequential, so a load's grants apply to the next call and approvals never overlap.
                tool_def=ToolDefinition(
                    name=name,
                    description=tool.description,
                    parameters_json_schema=tool.input_schema,
                    sequential=True,
                    strict=False,
                ),
                max_retries=_MAX_MALFORMED_CALL_RETRIES,
                args_validator=_ARGUMENTS_VALIDATOR,
            )
            for name, tool in self.available_tools.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[None], tool: ToolsetTool[None]
    ) -> str:
        self._session.meter.record_usage(Usage(tool_calls=1))
        try:
            result = await self._session.tool_dispatcher.call_tool(
                self.available_tools[name], tool_args
            )
        except MalformedCallError as error:
            raise ModelRetry(error.message) from None
        if result.failed:
            raise ToolFailed(result.text)
        return result.text


class AgentLoop:
    """One message history, and the loop of model requests and tool calls that extends it."""

    def __init__(
        self, session: LoopSession, model_pool: ModelPool, restored_messages: list[Any]
    ) -> None:
        self._session, self._model_pool = session, model_pool
        self._history = load_history(restored_messages) if restored_messages else []
        self._task_prompts: list[str] = []
        self._has_response = self._is_truncation_notice_pending = False
        self._toolset = _Toolset(session)
        self._agent: Agent[None, str | None] = Agent(
            name="skillsd",
            deps_type=type(None),
            # A model may end its turn with no text, typically after a tool result.
            output_type=[str, None],
            toolsets=[self._toolset],
            model_settings=self._build_model_settings,
            retries=_MAX_MALFORMED_CALL_RETRIES,
            capabilities=[SelectModel(self.open_model)],
        )

    async def open_model(self, _context: object = None) -> Model:
        """Return the selected model. It stays open until the pool closes."""
        selection = self._session.selection
        return await self._model_pool.get_model(selection.model, selection.config)

    def _build_model_settings(self, _context: object) -> ModelSettings:
        selection = self._session.selection
        settings = build_request_settings(selection.config, selection.effort)
        if get_provider_name(selection.model) == "anthropic":  # others cache by default
            settings["cache"] = True
        return settings

    def dump_history(self) -> list[Any]:
        return dump_history(self._history)

    def append_exchange(self, texts: Sequence[str], answer: str) -> None:
        """Append the user's `texts` and an `answer` from outside this loop, such as a fork's."""
        prompt = replace_surrogates("\n\n".join(filter(None, texts)))
        self._history += [
            messages.ModelRequest([messages.UserPromptPart(prompt)]),
            messages.ModelResponse([messages.TextPart(answer or "[No answer.]")]),
        ]

    async def generate_reply(
        self, instructions: str, texts: Sequence[str], *, is_same_task: bool = False
    ) -> ModelReply | None:
        """Send `texts` and run tool calls until the model replies.

        Return None if the session stops the loop first. On a context overflow, truncate the history
        and retry. `is_same_task` keeps the earlier prompts as the task to preserve.
        """
        prompts, previous_history = list(map(replace_surrogates, texts)), self._history
        self._task_prompts = self._task_prompts if is_same_task else prompts
        self._has_response = self._is_truncation_notice_pending = False
        instructions, retry_count, failed_request_index = replace_surrogates(instructions), 0, -1
        with convert_model_errors(lambda: self._session.selection.model):
            while True:
                try:
                    reply = await self._run_agent_until_reply(instructions, prompts)
                    break
                except _ToolsChangedError:
                    prompts = []
                except ModelAPIError as error:
                    if is_context_overflow(error):
                        prompts = await self._recover_from_overflow(error, previous_history)
                        continue
                    request_index = self._session.meter.usage.requests
                    retry_count = retry_count + 1 if request_index == failed_request_index else 1
                    failed_request_index, prompts = request_index, []
                    await self._recover_from_overload(error, retry_count)
        if reply and reply.stop_reason == "refusal":
            self._history = previous_history
            self._session.invalidate_context()
        return reply

    async def _recover_from_overflow(
        self, error: ModelAPIError, previous_history: list[messages.ModelMessage]
    ) -> list[str]:
        """Truncate the history and return the prompts to add, or raise `error` if that fails."""
        loaded_skills = list(reversed(self._session.conversation.loaded_skills.values()))
        truncated_history = truncate_history(self._history, self._task_prompts, loaded_skills)
        log_debug("agent.context_overflow", is_recoverable=truncated_history is not None)
        self._session.invalidate_context()
        prompts: list[str] | None = []
        # Hooks run once per request, or the context that they add could overflow it forever.
        if truncated_history is not None and not self._is_truncation_notice_pending:
            prompts = await self._session.prepare_truncation()
        if truncated_history is None or prompts is None:
            # Drop an oversized message, or every later request would fail too.
            self._history = self._history if self._has_response else previous_history
            raise error
        self._history, self._is_truncation_notice_pending = truncated_history, True
        return prompts

    async def _recover_from_overload(self, error: ModelAPIError, retry_count: int) -> None:
        """Prepare retry number `retry_count` of an overloaded stream, or raise `error`."""
        selection = self._session.selection
        if not is_overloaded_stream(error) or retry_count > selection.config.retries:
            raise error
        self._history = drop_partial_response(self._history)
        notice = f"The model {selection.model} is overloaded, so its reply starts again."
        await self._session.emit_event(Notice(notice))
        await asyncio.sleep(
            min(_RETRY_DELAY_SECONDS * 2 ** (retry_count - 1), _MAX_RETRY_DELAY_SECONDS)
        )

    async def _run_agent_until_reply(
        self, instructions: str, prompts: list[str]
    ) -> ModelReply | None:
        """Run the agent once and store its messages. Return None if the session stops it."""
        run, unsent_requests = None, list[messages.ModelMessage]()
        # A run without prompts may begin with the calls of a response that was already processed.
        is_response_new = has_changed_tools = False
        try:
            with suppress(ContentFilterError):
                async with self._agent.iter(
                    prompts[0] if len(prompts) == 1 else prompts or None,
                    message_history=self._history,
                    instructions=instructions,
                    usage_limits=UsageLimits(request_limit=None),
                ) as run:
                    async for node in run:
                        if Agent.is_model_request_node(node):
                            if not self._session.can_continue():
                                unsent_requests = [node.request]
                                return None
                            async with node.stream(run.ctx) as stream:
                                await self._forward_text_deltas(stream)
                            is_response_new = True
                        elif Agent.is_call_tools_node(node) and is_response_new:
                            self._process_response(node.model_response)
                            if has_changed_tools := await self._start_servers(node.model_response):
                                break
        finally:
            if run is not None:
                history = [*run.all_messages(), *unsent_requests]
                self._history = history if has_changed_tools else mark_interrupted_calls(history)
        if has_changed_tools:
            raise _ToolsChangedError
        if run is None or run.result is None:
            return ModelReply("", "refusal")
        finish_reason = run.result.response.finish_reason
        return ModelReply(
            replace_surrogates(run.result.output or ""),
            _STOP_REASONS.get(finish_reason, "end_turn"),
        )

    async def _forward_text_deltas(self, stream: AsyncIterable[object]) -> None:
        selection, events = self._session.selection, aiter(stream)
        while True:
            try:
                # Keep-alive comments reset the client's own timeout, but are not events.
                async with asyncio.timeout(selection.config.timeout):
                    event = await anext(events)
            except StopAsyncIteration:
                return
            except TimeoutError:
                error = TimeoutError(f"no content for {selection.config.timeout:g} s")
                raise make_model_error(selection.model, error) from None
            if self._is_truncation_notice_pending:
                await self._session.emit_event(Notice(_TRUNCATION_NOTICE))
            self._has_response, self._is_truncation_notice_pending = True, False
            match event:
                case (
                    messages.PartStartEvent(part=messages.TextPart(content=text))
                    | messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text))
                ) if text:
                    await self._session.emit_event(TextDelta(replace_surrogates(text)))

    async def _start_servers(self, response: messages.ModelResponse) -> bool:
        """Start the MCP servers that `response` calls, and return whether there were any."""
        has_unknown_call = False
        for call in response.tool_calls:
            tool_name, call.tool_name = call.tool_name, shorten_tool_name(call.tool_name)
            if (
                tool_name.startswith("mcp__")
                and call.tool_name not in self._toolset.available_tools
            ):
                has_unknown_call = True
                if server_name := await self._session.start_server_of_tool(tool_name):
                    # This call gives the model the cause, instead of an unknown-tool error.
                    call.tool_name, call.args = START_SERVER_TOOL_NAME, {"server": server_name}
        return has_unknown_call

    def _process_response(self, response: messages.ModelResponse) -> None:
        """Repair `response` and record its usage. Raise if its stream ended prematurely."""
        repair_surrogates(response)
        usage = response.usage
        self._session.meter.record_usage(
            Usage(1, usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)
        )
        # pydantic-ai reports a Chat Completions stream that ends prematurely as finished.
        provider_finish_reason = (response.provider_details or {}).get("finish_reason")
        if not provider_finish_reason and response.finish_reason in (None, "stop"):
            message = (
                f"The model {self._session.selection.model} closed the response stream without a "
                "finish reason, so the reply is incomplete. Retry the request."
            )
            raise SkillsdError(ErrorCode.MODEL_FAILED, message)
