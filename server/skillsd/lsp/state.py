"""The server's workspace folders, open documents and client capabilities."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from skillsd.api.editor import EditorDocument, EditorWorkspace, classify_document
from skillsd.api.host import Host
from skillsd.errors import SkillsdError
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.protocol import ServerProtocol, create_converter
from skillsd.system.log import log_debug
from skillsd.system.paths import is_inside
from skillsd.system.text import escape_control_characters
from skillsd.system.windows_paths import IS_WINDOWS, normalize_path
from skillsd.version import __version__
lazy from skillsd.api.agent_session import EditorSession

#: Handles a request for a document that is not source code. None defers to the next provider.
type Provider = Callable[[ServerState, ClientDocument, Any], Any]
_IDLE_SECONDS = 0.03
_MAX_IDLE_CHECKS = 10


class ServerOptions(NamedTuple):
    """The command-line options, merged with the client's initialization options."""

    dirs: Sequence[str] = ()
    plugin_dirs: Sequence[str] = ()
    #: False while the editor does not trust the workspace, in which case no skill is executed.
    workspace_trusted: bool = True
    #: Whether the client implements `skillsd/question` and `skillsd/readBuffer`.
    shows_questions: bool = False


class ServerState(LanguageServer):
    """The pygls server, with the state that its handlers share."""

    protocol: ServerProtocol

    def __init__(self, options: ServerOptions) -> None:
        super().__init__(
            "skillsd", __version__, protocol_cls=ServerProtocol, converter_factory=create_converter
        )
        self.protocol.document_store = self
        self.options = options
        #: Keyed by the path that the client sent, which may contain symbolic links.
        self.workspace_folders: dict[str, EditorWorkspace] = {}
        #: The open documents, by unquoted URI.
        self.documents: dict[str, ClientDocument] = {}
        #: The ordered providers of each request method that several features handle.
        self.providers: dict[str, list[Provider]] = {}
        #: Called immediately with a document that was edited.
        self.on_edit: list[Callable[[ClientDocument], None]] = []
        #: Called when idle with a document that was opened, or whose catalog changed.
        self.on_reload: list[Callable[[ClientDocument], None]] = []
        self.on_close: list[Callable[[ClientDocument], None]] = []
        self.client_name = ""
        #: Set when a workspace folder or a document is opened or closed.
        self.wake_event = asyncio.Event()
        #: The conversations with the built-in agent, by the client's id.
        self.conversations: dict[str, EditorSession] = {}
        #: The task of each conversation that is answering a message.
        self.running_conversations: dict[str, asyncio.Task[Any] | None] = {}
        #: The code actions and the future answer of each question that no dialog can show, by id.
        self.action_questions: dict[str, tuple[list[types.Command], asyncio.Future[str]]] = {}
        #: The task of each expansion that is running or was just applied.
        self.expansions: dict[tuple[ClientDocument, int, str], asyncio.Task[Any]] = {}
        self._workspace_folder_by_uri: dict[str, EditorWorkspace] = {}
        self._hidden_uris: set[str] = set()

    def add_provider(self, method: str, provider: Provider) -> None:
        self.providers.setdefault(method, []).append(provider)

    def get_capability(self, dotted_name: str) -> Any:
        """Return a client capability, such as `window.show_document.support`, or None."""
        value: Any = self.client_capabilities
        for name in dotted_name.split("."):
            value = getattr(value, name, None)
        return value

    def get_markup_kind(self, capability: str) -> types.MarkupKind:
        """Return Markdown, unless the client's formats in `capability` exclude it."""
        kinds, formats = types.MarkupKind, self.get_capability(capability)
        return kinds.PlainText if formats and kinds.Markdown not in formats else kinds.Markdown

    @property
    def can_move_files(self) -> bool:
        """Whether the client accepts a file rename in a workspace edit."""
        operations = self.get_capability("workspace.workspace_edit.resource_operations")
        return types.ResourceOperationKind.Rename in (operations or ())

    def make_workspace_edit(
        self,
        edits: Mapping[ClientDocument, Sequence[types.TextEdit | types.AnnotatedTextEdit]],
        *moves: types.RenameFile,
    ) -> types.WorkspaceEdit:
        """Combine `edits` and `moves`, with document versions so that a stale edit is rejected.

        The moves come last, since the edits name the files by their current paths.
        """
        capability = self.get_capability("workspace.workspace_edit")
        # `resource_operations` implies `document_changes`, the only field that can contain them.
        if not (capability and (capability.document_changes or capability.resource_operations)):
            # Only a client that supports document changes is sent annotated edits.
            plain_edits = cast("Mapping[ClientDocument, Sequence[types.TextEdit]]", edits)
            return types.WorkspaceEdit({document.uri: plain_edits[document] for document in edits})
        changes = [
            types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version),
                document_edits,
            )
            for document, document_edits in edits.items()
        ]
        return types.WorkspaceEdit(document_changes=[*changes, *moves])

    async def wait_until_idle(self) -> None:
        """Wait until the client is idle, for at most `_MAX_IDLE_CHECKS` intervals."""
        for _ in range(_MAX_IDLE_CHECKS):
            await asyncio.sleep(_IDLE_SECONDS)
            if time.monotonic() - self.protocol.last_message_time >= _IDLE_SECONDS:
                return

    def show_message(
        self, message: object, kind: types.MessageType = types.MessageType.Warning
    ) -> None:
        self.window_show_message(types.ShowMessageParams(kind, escape_links(f"skillsd: {message}")))

    def set_workspace_folders(self, uris: Sequence[str]) -> None:
        """Replace the workspace folders with `uris`, or the working directory if none exist."""
        paths = [path for path in map(to_fs_path, uris) if path and os.path.isdir(path)]
        previous_workspace_folders, self.workspace_folders = self.workspace_folders, {}
        for path in map(normalize_path, paths or [os.getcwd()]):
            self.workspace_folders[path] = previous_workspace_folders.get(path) or EditorWorkspace(
                Host(path, dirs=self.options.dirs, plugin_dirs=self.options.plugin_dirs)
            )
        log_debug("lsp.folders", paths=list(self.workspace_folders))
        self._workspace_folder_by_uri = {
            uri: self._find_workspace_folder(document.content.path)
            for uri, document in self.documents.items()
        }
        self._update_touched_files()

    def set_hidden_documents(self, uris: Iterable[str]) -> None:
        """Stop the documents `uris`, which are open but in no tab, from activating skills."""
        self._hidden_uris = set(map(unquote, uris))
        self._update_touched_files()

    def _update_touched_files(self) -> None:
        for workspace_folder in self.workspace_folders.values():
            open_paths = (
                document.content.path
                for document in self.list_documents(workspace_folder)
                if unquote(document.uri) not in self._hidden_uris
            )
            workspace_folder.files = tuple(filter(None, open_paths))
        self.wake_event.set()

    def get_workspace_folder(self, uri: str | None = None) -> EditorWorkspace:
        """Return the innermost workspace folder that contains `uri`, else the first."""
        workspace_folder = self._workspace_folder_by_uri.get(unquote(uri)) if uri else None
        return workspace_folder or self._find_workspace_folder(to_fs_path(uri) if uri else None)

    def _find_workspace_folder(self, path: str | None) -> EditorWorkspace:
        path_variants = (path, os.path.realpath(path)) if path and "\0" not in path else ()
        candidates = [
            workspace_folder
            for client_path, workspace_folder in self.workspace_folders.items()
            for root in (client_path, workspace_folder.directory)
            if any(is_inside(variant, root) for variant in path_variants)
        ]
        default_workspace_folder = next(iter(self.workspace_folders.values()))
        return max(
            candidates,
            key=lambda workspace_folder: len(workspace_folder.directory),
            default=default_workspace_folder,
        )

    def to_client_uri(self, path: str) -> str:
        """Convert `path` to a URI under the client's workspace folder, which may be a symlink."""
        for client_path, workspace_folder in self.workspace_folders.items():
            if path.startswith(workspace_folder.directory + os.sep):
                return (
                    from_fs_path(client_path + path.removeprefix(workspace_folder.directory)) or ""
                )
        return from_fs_path(path) or ""

    def get_document(self, uri: str) -> ClientDocument | None:
        return self.documents.get(unquote(uri))

    def list_documents(self, workspace_folder: EditorWorkspace) -> list[ClientDocument]:
        """Return the open documents that belong to `workspace_folder`."""
        documents = self.documents.items()
        return [
            document
            for uri, document in documents
            if self._workspace_folder_by_uri[uri] is workspace_folder
        ]

    def is_document_open(self, document: ClientDocument) -> bool:
        return self.get_document(document.uri) is document

    def make_document(
        self, uri: str, content: EditorDocument, version: int | None = None
    ) -> ClientDocument:
        """Wrap `content`, which need not be open, with the negotiated position encoding."""
        encoding = self.workspace.position_encoding or "utf-16"
        return ClientDocument(uri, content, getattr(encoding, "value", encoding), version)

    def open_document(self, item: types.TextDocumentItem) -> None:
        self.close_document(item.uri)
        path = to_fs_path(item.uri) if item.uri.startswith("file:") else None
        if not (path and os.path.basename(path)):
            path = None
        elif IS_WINDOWS:  # pygls lowers the drive letter, and the catalog's paths have a capital
            path = normalize_path(path)
        language = getattr(item.language_id, "value", item.language_id)
        content = EditorDocument(path, item.text, classify_document(item.uri, path, language))
        log_debug("lsp.opened", path=path, language=language, kind=content.kind)
        key = unquote(item.uri)
        self.documents[key] = self.make_document(item.uri, content, item.version)
        workspace_folder = self._workspace_folder_by_uri[key] = self._find_workspace_folder(path)
        if path and key not in self._hidden_uris:
            workspace_folder.files = (*workspace_folder.files, path)
        self.wake_event.set()

    def change_document(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self.get_document(params.text_document.uri):
            for change in params.content_changes:
                document.apply_change(change)
            document.version = params.text_document.version
            for listener in self.on_edit:
                listener(document)

    def close_document(self, uri: str) -> None:
        if document := self.documents.pop(unquote(uri), None):
            workspace_folder = self._workspace_folder_by_uri.pop(unquote(uri))
            workspace_folder.files = tuple(
                path for path in workspace_folder.files if path != document.content.path
            )
            for listener in self.on_close:
                listener(document)
            self.wake_event.set()

    def report_server_error(self, error: Exception, source: Any) -> None:
        if not isinstance(error, SkillsdError):
            super().report_server_error(error, source)


def escape_links(message: str) -> str:
    """Escape control characters and each `[label](target)` in `message`.

    Some editors render that syntax as a link that hides the target.
    """
    return escape_control_characters(message).replace("](", "]\u200a(")


@contextmanager
def convert_request_errors() -> Iterator[None]:
    """Convert `SkillsdError` and `OSError` to the JSON-RPC error `RequestFailed`."""
    try:
        yield
    except SkillsdError as error:
        raise _make_request_error(error) from None
    except OSError as error:
        raise _make_request_error(SkillsdError.from_os_error(error)) from None


def _make_request_error(error: SkillsdError) -> JsonRpcException:
    log_debug("lsp.request_failed", code=error.code)
    code = types.LSPErrorCodes.RequestFailed.value
    return JsonRpcException(escape_links(error.message), code, error.to_json())
