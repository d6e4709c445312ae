"""Selection of a skill's files from a file tree, rejecting entries that are unsafe to copy."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from skillsd.bundle.files import (
    SIZE_LIMIT,
    Bundle,
    BundleFile,
    check_bundle_limits,
    validate_bundle,
)
from skillsd.bundle.private_files import (
    get_directory_exclusion,
    get_file_exclusion,
    is_dependency_directory,
    is_ignored_artifact,
)
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.file_tree import (
    DirectoryTree,
    FileTree,
    TreeEntry,
    UnresolvedPathError,
    check_total_size,
    is_within,
    join_path,
    make_relative_path,
    resolve_tree_path,
)
lazy from skillsd.credentials.formats import contains_private_key
lazy from skillsd.credentials.publishing import (
    contains_credential,
    has_ambiguous_directory_name,
    is_decided_by_content,
)
lazy from skillsd.install.sources.first_release import get_first_release_exclusion
lazy from skillsd.install.sources.ignore_rules import IgnoreRules

#: Called with a path in the tree and its entry. Returns the reason to exclude it, or None.
type ExclusionRule = Callable[[str, TreeEntry], str | None]

_DEPTH_LIMIT = 64
_DIRECTORY_LIMIT = 10_000
_CHECKED_SIZE_LIMIT = 1 << 20
_LFS_POINTER_PATTERN = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-|oid )"
)


class CollectedFiles(NamedTuple):
    bundle: Bundle
    #: The reason for each excluded path.
    excluded_files: dict[str, str]


class FileSelection:
    """The files of the skill in `directory`, selected and counted before any is read.

    A symbolic link becomes a copy of its target, which must be in `tree`. `get_exclusion` is
    provided for a working copy, and private keys are then excluded too. Without it, only dependency
    directories are excluded, unless `keeps_dependencies` is set, as it was in the first release.
    With `is_plugin`, a link that cannot be copied is excluded, not an error.
    """

    def __init__(
        self,
        tree: FileTree,
        directory: str,
        get_exclusion: ExclusionRule | None = None,
        *,
        keeps_dependencies: bool = False,
        is_plugin: bool = False,
    ) -> None:
        self._is_plugin = is_plugin
        self.tree, self.directory, self.get_exclusion = tree, directory, get_exclusion
        self._keeps_dependencies = keeps_dependencies
        self._directory_count = 0
        self.files: dict[str, TreeEntry] = {}
        #: The path in `tree` of each of `files`, after following links.
        self.real_paths: dict[str, str] = {}
        self.size = 0
        self.excluded_files: dict[str, str] = {}
        self._add_directory("", directory, (directory,))

    def find_exclusion(self, real_path: str, entry: TreeEntry) -> str | None:
        """Return the reason to exclude `real_path` or a directory that leads to it, if any."""
        while not is_within(self.directory, real_path):
            if reason := self._get_entry_exclusion(real_path, entry):
                return reason
            real_path, entry = real_path.rpartition("/")[0], TreeEntry("folder")
        return None

    def find_content_exclusion(self, data: bytes) -> tuple[ErrorCode, str, str] | None:
        """Return the error code, reason and remedy if a file that contains `data` is excluded."""
        if self.get_exclusion and contains_private_key(data):
            return ErrorCode.SECRET_FILE, "contains a private key", "Remove the key."
        if _LFS_POINTER_PATTERN.match(data):
            remediation = "Clone the repository with git-lfs, and install from that directory."
            return ErrorCode.INVALID_SKILL, "is a Git LFS pointer", remediation
        return None

    def build_bundle(self, contents: Iterator[bytes]) -> CollectedFiles:
        """Build the bundle from `contents`, which yields the bytes of each of `files` in order."""
        check_bundle_limits(len(self.files), self.size, is_plugin=self._is_plugin)
        files = {
            path: BundleFile(next(contents), entry.executable) for path, entry in self.files.items()
        }
        for path, file in list(files.items()):
            if (exclusion := self.find_content_exclusion(file.data)) is None:
                continue
            code, reason, remediation = exclusion
            if is_skill_file_name(path):
                raise SkillsdError(code, f"{path} {reason}. {remediation}")
            self.excluded_files[path] = reason
            del files[path]
        validate_bundle(files, is_plugin=self._is_plugin)
        return CollectedFiles(files, self.excluded_files)

    def _add_directory(
        self, bundle_directory: str, real_directory: str, ancestors: tuple[str, ...]
    ) -> None:
        """Select the entries of `real_directory` recursively, under `bundle_directory`.

        `ancestors` are the real directories being traversed, and are used to detect link cycles.
        """
        self._directory_count += 1
        if len(ancestors) > _DEPTH_LIMIT or self._directory_count > _DIRECTORY_LIMIT:
            limit = (
                f"{_DEPTH_LIMIT} directory levels"
                if len(ancestors) > _DEPTH_LIMIT
                else f"{_DIRECTORY_LIMIT:,} directories"
            )
            raise SkillsdError(
                ErrorCode.LIMIT_EXCEEDED,
                f"The skill exceeds the limit of {limit} at {bundle_directory[:200]!r}. Remove "
                "unneeded directories.",
            )
        for name, entry in sorted(self.tree.list_entries(real_directory).items()):
            if name == ".git" or is_ignored_artifact(name):
                continue
            path, real_path = join_path(bundle_directory, name), join_path(real_directory, name)
            reason = (
                None if is_skill_file_name(path) else self._get_entry_exclusion(real_path, entry)
            )
            if entry.kind == "link" and not reason:
                try:
                    real_path, entry = resolve_tree_path(self.tree, real_path)
                except UnresolvedPathError as error:
                    self._reject_link(path, str(error))
                    continue
                reason = self.find_exclusion(real_path, entry)
            if reason:
                self.excluded_files[path] = reason
            elif entry.kind == "file":
                self.files[path], self.real_paths[path] = entry, real_path
                self.size += entry.size
                check_bundle_limits(
                    len(self.files),
                    self.size,
                    join_path(self.directory, path),
                    is_plugin=self._is_plugin,
                )
            elif entry.kind != "folder":
                self.excluded_files[path] = (
                    "a submodule" if entry.kind == "submodule" else "not a regular file"
                )
            elif any(is_within(ancestor, real_path) for ancestor in ancestors):
                self._reject_link(path, "forms a cycle")
            else:
                self._add_directory(path, real_path, (*ancestors, real_path))

    def _reject_link(self, path: str, reason: str) -> None:
        if not self._is_plugin:
            raise _make_unsafe_link_error(path, reason) from None
        self.excluded_files[path] = f"a symbolic link that {reason}"

    def _get_entry_exclusion(self, real_path: str, entry: TreeEntry) -> str | None:
        if self.get_exclusion:
            return self.get_exclusion(real_path, entry)
        if entry.kind == "file" or self._keeps_dependencies:
            return None
        name, child_names = (
            posixpath.basename(real_path),
            self.tree.list_entries(real_path) if entry.kind == "folder" else {},
        )
        return "installed dependencies" if is_dependency_directory(name, child_names) else None


def _make_unsafe_link_error(path: str, reason: str) -> SkillsdError:
    return SkillsdError(
        ErrorCode.UNSAFE_LINK, f"The symbolic link {path} {reason}. Replace it with a regular file."
    )


def read_selected_files(
    tree: FileTree, selections: Sequence[FileSelection]
) -> list[Iterator[bytes]]:
    """Return the file contents of each of `selections`, read in one request to `tree`."""
    tree.load_files([file for selection in selections for file in selection.files.values()])
    for selection in selections:
        selection.size = sum(file.size for file in tree.load_files(list(selection.files.values())))
    # `build_bundle` refuses an oversized selection, which must not block the others.
    files = [
        list(selection.files.values()) if selection.size <= SIZE_LIMIT else []
        for selection in selections
    ]
    check_total_size(
        sum(selection.size for selection in selections if selection.size <= SIZE_LIMIT)
    )
    contents = iter(tree.read_files([file for group in files for file in group]))
    return [iter([next(contents) for _ in group]) for group in files]


class WorkingCopyReader:
    """A reader of skills in local directories, which excludes files that git would not commit."""

    def __init__(self) -> None:
        self._ignore_rules = IgnoreRules()

    def collect_files(self, directory: str) -> CollectedFiles:
        """Return the bundle and the excluded paths of the skill in `directory`, to publish it."""
        selection = self.select_files(tree := DirectoryTree(directory), "", is_publishing=True)
        return selection.build_bundle(read_selected_files(tree, [selection])[0])

    def select_files(
        self,
        tree: DirectoryTree,
        directory: str,
        *,
        is_publishing: bool = False,
        first_release: bool = False,
        is_plugin: bool = False,
    ) -> FileSelection:
        """Select the files of the skill in `directory` of `tree`.

        Publishing cannot be undone, so with `is_publishing` an ambiguous name such as `ci.env`
        excludes a file whatever it contains. `first_release` applies the rules of the first
        release, which may have locked the skill.
        """
        is_ignored = self._ignore_rules.build_predicate(
            os.path.join(tree.root, directory), first_release=first_release
        )

        def get_exclusion(real_path: str, entry: TreeEntry) -> str | None:
            path = make_relative_path(real_path, directory)
            if first_release:
                reason = get_first_release_exclusion(path)
            elif entry.kind == "file":
                reason = get_file_exclusion(path)
                if not is_publishing and is_decided_by_content(path):
                    is_secret = entry.size > _CHECKED_SIZE_LIMIT or contains_credential(
                        path, tree.read_files([entry])[0]
                    )
                    reason = "may contain secrets" if is_secret else None
            elif entry.kind == "folder":
                is_ambiguous = not is_publishing and has_ambiguous_directory_name(path)
                reason = None if is_ambiguous else get_directory_exclusion(path)
                if (
                    not reason
                    and not is_ignored(path)
                    and is_dependency_directory(path, tree.list_entries(real_path))
                ):
                    reason = "installed dependencies"
            else:
                reason = get_directory_exclusion(path) or get_file_exclusion(path)
            return reason or ("ignored by git" if is_ignored(path) else None)

        return FileSelection(tree, directory, get_exclusion, is_plugin=is_plugin)
