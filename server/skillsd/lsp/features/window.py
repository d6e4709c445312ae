"""Shows progress and text in the editor."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from uuid import uuid4

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import from_fs_path

from skillsd.lsp.state import ServerState
from skillsd.system.text import collapse_to_line, escape_control_characters


@asynccontextmanager
async def report_progress(
    state: ServerState, title: str, token: types.ProgressToken | None
) -> AsyncIterator[types.ProgressToken | None]:
    """Report progress under `title` during the block, and yield its token if there is one.

    Cancelling the progress cancels the current task.
    """
    progress = state.work_done_progress
    if token is None and state.get_capability("window.work_done_progress"):
        with suppress(JsonRpcException):
            await progress.create_async(new_token := str(uuid4()))
            token = new_token
    if token is None:
        yield None
        return
    task = asyncio.current_task()
    progress.begin(
        token,
        types.WorkDoneProgressBegin(
            escape_control_characters(collapse_to_line(title, 60)), cancellable=True
        ),
    )
    progress.tokens[token].add_done_callback(lambda _: task and task.cancel())
    try:
        yield token
    finally:
        progress.end(token, types.WorkDoneProgressEnd())


@cache
def _get_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="skillsd-")


def _write_temporary_file(name: str, text: str, suffix: str) -> str:
    """Write `text` to a new temporary file named after `name`, and return its path."""
    stem = re.sub(r"[^\w.-]", "-", name)[:60]
    descriptor, path = tempfile.mkstemp(suffix, f"{stem}-", _get_temporary_directory().name)
    with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
    return os.path.realpath(path)


async def show_text(state: ServerState, name: str, text: str, *, suffix: str = ".md") -> str:
    """Open `text` in the editor as a temporary file named after `name`, and return its path.

    If the editor cannot open the file, show a message with the path instead.
    """
    path = _write_temporary_file(name, text, suffix)
    # Helix implements the request without advertising it.
    if state.get_capability("window.show_document.support") or state.client_name == "helix":
        request = types.ShowDocumentParams(from_fs_path(path) or "", take_focus=True)
        with suppress(JsonRpcException):
            if (await state.window_show_document_async(request)).success:
                return path
    state.show_message(f"{path}: {collapse_to_line(text, 300)}", types.MessageType.Info)
    return path
