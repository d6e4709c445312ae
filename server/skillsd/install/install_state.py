"""Machine-local install state, stored in the data directory where no project can write it."""

import os
from contextlib import suppress
from typing import Annotated

import msgspec

from skillsd.errors import Problem
from skillsd.install.lockfile import LockEntry
from skillsd.system import directories
from skillsd.system.files import write_file_atomically
from skillsd.system.json_store import check_format_version, parse_object
from skillsd.system.log import log_debug

FORMAT_VERSION = 1


class InstallRecord(msgspec.Struct, omit_defaults=True):
    """The digest and manifest of the files written to a skill's directory."""

    digest: str
    #: As read back from the file system, which may not store executable bits.
    manifest: dict[str, str]
    #: The user's preserved files and directories, as file system bytes. They remain user files
    #: even if a later version drops the ignore rule that identified them.
    user_paths: list[bytes] = []
    #: The lock entry at the time, from which the base of a merge is fetched.
    entry: LockEntry | None = None
    #: What was written, if local edits were merged into the files of `manifest`.
    merged_manifest: dict[str, str] | None = None


class PendingTransaction(msgspec.Struct):
    """An unfinished transaction. `entries` has each skill's new entry, or None for a removal."""

    staging_directory_name: str = msgspec.field(name="staging")
    entries: dict[str, tuple[LockEntry, InstallRecord] | None]


class InstallState(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)] = FORMAT_VERSION
    #: These distinguish a local edit from a directory that is only older than the lock file.
    records: dict[str, InstallRecord] = msgspec.field(default_factory=dict, name="placed")
    pending: PendingTransaction | None = None


def get_install_state_path(directory: str) -> str:
    return os.path.join(
        directories.get_data_directory(), "installs", f"{directories.make_path_key(directory)}.json"
    )


def read_install_state(path: str) -> InstallState:
    """Return the install state in `path`. A malformed file is renamed to a sibling backup.

    Resetting the state loses no work: any difference from the lock file then counts as an edit.
    The caller holds the lock of `path`.
    """
    try:
        # Not `read_object`: a file that is unreadable or above its size limit is not malformed.
        with open(path, "rb") as file:
            document = parse_object(file.read(), path, dict)
    except FileNotFoundError:
        return InstallState()
    if not isinstance(document, Problem):
        check_format_version(path, document, FORMAT_VERSION)
        with suppress(msgspec.ValidationError):
            return msgspec.convert(document, InstallState)
    backup_path = f"{path}.{os.urandom(3).hex()}.damaged"
    os.rename(path, backup_path)
    log_debug("install.records_reset", backup_path=backup_path)
    return InstallState()


def write_install_state(path: str, state: InstallState) -> None:
    write_file_atomically(path, msgspec.json.encode(state))


def _get_acceptance_path(digest: str) -> str:
    return os.path.join(directories.get_data_directory(), "accepted", digest.replace(":", "-"))


def accept_digest(digest: str) -> None:
    """Record that the user has overridden the security scan for the content with `digest`."""
    write_file_atomically(_get_acceptance_path(digest), b"")


def is_digest_accepted(digest: str) -> bool:
    return os.path.exists(_get_acceptance_path(digest))
