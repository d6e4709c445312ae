"""Checks staged skills against the installed ones and the user's policy, and applies them."""

from collections.abc import Callable, Sequence

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install import install_state
from skillsd.install.installed_state import InstalledState
from skillsd.install.linked_scripts import add_linked_findings
from skillsd.install.lockfile import LockEntry
from skillsd.install.naming import get_entry_origin
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult, InstallStatus
from skillsd.install.scan_exceptions import check_blocking_findings
from skillsd.install.staging import StagedSkill
from skillsd.install.transaction import InstallTransaction, PlannedInstall
from skillsd.install.user_files import check_path_conflicts
from skillsd.system.log import log_debug


def apply_staged_skills(
    transaction: InstallTransaction,
    candidates: Sequence[StagedSkill | InstallResult],
    policy: InstallPolicy,
    status: InstallStatus,
) -> list[InstallResult]:
    """Check `candidates` against `policy`, apply the accepted ones, and return every result."""
    skills = add_linked_findings(
        transaction, [skill for skill in candidates if isinstance(skill, StagedSkill)]
    )
    results = [
        _plan_install(transaction, skills[candidate.name], policy, status)
        if isinstance(candidate, StagedSkill)
        else candidate
        for candidate in candidates
    ]
    for result in results:
        # The name of a result that failed before staging is its source, which may be a URL.
        code = result.error and result.error.code
        log_debug("install.planned", path=result.path, status=result.status, code=code)
    if policy.dry_run:
        return results
    if policy.confirm:
        results = [confirm_update(result, policy.confirm) for result in results]
        # Check again: the user may have edited a file while the prompt was open.
        results = [
            _plan_install(transaction, result.staged_skill, policy, status)
            if result.staged_skill and not result.error
            else result
            for result in results
        ]
    planned_installs = {}
    for result in results:
        name, staged_skill = result.name, result.staged_skill
        if staged_skill is None or result.error:
            continue
        is_locked = transaction.lock_entries.get(name) == staged_skill.entry
        if result.status != "unchanged":
            planned_installs[name] = PlannedInstall(
                staged_skill.entry,
                staged_skill.files,
                user_paths=result.user_paths,
                merged_files=result.merged_skill.files if result.merged_skill else None,
            )
        elif not is_locked or not transaction.has_install_record(name):
            installed = transaction.inspect_installed_skill(
                name, staged_skill.files, is_locked=is_locked
            )
            if installed.digest == staged_skill.entry.digest:
                planned_installs[name] = PlannedInstall.from_installed(
                    staged_skill.entry, installed
                )
        if staged_skill.audit.blocking_findings and policy.allow_dangerous:
            install_state.accept_digest(staged_skill.entry.digest)
    transaction.apply_changes(planned_installs)
    return results


def _plan_install(
    transaction: InstallTransaction,
    staged_skill: StagedSkill,
    policy: InstallPolicy,
    status: InstallStatus,
) -> InstallResult:
    """Return the result that installing `staged_skill` would have, without writing anything."""
    name, entry = staged_skill.name, staged_skill.entry
    path = transaction.get_skill_directory(name)
    result = InstallResult(name, status, path, entry, staged_skill, target=transaction.target)
    try:
        previous_entry = transaction.lock_entries.get(name)
        installed = transaction.inspect_installed_skill(
            name, staged_skill.files, is_locked=previous_entry == entry
        )
        if previous_entry is None:
            _check_case_collision(name, transaction)
        is_up_to_date = status == "updated" and previous_entry == entry and not policy.force
        is_edited = installed.state == "edited"
        if installed.digest == entry.digest or (
            is_up_to_date and is_edited and len(transaction.list_base_entries(name)) == 1
        ):
            return result._replace(status="unchanged")
        result = result._replace(previous_entry=previous_entry, user_paths=installed.user_paths)
        merge_error = None
        if is_edited and policy.merge and not policy.force:
            try:
                result = result._replace(merged_skill=policy.merge(staged_skill, installed))
            except SkillsdError as error:
                merge_error = error  # raised below, so that the refusal reports the changes
        new_skill = result.merged_skill or staged_skill
        # With no installed directory to compare with, every capability of an update is new.
        if installed.files or (status == "updated" and previous_entry != entry):
            changes = staged_skill.compare_files(installed.files, new_skill.files, new_skill.audit)
            new_status = "updated" if status == "installed" else status
            result = result._replace(
                status=new_status, changes=changes, previous_files=installed.files
            )
        elif previous_entry == entry:
            result = result._replace(status="restored")
        if not policy.allow_dangerous:
            check_blocking_findings(name, entry.digest, staged_skill.audit, transaction.target)
        check_path_conflicts(path, installed.user_paths, staged_skill.files)
        if merge_error:
            raise merge_error
        check_local_changes(path, installed, policy.force or result.merged_skill is not None)
        if not policy.force and (previous_entry or installed.files):
            _check_source_conflict(name, previous_entry, entry, status)
    except SkillsdError as error:
        return result._replace(status="refused", error=error)
    return result


def confirm_update(
    result: InstallResult, confirm: Callable[[InstallResult], None]
) -> InstallResult:
    """Call `confirm` if `result` requires confirmation, and mark it refused if that raises."""
    if result.changes and result.changes.requires_confirmation and not result.error:
        try:
            confirm(result)
        except SkillsdError as error:
            return result._replace(status="refused", error=error)
    return result


def _check_source_conflict(
    name: str, previous_entry: LockEntry | None, entry: LockEntry, status: InstallStatus
) -> None:
    """Raise `already-exists` if `entry` would replace a skill from another source."""
    if previous_entry and status != "installed":
        # A database location is not recorded, so a server configured later would resolve the name.
        if previous_entry.registry or not entry.registry:
            return
        message = f"Skill {name} was installed from a local registry, not from {entry.registry}."
        raise SkillsdError(ErrorCode.ALREADY_EXISTS, f"{message} Replace it with --force.")
    if previous_entry is None or not _is_same_source(previous_entry, entry):
        source = (
            f" from {previous_entry.registry or previous_entry.source}" if previous_entry else ""
        )
        noun, alternative = (
            ("Plugin", "") if entry.plugin else ("Skill", ", or choose another --name")
        )
        message = f"{noun} {name} is already installed{source}. Replace it with --force"
        raise SkillsdError(ErrorCode.ALREADY_EXISTS, f"{message}{alternative}.")


def _is_same_source(entry: LockEntry, other: LockEntry) -> bool:
    return entry.registry == other.registry and get_entry_origin(entry) == get_entry_origin(other)


def _check_case_collision(name: str, transaction: InstallTransaction) -> None:
    for installed_name in transaction.lock_entries:
        if installed_name.casefold() == name.casefold():
            message = (
                f"Skill {name} and the installed skill {installed_name} map to the same directory "
                "on case-insensitive file systems."
            )
            raise SkillsdError(ErrorCode.ALREADY_EXISTS, f"{message} Choose another --name.")


def check_local_changes(path: str, installed: InstalledState, force: bool) -> None:
    """Raise `SkillsdError` if `path` is unmanaged, or has local edits and `force` is false."""
    if installed.state == "unmanaged":
        message = f"{path} was not installed by skillsd, which never replaces or removes it."
        raise SkillsdError(
            ErrorCode.NOT_OURS, f"{message} Move the directory, or use another name."
        )
    if installed.state == "edited" and not force:
        edits = f" ({', '.join(installed.edited_paths[:10])})" if installed.edited_paths else ""
        message = f"{path} has local edits{edits}. Back them up, or discard them with --force."
        raise SkillsdError(ErrorCode.LOCAL_EDIT, message)


def make_digest_mismatch_error(
    staged_skill: StagedSkill, expected_digest: str, remediation: str
) -> SkillsdError:
    message = (
        f"{staged_skill.entry.source} now has the digest {staged_skill.entry.digest}; "
        f"expected {expected_digest}."
    )
    return SkillsdError(ErrorCode.DIGEST_MISMATCH, f"{message} {remediation}")
