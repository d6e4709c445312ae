"""Exclusion rules for machine-local files, such as credentials, caches and dependencies."""

import re
from collections.abc import Container

from skillsd.system.walk import DEPENDENCY_DIRECTORY_NAMES, ENVIRONMENT_MARKERS
lazy from skillsd.credentials.files import remove_copy_affixes
lazy from skillsd.credentials.publishing import (
    is_possible_credential_directory,
    is_possible_credential_file,
)

_ARTIFACT_NAMES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__"})
#: Local state of version control and Terraform.
_STATE_DIRECTORY_NAMES = (".hg", ".svn", ".jj", ".terraform")
#: Personal instructions, and Vim's swap file, which contains deleted text and a user name.
_PERSONAL_FILE_PATTERN = r"claude\.local\.md|\..+\.sw[m-p]"
_SECRET_REASON = "may contain secrets"


def is_ignored_artifact(name: str) -> bool:
    """Return whether `name` is an artifact of a file manager or an interpreter.

    Such a file is never installed, and never counts as a local edit.
    """
    return name in _ARTIFACT_NAMES or name.startswith("._") or name.endswith(":Zone.Identifier")


def is_dependency_directory(path: str, child_names: Container[str] = ()) -> bool:
    """Return whether `path` is, or is inside, installed dependencies or a virtual environment."""
    return not DEPENDENCY_DIRECTORY_NAMES.isdisjoint(path.split("/")) or any(
        marker in child_names for marker in ENVIRONMENT_MARKERS
    )


def get_directory_exclusion(path: str, child_names: Container[str] = ()) -> str | None:
    """Return the reason to exclude the directory at the relative `path` from a bundle, or None."""
    if is_dependency_directory(path, child_names):
        return "installed dependencies"
    name = remove_copy_affixes(path.casefold()).rpartition("/")[2]
    is_private = name in _STATE_DIRECTORY_NAMES or is_possible_credential_directory(path)
    return _SECRET_REASON if is_private else None


def get_file_exclusion(path: str) -> str | None:
    """Return the reason to exclude the file at the relative `path` from a bundle, or None.

    Publishing cannot be undone, so an ambiguous name suffices.
    """
    name = path.casefold().rpartition("/")[2]
    is_personal = any(
        re.fullmatch(_PERSONAL_FILE_PATTERN, text) for text in {name, remove_copy_affixes(name)}
    )
    return _SECRET_REASON if is_personal or is_possible_credential_file(path) else None
