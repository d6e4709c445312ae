"""Replaces an invocation with its rendered skill, and never replaces any other text."""

import asyncio

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from skillsd.api.editor_invocations import locate_invocation
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.state import ServerState

_MAX_ATTEMPTS = 3
_RETRY_DELAY_SECONDS = 0.3


async def replace_invocation(
    state: ServerState, document: ClientDocument, invocation: str, line: int, text: str
) -> bool:
    """Replace `invocation` with `text`, and return whether the editor applied the edit.

    An edit that is rejected because `document` changed is retried.
    """
    for _ in range(_MAX_ATTEMPTS):
        span = locate_invocation(document.content, invocation, line)
        if span is None or not state.is_document_open(document):
            return False
        edit = state.make_workspace_edit({document: [document.make_edit(span, text)]})
        version = document.version
        request = types.ApplyWorkspaceEditParams(edit, "Expand skill")
        try:
            if (await state.workspace_apply_edit_async(request)).applied:
                return True
        except JsonRpcException:  # the editor does not accept edits
            break
        await asyncio.sleep(_RETRY_DELAY_SECONDS)  # wait for the editor's pending `didChange`
        if document.version == version:
            break
    return False
