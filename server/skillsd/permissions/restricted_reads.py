"""Finds reads of restricted files and credentials in a script that a rule would allow."""

import os
from collections.abc import Callable, Iterator

from skillsd.permissions.approval import Decision
from skillsd.permissions.file_access import FileAccess, RecursiveRead
from skillsd.permissions.path_gate import PathGate
from skillsd.system.paths import make_relative_posix_path
from skillsd.system.walk import DirectoryWalk

RULE_ENTRY_LIMIT = 20_000
CREDENTIAL_ENTRY_LIMIT = 200_000


def find_rule_restrictions(gate: PathGate, access: FileAccess) -> Iterator[Decision | None]:
    """Yield the deny or ask decision on each file in `access`, or None if no rule covers it."""
    paths = dict.fromkeys([*(read.path for read in access.files), *access.git_paths])
    return map(gate.find_pattern_restriction, paths)


def find_restricted_descendant(gate: PathGate, access: FileAccess) -> str | None:
    """Return why an indirect or recursive read in `access` may open a restricted file, or None."""
    for path, may_print in access.indirect_files:
        if gate.find_pattern_restriction(path) and may_print(path):
            display_path = _format_display_path(gate, path)
            return f"the command may read `{display_path}`, which a Read rule restricts"
    for read in access.directories:
        if read.lists_names_only:
            continue
        walk = DirectoryWalk(read.directory, RULE_ENTRY_LIMIT, prune=None)
        paths = [entry.path for entry in walk.iter_entries() if entry.is_file()]
        if walk.truncated:
            display_path = _format_display_path(gate, read.directory)
            return (
                f"`{display_path}` exceeds the limit of {RULE_ENTRY_LIMIT:,} entries "
                "that are checked against Read rules"
            )
        if file := _find_read_file(gate, read, paths, gate.find_pattern_restriction):
            display_path = _format_display_path(gate, file)
            return f"the command would read `{display_path}`, which a Read rule restricts"
    return None


def find_credential_read(gate: PathGate, access: FileAccess) -> str | None:
    """Return why a read in `access` may print credentials, or None."""
    for path in access.git_paths:
        if gate.is_guarded_credential(path, includes_history=True):
            return f"`{_format_display_path(gate, path)}` may contain credentials"
    for path, may_print in (*access.files, *access.indirect_files):
        if gate.is_guarded_credential(path) and may_print(path):
            return f"`{_format_display_path(gate, path)}` may contain credentials"
    for read in access.directories:
        if read.lists_names_only:
            continue
        walk = DirectoryWalk(read.directory, CREDENTIAL_ENTRY_LIMIT)
        paths = [entry.path for entry in walk.iter_files()]
        paths.append(os.path.join(read.directory, ".git", "config"))

        def prints_credentials(path: str, read: RecursiveRead = read) -> bool:
            return gate.is_guarded_credential(path, follow_links=False) and read.may_print(path)

        if file := _find_read_file(gate, read, paths, prints_credentials):
            display_path = _format_display_path(gate, file)
            return (
                f"the command may print `{display_path}`, which may contain credentials. "
                "Exclude that file or narrow the path"
            )
        if walk.truncated:
            display_path = _format_display_path(gate, read.directory)
            return (
                f"`{display_path}` exceeds the limit of {CREDENTIAL_ENTRY_LIMIT:,} entries "
                "that are checked for credentials"
            )
    return None


def find_outside_read(gate: PathGate, access: FileAccess) -> str | None:
    """Return an existing path in `access` that is outside the working directories, or None."""
    paths = (
        *(read.path for read in access.files),
        *(read.directory for read in access.directories),
    )
    existing = (path for path in paths if path != os.devnull and os.path.exists(path))
    return next((path for path in existing if not gate.is_in_working_directory(path)), None)


def _find_read_file(
    gate: PathGate, read: RecursiveRead, paths: list[str], predicate: Callable[[str], object]
) -> str | None:
    """Return the first of `paths` that satisfies `predicate` and that `read` does not skip."""
    for path in filter(predicate, paths):
        if read.skips_file(make_relative_posix_path(path, read.directory)):
            continue
        if not (read.skips_git_ignored and gate.is_git_ignored(path)):
            return path
    return None


def _format_display_path(gate: PathGate, path: str) -> str:
    return gate.format_path(os.path.normpath(path)).removeprefix(gate.project.start + os.sep)
