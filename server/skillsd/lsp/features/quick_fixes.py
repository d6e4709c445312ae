"""Code actions that fix or suppress a diagnostic."""

from lsprotocol import types
from pygls.uris import from_fs_path

from skillsd.api.editor_analysis import QuickFix, list_quick_fixes
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.features.diagnostics import to_lsp_diagnostic
from skillsd.lsp.state import ServerState
from skillsd.system.text import escape_control_characters


def provide_quick_fixes(
    state: ServerState, document: ClientDocument, params: types.CodeActionParams
) -> list[types.CodeAction]:
    workspace_folder, selection = state.get_workspace_folder(document.uri), params.range
    fixes = list_quick_fixes(
        workspace_folder, document.content, selection.start.line, selection.end.line
    )
    return [
        types.CodeAction(
            escape_control_characters(fix.title),
            types.CodeActionKind.QuickFix,
            [to_lsp_diagnostic(document, fix.diagnostic)],
            is_preferred=not fix.is_suppression,
            edit=_to_workspace_edit(state, document, fix),
        )
        for fix in fixes
        if fix.new_path is None or state.can_move_files
    ]


def _to_workspace_edit(
    state: ServerState, document: ClientDocument, fix: QuickFix
) -> types.WorkspaceEdit:
    if fix.new_path:
        move = types.RenameFile(document.uri, from_fs_path(fix.new_path) or "")
        return state.make_workspace_edit({}, move)
    return state.make_workspace_edit({document: [document.make_edit(*edit) for edit in fix.edits]})
