"""The `FileTree` protocol shared by directories and git commits, and `DirectoryTree`."""

import os
import posixpath
import stat
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.files import format_byte_size, is_executable, read_bytes

#: The value "folder" must not be renamed: `read_installed_files` writes the kind of an entry that
#: it does not traverse into the manifest, which is hashed and stored in install records.
EntryKind = Literal["file", "folder", "link", "submodule", "special"]
#: Progress callback, called with `(step_name, detail)`.
type ProgressCallback = Callable[[str, str], None]

#: The limit on the bytes that one operation takes from one repository or archive.
TOTAL_SIZE_LIMIT = 512 << 20
LINK_SIZE_LIMIT = 4096
_LINK_HOP_LIMIT = 40


class TreeEntry(NamedTuple):
    kind: EntryKind
    #: The file system path or git object id by which the tree reads the entry.
    key: str = ""
    size: int = 0
    executable: bool = False


class FileTree(Protocol):
    def list_entries(self, directory: str) -> Mapping[str, TreeEntry]:
        """Return the entries of `directory` by name.

        `directory` is a relative POSIX path, and is empty for the root.
        """

    def load_files(self, files: Sequence[TreeEntry]) -> Sequence[TreeEntry]:
        """Download `files` in one request if necessary, and return them with their sizes."""

    def read_files(self, files: Sequence[TreeEntry]) -> list[bytes]: ...

    def read_link(self, link: TreeEntry) -> str: ...


def join_path(directory: str, name: str) -> str:
    return f"{directory}/{name}" if directory and name else directory or name


def is_within(path: str, directory: str) -> bool:
    """Return whether the tree path `path` is `directory` or below it."""
    return not directory or path == directory or path.startswith(f"{directory}/")


def make_relative_path(path: str, directory: str) -> str:
    """Return the relative path from `directory` to `path`, both paths in one tree."""
    return posixpath.relpath(f"/{path}", f"/{directory}")


class UnresolvedPathError(Exception):
    """A path leads to no entry of its tree. The argument is the reason, as a predicate."""


def resolve_tree_path(tree: FileTree, path: str) -> tuple[str, TreeEntry]:
    """Return the real path and the entry of `path`, following symbolic links inside `tree`.

    Components are resolved one at a time, as the operating system would.
    """
    resolved_names: list[str] = []
    remaining_names, hop_count, entry = path.split("/")[::-1], 0, TreeEntry("folder")
    while remaining_names:
        name = remaining_names.pop()
        if entry.kind != "folder":
            raise UnresolvedPathError("has no existing target")
        if name == ".git" or (name == ".." and not resolved_names):
            raise UnresolvedPathError("points outside the source")
        if name == "..":
            resolved_names.pop()
        elif name not in ("", "."):
            if (child_entry := tree.list_entries("/".join(resolved_names)).get(name)) is None:
                raise UnresolvedPathError("has no existing target")
            if child_entry.kind != "link":
                resolved_names.append(name)
                entry = child_entry
                continue
            hop_count += 1
            if hop_count > _LINK_HOP_LIMIT:
                raise UnresolvedPathError("forms a cycle")
            target = tree.read_link(child_entry)
            if target.startswith("/") or target[1:2] == ":":
                raise UnresolvedPathError("is absolute, so it may point outside the source")
            remaining_names += target.split("/")[::-1]
    return "/".join(resolved_names), entry


def find_tree_entry(tree: FileTree, path: str) -> tuple[str, TreeEntry] | None:
    """Return the result of `resolve_tree_path`, or None if `path` leads to no entry."""
    try:
        return resolve_tree_path(tree, path)
    except UnresolvedPathError:
        return None


def check_total_size(total_size: int) -> None:
    """Raise `limit-exceeded` if `total_size` is too much to take from one source at once."""
    if total_size > TOTAL_SIZE_LIMIT:
        message = (
            f"The selected skills total {format_byte_size(total_size)}, which exceeds the limit "
            f"of {format_byte_size(TOTAL_SIZE_LIMIT)}."
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, f"{message} Install fewer skills at a time.")


class DirectoryTree:
    """The file tree of a local directory. Symbolic links are not followed."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._entries_by_directory: dict[str, dict[str, TreeEntry]] = {}

    def list_entries(self, directory: str) -> Mapping[str, TreeEntry]:
        if directory not in self._entries_by_directory:
            try:
                with os.scandir(os.path.join(self.root, directory)) as entries:
                    self._entries_by_directory[directory] = {
                        entry.name: _build_tree_entry(entry) for entry in entries
                    }
            except OSError as error:
                raise _make_read_error(error) from None
        return self._entries_by_directory[directory]

    def load_files(self, files: Sequence[TreeEntry]) -> Sequence[TreeEntry]:
        return files

    def read_files(self, files: Sequence[TreeEntry]) -> list[bytes]:
        try:
            return [read_bytes(file.key, file.size) for file in files]
        except OSError as error:
            raise _make_read_error(error) from None

    def read_link(self, link: TreeEntry) -> str:
        return os.readlink(link.key).replace(os.sep, "/")


def _build_tree_entry(entry: os.DirEntry[str]) -> TreeEntry:
    if entry.is_symlink():
        return TreeEntry("link", entry.path)
    if entry.is_dir():
        return TreeEntry("folder", entry.path)
    file_stat = entry.stat()
    if not stat.S_ISREG(file_stat.st_mode):
        return TreeEntry("special", entry.path)
    return TreeEntry("file", entry.path, file_stat.st_size, is_executable(file_stat))


def _make_read_error(error: OSError) -> SkillsdError:
    return SkillsdError(
        ErrorCode.SOURCE_UNAVAILABLE, f"Cannot read {error.filename}: {error.strerror}."
    )
