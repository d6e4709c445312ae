"""Validation of skill names and versions, and references to published skills."""

import re
from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import normalize_skill_name

_MAX_NAME_LENGTH = 64
#: In syntax that Python and JavaScript share. `is_published_name` restricts the non-ASCII part.
PUBLISHED_NAME_PATTERN = r"(?:[a-z0-9]|[^\x00-\x7f])(?:[a-z0-9-]|[^\x00-\x7f]){0,63}"
_DIRECTORY_NAME_PATTERN = re.compile(r"\w(?:[\w.+ -]{0,98}[\w+-])?")
_VERSION_PATTERN = re.compile("[^@\x00-\x1f\x7f\ud800-\udfff]{1,256}")


class SkillReference(NamedTuple):
    """A reference to a published skill, written `name` or `name@version`."""

    name: str
    version: str | None = None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


def is_published_name(name: str) -> bool:
    """Return whether `name` is lower-case letters and digits, with dashes after the first."""
    is_well_formed = name[:1].isalnum() and name.replace("-", "").isalnum()
    return is_well_formed and len(name) <= _MAX_NAME_LENGTH and name == name.lower()


def is_spec_name(name: str) -> bool:
    """Return whether the open specification allows `name`, the rule for a new or renamed skill.

    Every such name can be published. The registry also allows repeated and trailing dashes.
    """
    parts = name.split("-")
    return len(name) <= _MAX_NAME_LENGTH and name == name.lower() and all(map(str.isalnum, parts))


def is_directory_name(name: str) -> bool:
    return bool(_DIRECTORY_NAME_PATTERN.fullmatch(name)) and len(name.encode()) <= 255


def create_reference(name: str, version: str | None = None) -> SkillReference:
    """Validate `name` and `version`, and return their reference."""
    name = normalize_skill_name(name)
    if not is_published_name(name):
        raise SkillsdError(
            ErrorCode.INVALID_NAME,
            f"Invalid skill name {name[:100]!r}: use at most 64 lowercase letters, digits and "
            "dashes, and start with a letter or digit.",
        )
    if version is not None and not _VERSION_PATTERN.fullmatch(version):
        raise SkillsdError(
            ErrorCode.INVALID_VERSION,
            f"Invalid version {version[:100]!r}: use one line of 1 to 256 characters without `@`.",
        )
    return SkillReference(name, version)


def parse_reference(text: str) -> SkillReference:
    name, separator, version = text.partition("@")
    return create_reference(name, version if separator else None)
