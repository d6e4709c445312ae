"""Registers the features for skill, command and agent files.

Each handler is wrapped in a lambda, so that its module is imported by its first request.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from lsprotocol import types

from skillsd.api.editor import TOKEN_TYPES
from skillsd.api.editor_invocations import is_typing_skill_name
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.features.diagnostics import DiagnosticsManager
from skillsd.lsp.state import Provider, ServerState, convert_request_errors
lazy from skillsd.lsp.features import completion, hover, quick_fixes, rename, symbols

TRIGGER_CHARACTERS = ("$", "{", "(")

type _WorkspaceHandler = Callable[[ServerState, Any], Awaitable[Any]]


def register_features(state: ServerState) -> None:
    diagnostics = DiagnosticsManager(state)
    state.feature(types.TEXT_DOCUMENT_DID_SAVE)(lambda _: diagnostics.schedule_revalidation())

    def add_provider(method: str, load_handler: Callable[[], Provider]) -> None:
        def call_handler(state: ServerState, document: ClientDocument, params: Any) -> Any:
            return load_handler()(state, document, params) if document.content.is_authored else None

        state.add_provider(method, call_handler)

    def add_document_feature(
        method: str, load_handler: Callable[[], Provider], options: object = None
    ) -> None:
        @state.feature(method, options)
        def call_handler(params: Any) -> Any:
            document = state.get_document(params.text_document.uri)
            if document and document.content.is_authored:
                return load_handler()(state, document, params)
            return None

    def add_workspace_feature(
        method: str, load_handler: Callable[[], _WorkspaceHandler], options: object = None
    ) -> None:
        @state.feature(method, options)
        async def call_handler(params: Any) -> Any:
            with convert_request_errors():
                return await load_handler()(state, params)

    add_provider(types.TEXT_DOCUMENT_COMPLETION, lambda: _provide_authoring_completions)
    add_provider(types.TEXT_DOCUMENT_HOVER, lambda: hover.provide_hover)
    add_provider(types.TEXT_DOCUMENT_CODE_ACTION, lambda: rename.provide_rename_action)
    add_provider(types.TEXT_DOCUMENT_CODE_ACTION, lambda: quick_fixes.provide_quick_fixes)
    add_provider(types.TEXT_DOCUMENT_DEFINITION, lambda: symbols.provide_definition)
    add_provider(types.TEXT_DOCUMENT_CODE_LENS, lambda: symbols.provide_skill_lenses)
    add_document_feature(types.TEXT_DOCUMENT_DOCUMENT_LINK, lambda: symbols.provide_links)
    add_document_feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, lambda: symbols.provide_symbols)
    add_document_feature(
        types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL,
        lambda: symbols.provide_tokens,
        types.SemanticTokensLegend(TOKEN_TYPES, []),
    )
    add_workspace_feature(types.WORKSPACE_SYMBOL, lambda: symbols.provide_workspace_symbols)
    add_workspace_feature(types.TEXT_DOCUMENT_REFERENCES, lambda: rename.provide_references)
    add_workspace_feature(types.TEXT_DOCUMENT_PREPARE_RENAME, lambda: rename.provide_rename_range)
    add_workspace_feature(
        types.TEXT_DOCUMENT_RENAME,
        lambda: rename.provide_rename_edit,
        types.RenameOptions(prepare_provider=True),
    )


def _provide_authoring_completions(
    state: ServerState, document: ClientDocument, params: types.CompletionParams
) -> types.CompletionList | None:
    """Return the completions at `params.position`, or None within a `/name`.

    The next provider completes a `/name` without importing the linter.
    """
    if is_typing_skill_name(document.content, document.to_offset(params.position)):
        return None
    return completion.provide_completions(state, document, params)
