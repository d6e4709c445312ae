"""Lists the files under a directory that can be read without approval."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse

from skillsd.permissions.path_gate import PathGate
from skillsd.system.globs import GitIgnore
from skillsd.system.paths import is_inside
from skillsd.system.walk import DirectoryWalk, Entry, has_excluded_name

ENTRY_LIMIT = 200_000
# Searching a file of this size costs about as much as checking whether git ignores it.
_SMALL_FILE_BYTES = 64 << 10


class ReadableFileWalk:
    """A directory walk without git-ignored files, restricted files or links to outside paths."""

    def __init__(self, gate: PathGate, directory: str, tool: str = "Read") -> None:
        self._gate, self._directory, self._tool = gate, directory, tool
        #: A `time.monotonic()` value. Another thread may lower it.
        self.deadline = math.inf
        #: Whether the walk exceeded `deadline` or `ENTRY_LIMIT`.
        self.truncated = False

    @cached_property
    def _is_git_ignored(self) -> Callable[[str], bool]:
        root = self._gate.project.root
        ignore = GitIgnore(root)
        # If the requested directory is itself ignored, its content is included.
        respects_gitignore = is_inside(self._directory, root) and not ignore.is_path_ignored(
            self._directory
        )
        return ignore.is_entry_ignored if respects_gitignore else lambda _: False

    def is_permitted_file(self, file: str) -> bool:
        """Return whether `file` is not git-ignored, restricted by a rule or an outside link."""
        gate = self._gate
        has_readable_target = not os.path.islink(file) or gate.is_readable_path(file)
        if not has_readable_target or self._is_git_ignored(file):
            return False
        return not (
            gate.find_path_restriction(file) or gate.find_search_restriction(self._tool, file)
        )

    def iter_files(self) -> Iterator[str]:
        """Yield the permitted files that contain no credentials."""
        permitted_files = filter(self.is_permitted_file, self.iter_candidates())
        return filterfalse(self._gate.is_guarded_credential, permitted_files)

    def iter_candidates(self, predicate: Callable[[str], bool] = lambda _: True) -> Iterator[str]:
        """Yield the files that satisfy `predicate`, without checking `is_permitted`.

        The caller must apply that check, which costs more than searching most files.
        """
        walk = DirectoryWalk(
            self._directory, ENTRY_LIMIT, prune=self._should_prune_directory, depth_first=True
        )
        for entry in walk.iter_entries():
            if time.monotonic() > self.deadline:
                self.truncated = True
                return
            if entry.is_dir(follow_symlinks=False) or has_excluded_name(entry):
                continue
            if not predicate(entry.path) or (
                not _is_small_file(entry) and self._is_git_ignored(entry.path)
            ):
                continue
            if entry.is_file(follow_symlinks=False) or os.path.isfile(entry):
                yield entry.path
        self.truncated = walk.truncated

    def _should_prune_directory(self, directory: Entry) -> bool:
        return has_excluded_name(directory) or self._is_git_ignored(directory.path)


def _is_small_file(entry: Entry) -> bool:
    with suppress(OSError):
        return entry.stat().st_size <= _SMALL_FILE_BYTES
    return False
