"""A reader that builds the manifest of an installed skill's directory."""

from typing import NamedTuple

from skillsd.bundle.files import FILE_LIMIT, SIZE_LIMIT, BundleFile, format_manifest_line
from skillsd.bundle.private_files import is_ignored_artifact
from skillsd.install.sources.file_tree import FileTree, join_path
from skillsd.install.user_files import UserFilePredicate

_ENTRY_LIMIT = 10 * FILE_LIMIT


class InstalledFiles(NamedTuple):
    files: dict[str, BundleFile]
    #: Also has a line for each entry that no install could have written, such as a link.
    manifest: dict[str, str]
    user_paths: tuple[str, ...]


def read_installed_files(
    tree: FileTree, is_user_file: UserFilePredicate = lambda path, entry: False
) -> InstalledFiles:
    """Return the files and the manifest of `tree`.

    An entry that `is_user_file` accepts is listed in `user_paths`, and is not read or traversed.
    """
    stack, remaining_bytes, entry_count = [""], SIZE_LIMIT, 0
    files: dict[str, BundleFile] = {}
    manifest: dict[str, str] = {}
    user_paths = []
    while stack:
        directory = stack.pop()
        for name, entry in tree.list_entries(directory).items():
            path = join_path(directory, name)
            if is_ignored_artifact(name):
                continue
            if name != ".git" and is_user_file(path, entry):
                user_paths.append(path)
                continue
            entry_count += 1
            if entry.kind == "folder" and name != ".git" and entry_count < _ENTRY_LIMIT:
                stack.append(path)
            elif entry.kind == "file" and entry.size <= remaining_bytes:
                remaining_bytes -= entry.size
                files[path] = BundleFile(tree.read_files([entry])[0], entry.executable)
                manifest[path] = format_manifest_line(files[path])
            else:
                manifest[path] = entry.kind
    return InstalledFiles(files, manifest, tuple(sorted(user_paths)))
