"""Reloads each workspace folder's catalog, and notifies the client of what changed."""

import asyncio
import logging
from weakref import WeakKeyDictionary

from skillsd.api.editor import EditorWorkspace, preload_catalog
from skillsd.api.types import Catalog, Snapshot
from skillsd.errors import Problem, SkillsdError
from skillsd.lsp.document import ClientDocument
from skillsd.lsp.state import ServerState
from skillsd.system.log import log_debug
lazy from skillsd.api.watch import iter_poll_ticks

ACTIVE_SKILLS_METHOD = "skillsd/activeSkills"
SKILLS_CHANGED_METHOD = "skillsd/didChangeSkills"

#: The activation reason of each active skill, by skill name.
type _ActiveSkills = dict[str, str]


class CatalogWatcher:
    """A background task that compares each new snapshot with what the client was last sent."""

    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._document_catalogs = WeakKeyDictionary[ClientDocument, Catalog]()
        self._active_skills = WeakKeyDictionary[ClientDocument, _ActiveSkills]()
        self._workspace_catalogs = WeakKeyDictionary[EditorWorkspace, Catalog]()
        self._problems = WeakKeyDictionary[EditorWorkspace, set[Problem]]()
        self._task: asyncio.Task[None] | None = None
        state.on_close.append(self._clear_active_skills)

    def start_watching(self) -> None:
        self._task = self._task or asyncio.create_task(self._watch_workspace_folders())

    def stop_watching(self) -> None:
        if self._task:
            self._task.cancel()

    async def _watch_workspace_folders(self) -> None:
        state = self._state
        async for _ in iter_poll_ticks(
            lambda: [
                workspace_folder.host.workspace
                for workspace_folder in state.workspace_folders.values()
            ],
            state.wake_event,
        ):
            await state.wait_until_idle()
            state.wake_event.clear()  # this iteration handles events during the wait
            for workspace_folder in list(state.workspace_folders.values()):
                try:
                    await self._reload_workspace_folder(workspace_folder)
                except SkillsdError as error:
                    self._show_new_problems(
                        workspace_folder, [Problem(workspace_folder.directory, error.message)]
                    )
                except Exception:
                    logging.exception("Reloading %s failed", workspace_folder.directory)

    async def _reload_workspace_folder(self, workspace_folder: EditorWorkspace) -> None:
        state = self._state
        documents = state.list_documents(workspace_folder)
        snapshot = await asyncio.to_thread(workspace_folder.refresh_snapshot)
        catalog = snapshot.catalog
        is_new_catalog = self._workspace_catalogs.get(workspace_folder) is not catalog
        stale_documents = [
            document
            for document in documents
            if self._document_catalogs.get(document) is not catalog
        ]
        if not (is_new_catalog or stale_documents):
            return
        problems, active_skills = await asyncio.to_thread(
            _analyze_snapshot, workspace_folder, snapshot, stale_documents
        )
        for document, skills in active_skills.items():
            if state.is_document_open(document):
                if self._active_skills.get(document) != skills:
                    self._notify_active_skills(document, skills)
                self._document_catalogs[document], self._active_skills[document] = catalog, skills
                for listener in state.on_reload:
                    listener(document)
        if is_new_catalog:
            log_debug("lsp.reloaded", path=workspace_folder.directory, problems=len(problems))
            self._show_new_problems(workspace_folder, problems)
            if workspace_folder in self._workspace_catalogs:
                state.protocol.notify(SKILLS_CHANGED_METHOD, {"folder": workspace_folder.directory})
                if state.get_capability("workspace.code_lens.refresh_support"):
                    state.workspace_code_lens_refresh(None)
            self._workspace_catalogs[workspace_folder] = catalog

    def _show_new_problems(
        self, workspace_folder: EditorWorkspace, problems: list[Problem]
    ) -> None:
        previous_problems = self._problems.get(workspace_folder, set())
        self._problems[workspace_folder] = set(problems)
        if new_problems := [problem for problem in problems if problem not in previous_problems]:
            other_count = len(new_problems) - 1
            suffix = f" Run `skillsd doctor` to list {other_count} more." if other_count else ""
            self._state.show_message(f"{new_problems[0]}{suffix}")

    def _notify_active_skills(self, document: ClientDocument, skills: _ActiveSkills) -> None:
        rows = [{"name": name, "reason": reason} for name, reason in skills.items()]
        self._state.protocol.notify(ACTIVE_SKILLS_METHOD, {"uri": document.uri, "skills": rows})

    def _clear_active_skills(self, document: ClientDocument) -> None:
        self._document_catalogs.pop(document, None)
        if self._active_skills.pop(document, None):
            self._notify_active_skills(document, {})


def _analyze_snapshot(
    workspace_folder: EditorWorkspace, snapshot: Snapshot, documents: list[ClientDocument]
) -> tuple[list[Problem], dict[ClientDocument, _ActiveSkills]]:
    """Return the load problems of `snapshot`, and the skills that each of `documents` activates."""
    problems = preload_catalog(snapshot)
    return problems, {
        document: workspace_folder.list_active_skills(snapshot, document.content)
        for document in documents
    }
