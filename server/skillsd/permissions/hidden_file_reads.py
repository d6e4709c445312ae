"""Detects shell scripts that could show a model the files of a skill that it may not use."""

import os

from skillsd.permissions.approval import Decision
from skillsd.permissions.file_access import FileAccess, RecursiveRead
from skillsd.permissions.path_gate import HIDDEN_FILE_DECISION, HiddenFiles
from skillsd.system.paths import make_relative_posix_path
from skillsd.system.walk import DirectoryWalk

SKILL_ENTRY_LIMIT = 2000


def find_hidden_file_read(access: FileAccess, hidden_files: HiddenFiles) -> Decision | None:
    """Return deny if `access` reads one of `hidden_files`, ask if it may, and otherwise None."""
    opened_paths = dict.fromkeys([*(read.path for read in access.files), *access.git_paths])
    if any(os.path.lexists(path) and path in hidden_files for path in opened_paths):
        return HIDDEN_FILE_DECISION
    if any(
        os.path.isfile(path) and path in hidden_files
        for path in dict.fromkeys(access.mentioned_paths)
    ):
        return Decision("ask", "the command names a file of a skill that the model may not use")
    if any(_reads_hidden_file(hidden_files, read) for read in access.directories):
        reason = "the command may read a skill that the model may not use"
        return Decision("ask", f"{reason}. Narrow the path, or use Grep")
    return None


def _reads_hidden_file(hidden_files: HiddenFiles, read: RecursiveRead) -> bool:
    """Return whether the recursive `read` may include one of `hidden_files`."""
    real_directory = os.path.realpath(read.directory)
    if not os.path.isdir(real_directory):
        return False

    def skips_all_files(root: str) -> bool:
        if not os.path.isdir(root):
            return read.skips_file(make_relative_posix_path(root, real_directory))
        walk = DirectoryWalk(root, SKILL_ENTRY_LIMIT)
        paths = (
            make_relative_posix_path(entry.path, real_directory) for entry in walk.iter_files()
        )
        return all(map(read.skips_file, paths)) and not walk.truncated

    return any(
        root is None or not skips_all_files(root)
        for root in hidden_files.iter_hidden_paths(real_directory)
    )
