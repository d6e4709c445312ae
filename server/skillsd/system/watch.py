"""Detects without a rescan that a set of directories is unchanged.

If no events are available, `may_have_changed` always returns True and the caller rescans.
"""

import os
import sys
import weakref
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

lazy from inotify_simple import INotify, flags
lazy from watchfiles._rust_notify import RustNotify

from skillsd.system.log import IgnoreOSError, log_debug
from skillsd.system.paths import fold_path

HAS_INOTIFY = sys.platform == "linux"
#: True in a task that only polls for changes, and so can wait for an event that is in transit.
IS_POLLING_TASK = ContextVar("IS_POLLING_TASK", default=False)
#: Rescanning this many directories takes about 2 ms.
_MAX_RESCANNED_DIRECTORY_COUNT = 200
#: FSEvents restarts its stream for each added root, and Windows keeps each open.
_MAX_ROOT_COUNT = 64


def create_directory_watch() -> DirectoryWatch:
    return InotifyWatch() if HAS_INOTIFY else WatchfilesWatch()


class InotifyWatch:
    """An exact watch that needs no thread: inotify queues an event before its write returns."""

    def __init__(self) -> None:
        self._inotify: Any = None
        self._watches: set[int] = set()
        self._is_complete = False
        self._owner_pid = os.getpid()
        with IgnoreOSError("watch.unavailable"):
            self._inotify = INotify(nonblocking=True)
            weakref.finalize(self, self._inotify.close)
        self._event_mask = flags.CREATE | flags.DELETE | flags.MODIFY | flags.ATTRIB
        self._event_mask |= flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE_SELF | flags.MOVE_SELF

    @property
    def has_events(self) -> bool:
        """Whether this process receives inotify events for the watched directories."""
        # A forked child shares the queue, and must not consume its parent's events.
        return self._inotify is not None and os.getpid() == self._owner_pid

    def watch_directories(self, directories: Iterable[str]) -> None:
        """Replace the watched set with `directories`, which the caller has just scanned."""
        if not self.has_events:
            return
        watches = set()
        try:
            for directory in directories:
                with suppress(PermissionError):
                    watches.add(self._inotify.add_watch(directory, self._event_mask))
        except FileNotFoundError, NotADirectoryError:
            self._watches |= watches
            self._is_complete = False
            return
        except OSError:  # the watch limit is reached: release all watches for other programs
            log_debug("watch.exhausted", watch_count=len(watches))
            self._inotify.close()
            self._inotify = None
            return
        for descriptor in self._watches - watches:
            with suppress(OSError):
                self._inotify.rm_watch(descriptor)
        # A directory that was not yet watched during the scan may have changed since.
        self._is_complete = watches <= self._watches
        self._watches = watches

    def may_have_changed(self) -> bool:
        """Return whether a watched directory may have changed, and consume the queued events."""
        if not self.has_events:
            return True
        return bool(self._inotify.read(timeout=0)) or not self._is_complete


class _QueueCheck:
    """A stop event that ends `RustNotify.watch` as soon as it has found no queued event.

    The shortest timeout would delay each request by a millisecond. Both a timeout and a set event
    also clear the queue, which can lose an event, whereas an exception leaves it unchanged.
    """

    def __init__(self) -> None:
        self._call_count = 0

    def is_set(self) -> bool:
        self._call_count += 1
        if self._call_count > 3:  # queued events are returned after the second call
            raise TimeoutError
        return False


class WatchfilesWatch:
    """A recursive watch by FSEvents on macOS, or by `ReadDirectoryChangesW` on Windows.

    An event arrives some milliseconds after its write. Requests therefore rely on events only if
    there are too many directories to rescan quickly.
    """

    def __init__(self) -> None:
        self._notify: RustNotify | None = None
        self._root_inodes: dict[str, int] | None = None
        #: The folded real path of each watched directory.
        self._directories: set[str] = set()
        self._is_complete = False
        self._owner_pid = os.getpid()

    @property
    def has_events(self) -> bool:
        return self._notify is not None and os.getpid() == self._owner_pid

    def watch_directories(self, directories: Iterable[str]) -> None:
        """Replace the watched set with `directories`, which the caller has just scanned."""
        real_paths = _resolve_directories(directories)
        folded_paths = set(map(fold_path, real_paths))
        # An event in a directory that was not yet in the set may have been discarded.
        self._is_complete = folded_paths <= self._directories
        self._directories = folded_paths
        roots = _select_roots(real_paths)
        if len(roots) > _MAX_ROOT_COUNT:  # skills that are linked one by one
            roots = _select_roots(set(map(os.path.dirname, roots)))
        try:
            root_inodes = {root: os.stat(root).st_ino for root in roots}
            if root_inodes != self._root_inodes:
                self._close_watcher()
                self._root_inodes = root_inodes
                if len(roots) <= _MAX_ROOT_COUNT:
                    self._notify = RustNotify(
                        roots, False, False, 0, recursive=True, ignore_permission_denied=True
                    )
        except (OSError, RuntimeError, UnicodeError) as error:
            log_debug("watch.unavailable", error=type(error).__name__)
            self._close_watcher()

    def may_have_changed(self) -> bool:
        """Return whether a watched directory may have changed, and consume the queued events."""
        if self._notify is None or not self.has_events:
            return True
        try:
            changes = self._notify.watch(0, 0, 0, _QueueCheck())
        except TimeoutError:
            changes = set()
        except (OSError, RuntimeError) as error:
            log_debug("watch.failed", error=type(error).__name__)
            self._close_watcher()
            return True
        if isinstance(changes, str):  # the call has consumed a signal
            raise KeyboardInterrupt
        paths = {fold_path(path) for _, path in changes}
        is_small = len(self._directories) <= _MAX_RESCANNED_DIRECTORY_COUNT
        return (
            not self._is_complete
            or (is_small and not IS_POLLING_TASK.get())
            or not self._directories.isdisjoint((*paths, *map(os.path.dirname, paths)))
        )

    def _close_watcher(self) -> None:
        if self._notify is not None and self.has_events:
            self._notify.close()
        self._notify, self._root_inodes, self._is_complete = None, None, False


type DirectoryWatch = InotifyWatch | WatchfilesWatch


def _resolve_directories(directories: Iterable[str]) -> set[str]:
    """Return the real paths of `directories`, with one system call for most of them."""
    real_paths: dict[str, str] = {}
    for directory in sorted(directories, key=len):
        parent, _, name = directory.rpartition(os.sep)
        if parent in real_paths and not (
            os.path.islink(directory) or os.path.isjunction(directory)
        ):
            real_paths[directory] = real_paths[parent] + os.sep + name
        else:
            real_paths[directory] = os.path.realpath(directory)
    return set(real_paths.values())


def _select_roots(directories: set[str]) -> list[str]:
    """Return those of `directories` whose parent is not among them."""
    return [path for path in directories if path.rpartition(os.sep)[0] not in directories]
