"""Validation of bundles for publishing, which the registry applies to every upload."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.bundle.files import Bundle, parse_skill_document, validate_bundle
from skillsd.bundle.names import SkillReference, create_reference
from skillsd.bundle.private_files import get_directory_exclusion, get_file_exclusion
from skillsd.credentials.formats import contains_private_key, convert_utf16, find_credential
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.format.document import Document
from skillsd.system.text import escape_control_characters


class Publication(NamedTuple):
    reference: SkillReference
    description: str


def validate_publication(files: Bundle) -> Publication:
    """Return the reference and description of `files`, or raise if they cannot be published."""
    validate_bundle(files)
    if exclusions := [f"{path} ({reason})" for path, reason in _find_excluded_paths(files)]:
        message = f"These paths are never published: {', '.join(exclusions)}. Remove them."
        raise SkillsdError(ErrorCode.SECRET_FILE, message)
    document = parse_skill_document(files)
    if not (name := document.metadata.name):
        raise SkillsdError(
            ErrorCode.INVALID_NAME,
            "SKILL.md has no `name`. To publish, add `name:` to its frontmatter.",
        )
    if not (version := document.get_text("version") or _get_metadata_version(document)):
        message = (
            f"Skill {name[:100]!r} has no `version`. To publish, add a version to SKILL.md's "
            "frontmatter, such as `version: 1.0`."
        )
        raise SkillsdError(ErrorCode.INVALID_VERSION, message)
    return Publication(
        create_reference(name, version),
        escape_control_characters(document.metadata.model_description),
    )


def _find_excluded_paths(files: Bundle) -> Iterator[tuple[str, str]]:
    """Yield each path that `push` would have excluded by its name or content, with the reason."""
    child_names: dict[str, set[str]] = defaultdict(set)
    for path in files:
        while "/" in path:
            path, _, name = path.rpartition("/")
            child_names[path].add(name)
    excluded_prefixes: tuple[str, ...] = ()
    for path in sorted(child_names.keys() | files.keys()):
        if path.startswith(excluded_prefixes):
            continue
        if path not in files:
            if reason := get_directory_exclusion(path, child_names[path]):
                excluded_prefixes += (f"{path}/",)
                yield path, reason
        elif reason := get_file_exclusion(path):
            yield path, reason
        elif contains_private_key(files[path].data):
            yield path, "contains a private key"


def find_access_tokens(files: Bundle) -> Iterator[LocatedDiagnostic]:
    """Yield a finding for each file that has a token or password, without quoting the value."""
    for path, file in files.items():
        data = convert_utf16(file.data)
        if match := find_credential(data):
            line = data.count(b"\n", 0, match.offset) + 1
            column = match.offset - data.rfind(b"\n", 0, match.offset)
            message = (
                f"Line {line} appears to contain {match.description}, which publishing would "
                "expose to every reader of the registry. Replace each access token or password "
                "with a placeholder such as `${NAME}`."
            )
            yield LocatedDiagnostic(
                path, line, column, line, column, "access-token", "error", message
            )


def check_access_tokens(files: Bundle) -> None:
    """Raise `secret-file`, naming each file that has a token or password."""
    if locations := [f"{finding.path}:{finding.line}" for finding in find_access_tokens(files)]:
        raise SkillsdError(
            ErrorCode.SECRET_FILE,
            f"These lines appear to contain an access token or password: {', '.join(locations)}. "
            "Remove the credentials, or skip this check with `--allow-dangerous` (HTTP: "
            "`?allow_tokens=true`).",
        )


def _get_metadata_version(document: Document) -> str:
    """Return `metadata.version`, where the open specification stores the version, or ""."""
    entry = document.get_entry("metadata")
    version = entry.value.get("version") if entry and isinstance(entry.value, dict) else None
    return version.strip() if isinstance(version, str) else ""
