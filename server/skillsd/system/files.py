"""Bounded reads, atomic writes and change detection."""

import errno
import os
import stat
import sys
import time
from contextlib import suppress

#: Windows has no such flag.
NO_FOLLOW_FLAG: int = getattr(os, "O_NOFOLLOW", 0)
HAS_EXECUTABLE_BIT = sys.platform != "win32"
# A pipe or device must not block the open; Windows must not translate line endings.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_SECOND_NS = 1_000_000_000
_CLOCK_TICK_NS = 20_000_000
# In characters of up to four bytes each, so that the name and its suffix fit in 255 bytes.
_MAX_TEMPORARY_NAME_LENGTH = 56
_RENAME_RETRY_DELAYS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)


def read_bytes(path: str, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes. Raises OSError with a readable `strerror`."""
    descriptor = os.open(path, _READ_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            file_type = "a directory" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise OSError(errno.EINVAL, f"Not a regular file, but {file_type}", path)
        if status.st_size > limit:
            raise OSError(
                errno.EFBIG,
                f"File size of {status.st_size:,} bytes exceeds the limit of "
                f"{format_byte_size(limit)}",
                path,
            )
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def is_binary_data(data: bytes) -> bool:
    """Return whether `data` contains a NUL byte or is not valid UTF-8."""
    if b"\0" in data:
        return True
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError:
        return True
    return False


def format_byte_size(size: int) -> str:
    for unit, scale in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.4g} {unit}"
    return f"{size} bytes"


def format_decode_error(error: UnicodeDecodeError, data: bytes | None = None) -> str:
    """Return a sentence fragment that names the encoding, byte and offset of `error`.

    Pass the complete input as `data` if the codec strips a byte order mark, which shifts offsets.
    """
    offset = error.start + (len(data) - len(error.object) if data else 0)
    byte = error.object[error.start]
    return f"not valid {error.encoding.upper()}: byte 0x{byte:02X} at offset {offset}"


def write_file_atomically(path: str, data: bytes, *, durable: bool = True) -> None:
    """Replace `path` atomically with `data`, preserving its owner, mode and symbolic links to it.

    With `durable`, the data is flushed to disk before the rename.
    """
    path = os.path.realpath(path)
    directory, name = os.path.split(path)
    os.makedirs(directory, exist_ok=True)
    temporary_path = os.path.join(
        directory, f"{name[:_MAX_TEMPORARY_NAME_LENGTH]}.{os.urandom(6).hex()}.tmp"
    )
    try:
        with open(temporary_path, "xb") as file:
            with suppress(FileNotFoundError):
                _copy_owner_and_mode(os.stat(path), temporary_path)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        rename_path(temporary_path, path, replace=True)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary_path)


def rename_path(source: str, destination: str, *, replace: bool = False) -> None:
    """Rename `source` like `os.rename`, or with `replace` like `os.replace`.

    Windows refuses while another program, such as an editor or a virus scanner, has either path or
    a file below it open. That is usually brief, so the call is retried for about two seconds.
    """
    rename = os.replace if replace else os.rename
    for delay_seconds in _RENAME_RETRY_DELAYS_SECONDS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return rename(source, destination)
        time.sleep(delay_seconds)
    return rename(source, destination)


def is_executable(status: os.stat_result) -> bool:
    """Return the owner's executable bit. Windows has none, though `stat` sets it for `.bat`."""
    return HAS_EXECUTABLE_BIT and bool(status.st_mode & stat.S_IXUSR)


def is_owned_by_user(status: os.stat_result) -> bool:
    """Return whether this process's user owns the file. `stat` reports no owner on Windows."""
    if sys.platform == "win32":
        return True
    return status.st_uid == os.geteuid()


def _copy_owner_and_mode(status: os.stat_result, path: str) -> None:
    if sys.platform != "win32":
        # Only root may change a file's owner, but any user may preserve its group.
        with suppress(OSError):
            os.chown(path, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        os.chmod(path, stat.S_IMODE(status.st_mode))


def compute_fingerprint(status: os.stat_result) -> int:
    """Return a number that changes whenever the file does, even if its size and mtime do not.

    A second write within one tick of the file system's clock would leave the same timestamps, so a
    file that changed within the last tick gets a value that never repeats.
    """
    # On Windows, `st_ctime` is the creation time.
    change_time = status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns
    now = time.time_ns()
    tick = _CLOCK_TICK_NS if change_time % _SECOND_NS else 2 * _SECOND_NS
    if -tick < now - change_time < tick:
        return now
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, change_time))


def read_fingerprint(path: str) -> int | None:
    """Return the fingerprint of `path`, None if it does not exist, or the errno if `stat` fails."""
    try:
        return compute_fingerprint(os.stat(path))
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        return error.errno


class FileDependencies:
    """The paths that a result was computed from, so that it can be cached until one changes."""

    def __init__(self) -> None:
        self._fingerprints: dict[str, int | None] = {}
        self._existence_by_path: dict[str, bool] = {}

    def track_path(self, path: str, *, existence_only: bool = False) -> bool:
        """Record the state of `path`, and return whether it may exist.

        With `existence_only`, only its creation or deletion counts as a change.
        """
        if existence_only:
            return self._existence_by_path.setdefault(path, os.access(path, os.F_OK))
        fingerprint = read_fingerprint(path)
        self._fingerprints.setdefault(path, fingerprint)
        return fingerprint is not None

    def has_changed(self) -> bool:
        return any(
            read_fingerprint(path) != fingerprint
            for path, fingerprint in self._fingerprints.items()
        ) or any(
            os.access(path, os.F_OK) != existed for path, existed in self._existence_by_path.items()
        )
