"""Completion in skill, command and agent files."""

from lsprotocol import types

from skillsd.api.editor_authoring import list_completions
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.state import ServerState

_ITEM_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.EnumMember,
    "tool": types.CompletionItemKind.Method,
    "placeholder": types.CompletionItemKind.Variable,
    "file": types.CompletionItemKind.File,
}


def provide_completions(
    state: ServerState, document: ClientDocument, params: types.CompletionParams
) -> types.CompletionList | None:
    kind = state.get_markup_kind("text_document.completion.completion_item.documentation_format")
    result = list_completions(
        state.get_workspace_folder(document.uri),
        document.content,
        document.to_offset(params.position),
        as_markdown=kind == types.MarkupKind.Markdown,
    )
    if result is None:
        return None
    items = [
        types.CompletionItem(
            item.label,
            kind=_ITEM_KINDS[result.role],
            documentation=types.MarkupContent(kind, item.documentation),
            sort_text=f"{rank:03}",
            text_edit=document.make_edit(result.span, item.new_text),
        )
        for rank, item in enumerate(result.items)
    ]
    return types.CompletionList(is_incomplete=result.is_truncated, items=items)
