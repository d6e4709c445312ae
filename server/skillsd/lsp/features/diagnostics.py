"""Publishes the diagnostics of open skill, command and agent files."""

import asyncio
import logging

from lsprotocol import types

from skillsd.errors import SkillsdError
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.state import ServerState
from skillsd.system.log import log_debug
from skillsd.system.text import escape_control_characters
lazy from skillsd.api.editor_analysis import compute_diagnostics, refresh_analysis
lazy from skillsd.api.types import Diagnostic

_SEVERITIES = {"error": 1, "warning": 2, "info": 3}


class DiagnosticsManager:
    """Publishes diagnostics after each edit, and revalidates documents when the client is idle."""

    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._published_documents: set[ClientDocument] = set()
        self._queue: dict[ClientDocument, None] = {}
        self._task: asyncio.Task[None] | None = None
        self._last_config_error: str | None = None
        state.on_edit.append(self._update_diagnostics)
        state.on_reload.append(lambda _: self.schedule_revalidation())
        state.on_close.append(self._clear_diagnostics)

    def schedule_revalidation(self) -> None:
        """Queue every authored document, since a skill may refer to any opened or saved file."""
        for document in self._state.documents.values():
            if document.content.is_authored:
                self._enqueue_document(document)

    def _update_diagnostics(self, document: ClientDocument) -> None:
        if document.content.is_authored:
            workspace_folder = self._state.get_workspace_folder(document.uri)
            diagnostics, is_complete = compute_diagnostics(workspace_folder, document.content)
            if not is_complete:
                self._enqueue_document(document)
            self._publish_diagnostics(document, diagnostics)

    def _clear_diagnostics(self, document: ClientDocument) -> None:
        self._queue.pop(document, None)
        if document in self._published_documents:
            self._publish_diagnostics(document, [])
            self._published_documents.remove(document)

    def _publish_diagnostics(self, document: ClientDocument, diagnostics: list[Diagnostic]) -> None:
        self._published_documents.add(document)
        lsp_diagnostics = [to_lsp_diagnostic(document, diagnostic) for diagnostic in diagnostics]
        params = types.PublishDiagnosticsParams(document.uri, lsp_diagnostics, document.version)
        self._state.text_document_publish_diagnostics(params)

    def _enqueue_document(self, document: ClientDocument) -> None:
        self._queue[document] = None
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._process_queue())

    async def _process_queue(self) -> None:
        while self._queue:
            await self._state.wait_until_idle()
            documents, self._queue = list(self._queue), {}
            for document in documents:
                try:
                    await self._revalidate_document(document)
                except SkillsdError as error:  # the catalog watcher reports an unreadable workspace
                    log_debug("lsp.check_skipped", path=document.content.path, code=error.code)
                except Exception:
                    logging.exception("Checking %s failed", document.uri)

    async def _revalidate_document(self, document: ClientDocument) -> None:
        state = self._state
        config_error = await refresh_analysis(
            state.get_workspace_folder(document.uri), document.content
        )
        if state.is_document_open(document):
            if config_error and config_error != self._last_config_error:
                self._last_config_error = config_error
                state.show_message(config_error)
            self._update_diagnostics(document)


def to_lsp_diagnostic(document: ClientDocument, diagnostic: Diagnostic) -> types.Diagnostic:
    return types.Diagnostic(
        document.to_range(diagnostic.span),
        escape_control_characters(diagnostic.message),
        types.DiagnosticSeverity(_SEVERITIES[diagnostic.severity]),
        diagnostic.rule,
        source="skillsd",
    )
