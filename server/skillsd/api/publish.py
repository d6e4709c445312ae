"""Scans a skill's directory and publishes it to a registry."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

from skillsd.api.boundary import convert_os_errors, resolve_path
from skillsd.api.registry import WarningCallback, create_registries
from skillsd.bundle.audit import make_dangerous_skill_error
from skillsd.bundle.files import compute_digest
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.install.publish import prepare_publish_request
from skillsd.install.summary import iter_notice_lines
from skillsd.system.log import log_debug


class PushReport(NamedTuple):
    """The result of `Host.push`. Paths are relative to the skill's directory."""

    name: str
    version: str
    digest: str
    #: False for a dry run, and if the registry already had this version with this content.
    created: bool
    #: None if the registry is a database, not a server.
    registry_url: str | None
    files: list[str]
    #: By path, the reason that a file was not published.
    excluded_files: dict[str, str]
    #: The findings of the security scan.
    findings: list[LocatedDiagnostic]

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd push --json` prints."""
        return {
            "name": self.name,
            "version": self.version,
            "digest": self.digest,
            "created": self.created,
            "files": self.files,
            "left_out": self.excluded_files,
            "findings": [finding.to_finding_json() for finding in self.findings],
        }


@convert_os_errors()
def push_skill(
    workspace: Workspace,
    path: StrPath,
    *,
    allow_dangerous: bool,
    dry_run: bool,
    registry: StrPath | None,
    on_notice: Callable[[str], object] | None,
    on_warning: WarningCallback | None,
) -> PushReport:
    """Publish the skill at `path`. Raise `dangerous-skill` on a blocking finding of the scan."""
    reference, files, audit, excluded_files = prepare_publish_request(resolve_path(workspace, path))
    if audit.blocking_findings and not allow_dangerous:
        remediation = "To publish the skill after reviewing it, pass --allow-dangerous."
        raise make_dangerous_skill_error(reference.name, audit, remediation)
    if on_notice:
        for line in iter_notice_lines(audit.findings, excluded_files):
            on_notice(line)
    created = False
    snapshot = workspace.get_snapshot()
    with closing(
        create_registries(workspace, snapshot.settings, registry, on_warning)
    ) as registries:
        if not dry_run:
            created = (
                registries.open_registry().push_bundle(files, allow_tokens=allow_dangerous).created
            )
        registry_url = registries.get_server_url()
    log_debug("push.finished", name=reference.name, files=len(files), created=created)
    assert reference.version is not None  # `prepare_publish_request` requires a version.
    return PushReport(
        name=reference.name,
        version=reference.version,
        digest=compute_digest(files),
        created=created,
        registry_url=registry_url,
        files=sorted(files),
        excluded_files=excluded_files,
        findings=audit.findings,
    )
