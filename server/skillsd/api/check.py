"""Lints skill, command and agent files, applies safe fixes, and formats the diagnostics."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, get_args

from skillsd.api.boundary import check_choice, convert_os_errors, resolve_path
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.lint import fixes, output, runner
from skillsd.lint.config import PortabilityTarget
from skillsd.system import directories
from skillsd.system.log import log_debug
from skillsd.system.paths import to_strings
lazy from skillsd.api.scan_exceptions import apply_exceptions


class CheckReport(NamedTuple):
    """The result of `Host.check`."""

    #: Sorted by path and position, with absolute paths. Fixed diagnostics are not included.
    diagnostics: list[LocatedDiagnostic]
    #: False if a diagnostic is an error or, with `strict`, a warning.
    passed: bool
    file_count: int
    fix_count: int
    #: The requested files that are not skill, command or agent files.
    skipped_paths: list[str]
    #: The directory to which the paths in `to_json` are relative.
    start_directory: str

    def to_json(self) -> list[dict[str, object]]:
        """Return the diagnostics as `skillsd check --json` prints them."""
        return output.format_json(self.diagnostics, self.start_directory)

    def to_sarif(self) -> dict[str, Any]:
        """Return the diagnostics as a SARIF 2.1.0 log."""
        return output.format_sarif(self.diagnostics, _find_repository_root(self))


@convert_os_errors()
def check_paths(
    workspace: Workspace,
    paths: Sequence[StrPath],
    *,
    fix: bool,
    ignore: Iterable[str],
    targets: Iterable[str],
    strict: bool,
) -> CheckReport:
    """Lint the files under `paths`, or under the directories of `workspace` if it is empty."""
    ignored_rules, target_names = to_strings("ignore", ignore), to_strings("targets", targets)
    for target in target_names:
        check_choice("targets", target, get_args(PortabilityTarget))
    absolute_paths = [resolve_path(workspace, path) for path in to_strings("paths", paths)]
    for path in absolute_paths:
        if not os.path.exists(path):
            message = f"{path} does not exist. Pass an existing file or directory to check."
            raise SkillsdError(ErrorCode.NOT_FOUND, message)
    absolute_paths = absolute_paths or [workspace.start, *workspace.dirs, *workspace.plugin_dirs]

    def run_linter(workspace: Workspace, paths: list[str]) -> runner.CheckResult:
        result = runner.check_paths(workspace, paths, ignore=ignored_rules, targets=target_names)
        return fixes.clear_disallowed_fixes(result, paths)

    result = run_linter(workspace, absolute_paths)
    fix_count = _apply_fixes(result) if fix else 0
    if fix_count:
        # A fix can rename a requested file.
        result = run_linter(
            Workspace(workspace.start, workspace.dirs, workspace.plugin_dirs),
            [path if os.path.lexists(path) else os.path.dirname(path) for path in absolute_paths],
        )
    diagnostics, file_count = result.diagnostics, len(result.sources)
    if result.policy.has_scan_exceptions:
        diagnostics = apply_exceptions(workspace, diagnostics)
    log_debug("check.finished", files=file_count, diagnostics=len(diagnostics), fixes=fix_count)
    failing_severities = ("error", "warning") if strict else ("error",)
    passed = not any(diagnostic.severity in failing_severities for diagnostic in diagnostics)
    return CheckReport(
        diagnostics, passed, file_count, fix_count, result.unchecked_paths, workspace.start
    )


def _apply_fixes(result: runner.CheckResult) -> int:
    """Fix each file that has a fixable diagnostic in `result`, and return the number of fixes."""
    fixable_paths = {diagnostic.path for diagnostic in result.diagnostics if diagnostic.fixable}
    return sum(
        fixes.fix_file(source, result.policy)
        for source in result.sources
        if source.skill.path in fixable_paths
    )


def format_text_report(report: CheckReport, colorize: Callable[[str, str], str]) -> str:
    """Return the diagnostics with source excerpts. `colorize` accepts a text and a color."""
    return "".join(output.format_text(report.diagnostics, report.start_directory, colorize))


def format_github_annotations(report: CheckReport) -> str:
    """Return the diagnostics as GitHub Actions workflow commands."""
    return "".join(
        output.format_github_annotations(report.diagnostics, _find_repository_root(report))
    )


def format_check_summary(report: CheckReport) -> str:
    """Return one line with the counts of files, diagnostics and fixes."""
    return output.format_summary(report.diagnostics, report.file_count, report.fix_count)


def list_skipped_display_paths(report: CheckReport) -> list[str]:
    """Return `report.skipped_paths`, relative to the start directory where they are inside it."""
    return [
        output.format_display_path(path, report.start_directory) for path in report.skipped_paths
    ]


def _find_repository_root(report: CheckReport) -> str:
    return directories.find_git_root(report.start_directory) or report.start_directory
