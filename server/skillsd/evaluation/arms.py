"""Builds the two arms of a subject: its current files, and those without it or at a git ref."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from skillsd.catalog.discovery import LocationScan, scan_location
from skillsd.catalog.locations import SearchPaths
from skillsd.catalog.skill import Location
from skillsd.catalog.workspace import Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.evaluation.cases import Subject
from skillsd.evaluation.file_sets import (
    FileSet,
    FileSetHasher,
    copy_files,
    export_git_directory,
    list_files,
    prefix_paths,
    resolve_git_ref,
)
from skillsd.evaluation.runner import Arm
from skillsd.system.directories import STATE_ROOT, find_git_root
from skillsd.system.files import FileDependencies
from skillsd.system.paths import is_inside, make_relative_posix_path


class StagedArm(NamedTuple):
    arm: Arm
    #: Identifies the content of the arm.
    digest: str
    #: The names of the arm's skills and commands that belong to the subject.
    tested_names: frozenset[str]
    #: Maps each MCP server of the arm's plugins to its qualified name.
    server_names: Mapping[str, str]


class ArmWorkspace(Workspace):
    """A workspace that has only the skills of `arm`. They cannot change, so it scans once."""

    def __init__(self, start: str, arm: Arm, is_trusted: bool) -> None:
        super().__init__(start, [arm.skills_directory], arm.plugin_roots)
        self._arm_root, self._untrusted_root = arm.root, "" if is_trusted else arm.root

    def _create_search_paths(self) -> SearchPaths:
        search_paths = super()._create_search_paths()
        search_paths.dependencies = FileDependencies()  # a run must not change its own settings
        return search_paths

    def _refresh_scans(self, locations: list[Location]) -> list[LocationScan]:
        if not self._scans:
            arm_locations = (
                location._replace(untrusted_root=self._untrusted_root)
                for location in locations
                if is_inside(location.path, self._arm_root)
            )
            self._scans = {
                location: scan_location(location, FileDependencies(), None)
                for location in arm_locations
            }
        return list(self._scans.values())


class ArmBuilder:
    """Copies subjects into `directory`, without the `definition_paths` of their cases."""

    def __init__(self, directory: str, definition_paths: Collection[str], git_ref: str) -> None:
        self._directory, self._definition_paths = directory, definition_paths
        self._git_ref = git_ref
        self._hasher = FileSetHasher()
        self._list_current_files = cache(
            lambda root, source_root: list_files(root, source_root, definition_paths)
        )

    def stage_arms(self, subject: Subject) -> tuple[StagedArm, StagedArm]:
        """Return the arm with `subject` and the baseline arm. Pass each to `delete_arm`."""
        roots = subject.plugin_roots or (subject.skill_directory,)
        files: dict[str, str] = {}
        for root in roots:
            root_files = self._list_current_files(root, subject.source_root)
            files |= prefix_paths(_get_staged_path(subject, root), root_files)
        prefixes = tuple(
            f"{_get_staged_path(subject, path)}/" for path in subject.tested_directories
        )
        baseline_files = {
            path: file
            for path, file in files.items()
            if not path.startswith(prefixes)
            # A link elsewhere in the plugin would provide the same content.
            and not any(is_inside(file, directory) for directory in subject.tested_directories)
        }
        for directory in subject.tested_directories if self._git_ref else ():
            old_files = self._list_files_at_ref(directory)
            baseline_files |= prefix_paths(_get_staged_path(subject, directory), old_files)
        return self._stage_files(subject, files), self._stage_files(subject, baseline_files)

    def delete_arm(self, staged_arm: StagedArm) -> None:
        shutil.rmtree(staged_arm.arm.root, ignore_errors=True)

    def _list_files_at_ref(self, directory: str) -> FileSet:
        commit = resolve_git_ref(directory, self._git_ref)
        output_root = tempfile.mkdtemp(dir=self._directory)
        exported_directory = export_git_directory(directory, commit, output_root)
        if not os.path.isdir(exported_directory):
            message = (
                f"{directory} does not exist at {self._git_ref!r:.100}. "
                "Omit `--against` to compare with no skill."
            )
            raise SkillsdError(ErrorCode.NOT_FOUND, message)
        repository = find_git_root(directory) or directory
        excluded_paths = {
            os.path.normpath(os.path.join(output_root, make_relative_posix_path(path, repository)))
            for path in self._definition_paths
            if is_inside(path, directory)
        }
        return list_files(exported_directory, output_root, excluded_paths)

    def _stage_files(self, subject: Subject, files: FileSet) -> StagedArm:
        root = tempfile.mkdtemp(prefix="", dir=self._directory)
        os.mkdir(skills_directory := os.path.join(root, "skills"))
        copy_files(files, root)

        def get_path(source: str) -> str:
            return os.path.normpath(os.path.join(root, _get_staged_path(subject, source)))

        plugin_roots = tuple(filter(os.path.isdir, map(get_path, subject.plugin_roots)))
        arm = Arm(root, skills_directory, plugin_roots, {}, {})
        with STATE_ROOT.set(os.path.join(self._directory, "state")):
            catalog = ArmWorkspace(root, arm, True).get_snapshot().catalog
            catalog.load_metadata()
        for plugin in catalog.search_paths.plugins.inactive_plugins:
            if is_inside(plugin.root, root):
                message = f"The plugin `{plugin.id}` does not load: {plugin.reason}"
                raise SkillsdError(ErrorCode.INVALID_SKILL, message)
        skills = catalog.skills.values()
        tested_paths = list(map(get_path, subject.tested_directories))
        directories = {skill.name: skill.directory for skill in skills if not skill.is_command}
        names = {alias: owners[0].name for alias, owners in catalog.aliases.items()}
        names |= {name: name for name in catalog.skills}
        tested_skills = [
            skill for skill in skills if any(is_inside(skill.path, path) for path in tested_paths)
        ]
        if subject.skill_directory and tested_skills and tested_skills[0].metadata.error:
            message = f"The skill {subject.skill_directory} does not load: "
            raise SkillsdError(ErrorCode.INVALID_SKILL, message + tested_skills[0].metadata.error)
        return StagedArm(
            arm._replace(skill_directories=directories, skill_names=names),
            self._hasher.hash_files(files),
            frozenset(skill.name for skill in tested_skills),
            {
                server.name: f"plugin:{components.plugin.name}:{server.name}"
                for components in catalog.search_paths.plugins.components
                if is_inside(components.plugin.root, root)
                for server in components.mcp_servers
            },
        )


def _get_staged_path(subject: Subject, directory: str) -> str:
    """Return the path in an arm of `directory`, which is a plugin root or the skill's directory."""
    if not subject.plugin_roots:
        return f"skills/{os.path.basename(directory)}"
    is_root = directory in subject.plugin_roots
    root = directory if is_root else subject.plugin_roots[0]
    path = f"plugins/{subject.plugin_roots.index(root)}/{os.path.basename(root)}"
    return path if is_root else f"{path}/{make_relative_posix_path(directory, root)}"
