"""Credential detection by file name (`files`), token format (`formats`) and `contents`."""

from skillsd.credentials.files import (
    has_credential_name,
    is_credential_file,
    may_contain_credentials,
)
from skillsd.credentials.formats import redact_url_passwords

__all__ = [
    "has_credential_name",
    "is_credential_file",
    "may_contain_credentials",
    "redact_url_passwords",
]
