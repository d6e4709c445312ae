"""Handlers for links, definitions, symbols, semantic tokens and the lenses of a skill."""

import asyncio
from collections.abc import Iterable, Iterator

from lsprotocol import types
from pygls.uris import from_fs_path

from skillsd.api.editor import TOKEN_TYPES
from skillsd.api.editor_authoring import (
    AGENT_SCOPE,
    Symbol,
    find_argument_declaration,
    list_links,
    list_symbols,
    list_tokens,
    search_workspace_symbols,
    summarize_cost,
)
from skillsd.lsp.document import ClientDocument, make_file_start_location
from skillsd.lsp.features.code_actions import make_preview_command
from skillsd.lsp.state import ServerState
from skillsd.system.text import escape_control_characters

_SYMBOL_KINDS = {
    "field": types.SymbolKind.Property,
    "heading": types.SymbolKind.String,
    "command": types.SymbolKind.Function,
}


def provide_links(
    state: ServerState, document: ClientDocument, _params: object
) -> list[types.DocumentLink]:
    return [
        types.DocumentLink(document.to_range(link.span), from_fs_path(link.path))
        for link in list_links(state.get_workspace_folder(document.uri), document.content)
    ]


def provide_definition(
    state: ServerState, document: ClientDocument, params: types.DefinitionParams
) -> types.Location | None:
    workspace_folder, offset = (
        state.get_workspace_folder(document.uri),
        document.to_offset(params.position),
    )
    if span := find_argument_declaration(workspace_folder, document.content, offset):
        return types.Location(document.uri, document.to_range(span))
    for link in list_links(workspace_folder, document.content):
        if link.span[0] <= offset <= link.span[1]:
            return make_file_start_location(link.path)
    return None


def provide_symbols(
    state: ServerState, document: ClientDocument, _params: object
) -> list[types.DocumentSymbol] | list[types.SymbolInformation]:
    symbols = list_symbols(state.get_workspace_folder(document.uri), document.content)
    tree = [_to_document_symbol(document, symbol) for symbol in symbols]
    if state.get_capability("text_document.document_symbol.hierarchical_document_symbol_support"):
        return tree
    return list(_flatten_symbols(document.uri, tree))


def _to_document_symbol(document: ClientDocument, symbol: Symbol) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        escape_control_characters(symbol.name),
        _SYMBOL_KINDS[symbol.kind],
        document.to_range(symbol.span),
        document.to_range(symbol.name_span),
        escape_control_characters(symbol.detail),
        children=[_to_document_symbol(document, child) for child in symbol.children],
    )


def _flatten_symbols(
    uri: str, symbols: Iterable[types.DocumentSymbol]
) -> Iterator[types.SymbolInformation]:
    for symbol in symbols:
        yield types.SymbolInformation(types.Location(uri, symbol.range), symbol.name, symbol.kind)
        yield from _flatten_symbols(uri, symbol.children or ())


async def provide_workspace_symbols(
    state: ServerState, params: types.WorkspaceSymbolParams
) -> list[types.SymbolInformation]:
    workspace_folders = list(state.workspace_folders.values())
    symbols = await asyncio.to_thread(search_workspace_symbols, workspace_folders, params.query)
    return [
        types.SymbolInformation(
            make_file_start_location(symbol.path),
            escape_control_characters(symbol.name),
            types.SymbolKind.Class if symbol.scope == AGENT_SCOPE else types.SymbolKind.Function,
            container_name=symbol.scope,
        )
        for symbol in symbols
    ]


def provide_tokens(
    state: ServerState, document: ClientDocument, _params: object
) -> types.SemanticTokens:
    """Return the semantic tokens of `document`, each positioned relative to the previous one."""
    data, previous_start = [], types.Position(0, 0)
    for span, token_type in list_tokens(state.get_workspace_folder(document.uri), document.content):
        start, end = map(document.to_position, span)
        column = start.character
        if start.line == previous_start.line:
            column -= previous_start.character
        length = end.character - start.character
        data += [start.line - previous_start.line, column, length, TOKEN_TYPES.index(token_type), 0]
        previous_start = start
    return types.SemanticTokens(data)


def provide_skill_lenses(
    state: ServerState, document: ClientDocument, _params: object
) -> list[types.CodeLens] | None:
    summary = summarize_cost(state.get_workspace_folder(document.uri), document.content)
    if summary is None:
        return None
    command = types.Command(summary.text, "")
    if summary.preview_actor:
        title, invocation = f"{summary.text} · Preview", f"/{summary.skill_name}"
        command = make_preview_command(title, document.uri, invocation, summary.preview_actor)
    commands = [command]
    if summary.has_cases:
        arguments = [{"uri": document.uri}]
        commands.append(types.Command("Evaluate", "skillsd.showEvaluation", arguments=arguments))
    return [types.CodeLens(document.to_range(summary.span), command) for command in commands]
