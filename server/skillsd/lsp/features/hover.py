"""Hover responses, and the hover provider for skill, command and agent files."""

from collections.abc import Callable

from lsprotocol import types

from skillsd.lsp.document import ClientDocument
from skillsd.lsp.state import ServerState
lazy from skillsd.api.editor_authoring import describe_element
lazy from skillsd.api.types import Span


def provide_hover(
    state: ServerState, document: ClientDocument, params: types.HoverParams
) -> types.Hover | None:
    return build_hover(describe_element, state, document, params)


def build_hover(
    describe: Callable[..., tuple[Span, str] | None],
    state: ServerState,
    document: ClientDocument,
    params: types.HoverParams,
) -> types.Hover | None:
    """Return the span and text that `describe` gives for the position in `params`, as a hover."""
    kind = state.get_markup_kind("text_document.hover.content_format")
    result = describe(
        state.get_workspace_folder(document.uri),
        document.content,
        document.to_offset(params.position),
        as_markdown=kind == types.MarkupKind.Markdown,
    )
    if result is None:
        return None
    span, text = result
    return types.Hover(types.MarkupContent(kind, text), document.to_range(span))
