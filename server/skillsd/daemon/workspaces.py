"""The workspaces that the resident process keeps between requests."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from skillsd.api.resident import Workspace, count_loaded_skills, refresh_workspace
from skillsd.daemon.environment import CallerEnvironment
from skillsd.errors import SkillsdError
from skillsd.system.effects import CallerRequired

MAX_WORKSPACE_COUNT = 8
#: The most recent workspace is kept even if it exceeds this limit by itself.
MAX_SKILL_COUNT = 30_000


@dataclass(eq=False)
class _Entry:
    workspace: Workspace
    #: The directory against which the workspace has resolved relative paths.
    working_directory: str
    #: Each variable that was read while the workspace was in use. Its caches may depend on any.
    variables: dict[str, str | None] = field(default_factory=dict)


class WorkspaceCache:
    """The most recently used workspaces, each for the callers with the variables that it read."""

    def __init__(self, environment: CallerEnvironment) -> None:
        self._environment = environment
        self._entries: list[_Entry] = []
        self._used_entries: list[_Entry] = []

    def list_workspaces(self) -> list[Workspace]:
        """Return the workspaces, most recently used first."""
        return [entry.workspace for entry in self._entries]

    @contextmanager
    def enter_caller(self, directory: str, variables: Mapping[str, str | None]) -> Iterator[None]:
        """Run the block in the working `directory` and with the `variables` of a caller."""
        os.chdir(directory)
        self._environment.replace_values(variables)
        try:
            yield
        finally:
            for entry in self._used_entries:
                entry.variables |= self._environment.read_values
            self._used_entries = []
            self._environment.replace_values({})
            os.chdir(os.sep)  # a working directory would keep its file system mounted
            self._evict_entries()

    def reuse_workspace(self, workspace: Workspace) -> Workspace:
        """Return a kept equivalent of the new `workspace`, or keep and return `workspace`."""
        key = (workspace.start, workspace.dirs, workspace.plugin_dirs, os.getcwd())
        for entry in self._entries:
            kept = entry.workspace
            is_same = key == (kept.start, kept.dirs, kept.plugin_dirs, entry.working_directory)
            if is_same and self._environment.has_values(entry.variables):
                self._entries.remove(entry)
                break
        else:
            entry = _Entry(workspace, os.getcwd())
        self._entries.insert(0, entry)
        self._used_entries.append(entry)
        return entry.workspace

    def refresh_workspaces(self) -> bool:
        """Rescan and index what has changed or expired, so that no request has to wait for it.

        Return True if slow work remains, after one step of it.
        """
        for entry in list(self._entries):
            try:
                with self.enter_caller(entry.working_directory, entry.variables):
                    self._used_entries.append(entry)
                    if refresh_workspace(entry.workspace):
                        return True
            except SkillsdError, OSError, CallerRequired:
                self._entries = [other for other in self._entries if other is not entry]
        return False

    def _evict_entries(self) -> None:
        del self._entries[MAX_WORKSPACE_COUNT:]
        while (
            len(self._entries) > 1
            and sum(map(count_loaded_skills, self.list_workspaces())) > MAX_SKILL_COUNT
        ):
            self._entries.pop()
