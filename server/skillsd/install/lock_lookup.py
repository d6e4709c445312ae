"""Lookup of the lock entries that a command names."""

import os
from collections.abc import Sequence

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.lockfile import LockEntry, LockFile
from skillsd.install.targets import InstallTarget
from skillsd.spelling import format_suggestion


def select_lock_entries(
    target: InstallTarget, lock_file: LockFile, names: Sequence[str] = ()
) -> dict[str, LockEntry]:
    """Return the entries of `lock_file` for `names`, or all of them sorted if it is empty."""
    for name in names:
        if name not in lock_file.skills:
            raise make_not_installed_error(name, target, lock_file)
    if not os.path.exists(target.lock_path):
        raise SkillsdError(
            ErrorCode.NO_LOCK,
            f"Lock file {target.lock_path} does not exist. Run `skillsd install` or "
            "`skillsd import` to create it.",
        )
    return {name: lock_file.skills[name] for name in names or sorted(lock_file.skills)}


def make_not_installed_error(name: str, target: InstallTarget, lock_file: LockFile) -> SkillsdError:
    hint = format_suggestion(name, lock_file.skills) or (
        " For a personal skill, pass --global." if target.scope == "project" else ""
    )
    if name in lock_file.plugins:
        command = target.format_command("plugin remove", name)
        hint = f" It is a plugin: to remove it, run `{command}`."
    message = f"The lock file {target.lock_path} lists no skill named {name}."
    return SkillsdError(
        ErrorCode.UNKNOWN_SKILL, message + (hint if target.scope != "agent" else "")
    )
