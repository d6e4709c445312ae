"""The options, fetcher and reports that the install and update use cases share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from skillsd.api.boundary import check_choice, convert_os_errors
from skillsd.api.install_reports import InstallReport, build_install_report, check_refusals
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.install import result, targets
from skillsd.install.policy import InstallPolicy
from skillsd.settings.layers import Settings
from skillsd.settings.trust import load_project
from skillsd.system.files import FileDependencies
from skillsd.system.log import log_debug
lazy from skillsd.api.registry import create_registries
lazy from skillsd.install.sources.fetcher import Fetcher

#: Called with `(step_name, detail)`.
type ProgressCallback = Callable[[str, str], None]


class FetchOptions(NamedTuple):
    """The options that `install_skills`, `update_skills` and `sync_skills` share."""

    scope: str
    force: bool
    allow_dangerous: bool
    dry_run: bool
    registry: StrPath | None
    on_progress: ProgressCallback | None
    on_warning: Callable[[str], None] | None


def get_install_target(workspace: Workspace, scope: str) -> targets.InstallTarget:
    """Return the target of `scope`, which is `project` or `personal`. No skill is scanned."""
    check_choice("scope", scope, ("project", "personal"))
    if scope == "personal":
        return targets.get_personal_install_target()
    return targets.get_project_install_target(load_project(workspace.start, FileDependencies(), []))


@contextmanager
def open_fetcher(
    workspace: Workspace, options: FetchOptions
) -> Iterator[tuple[targets.InstallTarget, Fetcher]]:
    """Yield the install target of `options.scope`, and a fetcher that is closed on exit."""
    with convert_os_errors():
        target = get_install_target(workspace, options.scope)
        settings = Settings(workspace.start, FileDependencies())
        registries = create_registries(workspace, settings, options.registry, options.on_warning)
        with Fetcher(registries, options.on_progress or (lambda step, detail: None)) as fetcher:
            yield target, fetcher


def build_policy(options: FetchOptions) -> InstallPolicy:
    return InstallPolicy(options.force, options.allow_dangerous, options.dry_run)


def build_reports(results: Sequence[result.InstallResult]) -> list[InstallReport]:
    """Return a report for each of `results`, or raise `InstallError` if a skill was refused."""
    reports = [build_install_report(skill_result) for skill_result in results]
    refused_count = sum(report.error is not None for report in reports)
    log_debug("packages.finished", skills=len(reports), refused=refused_count)
    check_refusals(reports)
    return reports
