"""Runs the language server on stdio."""

import asyncio
import logging
import sys
from collections.abc import Sequence

from skillsd.system.gc_tuning import tune_gc_for_language_server
from skillsd.system.startup import import_lsprotocol_types
lazy from skillsd.lsp.factory import create_server
lazy from skillsd.lsp.protocol import serve_stdio
lazy from skillsd.lsp.state import ServerOptions


def run_language_server(dirs: Sequence[str], plugin_dirs: Sequence[str]) -> None:
    """Serve one client, then exit the process."""
    import_lsprotocol_types()  # before the lazy imports below load lsprotocol unpatched
    state = create_server(ServerOptions(dirs, plugin_dirs))
    # pygls logs a traceback for every error response, although the client has the message.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    tune_gc_for_language_server()
    sys.exit(asyncio.run(serve_stdio(state.protocol)))
