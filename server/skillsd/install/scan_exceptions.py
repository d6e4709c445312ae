"""Reviewed exceptions to the security scan, which a project shares in its `skillsd.toml`.

An exception names one digest, so it ends with any change to the skill. It is read only in a trusted
project, so a cloned repository cannot exempt its own skills.
"""

import os
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec

from skillsd.bundle.audit import BundleAudit, make_dangerous_skill_error
from skillsd.bundle.files import DIGEST_PATTERN
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.install_state import is_digest_accepted
from skillsd.install.targets import InstallTarget
from skillsd.settings.config import read_config, read_table
from skillsd.settings.trust import load_project
from skillsd.system.files import FileDependencies, write_file_atomically
lazy from skillsd.settings.override_formats import edit_toml_table
lazy from skillsd.settings.override_history import read_text
lazy from skillsd.system.locks import lock_file

PLUGIN_KEY_SUFFIX = "@skillsd"


class ScanException(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    digest: Annotated[str, msgspec.Meta(pattern=f"^{DIGEST_PATTERN.pattern}$")]
    reason: str = ""


class ScanConfig(NamedTuple):
    """The `[scan]` table of a project's skillsd.toml."""

    exceptions: Mapping[str, ScanException] = frozendict()


def get_exceptions_path(target: InstallTarget) -> str:
    return os.path.join(target.base_directory, "skillsd.toml")


def read_exceptions(target: InstallTarget) -> Mapping[str, ScanException]:
    """Return the exceptions beside the lock file of `target` by key, trusted or not."""
    if target.scope != "project":
        return {}
    file = read_config(get_exceptions_path(target), FileDependencies())
    return ScanConfig(**read_table(file, "scan", ScanConfig)).exceptions


def get_exception_key(target: InstallTarget, name: str) -> str:
    """Return the key in `[scan.exceptions]`. A plugin can have the name of a skill."""
    return f"{name}{PLUGIN_KEY_SUFFIX}" if target.holds_plugins else name


def is_target_trusted(target: InstallTarget) -> bool:
    return load_project(target.base_directory, FileDependencies(), []).trusted


def check_blocking_findings(
    name: str, digest: str, audit: BundleAudit, target: InstallTarget
) -> None:
    """Raise `dangerous-skill` if `audit` blocks `digest` and no one has accepted that content."""
    if not audit.blocking_findings or is_digest_accepted(digest):
        return
    exceptions, path = read_exceptions(target), get_exceptions_path(target)
    noun = "plugin" if target.holds_plugins else "skill"
    remediation = f"If you have reviewed the {noun} and trust it, rerun with --allow-dangerous."
    if any(exception.digest == digest for exception in exceptions.values()):
        if is_target_trusted(target):
            return
        remediation += f" The exception in {path} applies only after `skillsd trust`."
    elif get_exception_key(target, name) in exceptions:
        remediation += (
            f" The exception in {path} is for other content: renew it with `skillsd accept`."
        )
    elif target.scope == "project":
        remediation += " Then `skillsd accept` shares that decision with your team."
    raise make_dangerous_skill_error(name, audit, remediation)


def write_exception(target: InstallTarget, key: str, exception: ScanException | None) -> None:
    """Set the exception under `key`, or delete it if `exception` is None."""
    path = get_exceptions_path(target)
    with lock_file(path):
        read_exceptions(target)  # raises if the file is invalid
        value = exception and msgspec.to_builtins(exception)
        try:
            text = edit_toml_table(read_text(path)[0], ("scan", "exceptions"), key, value)
        except ValueError as error:
            message = f"{path} cannot be edited: {error}. Nothing was changed."
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message) from None
        write_file_atomically(path, text.encode())
