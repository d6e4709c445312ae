"""The state of an installed skill's directory, compared with what was installed there."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec

from skillsd.bundle import files as bundle
from skillsd.bundle.files import Bundle, BundleFile, Manifest
from skillsd.install.install_state import InstallRecord
from skillsd.install.installed_files import InstalledFiles, read_installed_files
from skillsd.install.lockfile import LockEntry
from skillsd.install.sources.file_tree import DirectoryTree, FileTree
from skillsd.install.user_files import build_user_file_predicate
lazy from skillsd.install.executable_bits import restore_executable_bits
lazy from skillsd.install.local_changes import describe_edits, is_converted_checkout


class InstalledState(NamedTuple):
    """The current contents of a skill's directory. `unmanaged` means not installed by skillsd."""

    state: Literal["absent", "unmanaged", "clean", "edited"]
    files: Bundle = frozendict()
    digest: str = ""
    #: The paths that were changed, added or deleted, if they can be determined.
    edited_paths: tuple[str, ...] = ()
    #: Added files and directories that are git-ignored, private or preserved by an earlier change.
    user_paths: tuple[str, ...] = ()
    #: The entries that `files` lacks, such as symbolic links.
    unreadable_paths: tuple[str, ...] = ()
    #: Whether the files differ from the locked ones only in their line endings.
    is_converted: bool = False


class KnownVersions(NamedTuple):
    """The versions with which a skill's directory is compared."""

    entry: LockEntry | None
    record: InstallRecord | None
    #: The version about to be installed, which is empty if there is none.
    incoming: Bundle
    #: Whether `entry` records `incoming`.
    is_locked: bool
    #: The digest of the version of `entry` as another installer wrote it.
    imported_digest: str | None


def inspect_directory(
    directory: str, versions: KnownVersions, is_ignored: Callable[[str], bool]
) -> InstalledState:
    """Return the state of the existing `directory`, excluding user-added files."""
    entry, record, incoming, is_locked, imported_digest = versions
    tree = DirectoryTree(directory)
    known_manifests: list[Manifest] = [record.manifest] if record else []
    if is_locked:
        known_manifests.append(bundle.build_manifest(incoming))
    if entry and not known_manifests:
        # In a fresh clone, only the digest shows that a file such as .npmrc is the skill's.
        comparison = _compare_files(
            read_installed_files(tree), entry, known_manifests, imported_digest
        )
        if comparison.state == "clean":
            return comparison
    is_user_file = build_user_file_predicate(
        tree,
        is_ignored,
        installed_paths=known_manifests[0] if known_manifests else (),
        incoming_paths=incoming,
        preserved_paths=set(map(os.fsdecode, record.user_paths if record else ())),
    )
    installed = read_installed_files(tree, is_user_file)
    duplicates = _find_identical_files(tree, installed.user_paths, incoming)
    user_paths = tuple(path for path in installed.user_paths if path not in duplicates)
    if record and installed.manifest == record.manifest:
        return InstalledState("clean", installed.files, record.digest, user_paths=user_paths)
    if entry is None:
        return InstalledState("unmanaged")
    manifest = installed.manifest | bundle.build_manifest(duplicates)
    return _compare_files(
        InstalledFiles(installed.files | duplicates, manifest, user_paths),
        entry,
        known_manifests,
        imported_digest,
    )


def _compare_files(
    installed: InstalledFiles,
    entry: LockEntry,
    known_manifests: Sequence[Manifest],
    imported_digest: str | None = None,
) -> InstalledState:
    """Classify `installed` as clean or edited by comparing it to `entry` and `known_manifests`.

    Files that have `imported_digest` count as the version of `entry`.
    """
    if imported_digest:
        imported_entry = msgspec.structs.replace(entry, digest=imported_digest)
        if (comparison := _compare_files(installed, imported_entry, [])).state == "clean":
            return comparison._replace(digest=entry.digest)
    files, manifest, user_paths = restore_executable_bits(installed, known_manifests, entry.digest)
    digest = bundle.compute_manifest_digest(manifest)
    if digest == entry.digest or is_converted_checkout(
        files, manifest, known_manifests, entry.digest
    ):
        is_converted = digest != entry.digest
        return InstalledState("clean", files, digest, (), user_paths, is_converted=is_converted)
    edits = describe_edits(files, manifest, known_manifests[0]) if known_manifests else ()
    unreadable_paths = tuple(sorted(manifest.keys() - files.keys()))
    return InstalledState("edited", files, digest, edits, user_paths, unreadable_paths)


def _find_identical_files(
    tree: FileTree, paths: Iterable[str], incoming: Bundle
) -> dict[str, BundleFile]:
    """Return the files among `paths` that `incoming` has with the same bytes."""
    duplicates = {}
    for path in filter(incoming.__contains__, paths):
        directory, _, name = path.rpartition("/")
        entry, data = tree.list_entries(directory)[name], incoming[path].data
        if entry.kind == "file" and entry.size == len(data) and tree.read_files([entry]) == [data]:
            duplicates[path] = BundleFile(data, entry.executable)
    return duplicates
