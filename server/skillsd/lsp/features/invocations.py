"""Completion, hover, definition and signature help for `/name args`."""

from typing import Any

from lsprotocol import types

from skillsd.api.editor_invocations import (
    complete_skill_name,
    describe_invoked_skill,
    find_invoked_skill_path,
    get_signature,
)
from skillsd.lsp.document import ClientDocument, make_file_start_location
from skillsd.lsp.state import ServerState
lazy from skillsd.lsp.features.hover import build_hover

_LABEL_OFFSET_CAPABILITY = (
    "text_document.signature_help.signature_information.parameter_information.label_offset_support"
)


def provide_completions(
    state: ServerState, document: ClientDocument, params: types.CompletionParams
) -> dict[str, Any] | None:
    """Return a `CompletionList` as raw JSON, for speed (see `ServerProtocol._send_response`)."""
    offset = document.to_offset(params.position)
    result = complete_skill_name(state.get_workspace_folder(document.uri), document.content, offset)
    if result is None:
        return None
    span, completions = result
    start, end = map(document.to_position, span)
    edit_range = {
        "start": {"line": start.line, "character": start.character},
        "end": {"line": end.line, "character": end.character},
    }
    kind = types.CompletionItemKind.Function.value
    items = [
        {
            "label": name,
            "kind": kind,
            "detail": detail,
            "documentation": description,
            "filterText": f"/{name}",
            "sortText": f"{rank:02}",
            "textEdit": {"range": edit_range, "newText": f"/{name}"},
        }
        for rank, (name, detail, description) in enumerate(completions)
    ]
    # Always incomplete: the list is capped, and the next character may match other skills.
    return {"isIncomplete": True, "items": items}


def provide_hover(
    state: ServerState, document: ClientDocument, params: types.HoverParams
) -> types.Hover | None:
    return build_hover(describe_invoked_skill, state, document, params)


def provide_definition(
    state: ServerState, document: ClientDocument, params: types.DefinitionParams
) -> types.Location | None:
    offset = document.to_offset(params.position)
    path = find_invoked_skill_path(
        state.get_workspace_folder(document.uri), document.content, offset
    )
    return make_file_start_location(path) if path else None


def provide_signature_help(
    state: ServerState, document: ClientDocument, params: types.SignatureHelpParams
) -> types.SignatureHelp | None:
    offset = document.to_offset(params.position)
    signature = get_signature(state.get_workspace_folder(document.uri), document.content, offset)
    if signature is None:
        return None
    label = signature.label
    # Offsets count UTF-16 units in some clients and bytes in others, so only ASCII gets them.
    use_offsets = label.isascii() and state.get_capability(_LABEL_OFFSET_CAPABILITY)
    parameters = [
        types.ParameterInformation(span if use_offsets else label[slice(*span)])
        for span in signature.parameter_spans
    ]
    information = types.SignatureInformation(label, signature.description, parameters)
    return types.SignatureHelp([information], 0, signature.active_index)
