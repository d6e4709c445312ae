"""The commands that run the built-in agent: one task, or a conversation of several messages."""

import asyncio
from contextlib import suppress
from functools import partial
from uuid import uuid4

import msgspec
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lsp.command_context import Arguments, CommandContext, CommandTable
from skillsd.lsp.features import questions, window
from skillsd.lsp.state import ServerState
from skillsd.system.text import collapse_to_line, escape_control_characters, format_code_block
lazy from skillsd.api.agent_session import EditorAttachment, EditorSession
lazy from skillsd.api.editor_conversation import build_attachment, format_unified_diff
lazy from skillsd.api.types import Event, TextDelta, ToolCall, ToolResult

RUN_EVENT_METHOD = "skillsd/runEvent"
TOOL_FINISHED_METHOD = "skillsd/didRunTool"
READ_BUFFER_METHOD = "skillsd/readBuffer"


class _RunArguments(Arguments):
    invocation: str
    id: str = ""
    #: The `session` of an earlier result, to send `invocation` as a follow-up.
    session: str = ""


class _Selection(msgspec.Struct, rename="camel"):
    text: str
    #: 1-based and inclusive.
    start_line: int
    end_line: int


class _ConversationArguments(Arguments):
    id: str


class _MessageArguments(_ConversationArguments):
    text: str
    #: The URI of the user's current document.
    file: str = ""
    selection: _Selection | None = None


def _send_event(context: CommandContext, run_id: str, event: Event) -> None:
    """Send `event` as Markdown in `text`, and without markup in `content`."""
    if isinstance(event, TextDelta):
        kind, content = "text", escape_control_characters(event.text)
        text = content
    elif isinstance(event, ToolResult) and not event.failed:
        if event.diff is None:
            return
        kind, content = "diff", format_unified_diff(event.diff, context.host.workspace.start)
        text = f"{format_code_block(content, 'diff')}\n\n"
    else:
        if isinstance(event, ToolCall):
            is_name_repeated = event.title.startswith(f"{event.name} ")
            kind, line = "tool", event.title if is_name_repeated else f"{event.name}: {event.title}"
        else:
            kind, line = "error" if isinstance(event, ToolResult) else "notice", event.text
        content = escape_control_characters(collapse_to_line(line, 300))
        text = f"\n> {content}\n\n"
    if text:
        params = {"id": run_id, "text": text, "kind": kind, "content": content}
        context.state.protocol.notify(RUN_EVENT_METHOD, params)


async def _run_task(context: CommandContext, arguments: _RunArguments) -> object:
    context.require_trusted_workspace()
    state = context.state
    async with window.report_progress(state, arguments.invocation, context.token):
        result = await context.host.run(
            arguments.invocation,
            files=context.files,
            approver=partial(questions.request_approval, state),
            on_event=partial(_send_event, context, arguments.id),
            ask_user=partial(questions.ask_model_question, state, ""),
            store=True,
            resume=arguments.session,
        )
    return result.to_json()


async def _read_buffer(state: ServerState, path: str) -> str | None:
    """Return the editor's unsaved text for `path`, or None."""
    with suppress(JsonRpcException):
        params = {"uri": state.to_client_uri(path)}
        response = await state.protocol.send_request_async(READ_BUFFER_METHOD, params)
        if isinstance(response, dict) and isinstance(text := response.get("text"), str):
            return text
    return None


def _create_session(context: CommandContext, conversation_id: str) -> EditorSession:
    state = context.state

    async def send_event(event: Event) -> None:
        _send_event(context, conversation_id, event)
        if isinstance(event, ToolResult):
            state.protocol.notify(TOOL_FINISHED_METHOD, {"id": conversation_id})

    return EditorSession(
        context.host,
        session_id=str(uuid4()),
        approver=partial(questions.request_approval, state, conversation_id=conversation_id),
        on_event=send_event,
        read_buffer=partial(_read_buffer, state) if state.options.shows_questions else None,
        ask_user=partial(questions.ask_model_question, state, conversation_id),
    )


def _list_attachments(
    context: CommandContext, arguments: _MessageArguments
) -> list[EditorAttachment]:
    path = to_fs_path(arguments.file) if arguments.file.startswith("file:") else None
    selection = arguments.selection or _Selection("", 0, 0)
    if not (path or selection.text):
        return []
    path = context.host.workspace.resolve_path(path) if path else ""
    return [build_attachment(path, selection.text, (selection.start_line, selection.end_line))]


async def _send_message(context: CommandContext, arguments: _MessageArguments) -> object:
    context.require_trusted_workspace()
    state, conversation_id = context.state, arguments.id
    if conversation_id in state.running_conversations:
        message = f"The conversation `{conversation_id:.100}` is answering. Wait, or cancel it."
        raise SkillsdError(ErrorCode.BUSY, message)
    if conversation_id not in state.conversations:
        state.conversations[conversation_id] = _create_session(context, conversation_id)
    session = state.conversations[conversation_id]
    state.running_conversations[conversation_id] = asyncio.current_task()
    try:
        session.touch_files(context.files)
        result = await session.send_message(arguments.text, _list_attachments(context, arguments))
    finally:
        del state.running_conversations[conversation_id]
    return result.to_json()


async def _end_conversation(context: CommandContext, arguments: _ConversationArguments) -> None:
    session = context.state.conversations.pop(arguments.id, None)
    if task := context.state.running_conversations.get(arguments.id):
        task.cancel()
        await asyncio.wait([task])
    if session:
        await session.close()


COMMANDS: CommandTable = {
    "skillsd.run": (_RunArguments, _run_task),
    "skillsd.conversation.send": (_MessageArguments, _send_message),
    "skillsd.conversation.end": (_ConversationArguments, _end_conversation),
}
