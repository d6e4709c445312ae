"""The files outside a skill that are copied into it: their selection, limits and new paths."""

import posixpath
from itertools import count

from skillsd.bundle.files import FILE_LIMIT, SIZE_LIMIT
from skillsd.errors import SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.file_selection import FileSelection
from skillsd.install.sources.file_tree import TreeEntry, join_path

_LIMIT_REASON = "over the limit on shared files"
_SHARED_DIRECTORY = "_shared"
_SHARED_FILE_LIMIT = 200
_SHARED_SIZE_LIMIT = 16 << 20


class SharedFileQueue:
    """The files that the skill `selection` still needs from its tree. Paths are real paths."""

    def __init__(self, selection: FileSelection) -> None:
        self._selection, self._tree = selection, selection.tree
        self._remaining_files = min(_SHARED_FILE_LIMIT, FILE_LIMIT - len(selection.files))
        self._remaining_bytes = min(_SHARED_SIZE_LIMIT, SIZE_LIMIT - selection.size - (1 << 20))
        self._shared_names: dict[str, str] = {}
        self.pending_files: dict[str, TreeEntry] = {}
        self.seen_paths: set[str] = set()
        #: The reason for each path that is referred to and will not be there.
        self.missing_files: dict[str, str] = {}

    def queue_skill_file(self, real_path: str, entry: TreeEntry) -> None:
        """Queue another skill's SKILL.md, which is read for its name and is not copied."""
        if real_path not in self.seen_paths and entry.kind == "file":
            self.seen_paths.add(real_path)
            self.pending_files[real_path] = entry

    def queue_path(self, real_path: str, entry: TreeEntry) -> None:
        """Queue the file or directory `real_path`, or record why it cannot be copied."""
        if real_path in self.seen_paths:
            return
        self.seen_paths.add(real_path)
        files, reason = {real_path: entry}, self._selection.find_exclusion(real_path, entry)
        if entry.kind == "folder" and not reason:
            try:
                selection = FileSelection(self._tree, real_path, self._selection.get_exclusion)
                files = {join_path(real_path, path): file for path, file in selection.files.items()}
                files = {path: file for path, file in files.items() if path not in self.seen_paths}
            except SkillsdError:
                reason = "a directory that cannot be copied"
        elif entry.kind != "file":
            reason = reason or "not a regular file"
        if not reason and any(is_skill_file_name(posixpath.basename(path)) for path in files):
            reason = "belongs to another skill"
        if reason := reason or (len(files) > self._remaining_files and _LIMIT_REASON) or None:
            self.missing_files[real_path] = reason
        else:
            self._remaining_files -= len(files)
            self.seen_paths.update(files)
            self.pending_files |= files

    def reserve_pending_files(self) -> dict[str, TreeEntry]:
        """Return the loaded `pending_files` that are within the limits, and clear them."""
        entries = self._tree.load_files(list(self.pending_files.values()))
        accepted_files = {}
        for real_path, entry in zip(self.pending_files, entries, strict=True):
            if entry.size > self._remaining_bytes:
                self.missing_files[real_path] = _LIMIT_REASON
            else:
                is_shared = not is_skill_file_name(posixpath.basename(real_path))
                self._remaining_bytes -= entry.size * is_shared
                accepted_files[real_path] = entry
        self.pending_files = {}
        return accepted_files

    def get_shared_path(self, real_path: str) -> str:
        """Return the path in the skill for the shared `real_path`, which no other path has."""
        directory = self._selection.directory
        ancestor = posixpath.commonpath([real_path, directory]) if directory else ""
        name, separator, remainder = real_path[len(ancestor) :].lstrip("/").partition("/")
        if (top_path := join_path(ancestor, name)) not in self._shared_names:
            used_paths = [
                f"{path.casefold()}/"
                for path in (*self._selection.files, *self._shared_names.values())
            ]
            paths = (f"{'_' * length}{_SHARED_DIRECTORY}/{name}" for length in count())
            self._shared_names[top_path] = next(
                path
                for path in paths
                if not any(
                    used.startswith(f"{path.casefold()}/") or path.casefold().startswith(used)
                    for used in used_paths
                )
            )
        return f"{self._shared_names[top_path]}{separator}{remainder}"
