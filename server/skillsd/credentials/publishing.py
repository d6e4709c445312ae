"""Checks for credential names that exclude a path from publishing, but do not deny a read."""

import re

from skillsd.credentials import contents
from skillsd.credentials.files import (
    CREDENTIAL_DIRECTORIES,
    has_credential_name,
    remove_copy_affixes,
)
from skillsd.credentials.formats import convert_utf16

_DIRECTORY_PATTERN = (
    rf"(?:^|/)(?:{'|'.join(CREDENTIAL_DIRECTORIES)}|\.kube|\.docker|\.?secrets?|\.?credentials"
    r"|\.envs?(?:\.d)?)\Z"
)
_FILE_NAME_PATTERN = (
    r"\.\w*_history"
    r"|\.env[._-](?!.*(?:example|sample|template|dist)).*"  # also as source code, such as .env.js
)
#: Directories and files whose names are also common for code and for shared settings.
_AMBIGUOUS_DIRECTORY_NAMES = frozenset({"secret", "secrets", "credentials"})
_AMBIGUOUS_FILE_PATTERN = r"[^.].*\.env"


def is_possible_credential_directory(path: str) -> bool:
    """Return whether the directory at the relative `path` is named for credentials."""
    return re.search(_DIRECTORY_PATTERN, remove_copy_affixes(path.casefold())) is not None


def is_possible_credential_file(path: str) -> bool:
    """Return whether the file at the relative `path` is named for credentials.

    `*.pem` is usually a certificate, so callers check every file's content for a private key.
    """
    name = path.casefold().rpartition("/")[2]
    if any(re.fullmatch(_FILE_NAME_PATTERN, text) for text in {name, remove_copy_affixes(name)}):
        return True
    return has_credential_name(path) and not name.endswith(".pem")


def has_ambiguous_directory_name(path: str) -> bool:
    """Return whether the directory `path` is named for credentials, but may be code about them."""
    return path.casefold().rpartition("/")[2] in _AMBIGUOUS_DIRECTORY_NAMES


def is_decided_by_content(path: str) -> bool:
    """Return whether `contains_credential` decides if an install takes the file at `path`."""
    *directory_names, name = path.casefold().split("/")
    if re.fullmatch(_AMBIGUOUS_FILE_PATTERN, name):
        return True
    is_in_ambiguous_directory = not _AMBIGUOUS_DIRECTORY_NAMES.isdisjoint(directory_names)
    return is_in_ambiguous_directory and not is_possible_credential_file(name)


def contains_credential(path: str, data: bytes) -> bool:
    """Return whether `data`, the content of a file that `is_decided_by_content`, is secret."""
    data = convert_utf16(data)
    if contents.contains_formatted_secret(data) or contents.contains_secret_setting(data):
        return True
    name = path.rpartition("/")[2]
    if not has_credential_name(f"secrets/{name}"):  # source code, a document or an example
        return False
    return (
        contents.contains_configured_secret(data)
        or contents.contains_generated_value(data)
        or (contents.is_opaque_value(data) and not name.casefold().endswith(".env"))
    )
