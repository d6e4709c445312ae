"""Lists the sources of Claude Code's settings that apply to a project."""

import os
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple
lazy from glob import glob

from skillsd.format.names import CLAUDE_DIRECTORY_NAME
from skillsd.settings.trust import Project, is_trusted_root
from skillsd.system import directories
from skillsd.system.files import FileDependencies
from skillsd.system.paths import is_same_path
lazy from skillsd.settings.os_policy import list_os_policy_sources
lazy from skillsd.system.repositories import find_main_checkout

type Tier = Literal["user", "project", "local", "managed"]


class SettingsLayer(NamedTuple):
    """One source of settings."""

    path: str
    tier: Tier
    #: The directory that a rule's `/path` is relative to.
    anchor: str
    #: If true, the layer's grants are ignored and only its restrictions apply.
    restrict_only: bool = False
    #: Whether the layer's hooks may run.
    trusted: bool = True
    #: `CLAUDE_PROJECT_DIR` for its hooks, if that is not the start directory.
    project_directory: str = ""


def get_user_settings_path() -> str:
    return os.path.join(directories.get_claude_config_directory(), "settings.json")


def get_local_settings_path(project: Project) -> str:
    return _get_local_path(project.root)


def _get_local_path(directory: str) -> str:
    return os.path.join(directory, CLAUDE_DIRECTORY_NAME, "settings.local.json")


def _get_shared_path(directory: str) -> str:
    return os.path.join(directory, CLAUDE_DIRECTORY_NAME, "settings.json")


def list_parent_checkouts(
    project: Project, dependencies: FileDependencies
) -> list[tuple[str, str]]:
    """Return `(root, anchor)` for each checkout whose restrictions `project` inherits.

    Those are the enclosing repositories, such as a superproject, and the main checkout of each
    linked worktree, whose rules are anchored at the worktree. The outermost comes first.
    """
    checkouts: list[tuple[str, str]] = []
    for directory in directories.iter_ancestors(project.root):
        git_path = os.path.join(directory, ".git")
        if not dependencies.track_path(git_path, existence_only=True):
            continue
        if directory != project.root:
            if project.in_git and directories.contains_home(directory):
                break
            # A worktree inside its main checkout inherits from it once, as a worktree.
            if not any(is_same_path(directory, root) for root, _ in checkouts):
                checkouts.append((directory, directory))
        if os.path.isfile(git_path) and (
            main_checkout := find_main_checkout(git_path, dependencies)
        ):
            checkouts.append((main_checkout, directory))
    return checkouts[::-1]


def iter_layers(
    project: Project, parent_checkouts: list[tuple[str, str]], dependencies: FileDependencies
) -> Iterator[SettingsLayer]:
    """Yield each layer once, in ascending precedence. Its file may not exist."""
    user_path = get_user_settings_path()
    yield SettingsLayer(user_path, "user", directories.get_claude_config_directory())
    layers = [*_iter_inherited_layers(project, parent_checkouts), *_iter_project_layers(project)]
    for layer in {layer.path: layer for layer in layers}.values():
        if not is_same_path(layer.path, user_path):
            yield layer
    yield from _iter_managed_layers(dependencies)


def _iter_inherited_layers(
    project: Project, checkouts: list[tuple[str, str]]
) -> Iterator[SettingsLayer]:
    for root, anchor in checkouts:
        trusted = is_trusted_root(project, root) or directories.contains_home(root)
        # A worktree normally has a separate copy of the shared file, from its checked-out commit.
        if root == anchor or not os.path.exists(_get_shared_path(anchor)):
            yield SettingsLayer(_get_shared_path(root), "project", anchor, True, trusted, root)
        yield SettingsLayer(_get_local_path(root), "local", anchor, True, trusted, root)


def _iter_project_layers(project: Project) -> Iterator[SettingsLayer]:
    trusted = project.trusted
    # Claude Code reads only the start directory's shared file. Those above it may still restrict.
    for directory in reversed(list(directories.iter_ancestors(project.start, project.root))):
        restrict_only = not trusted or directory != project.start
        path = _get_shared_path(directory)
        yield SettingsLayer(path, "project", directory, restrict_only, trusted, directory)
    for directory in dict.fromkeys((project.start, project.root)):
        yield SettingsLayer(
            _get_local_path(directory), "local", directory, not trusted, trusted, directory
        )


def _iter_managed_layers(dependencies: FileDependencies) -> Iterator[SettingsLayer]:
    directory = directories.get_managed_directory()
    yield SettingsLayer(os.path.join(directory, "managed-settings.json"), "managed", directory)
    drop_in_directory = os.path.join(directory, "managed-settings.d")
    if dependencies.track_path(drop_in_directory):
        for name in sorted(glob("*.json", root_dir=drop_in_directory)):
            yield SettingsLayer(os.path.join(drop_in_directory, name), "managed", directory)
    # Claude Code's cache of server-managed settings, which skillsd cannot verify.
    paths = [os.path.join(directories.get_claude_config_directory(), "remote-settings.json")]
    if sys.platform != "linux":
        paths += list_os_policy_sources()
    for path in paths:
        yield SettingsLayer(path, "managed", directory, restrict_only=True)
