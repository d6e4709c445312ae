"""Transactional changes to a directory of installed skills and its lock file.

A change is journaled in the install state, written to a staging directory, and renamed to its
destination; the lock file is written last. If the process dies, the next process records the
renames that had completed. User-added files are moved into the staged version just before the swap.
"""

import os
import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple

import msgspec

from skillsd.bundle import files as bundle
from skillsd.bundle.files import Bundle
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.install_state import (
    InstallRecord,
    PendingTransaction,
    get_install_state_path,
    read_install_state,
    write_install_state,
)
from skillsd.install.installed_files import read_installed_files
from skillsd.install.installed_state import InstalledState, KnownVersions, inspect_directory
from skillsd.install.lockfile import (
    ImportedLayout,
    LockEntry,
    LockFile,
    clear_unfinished_writes,
    read_lock_file,
    write_lock_file,
)
from skillsd.install.merge_bases import MergeBaseStore
from skillsd.install.result import InstallResult, InstallStatus
from skillsd.install.sources.discovery import STAGING_PREFIX
from skillsd.install.sources.file_tree import DirectoryTree
from skillsd.install.targets import InstallTarget
from skillsd.install.user_files import move_user_files
from skillsd.system.files import rename_path
from skillsd.system.locks import acquire_lock
from skillsd.system.log import log_debug
lazy from skillsd.install.mirrors import Mirrors, delete_mirror
lazy from skillsd.install.sources.ignore_rules import IgnoreRules
lazy from skillsd.system.atomic_swap import exchange_paths

_DEFAULT_LAYOUT = ImportedLayout()


class PlannedInstall(NamedTuple):
    entry: LockEntry
    files: Bundle
    #: Whether the directory already contains `files`, so that none needs to be written.
    is_already_written: bool = False
    #: Entries of the installed directory that are preserved, and are not part of `files`.
    user_paths: tuple[str, ...] = ()
    #: The files to write instead of `files`, which they contain with local edits merged in.
    merged_files: Bundle | None = None

    @classmethod
    def from_installed(cls, entry: LockEntry, installed: InstalledState) -> PlannedInstall:
        """Return a plan that records the files of `installed` under `entry`, and writes none."""
        return cls(entry, installed.files, is_already_written=True, user_paths=installed.user_paths)


class InstallTransaction:
    def __init__(self, target: InstallTarget, state_path: str) -> None:
        self.target = target
        self._state_path = state_path
        self._install_state = read_install_state(state_path)
        self.lock_file = self._read_lock_file()
        self.merge_bases = MergeBaseStore(f"{state_path.removesuffix('.json')}.bases")
        # Only a file that the user has added needs the ignore rules.
        load_ignore_rules = cache(lambda: IgnoreRules())
        self._build_ignore_predicate = cache(lambda path: load_ignore_rules().build_predicate(path))
        self._finalize_pending_change()

    def _is_ignored(self, directory: str, path: str) -> bool:
        return self._build_ignore_predicate(directory)(path)

    @property
    def lock_entries(self) -> dict[str, LockEntry]:
        return self.lock_file.skills

    def get_skill_directory(self, name: str) -> str:
        layout = self.lock_file.imports.get(name)
        if layout and layout.directory:
            return os.path.join(self.target.resolve_client_directory(layout.directory), name)
        return os.path.join(self.target.directory, name)

    def create_result(
        self, name: str, status: InstallStatus, error: SkillsdError | None = None
    ) -> InstallResult:
        """Return a result for the skill `name`, with its directory and its current lock entry."""
        path, entry = self.get_skill_directory(name), self.lock_entries.get(name)
        return InstallResult(name, status, path, entry, error=error, target=self.target)

    def get_mirrors(self, name: str) -> Mirrors:
        layout = self.lock_file.imports.get(name, _DEFAULT_LAYOUT)
        links, copies = (
            [os.path.join(self.target.resolve_client_directory(label), name) for label in labels]
            for labels in (layout.links, layout.copies)
        )
        directory = self.get_skill_directory(name)
        return Mirrors(directory, links, copies, lambda: self.inspect_installed_skill(name).files)

    def list_base_entries(self, name: str) -> list[LockEntry]:
        """Return the lock entry of `name`, and the one last installed here if it differs."""
        entry, record = self.lock_entries[name], self._install_state.records.get(name)
        if record is None or record.digest == entry.digest:
            return [entry]
        return [entry, record.entry or LockEntry(source=entry.source, digest=record.digest)]

    def has_install_record(self, name: str) -> bool:
        """Return whether this machine's install record for `name` has the locked digest."""
        record = self._install_state.records.get(name)
        return record is not None and record.digest == self.lock_entries[name].digest

    def list_orphaned_skills(self) -> list[str]:
        """Return the unedited skills installed here that the lock file no longer lists."""
        unlisted_names = sorted(self._install_state.records.keys() - self.lock_entries.keys())
        return [
            name for name in unlisted_names if self.inspect_installed_skill(name).state == "clean"
        ]

    def inspect_installed_skill(
        self, name: str, incoming: Bundle = frozendict(), *, is_locked: bool = False
    ) -> InstalledState:
        """Return the `InstalledState` of the skill's directory, excluding user-added files.

        `incoming` is the version about to be installed, if any. `is_locked` is whether the lock
        file records that version.
        """
        directory, entry = self.get_skill_directory(name), self.lock_entries.get(name)
        record = self._install_state.records.get(name)
        if not os.path.lexists(directory):
            return InstalledState("absent")
        if os.path.islink(directory) or not os.path.isdir(directory) or not (entry or record):
            return InstalledState("unmanaged")
        imported_digests = self.lock_file.imports.get(name, _DEFAULT_LAYOUT).digests
        imported_digest = imported_digests.get(entry.digest) if entry else None
        versions = KnownVersions(entry, record, incoming, is_locked, imported_digest)
        return inspect_directory(directory, versions, partial(self._is_ignored, directory))

    def read_locked_skill(self, name: str) -> Bundle:
        """Return the installed files of `name`, or none if it is not locked or is unreadable."""
        with suppress(SkillsdError):
            if name in self.lock_entries:
                return self.inspect_installed_skill(name).files
        return {}

    def apply_changes(self, changes: Mapping[str, PlannedInstall | None]) -> None:
        """Install each skill in `changes`, or remove it if its value is None.

        The caller is responsible for checking that each change is allowed.
        """
        if not changes:
            return
        self.check_lock_file_unmodified()
        mirrors = {
            name: self.get_mirrors(name) for name in changes if name in self.lock_file.imports
        }
        replaced_paths = [
            path
            for name in mirrors
            for path in self._list_replaced_mirrors(name, mirrors[name], changes[name])
        ]
        staging_name = f"{STAGING_PREFIX}{os.urandom(6).hex()}"
        self._write_journal(PendingTransaction(staging_name, {}))
        swapped_names = set()
        try:
            entries = {
                name: self._stage_change(staging_name, name, change) if change else None
                for name, change in changes.items()
            }
            self._write_journal(PendingTransaction(staging_name, entries))
            for name, change in changes.items():
                if change is None or not change.is_already_written:
                    self._swap_directory(staging_name, name, change)
                    swapped_names.add(name)
        finally:
            self._finalize_pending_change(swapped_names)
        for path in replaced_paths:
            delete_mirror(path)
        for name, change in changes.items():
            if change and name in mirrors:
                mirrors[name].restore_missing()
            if change and not _can_fetch_again(change.entry):
                self.merge_bases.write_files(name, change.files)
            else:
                self.merge_bases.delete_files(name)

    def _list_replaced_mirrors(
        self, name: str, mirrors: Mirrors, change: PlannedInstall | None
    ) -> list[str]:
        """Return the unedited links and copies of the skill `name` that `change` outdates."""
        if change and change.is_already_written:
            return []
        digests = {
            bundle.compute_digest(mirrors.read_files()),
            *self.lock_file.imports[name].digests.values(),
        }
        if record := self._install_state.records.get(name):
            digests.add(bundle.compute_manifest_digest(record.manifest))
        return mirrors.list_unedited_copies(digests) + (
            [] if change else mirrors.list_valid_links()
        )

    def check_lock_file_unmodified(self) -> None:
        """Raise `busy` if another program, such as `git pull`, has changed the lock file."""
        if self._read_lock_file() != self.lock_file:
            path = self.target.lock_path
            raise SkillsdError(
                ErrorCode.BUSY,
                f"The lock file {path} was modified during this operation. Run the command again.",
            )

    def replace_lock_file(self, lock_file: LockFile) -> None:
        """Write `lock_file`, an edited copy of `self.lock_file`, without changing any directory."""
        if lock_file != self.lock_file:
            self.check_lock_file_unmodified()
            self._write_lock_file(lock_file)

    def _read_lock_file(self) -> LockFile:
        """Return the lock file or, for a plugin target, one whose `skills` are its plugins."""
        lock_file = read_lock_file(self.target.lock_path)
        return LockFile(skills=lock_file.plugins) if self.target.holds_plugins else lock_file

    def _write_lock_file(self, lock_file: LockFile) -> None:
        path, stored = self.target.lock_path, lock_file
        if self.target.holds_plugins:
            stored = msgspec.structs.replace(read_lock_file(path), plugins=lock_file.skills)
        clear_unfinished_writes(path)
        write_lock_file(path, stored)
        self.lock_file = lock_file

    def _write_journal(self, pending: PendingTransaction | None) -> None:
        self._install_state.pending = pending
        write_install_state(self._state_path, self._install_state)

    def _stage_change(
        self, staging_name: str, name: str, change: PlannedInstall
    ) -> tuple[LockEntry, InstallRecord]:
        """Stage the files of `change` if necessary, and return its lock entry and record."""
        if change.is_already_written:
            manifest = bundle.build_manifest(change.files)
        else:
            directory = self._get_staging_path(staging_name, "new", name)
            bundle.write_bundle(change.merged_files or change.files, directory)
            manifest = read_installed_files(DirectoryTree(directory)).manifest
        user_paths = list(map(os.fsencode, change.user_paths))
        record = InstallRecord(change.entry.digest, manifest, user_paths, change.entry)
        if merged_files := change.merged_files:
            record.merged_manifest = manifest
            record.manifest = {
                path: manifest[path]
                if merged_files.get(path) == file and path in manifest
                else bundle.format_manifest_line(file)
                for path, file in change.files.items()
            }
        return change.entry, record

    def _get_staging_path(self, staging_name: str, side: str, name: str) -> str:
        # Inside the target, so on the same file system, and deeper than any host scans for skills.
        return os.path.join(self.target.directory, staging_name, "held", "aside", side, name)

    def _swap_directory(self, staging_name: str, name: str, change: PlannedInstall | None) -> None:
        """Replace the directory of the skill `name` with its staged version.

        If `change` is None, move the directory into the staging directory for deletion.
        """
        directory = self.get_skill_directory(name)
        new_path, old_path = (
            self._get_staging_path(staging_name, side, name) for side in ("new", "old")
        )
        if os.path.lexists(directory):
            if change:
                move_user_files(change.user_paths, directory, new_path)
                if exchange_paths(new_path, directory):
                    return
            os.makedirs(os.path.dirname(old_path), exist_ok=True)
            rename_path(directory, old_path)
        if change:
            os.makedirs(os.path.dirname(directory), exist_ok=True)
            rename_path(new_path, directory)

    def _finalize_pending_change(self, swapped_names: Container[str] = ()) -> None:
        """Finish the pending transaction: record the completed renames, and discard the rest.

        A rename is complete if it is in `swapped_names`, or if its directory has the new files.
        """
        pending, records = self._install_state.pending, self._install_state.records
        if pending is None:
            return
        lock_entries = dict(self.lock_entries)
        for name, entry in pending.entries.items():
            directory = self.get_skill_directory(name)
            old_path = self._get_staging_path(pending.staging_directory_name, "old", name)
            user_paths = set(map(os.fsdecode, entry[1].user_paths if entry else ()))
            if not os.path.lexists(directory):
                if entry is None:
                    lock_entries.pop(name, None)
                    records.pop(name, None)
                elif os.path.lexists(old_path):
                    rename_path(old_path, directory)
            elif entry and (name in swapped_names or _has_files(directory, entry[1], user_paths)):
                lock_entries[name], records[name] = entry
            move_user_files(
                user_paths,
                self._get_staging_path(pending.staging_directory_name, "new", name),
                directory,
            )
        log_debug(
            "install.finalized",
            directory=self.target.directory,
            change_count=len(pending.entries),
            lock_changed=lock_entries != self.lock_entries,
        )
        if lock_entries != self.lock_entries:
            imports = self.lock_file.imports
            imports = {name: imports[name] for name in imports if name in lock_entries}
            self._write_lock_file(
                msgspec.structs.replace(self.lock_file, skills=lock_entries, imports=imports)
            )
        shutil.rmtree(
            os.path.join(self.target.directory, pending.staging_directory_name), ignore_errors=True
        )
        self._write_journal(None)


def _can_fetch_again(entry: LockEntry) -> bool:
    """Return whether `entry` names a revision that its source keeps after it has changed."""
    return bool(entry.commit or (entry.plugin.revision if entry.plugin else entry.version))


def _has_files(directory: str, record: InstallRecord, user_paths: Container[str]) -> bool:
    """Return whether `directory` has exactly the files of `record`, apart from `user_paths`."""
    if not os.path.isdir(directory):
        return False
    installed = read_installed_files(DirectoryTree(directory), lambda path, _: path in user_paths)
    return installed.manifest == (record.merged_manifest or record.manifest)


@contextmanager
def open_install_transaction(target: InstallTarget) -> Iterator[InstallTransaction]:
    """Yield a transaction for `target`, holding a lock that excludes other skillsd processes."""
    state_path = get_install_state_path(os.path.realpath(target.directory))
    skills_directory = os.path.realpath(target.skills_directory or target.directory)
    # Every release must lock this same path, since two versions can run at once.
    lock_path = f"{get_install_state_path(skills_directory)}.lock"
    try:
        os.makedirs(os.path.dirname(lock_path), exist_ok=True)  # or `filelock` must be imported
        with acquire_lock(lock_path):
            yield InstallTransaction(target, state_path)
    except OSError as error:
        message = f"Cannot modify {error.filename or target.directory}: {error.strerror}."
        raise SkillsdError(ErrorCode.WRITE_FAILED, message) from None
