"""The pygls protocol on stdio, adapted to respond to every request as LSP specifies."""

import asyncio
import signal
import sys
import threading
import time
from contextlib import suppress
from enum import Enum, EnumType
from types import SimpleNamespace
from typing import Any, Protocol, cast

import cattrs
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.io_ import StdoutWriter, run
from pygls.protocol import LanguageServerProtocol, lsp_method

_ERROR_CODES = types.ErrorCodes


def create_converter() -> cattrs.Converter:
    """Create the message converter without detailed validation, which adds 10% to start-up."""
    converter = converters.get_converter(cattrs.Converter(detailed_validation=False))
    # One hook for `Enum` would lose to those for `str` and `int`, which come first in the MRO.
    for value_type in vars(types).values():
        if isinstance(value_type, EnumType):
            converter.register_structure_hook(value_type, _structure_enum)
    return converter


def _structure_enum(value: object, enum_type: type[Enum]) -> object:
    """Return the member for `value`, or keep an unknown `value`, as the specification requires."""
    try:
        return enum_type(value)
    except ValueError:
        if isinstance(value, str | int):
            return value
        raise


class DocumentStore(Protocol):
    """The receiver of text synchronization notifications."""

    def open_document(self, item: types.TextDocumentItem) -> None: ...
    def change_document(self, params: types.DidChangeTextDocumentParams) -> None: ...
    def close_document(self, uri: str) -> None: ...


class ServerProtocol(LanguageServerProtocol):
    """The pygls protocol with lifecycle checks and replacements for some built-in handlers.

    The replaced handlers split lines at form feeds, retain a future for every notification, and do
    not propagate a cancellation to a command.
    """

    document_store: DocumentStore
    exit_status: asyncio.Future[int]
    last_message_time = 0.0

    def receive_message(self, data: Any) -> None:
        self._dispatch_message(data)
        # Recorded after the dispatch, so that a slow handler does not count as idle time.
        self.last_message_time = time.monotonic()

    def _dispatch_message(self, data: Any) -> None:
        """Handle the JSON-RPC message `data`, or send an error if it is an invalid request."""
        if not isinstance(data, dict) or data.get("jsonrpc") != self.VERSION:
            self.send_error(
                None,
                _ERROR_CODES.InvalidRequest,
                'A message must be one JSON object with `"jsonrpc": "2.0"`.',
            )
            return
        method = data.get("method")
        rejection = None
        if method not in (None, types.EXIT):
            if self._shutdown or (method == types.INITIALIZE and self._workspace is not None):
                rejection = (
                    _ERROR_CODES.InvalidRequest,
                    (
                        f"`{method}` is not valid in the server's current state. Send `initialize` "
                        "only once, and only `exit` after `shutdown`."
                    ),
                )
            elif method != types.INITIALIZE and self._workspace is None:
                rejection = (
                    _ERROR_CODES.ServerNotInitialized,
                    f"The server is not initialized. Send `initialize` before `{method}`.",
                )
        if rejection is None:
            try:
                message = self.structure_message({"params": None} | data if method else data)
            except JsonRpcException as error:
                rejection = (
                    _ERROR_CODES.InvalidParams,
                    f"Invalid `params` for `{method}`: {error.__cause__!r}",
                )
            else:
                self.handle_message(message)
        if rejection and method and "id" in data:
            self.send_error(data["id"], *rejection)

    def send_error(self, request_id: object, code: int, message: str) -> None:
        error = {"code": int(code), "message": message}
        self._send_data({"jsonrpc": self.VERSION, "id": request_id, "error": error})

    def _send_response(self, msg_id: Any, result: Any = None, error: Any = None) -> None:
        if error is None and type(result) is dict:
            # `result` is already JSON. With 1,000 skills, a `/name` completion takes 1.1 ms of
            # CPU time this way, and 1.8 ms through lsprotocol's types and converter.
            self._send_data({"jsonrpc": self.VERSION, "id": msg_id, "result": result})
        else:
            super()._send_response(msg_id, result, error)

    def set_exit_status(self) -> None:
        """Resolve `exit_status` with 0 if `shutdown` was received, else with 1."""
        if not self.exit_status.done():
            self.exit_status.set_result(0 if self._shutdown else 1)

    @lsp_method(types.EXIT)
    def lsp_exit(self, *_: object) -> None:  # type: ignore[override]
        self.set_exit_status()

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        self.document_store.open_document(params.text_document)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        self.document_store.change_document(params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.document_store.close_document(params.text_document.uri)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(  # type: ignore[override]
        self, params: types.ExecuteCommandParams
    ) -> Any:
        handler = self.fm.commands.get(params.command)
        if handler is None:
            raise JsonRpcInvalidParams(
                f"Unknown command `{params.command}`. Use one that the server lists in "
                "`executeCommandProvider.commands`."
            )
        return await handler(params)


async def serve_stdio(protocol: ServerProtocol) -> int:
    """Run `protocol` on stdio until `exit`, end of input or a signal. Return the exit status."""
    loop = asyncio.get_running_loop()
    protocol.exit_status = loop.create_future()
    protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    for name in ("SIGTERM", "SIGHUP", "SIGINT"):
        with suppress(AttributeError, NotImplementedError):  # Windows
            loop.add_signal_handler(getattr(signal, name), protocol.set_exit_status)

    def schedule_call(function: Any, *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(function, *arguments)

    def read_messages() -> None:
        relay = SimpleNamespace(
            structure_message=None,
            handle_message=lambda data: schedule_call(protocol.receive_message, data),
        )

        def report_parse_error(error: Exception, _kind: object) -> None:
            schedule_call(protocol.send_error, None, _ERROR_CODES.ParseError, str(error))

        try:
            with open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
                run(
                    threading.Event(),
                    stdin,
                    cast(ServerProtocol, relay),
                    error_handler=report_parse_error,
                )
        finally:
            schedule_call(protocol.set_exit_status)

    # A daemon thread, so that a blocked read of stdin cannot keep the process alive.
    threading.Thread(target=read_messages, daemon=True).start()
    return await protocol.exit_status
