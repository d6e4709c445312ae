"""Install targets: the directories that skills are installed into, each with its lock file."""

import os
from typing import NamedTuple

from skillsd.catalog.plugins.layout import INSTALL_DIRECTORY
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import CLAUDE_DIRECTORY_NAME, CLIENT_DIRECTORY_NAMES
from skillsd.install.lockfile import LOCK_FILE_NAME
from skillsd.settings.client_directories import (
    OTHER_CLIENT_DIRECTORY_NAMES,
    list_personal_skill_directories,
)
from skillsd.settings.trust import Project
from skillsd.system import directories
from skillsd.system.paths import is_inside, make_relative_posix_path
lazy from skillsd.install.sources.specifier import quote_shell_argument


class InstallTarget(NamedTuple):
    scope: str
    directory: str
    lock_path: str
    #: The project root if the project is untrusted. Every written path must resolve inside it.
    untrusted_root: str = ""
    #: For a directory of plugins, the skills directory that shares its lock file.
    skills_directory: str = ""

    @property
    def holds_plugins(self) -> bool:
        return bool(self.skills_directory)

    @property
    def plugin_directory(self) -> str:
        return os.path.join(os.path.dirname(self.directory), INSTALL_DIRECTORY)

    def get_plugin_target(self) -> InstallTarget:
        """Return the target for the plugins in this target's lock file."""
        self.check_confined(self.plugin_directory)
        return self._replace(directory=self.plugin_directory, skills_directory=self.directory)

    @property
    def base_directory(self) -> str:
        """The directory against which relative paths in the lock file are resolved."""
        return os.path.dirname(self.lock_path)

    def format_command(self, command: str, *arguments: object) -> str:
        """Return the shell command that runs `command` with `arguments` on this target."""
        words = ["skillsd", command, *(quote_shell_argument(str(value)) for value in arguments)]
        return " ".join([*words, "--global"] if self.scope == "personal" else words)

    def format_remove_command(self, name: str) -> str:
        return self.format_command("plugin remove" if self.holds_plugins else "remove", name)

    def list_client_directories(self) -> dict[str, str]:
        """Return each client's skills directory in this scope, by its name in the lock file."""
        if self.scope == "project":
            names = (*CLIENT_DIRECTORY_NAMES, *OTHER_CLIENT_DIRECTORY_NAMES)
            return {
                f"{name}/skills": os.path.join(self.base_directory, name, "skills")
                for name in names
            }
        home = directories.get_home_directory()
        shared_directory = os.path.join(home, ".agents", "skills")
        return {
            f"~/{make_relative_posix_path(path, home)}" if is_inside(path, home) else path: path
            for path in (self.directory, shared_directory, *list_personal_skill_directories())
        }

    def resolve_client_directory(self, label: str) -> str:
        """Return the path of the skills directory that the lock file calls `label`."""
        paths = self.list_client_directories()
        if label not in paths:
            raise SkillsdError(
                ErrorCode.INVALID_LOCK,
                f'{self.lock_path}: a directory in "imports" must be one of {", ".join(paths)}; '
                f"got {label[:100]!r}. Correct or remove the entry.",
            )
        self.check_confined(paths[label])
        return paths[label]

    def check_confined(self, path: str) -> None:
        """Raise `unsafe-link` if `path` resolves outside `untrusted_root`."""
        root = self.untrusted_root
        if root and not is_inside(real_path := os.path.realpath(path), root):
            raise SkillsdError(
                ErrorCode.UNSAFE_LINK,
                f"{path} resolves to {real_path}, outside the untrusted project {root}. "
                "Run `skillsd trust` if that is intended.",
            )


def get_personal_install_target() -> InstallTarget:
    config_directory = directories.get_claude_config_directory()
    return InstallTarget(
        "personal",
        os.path.join(config_directory, "skills"),
        os.path.join(config_directory, LOCK_FILE_NAME),
    )


def get_agent_install_target() -> InstallTarget:
    return InstallTarget(
        "agent",
        directories.get_agent_skills_directory(),
        os.path.join(directories.get_data_directory(), LOCK_FILE_NAME),
    )


def get_project_install_target(
    project: Project, base_directory: str | None = None
) -> InstallTarget:
    """Return the install target for the nearest lock file of `project`, or else for its root.

    `base_directory` overrides the directory of the lock file.
    Raises `unsafe-link` if the project is untrusted and the target resolves outside it.
    """
    ancestors = directories.iter_ancestors(project.start, project.root)
    base_directory = base_directory or next(
        (
            ancestor
            for ancestor in ancestors
            if os.path.lexists(os.path.join(ancestor, LOCK_FILE_NAME))
        ),
        project.root,
    )
    if os.path.join(base_directory, CLAUDE_DIRECTORY_NAME) == os.path.realpath(
        directories.get_claude_config_directory()
    ):
        return get_personal_install_target()
    target = InstallTarget(
        "project",
        os.path.join(base_directory, CLAUDE_DIRECTORY_NAME, "skills"),
        os.path.join(base_directory, LOCK_FILE_NAME),
        "" if project.trusted else project.root,
    )
    for path in (target.directory, target.lock_path):
        target.check_confined(path)
    return target
