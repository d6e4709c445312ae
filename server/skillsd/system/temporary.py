"""Private temporary files that outlive a request. Creating one deletes those that expired."""

import os
import shutil
import stat
import tempfile
import time
from contextlib import suppress

from skillsd.system.files import is_owned_by_user

MAX_AGE_SECONDS = 24 * 3600
_FILE_PREFIX = "skillsd-output-"
_DIRECTORY_PREFIX = "skillsd-workspace-"
_SCRATCH_PREFIX = "skillsd-script-"


def create_output_file() -> tuple[int, str]:
    """Return the descriptor and path of a new file for a command's output."""
    delete_expired_entries()
    return tempfile.mkstemp(prefix=_FILE_PREFIX, suffix=".txt")


def create_output_directory() -> str:
    """Return the real path of a new directory for a script's output files."""
    delete_expired_entries()
    return os.path.realpath(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX))


def create_scratch_directory() -> tempfile.TemporaryDirectory[str]:
    """Return a script's working directory. It expires too, in case this process is killed."""
    return tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX)


def delete_expired_entries() -> None:
    """Delete this user's entries that have not been modified for `MAX_AGE_SECONDS`."""
    cutoff = time.time() - MAX_AGE_SECONDS
    prefixes = (_FILE_PREFIX, _DIRECTORY_PREFIX, _SCRATCH_PREFIX)
    with suppress(OSError), os.scandir(tempfile.gettempdir()) as entries:
        for entry in entries:
            if entry.name.startswith(prefixes):
                with suppress(OSError):  # another process may delete it first
                    _delete_entry_if_expired(entry, cutoff)


def _delete_entry_if_expired(entry: os.DirEntry[str], cutoff: float) -> None:
    status = entry.stat(follow_symlinks=False)
    if status.st_mtime > cutoff or not is_owned_by_user(status):
        return
    if stat.S_ISREG(status.st_mode):
        os.unlink(entry.path)
    elif stat.S_ISDIR(status.st_mode):
        # The user may have edited an output file in place.
        for directory, _, names in os.walk(entry.path):
            if any(os.lstat(os.path.join(directory, name)).st_mtime > cutoff for name in names):
                return
        shutil.rmtree(entry.path)
