"""Shares a reviewed exception to the security scan, and applies exceptions to `check`."""

from collections.abc import Container
from typing import Any, NamedTuple

from skillsd.api.boundary import convert_os_errors
from skillsd.bundle.audit import audit_bundle
from skillsd.catalog.workspace import Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.install import scan_exceptions
from skillsd.install.lockfile import read_lock_file
from skillsd.install.targets import InstallTarget, get_project_install_target
from skillsd.install.transaction import open_install_transaction
from skillsd.scanner.engine import RULES
from skillsd.spelling import format_suggestion
from skillsd.system.paths import is_inside
lazy from skillsd.install.linked_scripts import scan_linked_scripts
lazy from skillsd.install.plugins.inventory import audit_plugin


class AcceptReport(NamedTuple):
    """The result of `Host.accept`."""

    name: str
    #: None if the exception was revoked.
    digest: str | None
    #: The skillsd.toml that records the exception.
    path: str
    #: The blocking findings that the exception covers.
    findings: list[LocatedDiagnostic]

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd accept --json` prints."""
        return self._asdict() | {"findings": [row.to_finding_json() for row in self.findings]}


@convert_os_errors()
def accept_skill(workspace: Workspace, name: str, *, reason: str, revoke: bool) -> AcceptReport:
    """Record an exception for the installed skill or plugin `name`, or `revoke` it.

    `NAME@skillsd` selects the plugin if a skill has the same name.
    """
    project = workspace.get_snapshot().project
    target = get_project_install_target(project)
    path = scan_exceptions.get_exceptions_path(target)
    if target.scope != "project" or not (project.trusted or revoke):
        message = (
            f"An exception applies only in a trusted project; {project.root} is not one. "
            "Run `skillsd trust` in the project first."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
    if revoke:
        exceptions = scan_exceptions.read_exceptions(target)
        key = name if name in exceptions else f"{name}{scan_exceptions.PLUGIN_KEY_SUFFIX}"
        if key not in exceptions:
            message = f"{path} has no exception for `{name}`.{format_suggestion(name, exceptions)}"
            raise SkillsdError(ErrorCode.UNKNOWN_SKILL, message)
        scan_exceptions.write_exception(target, key, None)
        return AcceptReport(name, None, path, [])
    if not reason.strip():
        message = "`reason` is empty. Pass --reason with why the findings are harmless."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    target, name = _find_locked_name(target, name)
    digest, findings = _audit_locked_content(target, name)
    key = scan_exceptions.get_exception_key(target, name)
    scan_exceptions.write_exception(target, key, scan_exceptions.ScanException(digest, reason))
    return AcceptReport(key, digest, path, findings)


def _find_locked_name(target: InstallTarget, name: str) -> tuple[InstallTarget, str]:
    """Return the target and the directory name of the skill, or else the plugin, `name`."""
    lock_file = read_lock_file(target.lock_path)
    if name in lock_file.skills:
        return target, name
    if (plugin_name := name.removesuffix(scan_exceptions.PLUGIN_KEY_SUFFIX)) in lock_file.plugins:
        return target.get_plugin_target(), plugin_name
    message = (
        f"`{name}` is not in {target.lock_path}."
        f"{format_suggestion(name, [*lock_file.skills, *lock_file.plugins])} "
        "Install it with --allow-dangerous first."
    )
    raise SkillsdError(ErrorCode.UNKNOWN_SKILL, message)


def _audit_locked_content(target: InstallTarget, name: str) -> tuple[str, list[LocatedDiagnostic]]:
    """Return the digest and blocking findings of `name`, which must be installed as locked."""
    with open_install_transaction(target) as transaction:
        entry = transaction.lock_entries[name]
        installed = transaction.inspect_installed_skill(name)
        if installed.digest != entry.digest:
            message = (
                f"The files of `{name}` differ from {target.lock_path}. Restore them with "
                "`skillsd sync --force --allow-dangerous`, and review that content."
            )
            raise SkillsdError(ErrorCode.LOCAL_EDIT, message)
        files = installed.files
        if target.holds_plugins:
            findings = audit_plugin(name, files).blocking_findings
        else:
            audit = audit_bundle(files)
            findings = audit.blocking_findings + scan_linked_scripts(
                files, audit.capabilities, transaction.read_locked_skill
            )
    if not findings:
        message = f"The security scan does not block `{name}`, so it needs no exception."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    return entry.digest, findings


def apply_exceptions(
    workspace: Workspace, diagnostics: list[LocatedDiagnostic]
) -> list[LocatedDiagnostic]:
    """Return `diagnostics`, with the security errors of each excepted skill as info."""
    project = workspace.get_snapshot().project
    if not project.trusted:
        return diagnostics
    target = get_project_install_target(project)
    exceptions = scan_exceptions.read_exceptions(target)
    if not exceptions:
        return diagnostics
    digests = {exception.digest for exception in exceptions.values()}
    directories = [
        *_list_excepted_directories(target, digests),
        *_list_excepted_directories(target.get_plugin_target(), digests),
    ]
    rule_names = {rule.name for rule in RULES}
    note = "The severity is info because skillsd.toml has an exception for this content."
    return [
        row._replace(severity="info", message=f"{row.message} {note}")
        if row.severity == "error"
        and row.rule in rule_names
        and any(is_inside(row.path, directory) for directory in directories)
        else row
        for row in diagnostics
    ]


def _list_excepted_directories(target: InstallTarget, digests: Container[str]) -> list[str]:
    """Return the directories of `target` that are installed as locked, with one of `digests`."""
    with open_install_transaction(target) as transaction:
        return [
            transaction.get_skill_directory(name)
            for name, entry in transaction.lock_entries.items()
            if entry.digest in digests
            and transaction.inspect_installed_skill(name).digest == entry.digest
        ]
