"""Imports the skills of other installers. A refused skill raises `InstallError`."""

import os

from skillsd.api.fetching import FetchOptions, build_policy, build_reports, open_fetcher
from skillsd.api.install_reports import InstallReport
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.install.importing import importer
from skillsd.install.lockfile import LOCK_FILE_NAME
from skillsd.install.targets import get_project_install_target
from skillsd.system.directories import iter_ancestors
from skillsd.system.paths import is_same_path


def import_skills(
    workspace: Workspace, lock_file: StrPath | None, options: FetchOptions
) -> list[InstallReport]:
    """Record the skills of `lock_file`, or of all lock data found, in `skillsd.lock`.

    That file is written beside the other installer's, unless `lock_file` is a personal one.
    """
    lock_path = None
    if lock_file is not None:
        lock_path = workspace.resolve_path(os.path.expanduser(lock_file))
        personal_paths = map(os.path.realpath, importer.list_personal_lock_paths())
        if any(is_same_path(os.path.realpath(lock_path), path) for path in personal_paths):
            options = options._replace(scope="personal")
    with open_fetcher(workspace, options) as (target, fetcher):
        if target.scope == "project":
            project = workspace.get_snapshot().project
            lock_names = (LOCK_FILE_NAME, *importer.PROJECT_LOCK_NAMES)
            nearby_paths = (
                os.path.join(directory, name)
                for directory in iter_ancestors(project.start, project.root)
                for name in lock_names
            )
            if path := lock_path or next(filter(os.path.isfile, nearby_paths), None):
                target = get_project_install_target(project, os.path.dirname(path))
        results = importer.import_skills(target, lock_path, fetcher, build_policy(options))
    return build_reports(results)
