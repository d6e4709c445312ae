"""The public results of installing, updating, restoring and removing skills."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from skillsd.errors import SkillsdError
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.install import result, summary


@dataclass(frozen=True, kw_only=True)
class InstallReport:
    """The result of `Host.install`, `update`, `sync` or `remove` for one skill."""

    name: str
    status: result.InstallStatus
    #: The skill's directory. Empty if the skill was refused before one was chosen.
    path: str
    #: `source` through `digest` are as in `skillsd.lock`, or None where not applicable.
    source: str | None
    version: str | None
    commit: str | None
    digest: str | None
    #: The findings of the security scan, with paths relative to the skill's directory.
    findings: list[LocatedDiagnostic]
    #: The `grants`, `hooks`, `commands`, `scripts` and `binaries`. Empty if nothing was fetched.
    capabilities: dict[str, tuple[str, ...]]
    #: The subset of `capabilities` that an update adds. Empty for a first install.
    new_capabilities: dict[str, tuple[str, ...]]
    #: The text that the command line prints for this skill.
    summary: str
    #: The reason for the status `refused`.
    error: SkillsdError | None
    _result: result.InstallResult = field(repr=False, compare=False)

    @property
    def diff(self) -> str:
        """The unified diff of the skill's files. Empty unless an installed version is replaced."""
        return self._result.format_diff()

    @property
    def is_plugin(self) -> bool:
        """Whether the report is about a plugin, and not a skill."""
        return self._result.is_plugin

    def to_json(self) -> dict[str, Any]:
        """Return one element of the `skills` array that the commands print with `--json`."""
        return self._result.to_json()


class InstallError(SkillsdError):
    """At least one skill was refused. `code` is the error code of the first.

    The other skills were still processed, and `reports` has the result for every skill.
    """

    def __init__(
        self,
        code: str,
        message: str,
        details: Mapping[str, object] | None = None,
        reports: Sequence[InstallReport] = (),
    ) -> None:
        super().__init__(code, message, details)
        self.reports = list(reports)


def build_install_report(
    skill_result: result.InstallResult, *, is_pending: bool = False
) -> InstallReport:
    """Return the public report for `skill_result`.

    With `is_pending`, the summary describes an unconfirmed update.
    """
    entry, staged_skill, changes = (
        skill_result.entry,
        skill_result.staged_skill,
        skill_result.changes,
    )
    return InstallReport(
        name=skill_result.name,
        status=skill_result.status,
        path=skill_result.path,
        source=entry.source if entry else None,
        version=entry.version if entry else None,
        commit=entry.commit if entry else None,
        digest=entry.digest if entry else None,
        findings=list(staged_skill.audit.findings) if staged_skill else [],
        capabilities=staged_skill.audit.capabilities._asdict() if staged_skill else {},
        new_capabilities=changes.gained._asdict() if changes else {},
        summary=summary.format_proposed_update(skill_result)
        if is_pending
        else summary.format_install_result(skill_result),
        error=skill_result.error,
        _result=skill_result,
    )


def check_refusals(reports: Sequence[InstallReport]) -> None:
    """Raise `InstallError` if any of `reports` has an error."""
    failures = [(report, report.error) for report in reports if report.error]
    if not failures:
        return
    message = "\n".join(
        f"{report.name}: {error}" if len(reports) > 1 else error.message
        for report, error in failures
    )
    findings = [finding.to_finding_json() for report, _ in failures for finding in report.findings]
    details = {"findings": findings, "skills": [report.to_json() for report in reports]}
    if all(report.is_plugin for report in reports):
        details["plugins"] = details["skills"]
    raise InstallError(failures[0][1].code, message, details, reports)
