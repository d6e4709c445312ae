"""Finds plugin directories: passed as options, installed by either host, or placed among skills."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.catalog.plugins.layout import (
    INSTALL_DIRECTORY,
    MANIFEST_PATH,
    MARKETPLACE_PATH,
    RECORD_FORMAT_VERSION,
    RECORD_PATH,
)
from skillsd.catalog.plugins.reader import (
    JsonReader,
    filter_objects,
    get_object,
    is_path_string,
)
from skillsd.catalog.skill import PluginOrigin
from skillsd.errors import Problem
from skillsd.format.names import CLAUDE_DIRECTORY_NAME
from skillsd.settings.layers import Settings
from skillsd.settings.trust import Project
from skillsd.system import directories
from skillsd.system.json_store import JsonObject, find_newer_format
from skillsd.system.paths import is_inside, is_same_path, make_relative_posix_path
from skillsd.system.windows_paths import join_untrusted_path
lazy from skillsd.catalog.plugins.manifest import has_manifest
lazy from skillsd.catalog.plugins.marketplace import resolve_relative_source

#: The source that policy lists use for plugins that a repository or a skills directory supplies.
SKILLS_DIRECTORY_SOURCE = {"source": "skills-dir"}
_COMPONENT_DIRECTORIES = ("skills", "commands", "agents", "hooks", "SKILL.md")


class PluginCandidate(NamedTuple):
    """A plugin directory that is loaded if its manifest, the settings and policy allow it."""

    origin: PluginOrigin
    root: str
    #: `name@marketplace`. Empty if the manifest's name identifies the plugin.
    id: str = ""
    #: The marketplace entry, or empty.
    entry: JsonObject = {}  # noqa: RUF012
    #: The marketplace's source, as policy lists spell it. Empty if it is unknown.
    marketplace_source: JsonObject = {}  # noqa: RUF012
    #: The checkout that supplies the plugin, if it is found by its position in one.
    checkout: str = ""
    #: The version that dependency ranges are checked against, if it is not the manifest's.
    version: str = ""
    defect: Problem | None = None

    @property
    def default_name(self) -> str:
        """The name of the plugin if its manifest has none."""
        name = self.id.partition("@")[0] or self.entry.get("name")
        return str(name or os.path.basename(self.root))


def get_claude_plugins_directory() -> str:
    return os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or os.path.join(
        directories.get_claude_config_directory(), "plugins"
    )


def list_environment_plugin_directories() -> list[str]:
    """Return the absolute paths in `CLAUDE_CODE_PLUGIN_DIRS`."""
    paths = os.environ.get("CLAUDE_CODE_PLUGIN_DIRS", "").split(os.pathsep)
    return [
        os.path.normpath(path) for path in map(os.path.expanduser, paths) if os.path.isabs(path)
    ]


def _list_subdirectories(reader: JsonReader, directory: str) -> list[str]:
    if not reader.dependencies.track_path(directory):
        return []
    try:
        names = sorted(os.listdir(directory))
    except OSError as error:
        message = f"{error.strerror}. The path must be a readable directory."
        reader.problems.append(Problem(directory, message))
        return []
    paths = (os.path.join(directory, name) for name in names if not name.startswith("."))
    return list(filter(os.path.isdir, paths))


def _iter_local_entries(reader: JsonReader, root: str) -> Iterator[tuple[JsonObject, str]]:
    """Yield each entry of the marketplace in `root` with its directory, or "" if it has none."""
    marketplace = reader.read_object(root, MARKETPLACE_PATH) or {}
    for entry in filter_objects(marketplace.get("plugins")):
        path = resolve_relative_source(marketplace, entry.get("source"))
        directory = "" if path is None else os.path.normpath(join_untrusted_path(root, path))
        is_contained = directory and is_inside(os.path.realpath(directory), os.path.realpath(root))
        yield entry, directory if is_contained else ""


def iter_inline_plugins(reader: JsonReader, directory: str) -> Iterator[PluginCandidate]:
    """Yield `directory` as a plugin, or the plugins in it if it is a marketplace or a parent."""
    candidates = []
    if not reader.has_path(directory, MANIFEST_PATH):
        candidates = [
            PluginCandidate("inline", root, entry=entry)
            for entry, root in _iter_local_entries(reader, directory)
            if root
        ]
    if not (
        candidates
        or has_manifest(reader, directory)
        or any(reader.has_path(directory, name) for name in _COMPONENT_DIRECTORIES)
    ):
        roots = _list_subdirectories(reader, directory)
        candidates = [
            PluginCandidate("inline", root) for root in roots if has_manifest(reader, root)
        ]
    yield from candidates or [PluginCandidate("inline", directory)]


def iter_claude_plugins(
    reader: JsonReader, settings: Settings, main_checkout: str | None
) -> Iterator[PluginCandidate]:
    """Yield, for each plugin that Claude Code installed, the installation nearest the project.

    An enabled plugin of a local marketplace needs no installation.
    """
    project = settings.project
    directory = get_claude_plugins_directory()
    installations = get_object(reader.read_object(directory, "installed_plugins.json"), "plugins")
    starts = [project.start]
    if main_checkout:
        relative_start = make_relative_posix_path(project.start, project.root)
        starts.append(os.path.normpath(os.path.join(main_checkout, relative_start)))
    entries_by_root: dict[str, dict[object, tuple[JsonObject, str]]] = {}

    def find_entry(marketplace_root: object, name: str) -> tuple[JsonObject, str] | None:
        if not isinstance(marketplace_root, str) or not is_path_string(marketplace_root):
            return None
        if marketplace_root not in entries_by_root:
            pairs = reversed(list(_iter_local_entries(reader, marketplace_root)))
            entries_by_root[marketplace_root] = {str(pair[0].get("name")): pair for pair in pairs}
        return entries_by_root[marketplace_root].get(name)

    for plugin_id in dict.fromkeys([*installations, *settings.enabled_plugins]):
        root = _find_nearest_installation(filter_objects(installations.get(plugin_id)), starts)
        name, _, marketplace = plugin_id.partition("@")
        record = get_object(reader.read_object(directory, "known_marketplaces.json"), marketplace)
        source, location = get_object(record, "source"), record.get("installLocation")
        is_local = source.get("source") in ("directory", "file")
        if not (root or is_local):
            continue
        if is_local and is_path_string(location) and os.path.isfile(str(location)):
            location = os.path.dirname(os.path.dirname(str(location)))
        entry, live_root = find_entry(location, name) or find_entry(root, name) or ({}, "")
        # Claude Code loads a plugin of a local marketplace in place, not from its cached copy.
        if is_local and live_root and reader.has_path(live_root):
            root = live_root
        if root:
            yield PluginCandidate("claude-code", root, plugin_id, entry, source)


def _find_nearest_installation(records: list[JsonObject], starts: list[str]) -> str | None:
    """Return the path of the record whose project is nearest one of `starts`, or the user's."""
    applicable_records = [
        record
        for record in records
        if is_path_string(record.get("installPath"))
        and (
            not is_path_string(project := record.get("projectPath"))
            or any(is_inside(start, os.path.realpath(str(project))) for start in starts)
        )
    ]
    if not applicable_records:
        return None
    record = max(applicable_records, key=lambda record: len(str(record.get("projectPath") or "")))
    return os.path.normpath(os.path.expanduser(str(record["installPath"])))


def iter_skillsd_plugins(
    reader: JsonReader, project: Project, main_checkout: str | None
) -> Iterator[PluginCandidate]:
    """Yield the plugins that skillsd installed: the user's, then the project's, nearest first.

    A linked worktree without an install directory uses that of its main checkout.
    """
    personal_directory = os.path.join(directories.get_claude_config_directory(), INSTALL_DIRECTORY)
    relative_directory = os.path.join(CLAUDE_DIRECTORY_NAME, INSTALL_DIRECTORY)
    checkouts = {personal_directory: ""}
    for directory in directories.iter_ancestors(project.start, project.root):
        if not is_same_path(
            path := os.path.join(directory, relative_directory), personal_directory
        ):
            checkouts[path] = project.root
    if main_checkout and not reader.has_path(project.root, relative_directory):
        checkouts.setdefault(os.path.join(main_checkout, relative_directory), main_checkout)
    for directory, checkout in checkouts.items():
        for root in _list_subdirectories(reader, directory):
            path = os.path.join(root, RECORD_PATH)
            record = reader.read_object_or_problem(path)
            plugin_id = f"{os.path.basename(root)}@skillsd"
            if isinstance(record, Problem):
                yield PluginCandidate("skillsd", root, plugin_id, checkout=checkout, defect=record)
                continue
            # A repository can commit any record, so policy does not believe its source.
            source = SKILLS_DIRECTORY_SOURCE if checkout else get_object(record, "source")
            yield PluginCandidate(
                "skillsd",
                root,
                plugin_id,
                get_object(record, "entry"),
                source,
                checkout,
                str(record.get("tag_version") or ""),
                find_newer_format(path, record, RECORD_FORMAT_VERSION),
            )
