"""The `workspace/executeCommand` handlers, imported with msgspec by the first command."""

import asyncio
from functools import partial
from typing import Any, Literal

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from skillsd.api.editor_invocations import locate_invocation
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lsp.command_context import Arguments, CommandContext, CommandTable, NameArguments
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.features import conversation, expand, installing, management, questions, window
from skillsd.lsp.state import ServerState, convert_request_errors
from skillsd.system.log import log_debug
from skillsd.system.paths import is_same_path
from skillsd.system.text import collapse_to_line
lazy from skillsd.api.types import Rendered
lazy from skillsd.clients.entries import refresh_all_entries
lazy from skillsd.lsp.features import evaluation, rename

# The second click of a double click can arrive after a fast expansion has finished.
_DOUBLE_CLICK_SECONDS = 1.0
#: The last segments of the commands that change which skills exist or are enabled.
_CATALOG_CHANGES = frozenset(("new", "install", "update", "remove", "enable", "disable"))

type _OptionalActor = Literal["", "user", "model"]


class _ListArguments(Arguments):
    actor: _OptionalActor = msgspec.field(default="", name="for")


class _SetEnabledArguments(NameArguments):
    is_global: bool = msgspec.field(default=False, name="global")


class _MatchArguments(Arguments):
    task: str
    limit: int = 5


class _RenderArguments(Arguments):
    invocation: str


class _PreviewArguments(_RenderArguments):
    actor: _OptionalActor = ""


class _ExpandArguments(_RenderArguments, kw_only=True):
    uri: str
    line: int = 0


class _AnswerArguments(Arguments):
    id: str
    label: str


class _RenameArguments(NameArguments, kw_only=True):
    uri: str


class _EvaluateArguments(Arguments):
    uri: str


class _TrustArguments(Arguments):
    revoke: bool = False


async def _list_skills(context: CommandContext, arguments: _ListArguments) -> object:
    rows = await asyncio.to_thread(context.host.skills, arguments.actor or None, context.files)
    return [row._asdict() for row in rows]


async def _explain_skill(context: CommandContext, arguments: NameArguments) -> object:
    return (await asyncio.to_thread(context.host.explain, arguments.name, context.files)).to_json()


async def _match_task(context: CommandContext, arguments: _MatchArguments) -> object:
    matches = await asyncio.to_thread(
        context.host.match, arguments.task, files=context.files, limit=arguments.limit
    )
    return [match._asdict() for match in matches]


async def _render_invocation(
    context: CommandContext, invocation: str, *, in_actions: bool = False
) -> Rendered:
    context.require_trusted_workspace()
    approver = partial(questions.request_approval, context.state, in_actions=in_actions)
    async with window.report_progress(context.state, invocation, context.token):
        return await context.host.render(invocation, files=context.files, approver=approver)


async def _render_skill(context: CommandContext, arguments: _RenderArguments) -> object:
    return (await _render_invocation(context, arguments.invocation)).to_json()


async def _build_preview(context: CommandContext, arguments: _PreviewArguments) -> Rendered:
    """Preview the invocation, from the skill's unsaved text if its file is open."""
    actor = arguments.actor or "user"
    preview = partial(context.host.preview, arguments.invocation, actor=actor, files=context.files)
    rendered = await asyncio.to_thread(preview)
    for document in context.state.documents.values():
        path = document.content.path or ""
        if is_same_path(path, rendered.skill.path) or is_same_path(path, rendered.skill.real_path):
            return await asyncio.to_thread(preview, text=document.content.text)
    return rendered


async def _preview_skill(context: CommandContext, arguments: _PreviewArguments) -> object:
    return (await _build_preview(context, arguments)).to_json()


async def _show_preview(context: CommandContext, arguments: _PreviewArguments) -> None:
    rendered = await _build_preview(context, arguments)
    await window.show_text(context.state, rendered.name, rendered.text)


async def _expand_once(context: CommandContext, arguments: _ExpandArguments) -> object:
    """Expand the invocation. A repeated request shares the result, and runs no command again."""
    state, invocation, line = context.state, arguments.invocation, arguments.line
    document = state.get_document(arguments.uri)
    if document and (task := state.expansions.get((document, line, invocation))):
        return await asyncio.shield(task)
    if document is None or locate_invocation(document.content, invocation, line) is None:
        message = (
            f"Invocation `{collapse_to_line(invocation, 100)}` was not found in {arguments.uri}. "
            "Select the invocation and expand it again."
        )
        raise SkillsdError(ErrorCode.NOT_FOUND, message)
    key, is_applied = (document, line, invocation), False
    task = asyncio.create_task(_expand_invocation(context, document, invocation, line))
    state.expansions[key] = task
    try:
        result = await task
        is_applied = result["applied"]
    finally:
        delay = _DOUBLE_CLICK_SECONDS if is_applied else 0
        asyncio.get_running_loop().call_later(delay, state.expansions.pop, key)
    return result


async def _expand_invocation(
    context: CommandContext, document: ClientDocument, invocation: str, line: int
) -> dict[str, Any]:
    state = context.state
    rendered = await _render_invocation(context, invocation, in_actions=True)
    text = rendered.text_with_attachments
    is_applied = await expand.replace_invocation(state, document, invocation, line, text)
    if not is_applied:
        state.show_message(
            f"/{rendered.name} was not expanded inline, because its line changed or the editor "
            "rejected the edit. Copy the rendered text from the temporary file."
        )
        await window.show_text(state, rendered.name, text)
    for note in rendered.notes:
        state.show_message(note, types.MessageType.Info)
    return rendered.to_json() | {"applied": is_applied}


async def _answer_question(context: CommandContext, arguments: _AnswerArguments) -> None:
    _, answer = context.state.action_questions.get(arguments.id, (None, None))
    if answer is None or answer.done():
        message = "The question was already answered, or it expired. Expand the skill again."
        raise SkillsdError(ErrorCode.NOT_FOUND, message)
    answer.set_result(arguments.label)


async def _rename_skill(context: CommandContext, arguments: _RenameArguments) -> object:
    return {"applied": await rename.apply_rename(context.state, arguments.uri, arguments.name)}


async def _evaluate_skill(context: CommandContext, arguments: _EvaluateArguments) -> Any:
    context.require_trusted_workspace()
    return await evaluation.evaluate_skill(
        context.state, context.host, arguments.uri, context.token
    )


async def _show_evaluation(context: CommandContext, arguments: _EvaluateArguments) -> None:
    result = await _evaluate_skill(context, arguments)
    await evaluation.open_report(context.state, result["report"])


async def _set_trust(context: CommandContext, arguments: _TrustArguments) -> object:
    is_trusted = not arguments.revoke
    if is_trusted:
        context.require_trusted_workspace()
    return {"path": await asyncio.to_thread(context.host.trust, is_trusted), "trusted": is_trusted}


async def _set_skill_enabled(
    is_enabled: bool, context: CommandContext, arguments: _SetEnabledArguments
) -> object:
    path = await asyncio.to_thread(
        context.host.set_enabled,
        arguments.name,
        is_enabled,
        everywhere=arguments.is_global,
        files=context.files,
    )
    return {"name": arguments.name, "enabled": is_enabled, "path": path}


_HANDLERS: CommandTable = {
    "skillsd.list": (_ListArguments, _list_skills),
    "skillsd.explain": (NameArguments, _explain_skill),
    "skillsd.match": (_MatchArguments, _match_task),
    "skillsd.render": (_RenderArguments, _render_skill),
    "skillsd.preview": (_PreviewArguments, _preview_skill),
    "skillsd.showPreview": (_PreviewArguments, _show_preview),
    "skillsd.expand": (_ExpandArguments, _expand_once),
    "skillsd.answer": (_AnswerArguments, _answer_question),
    "skillsd.rename": (_RenameArguments, _rename_skill),
    "skillsd.evaluate": (_EvaluateArguments, _evaluate_skill),
    "skillsd.showEvaluation": (_EvaluateArguments, _show_evaluation),
    "skillsd.trust": (_TrustArguments, _set_trust),
    "skillsd.enable": (_SetEnabledArguments, partial(_set_skill_enabled, True)),
    "skillsd.disable": (_SetEnabledArguments, partial(_set_skill_enabled, False)),
    **conversation.COMMANDS,
    **installing.COMMANDS,
    **management.COMMANDS,
}


def _parse_arguments(params: types.ExecuteCommandParams, schema: type[Arguments]) -> Arguments:
    """Validate the command's first argument against `schema`. A null value counts as omitted."""
    raw_arguments = (params.arguments or [None])[0] or {}
    if isinstance(raw_arguments, dict):
        raw_arguments = {key: value for key, value in raw_arguments.items() if value is not None}
    try:
        return msgspec.convert(raw_arguments, schema)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise JsonRpcInvalidParams(f"Invalid argument of `{params.command}`: {error}.") from None


async def execute_command(state: ServerState, params: types.ExecuteCommandParams) -> object:
    log_debug("lsp.command", name=params.command)
    schema, handler = _HANDLERS[params.command]
    try:
        with convert_request_errors():
            arguments = _parse_arguments(params, schema)
            context = CommandContext(state, arguments.uri, params.work_done_token)
            result = await handler(context, arguments)
    except JsonRpcException as error:
        if state.client_name == "helix":  # Helix only logs a failed command
            state.show_message(error.message, types.MessageType.Error)
        raise
    if params.command.rpartition(".")[2] in _CATALOG_CHANGES:
        try:
            await asyncio.to_thread(refresh_all_entries, context.host.get_snapshot)
        except (SkillsdError, OSError) as error:  # the command itself has succeeded
            log_debug("client.refresh_failed", error=type(error).__name__)
    return result
