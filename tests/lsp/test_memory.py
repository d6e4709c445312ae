"""Tests that the language server imports the linter lazily and frees replaced catalogs."""

import asyncio
import gc
import sys
import weakref

import pytest
from lsprotocol import types

from skillsd.lsp.factory import create_server
from skillsd.lsp.state import ServerOptions
from tests.support.environment import wait_until_async
from tests.support.raw_lsp_client import make_command_request, start_raw_lsp_client

SKILL_TEXT = "---\ndescription: Brew tea\n---\nRun /tea with $ARGUMENTS"
NAME_POSITION = {"line": 3, "character": 6}

# Runs the server, then writes the names of its loaded modules to the file in the first argument.
MODULE_LISTING_SCRIPT = """
import pathlib, sys
from skillsd.lsp.server import run_language_server
try:
    run_language_server((), ())
finally:
    pathlib.Path(sys.argv[1]).write_text(" ".join(sys.modules))
"""


def make_open_params(path):
    item = {"uri": path.as_uri(), "languageId": "markdown", "version": 1, "text": SKILL_TEXT}
    return {"textDocument": item}


@pytest.mark.slow
@pytest.mark.parametrize("runs_command", [False, True])
def test_skill_name_completion_imports_no_linter(environment, runs_command):
    path, output_path = environment.write_skill("tea"), environment.root / "modules"
    argv = [sys.executable, "-c", MODULE_LISTING_SCRIPT, output_path]
    with start_raw_lsp_client(environment.repo, argv) as client:
        # Without `initialized`, no background task starts computing diagnostics.
        client.call_method("initialize", {"rootUri": environment.repo.as_uri(), "capabilities": {}})
        client.send_notification("textDocument/didOpen", make_open_params(path))
        params = {"textDocument": {"uri": path.as_uri()}, "position": NAME_POSITION}
        items = client.call_method("textDocument/completion", params)["result"]["items"]
        assert [item["label"] for item in items] == ["tea"]
        if runs_command:
            assert client.call_method(*make_command_request("skillsd.list"))["result"]
        client.send_notification("exit", None)
        client.process.wait(30)
    modules = output_path.read_text().split()
    assert [name for name in modules if name.startswith("skillsd.lint")] == []
    assert ("msgspec" in modules) == runs_command


class RecordingWriter:
    """Collects the bytes that an in-process server sends."""

    def __init__(self):
        self.output = b""

    def write(self, data):
        self.output += data


@pytest.fixture
def disabled_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("disabled_collector")
async def test_reload_frees_old_catalog_without_garbage_collection(environment):
    path = environment.write_skill("tea")
    state, writer = create_server(ServerOptions()), RecordingWriter()
    state.protocol.set_writer(writer)

    def send_notification(method, params):
        state.protocol.receive_message({"jsonrpc": "2.0", "method": method, "params": params})

    async def send_request(method, params):
        state.protocol.receive_message(
            {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        )
        await wait_until_async(lambda: f'"id": "{method}"'.encode() in writer.output)

    await send_request("initialize", {"rootUri": environment.repo.as_uri(), "capabilities": {}})
    send_notification("initialized", {})
    try:
        send_notification("textDocument/didOpen", make_open_params(path))
        await wait_until_async(lambda: b"publishDiagnostics" in writer.output)
        cursor = {"textDocument": {"uri": path.as_uri()}, "position": NAME_POSITION}
        await send_request(types.TEXT_DOCUMENT_COMPLETION, cursor)
        await send_request(types.TEXT_DOCUMENT_HOVER, cursor)
        context = {"context": {"includeDeclaration": True}}
        await send_request(types.TEXT_DOCUMENT_REFERENCES, cursor | context)
        await send_request(*make_command_request("skillsd.match", {"task": "brew tea"}))
        assert b'"error"' not in writer.output
        old_catalog = weakref.ref(state.get_workspace_folder().snapshot.catalog)
        # The derived values hold a view of the catalog, which shares this object.
        old_search_paths = weakref.ref(old_catalog().search_paths)

        environment.write_skill("chai")
        environment.write_settings(skillOverrides={"chai": "name-only"})
        await wait_until_async(lambda: b"skillsd/didChangeSkills" in writer.output)
        await wait_until_async(lambda: old_catalog() is None and old_search_paths() is None, 10)
    finally:
        await send_request("shutdown", None)
        await asyncio.sleep(0)  # Lets the cancelled watcher exit.
