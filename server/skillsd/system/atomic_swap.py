"""Atomic exchange of two directories, on platforms that support it."""

import os
import sys
lazy import ctypes

_AT_FDCWD = -100
_SWAP_FLAG = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS


def exchange_paths(first: str, second: str) -> bool:
    """Swap the paths `first` and `second` atomically, and return whether that succeeded.

    Nothing is changed if the operating system or the file system rejects the operation.
    """
    if sys.platform == "win32":
        return False
    libc, first_bytes, second_bytes = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    if hasattr(libc, "renameat2"):
        return bool(
            libc.renameat2(_AT_FDCWD, first_bytes, _AT_FDCWD, second_bytes, _SWAP_FLAG) == 0
        )
    return (
        hasattr(libc, "renamex_np") and libc.renamex_np(first_bytes, second_bytes, _SWAP_FLAG) == 0
    )
