"""The directories that are scanned for skills, in the order that resolves name conflicts."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import get_args

from skillsd.catalog.plugins import origins
from skillsd.catalog.plugins.origins import PluginCandidate
from skillsd.catalog.plugins.plugin_set import PluginSet
from skillsd.catalog.plugins.reader import JsonReader
from skillsd.catalog.skill import Location, Scope
from skillsd.errors import Problem
from skillsd.format.names import CLAUDE_DIRECTORY_NAME, CLIENT_DIRECTORY_NAMES
from skillsd.settings.client_directories import (
    OTHER_CLIENT_DIRECTORY_NAMES,
    list_personal_skill_directories,
)
from skillsd.settings.layers import Settings, resolve_directory
from skillsd.settings.trust import find_project_repository, find_project_root, is_trusted_root
from skillsd.system import directories
from skillsd.system.files import FileDependencies
from skillsd.system.paths import (
    canonicalize_path,
    is_inside,
    is_same_path,
    make_relative_posix_path,
)
from skillsd.system.repositories import find_owning_checkout
lazy from skillsd.system.globs import GitIgnore

SKILL_DIRECTORIES = tuple(os.path.join(name, "skills") for name in CLIENT_DIRECTORY_NAMES)
_COMMANDS_DIRECTORY = os.path.join(CLAUDE_DIRECTORY_NAME, "commands")
_SCOPES = get_args(Scope)


def _get_precedence(location: Location) -> tuple[int, int]:
    """Return the sort key of `location`.

    Skills precede commands, which precede other clients' skills, except that `enterprise` is always
    first and `bundled` always last. A name thus resolves as it does in Claude Code.
    """
    tier = 3 if location.is_other_client else 2 if location.content_kind == "commands" else 1
    return {"enterprise": 0, "bundled": 4}.get(location.scope, tier), _SCOPES.index(location.scope)


class SearchPaths:
    """The settings and locations for one start directory, valid until `dependencies` change.

    `plugin_roots` are the plugins that a scan has found in skills directories.
    """

    def __init__(
        self,
        start: str,
        dirs: Sequence[str],
        plugin_dirs: Sequence[str],
        plugin_roots: Sequence[str] = (),
    ) -> None:
        self.dependencies = FileDependencies()
        self.settings = Settings(start, self.dependencies)
        self.dirs, self.plugin_dirs = dirs, plugin_dirs
        #: The main checkout, if the project is a linked worktree.
        self.main_checkout = find_owning_checkout(self.settings.project.root, self.dependencies)
        reader = JsonReader(self.dependencies)
        self.plugins = PluginSet(
            reader,
            self.settings,
            self._iter_plugin_candidates(reader, plugin_roots),
            self._find_plugin_untrusted_root,
        )
        extra_directories = [*self.settings.extra_dirs, *dirs]
        self.problems = [*self.settings.problems, *self.settings.warnings, *self.plugins.problems]
        self.problems += [
            Problem(path, "The skills directory does not exist. Create it, or correct the path.")
            for path in extra_directories
            if not self.dependencies.track_path(path, existence_only=True)
        ]
        self.locations = list(
            dict.fromkeys(
                sorted(self._iter_static_locations(extra_directories), key=_get_precedence)
            )
        )
        self._ignored_by_package: dict[str, bool] = {}

    def _iter_plugin_candidates(
        self, reader: JsonReader, plugin_roots: Sequence[str]
    ) -> Iterator[PluginCandidate]:
        """Yield every plugin directory, in descending precedence."""
        project = self.settings.project
        for directory in dict.fromkeys(
            [*self.plugin_dirs, *origins.list_environment_plugin_directories()]
        ):
            yield from origins.iter_inline_plugins(reader, directory)
        yield from origins.iter_claude_plugins(reader, self.settings, self.main_checkout)
        personal_directory = os.path.join(directories.get_claude_config_directory(), "skills")
        for root in plugin_roots:
            if is_inside(root, personal_directory):
                checkout = ""
            else:
                checkout = (
                    project.root if is_inside(root, project.root) else self.main_checkout or ""
                )
            yield PluginCandidate(
                "skills-dir",
                root,
                marketplace_source=origins.SKILLS_DIRECTORY_SOURCE,
                checkout=checkout,
            )
        # Last, because Claude Code loads all the others itself, and must not get a second copy.
        yield from origins.iter_skillsd_plugins(reader, project, self.main_checkout)

    def _find_plugin_untrusted_root(self, candidate: PluginCandidate) -> str:
        is_in_repository = self.is_in_repository(candidate.root)
        checkout = candidate.checkout or (self.settings.project.root if is_in_repository else "")
        return "" if not checkout or self.is_checkout_trusted(checkout) else checkout

    def is_checkout_trusted(self, root: str) -> bool:
        """Return whether the project is trusted, and so is `root` if it is another directory."""
        project = self.settings.project
        return project.trusted and (root == project.root or is_trusted_root(project, root))

    def list_borrowed_directories(self, name: str) -> list[tuple[str, str]]:
        """Return `(path, checkout)` for each `name` directory that another checkout supplies.

        `name` is relative to a checkout, as `.claude/skills` is. A linked worktree that lacks it
        uses the main checkout's. Directories that `settings.local.json` adds come after that.
        """
        project, track_path = self.settings.project, self.dependencies.track_path
        paths = []
        if self.main_checkout and not track_path(
            os.path.join(project.root, name), existence_only=True
        ):
            paths.append((os.path.join(self.main_checkout, name), self.main_checkout))
        for layer, item in self.settings.get_items("permissions.additionalDirectories"):
            directory = os.path.realpath(resolve_directory(project.start, item))
            if layer.tier == "local" and not is_inside(directory, project.root):
                paths.append((os.path.join(directory, name), find_project_root(directory)))
        return paths

    def _iter_borrowed_locations(self) -> Iterator[Location]:
        for name in (*SKILL_DIRECTORIES, _COMMANDS_DIRECTORY):
            for path, checkout in self.list_borrowed_directories(name):
                yield Location(
                    path,
                    "project" if checkout == self.main_checkout else "extra",
                    "commands" if name == _COMMANDS_DIRECTORY else "skills",
                    untrusted_root="" if self.is_checkout_trusted(checkout) else checkout,
                )

    def _iter_static_locations(self, extra_directories: list[str]) -> Iterator[Location]:
        """Yield the locations that do not depend on the touched files."""
        settings, project = self.settings, self.settings.project
        managed_directory = os.path.join(directories.get_managed_directory(), CLAUDE_DIRECTORY_NAME)
        if os.environ.get("CLAUDE_CODE_DISABLE_POLICY_SKILLS") != "1":
            yield Location(os.path.join(managed_directory, "skills"), "enterprise")
            yield Location(os.path.join(managed_directory, "commands"), "enterprise", "commands")
        if not settings.is_restricted_to_plugins("skills"):
            yield Location(
                os.path.join(directories.get_claude_config_directory(), "skills"), "personal"
            )
            yield Location(
                os.path.join(directories.get_home_directory(), SKILL_DIRECTORIES[1]), "personal"
            )
            yield Location(
                os.path.join(directories.get_claude_config_directory(), "commands"),
                "personal",
                "commands",
            )
            for directory in directories.iter_ancestors(project.start, project.root):
                for name in SKILL_DIRECTORIES:
                    yield self._apply_project_trust(
                        Location(os.path.join(directory, name), "project")
                    )
                commands_directory = os.path.join(directory, _COMMANDS_DIRECTORY)
                yield self._apply_project_trust(Location(commands_directory, "project", "commands"))
            yield from self._iter_other_client_locations()
            for root in filter(None, (project.root, self.main_checkout)):
                yield Location(directories.get_agent_skills_directory(root), "agent")
            yield Location(directories.get_agent_skills_directory(), "agent")
            yield from (
                self._apply_repository_trust(Location(path, "extra"))
                for path in reversed(extra_directories)
            )
            yield from self._iter_borrowed_locations()
        yield from self.plugins.locations
        disabled_by_variable = os.environ.get("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS") == "1"
        if not (settings.is_switch_on("disableBundledSkills") or disabled_by_variable):
            yield Location(directories.get_bundled_skills_directory(), "bundled")

    def _iter_other_client_locations(self) -> Iterator[Location]:
        """Yield the existing skills directories of other clients, and track the absent ones."""
        project, track_path = self.settings.project, self.dependencies.track_path
        for path in list_personal_skill_directories():
            if track_path(path, existence_only=True):
                yield Location(path, "personal", is_other_client=True)
        for directory in directories.iter_ancestors(project.start, project.root):
            for name in OTHER_CLIENT_DIRECTORY_NAMES:
                if track_path(path := os.path.join(directory, name, "skills"), existence_only=True):
                    yield self._apply_project_trust(Location(path, "project", is_other_client=True))

    def _apply_project_trust(self, location: Location) -> Location:
        """Return `location`, marked as untrusted unless the project is trusted."""
        project = self.settings.project
        return location if project.trusted else location._replace(untrusted_root=project.root)

    def _apply_package_trust(self, location: Location) -> Location:
        """Return the nested `location`, marked as untrusted unless its root is trusted.

        A repository inside the project must be trusted separately, as must every package below a
        home directory.
        """
        project = self.settings.project
        root = find_project_repository(location.package)
        if root is None:
            root = location.package if directories.contains_home(project.root) else project.root
        if is_same_path(root, project.root) or not project.trusted:
            return self._apply_project_trust(location)
        trusted = is_trusted_root(project, root)
        return location if trusted else location._replace(untrusted_root=root)

    def _apply_repository_trust(self, location: Location) -> Location:
        """Apply the project's trust state to `location` if it is in the project's repository.

        Configuring a directory of a checkout as a location does not make it trusted.
        """
        return (
            self._apply_project_trust(location)
            if self.is_in_repository(location.path)
            else location
        )

    def is_in_repository(self, path: str) -> bool:
        """Return whether `path` is in the project's repository, unless that is a home directory."""
        project = self.settings.project
        return (
            project.in_git
            and (is_inside(path, project.root) or is_inside(os.path.realpath(path), project.root))
            and not directories.contains_home(project.root)
        )

    def list_locations(self, files: Iterable[str]) -> list[Location]:
        """Return all locations by precedence, including those of packages that contain `files`."""
        if self.settings.is_restricted_to_plugins("skills"):
            return self.locations
        start = self.settings.project.start
        packages: set[str] = set()
        for file in files:
            if not is_inside(file, start):
                continue
            for directory in directories.iter_ancestors(file):
                if directory in packages or is_same_path(directory, start):
                    break
                packages.add(directory)
        packages = {
            self.canonicalize_package(package)
            for package in packages
            if any(os.path.isdir(os.path.join(package, name)) for name in SKILL_DIRECTORIES)
        }
        nested_locations = [
            self._apply_package_trust(Location(path, "nested", package=package))
            for package in sorted(
                packages, key=lambda directory: (directory.count(os.sep), directory)
            )
            for name in SKILL_DIRECTORIES
            if os.path.isdir(path := os.path.join(package, name))
            and not self.is_package_ignored(package)
        ]
        return (
            sorted([*self.locations, *nested_locations], key=_get_precedence)
            if nested_locations
            else self.locations
        )

    def canonicalize_package(self, package: str) -> str:
        """Return the canonical path of the directory `package`, which qualified names use."""
        start = self.settings.project.start
        if not is_inside(package, start):
            return package
        relative_path = make_relative_posix_path(canonicalize_path(package), start)
        return os.path.normpath(os.path.join(start, relative_path))

    def is_package_ignored(self, package: str) -> bool:
        """Return whether git ignores the directory `package`, and track the ignore files."""
        if package not in self._ignored_by_package:
            root = self.settings.project.root
            for path in self._git_ignore.list_shared_files():
                self.dependencies.track_path(path)
            for directory in directories.iter_ancestors(os.path.dirname(package), root):
                self.dependencies.track_path(os.path.join(directory, ".gitignore"))
            self._ignored_by_package[package] = self._git_ignore.is_path_ignored(package)
        return self._ignored_by_package[package]

    @cached_property
    def _git_ignore(self) -> GitIgnore:
        return GitIgnore(self.settings.project.root)
