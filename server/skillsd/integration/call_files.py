"""Determines the files that a tool call of a client's model reads or changes."""

import os
from functools import cached_property

from skillsd.catalog.workspace import Workspace
from skillsd.integration.events import ToolCall
from skillsd.system.windows_paths import join_untrusted_path
lazy from skillsd.permissions.file_access import FileAccess, find_file_access
lazy from skillsd.permissions.shell.parser import Script

_MAX_TOUCHED_FILE_COUNT = 200


class CallFiles:
    """The files of `call`, whose relative paths start from `cwd`. A command is parsed once."""

    def __init__(self, workspace: Workspace, cwd: str, call: ToolCall) -> None:
        self._workspace, self._cwd, self._call = workspace, cwd, call

    @cached_property
    def script(self) -> Script:
        return Script(self._call.text)

    @cached_property
    def _access(self) -> FileAccess:
        return find_file_access(self.script, os.path.join(self._cwd, self._call.arguments))

    def _resolve_paths(self, paths: list[str]) -> list[str]:
        return [
            self._workspace.resolve_path(join_untrusted_path(self._cwd, os.path.expanduser(path)))
            for path in dict.fromkeys(paths)
        ]

    def list_named_paths(self) -> list[str]:
        """Return the path arguments of a file tool."""
        return self._resolve_paths(list(self._call.paths))

    def list_read_paths(self) -> list[str]:
        """Return the files whose content the call may show the model."""
        if self._call.kind != "shell":
            return self.list_named_paths() if self._call.kind == "read" else []
        reads = (*self._access.files, *self._access.indirect_files)
        paths = [read.path for read in reads if read.may_print(read.path)]
        return self._resolve_paths([*paths, *self._access.git_paths])

    def list_touched_files(self) -> list[str]:
        """Return the existing files that the call has read or changed."""
        paths = list(self._call.paths)
        if self._call.kind == "shell":
            targets = (word.text for word in self.script.output_redirections)
            paths = [*self._access.mentioned_paths, *(read.path for read in self._access.files)]
            paths += (os.path.join(self._call.arguments, target) for target in targets)
        return list(filter(os.path.isfile, self._resolve_paths(paths)))[:_MAX_TOUCHED_FILE_COUNT]
