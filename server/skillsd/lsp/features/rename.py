"""Handlers for the references, prepare-rename and rename requests."""

from lsprotocol import types

from skillsd.api.editor import EditorDocument
from skillsd.api.editor_rename import (
    RenamePlan,
    RenameTarget,
    find_edited_name,
    find_references,
    find_rename_target,
    plan_rename,
    prepare_rename,
)
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lsp.document import ClientDocument, make_file_start_location
from skillsd.lsp.state import ServerState

_ANNOTATION_ID = "ambiguous"
_REPORTED_LOCATION_LIMIT = 10


class _DocumentIndex:
    """Maps each `EditorDocument` to its `ClientDocument`, as of the start of a request."""

    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._documents = {document.content: document for document in state.documents.values()}
        self.open_documents = list(self._documents)

    def __getitem__(self, content: EditorDocument) -> ClientDocument:
        if content not in self._documents:
            uri = self._state.to_client_uri(content.path or "")
            self._documents[content] = self._state.make_document(uri, content)
        return self._documents[content]


async def _find_target(
    state: ServerState,
    params: types.ReferenceParams | types.PrepareRenameParams | types.RenameParams,
) -> RenameTarget | None:
    document = state.get_document(params.text_document.uri)
    if document is None:
        return None
    offset = document.to_offset(params.position)
    target = await find_rename_target(
        state.get_workspace_folder(document.uri), document.content, offset
    )
    return target if state.is_document_open(document) else None


async def provide_references(
    state: ServerState, params: types.ReferenceParams
) -> list[types.Location] | None:
    target = await _find_target(state, params)
    if target is None:
        return None
    documents = _DocumentIndex(state)
    references = await find_references(
        target, documents.open_documents, include_declaration=params.context.include_declaration
    )
    if references.problems:
        state.show_message(f"The reference search is incomplete. {references.problems[0]}")
    locations = [
        types.Location(documents[content].uri, documents[content].to_range(span))
        for content, span in references.locations
    ]
    if references.declaration_path:
        locations.insert(0, make_file_start_location(references.declaration_path))
    return locations


async def provide_rename_range(
    state: ServerState, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder | None:
    target = await _find_target(state, params)
    if target is None:
        return None
    document = _DocumentIndex(state)[target.document]
    return types.PrepareRenamePlaceholder(document.to_range(target.span), prepare_rename(target))


async def provide_rename_edit(
    state: ServerState, params: types.RenameParams
) -> types.WorkspaceEdit | None:
    target = await _find_target(state, params)
    if target is None:
        return None
    documents = _DocumentIndex(state)
    plan = await plan_rename(
        state.get_workspace_folder(params.text_document.uri),
        target,
        params.new_name,
        documents.open_documents,
        can_move_files=state.can_move_files,
        can_confirm_edits=_can_confirm_edits(state),
    )
    if plan.skipped_locations:
        reported_locations = plan.skipped_locations[:_REPORTED_LOCATION_LIMIT]
        locations = ", ".join(f"{path}:{line}" for path, line in reported_locations)
        state.show_message(
            f"`/{plan.old_name}` was not renamed where it may be a route or a path. Review these "
            f"locations ({len(plan.skipped_locations)} in total): {locations}"
        )
    return _to_workspace_edit(state, plan, documents)


async def apply_rename(state: ServerState, uri: str, name: str) -> bool:
    """Rename the skill whose file is `uri` to `name`. Return whether the editor applied it."""
    params = types.RenameParams(types.TextDocumentIdentifier(uri), types.Position(0, 0), name)
    if (edit := await provide_rename_edit(state, params)) is None:
        message = f"`uri` must be the open file of a loaded skill; got {uri!r:.200}."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    request = types.ApplyWorkspaceEditParams(edit, "Rename skill")
    return (await state.workspace_apply_edit_async(request)).applied


def provide_rename_action(
    state: ServerState, document: ClientDocument, params: types.CodeActionParams
) -> list[types.CodeAction] | None:
    """Offer a rename on the line of a `name` field that differs from the directory's name."""
    content = document.content
    line_start = document.to_offset(types.Position(params.range.start.line, 0))
    if not (state.can_move_files and content.text.startswith("name", line_start)):
        return None
    name = find_edited_name(state.get_workspace_folder(document.uri), content)
    if name is None or line_start >= content.parsed.body_start:
        return None
    title = f"Rename the skill to /{name}, with its directory and references"
    arguments = [{"uri": document.uri, "name": name}]
    command = types.Command(title, "skillsd.rename", arguments=arguments)
    kind, diagnostics = types.CodeActionKind.QuickFix, params.context.diagnostics
    return [types.CodeAction(title, kind, diagnostics, is_preferred=True, command=command)]


def _can_confirm_edits(state: ServerState) -> bool:
    capability = state.get_capability("workspace.workspace_edit")
    if not (capability and capability.document_changes):
        return False
    return capability.change_annotation_support is not None


def _to_workspace_edit(
    state: ServerState, plan: RenamePlan, documents: _DocumentIndex
) -> types.WorkspaceEdit:
    edits: dict[ClientDocument, list[types.TextEdit | types.AnnotatedTextEdit]] = {}
    for content, span, needs_confirmation in plan.replacements:
        document = documents[content]
        edit = document.make_edit(span, plan.new_name)
        edits.setdefault(document, []).append(
            types.AnnotatedTextEdit(_ANNOTATION_ID, edit.range, edit.new_text)
            if needs_confirmation
            else edit
        )
    moves = []
    if plan.move:
        old_uri, new_uri = map(state.to_client_uri, plan.move)
        moves.append(types.RenameFile(old_uri, new_uri))
    workspace_edit = state.make_workspace_edit(edits, *moves)
    if any(replacement.needs_confirmation for replacement in plan.replacements):
        label = f"`/{plan.old_name}` may be a route or a path"
        annotation = types.ChangeAnnotation(label, needs_confirmation=True)
        workspace_edit.change_annotations = {_ANNOTATION_ID: annotation}
    return workspace_edit
