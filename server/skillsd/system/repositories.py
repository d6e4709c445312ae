"""Reads git's metadata files directly, since running git can run a project's programs."""

import os

from skillsd.system.files import FileDependencies, read_bytes
from skillsd.system.paths import is_same_path

_SIZE_LIMIT = 1 << 16


def find_main_checkout(git_file: str, dependencies: FileDependencies) -> str | None:
    """Return the main checkout's root if the `.git` file `git_file` is a linked worktree's."""
    dependencies.track_path(git_file)
    try:
        git_directory = _read_path(git_file, prefix="gitdir:")
        common_directory = _read_path(os.path.join(git_directory, "commondir"))
    except OSError, ValueError:
        return None
    # A bare repository has no checkout; Claude Code's files are then in the git directory.
    is_bare = os.path.basename(common_directory) != ".git"
    return common_directory if is_bare else os.path.dirname(common_directory)


def _read_path(file: str, prefix: str = "") -> str:
    path = os.fsdecode(read_bytes(file, _SIZE_LIMIT)).removeprefix(prefix).strip()
    return os.path.realpath(os.path.join(os.path.dirname(file), path))


def find_owning_checkout(root: str, dependencies: FileDependencies) -> str | None:
    """Return the main checkout's root if `root` is a linked worktree that it has registered.

    A `.git` file alone proves nothing, since any downloaded directory can contain one.
    """
    git_file = os.path.join(root, ".git")
    if not os.path.isfile(git_file):
        return None
    main_checkout = find_main_checkout(git_file, dependencies)
    try:
        registered_file = _read_path(os.path.join(_read_path(git_file, "gitdir:"), "gitdir"))
    except OSError, ValueError:
        return None
    return main_checkout if is_same_path(registered_file, git_file) else None
