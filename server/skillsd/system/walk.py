"""The bounded directory walk that all packages share."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter

from skillsd.system.log import log_debug, log_os_error

EXCLUDED_DIRECTORY_NAMES = (".git", "node_modules", "__pycache__", ".venv")
DEPENDENCY_DIRECTORY_NAMES = frozenset(
    {"node_modules", "bower_components", ".venv", "venv", "__pypackages__", ".tox", ".nox", ".pixi"}
)
#: Entries that identify a virtual environment of any name.
ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")

type Entry = os.DirEntry[str]


def has_excluded_name(entry: Entry) -> bool:
    """Return whether `entry` is named like a version control, dependency or cache directory."""
    return entry.name in EXCLUDED_DIRECTORY_NAMES


def is_excluded_from_skill(entry: Entry) -> bool:
    """Return whether the directory `entry` has an excluded name, or holds dependencies."""
    return (
        has_excluded_name(entry)
        or entry.name in DEPENDENCY_DIRECTORY_NAMES
        or any(os.path.lexists(os.path.join(entry, marker)) for marker in ENVIRONMENT_MARKERS)
    )


def _log_error(error: OSError) -> None:
    log_os_error("walk.skipped", error)


class DirectoryWalk:
    """A walk over at most `limit` entries under `root`, each directory sorted by name.

    Symbolic links are not followed. `prune` selects the directories that are not entered; None
    enters all. `on_error` receives the error of each directory that cannot be listed.
    """

    def __init__(
        self,
        root: str,
        limit: int,
        *,
        prune: Callable[[Entry], bool] | None = has_excluded_name,
        depth_first: bool = False,
        on_error: Callable[[OSError], object] = _log_error,
    ) -> None:
        self._root, self._limit = root, limit
        self._prune, self._depth_first, self._on_error = prune, depth_first, on_error
        #: Whether entries beyond `limit` were omitted. Valid once iteration has finished.
        self.truncated = False

    def iter_listings(self) -> Iterator[tuple[str, list[Entry]]]:
        """Yield each directory with its entries. Removing an entry from the list prunes it."""
        queue, remaining_count = deque([self._root]), self._limit
        while queue and not self.truncated:
            directory = queue.popleft()
            try:
                with os.scandir(directory) as listing:
                    entries = list(islice(listing, remaining_count + 1))
            except OSError as error:
                self._on_error(error)
                entries = []
            if len(entries) > remaining_count:
                self.truncated = True
                entries.pop()
                log_debug("walk.truncated", path=self._root, limit=self._limit)
            remaining_count -= len(entries)
            entries.sort(key=attrgetter("name"))
            yield directory, entries
            subdirectories = [
                entry.path
                for entry in entries
                if entry.is_dir(follow_symlinks=False) and not (self._prune and self._prune(entry))
            ]
            if self._depth_first:
                queue.extendleft(reversed(subdirectories))
            else:
                queue.extend(subdirectories)

    def iter_entries(self) -> Iterator[Entry]:
        """Yield every entry, including directories and pruned directories."""
        for _, entries in self.iter_listings():
            yield from entries

    def iter_files(self) -> Iterator[Entry]:
        """Yield the entries that are not directories. Symbolic links count as files."""
        return (entry for entry in self.iter_entries() if not entry.is_dir(follow_symlinks=False))
