"""A minimal hover server that simulates a language's server running alongside skillsd."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("other", "0")


@server.feature(types.TEXT_DOCUMENT_HOVER)
def get_hover(_params):
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, "From the other server"))


server.start_io()
