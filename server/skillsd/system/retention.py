"""Bounds the age and the total size of stored files."""

import glob
import os
import time
from contextlib import suppress


def delete_old_files(
    directory: str, pattern: str, max_age_seconds: float, total_size_limit: int
) -> None:
    """Delete the expired files that match `pattern`, then the oldest beyond `total_size_limit`."""
    files = []
    for name in glob.iglob(pattern, root_dir=directory):
        with suppress(OSError):  # another process may delete it first
            status = os.stat(path := os.path.join(directory, name))
            files.append((status.st_mtime, status.st_size, path))
    cutoff, total_size = time.time() - max_age_seconds, 0
    for modification_time, size, path in sorted(files, reverse=True):
        total_size += size
        if modification_time < cutoff or total_size > total_size_limit:
            with suppress(OSError):
                os.unlink(path)
