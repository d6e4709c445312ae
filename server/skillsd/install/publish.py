"""Preparation of a local skill directory for publishing."""

from typing import NamedTuple

from skillsd.bundle.audit import BundleAudit, audit_bundle
from skillsd.bundle.files import Bundle
from skillsd.bundle.names import SkillReference
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.fetcher import get_source_directory
from skillsd.install.sources.file_selection import WorkingCopyReader
from skillsd.install.sources.file_tree import DirectoryTree
from skillsd.install.sources.specifier import DirectorySource
from skillsd.registry.validation import find_access_tokens, validate_publication


class PublishRequest(NamedTuple):
    reference: SkillReference
    files: Bundle
    audit: BundleAudit
    excluded_files: dict[str, str]


def prepare_publish_request(path: str) -> PublishRequest:
    """Collect, validate and audit the files that `push` would upload from `path`.

    `path` must be the skill's root directory: subdirectories are not searched for skills.
    """
    directory = get_source_directory(DirectorySource(path))
    if not any(map(is_skill_file_name, DirectoryTree(directory).list_entries(""))):
        raise SkillsdError(
            ErrorCode.NO_SKILL,
            f"No SKILL.md found in {path}. Pass the directory that contains the skill's SKILL.md.",
        )
    files, excluded_files = WorkingCopyReader().collect_files(directory)
    reference, audit = validate_publication(files).reference, audit_bundle(files)
    token_findings = list(find_access_tokens(files))
    # Findings are written to logs, and another rule's excerpt could quote the token.
    token_paths = {finding.path for finding in token_findings}
    findings = [
        finding._replace(excerpt="") if finding.path in token_paths else finding
        for finding in audit.findings
    ]
    return PublishRequest(
        reference, files, audit._replace(findings=findings + token_findings), excluded_files
    )
