"""A pytest-lsp client connected to a real `skillsd lsp` process, with scripted user input."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.support.environment import SKILLSD

CURSOR_MARKER = "<|>"

#: The Python codec and the bytes per code unit of each LSP position encoding.
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class LspClient:
    """A simulated editor that records what the server sends. `client` is the pygls client."""

    def __init__(self, environment, encoding):
        self.client = pytest_lsp.make_test_lsp_client()
        self.initialize_result = None
        #: The button title to select in each dialog, in order. Further dialogs are dismissed.
        self.dialog_responses = []
        self.dialogs = []
        #: The latest `{skill name: reason}` for each document URI.
        self.active_skills = {}
        self.skill_change_count = 0
        self.run_events = []
        self.applied_edits = []
        self._environment, self._encoding = environment, encoding
        self._document_versions = {}

        @self.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        def answer_dialog(params):
            self.dialogs.append(params)
            if not self.dialog_responses:
                return None
            return types.MessageActionItem(self.dialog_responses.pop(0))

        @self.client.feature("skillsd/activeSkills")
        def record_active_skills(params):
            self.active_skills[params.uri] = {skill.name: skill.reason for skill in params.skills}

        @self.client.feature("skillsd/didChangeSkills")
        def count_skill_change(params):
            self.skill_change_count += 1

        @self.client.feature("skillsd/runEvent")
        def record_run_event(params):
            self.run_events.append(params)

        @self.client.feature(types.WORKSPACE_APPLY_EDIT)
        def record_edit(params):
            self.applied_edits.append(params.edit.document_changes[0])
            return types.ApplyWorkspaceEditResult(True)

    @property
    def displayed_messages(self):
        """The text of each `window/showMessage` notification."""
        return [params.message for params in self.client.messages]

    @property
    def displayed_paths(self):
        """The file of each `window/showDocument` request."""
        return [Path(to_fs_path(params.uri)) for params in self.client.shown_documents]

    def get_uri(self, path):
        """Return the URI of `path`, which is absolute, relative to the project or `untitled:`."""
        if str(path).startswith("untitled:"):
            return path
        return (self._environment.repo / path).as_uri()

    def open_document(self, path, text="", language="markdown"):
        """Open `text` as `path` and return the request parameters for the position of `<|>`."""
        uri = self.get_uri(path)
        self._document_versions[uri] = 1
        item = types.TextDocumentItem(uri, language, 1, text.replace(CURSOR_MARKER, ""))
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        lines = text.partition(CURSOR_MARKER)[0].split("\n")
        codec, unit_size = _CODECS[self._encoding]
        position = types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // unit_size)
        return {"text_document": types.TextDocumentIdentifier(uri), "position": position}

    def change_document(self, path, text, start=None, end=None):
        """Replace the full document with `text`, or only the range from `start` to `end`.

        Both are `(line, character)` pairs, and `end` defaults to `start`.
        """
        uri = self.get_uri(path)
        self._document_versions[uri] += 1
        if start:
            text_range = types.Range(types.Position(*start), types.Position(*(end or start)))
            change = types.TextDocumentContentChangePartial(text_range, text)
        else:
            change = types.TextDocumentContentChangeWholeDocument(text)
        document = types.VersionedTextDocumentIdentifier(self._document_versions[uri], uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def close_document(self, path):
        document = types.TextDocumentIdentifier(self.get_uri(path))
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    async def get_completion_items(self, cursor):
        result = await self.client.text_document_completion_async(types.CompletionParams(**cursor))
        return list(getattr(result, "items", result) or [])

    async def get_completion_labels(self, cursor):
        return [item.label for item in await self.get_completion_items(cursor)]

    async def get_hover_text(self, cursor):
        hover = await self.client.text_document_hover_async(types.HoverParams(**cursor))
        return hover.contents.value

    async def get_code_actions(self, cursor):
        empty_range = types.Range(cursor["position"], cursor["position"])
        context = types.CodeActionContext([])
        params = types.CodeActionParams(cursor["text_document"], empty_range, context)
        return await self.client.text_document_code_action_async(params)

    def start_command(self, command, request_id=None, **argument):
        """Send the command `skillsd.<command>` and return a future of its result."""
        params = types.ExecuteCommandParams(f"skillsd.{command}", [argument])
        send_request = self.client.protocol.send_request_async
        return asyncio.ensure_future(
            send_request(types.WORKSPACE_EXECUTE_COMMAND, params, request_id)
        )

    async def execute_command(self, command, **argument):
        """Run the command `skillsd.<command>` and return its result."""
        return await self.start_command(command, **argument)


async def expect_request_error(request, code):
    """Assert that the awaitable `request` fails with the skillsd error `code`; return the error."""
    with pytest.raises(JsonRpcException) as raised:
        await request
    assert raised.value.data["code"] == code, raised.value.message
    return raised.value


@asynccontextmanager
async def start_lsp_client(
    environment,
    *,
    encoding="utf-16",
    workspace_folders=None,
    options=None,
    supports_annotations=True,
):
    """Start `skillsd lsp` and yield an initialized `LspClient` with VS Code's capabilities."""
    editor = LspClient(environment, encoding)
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    capabilities.workspace.code_lens = None
    if not supports_annotations:
        capabilities.workspace.workspace_edit.change_annotation_support = None
    roots = [
        types.WorkspaceFolder(path.as_uri(), path.name)
        for path in workspace_folders or [environment.repo]
    ]
    await editor.client.start_io(*SKILLSD, "lsp", cwd=environment.root)
    try:
        editor.initialize_result = await editor.client.initialize_session(
            types.InitializeParams(
                capabilities, workspace_folders=roots, initialization_options=options
            )
        )
        yield editor
    finally:
        await editor.client.shutdown_session()
        await editor.client.stop()
