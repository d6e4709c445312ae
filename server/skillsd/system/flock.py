"""Takes an uncontended lock without `filelock`, whose import takes longer than a whole hook."""

import errno
import os
import sys


def try_lock(lock_path: str) -> int | None:
    """Return a descriptor that holds the lock `lock_path` until it is closed, or None.

    It is the lock that `filelock` takes. The result is always None on Windows.
    """
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        descriptor = os.open(lock_path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except OSError:
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # On a file system without `flock`, `filelock` treats an existing file as a held lock.
        if error.errno == errno.ENOSYS and not os.fstat(descriptor).st_size:
            os.unlink(lock_path)
        os.close(descriptor)
        return None
    return descriptor
