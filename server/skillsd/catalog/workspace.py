"""Creates up-to-date snapshots of a workspace, reusing unchanged scans and catalogs."""

import os
from _thread import allocate_lock
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.files import FileDependencies
from skillsd.system.paths import is_inside, to_strings
lazy from skillsd.catalog.catalog import Catalog
lazy from skillsd.catalog.discovery import LocationScan, scan_location
lazy from skillsd.catalog.locations import SearchPaths
lazy from skillsd.catalog.skill import Location
lazy from skillsd.catalog.snapshot import Snapshot
lazy from skillsd.system.watch import DirectoryWatch, create_directory_watch

StrPath = str | os.PathLike[str]
_CATALOG_CACHE_SIZE = 4
# Network and shared file systems send no events, so a watched scan expires after the longer of
# this duration and this multiple of the scan's duration.
_MIN_CACHE_LIFETIME_SECONDS = 5.0
_CACHE_LIFETIME_SCAN_FACTOR = 200
#: In the resident process, returns the kept equivalent of a new workspace.
WORKSPACE_CACHE = ContextVar[Callable[["Workspace"], "Workspace"]]("WORKSPACE_CACHE")


def open_workspace(
    start: StrPath,
    dirs: StrPath | Sequence[StrPath] = (),
    plugin_dirs: StrPath | Sequence[StrPath] = (),
) -> Workspace:
    """Return a new workspace or, in the resident process, the one that it has kept."""
    workspace, reuse_workspace = Workspace(start, dirs, plugin_dirs), WORKSPACE_CACHE.get(None)
    return reuse_workspace(workspace) if reuse_workspace else workspace


def _resolve_directories(parameter: str, paths: StrPath | Sequence[StrPath]) -> list[str]:
    """Return `paths`, the argument for `parameter`, as absolute paths with `~` expanded."""
    return [os.path.abspath(os.path.expanduser(path)) for path in to_strings(parameter, paths)]


class Workspace:
    """The skills that apply in the directory `start`.

    With `only_directory`, the catalog contains only that directory's skills, so that no
    local skill of the same name replaces one. Settings and plugins still apply.
    """

    def __init__(
        self,
        start: StrPath,
        dirs: StrPath | Sequence[StrPath] = (),
        plugin_dirs: StrPath | Sequence[StrPath] = (),
        *,
        only_directory: StrPath | None = None,
    ) -> None:
        self.start = os.path.realpath(os.path.expanduser(start))
        if not os.path.isdir(self.start):
            raise SkillsdError(
                ErrorCode.NOT_FOUND,
                f"The start path {os.fspath(start)} is not a directory. "
                "Pass an existing directory.",
            )
        self._has_single_location = only_directory is not None
        if only_directory is not None:
            dirs = [only_directory]
        self.dirs = _resolve_directories("dirs", dirs)
        self.plugin_dirs = _resolve_directories("plugin_dirs", plugin_dirs)
        #: The duration of the last scan.
        self.scan_seconds = 0.0
        self._scan_count = 0
        self._lock = allocate_lock()
        self._search_paths: SearchPaths | None = None
        self._plugin_roots: list[str] = []
        self._scans: dict[Location, LocationScan] = {}
        self._dependencies = FileDependencies()
        self._catalogs: list[Catalog] = []
        self._snapshot: Snapshot | None = None
        self._watch: DirectoryWatch | None = None
        self._cache_expires_at = 0.0
        self._is_reusing_scans = self._has_reusable_scans = False

    @contextmanager
    def reuse_scans(self) -> Iterator[None]:
        """Check the skills on disk only for the first snapshot of the block. Not thread-safe."""
        self._is_reusing_scans = True
        try:
            yield
        finally:
            self._is_reusing_scans = self._has_reusable_scans = False

    def get_snapshot(self, files: StrPath | Iterable[StrPath] = ()) -> Snapshot:
        """Return a current snapshot with `files` as the touched files. Thread-safe.

        If nothing has changed since the previous call, the same object is returned.
        """
        paths = to_strings("files", files)
        with self._lock:
            if self._search_paths is None or self._search_paths.dependencies.has_changed():
                self._search_paths = self._create_search_paths()
            touched_files = tuple(dict.fromkeys(map(self.resolve_path, paths)))
            scans = self._scan_locations(self._search_paths, touched_files)
            # Only a scan finds the plugins among skills, and they add locations to scan.
            plugin_roots = [root for scan in scans for root in scan.plugin_roots]
            if plugin_roots != self._plugin_roots:
                self._plugin_roots = plugin_roots
                self._search_paths = self._create_search_paths()
                scans = self._scan_locations(self._search_paths, touched_files)
            catalog = self._get_catalog(self._search_paths, scans)
            catalog.scan_count = self._scan_count
            snapshot = self._snapshot
            if (
                snapshot is None
                or snapshot.catalog is not catalog
                or snapshot.files != touched_files
            ):
                self._snapshot = snapshot = Snapshot(catalog, touched_files)
            return snapshot

    def _create_search_paths(self) -> SearchPaths:
        return SearchPaths(self.start, self.dirs, self.plugin_dirs, self._plugin_roots)

    def _scan_locations(
        self, search_paths: SearchPaths, files: tuple[str, ...]
    ) -> list[LocationScan]:
        if self._has_single_location:
            return self._refresh_scans([Location(self.dirs[0], "extra")])
        return self._refresh_scans(search_paths.list_locations(files))

    @property
    def latest_snapshot(self) -> Snapshot | None:
        """The result of the last `get_snapshot` call, which may be out of date."""
        return self._snapshot

    @property
    def poll_interval_seconds(self) -> float:
        """The minimum interval between snapshots that keeps a polling server mostly idle."""
        return 0.0 if self._watch and self._watch.has_events else 5 * self.scan_seconds

    def resolve_path(self, file: StrPath) -> str:
        """Return the absolute path of `file`, resolving symbolic links if it is outside `start`.

        A file that was reached through a link to the start directory thus gets a path under it.
        """
        path = os.path.normpath(os.path.join(self.start, os.fspath(file).replace("\0", "")))
        return path if is_inside(path, self.start) else os.path.realpath(path)

    def _refresh_scans(self, locations: list[Location]) -> list[LocationScan]:
        """Return a scan for each of `locations`, rescanning if any may be out of date."""
        if self._has_reusable_scans and all(location in self._scans for location in locations):
            return [self._scans[location] for location in locations]
        start_time = monotonic()
        if self._watch is None and self._scans and not self._has_reusable_scans:
            # Only a second request starts the watch, so that one-shot commands avoid its cost.
            self._watch = create_directory_watch()
        is_stale = (
            self._watch is None
            or self._watch.may_have_changed()
            or self._dependencies.has_changed()
        )
        is_stale = is_stale or start_time > self._cache_expires_at
        if is_stale or any(location not in self._scans for location in locations):
            self._cache_expires_at, self._dependencies = 0.0, FileDependencies()
            # Retain recent nested locations, for callers that alternate between different files.
            recent_locations = (
                scan.location for catalog in self._catalogs for scan in catalog.scans
            )
            required_locations = dict.fromkeys(
                [*locations, *(location for location in recent_locations if location.package)]
            )
            self._scans = {
                location: scan_location(location, self._dependencies, self._scans.get(location))
                for location in required_locations
            }
            if self._watch:
                self._watch.watch_directories(
                    directory for scan in self._scans.values() for directory in scan.directories
                )
            self.scan_seconds = monotonic() - start_time
            self._scan_count += 1
            self._cache_expires_at = start_time + max(
                _MIN_CACHE_LIFETIME_SECONDS, _CACHE_LIFETIME_SCAN_FACTOR * self.scan_seconds
            )
        self._has_reusable_scans = self._is_reusing_scans
        return [self._scans[location] for location in locations]

    def _get_catalog(self, search_paths: SearchPaths, scans: list[LocationScan]) -> Catalog:
        """Return the cached catalog for `search_paths` and `scans`, or build and cache one."""
        valid_catalogs = [
            catalog
            for catalog in self._catalogs
            if catalog.search_paths is search_paths
            and all(self._scans.get(scan.location) is scan for scan in catalog.scans)
        ]
        catalog = next((cached for cached in valid_catalogs if cached.scans == scans), None)
        catalog = catalog or Catalog(search_paths, scans)
        self._catalogs = [catalog, *(cached for cached in valid_catalogs if cached is not catalog)][
            :_CATALOG_CACHE_SIZE
        ]
        return catalog
