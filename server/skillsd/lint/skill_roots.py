"""Determines which skills load together with a file, whether or not it is installed."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.discovery import scan_location
from skillsd.catalog.plugins.origins import PluginCandidate
from skillsd.catalog.plugins.plugin_set import load_plugin
from skillsd.catalog.plugins.reader import JsonReader, PluginLoadError
from skillsd.catalog.skill import Location, Skill
from skillsd.catalog.workspace import Workspace
from skillsd.errors import Problem
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.names import CLIENT_DIRECTORY_NAMES
from skillsd.lint.known_names import FileKind
from skillsd.lint.workspace_context import AgentLocation, WorkspaceContext
from skillsd.system import directories
from skillsd.system.files import FileDependencies, read_bytes, read_fingerprint
from skillsd.system.paths import is_inside
from skillsd.system.walk import DirectoryWalk

COMPONENT_DIRECTORY_NAMES = ("skills", "commands", "agents")
_COMMAND_MARKER_PATTERN = rb"\$ARGUMENTS|\n(?:allowed-tools|argument-hint):"
_SAMPLE_FILE_COUNT = 10


class SkillRoot(NamedTuple):
    """A directory whose skills load together.

    A `project` contains `.claude` or `.agents`. A `bundle` has the layout of a plugin.
    """

    kind: Literal["project", "bundle"]
    directory: str


class SourceFile(NamedTuple):
    """A skill, command or agent file to check, with its workspace context."""

    skill: Skill
    kind: FileKind
    workspace_context: WorkspaceContext


def has_manifest(directory: str) -> bool:
    return os.path.isfile(os.path.join(directory, ".claude-plugin", "plugin.json"))


def has_bundle_layout(directory: str, component_names: Iterable[str]) -> bool:
    """Return whether `directory`, which contains `component_names`, has a plugin's layout.

    Programs and manuals also have `commands` and `agents` directories, so those names alone are not
    sufficient.
    """
    component_names = set(component_names)
    if "skills" in component_names or (
        component_names and os.path.basename(os.path.dirname(directory)) == "plugins"
    ):
        return True
    return "commands" in component_names and _has_command_files(os.path.join(directory, "commands"))


def _has_command_files(directory: str) -> bool:
    """Return whether a sample of the Markdown files in `directory` includes a command file."""
    markdown_paths = (
        entry.path
        for entry in DirectoryWalk(directory, 200).iter_files()
        if entry.name.endswith(".md")
    )
    for path in islice(markdown_paths, _SAMPLE_FILE_COUNT):
        with suppress(OSError):
            if re.search(_COMMAND_MARKER_PATTERN, read_bytes(path, FILE_LIMIT)):
                return True
    return False


def find_skill_root(path: str) -> SkillRoot | None:
    """Return the nearest project or bundle that contains `path`, or None."""
    for directory in directories.iter_ancestors(path):
        parent, name = os.path.split(directory)
        if name in CLIENT_DIRECTORY_NAMES and directory == path:
            return SkillRoot("project", parent)
        if name in COMPONENT_DIRECTORY_NAMES and os.path.basename(parent) in CLIENT_DIRECTORY_NAMES:
            return SkillRoot("project", os.path.dirname(parent))
        if has_manifest(directory):
            return SkillRoot("bundle", directory)
        # An explicit path to a `commands` directory, or to a file in one, identifies a bundle.
        is_explicit = directory in (path, os.path.dirname(path)) and not path.lower().endswith(
            "skill.md"
        )
        if name in COMPONENT_DIRECTORY_NAMES and (
            is_explicit or has_bundle_layout(parent, _list_component_directories(parent))
        ):
            return SkillRoot("bundle", parent)
        if os.path.exists(os.path.join(directory, ".git")):
            break
    return None


def _list_component_directories(directory: str) -> list[str]:
    return [
        name for name in COMPONENT_DIRECTORY_NAMES if os.path.isdir(os.path.join(directory, name))
    ]


def build_project_context(workspace: Workspace, packages: Iterable[str]) -> WorkspaceContext:
    """Return the context of `workspace`, including the nested skills of `packages`.

    Each call creates new disk caches, which would be stale if reused and are not thread-safe.
    """
    shared_context = workspace.get_snapshot(packages).catalog.get_derived_value(WorkspaceContext)
    return shared_context.copy_without_disk_caches()


def select_start_directory(package: str, start: str) -> str:
    """Return a directory from which the skills of `package` load, preferring `start`."""
    root = directories.find_git_root(package) or package
    is_same_project = (directories.find_git_root(start) or start) == root
    if is_same_project and (is_inside(package, start) or is_inside(start, package)):
        return start
    return root


def build_bundle_context(
    directory: str, parent_context: WorkspaceContext
) -> tuple[WorkspaceContext, list[Problem]]:
    """Return the context of the bundle in `directory`, and its plugin's load problems."""
    search_paths, problems = parent_context.catalog.search_paths, []
    locations: list[Location] = []
    agents = [AgentLocation(os.path.join(directory, "agents"), "extra")]
    if has_manifest(directory):
        reader = JsonReader(FileDependencies())
        try:
            candidate = PluginCandidate("inline", directory)
            components = load_plugin(reader, search_paths.settings, candidate)
        except PluginLoadError as error:
            reader.problems.append(error.problem)
        else:
            locations, plugin = components.locations, components.plugin
            agents = [AgentLocation(path, "plugin", plugin) for path in plugin.agent_paths]
        problems = [problem for problem in reader.problems if is_inside(problem.path, directory)]
    if not locations:
        locations = [Location(os.path.join(directory, "skills"), "extra")]
        # Other clients, such as .opencode, use different formats for commands and agents.
        if os.path.basename(directory).startswith("."):
            agents = []
        else:
            locations.append(Location(os.path.join(directory, "commands"), "extra", "commands"))
    return _build_uninstalled_context(locations, parent_context, agents), problems


def build_standalone_context(
    skill_directories: Iterable[str], parent_context: WorkspaceContext
) -> WorkspaceContext:
    """Return a context for `skill_directories`, which belong to no project or bundle."""
    return _build_uninstalled_context(
        [Location(directory, "extra") for directory in skill_directories], parent_context, []
    )


def _build_uninstalled_context(
    locations: list[Location], parent_context: WorkspaceContext, agents: list[AgentLocation]
) -> WorkspaceContext:
    dependencies = FileDependencies()
    scans = [scan_location(location, dependencies) for location in locations]
    return WorkspaceContext(
        Catalog(parent_context.catalog.search_paths, scans), parent_context, agents
    )


def create_placeholder_skill(path: str, kind: FileKind) -> Skill:
    """Return a `Skill` for `path`, a file that is unsaved or outside every search location."""
    directory, name = os.path.split(path)
    location = Location(directory, "extra", "skills" if kind == "skill" else "commands")
    name = os.path.basename(directory) if kind == "skill" else name.removesuffix(".md")
    return Skill(name, path, path, location, read_fingerprint(path) or 0)


def resolve_source_file(path: str, kind: FileKind, parent_context: WorkspaceContext) -> SourceFile:
    """Return the skill and context of `path`, for an editor whose workspace is `parent_context`."""
    if skill := parent_context.catalog.skills_by_path.get(path):
        return SourceFile(skill, kind, parent_context)
    skill_root = find_skill_root(path)
    if skill_root and skill_root.kind == "project":
        start = select_start_directory(skill_root.directory, parent_context.project.start)
        workspace_context = (
            parent_context
            if start == parent_context.project.start
            else build_project_context(Workspace(start), [skill_root.directory])
        )
    elif skill_root:
        workspace_context = build_bundle_context(skill_root.directory, parent_context)[0]
    else:
        workspace_context = build_standalone_context(
            [os.path.dirname(path)] if kind == "skill" else [], parent_context
        )
    catalog_skill = workspace_context.catalog.skills_by_path.get(
        path
    ) or workspace_context.catalog.skills_by_path.get(os.path.realpath(path))
    return SourceFile(
        catalog_skill or create_placeholder_skill(path, kind), kind, workspace_context
    )
