"""Identifies the files of skills that the model may not invoke."""

import os
from collections.abc import Collection, Iterable, Iterator

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.discovery import scan_location
from skillsd.catalog.locations import SKILL_DIRECTORIES
from skillsd.catalog.skill import Location, Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.format.names import CLIENT_DIRECTORY_NAMES, normalize_skill_name
from skillsd.system.directories import iter_ancestors
from skillsd.system.files import FileDependencies
from skillsd.system.paths import PathMap, is_inside, is_same_path, make_relative_posix_path
from skillsd.system.walk import DirectoryWalk

ENTRY_LIMIT = 200_000


class HiddenSkillFiles:
    """The paths hidden from the model. Create one per decision, because it caches disk state.

    `loaded_paths` contains the real paths of the skills that the model has already received,
    including those that the user invoked.
    """

    def __init__(self, snapshot: Snapshot, loaded_paths: Collection[str] = ()) -> None:
        self._snapshot, self.loaded_paths = snapshot, loaded_paths
        self._scanned_packages: set[str] = set()
        #: Nested skills that are not in the catalog, because no touched file is in their package.
        self._uncataloged_skills = PathMap[Skill]()

    def __contains__(self, path: str) -> bool:
        """Return whether the absolute `path` belongs to a hidden skill.

        Symbolic links can nest one skill in another, so the innermost skill has precedence.
        """
        for path_variant in {os.path.normpath(path), os.path.realpath(path)}:
            ancestors = list(iter_ancestors(path_variant))
            for directory in ancestors[1:]:
                self._scan_package(directory)
            if self._is_hidden_skill(
                next(filter(None, map(self._find_owning_skill, ancestors)), None)
            ):
                return True
        return False

    def iter_hidden_paths(self, root_directory: str) -> Iterator[str | None]:
        """Yield the outermost hidden files and directories under `root_directory`.

        Finally yield None if the walk exceeds `ENTRY_LIMIT`, since the result is then incomplete.
        """
        root = os.path.realpath(root_directory)
        for parent in iter_ancestors(root):
            self._scan_package(parent)
        walk = DirectoryWalk(root, ENTRY_LIMIT)
        for directory, entries in walk.iter_listings():
            if any(entry.name.lower() in CLIENT_DIRECTORY_NAMES for entry in entries):
                self._scan_package(directory)
            visible_entries = []
            for entry in entries:
                path = entry.path
                if (
                    (path in self)
                    if entry.is_symlink()
                    else self._is_hidden_skill(self._find_owning_skill(path))
                ):
                    yield path
                else:
                    visible_entries.append(entry)
            entries[:] = visible_entries  # the walk does not enter a hidden directory
        if walk.truncated:
            yield None

    def _find_owning_skill(self, path: str) -> Skill | None:
        return self._snapshot.catalog.get_derived_value(_index_catalog_paths).get(
            path
        ) or self._uncataloged_skills.get(path)

    def _is_hidden_skill(self, skill: Skill | None) -> bool:
        if skill is None or skill.real_path in self.loaded_paths:
            return False
        denial = self._snapshot.get_denial(skill, "model")
        return denial is not None and denial.state != "dormant"

    def _scan_package(self, package: str) -> None:
        """Index the nested skills of the directory `package` that are not in the catalog."""
        if package in self._scanned_packages:
            return
        self._scanned_packages.add(package)
        catalog, start = self._snapshot.catalog, self._snapshot.project.start
        for path in (os.path.join(package, name) for name in SKILL_DIRECTORIES):
            scanned_paths = (scan.location.path for scan in catalog.scans)
            if os.path.isdir(path) and not any(
                is_same_path(path, scanned) for scanned in scanned_paths
            ):
                package = catalog.search_paths.canonicalize_package(package)
                skills = scan_location(
                    Location(path, "nested", package=package), FileDependencies()
                ).skills
                # Use the names that the catalog would assign: overrides and rules match by name.
                prefix = f"{normalize_skill_name(make_relative_posix_path(package, start))}:"
                named_skills = (
                    skill.copy_with_name(prefix + skill.name)
                    if skill.name in catalog.skills
                    else skill
                    for skill in skills
                )
                self._uncataloged_skills.update(_index_skill_paths(named_skills, start).items())


def _index_catalog_paths(catalog: Catalog) -> PathMap[Skill]:
    skills = (*(entry.skill for entry in catalog.shadowed_skills), *catalog.skills.values())
    return PathMap(_index_skill_paths(skills, catalog.search_paths.settings.project.start).items())


def _index_skill_paths(skills: Iterable[Skill], start: str) -> dict[str, Skill]:
    """Index `skills` by file and directory path, both as discovered and as resolved."""
    skills_by_path = {}
    for skill in skills:
        skills_by_path[skill.path] = skills_by_path[skill.real_path] = skill
        directory, plugin = skill.directory, skill.location.plugin
        real_directory = directory if skill.real_path == skill.path else os.path.realpath(directory)
        # A skill at the root of a plugin or of the project must not hide that entire tree.
        if not (
            skill.is_command
            or (plugin and plugin.root == directory)
            or is_inside(start, real_directory)
        ):
            skills_by_path[directory] = skills_by_path[real_directory] = skill
    return skills_by_path
