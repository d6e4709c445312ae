"""Files that the user adds to an installed skill, such as `.env`, which updates preserve."""

import os
from collections.abc import Callable, Collection, Container, Iterable

from skillsd.bundle.private_files import get_directory_exclusion, get_file_exclusion
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.file_tree import FileTree, TreeEntry
from skillsd.system.files import rename_path
from skillsd.system.paths import fold_path
lazy from skillsd.credentials import has_credential_name
lazy from skillsd.credentials.formats import contains_private_key

#: Called with a path relative to the skill's directory, and its entry.
type UserFilePredicate = Callable[[str, TreeEntry], bool]

_KEY_FILE_SIZE_LIMIT = 1 << 20


def build_user_file_predicate(
    tree: FileTree,
    is_ignored: Callable[[str], bool],
    *,
    installed_paths: Collection[str],
    incoming_paths: Collection[str],
    preserved_paths: Container[str],
) -> UserFilePredicate:
    """Return a predicate for added entries that `push` excludes or that are in `preserved_paths`.

    A directory is classified as a single entry only if neither `installed_paths` nor
    `incoming_paths` has a file in it. Otherwise each of its entries is tested, and inherits the
    directory's status.
    """
    skill_directories = _list_parent_directories([*installed_paths, *incoming_paths])

    def is_user_directory(path: str) -> bool:
        return path in preserved_paths or get_directory_exclusion(path) is not None

    def is_user_file(path: str, entry: TreeEntry) -> bool:
        if path in installed_paths or is_skill_file_name(path):
            return False
        if entry.kind == "folder" and path in skill_directories:
            return False
        if path in preserved_paths or any(map(is_user_directory, _list_parent_directories([path]))):
            return True
        if entry.kind != "file" and is_user_directory(path):
            return True
        if entry.kind == "folder":
            return is_ignored(path) or bool(get_directory_exclusion(path, tree.list_entries(path)))
        if has_credential_name(path) or get_file_exclusion(path) or is_ignored(path):
            return True
        is_small_file = entry.kind == "file" and entry.size <= _KEY_FILE_SIZE_LIMIT
        return is_small_file and contains_private_key(tree.read_files([entry])[0])

    return is_user_file


def check_path_conflicts(
    directory: str, user_paths: Collection[str], incoming_paths: Iterable[str]
) -> None:
    """Raise `local-edit` if `incoming_paths` collide with `user_paths` on any file system."""
    if not user_paths:
        return
    files = set(map(fold_path, incoming_paths))
    occupied_paths = files | _list_parent_directories(files)
    conflicts = [
        path
        for path in user_paths
        if fold_path(path) in occupied_paths
        or not files.isdisjoint(_list_parent_directories([fold_path(path)]))
    ]
    if conflicts:
        raise SkillsdError(
            ErrorCode.LOCAL_EDIT,
            f"The new version would overwrite files that you added to {directory}: "
            f"{', '.join(conflicts[:10])}. Move or delete them; --force never discards them.",
        )


def move_user_files(paths: Iterable[str], source: str, destination: str) -> None:
    """Rename each of `paths` that exists in `source` into `destination`, replacing nothing."""
    for path in paths:
        if not os.path.lexists(source_path := os.path.join(source, path)):
            continue
        if os.path.lexists(destination_path := os.path.join(destination, path)):
            # The user created it again after a crash. Both are kept.
            destination_path += f".{os.urandom(3).hex()}.orig"
        os.makedirs(os.path.dirname(destination_path), exist_ok=True)
        rename_path(source_path, destination_path)


def _list_parent_directories(paths: Iterable[str]) -> set[str]:
    parents: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in parents:
            parents.add(path)
    return parents
