"""Disposable on-disk caches. A missing, corrupt or outdated cache file reads as empty."""

import marshal
import os
import sys
import zlib
from functools import cache
from typing import Any

from skillsd.system import directories
from skillsd.system.files import read_bytes, write_file_atomically
from skillsd.system.log import IgnoreOSError, log_debug

_SIZE_LIMIT = 1 << 30


@cache
def compute_code_checksum(*packages: str) -> int:
    """Return a checksum of the source files in `packages`, so that an upgrade misses the cache."""
    sources = []
    queue = [os.path.join(directories.PACKAGE_DIRECTORY, package) for package in packages]
    for directory in queue:
        for entry in os.scandir(directory):
            if entry.is_file():
                sources.append((entry.path, entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.name != "__pycache__":
                queue.append(entry.path)
    return zlib.crc32(ascii((sys.version, sorted(sources))).encode())


class CacheFile:
    """One cached value of `kind` for `subject_path`, computed by the code in `packages`."""

    def __init__(self, kind: str, subject_path: str, packages: tuple[str, ...]) -> None:
        self.path = os.path.join(
            directories.get_cache_directory(), kind, directories.make_path_key(subject_path)
        )
        self._code_checksum = compute_code_checksum(*packages)

    def _compute_checksum(self, payload: bytes | memoryview) -> bytes:
        return zlib.crc32(payload, self._code_checksum).to_bytes(4)

    def load_value(self) -> Any:
        """Return the cached value, or None if the file is missing, corrupt or outdated."""
        try:
            data = memoryview(read_bytes(self.path, _SIZE_LIMIT))
        except OSError:
            return None
        if data[:4] != self._compute_checksum(data[4:]):
            log_debug("cache.outdated", path=self.path)
            return None
        return marshal.loads(data[4:])

    def save_value(self, value: Any) -> None:
        payload = marshal.dumps(value)
        with IgnoreOSError("cache.write_failed"):  # a full disk or read-only home only costs time
            os.makedirs(directories.get_cache_directory(), mode=0o700, exist_ok=True)
            write_file_atomically(
                self.path, self._compute_checksum(payload) + payload, durable=False
            )
