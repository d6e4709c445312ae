"""Code actions and lenses for an invocation, a line of a prompt, or any file."""

from lsprotocol import types

from skillsd.api.editor_invocations import (
    UserInvocation,
    find_user_invocation,
    list_line_invocations,
    list_previewable_skills,
    suggest_skills,
)
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.state import ServerState
from skillsd.system.text import collapse_to_line, escape_control_characters


def make_preview_command(title: str, uri: str, invocation: str, actor: str) -> types.Command:
    arguments = {"uri": uri, "invocation": invocation}
    if actor != "user":
        arguments["actor"] = actor
    return types.Command(title, "skillsd.showPreview", arguments=[arguments])


def _make_commands(document: ClientDocument, invocation: UserInvocation) -> list[types.Command]:
    line = document.content.get_line_index(invocation.name_span[0])
    arguments = {"uri": document.uri, "invocation": invocation.text, "line": line}
    return [
        types.Command(f"Expand /{invocation.name}", "skillsd.expand", arguments=[arguments]),
        make_preview_command(f"Preview /{invocation.name}", document.uri, invocation.text, "user"),
    ]


def provide_invocation_lenses(
    state: ServerState, document: ClientDocument, _params: object
) -> list[types.CodeLens]:
    return [
        types.CodeLens(document.to_range(invocation.name_span), command)
        for invocation in list_line_invocations(
            state.get_workspace_folder(document.uri), document.content
        )
        for command in _make_commands(document, invocation)
    ]


async def provide_skill_actions(
    state: ServerState, document: ClientDocument, params: types.CodeActionParams
) -> list[types.Command | types.CodeAction]:
    """Return actions for the invocation or prompt line at `params.range`, and skill previews."""
    workspace_folder, content = state.get_workspace_folder(document.uri), document.content
    actions: list[types.Command | types.CodeAction] = []
    if content.kind != "source":
        offset = document.to_offset(params.range.start)
        if invocation := find_user_invocation(workspace_folder, content, offset):
            actions += _make_commands(document, invocation)
        else:
            is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
            suggestions = await suggest_skills(
                workspace_folder, content, offset, only_triggered=is_automatic
            )
            actions += [_make_insert_action(document, *suggestion) for suggestion in suggestions]
    for name, reason, actor in await list_previewable_skills(workspace_folder, content):
        title = escape_control_characters(collapse_to_line(f"Skill /{name}: {reason}", 120))
        actions.append(make_preview_command(title, document.uri, f"/{name}", actor))
    return actions


def _make_insert_action(document: ClientDocument, name: str, offset: int) -> types.CodeAction:
    edit = types.WorkspaceEdit({document.uri: [document.make_edit((offset, offset), f"/{name} ")]})
    return types.CodeAction(
        f"Use /{name} for this", types.CodeActionKind.RefactorRewrite, edit=edit
    )
