"""The sync operation, which restores the locked content, and its read-only check."""

import os

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.lock_lookup import select_lock_entries
from skillsd.install.lockfile import LockEntry
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult, InstallStatus
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction, PlannedInstall, open_install_transaction
lazy from skillsd.install.planning import apply_staged_skills
lazy from skillsd.install.upstream import LockedStager, list_candidates


def sync_skills(
    target: InstallTarget, stage_locked: LockedStager, policy: InstallPolicy
) -> list[InstallResult]:
    """Restore each skill in `target` to exactly the content that the lock file records."""
    with open_install_transaction(target) as transaction:
        results = [
            transaction.create_result(name, "unlisted")
            for name in transaction.list_orphaned_skills()
        ]
        outdated_entries, unrecorded_skills = {}, {}
        for name, entry in select_lock_entries(target, transaction.lock_file).items():
            result = transaction.create_result(name, "unchanged")
            try:
                installed = transaction.inspect_installed_skill(name)
                if installed.digest != entry.digest:
                    outdated_entries[name] = entry
                    continue
                if not transaction.has_install_record(name):
                    unrecorded_skills[name] = PlannedInstall.from_installed(entry, installed)
                if name in transaction.lock_file.imports:
                    mirrors = transaction.get_mirrors(name)
                    if not policy.dry_run:
                        mirrors.restore_missing()
                    mirrors.check_paths()
            except SkillsdError as error:
                result = result._replace(status="refused", error=error)
            results.append(result)
        if not policy.dry_run:
            transaction.apply_changes(unrecorded_skills)
        if outdated_entries:
            candidates = list_candidates(transaction, stage_locked(outdated_entries))
            results += apply_staged_skills(transaction, candidates, policy, "restored")
        return sorted(results, key=lambda result: result.name)


def check_skills(target: InstallTarget) -> list[InstallResult]:
    """Compare `target` with its lock file, offline. Each difference is a result with an error."""
    with open_install_transaction(target) as transaction:
        results = [
            _check_skill(transaction, name, entry)
            for name, entry in select_lock_entries(target, transaction.lock_file).items()
        ]
        for name in transaction.list_orphaned_skills():
            path = transaction.get_skill_directory(name)
            command = target.format_remove_command(name)
            message = f"{path} is no longer in the lock file. Run `{command}`."
            error = SkillsdError(ErrorCode.OUT_OF_SYNC, message)
            results.append(transaction.create_result(name, "unlisted", error))
        return sorted(results, key=lambda result: result.name)


def _check_skill(transaction: InstallTransaction, name: str, entry: LockEntry) -> InstallResult:
    result = transaction.create_result(name, "unchanged")
    try:
        difference = _find_difference(transaction, name, entry)
    except SkillsdError as error:
        return result._replace(status="different", error=error)
    if difference is None:
        return result
    status, message = difference
    return result._replace(status=status, error=SkillsdError(ErrorCode.OUT_OF_SYNC, message))


def _find_difference(
    transaction: InstallTransaction, name: str, entry: LockEntry
) -> tuple[InstallStatus, str] | None:
    """Return the status and a description if the skill `name` differs from `entry`."""
    path, mirrors = transaction.get_skill_directory(name), transaction.get_mirrors(name)
    installed = transaction.inspect_installed_skill(name)
    command = transaction.target.format_command("sync")
    if installed.state == "absent":
        return "missing", f"{path} does not exist. Run `{command}`."
    if installed.state == "unmanaged":
        return "different", f"{path} must be a directory. Delete it, and run `{command}`."
    if installed.state == "edited":
        edits = f" in {', '.join(installed.edited_paths[:10])}" if installed.edited_paths else ""
        return "different", (
            f"{path} differs from the lock file{edits}. To discard the local edits, run "
            f"`{command} --force`."
        )
    if installed.digest != entry.digest:
        if installed.is_converted:
            pattern = os.path.relpath(os.path.dirname(path), transaction.target.base_directory)
            return "different", (
                f"{path} differs from the lock file in its line endings. Add "
                f"`{pattern.replace(os.sep, '/')}/** -text` to .gitattributes, and run "
                f"`{command}`."
            )
        return "different", f"{path} has another version than the lock file. Run `{command}`."
    if missing_paths := mirrors.list_missing_paths():
        return "missing", f"{missing_paths[0]} does not exist. Run `{command}`."
    mirrors.check_paths()
    return None
