"""The LSP benchmark's baseline: an unmodified pygls server with 50 fixed completion items."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("empty", "0")


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def list_completion_items(params):
    kind = types.CompletionItemKind.Function
    return [
        types.CompletionItem(label, kind=kind, detail="An item", insert_text=label)
        for label in (f"item-{index}" for index in range(50))
    ]


if __name__ == "__main__":
    server.start_io()
