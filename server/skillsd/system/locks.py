"""Inter-process locks. The operating system releases a lock when its process exits."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

lazy from filelock import FileLock, Timeout

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system import directories
from skillsd.system.flock import try_lock

_LOCK_TIMEOUT_SECONDS = 30


def get_lock_path(name: str) -> str:
    """Return the path of the lock called `name`, in skillsd's data directory."""
    return os.path.join(directories.get_data_directory(), "locks", name)


@contextmanager
def acquire_lock(lock_path: str) -> Iterator[None]:
    """Hold the lock at `lock_path` for the block. Raise `busy` after a timeout."""
    if (descriptor := try_lock(lock_path)) is not None:
        try:
            yield
        finally:
            os.close(descriptor)
        return
    try:
        with FileLock(lock_path, timeout=_LOCK_TIMEOUT_SECONDS):
            yield
    except Timeout:
        message = (
            f"Acquiring the lock {lock_path} exceeded the timeout of {_LOCK_TIMEOUT_SECONDS} s. "
            "Retry after the other process releases it."
        )
        raise SkillsdError(ErrorCode.BUSY, message) from None


def lock_file(path: str) -> AbstractContextManager[None]:
    """Return a lock for editing the file `path`, which creates nothing beside that file."""
    return acquire_lock(get_lock_path(directories.make_path_key(os.path.realpath(path))))
