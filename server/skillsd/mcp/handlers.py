"""The MCP request handlers. Tools and resources act as the model, and prompts as the user."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import mcp_types as types
from mcp.extensions.skills import types as skills_types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import ListenHandler
from mcp.shared.exceptions import MCPError

from skillsd.api.host import Host
from skillsd.api.model_session import ModelSession
from skillsd.api.types import Snapshot
from skillsd.clients.names import HOOK_CLIENT_NAMES
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.mcp import prompts, tools
from skillsd.mcp.elicitation import ElicitationManager
from skillsd.mcp.notifications import ListChangeNotifier
from skillsd.mcp.protocol import (
    RequestContext,
    is_stateless,
    require_first_page,
    to_skillsd_error,
    translate_errors,
)
from skillsd.system.log import log_debug
from skillsd.system.text import replace_surrogates
from skillsd.version import __version__
lazy from skillsd.clients.adapter import get_adapter
lazy from skillsd.clients.record import Entries
lazy from skillsd.mcp.skills_extension import SkillsExtension

OptionalPageParams = types.PaginatedRequestParams | None

# The error code through protocol version 2025-11-25. Later versions forbid it.
_RESOURCE_NOT_FOUND = -32002
_INSTRUCTIONS = (
    "Skills are instructions for particular kinds of task, written by the user, their team or "
    "others. Before you start on a task, look for a skill that fits: load_skill lists some, and "
    "search_skills ranks them all. Load it with load_skill and follow it."
)


class RequestHandlers:
    def __init__(self, host: Host, files: Sequence[str], client: str | None = None) -> None:
        #: Whether skillsd's hook in the client lists, invokes and loads the skills.
        self._has_hook = client in HOOK_CLIENT_NAMES
        self._support = get_adapter(client).get_support(Entries({}, {})) if client else None
        self._session = ModelSession(host, files, defers_loads=self._has_hook)
        self._elicitation_manager = ElicitationManager()
        self._notifier = ListChangeNotifier(self._session)
        self._subscriptions = ListenHandler(self._notifier.bus)
        if self._has_hook:
            self._server = Server[Any](
                "skillsd",
                version=__version__,
                on_list_tools=self._list_tools,
                on_call_tool=self._call_tool,
                on_subscriptions_listen=self._listen_for_changes,
            )
            return
        self._server = server = _Server(
            "skillsd",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
            on_subscriptions_listen=self._listen_for_changes,
        )
        server.extensions[skills_types.EXTENSION_ID] = {}
        server.add_method(skills_types.LIST_SKILLS, self._list_skills)
        server.add_method(skills_types.GET_SKILL, self._get_skill)

    async def serve_stdio(self) -> None:
        options = self._server.create_initialization_options(NotificationOptions(True, True, True))
        async with stdio_server() as (read_stream, write_stream):
            await self._server.run(read_stream, write_stream, options)

    async def close(self) -> None:
        self._notifier.stop_watching()
        await self._elicitation_manager.close()
        self._session.close()

    async def _build_response[Result](
        self, context: RequestContext, build_result: Callable[[Snapshot], Result]
    ) -> Result:
        """Return `build_result` of a new snapshot, and start notifying the client of changes."""
        # From 2026-07-28 no list may depend on earlier requests, such as those that report files.
        is_stateful = not is_stateless(context)
        log_debug("mcp.request", method=context.method, version=context.protocol_version)
        if is_stateful:
            self._notifier.session = context.session
        with translate_errors():
            snapshot = await asyncio.to_thread(
                self._session.take_snapshot, include_reported_files=is_stateful
            )
            self._notifier.start_watching(snapshot, include_reported_files=is_stateful)
            return await asyncio.to_thread(build_result, snapshot)

    async def _listen_for_changes(
        self, context: RequestContext, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        await self._build_response(context, lambda snapshot: snapshot.catalog.load_metadata())
        params.notifications.resource_subscriptions = None  # unsupported, so not acknowledged
        return await self._subscriptions(context, params)

    async def _list_tools(
        self, context: RequestContext, params: OptionalPageParams
    ) -> types.ListToolsResult:
        require_first_page(_get_cursor(params))
        list_tools = partial(tools.list_tools, support=self._support, has_hook=self._has_hook)
        return await self._build_response(context, list_tools)

    async def _call_tool(
        self, context: RequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        log_debug("mcp.request", method=context.method)
        operation = partial(self._session.call_tool, params.name, params.arguments or {})
        with translate_errors():
            try:
                reply = await self._elicitation_manager.run_call(context, params, operation)
            except (SkillsdError, OSError) as cause:
                error = to_skillsd_error(cause)
                # The specification reserves protocol errors for those the model cannot correct.
                if error.code in (ErrorCode.UNKNOWN_TOOL, ErrorCode.UNKNOWN_QUESTION):
                    raise
                log_debug("mcp.tool_failed", code=error.code)
                return types.CallToolResult(
                    content=[_make_text_content(error.message)], is_error=True
                )
        # Only now is the name known to be a tool's, and not arbitrary text from the model.
        log_debug("mcp.tool_called", name=params.name)
        return (
            types.CallToolResult(content=[_make_text_content(reply)])
            if isinstance(reply, str)
            else reply
        )

    async def _list_prompts(
        self, context: RequestContext, params: OptionalPageParams
    ) -> types.ListPromptsResult:
        return await self._build_response(
            context, partial(prompts.list_prompts, cursor=_get_cursor(params))
        )

    async def _get_prompt(
        self, context: RequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        log_debug("mcp.request", method=context.method)
        operation = partial(self._session.invoke_skill, params.name, params.arguments or {})
        with translate_errors():
            reply = await self._elicitation_manager.run_call(context, params, operation)
        if not isinstance(reply, str):
            return reply
        message = types.PromptMessage(role="user", content=_make_text_content(reply))
        return types.GetPromptResult(messages=[message])

    @cached_property
    def _extension(self) -> SkillsExtension:
        return SkillsExtension(self._session)

    async def _list_resources(
        self, context: RequestContext, params: OptionalPageParams
    ) -> types.ListResourcesResult:
        require_first_page(_get_cursor(params))
        return await self._build_response(context, self._extension.list_resources)

    async def _list_templates(
        self, _: RequestContext, params: OptionalPageParams
    ) -> types.ListResourceTemplatesResult:
        require_first_page(_get_cursor(params))
        return self._extension.list_templates()

    async def _read_resource(
        self, context: RequestContext, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            read_resource = partial(self._extension.read_resource, uri=params.uri)
            return await self._build_response(context, read_resource)
        except MCPError as error:
            if error.code == types.INVALID_PARAMS and not is_stateless(context):
                raise MCPError(_RESOURCE_NOT_FOUND, error.message, error.data) from None
            raise

    async def _list_skills(
        self, context: RequestContext, params: skills_types.ListSkillsRequestParams
    ) -> skills_types.ListSkillsResult:
        list_page = partial(self._extension.list_skills, cursor=params.cursor)
        return await self._build_response(context, list_page)

    async def _get_skill(
        self, context: RequestContext, params: skills_types.GetSkillRequestParams
    ) -> skills_types.GetSkillResult:
        return await self._build_response(
            context, partial(self._extension.get_skill, uri=params.uri)
        )


class _Server(Server[Any]):
    def get_capabilities(self, *args: Any, **kwargs: Any) -> types.ServerCapabilities:
        """Return the capabilities with `resources.subscribe` disabled.

        The SDK advertises per-resource updates whenever a client can listen.
        """
        capabilities = super().get_capabilities(*args, **kwargs)
        capabilities.resources = types.ResourcesCapability(subscribe=False, list_changed=True)
        return capabilities


def _get_cursor(params: OptionalPageParams) -> str | None:
    return params.cursor if params else None


def _make_text_content(text: str) -> types.TextContent:
    return types.TextContent(text=replace_surrogates(text))
