"""Discovers the skill, command and agent files at or under a list of paths."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from skillsd.catalog.discovery import InvalidSkillEntry, LocationScan
from skillsd.catalog.locations import SearchPaths
from skillsd.catalog.workspace import Workspace
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.names import CLIENT_DIRECTORY_NAMES, SKILL_FILE_NAME, is_skill_file_name
from skillsd.lint import skill_roots
from skillsd.lint.skill_roots import COMPONENT_DIRECTORY_NAMES, SkillRoot, SourceFile
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.system import directories
from skillsd.system.files import read_bytes
from skillsd.system.log import log_debug
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.walk import DirectoryWalk, Entry, has_excluded_name
lazy from skillsd.render.hooks.report import list_broken_guards
lazy from skillsd.system.globs import GitIgnore, compile_matcher

_DIRECTORY_LIMIT = 500_000
#: The limit applies to directories, so the number of files is unrestricted.
_ENTRY_LIMIT = sys.maxsize - 1


class FileDiscovery:
    """The files to check under `paths`, and the load problems among them.

    `paths` are absolute. `exclude` contains gitignore patterns relative to the project root.
    """

    def __init__(
        self,
        workspace: Workspace,
        search_paths: SearchPaths,
        paths: Sequence[str],
        exclude: Sequence[str],
    ) -> None:
        self.sources: list[SourceFile] = []
        #: Files and directories that are intended as skills or plugins but fail to load.
        self.problems: list[Problem] = []
        self._workspace, self._paths = workspace, paths
        self._search_paths = search_paths
        self._skill_roots: dict[SkillRoot, None] = {}
        self._standalone_skills_by_parent: dict[str, list[str]] = defaultdict(list)
        self._added_paths: set[str] = set()
        self._ignore_matchers: dict[str, Callable[[str], bool]] = {}
        self._exclude_patterns = tuple(exclude)
        self._requested_files = {path for path in paths if not os.path.isdir(path)}
        self._requested_prefixes = tuple(
            path.rstrip(os.sep) + os.sep for path in paths if path not in self._requested_files
        )
        for path in paths:
            self._discover_path(path)
        self._collect_sources()
        log_debug(
            "check.discovered",
            paths=paths,
            file_count=len(self.sources),
            problem_count=len(self.problems),
        )

    def _discover_path(self, path: str) -> None:
        """Record the skill roots at, above or under `path`, unless it is in a search location."""
        if any(is_inside(path, location.path) for location in self._search_paths.locations):
            return
        skill_root = skill_roots.find_skill_root(path)
        if skill_root:
            self._skill_roots[skill_root] = None
        if path not in self._requested_files and not (
            skill_root and _is_in_component_directory(path, skill_root)
        ):
            self._walk_directory(path)

    def _walk_directory(self, root: str) -> None:
        """Record the skills and skill roots under `root`, skipping installed and ignored ones."""
        installed_paths = {location.path for location in self._search_paths.locations}
        directory_count = 1
        for directory, entries in DirectoryWalk(root, _ENTRY_LIMIT).iter_listings():
            entries[:] = [
                entry
                for entry in self._classify_directory(directory, entries)
                if entry.name in CLIENT_DIRECTORY_NAMES
                or not (
                    entry.path in installed_paths or self._is_ignored_directory(entry.path, root)
                )
            ]
            directory_count += len(entries)
            if directory_count > _DIRECTORY_LIMIT:
                message = (
                    f"The search of {root} exceeded the limit of {_DIRECTORY_LIMIT:,} directories. "
                    "Pass a path that contains fewer directories."
                )
                raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)

    def _classify_directory(self, directory: str, entries: list[Entry]) -> list[Entry]:
        """Record `directory` if it is a skill or a skill root. Return subdirectories to search."""
        subdirectories = {
            entry.name: entry
            for entry in entries
            if entry.is_dir(follow_symlinks=False) and not has_excluded_name(entry)
        }
        is_plugin = ".claude-plugin" in subdirectories and skill_roots.has_manifest(directory)
        if not is_plugin and any(is_skill_file_name(entry.name) for entry in entries):
            self._standalone_skills_by_parent[os.path.dirname(directory)].append(directory)
            return []
        if os.path.basename(directory) in CLIENT_DIRECTORY_NAMES:
            self._skill_roots[SkillRoot("project", os.path.dirname(directory))] = None
            return []
        # A client directory may be a symbolic link, which the walk does not enter.
        if any(
            entry.name in CLIENT_DIRECTORY_NAMES and entry.is_symlink() and os.path.isdir(entry)
            for entry in entries
        ):
            self._skill_roots[SkillRoot("project", directory)] = None
        if is_plugin or skill_roots.has_bundle_layout(
            directory, subdirectories.keys() & COMPONENT_DIRECTORY_NAMES
        ):
            self._skill_roots[SkillRoot("bundle", directory)] = None
            return [
                entry
                for name, entry in subdirectories.items()
                if name not in COMPONENT_DIRECTORY_NAMES
            ]
        return list(subdirectories.values())

    def _is_ignored_directory(self, directory: str, walk_root: str) -> bool:
        """Return whether git ignores `directory` but does not ignore `walk_root`."""
        if walk_root not in self._ignore_matchers:
            git_root = directories.find_git_root(walk_root)
            is_ignored = GitIgnore(git_root).is_path_ignored if git_root else None
            # A directory that was requested explicitly is checked even if git ignores it.
            self._ignore_matchers[walk_root] = (
                is_ignored if is_ignored and not is_ignored(walk_root) else lambda _: False
            )
        return self._ignore_matchers[walk_root](directory)

    def _collect_sources(self) -> None:
        """Fill `sources` and `problems` from the catalog of each discovered skill root."""
        start = self._workspace.start
        packages: dict[str, list[str]] = {start: []}
        for kind, directory in self._skill_roots:
            if kind == "project" and directory != directories.get_home_directory():
                packages.setdefault(
                    skill_roots.select_start_directory(directory, start), []
                ).append(directory)
        parent_context = skill_roots.build_project_context(self._workspace, packages.pop(start))
        self._add_sources(parent_context)
        for other_start, nested_directories in packages.items():
            self._add_sources(
                skill_roots.build_project_context(Workspace(other_start), nested_directories)
            )
        uninstalled_contexts = []
        for kind, directory in self._skill_roots:
            if kind == "bundle":
                workspace_context, problems = skill_roots.build_bundle_context(
                    directory, parent_context
                )
                uninstalled_contexts.append(workspace_context)
                self.problems += [
                    problem for problem in problems if self._is_requested_path(problem.path)
                ]
        uninstalled_contexts += [
            skill_roots.build_standalone_context(siblings, parent_context)
            for siblings in self._standalone_skills_by_parent.values()
        ]
        # Check a skill in its real directory, not in a directory of links for another client.
        for workspace_context in sorted(uninstalled_contexts, key=_has_symlinked_skill):
            self._add_sources(workspace_context)
        self._add_uncatalogued_skills(parent_context)
        problems = list(self._search_paths.problems)
        if self._search_paths.settings.get_values("hooks"):
            problems += list_broken_guards(parent_context.catalog)
        self.problems += [problem for problem in problems if self._is_requested_path(problem.path)]
        self.problems = list(dict.fromkeys(self.problems))

    def _add_uncatalogued_skills(self, parent_context: WorkspaceContext) -> None:
        """Add the requested skills that are in no catalog, such as a skill inside another skill."""
        for path in self._paths:
            if path not in self._requested_files:
                path = os.path.join(path, SKILL_FILE_NAME)
            if path in self._added_paths or not is_skill_file_name(os.path.basename(path)):
                continue
            if os.path.isfile(path) and all(problem.path != path for problem in self.problems):
                self._add_sources(
                    skill_roots.build_standalone_context([os.path.dirname(path)], parent_context)
                )

    def _add_sources(self, workspace_context: WorkspaceContext) -> None:
        """Add the requested files and problems of `workspace_context`, each real file once."""
        added_paths, is_requested = self._added_paths, self._is_requested_path
        for scan in workspace_context.catalog.scans:
            has_commands = scan.location.content_kind == "commands"
            for skill in scan.skills:
                if skill.real_path not in added_paths and (
                    is_requested(skill.path) or is_requested(skill.real_path)
                ):
                    added_paths.add(skill.real_path)
                    added_paths.add(skill.path)
                    self.sources.append(
                        SourceFile(skill, "command" if has_commands else "skill", workspace_context)
                    )
            invalid_entries = (
                entry
                for entry in scan.invalid_entries
                if is_requested(entry.path) and _is_intended_as_skill(entry, scan)
            )
            self.problems += [
                Problem(invalid_entry.path, invalid_entry.reason)
                for invalid_entry in invalid_entries
            ]
        for agent in workspace_context.iter_agent_files():
            if is_requested(agent.path) and agent.path not in added_paths:
                added_paths.add(agent.path)
                self.sources.append(SourceFile(agent, "agent", workspace_context))

    def _is_requested_path(self, path: str) -> bool:
        is_included = path.startswith(self._requested_prefixes) or path in self._requested_files
        return is_included and not (self._exclude_patterns and self._exclude_matcher(path))

    @cached_property
    def _exclude_matcher(self) -> Callable[[str], bool]:
        matches, root = (
            compile_matcher(self._exclude_patterns),
            self._search_paths.settings.project.root,
        )
        return lambda path: (
            is_inside(path, root) and bool(matches(make_relative_posix_path(path, root)))
        )

    def iter_unchecked_paths(self) -> Iterator[str]:
        """Yield each requested file that is not a skill, command or agent."""
        known_paths = self._added_paths | {problem.path for problem in self.problems}
        return (
            path
            for path in self._paths
            if path in self._requested_files
            and path not in known_paths
            and self._is_requested_path(path)
        )


def _has_symlinked_skill(workspace_context: WorkspaceContext) -> bool:
    return any(
        skill.path != skill.real_path
        for scan in workspace_context.catalog.scans
        for skill in scan.skills
    )


def _is_in_component_directory(path: str, skill_root: SkillRoot) -> bool:
    """Return whether `skill_root` is a project, or has `path` in a component directory."""
    return skill_root.kind == "project" or any(
        is_inside(path, os.path.join(skill_root.directory, name))
        for name in COMPONENT_DIRECTORY_NAMES
    )


def _is_intended_as_skill(invalid_entry: InvalidSkillEntry, scan: LocationScan) -> bool:
    """Return whether `invalid_entry` appears to be intended as a skill.

    A directory that is merely named `skills` may contain a program's source code.
    """
    if scan.location.scope == "extra" and not scan.skills:
        return False
    if (
        invalid_entry.is_certain
        or not invalid_entry.path.endswith(".md")
        or scan.location.scope == "extra"
    ):
        return invalid_entry.is_certain
    try:
        head = read_bytes(invalid_entry.path, 1 << 20)[:4096].removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return False
    return head.startswith(b"---") and b"\ndescription:" in head
