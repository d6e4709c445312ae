"""Installs and removes skills. A refused skill raises `InstallError`."""

from collections.abc import Callable, Sequence
from functools import partial

from skillsd.api.boundary import check_choice, convert_os_errors
from skillsd.api.fetching import (
    FetchOptions,
    build_policy,
    build_reports,
    get_install_target,
    open_fetcher,
)
from skillsd.api.install_reports import InstallReport, build_install_report
from skillsd.api.source_skills import (
    SelectCallback,
    SourceSkill,
    apply_selection,
    build_source_skill,
    format_specifier,
)
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install import targets
from skillsd.install.result import InstallResult
lazy from skillsd.install import installer, removal


def install_skills(
    workspace: Workspace,
    source: StrPath,
    options: FetchOptions,
    *,
    all_skills: bool,
    skills: Sequence[str],
    with_siblings: bool,
    select: SelectCallback | None,
    on_skip: Callable[[SourceSkill], object] | None,
    text_only: bool,
    name: str | None,
    digest: str | None,
    review: Callable[[list[InstallReport]], object] | None = None,
) -> list[InstallReport]:
    """Scan and install the skill in `source`, or the selected ones if it has several.

    `review` receives the planned reports before anything is written, and raises to refuse them.
    """
    if all_skills and (name or digest or skills):
        message = "`name`, `digest` and `skills` select skills. Omit them, or omit `all_skills`."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    request = installer.InstallRequest(
        format_specifier(source),
        workspace.start,
        all_skills,
        text_only,
        name,
        digest,
        skill_names=skills,
        with_siblings=with_siblings,
        select=partial(apply_selection, select) if select else None,
        report_skipped=lambda candidate: on_skip and on_skip(build_source_skill(candidate)),
        warn=options.on_warning or (lambda message: None),
        review=partial(_review_results, review) if review else None,
    )
    with open_fetcher(workspace, options) as (target, fetcher):
        results = installer.install_skills(target, request, fetcher, build_policy(options))
    return build_reports(results)


def _review_results(
    review: Callable[[list[InstallReport]], object], results: list[InstallResult]
) -> None:
    review([build_install_report(result, is_pending=not result.error) for result in results])


@convert_os_errors()
def remove_skills(
    workspace: Workspace, names: Sequence[str], *, scope: str, force: bool
) -> list[InstallReport]:
    """Remove all of the installed skills `names` from `scope`, or none of them."""
    check_choice("scope", scope, ("project", "personal", "agent"))
    is_agent = scope == "agent"
    target = (
        targets.get_agent_install_target() if is_agent else get_install_target(workspace, scope)
    )
    return build_reports(removal.remove_skills(target, list(dict.fromkeys(names)), force=force))
