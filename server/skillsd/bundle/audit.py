"""Bundle audits: a skill's scan findings and capabilities, and the changes between versions."""

from collections.abc import Mapping
from typing import NamedTuple

from skillsd.bundle.capabilities import Capabilities, extract_capabilities, parse_nested_documents
from skillsd.bundle.files import Bundle, get_skill_file_path, parse_skill_document
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.format.document import Document, parse_document_bytes
from skillsd.format.names import is_skill_file_name
lazy from skillsd.scanner.files import find_automatic_scripts, scan_file, scan_skill_file


class BundleAudit(NamedTuple):
    document: Document
    findings: list[LocatedDiagnostic]
    capabilities: Capabilities

    @property
    def blocking_findings(self) -> list[LocatedDiagnostic]:
        return [finding for finding in self.findings if finding.severity == "error"]


class BundleChanges(NamedTuple):
    gained: Capabilities
    lost: Capabilities
    #: Whether the skill was user-invocable only and is now also model-invocable.
    opened_to_model: bool
    added: list[str]
    changed: list[str]
    removed: list[str]

    @property
    def requires_confirmation(self) -> bool:
        gained = self.gained
        return bool(gained.grants or gained.hooks or gained.commands or self.opened_to_model)


def audit_bundle(files: Bundle) -> BundleAudit:
    """Parse and scan `files`, and return the findings and capabilities."""
    document, skill_file_path = parse_skill_document(files), get_skill_file_path(files)
    nested_documents = parse_nested_documents(files)
    capabilities = extract_capabilities(files, document, nested_documents)
    findings = scan_skill_file(skill_file_path, document)
    findings += scan_bundle_files(files, nested_documents, capabilities, skill_file_path)
    return BundleAudit(document, findings, capabilities)


def scan_bundle_files(
    files: Bundle,
    documents: Mapping[str, Document],
    capabilities: Capabilities,
    skipped_path: str = "",
) -> list[LocatedDiagnostic]:
    """Scan `documents` as skill files, and the rest of `files` except `skipped_path`."""
    findings = []
    automatic_paths = find_automatic_scripts(
        (*capabilities.hooks, *capabilities.commands), files, lambda path: files[path].data
    )
    for path in sorted({*files, *documents} - {skipped_path}):
        if path in documents and not documents[path].metadata.error:
            findings += scan_skill_file(path, documents[path])
        elif path in files:
            findings += scan_file(
                path, files[path].data, runs_automatically=path in automatic_paths
            )
    return findings


def make_dangerous_skill_error(name: str, audit: BundleAudit, remediation: str) -> SkillsdError:
    """Return the `dangerous-skill` error for the blocking findings of `audit`.

    The message lists the first ten findings, and the first one in every other file.
    """
    blocking_findings = audit.blocking_findings
    first_by_path = {finding.path: finding for finding in reversed(blocking_findings)}
    finding_lines = "\n".join(
        f"  {finding.path}:{finding.line}: {finding.message}"
        for index, finding in enumerate(blocking_findings)
        if index < 10 or first_by_path[finding.path] is finding
    )
    details = {"findings": [finding.to_finding_json() for finding in audit.findings]}
    return SkillsdError(
        ErrorCode.DANGEROUS_SKILL,
        f"The security scan blocked {name}:\n{finding_lines}\n{remediation}",
        details,
    )


def compare_bundles(old_files: Bundle, new_files: Bundle, audit: BundleAudit) -> BundleChanges:
    """Return the changes from `old_files` to `new_files`, whose audit is `audit`."""
    old_data = next((old_files[path].data for path in old_files if is_skill_file_name(path)), b"")
    old_document = parse_document_bytes(old_data)
    old_capabilities = extract_capabilities(
        old_files, old_document, parse_nested_documents(old_files)
    )
    opened_to_model = (
        audit.document.metadata.model_invocable and not old_document.metadata.model_invocable
    )
    return build_changes(
        old_files, new_files, old_capabilities, audit.capabilities, opened_to_model
    )


def build_changes(
    old_files: Bundle,
    new_files: Bundle,
    old_capabilities: Capabilities,
    new_capabilities: Capabilities,
    opened_to_model: bool,
) -> BundleChanges:
    return BundleChanges(
        new_capabilities.subtract(old_capabilities),
        old_capabilities.subtract(new_capabilities),
        opened_to_model,
        sorted(new_files.keys() - old_files.keys()),
        sorted(
            path
            for path in new_files.keys() & old_files.keys()
            if new_files[path] != old_files[path]
        ),
        sorted(old_files.keys() - new_files.keys()),
    )
