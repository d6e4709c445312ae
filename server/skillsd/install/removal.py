"""The remove operation."""

from collections import defaultdict
from collections.abc import Sequence

from skillsd.bundle.names import is_directory_name
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.installed_state import InstalledState
from skillsd.install.lock_lookup import make_not_installed_error
from skillsd.install.planning import check_local_changes
from skillsd.install.result import InstallResult
from skillsd.install.sources.references import has_link_to_skill
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction, open_install_transaction
lazy from skillsd.install.subscriptions import remove_unused_subscriptions


def remove_skills(
    target: InstallTarget, names: Sequence[str], *, force: bool = False
) -> list[InstallResult]:
    """Remove the skills in `names` from `target`, or none if any of them is refused.

    `force` also deletes local edits and files that the user added.
    """
    with open_install_transaction(target) as transaction:
        for name in names:
            installed = (
                transaction.inspect_installed_skill(name)
                if is_directory_name(name)
                else InstalledState("absent")
            )
            if installed.state == "absent" and name not in transaction.lock_entries:
                raise make_not_installed_error(name, target, transaction.lock_file)
            if installed.user_paths and not force:
                paths = ", ".join([*installed.user_paths[:20], *installed.edited_paths[:10]])
                message = (
                    f"{transaction.get_skill_directory(name)} has files that you added or edited: "
                    f"{paths}."
                )
                raise SkillsdError(
                    ErrorCode.LOCAL_EDIT, f"{message} Move them, or delete them with --force."
                )
            check_local_changes(transaction.get_skill_directory(name), installed, force)
        referrers = {} if target.holds_plugins else _find_referrers(transaction, names)
        results = [
            transaction.create_result(name, "removed")._replace(
                notice=f"These skills still link to it: {', '.join(referrers[name])}."
                if name in referrers
                else ""
            )
            for name in names
        ]
        transaction.apply_changes(dict.fromkeys(names))
        if transaction.lock_file.subscriptions:
            remove_unused_subscriptions(transaction)
        return results


def _find_referrers(transaction: InstallTransaction, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the other installed skills that link to each of `names`."""
    referrers = defaultdict(list)
    for other_name in sorted(transaction.lock_entries.keys() - names):
        files = transaction.read_locked_skill(other_name)
        for name in names:
            if has_link_to_skill(files, name):
                referrers[name].append(other_name)
    return referrers
