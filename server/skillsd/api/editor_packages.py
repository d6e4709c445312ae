"""What an editor's skill list needs in order to create, install and remove skills."""

import os
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from skillsd.api.fetching import FetchOptions, ProgressCallback
from skillsd.api.install_reports import InstallReport
from skillsd.api.source_skills import SelectCallback
from skillsd.catalog.workspace import Workspace
from skillsd.install import targets
from skillsd.install.lockfile import read_lock_file
lazy from skillsd.api.packages import install_skills
lazy from skillsd.catalog.skill_info import SkillInfo, list_skills

type InstallScope = Literal["project", "personal"]


class InstalledPackage(NamedTuple):
    """A skill or plugin that a lock file records, and that `remove` can therefore delete."""

    name: str
    #: `project`, `personal` or `agent`.
    scope: str
    directory: str
    is_plugin: bool


def list_installed_packages(workspace: Workspace) -> list[InstalledPackage]:
    """Return the entries of the personal, agent and project lock files."""
    project = workspace.get_snapshot().project
    packages: dict[str, InstalledPackage] = {}
    for target in (
        targets.get_personal_install_target(),
        targets.get_agent_install_target(),
        # Reading a lock file does not require trust.
        targets.get_project_install_target(project._replace(trusted=True)),
    ):
        lock_file = read_lock_file(target.lock_path)
        for names, parent, is_plugin in (
            (lock_file.skills, target.directory, False),
            (lock_file.plugins, target.plugin_directory, True),
        ):
            for name in names:
                path = os.path.join(parent, name)
                packages.setdefault(path, InstalledPackage(name, target.scope, path, is_plugin))
    return list(packages.values())


def install_after_review(
    workspace: Workspace,
    source: str,
    *,
    scope: InstallScope,
    text_only: bool,
    select: SelectCallback,
    review: Callable[[list[InstallReport]], object],
    on_progress: ProgressCallback,
) -> list[InstallReport]:
    """Fetch `source` once, pass the scan's reports to `review`, and install unless it raises."""
    return install_skills(
        workspace,
        source,
        FetchOptions(scope, False, False, False, None, on_progress, None),
        all_skills=False,
        skills=(),
        with_siblings=True,
        select=select,
        on_skip=None,
        text_only=text_only,
        name=None,
        digest=None,
        review=review,
    )


def find_unusable_skills(
    workspace: Workspace, reports: Sequence[InstallReport]
) -> dict[str, SkillInfo]:
    """Map the `path` of each of `reports` that is disabled, shadowed or broken to its skill."""
    directories = {report.path for report in reports}
    return {
        directory: skill
        for skill in list_skills(workspace.get_snapshot())
        if (directory := os.path.dirname(skill.path)) in directories
        and skill.state not in ("active", "dormant")
    }
