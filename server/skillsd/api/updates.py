"""Updates and restores installed skills. A refused skill raises `InstallError`."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from skillsd.api.boundary import convert_os_errors
from skillsd.api.fetching import (
    FetchOptions,
    build_policy,
    build_reports,
    get_install_target,
    open_fetcher,
)
from skillsd.api.install_reports import InstallReport, build_install_report
from skillsd.catalog.workspace import Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install import result
from skillsd.install.lockfile import LockEntry, read_lock_file
from skillsd.install.targets import InstallTarget
lazy from skillsd.api.plugins import create_resolver
lazy from skillsd.install import outdated, sync, updater
lazy from skillsd.install.plugins import operations
lazy from skillsd.install.upstream import StagingResults, stage_locked_skills

type ConfirmCallback = Callable[[InstallReport], bool]


def update_skills(
    workspace: Workspace,
    names: Sequence[str],
    options: FetchOptions,
    *,
    allow_new_capabilities: bool,
    confirm: ConfirmCallback | None,
    ignore_new: bool,
) -> list[InstallReport]:
    """Update the skills `names`, or all of them, refusing unconfirmed new capabilities."""
    policy = build_policy(options)
    if not allow_new_capabilities:
        policy = policy._replace(confirm=partial(_require_confirmation, confirm))
    with open_fetcher(workspace, options) as (target, fetcher):
        skill_names, plugin_names = _split_names(target, names)
        results = []
        if skill_names is not None:
            results += updater.update_skills(
                target, skill_names, fetcher, policy, ignore_new=ignore_new
            )
        if plugin_names is not None:
            resolver = create_resolver(workspace, target, fetcher)
            results += operations.update_plugins(resolver, plugin_names, policy)
    return build_reports(results)


def list_outdated_skills(
    workspace: Workspace, names: Sequence[str], options: FetchOptions
) -> list[outdated.OutdatedSkill]:
    """Return how the sources of the skills `names`, or of all, differ from `skillsd.lock`."""
    with open_fetcher(workspace, options) as (target, fetcher):
        skill_names, plugin_names = _split_names(target, names)
        rows = []
        if skill_names is not None:
            rows += outdated.list_outdated_skills(target, skill_names, fetcher)
        if plugin_names is not None:
            resolver = create_resolver(workspace, target, fetcher)
            rows += operations.list_outdated_plugins(resolver, plugin_names)
        return rows


def _split_names(
    target: InstallTarget, names: Sequence[str]
) -> tuple[Sequence[str] | None, Sequence[str] | None]:
    """Return the skills and the plugins that `names` selects. Empty is all, and None is none."""
    lock_file = read_lock_file(target.lock_path)
    if not names:
        return (), () if lock_file.plugins else None
    skill_names = [
        name for name in names if name in lock_file.skills or name not in lock_file.plugins
    ]
    return skill_names or None, [name for name in names if name in lock_file.plugins] or None


@convert_os_errors()
def sync_skills(workspace: Workspace, options: FetchOptions, *, check: bool) -> list[InstallReport]:
    """Restore every skill to the content that `skillsd.lock` records, or only `check` that."""

    def sync_target(target: InstallTarget) -> list[result.InstallResult]:
        if check:
            return sync.check_skills(target)
        stage_locked = partial(_stage_locked, workspace, options, target.holds_plugins)
        return sync.sync_skills(target, stage_locked, build_policy(options))

    results = sync_target(target := get_install_target(workspace, options.scope))
    if os.path.isdir(target.plugin_directory) or read_lock_file(target.lock_path).plugins:
        results += sync_target(target.get_plugin_target())
    return build_reports(results)


def _stage_locked(
    workspace: Workspace, options: FetchOptions, is_plugin: bool, entries: Mapping[str, LockEntry]
) -> StagingResults:
    with open_fetcher(workspace, options) as (target, fetcher):
        if is_plugin:
            return create_resolver(workspace, target, fetcher).stage_locked(entries)
        return stage_locked_skills(target, entries, fetcher)


def _require_confirmation(
    confirm: ConfirmCallback | None, skill_result: result.InstallResult
) -> None:
    """Raise `permission-denied` unless `confirm` returns True for the pending update."""
    # An async function returns a coroutine, which is truthy but is not a confirmation.
    if confirm and confirm(build_install_report(skill_result, is_pending=True)) is True:
        return
    raise SkillsdError(
        ErrorCode.PERMISSION_DENIED,
        f"{'Plugin' if skill_result.is_plugin else 'Skill'} `{skill_result.name}` was not updated, "
        "because the update adds capabilities. "
        "To accept them, pass --yes (in Python, `allow_new_capabilities=True`).",
    )
